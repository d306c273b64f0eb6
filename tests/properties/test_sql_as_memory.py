"""A table in each database gives what its rows give in memory."""

import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import quoted

import dqlab
from dqlab.engines.sql import tuning
from dqlab.engines.sql.cache import repeats_in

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
        for name, size in {
            "MOST_GROUPS_AT_ONCE": 7,
            "PROBED_ROWS": 50,
            "MOST_COUNTS_IN_A_PASS": 1500,
        }.items():
            monkeypatch.setattr(tuning, name, size)
        monkeypatch.setattr(tuning, "MOST_PLAIN_COUNTS", 0)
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


# For each database: a column's type, and its values as SQL.
TYPES = {
    "duckdb": {
        "varchar collate nocase": "'a', 'A', 'b'",
        "enum('z', 'a')": "'z', 'a', 'a'",
        "uuid": "uuid(), uuid(), null",
        "json": """'{"a": 1}', '[1]', null""",
        "int[]": "[1, 2], [], null",
        "struct(a int)": "{'a': 1}, {'a': 1}, null",
        "hugeint": "1::hugeint << 100, -1, null",
        "ubigint": "18446744073709551615, 1, 1",
        "decimal(38, 10)": "1234567890123456789012.5, 1234567890123456789012.6, 2",
        "float": "0.1, 'nan', '-inf'",
        "timestamp_ns": "'2024-01-01 00:00:00.000000001', '2024-01-01', null",
        "timestamptz": "'infinity', '2024-01-01 00:00:00+02', '-infinity'",
        "date": "'infinity', '2024-01-01', null",
        "interval": "'1 month', '30 days', null",
        "time": "'10:00', '10:00:00.5', null",
        "blob": "'a', 'a', null",
    },
    "postgres": {
        "text collate folded": "'a', 'A', 'b'",
        "mood": "'z', 'a', 'a'",
        "positive": "1, 2, null",
        "char(3)": "'a', 'a  ', 'abc'",
        "uuid": "gen_random_uuid(), gen_random_uuid(), null",
        "json": """'{"a": 1}', '{"a":1}', null""",
        "jsonb": """'{"a": 1}', '[1]', '3'""",
        "int[]": "'{1, 2}', '{}', null",
        "numeric": "'NaN', 1.50, 1.5",
        "numeric(40)": "1e30, -1, null",
        "decimal": "'Infinity', 0.25, 3",
        "real": "0.1, 'NaN', '-Infinity'",
        "timestamptz": "'infinity', '2024-01-01 00:00:00+02', '-infinity'",
        "date": "'infinity', '2024-01-01', null",
        "interval": "'1 month', '30 days', null",
        "time": "'10:00', '10:00:00.5', null",
        "bytea": "'a', 'a', null",
        "inet": "'10.0.0.1', '::1', null",
        "point": "'(1,2)', '(1,2)', null",
    },
    "sqlite": {
        "text collate nocase": "'a', 'A', 'b'",
        "text collate rtrim": "'a', 'a ', ''",
        "integer": "1, 'n/a', 2.5",
        "int": "1, '', 9007199254740993",
        "numeric": "1, 2.5, ''",
        "datetime": "'2024-01-01', '2024-01-01T00:00', '2024-01-01 00:00:00.999999'",
        "timestamp": "'2024-01-01T02:00:00+02:00', '2024-01-01 00:00:00Z', ''",
        "date": "'2024-02-30', '2024-02-28', null",
        "blob": "x'00', 'a', 1",
    },
}


@pytest.mark.usefixtures("sizes")
def test_each_databases_own_types(sandbox):
    types = TYPES[sandbox.dialect]
    if sandbox.dialect == "postgres":
        sandbox.execute(
            "create type mood as enum ('z', 'a')",
            "create domain positive as int check (value > 0)",
            "create collation folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        )
    declared = ", ".join(f"{quoted(kind)} {kind}" for kind in types)
    sandbox.execute(f"create table t ({declared})")
    for row in [*zip(*(re.split(r", (?!2[]}])", values) for values in types.values()), strict=True)] * 9:
        sandbox.execute(f"insert into t values ({', '.join(row)})")
    table = sandbox.db["t"]
    ours, memory = table.dq.configure(keep_rows=0), dqlab.DataQuality(table.to_frame())
    assert_same(ours.profile().to_frame(), memory.profile().to_frame())
    assert_same(ours.findings(cells=False).to_frame(), memory.findings(cells=False).to_frame())
    assert ours.findings().skipped == ("Single cells were checked in a sample of 27 of the 27 rows.",)
    assert dqlab.load(ours.to_bytes()).metric("rows") == 27
    assert ours.metric("distinct", next(iter(types))) == 3
    if sandbox.dialect == "sqlite":
        found = [(ours.metric("kind", name), ours.metric("distinct", name)) for name in [*types][2:8]]
        assert found == [
            ("mixed", 3),
            ("number", 2),
            ("number", 2),
            ("timestamp", 2),
            ("timestamp", 1),
            ("text", 2),
        ]


@pytest.mark.parametrize("sandbox", ["duckdb"], indirect=True)
def test_many_distinct_values_are_within_their_error(sandbox):
    dq = sandbox.db.query("select range as id, range // 2 as pair from range(300000)").dq
    for name, distinct in {"id": 300_000, "pair": 150_000}.items():
        for metric, true in {"distinct": distinct, "median": (distinct - 1) / 2}.items():
            found = dq.measure(metric, name)
            assert abs(found.value - true) <= found.error <= 0.021 * distinct
        assert dq.metric("mean", name) == pytest.approx((distinct - 1) / 2)


def test_cells_of_a_large_table_are_checked_in_a_sample(sandbox, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 2000)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"price": random.integers(1, 900, 6000), "units": random.integers(1, 9, 6000)})
    frame["total"] = frame.price * frame.units + 7 * (random.random(6000) < 0.01)
    found = sandbox.load("t", frame).dq.configure(keep_rows=0).findings()
    assert [one.kind for one in found] == [one.kind for one in frame.dq.findings()] != []
    assert "of the 6,000 rows.)" in repr(found)


def test_ranges_and_shorter_windows_need_no_rows(sandbox):
    table = sandbox.load("t", awkward(4).select(["at", "y"]))
    ours, memory = (
        dqlab.scan(table, keep_rows=0, tz="Europe/Rome"),
        dqlab.DataQuality(table.to_frame(), tz="Europe/Rome"),
    )
    span = {"start": "2023-10-27 06:30", "end": "2023-11-02 17:00"}
    assert ours.metric("median", "y", **span) == memory.metric("median", "y", **span)
    for asked in ({"every": "1h"}, {"every": "36h"}, {"every": "1W"}, span, {"every": "6h", **span}):
        assert_same(ours.series("mean", "y", **asked), memory.series("mean", "y", **asked))
    assert (ours.options.window, ours.has_rows) == ("1D", False)


def test_a_table_stands_for_a_frame(sandbox):
    table = sandbox.load("t", awkward(5).select(["at", "y", "shop"]))
    frame, dq = table.to_frame(), dqlab.DataQuality(table, by="shop")
    assert_same(dq.drift(table.where("y > 0")), frame.dq.drift(frame[frame.y > 0]))
    dq.append(frame)
    sandbox.execute("delete from t where y > 0")
    assert (dq.sync(table).metric("rows"), dq.options.by) == ((frame.y <= 0).sum(), ("shop",))


def test_accepted_rules_count_in_the_score_of_a_large_table(sandbox):
    table = sandbox.load("t", awkward(4).select(["at", "y", "r0"]))
    accepted = [dqlab.rules.between("y", 0), dqlab.rules.not_null("r0"), dqlab.rules.unique("y")]
    ours = table.dq.configure(keep_rows=0).accept(accepted)
    expected = dqlab.DataQuality(frame := table.to_frame()).accept(accepted).score().parts["rules"]
    assert expected == pytest.approx(1 - ((frame["y"] < 0).mean() + frame["r0"].isna().mean()) / 3)
    assert ours.score().parts["rules"] == pytest.approx(expected)
    assert dqlab.load(ours.to_bytes()).score().parts["rules"] == pytest.approx(expected)
    assert ours.append(frame.assign(y=frame["y"].abs() + 9, r0=1)).score().parts["rules"] > expected


def test_repeats_in_some_columns_are_counted_by_the_database(sandbox):
    table = sandbox.load("t", awkward(5))
    store = table.dq.configure(keep_rows=0)._state.store
    for names in (["x", "shop"], ["day"], ["id", "net"]):
        keys = tuple(key for key in store.schema.keys if key.label in names)
        assert repeats_in(store, keys) == table.to_frame().duplicated(names).sum()


def test_equal_rows_are_sampled_one_by_one(sandbox, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 300)
    table = sandbox.load("t", pd.DataFrame({"shop": ["north", "south", "west"] * 1000}))
    sizes = table.engine.latest().sample(None)["shop"].value_counts()
    assert sizes.tolist() == pytest.approx([100] * 3, abs=15)


@pytest.mark.parametrize("sandbox", ["duckdb", "postgres"], indirect=True)
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_years_that_python_cannot_hold(sandbox, kind):
    before = "0044-03-15 BC" if sandbox.dialect == "postgres" else "0044-03-15 (BC)"
    sandbox.execute("set timezone = 'UTC'", f"create table t (day {kind})")
    sandbox.execute(f"insert into t values ('20240-01-01'), ('{before}'), ('0001-01-01'), (null)")
    days = sandbox.db["t"].to_frame()["day"].dropna()
    assert [(one.year, one.day) for one in days] == [(9999, 31), (1, 2), (1, 1)]
    assert sandbox.db["t"].dq.metric("distinct", "day") == 3
