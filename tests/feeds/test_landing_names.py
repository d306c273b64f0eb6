"""Patterns, the metadata feed, and the clusters of what matches nothing."""

import fnmatch
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landing_helpers import ORDERS, START, as_frame, at, order, traffic

import dqlab
from dqlab.feeds.landing import results, unmatched
from dqlab.feeds.landing.definition import Feed, FeedsDefinition
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.landing.patterns import NamePattern

SCALES = {"intervals": ["1h"], "histories": ["7D"], "delays": ["10min"]}
LATER = "2026-01-01"


def read(pattern, name, arrival=LATER, zone=None):
    definition = FeedsDefinition([Feed("feed", [pattern], zone)])
    return definition.classify([name], np.array([pd.Timestamp(arrival).value // 1000])).iloc[0]


@pytest.mark.parametrize(
    ("pattern", "name", "time"),
    [
        (ORDERS, "eu/orders_20250301_0905_a_b.csv", "2025-03-01 09:05"),
        ("{time:%Y/%m/%d}/c-{time:%H%M%S}.gz", "2025/03/01/c-090507.gz", "2025-03-01 09:05:07"),
        ("{time:%Y%m}/x{time:%Y%m%d}", "202503/x20250302", "2025-03-02"),
        ("L{time:%d%b%y}.CSV", "L01MAR25.CSV", "2025-03-01"),
        ("x{time:%Y%j}", "x2025060", "2025-03-01"),
        ("x{time:%Y-%m}", "x2025-03", "2025-03-01"),
        ("x{time:%Y%m%dT%H%M%z}", "x20250301T0900+0100", "2025-03-01 08:00"),
        ("x{time:%Y%m%d%H%M%S.%f}", "x20250301090000.250", "2025-03-01 09:00:00.25"),
        ("x{time:%s}", "x1740819600", "2025-03-01 09:00"),
        ("x{time:%s}", "x1740819600250", "2025-03-01 09:00:00.25"),
        ("a/**/x(1)+[{]{day:%Y%m%d}.csv", "a/x(1)+{20250301.csv", LATER),
        ("a/**/x*", "a/b/c/x", LATER),
        (ORDERS, "orders_20250230_0905_a.csv", None),
        (ORDERS, "orders_20250301_0905_a.csvx", None),
        (ORDERS, "my_orders_20250301_0905_a.csv", None),
        ("eu/x*", "us/eu/x", None),
        ("eu/*", "eu/deep/x", None),
        ("x{n:d}", "x1a", None),
        ("*_{a}_{b}_{c}_{d}_{e}_{f}_{g}.csv", "_" * 250, None),
    ],
)
def test_a_name_gives_its_feed_and_time(pattern, name, time):
    found = read(pattern, name)
    assert found["feed"] == ("unmatched" if time is None else "feed")
    assert pd.Timestamp(found["time"], unit="us") == pd.Timestamp(time or LATER)


@given(
    st.lists(st.sampled_from(["a", "é", ".", "+", "$", "*", "?", "[a-c]", "[!a]", "[]a]"]), min_size=1),
    st.lists(st.text("abé.+$]", min_size=1, max_size=4), min_size=10),
)
def test_globs_mean_what_they_do_in_the_standard_library(pieces, names):
    glob = "".join(pieces[:4])
    assert NamePattern(glob).matches(pa.array(names)).tolist() == [
        fnmatch.fnmatchcase(n, glob) for n in names
    ]


@pytest.mark.parametrize(("arrival", "time"), [("00:40", "00:30"), ("01:40", "01:30")])
def test_the_hour_that_the_clock_shows_twice(arrival, time):
    found = read(ORDERS, "orders_20251026_0130_a.csv", f"2025-10-26 {arrival}", "Europe/London")
    assert pd.Timestamp(found["time"], unit="us") == pd.Timestamp(f"2025-10-26 {time}")


def test_fields_can_be_watched_and_the_first_pattern_wins():
    patterns = {"sums": "s_{rows:d}_{status}.csv", "rest": ["s_*", "t_*"], "never": "n_*"}
    feeds = Feeds.of_patterns(patterns, values=["size", "rows"], **SCALES)
    names = ["s_010_ok.csv", "s_30_bad.csv", "s_x.csv", "t_1", "other"]
    feeds.observe(pl.DataFrame({"name": names, "size": 5, "arrival": START})).poll(at(90))
    assert feeds.files()["feed"].tolist() == ["sums", "sums", "rest", "rest", "unmatched"]
    window = feeds.monitor.aggregates(group="sums").iloc[0]
    assert window[["count", "rows.sum", "size.sum", "status.ok", "status.bad"]].tolist() == [2, 40, 10, 1, 1]
    quality = feeds.quality().set_index("group")
    assert quality["events"].to_dict() == {"sums": 2, "rest": 2, "never": 0, "unmatched": 1}
    assert quality.index[quality["health"] == "silent"].tolist() == ["never"]
    assert "silent" in repr(feeds)


def test_any_number_of_status_codes_is_taken():
    feeds = Feeds.of_patterns({"jobs": "job.{status}"}, **SCALES)
    feeds.observe(pd.DataFrame({"name": [f"job.c{i}" for i in range(60)], "size": 5, "arrival": START}))
    window = feeds.poll(at(90)).monitor.aggregates(group="jobs").iloc[0]
    assert window[["count", "status.c48", "status.other"]].tolist() == [60, 1, 11]


def test_malformed_files_are_set_aside():
    feeds = Feeds.of_patterns({"orders": ORDERS}, **SCALES)
    rows = [(order(0), 1, START, 204), (None, 1, START, 1), ("a", -1, START, 1), ("b", "big", START, 1)]
    rows += [("c", 1, None, 1), ("\udce9\x1b", "7", at(1), None)]
    feeds.observe(pd.DataFrame(rows, columns=["name", "size", "arrival", "status"], dtype=object))
    assert feeds.files()[["name", "size"]].to_numpy().tolist() == [[order(0), 1], [r"\udce9\x1b", 7]]
    assert feeds.files()["status"].dropna().tolist() == ["204"]
    assert feeds.set_aside()[["count", "example"]].to_numpy().tolist() == [[1, "row 1"], [2, "b"], [1, "c"]]
    with pytest.raises(dqlab.Error, match="Did you mean 'sizes'"):
        feeds.observe(pd.DataFrame({"name": [], "sizes": [], "arrival": []}))


def test_the_monitor_is_that_of_the_events_however_they_come():
    files = as_frame(traffic(96, silent=range(80, 84)))
    feeds = Feeds.of_patterns({"orders": ORDERS}, **SCALES)
    for part in np.array_split(np.arange(len(files)), 5):
        feeds.observe(files.iloc[part])
    events = files.assign(feed="orders", time=files["arrival"] - pd.Timedelta("1min"), status=None)
    options = {"by": ["feed"], "arrival": "arrival", "status": "status", "noun": "files", **SCALES}
    plain = dqlab.Monitor(time="time", values=["size", "name"], **options).observe(events)
    for name in ("aggregates", "models", "outliers", "alerts"):
        frames = (getattr(monitor, name)(group="orders") for monitor in (feeds.monitor, plain))
        pd.testing.assert_frame_equal(*frames, check_categorical=False)
    [alert] = feeds.alerts().itertuples()
    assert (alert.source, alert.group, alert.start) == ("files", "orders", at(80 * 60))
    assert feeds.feedback(alert.id, "real").alerts()["feedback"].tolist() == ["real"]
    for wrong in ({"alert_id": 99}, {"verdict": "fine"}, {"source": "contents"}):
        with pytest.raises(dqlab.Error, match="There is no"):
            feeds.feedback(**{"alert_id": alert.id, "verdict": "real"} | wrong)


def series(name, amount, size, minutes):
    return [(name.format(i, t=at(i * minutes)), size + i, at(i * minutes)) for i in range(amount)]


def clusters(*parts):
    patterns = {"calls": "calls_{time:%Y%m%d_%H%M}.dat", "big": "dump_a_*.bin", "small": "dump_b_*.bin"}
    files = pd.DataFrame([row for part in parts for row in part], columns=["name", "size", "arrival"])
    return Feeds.of_patterns(patterns, **SCALES).observe(files).unmatched()


def test_unmatched_files_cluster_by_shape_size_and_pace():
    found = clusters(
        series("calls_{t:%Y%m%d_%H%M}.dat", 30, 3000, 5),
        series("dump_a_{}.bin", 20, 10**7, 60),
        series("dump_b_{}.bin", 20, 1000, 2),
        series("calls-v2_{t:%Y%m%d_%H%M}.dat", 50, 3000, 5),
        *(series(f"stock_{place}_{{}}.xml", 15, 9000, 10) for place in ("eu", "us", "asia")),
        series("stock_all_{}.xml", 6, 9000, 600),
        series("dump_c_{}.bin", 12, 10**7, 60),
        series("dump_c_{}.bin", 11, 1000, 2),
        [(f"{uuid.UUID(int=7**i % 2**128)}.json", 50, at(i)) for i in range(60, 70)],
    )
    assert found[["shape", "files", "median_gap"]].to_numpy().tolist() == [
        ["calls-v9_99999999_9999.dat", 50, 300],
        ["stock_*_9.xml", 45, 600],
        ["dump_c_9.bin", 12, 3600],
        ["dump_c_9.bin", 11, 120],
        ["*.json", 10, 60],
        ["stock_all_9.xml", 6, 36_000],
    ]
    assert found["nearest"][[0, 2, 3]].tolist() == ["calls", "big", "small"]
    assert found["similarity"][0] > 0.9 > 0.6 > found["similarity"][1]
    assert found.loc[0, ["first", "last", "median_size"]].tolist() == [at(0), at(245), 3024.5]


def test_what_is_kept_of_unmatched_files_is_bounded(monkeypatch):
    assert list(clusters(series("dump_a_{}.bin", 1, 1, 1))) == unmatched.COLUMNS
    monkeypatch.setattr(results, "RECENT_UNMATCHED", 100)
    monkeypatch.setattr(unmatched, "MOST_CLUSTERS", 3)
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("ghijklmn"), (300, 9))]
    found = clusters([(word, 1, at(i)) for i, word in enumerate(words)])
    assert found["files"].tolist() == [1, 1, 1, 97]
    assert found["first"].min() == at(200)


def test_the_first_unmatched_files_are_an_incident_and_a_stray_one_is_not():
    feeds = Feeds.of_patterns({"orders": ORDERS, "idle": "idle*"}, intervals=["1h"], histories=["7D"])
    feeds.observe(as_frame(traffic(96)))
    assert feeds.quality()["group"].tolist() == ["orders", "idle"]
    later = [(f"v2-{name}", *rest) for name, *rest in traffic(104, each=12)[100 * 12 :]]
    feeds.observe(as_frame([*traffic(104)[96 * 4 :], ("README", 97 * 60, ""), *later]))
    assert feeds.alerts(group="unmatched")["start"].tolist() == [at(100 * 60)]
    assert feeds.alerts(group="idle").empty
    with pytest.raises(dqlab.Error, match="Did you mean 'orders'"):
        feeds.alerts(group="order")


def test_files_that_come_in_batches_have_the_pace_of_the_batches():
    files = [(f"x_{hour}_{part}", hour * 60 + part / 600, "") for hour in range(6) for part in range(5)]
    [gap] = Feeds.of_patterns({"orders": ORDERS}).observe(as_frame(files)).unmatched()["median_gap"]
    assert gap == pytest.approx(3600, abs=1)


def test_an_outage_of_both_feeds_is_linked_although_unmatched_is_a_third():
    files = [(f"{feed}{name}", *rest) for feed in "ab" for name, *rest in traffic(72, each=12)]
    feeds = Feeds.of_patterns({"a": "a*", "b": "b*"}, **SCALES).observe(as_frame(files))
    assert feeds.poll(at(76 * 60)).alerts()["link"].tolist() == [1, 1]


@pytest.mark.parametrize("strays", [[], [("README", -12 * 1440, "")]])
def test_a_quiet_start_or_an_old_stray_file_does_not_choose_the_scales(strays):
    feeds = Feeds.of_patterns({"orders": ORDERS}).poll(at(-12 * 1440))
    hourly = [(name, minute + 20, content) for name, minute, content in traffic(17, each=1)]
    monitor = feeds.observe(as_frame([*strays, *hourly])).monitor
    assert (monitor.intervals[0], monitor.delays[0]) == ("1h", "30min")
