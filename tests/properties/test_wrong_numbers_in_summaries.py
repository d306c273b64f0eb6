"""Wrong numbers are found from summaries alone: in any order of the rows, in batches, and after loading."""

import numpy as np
import pandas as pd
import pytest

import dqlab

SLIPS = {
    "wrong_sign": lambda values: -values,
    "wrong_unit": lambda values: values * 1000,
    "implausible_zeros": lambda values: values * 0,
}


@pytest.mark.parametrize("kind", SLIPS)
@pytest.mark.parametrize(("seed", "rows"), [(0, 800), (1, 3000), (2, 150_000)])
def test_slips_are_counted_without_the_rows(kind, seed, rows, tmp_path):
    random = np.random.default_rng(seed)
    values, count = random.lognormal(random.uniform(0, 8), 0.2, rows), int(random.integers(8, 16))
    values[:count] = SLIPS[kind](values[:count])
    frame = pd.DataFrame({"x": random.permutation(values)})
    dq = dqlab.DataQuality(frame[: rows // 3], keep_rows=0)
    dq.append(frame[rows // 3 :])
    dq.save(tmp_path / "state.dq")
    for own in (frame.dq, dq, dqlab.load(tmp_path / "state.dq")):
        assert [(one.kind, one.rows) for one in own.findings()] == [(kind, count)]
    [found] = frame.dq.findings()
    assert sorted(found.cells[0].values) == sorted(values[:count])
    assert np.flatnonzero(found.marks(values)).tolist() == list(range(count))
