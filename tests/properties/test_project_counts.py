"""Whatever is sent, corrected, approved or interrupted, a table's state has each accepted row once."""

import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.project.store import schema


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(3))
def test_each_accepted_row_counts_once(tmp_path, monkeypatch, seed):
    rng, transaction = np.random.default_rng(seed), schema.transaction
    (tmp_path / "dqlab.yaml").write_text("{version: 1, tables: {t: {source: '*.csv', rules: r.yaml}}}")
    dqlab.Suite([dqlab.rules.unique("id"), dqlab.rules.between("x", 1, 9)]).save(tmp_path / "r.yaml")
    project, accepted, failed = dqlab.Project.load(tmp_path), {}, {}

    def interrupted(last):
        writes = itertools.count()

        @contextlib.contextmanager
        def dying(path, **options):
            with transaction(path, **options) as db:
                yield db
                if options.get("writes") and next(writes) == last:
                    raise Killed

        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(schema, "transaction", dying)
            project.check()

    for _ in range(8):
        for number in rng.choice(5, 2, replace=False).tolist():
            frame = pd.DataFrame({"id": 100 * number + np.arange(20), "x": rng.integers(1, 10, 20)})
            frame.loc[0, "x"] = 10 if (is_bad := rng.random() < 0.4) else 1
            frame.to_csv(tmp_path / f"{number}.csv", index=False)
            failed.pop(number, None)
            (failed if is_bad else accepted)[number] = frame
        interrupted(rng.integers(4))
        assert project.check().passed == (not failed)
        if len(failed) == 1 and rng.random() < 0.5:
            project.approve("t")
            accepted.update([failed.popitem()])
    rows, dq = pd.concat(accepted.values()), project["t"]
    assert [dq.metric("rows"), dq.metric("sum", "x")] == [len(rows), rows["x"].sum()]
