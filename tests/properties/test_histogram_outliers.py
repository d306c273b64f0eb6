"""A histogram with its outliers apart counts every value once, and each bar leads to its own rows."""

import json

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.table.labels import ColumnKey
from dqlab.views import wording
from dqlab.views.overview import bars

SHAPES = {
    "floats": lambda values: values,
    "whole": lambda values: values.round().astype("int64"),
    "huge": lambda values: values.round().astype("int64") + 2**62,
    "times": lambda values: (
        pd.Timestamp("2024-01-01", tz="Asia/Kolkata") + pd.to_timedelta(values.round(), "min")
    ),
    "durations": lambda values: pd.to_timedelta(values.round(), "s"),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_each_bar_has_the_rows_that_it_counts(shape, seed):
    random = np.random.default_rng(seed)
    far = [[1e6], [-1e6], [-1e6, 9e5, 1e6]][seed % 3]
    column = SHAPES[shape](pd.Series([*random.normal(0, 30, random.integers(30, 300)), *far]))
    dq = dqlab.DataQuality(pd.DataFrame({"x": column}), time=None)
    table = dq.metric("histogram", "x", outliers_apart=True)
    assert (table["count"].sum(), table["count"][table["outlying"]].sum()) == (len(column), len(far))
    for at, count in enumerate(table["count"]):
        span, _ = bars.rows_behind(dq, f"0 histogram {at}")
        assert column.between(span.low, span.high, "both" if span.includes_high else "left").sum() == count


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential", "logistic"])
def test_ordinary_columns_have_no_bar_apart(draw):
    dq = pd.DataFrame({"x": getattr(np.random.default_rng(0), draw)(size=5000)}).dq
    table = dq.metric("histogram", "x", outliers_apart=True)
    pd.testing.assert_frame_equal(table.drop(columns="outlying"), dq.metric("histogram", "x"))


@pytest.mark.parametrize(
    "values",
    [[1, 2, 3, 4, 9999], [0] * 99 + [0.5, 0.7, 9999], [-1.5, 0.5, 2, 3, 1.7e308], [1, 2, 3, 4, 2**63 - 1]],
)
def test_a_chart_marks_the_far_value(values):
    chart = pd.DataFrame({"x": values}).dq.chart("x").to_dict()
    assert json.dumps(chart, allow_nan=False).count('"label": "1 far out') == 1


@pytest.mark.parametrize("most", [14, 20, 40])
def test_short_names_are_short_and_differ(most):
    random = np.random.default_rng(most)
    words = ["Which of these dishes are served?", " - ", "Other (please specify)", "Corn", "x" * 50, ".1"]
    labels = {"".join(random.choice(words, random.integers(1, 5))) for _ in range(200)}
    names = wording.short_names(list(map(ColumnKey, sorted(labels))), most)
    assert len(set(names)) == len(labels)
    assert max(map(len, names)) <= most
