"""Any split, merged in any order, equals one pass: also in time windows, and once values are sketched."""

import functools

import numpy as np
import pandas as pd
import pytest
from helpers import reloaded
from hypothesis import given, settings
from hypothesis import strategies as st

from dqlab import DataQuality
from dqlab.summaries import column, counts
from dqlab.summaries.counts import Resolution

ZONE = "Europe/Berlin"
SHAPES = {
    "skewed": lambda random, rows: random.lognormal(size=rows),
    "tied": lambda random, rows: random.zipf(1.15, rows) % 10**6,
    "rising": lambda random, rows: np.cumsum(random.random(rows)),
}


@pytest.fixture(scope="module", autouse=True)
def _early_sketches():
    """A few thousand rows are then enough."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "_EXACT_VALUES_OVER_CELLS", 1)
        patch.setattr(column, "WHOLE_COLUMN", Resolution(300, 128))
        yield


def assert_within(found, error, truth):
    assert np.all(np.abs(np.asarray(found) - np.asarray(truth)) <= error + 1e-9 * np.abs(truth))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from(list(SHAPES)), st.integers(2, 6), st.booleans(), st.data())
def test_any_split_of_sketched_windows_is_within_the_stated_errors(seed, shape, count, in_order, data):
    random, rows = np.random.default_rng(seed), 6000
    # The clocks go forward on the second of these days.
    seconds = pd.to_timedelta(np.sort(random.integers(0, 4 * 86_400 - 3600, rows)), unit="s")
    x = np.where(random.random(rows) < 0.05, np.nan, SHAPES[shape](random, rows))
    frame = pd.DataFrame({"at": pd.Timestamp("2024-03-30", tz=ZONE) + seconds, "x": x})
    frame["y"] = np.log(frame["x"] + 1) + random.normal(size=rows)
    owners = random.integers(0, count, rows)
    owners = np.sort(owners) if in_order else owners

    parts = [
        DataQuality(frame[owners == own], window="1D") for own in data.draw(st.permutations(range(count)))
    ]
    parts = [reloaded(part) if data.draw(st.booleans()) else part for part in parts]
    middle = data.draw(st.integers(1, count - 1))
    left, right = (functools.reduce(DataQuality.merge, side) for side in (parts[:middle], parts[middle:]))
    merged, days = left.merge(right), frame.groupby(frame["at"].dt.normalize())

    assert merged.series("rows").to_dict() == days.size().to_dict()
    for metric in ("sum", "mean", "min", "max", "std"):
        assert_within(merged.series(metric, "x"), 0, days["x"].agg(metric))
        assert_within(merged.metric(metric, "x"), 0, frame["x"].agg(metric))
    correlations = [day["x"].corr(day["y"]) for _, day in days]
    assert merged.series("correlation", "x", "y").tolist() == pytest.approx(correlations)
    for metric, options, truth in (
        ("distinct", {}, lambda values: values.nunique()),
        ("quantile", {"q": 0.9}, lambda values: values.quantile(0.9)),
    ):
        whole, series = merged.measure(metric, "x", **options), merged.series(metric, "x", **options)
        assert_within(whole.value, whole.error, truth(frame["x"]))
        assert_within(series, series.attrs["error"], days["x"].agg(truth))
    assert merged.measure("distinct", "x").status == "approximate"
    assert merged.series("distinct", "x").attrs["error"] > 0
