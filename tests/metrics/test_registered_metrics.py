"""A built-in metric takes one file, and is tested by being registered."""

import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_value

import dqlab
from dqlab import metrics
from dqlab.common.registry import import_all
from dqlab.metrics.definition import BUILT_IN, Weighing

RANDOM, ROWS = np.random.default_rng(0), 90
FRAME = pd.DataFrame(
    {
        "at": pd.date_range("2024-01-01", periods=ROWS, freq="48min"),
        "x": np.where(RANDOM.random(ROWS) < 0.1, np.nan, RANDOM.integers(-3, 6, ROWS)),
        "y": RANDOM.integers(0, 4, ROWS),
        "word": RANDOM.choice(["a", "bb", "7", "yes"], ROWS),
    }
)
DAYS = [day for _, day in FRAME.groupby(FRAME["at"].dt.floor("D"))]
NEW_FILE = """
from __future__ import annotations

from dqlab.common.registry import import_all
from dqlab.metrics.definition import built_in
from dqlab.metrics.measurement import Measurement


@built_in(example={"times": 2})
def lowest_times(subject, times) -> Measurement:
    return Measurement(float(subject.summary.ordered.counts.values[0]) * times)
"""


def columns_for(metric):
    if 2 in metric.arities:
        return "x", "y"
    return ("x" if "number" in metric.kinds else "word",) if 1 in metric.arities else ()


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_window_has_the_value_of_its_own_rows(name):
    columns, options = columns_for(BUILT_IN[name]), BUILT_IN[name].example
    series = dqlab.DataQuality(FRAME, window="1D").series(name, *columns, **options)
    for found, day in zip(series, DAYS, strict=True):
        expected = dqlab.DataQuality(day).measure(name, *columns, **options)
        assert expected.status == "exact", expected.reason
        assert_same_value(found, expected.value, name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_appended_batches_and_a_saved_state_give_the_value_of_all_rows(name):
    columns, options = columns_for(BUILT_IN[name]), BUILT_IN[name].example
    expected = dqlab.DataQuality(FRAME).metric(name, *columns, **options)
    dq = dqlab.DataQuality(FRAME[:1], keep_rows=0, summaries=["columns", "pairs", "duplicates"])
    dq.metric(name, *columns, **options)
    for batch in (FRAME[1:1], FRAME[1:2], FRAME[2:]):
        dq.append(batch)
    for own in (dq, dqlab.load(dq.to_bytes())):
        assert_same_value(own.metric(name, *columns, **options), expected, name)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if BUILT_IN[name].weighing is Weighing.TOTAL])
def test_a_total_grows_with_the_weights(name):
    dq = dqlab.DataQuality(FRAME, window="1D")
    dq.weights.set("2024-01-01", "2024-01-04", 3)
    plain, weighted = (dq.metric(name, "x", **how) for how in ({}, {"weighted": "rows"}))
    if isinstance(plain, pd.DataFrame):
        plain, weighted = plain["count"].to_numpy(), weighted["count"].to_numpy()
    assert weighted == pytest.approx(3 * plain)


def test_a_new_file_is_all_that_a_metric_takes(tmp_path):
    (tmp_path / "lowest_times.py").write_text(NEW_FILE)
    import_all.cache_clear()
    try:
        runpy.run_path(metrics.__file__, {"__path__": [str(tmp_path)]}, metrics.__name__)
        dq = dqlab.DataQuality(FRAME, window="1D")
        assert dq.series("lowest_times", "x", times=2).tolist() == [2 * day["x"].min() for day in DAYS]
        assert dq.track("lowest_times", "x", times=2).tracked()["cost"][0] > 0
    finally:
        BUILT_IN.pop("lowest_times", None)
        sys.modules.pop("dqlab.metrics.lowest_times", None)
