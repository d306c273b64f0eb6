"""A monitor's aggregates equal pandas' and SciPy's, and its frames can be filtered."""

import numpy as np
import pandas as pd
import pytest
from monitor_helpers import at, steady, traffic, watching
from scipy import stats

import dqlab

INTERVALS, DELAYS = ("30min", "3h", "1D"), ("0s", "1h")
OF_SIZES = {
    "sum": "sum",
    "mean": "mean",
    "median": "median",
    "std": "std",
    "min": "min",
    "max": "max",
    "missing_count": lambda sizes: sizes.isna().sum(),
    "missing_rate": lambda sizes: sizes.isna().mean(),
}


@pytest.fixture(scope="module")
def events():
    return traffic(3)


@pytest.fixture(scope="module")
def monitor(events):
    options = {"by": "feed", "arrival": "arrival", "values": ["size", "name"], "status": "status"}
    return watching(events, intervals=INTERVALS, delays=DELAYS, histories=["2D", "7D"], **options)


def cells(monitor, events, interval, delay):
    """The monitor's rows, and the events that had come in time for each."""
    found = monitor.aggregates(interval=interval, delay=delay).set_index(["group", "start"])
    events = events.assign(start=events["timestamp"].dt.floor(interval)).sort_values("timestamp")
    due = events["start"] + pd.Timedelta(interval) + pd.Timedelta(delay)
    return found, events[(events["arrival"] < due) & (due <= monitor.now)]


def assert_column(found, name, expected, empty=np.nan):
    assert expected.index.isin(found.index).all()
    np.testing.assert_allclose(found[name], expected.reindex(found.index, fill_value=empty), 1e-6, 1e-9)


@pytest.mark.parametrize("delay", DELAYS)
@pytest.mark.parametrize("interval", INTERVALS)
def test_every_aggregate_equals_pandas(monitor, events, interval, delay):
    found, seen = cells(monitor, events, interval, delay)
    groups = seen.groupby(["feed", "start"])
    assert_column(found, "count", groups.size(), 0)
    for name, how in OF_SIZES.items():
        empty = 0 if name in ("sum", "missing_count") else np.nan
        assert_column(found, f"size.{name}", groups["size"].agg(how), empty)
    for percent in (5, 25, 75, 95):
        assert_column(found, f"size.q{percent:02}", groups["size"].quantile(percent / 100))
    for code in (200, 404, 503):
        assert_column(
            found, f"status.{code}", seen[seen["status"] == code].value_counts(["feed", "start"]), 0
        )
    lengths = seen["name"].str.len().groupby([seen["feed"], seen["start"]])
    assert_column(found, "name.length", lengths.mean())


@pytest.mark.parametrize(("interval", "delay"), [("3h", "0s"), ("3h", "1h"), ("1D", "1h")])
def test_robust_aggregates_equal_scipy(monitor, events, interval, delay):
    found, seen = cells(monitor, events, interval, delay)
    sizes = seen.dropna().groupby(["feed", "start"])["size"]
    assert_column(found, "size.trimmed_mean", sizes.agg(lambda own: stats.trim_mean(own.to_numpy(), 0.1)))
    assert_column(found, "size.mad", sizes.agg(lambda own: stats.median_abs_deviation(own.to_numpy())))


@pytest.mark.parametrize(("interval", "delay"), [("30min", "0s"), ("3h", "1h")])
def test_gaps_equal_pandas(monitor, events, interval, delay):
    found, seen = cells(monitor, events, interval, delay)
    waits = seen.groupby("feed")["timestamp"].diff().dt.total_seconds()
    assert_column(found, "gap", waits.groupby([seen["feed"], seen["start"]]).mean())


def test_the_longest_gap_includes_the_wait_that_goes_on():
    events = pd.DataFrame({"timestamp": [at(0, 0, m) for m in (0, 10, 50, 135)]})
    found = watching(events).advance(at(0, 4)).aggregates()
    assert found["count"].tolist() == [3, 0, 1, 0]
    assert (found["longest_gap"] / 60).tolist() == [40, 70, 85, 105]


def test_every_window_since_a_groups_first_event_has_a_row(monitor, events):
    for feed, own in events.groupby("feed"):
        found = monitor.aggregates(group=feed, interval="30min", delay="1h")
        last = (monitor.now - pd.Timedelta("90min")).floor("30min")
        first = own["timestamp"].min().floor("30min")
        assert found["start"].tolist() == pd.date_range(first, last, freq="30min").tolist()
        assert (found["judged_at"] - found["start"] == pd.Timedelta("90min")).all()


def test_events_that_miss_the_last_delay_are_counted_as_late(monitor, events):
    is_late = events["arrival"] >= events["timestamp"].dt.floor("30min") + pd.Timedelta("90min")
    late = events[is_late].assign(start=events["arrival"].dt.floor("30min"))
    found = monitor.aggregates(interval="30min", delay="0s").set_index(["group", "start"])
    judged = late[late["start"] < monitor.now.floor("30min")]
    assert_column(found, "late", judged.value_counts(["feed", "start"]), 0)
    assert monitor.quality().set_index("group")["late"].to_dict() == late["feed"].value_counts().to_dict()


def test_text_is_measured_against_its_usual_shape_and_codes_against_the_usual_one():
    events = steady(1 / 12, "30min", name=["ab_12", "cd_34", "ef_56", "ef-56"], code=[200, 200, 200, 503])
    found = watching(events, values="name", status="code").advance(at(0, 2)).aggregates()
    assert found["name.shape_distance"].tolist() == [0, 0.5]
    assert found["code.unusual"].tolist() == [0, 1]


def test_a_stamp_from_the_future_is_counted_apart_when_it_arrives():
    events = steady(1 / 8, "10min").assign(arrival=lambda own: own["timestamp"])
    events.loc[7, "timestamp"] = at(0, 2, 30)
    events.loc[1, "timestamp"] += pd.Timedelta("1min")
    found = watching(events, arrival="arrival").advance(at(0, 3)).aggregates()
    assert (found["count"].tolist(), found["future"].tolist()) == ([6, 5, 6], [0, 1, 0])


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_a_day_on_which_the_clocks_change_has_its_own_length_and_no_alert(day, hours):
    day = pd.Timestamp(day, tz="Europe/Berlin")
    events = steady(11, "2min", start=day - pd.Timedelta(days=8))
    monitor = watching(events, intervals=["1h", "3h", "1D"])
    own = monitor.aggregates(start=day, end=day + pd.DateOffset(days=1)).groupby("interval")["count"]
    assert own.size().to_dict() == {"1h": hours, "3h": 8, "1D": 1}
    assert (own.sum() == 30 * hours).all()
    (expected,) = monitor.models(interval="1D", measure="count", start=day)["expected"][:1]
    assert expected == pytest.approx(30 * hours, rel=0.01)
    assert monitor.alerts().empty


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata"])
def test_hourly_cycles_count_each_event_once_when_the_clocks_go_back(zone):
    events = steady(1 / 3, "20s", start=pd.Timestamp("2024-10-26 22:00", tz=zone))
    monitor = watching(events, intervals=["15min"], histories=["3h"])
    found = monitor.aggregates()
    assert set(found["count"]) == {45}
    assert set(found["start"].diff().dropna()) == {pd.Timedelta("15min")}
    assert monitor.alerts().empty


@pytest.mark.parametrize("reader", ["aggregates", "models", "outliers"])
def test_filters_equal_those_of_pandas(monitor, reader):
    read = getattr(monitor, reader)
    whole = read()
    since, start, end = whole["judged_at"].sort_values().iloc[len(whole) // 2], at(2, 1, 10), at(2, 14)
    cases = [
        ({"since": since}, whole["judged_at"] > since),
        ({"start": str(start), "end": end}, (whole["end"] > start) & (whole["start"] < end)),
        ({"group": "b", "interval": "180min"}, (whole["group"] == "b") & (whole["interval"] == "3h")),
        ({"delay": 0}, whole["delay"] == "0s"),
    ]
    if reader != "aggregates":
        is_chosen = (whole["measure"] == "size.mean") & (whole["history"] == "7D")
        cases.append(({"measure": "size.mean", "history": "7D"}, is_chosen))
    for filters, is_chosen in cases:
        assert is_chosen.any(), filters
        pd.testing.assert_frame_equal(read(**filters), whole[is_chosen].reset_index(drop=True))
    assert list(read(since=monitor.now).columns) == list(whole.columns)
    assert read(since=monitor.now).empty


def test_outliers_are_the_tests_outside_their_band(monitor):
    models, outliers = monitor.models(), monitor.outliers()
    is_outside = (models["observed"] < models["low"]) | (models["observed"] > models["high"])
    is_clear = ~np.isclose(models["score"].abs(), 1, atol=1e-3)
    assert (models["outlier"] == is_outside)[is_clear].all()
    chosen = models[models["outlier"]].drop(columns="outlier").reset_index(drop=True)
    pd.testing.assert_frame_equal(outliers[chosen.columns], chosen)
    assert set(outliers["incident"].dropna()) == set(monitor.alerts()["id"])


@pytest.mark.parametrize(
    "filters",
    [
        {"group": "z"},
        {"group": ["a", "b"]},
        {"group": np.array(["a", "b"])},
        {"measure": "size"},
        {"measure": np.array(["count", "late"])},
        {"interval": "2h"},
        {"delay": "soon"},
        {"severity": "bad"},
        {"since": "then"},
    ],
)
def test_an_unknown_filter_is_refused(monitor, filters):
    with pytest.raises(dqlab.Error, match=next(iter(filters))):
        monitor.outliers(**filters)
