"""A table in each database gives what its rows give in memory."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.engines.sql import tuning

START = pd.Timestamp("2023-10-25", tz="UTC")


def awkward(seed, rows=600):
    random = np.random.default_rng(seed)

    def drawn(*values, kind=None):
        return pa.array([values[at] for at in random.integers(len(values), size=rows)], kind)

    minutes = np.sort(random.integers(0, 20 * 1440, rows))
    return pa.table(
        {
            "at": pa.array(START + pd.to_timedelta(minutes, "min")).cast(pa.timestamp("us", "UTC")),
            "id": np.arange(rows) + 2**62,
            "x": drawn(1.5, -0.0, 0.0, None, float("nan"), float("inf"), -float("inf"), 1e-300, 0.1 + 0.2),
            "y": random.normal(size=rows),
            "net": drawn(Decimal("1.10"), Decimal("2.00"), Decimal("-7.35"), None),
            "shop": drawn("a", "A", "a ", "é", "", None, "it's \\ %s"),
            "paid": drawn(True, False, None),
            "day": drawn(dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31), None),
            "blank": drawn(None, kind=pa.string()),
            "r0": (twin := drawn(1, 2, 3, None)),
            "r1": twin,
        }
    )


@pytest.fixture(params=["grouped", "streamed"])
def sizes(request, monkeypatch):
    """With small limits, a small table goes the ways of a large one."""
    if request.param == "streamed":
        for name, size in {"MOST_GROUPS_AT_ONCE": 7, "PROBED_ROWS": 50}.items():
            monkeypatch.setattr(tuning, name, size)
        monkeypatch.setattr("dqlab.io.databases.reader._ROWS", 20)


def assert_same(found, expected):
    compare = (
        pd.testing.assert_series_equal if isinstance(found, pd.Series) else pd.testing.assert_frame_equal
    )
    compare(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.usefixtures("sizes")
def test_summaries_are_those_of_memory(sandbox):
    table = sandbox.load("t", awkward(0))
    options = {"time": "at", "by": "shop", "tz": "Europe/Rome", "key": "r0"}
    ours, memory = table.dq.configure(keep_rows=0, **options), dqlab.DataQuality(table.to_frame(), **options)
    assert not ours.has_rows
    assert ours.options.window == memory.options.window
    assert_same(ours.profile().to_frame(), memory.profile().to_frame())
    assert_same(ours.findings(cells=False).to_frame(), memory.findings(cells=False).to_frame())
    assert_same(ours.anomalies(), memory.anomalies())
    assert set(ours.groups) == set(memory.groups)
    for metric, *names in [("rows",), ("mean", "x"), ("distinct", "shop"), ("correlation", "y", "net")]:
        for group in ({}, {"group": "a"}):
            assert_same(ours.series(metric, *names, **group), memory.series(metric, *names, **group))
    loaded, expected = dqlab.load(ours.to_bytes()), dqlab.load(memory.to_bytes())
    assert_same(loaded.pairs().to_frame(), expected.pairs().to_frame())
    assert_same(ours.merge(memory).profile().to_frame(), memory.merge(expected).profile().to_frame())
    assert_same(memory.merge(loaded).series("sum", "net"), 2 * memory.series("sum", "net"))


def test_the_profile_is_that_of_the_rows_that_were_stored(sandbox):
    rows = awkward(1).drop_columns(["paid"] if sandbox.dialect == "sqlite" else [])
    found = sandbox.load("t", rows).dq.profile().to_frame()
    assert_same(found, dqlab.DataQuality(rows).profile().to_frame())


def test_a_small_table_answers_all_that_memory_does(sandbox):
    table = sandbox.load("t", awkward(2))
    ours, memory = table.dq, dqlab.DataQuality(table.to_frame())
    assert_same(ours.findings().to_frame(), memory.findings().to_frame())
    assert_same(ours.suggest().to_frame(), memory.suggest().to_frame())
    assert_same(ours.series("mean", "y"), memory.series("mean", "y"))
    assert repr(ours.score()) == repr(memory.score())


@pytest.mark.parametrize("zone", [None, "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"])
@pytest.mark.parametrize("has_zone", [True, False])
def test_windows_across_clock_changes(sandbox, zone, has_zone):
    days = pd.to_datetime(["2017-09-30", "2017-10-14", "2018-02-17", "2018-03-31"]).repeat(150)
    at = days + pd.to_timedelta(np.tile(np.arange(150) * 20 * 60 * 10**6 - 1, 4), "us")
    frame = pd.DataFrame({"at": at.tz_localize("UTC" if has_zone else None).as_unit("us"), "n": range(600)})
    frame.loc[5, "at"] = None
    dq = sandbox.load("t", frame).dq
    for window in ("30min", "1h", "3h", "7h", "1D", "1W", "1MS"):
        found = dq.configure(window=window, tz=zone or "UTC", keep_rows=0).series("sum", "n")
        assert_same(found, dqlab.DataQuality(frame, window=window, tz=zone or "UTC").series("sum", "n"))


def test_an_empty_table(sandbox):
    table = sandbox.load("t", awkward(0).slice(0, 0))
    memory = dqlab.DataQuality(table.to_frame())
    assert_same(table.dq.profile().to_frame(), memory.profile().to_frame())
    assert repr(table.dq.findings()) == repr(memory.findings())


@pytest.mark.usefixtures("sizes")
@pytest.mark.parametrize("options", [{"time": None}, {"window_rows": 64}, {"time": "at", "keep_for": "5D"}])
def test_other_windows_and_appends(sandbox, options):
    table = sandbox.load("t", awkward(3).select(["at", "y", "shop"]))
    frame = table.to_frame()
    ours, memory = table.dq.configure(keep_rows=0, **options), dqlab.DataQuality(frame, **options)
    for dq in (ours, memory):
        dq.append(frame.tail(30))
    assert ours.metric("rows") == memory.metric("rows")
    assert_same(ours.series("mean", "y"), memory.series("mean", "y"))
    assert_same(dqlab.load(ours.to_bytes()).series("mean", "y"), memory.series("mean", "y"))
