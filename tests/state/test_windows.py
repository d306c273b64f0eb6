"""The state per window and group, read after the rows are gone."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from helpers import appended, assert_same_value, reloaded

import dqlab
from dqlab import DataQuality

ZONE = "America/New_York"
ORACLES = {
    "rows": "size",
    "mean": "mean",
    "variance": "var",
    "min": "min",
    "median": "median",
    "distinct": "nunique",
}


@pytest.mark.parametrize(
    ("start", "end"), [("2013-03-10", "2013-03-11"), ("2013-11-03", "2013-11-04"), (None, "2013-02")]
)
def test_days_and_groups_match_pandas_across_daylight_saving(weather, start, end):
    shuffled = weather[["time_hour", "origin", "temp"]].sample(frac=1, random_state=0)
    dq = reloaded(appended(shuffled, 6000, window="1D", tz=ZONE, by="origin", keep_rows=7000))
    local = weather.time_hour.dt.tz_convert(ZONE)
    inside = weather[(local >= (start or "2000")) & (local < end)]
    for name, oracle in ORACLES.items():
        assert_same_value(dq.metric(name, "temp", start=start, end=end), inside.temp.agg(oracle), name)
        for group, expected in inside.groupby("origin").temp.agg(oracle).items():
            assert_same_value(dq.metric(name, "temp", start=start, end=end, group=group), expected, name)


def test_groups_of_several_columns_and_missing_ones(flights):
    flights.loc[:99, "origin"] = None
    dq = reloaded(DataQuality(flights[["origin", "month", "air_time"]], by=["origin", "month"]))
    expected = flights.groupby(["origin", "month"], dropna=False).air_time.quantile(0.9)
    for group, value in expected.items():
        assert dq.metric("quantile", "air_time", q=0.9, group=group, exact=True) == pytest.approx(value)
    with pytest.raises(dqlab.Error, match=r"Did you mean \('JFK', 1\)"):
        dq.metric("rows", group=("JFk", 1))


def test_a_range_that_cuts_a_window_needs_the_rows(weather):
    span = {"start": "2013-02-01 06:30", "end": "2013-03-01"}
    inside = weather[(weather.time_hour >= span["start"]) & (weather.time_hour < span["end"])]
    assert weather.dq.metric("mean", "temp", **span) == pytest.approx(inside.temp.mean())
    assert weather.dq.metric("correlation", "temp", "dewp", **span) == pytest.approx(
        inside.temp.corr(inside.dewp)
    )
    with pytest.raises(dqlab.RowsUnavailable, match="cuts through a window"):
        reloaded(weather.dq).metric("mean", "temp", **span)
    assert reloaded(weather.dq).metric("rows", start="2020-01-01 06:30") == 0


def test_crowded_windows_are_sketched_within_their_error():
    random = np.random.default_rng(0)
    hours = pd.to_timedelta(random.integers(0, 2000, 600_000), unit="h")
    frame = pd.DataFrame({"t": pd.Timestamp("2024-01-01") + hours, "x": random.normal(size=len(hours))})
    dq = appended(frame, 200_000, window="1h", keep_rows=0)
    for end in ("2024-01-01 01:00", "2024-02-01"):
        values = frame.x[frame.t < end]
        for name, truth in {
            "median": values.median(),
            "distinct": len(values),
            "entropy": np.log(len(values)),
        }.items():
            found = dq.measure(name, "x", end=end)
            assert abs(found.value - truth) <= found.error + 1e-9
        assert (values <= dq.metric("quantile", "x", q=0.9, end=end)).mean() == pytest.approx(0.9, abs=0.01)
        assert dq.metric("variance", "x", end=end) == pytest.approx(values.var(), rel=1e-9)


@pytest.mark.parametrize(
    ("window", "period"),
    [("1W", "W"), (dt.timedelta(days=7), "W"), ("MS", "M"), (pd.offsets.QuarterEnd(), "Q"), ("D", "D")],
)
def test_windows_are_anchored_to_the_calendar(weather, window, period):
    local = weather.time_hour.dt.tz_convert(ZONE).dt.tz_localize(None)
    expected = weather.wind_gust.isna().groupby(local.dt.to_period(period).dt.start_time).mean()
    found = DataQuality(weather, window=window, tz=ZONE).missing_map(bins=1000)["wind_gust"]
    assert dict(found.tz_localize(None).dropna()) == pytest.approx(dict(expected))


def test_text_timestamps_in_the_hour_that_repeats():
    frame = pd.DataFrame(
        {"t": ["2024-10-27T02:30+02:00", "2024-10-27T02:30+01:00", "soon"], "x": [1, None, 3]}
    )
    rates = DataQuality(frame, time="t", window="1h", tz="Europe/Berlin").missing_map()["x"]
    assert rates.tolist() == [0, 1, 0]
    assert list(map(str, rates.index)) == ["2024-10-27 02:00:00+02:00", "2024-10-27 02:00:00+01:00", "NaT"]


@pytest.mark.parametrize(
    ("step", "periods", "window"),
    [
        ("s", 3000, "1min"),
        ("min", 1000, "1h"),
        ("h", 500, "1D"),
        ("D", 2, "1D"),
        ("D", 1, "1D"),
        ("MS", 40, "1MS"),
    ],
)
def test_automatic_choices_are_shown_and_then_kept(step, periods, window):
    frame = pd.DataFrame({"x": 1}, index=pd.date_range("2024-01-01", periods=periods, freq=step, name="when"))
    dq = DataQuality().append(frame)
    assert f"Windows of {window} by the index" in repr(dq)
    assert f"Windows of {window} by the index" in repr(dq.append(frame.shift(5000, freq="D")))
    assert dq.configure(time="when").metric("rows", end="2030") == periods


def test_with_no_time_column_each_batch_is_a_window():
    dq = DataQuality(pd.DataFrame({"x": np.arange(1000)}), keep_rows=0)
    dq.append(pd.DataFrame({"x": [5, None, None]})).append(pd.DataFrame({"x": [7]}))
    assert dq.missing_map(bins=200)["x"].loc[990:].to_dict() == {990: 0, 1000: 2 / 3, 1003: 0}
    assert dq.metric("sum", "x", start=990, end=1003) == sum(range(990, 1000)) + 5


def test_configure_leaves_other_options_and_refuses_rows_that_are_gone(weather):
    dq = DataQuality(weather, by="origin", window="1D").configure(tz=ZONE)
    assert (dq.options.by, dq.options.window) == (("origin",), "1D")
    gone = reloaded(dq).configure(window="24h", max_pairs=5)
    for change in ({"window": "1h"}, {"tz": "UTC"}, {"by": None}):
        with pytest.raises(dqlab.RowsUnavailable, match="cannot change"):
            gone.configure(**change)


@pytest.mark.parametrize(
    "other", [{"window": "1h"}, {"tz": ZONE}, {"by": "origin"}, {"time": None, "window": "auto"}]
)
def test_merge_refuses_differing_windows(weather, other):
    with pytest.raises(dqlab.Error, match="differing time, window, tz or by"):
        DataQuality(weather, window="1D").merge(DataQuality(weather, **{"window": "1D"} | other))


def test_an_automatic_window_gives_way_in_a_merge(weather):
    merged = DataQuality(weather[:10]).merge(reloaded(DataQuality(weather[10:])))
    assert merged.metric("rows", end="2013-01-02") == (weather.time_hour < "2013-01-02").sum()


def test_a_cutoff_at_the_epoch_survives_a_merge():
    days = pd.DataFrame({"t": pd.date_range("1969-12-30", periods=5)})
    side = dqlab.DataQuality(days).expire("1970-01-01")
    assert side.merge(side).append(days[:1]).metric("rows") == 6
