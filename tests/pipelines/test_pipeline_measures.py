"""A step that measures agrees with `dq.metric`. `aggregate` transforms, and has SQL's meaning."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.pipelines import steps

FRAME = pd.DataFrame({"x": [1, 2, np.inf], "word": ["a", None, "a"]})


def run(step, frame, folder):
    return dqlab.Pipeline([step]).run(frame, output=folder / "out", progress=False, catalogue=False)


@pytest.mark.parametrize(("name", "expected"), [("mean", 1.5), ("max", 2), ("sum", 3)])
def test_a_profile_leaves_out_an_infinity_as_a_metric_does(name, expected, tmp_path):
    job = run(steps.profile(), FRAME, tmp_path)
    assert job.dq.metric(name, "x") == FRAME.dq.metric(name, "x") == expected


def test_an_aggregate_counts_an_infinity_as_sql_does(tmp_path):
    job = run(steps.aggregate({name: f"{name}(x)" for name in ("mean", "max", "sum")}), FRAME, tmp_path)
    assert pd.read_parquet(job.output).iloc[0].tolist() == [np.inf] * 3


def test_a_histogram_has_the_bins_of_the_metric(tmp_path):
    frame = pd.DataFrame({"x": [*np.random.default_rng(0).normal(size=500), np.inf, np.nan]})
    found = run(steps.histogram("x", bins=7), frame, tmp_path).histograms().query("measure == 'values'")
    expected = frame.dq.metric("histogram", "x", bins=7)
    assert found["count"].tolist() == [*expected["count"], 1, 1]
    assert found["low"].dropna().tolist() == pytest.approx(expected["left"].tolist())
    assert found["label"].dropna().tolist() == ["(missing)", "(outside)"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.array([None, None], "string"), {"(missing)": 2}),
        (pd.Categorical(["b", "a", "b"]), {"a": 1, "b": 2}),
        ([True, False, True], {"true": 2, "false": 1}),
    ],
)
def test_a_histogram_counts_other_values_one_by_one(cells, expected, tmp_path):
    job = run(steps.histogram("x"), pd.DataFrame({"x": cells}), tmp_path)
    assert job.histograms().query("measure == 'values'").set_index("label")["count"].to_dict() == expected
