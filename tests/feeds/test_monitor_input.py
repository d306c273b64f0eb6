"""What a monitor takes in, sets aside and refuses."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from monitor_helpers import HOURLY, assert_alike, at, noisy, steady, traffic, watching

import dqlab

COLUMNS = {"by": "feed", "arrival": "arrival", "values": ["size", "name"], "status": "status"}
FORMS = {
    "polars": lambda own: pytest.importorskip("polars").from_arrow(pa.Table.from_pandas(own)),
    "arrow": pa.Table.from_pandas,
    "text": lambda own: own.astype({"timestamp": str, "arrival": str}).assign(
        size=own["size"].astype("string")
    ),
    "dtypes": lambda own: own.astype({"feed": "category", "status": float, "timestamp": "datetime64[s]"}),
    "objects": lambda own: own.astype(object),
    "index": lambda own: own.set_index("timestamp"),
}


def reasons(monitor):
    return dict(zip(monitor.set_aside()["reason"], monitor.set_aside()["count"], strict=True))


@pytest.fixture(scope="module")
def plain():
    return watching(traffic(2), **COLUMNS)


@pytest.mark.parametrize("form", FORMS)
def test_results_do_not_depend_on_the_container_or_dtype(plain, form):
    assert_alike(watching(FORMS[form](traffic(2)), **COLUMNS), plain)


def test_the_callers_frame_is_neither_changed_nor_followed():
    events = noisy(0.02)
    before = events.copy()
    monitor = watching(events, values="value")
    pd.testing.assert_frame_equal(events, before)
    events.loc[:, "value"] = 0.0
    events.loc[:, "timestamp"] = at(5)
    assert monitor.advance(at(0, 1)).aggregates()["value.sum"].item() == pytest.approx(before["value"].sum())


@pytest.mark.parametrize("options", [{}, HOURLY], ids=["auto", "given"])
def test_a_monitor_with_no_events_gives_empty_frames_with_the_usual_columns(plain, options):
    blank = dqlab.Monitor.load(dqlab.Monitor(**options).observe(pd.DataFrame()).to_bytes())
    assert (blank.now, blank.groups) == (None, ())
    for name in ("models", "outliers", "alerts", "quality", "set_aside"):
        assert getattr(blank, name)().empty
        assert list(getattr(blank, name)().columns) == list(getattr(plain, name)().columns)
    assert blank.advance(at(1)).aggregates().empty


def test_groups_of_several_columns_are_tuples():
    monitor = watching(steady(1 / 12, "30min", feed="a", store=[1, 2, 1, 1]), by=["feed", "store"])
    assert monitor.groups == (("a", 1), ("a", 2))
    assert monitor.advance(at(0, 2)).aggregates(group=("a", 2))["count"].tolist() == [1, 0]


def test_malformed_events_are_set_aside_with_their_reason():
    events = steady(1, "1h", feed="a", size="12").astype({"timestamp": str}).astype(object)
    events.loc[1:4, "timestamp"] = [None, "yesterday", "2204-01-01 00:00:00", "1970-01-01 00:00:00"]
    events.loc[5, "feed"] = None
    events.loc[6:9, "size"] = ["many", "1e300", "", None]
    monitor = watching(events, by="feed", values="size")
    assert reasons(monitor) == {
        "timestamp is missing": 1,
        "timestamp is not a time like 2024-01-31 09:00": 1,
        "timestamp is in the future": 1,
        "timestamp is over 60 days from the rest (after a real pause, call advance)": 1,
        "feed is missing": 1,
        "size is not a number within ±1e18": 2,
    }
    assert "many" in monitor.set_aside()["example"][1]
    assert (monitor.now, monitor.quality()["events"].item()) == (at(0, 23), 17)
    assert monitor.aggregates()["size.missing_count"].sum() == 2
    assert "7 set aside" in repr(monitor)


def test_a_table_that_is_all_set_aside_gives_a_warning():
    with pytest.warns(UserWarning, match="24 events were set aside: feed is missing") as caught:
        monitor = watching(steady(1, "1h", feed=None), by="feed")
    assert caught[0].filename.endswith("monitor_helpers.py")
    assert monitor.now is None


def test_groups_given_one_after_another_give_a_warning():
    monitor = watching(steady(1, "5min", feed="a"), by="feed")
    with pytest.warns(UserWarning, match="older than the monitor's clock"):
        monitor.observe(steady(1, "5min", feed="b"))


def test_after_a_real_pause_advance_lets_events_in_again():
    monitor = watching(steady(2, "1D"), intervals=["7D"], histories=["42D"])
    assert sum(reasons(monitor.observe(steady(1, "1D", start=at(70)))).values()) == 1
    assert monitor.advance(at(70)).observe(steady(1, "1D", start=at(70))).quality()["events"].item() == 3


def test_windows_follow_the_zone():
    monitor = watching(steady(2, "1h", start=at().tz_localize("UTC")), intervals=["1D"], tz="Asia/Tokyo")
    assert monitor.aggregates()["count"].tolist() == [15, 24]
    assert str(monitor.now.tz) == "Asia/Tokyo"


@pytest.mark.parametrize("start", [at().tz_localize("UTC"), "2024-01-01T00:00Z"])
def test_a_clock_that_starts_with_a_zone_takes_events_with_one(start):
    monitor = dqlab.Monitor(**HOURLY).advance(start).observe(steady(1, "1h", start=at().tz_localize("UTC")))
    assert monitor.now == at(0, 23).tz_localize("UTC")


def test_no_aggregate_is_hidden_by_a_code_of_the_same_name():
    events = steady(1 / 24, "15min", size=[1, 2, 3, 6], code=["ok", "unusual", 200, "200"])
    (row,) = watching(events, values="size", status="code").advance(at(0, 1)).aggregates().to_dict("records")
    assert row.pop("code.unusual") == 3
    assert [count for name, count in row.items() if name.startswith("code.")] == [1, 1, 1, 1]


def next_day(**columns):
    return steady(1, start=at(1), **{"feed": "a", "code": 200, "size": 1.0} | columns)


@pytest.mark.parametrize(
    ("events", "words"),
    [
        (next_day(feed=np.arange(1440)), "groups in feed, and the limit is 1,000"),
        (next_day(code=np.arange(1440) % 60), "status codes in code, and the limit is 50"),
        (next_day().drop(columns="size"), "size"),
        (next_day().assign(timestamp=1_704_067_200), "holds no times"),
        (next_day().assign(timestamp=at(1).tz_localize("UTC")), "time zone"),
        ("events.csv", "str"),
    ],
    ids=range(6),
)
def test_a_refused_call_leaves_the_monitor_as_it_was(events, words):
    monitor = watching(steady(1, "1h", feed="a", code=200, size=1.0), by="feed", status="code", values="size")
    before = monitor.to_bytes()
    with pytest.raises(dqlab.Error, match=words):
        monitor.observe(events)
    assert monitor.to_bytes() == before


def test_an_interrupt_leaves_the_monitor_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    events = traffic(3)
    monitor = watching(events[:300], **COLUMNS)
    with monkeypatch.context() as patch:
        patch.setattr("dqlab.feeds.monitoring.incidents.IncidentLog.closed", interrupt)
        with pytest.raises(KeyboardInterrupt):
            monitor.observe(events[300:])
    assert_alike(monitor.observe(events[300:]), watching(events, **COLUMNS))


def test_too_many_cells_are_refused():
    monitor = dqlab.Monitor(by="feed", intervals=["1min"], histories=["112D"])
    with pytest.raises(dqlab.Error, match="limit is 20,000,000"):
        monitor.observe(steady(1, "10min", feed=np.arange(144)))
    assert monitor.groups == ()


@pytest.mark.parametrize("now", [None, "soon", 5, pd.NaT, "2204-01-01"])
def test_a_bad_time_does_not_move_the_clock(now):
    monitor = watching(steady(1, "1h"))
    with pytest.raises(dqlab.Error):
        monitor.advance(now)
    assert monitor.now == at(0, 23)


@pytest.mark.parametrize(
    "options",
    [
        {"time": ["a", "b"]},
        {"time": None},
        {"values": [str(n) for n in range(51)]},
        {"values": [1, "1"]},
        *({"sensitivity": own} for own in (0, -1, np.inf, np.nan, "high", None)),
        *({"intervals": own} for own in ([], "7min", "1MS", "0s", "10ms", "often", 5, None)),
        {"histories": ["7D", "36h"]},
        {"histories": "3D", "intervals": "1D"},
        *({"delays": own} for own in ("-1h", 5, None, "", "3000D")),
        {"tz": "Mars/Olympus"},
        {"model": "arima"},
        {"noun": 5},
        {"noun": " "},
        *({"transforms": own, "values": "a"} for own in ("log", {"b": "log"}, {"a": "cube"})),
        *({"priors": own} for own in (5, [{"mean": 5}], [{"expected": -1}], [{"expected": 5, "group": "a"}])),
        {"priors": [{"expected": 5, "measure": "a.mean"}], "values": "a"},
        {"priors": [{"expected": 5, "group": n} for n in range(1001)], "by": "a"},
        {
            "priors": [{"expected": 5, "spread": 1, "measure": "a.mean"}],
            "values": "a",
            "transforms": {"a": "text"},
        },
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(dqlab.Error, match=next(iter(options))):
        dqlab.Monitor(**options)
