"""Every registered kind of step, run with its `example`."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.pipelines import Job, define_step, steps
from dqlab.pipelines.kinds.base import KINDS

FRAME = pd.DataFrame({"x": [1, 2, np.nan, 2, 5, 0], "shop": [*"ababa", None]})


def unchanged(batch):
    return batch


@pytest.fixture(params=list(KINDS))
def step(request, tmp_path):
    """Some kinds need a file, a function or rules beside them."""
    pd.DataFrame({"shop": ["a"], "city": ["Oslo"]}).to_csv(tmp_path / "shops.csv", index=False)
    define_step(unchanged)
    needs = {
        "join": {"table": str(tmp_path / "shops.csv"), "on": "shop"},
        "function": {"function": "unchanged"},
        "validate": {"rules": [dqlab.rules.not_null("x")]},
    }
    return KINDS[request.param](**needs.get(request.param, KINDS[request.param].example))


@pytest.fixture
def pipeline(step):
    return dqlab.Pipeline([step])


def output(pipeline, parts, folder):
    folder.mkdir()
    paths = [folder / f"{at}.parquet" for at in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        part.to_parquet(path, index=False)
    job = pipeline.run(paths, output=folder / "out", progress=False, catalogue=False)
    assert Job.load(job.output).rows["in"] == sum(map(len, parts))
    return pd.read_parquet(job.output)


def test_any_split_of_the_input_gives_the_same_output(pipeline, tmp_path):
    whole = output(pipeline, [FRAME], tmp_path / "whole")
    parts = [FRAME[:1], FRAME[:0], FRAME[1:3], FRAME[3:]]
    pd.testing.assert_frame_equal(output(pipeline, parts, tmp_path / "parts"), whole)


def test_it_reads_all_that_it_needs_for_each_column_of_its_output(step, tmp_path):
    """A job leaves unread the columns that `reads` does not ask for."""
    whole = output(dqlab.Pipeline([step]), [FRAME], tmp_path / "whole")
    for at, name in enumerate(whole):
        alone = output(dqlab.Pipeline([step, steps.select([name])]), [FRAME], tmp_path / str(at))
        pd.testing.assert_frame_equal(alone, whole[[name]])


def test_no_rows_give_no_rows(pipeline, tmp_path):
    assert output(pipeline, [FRAME[:0]], tmp_path / "none").empty


def test_a_saved_step_does_what_it_did(pipeline, tmp_path):
    pipeline.save(tmp_path / "job.yaml")
    loaded = output(dqlab.Pipeline.load(tmp_path / "job.yaml"), [FRAME], tmp_path / "loaded")
    pd.testing.assert_frame_equal(loaded, output(pipeline, [FRAME], tmp_path / "first"))
