"""series, and forgetting old rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import OPTIONS, appended, assert_same_metrics, assert_same_value, every_call, reloaded

import dqlab
from dqlab import DataQuality

ZONE = "America/New_York"
ORACLES = {
    "rows": "size",
    "mean": "mean",
    "std": "std",
    "max": "max",
    "median": "median",
    "distinct": "nunique",
}


@pytest.fixture
def local(weather):
    """With a week missing."""
    kept = weather[(weather.time_hour < "2013-06-01") | (weather.time_hour >= "2013-06-08")]
    return kept.assign(time_hour=kept.time_hour.dt.tz_convert(ZONE))[["time_hour", "origin", "temp", "dewp"]]


@pytest.mark.parametrize(("every", "rule"), [(None, "1D"), ("7D", "W-MON"), ("MS", "MS")])
def test_series_match_pandas_with_late_rows_and_empty_windows(local, every, rule):
    dq = reloaded(appended(local.sample(frac=1, random_state=0), 7000, window="1D", by="origin", keep_rows=0))
    for scope, rows in (({}, local), ({"group": "JFK"}, local[local.origin == "JFK"])):
        resampled = rows.resample(rule, on="time_hour", label="left", closed="left").temp
        for name, oracle in ORACLES.items():
            found, expected = dq.series(name, "temp", every=every, **scope), resampled.agg(oracle)
            assert found.index.tolist() == expected.index.tolist()
            np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_every_metric_has_a_series_that_agrees_with_its_ranges(flights):
    frame = flights.loc[:400, ["time_hour", "dep_delay", "hour", "tailnum"]]
    dq = DataQuality(frame)
    for name, columns in every_call(dq):
        for start, value in dq.series(name, *columns, **OPTIONS.get(name, {})).items():
            day = frame[frame.time_hour.dt.floor("D") == start]
            assert_same_value(value, DataQuality(day).metric(name, *columns, **OPTIONS.get(name, {})), name)


def test_what_the_state_cannot_tell_comes_from_the_rows_or_is_refused(local):
    def spread(values):
        return values.max() - values.min()

    resampled = local.resample("1D", on="time_hour").temp
    np.testing.assert_allclose(local.dq.series(spread, "temp"), resampled.max() - resampled.min())
    np.testing.assert_allclose(
        local.dq.series("mean", "temp", every="1h"), local.resample("1h", on="time_hour").temp.mean()
    )
    cut = local.dq.series("rows", start="2013-02-01 18:00", end="2013-02-03")
    assert cut.tolist() == [18, 72]
    for call in (lambda dq: dq.series(spread, "temp"), lambda dq: dq.series("rows", every="36h")):
        with pytest.raises(dqlab.RowsUnavailable):
            call(reloaded(local.dq))


def test_related_comes_from_the_state(local):
    march = local[local.time_hour.dt.month == 3]
    found = reloaded(local.dq).related("dewp", "temp", start="2013-03-01", end="2013-04-01")
    assert found == pytest.approx(march.temp.corr(march.dewp), rel=1e-9)


def test_a_series_per_batch(local):
    dq = DataQuality(local[:10]).append(local[10:50], batch_id="first").append(local[20:25])
    assert dq.series("max", "temp", every="batch").to_dict() == {
        "first": local.temp[10:50].max(),
        1: local.temp[20:25].max(),
    }


def test_an_estimated_series_is_marked():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.random(500_000)}, pd.date_range("2024-01-01", periods=500_000, freq="min")
    )
    truth = frame.x.resample("1D").quantile(0.9)
    np.testing.assert_allclose(frame.dq.series("quantile", "x", q=0.9), truth)
    estimate = reloaded(frame.dq).series("quantile", "x", q=0.9)
    assert estimate.name == "≈quantile(x)"
    assert 0 < np.abs(estimate.to_numpy() - truth.to_numpy()).max() <= estimate.attrs["error"] < 0.03


def test_a_stray_stamp_is_a_finding_and_one_window(local):
    local.iloc[5, 0] = pd.Timestamp("1900-03-05", tz=ZONE)
    for frame in (local, local.set_index("time_hour")):
        rows = frame.dq.series("rows")
        assert (len(rows), rows.sum(), rows.iloc[0]) == (365, len(frame), 1)
        assert sum("1900" in message for message in frame.dq.findings().to_frame()["message"]) == 1
        assert frame.dq.timestamps().absent < 200
        assert frame.dq.anomalies()["start"].dt.year.eq(2013).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dq: dq.metric("rows", start="2013-03-01", end="2013-02-01"), "ends .* before it starts"),
        (lambda dq: dq.series("rows", start="whenever"), "not a time"),
        (lambda dq: dq.configure(window="1s"), "limit is 200,000"),
        (lambda dq: dq.series("rows", every="1s"), "limit is 200,000"),
        (lambda dq: dq.series("rows", group="JFK"), "configure.by="),
        (lambda dq: dq.configure(time=None).expire("2013-02-01"), "needs a time column"),
        (lambda dq: dq.configure(keep_windows=0), "1 or more"),
    ],
)
def test_bad_ranges(local, call, message):
    with pytest.raises(dqlab.Error, match=message):
        call(local.dq)


def test_expire_equals_never_having_had_the_rows(local):
    base = local[:9000].copy()
    dq = base.dq.configure(by="origin").append(local[9000:20_000])
    dq.profile()
    dq.expire("2013-09-15 12:00").append(local[20_000:])
    base.loc[base.index[0], "temp"] = -500
    assert_same_metrics(dq, DataQuality(local[local.time_hour >= "2013-09-15 12:00"]))
    assert dq.series("rows").index[0] == pd.Timestamp("2013-09-15", tz=ZONE)
    assert dq.expire("2030").metric("rows") == 0
    assert dq.sync(local).metric("rows") == len(local)


@pytest.mark.parametrize("keep_rows", [0, 9000])
def test_expire_after_the_rows_are_gone(local, keep_rows):
    dq = appended(local, 4000, window="1D", by="origin", keep_rows=keep_rows)
    with pytest.raises(dqlab.RowsUnavailable, match="cuts through a window"):
        dq.expire("2013-09-15 12:00")
    dq = reloaded(dq.expire("2013-09-15").append(local[-50:]))
    fresh = DataQuality(pd.concat([local[local.time_hour >= "2013-09-15"], local[-50:]]), by="origin")
    assert_same_value(dq.profile().to_frame(), fresh.profile().to_frame())
    assert dq.metric("median", "temp", group="JFK") == fresh.metric("median", "temp", group="JFK")
    assert dq.related("temp", "dewp") == pytest.approx(fresh.related("temp", "dewp"))
    pd.testing.assert_frame_equal(dq.timestamps().to_frame(), fresh.timestamps().to_frame())
    with pytest.raises(dqlab.RowsUnavailable):
        dq.metric("max_length", "origin")


@pytest.mark.parametrize("keep_rows", [100, None])
@pytest.mark.parametrize("option", [{"keep_for": "30D"}, {"keep_windows": 30}])
def test_rolling_retention(local, option, keep_rows):
    ordered = local.sort_values("time_hour")[:8000]
    dq = appended(ordered, 450, window="1D", keep_rows=keep_rows, **option)
    first = ordered.time_hour.max().normalize() - pd.DateOffset(days=29)
    assert len(dq.series("rows")) == 30
    assert dq.metric("mean", "temp") == pytest.approx(ordered.temp[ordered.time_hour >= first].mean())
    for year in (2020, 2200):
        dq.append(ordered[:1].assign(time_hour=pd.Timestamp(f"{year}-01-01", tz=ZONE)))
    assert dq.series("rows").index[0] == first, "a stray stamp must not expire the rest"


def test_a_mistyped_stamp_neither_expires_nor_ages_the_rest():
    def hours(start, rows):
        return pd.DataFrame({"t": pd.date_range(start, periods=rows, freq="h")})

    dq = DataQuality(hours("2024-01-01", 720), keep_for="7D")
    dq.weights.decay(half_life="7D")
    assert dq.append(hours("2024-02-10", 1)).append(hours("2025-01-30", 4)).metric("rows") == 168 + 5
    assert dq.weights.to_frame()["decay"]["2024-01-30"] == 1
    assert dq.append(hours("2024-02-10", 24)).metric("rows") == 24 + 5, "the feed has really resumed"
