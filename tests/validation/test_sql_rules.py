"""A rule gets the same verdict, message and failing rows in a database as in memory."""

import contextlib
import random

import numpy as np
import pandas as pd
import pytest
from awkward_tables import awkward_table, random_condition
from test_rule_conformance import example_of
from test_rule_kinds import positive

import dqlab
from dqlab import rules
from dqlab.engines.sql import tuning
from dqlab.io.databases import reader
from dqlab.validation.checks import KINDS
from dqlab.validation.executor.database import run, stamps, windows


def fetched(table):
    """As Arrow, since pandas would make floats of integers that have gaps."""
    return reader.joined(list(table.batches()))


def assert_as_in_memory(suite, table, tables=None, *, key="id"):
    frames = {name: fetched(other) for name, other in (tables or {}).items()}
    ours = suite.validate(table, tables=tables, now="2024-03-05")
    oracle = suite.validate(fetched(table), tables=frames, now="2024-03-05")
    for own, wanted in zip(*(report.to_frame().to_dict("records") for report in (ours, oracle)), strict=True):
        if "overflow" not in wanted["message"]:  # SQL skips the rows that a filter leaves out.
            if isinstance(wanted["observed"], float):
                assert own.pop("observed") == pytest.approx(wanted.pop("observed"), nan_ok=True)
            assert str(own) == str(wanted)
    segments = (sorted(map(str, report.segments().to_numpy().tolist())) for report in (ours, oracle))
    assert next(segments) == next(segments)
    own, wanted = (report.failing_rows()[[key, "reasons"]] for report in (ours, oracle))
    assert own.to_numpy().tolist() == wanted.to_numpy().tolist()
    return ours


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rule(sandbox, kind):
    dqlab.define_rule(positive)
    rule, frame = example_of(kind)
    table = sandbox.load("t", frame.reset_index(drop=True).assign(row=range(len(frame))))
    made = [rule]
    with contextlib.suppress(dqlab.Error):  # Not every kind takes a filter, or groups.
        made.append(rule.replace(where="row > 3"))
        made.append(rule.replace(where="row > 3", by="shop", max_count=1))
    assert_as_in_memory(dqlab.Suite(made), table, key="row")


def random_rule(draw):
    a, b = draw.choices(["i", "j", "x", "y", "d", "s", "u", "b", "at", "zoned", "on"], k=2)
    function, *arguments = draw.choice(
        [
            (rules.not_null, a),
            (rules.between, a, *draw.choice([(0, 7), (-2.5, 0.3), ("2024-01-01", "2024-03-01")])),
            (rules.one_of, a, draw.choice([[1, 0.1, 7], ["a", "it's", "7"], [True], ["2024-02-29"]])),
            (rules.has_type, a, draw.choice(["number", "integer", "text", "timestamp", "boolean"])),
            (rules.matches, a, draw.choice(["[a-z]+", r"\d", "(?i)a"])),
            (rules.length, a, 1, 2),
            (rules.compare, a, draw.choice(["<", "==", "!="]), b),
            (rules.same_sign, a, b),
            (rules.holds, random_condition(draw, depth=2)),
            (draw.choice([rules.unique, rules.primary_key]), list(dict.fromkeys([a, b]))),
            (rules.determines, a, b),
            (rules.foreign_key, a, "parent", b),
            (rules.foreign_key, ["i", "s"], "parent", ["x", "u"]),
        ]
    )
    options = {
        "where": random_condition(draw, depth=1),
        "by": draw.choice(["s", "x", "d", "b", "zoned", ["on", "j"]]),
        "max_share": 0.3,
    }
    return function(*arguments, **{name: value for name, value in options.items() if draw.random() < 0.35})


@pytest.mark.parametrize("is_extreme", [False, True])
def test_random_rules(sandbox, is_extreme):
    table = sandbox.load("t", awkward_table(70, is_extreme=is_extreme))
    tables = {"parent": sandbox.load("parent", awkward_table(6, is_extreme=is_extreme, seed=1))}
    draw = random.Random(f"{sandbox.dialect} {is_extreme}")
    for _ in range(2):
        suite = dqlab.Suite([random_rule(draw) for _ in range(25)])
        report = assert_as_in_memory(suite, table, tables)
        assert (report.plan.to_frame()["method"] == "sql").sum() >= 5


@pytest.mark.parametrize(
    ("window", "zone"), [("1D", None), ("2D", "Europe/Oslo"), ("7D", None), ("1YS", None)]
)
def test_statistics_by_window_come_from_summaries(sandbox, window, zone):
    at = pd.Series(pd.date_range("2024-03-12 05:00", periods=900, freq="50min", tz="UTC"))
    frame = pd.DataFrame({"id": range(900), "at": at.mask(at.index % 97 == 0), "n": at.index % 31})
    per = {"time": "at", "window": window, "tz": zone}
    chosen = [rules.metric(name, "n", high=high, per=per) for name, high in (("mean", 14.9), ("max", 30))]
    suite = dqlab.Suite([*chosen, rules.row_count(29, per=per | {"rows": 29})])
    report = assert_as_in_memory(suite, sandbox.load("t", frame))
    assert set(report.plan.to_frame()["method"][1:]) == {"summaries"}


def test_a_short_window_is_excused_as_in_memory(sandbox):
    at = pd.date_range("2024-03-01", periods=530, freq="864s")
    noise = np.random.default_rng(0).normal(size=len(at))
    frame = pd.DataFrame({"id": range(len(at)), "at": at, "n": noise + 3 * (at >= "2024-03-06")})
    per = {"time": "at", "window": "1D", "rows": 100}
    suite = dqlab.Suite(
        [rules.metric("mean", "n", low=-high, high=high, per=per) for high in (0.4, 0.6, 1, 5)]
    )
    methods = assert_as_in_memory(suite, sandbox.load("t", frame)).plan.to_frame()["method"]
    assert set(methods) == {"summaries"}


@pytest.mark.parametrize("most_times", [10_000, 400])
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_statistics_of_windows_and_clocks_hold_no_whole_column(sandbox, monkeypatch, most_times, zone):
    monkeypatch.setattr(windows, "_CELLS_AT_ONCE", 4_000)
    monkeypatch.setattr(stamps, "_MOST_TIMES", most_times)
    monkeypatch.setattr(tuning, "MOST_GROUPS_AT_ONCE", 500)
    monkeypatch.setattr(tuning, "PROBED_ROWS", 1_000)
    draw = np.random.default_rng(0)
    at = pd.Series(
        pd.Timestamp("2024-02-29 09:00", tz=zone) + pd.to_timedelta(draw.integers(0, 10**12, 4_000), "us")
    )
    at = at.mask(at.dt.day == 4).mask(at.index == 7, pd.Timestamp("1970-01-01", tz=zone))
    frame = pd.DataFrame({"id": range(4_000), "at": at, "x": draw.normal(size=4_000)})
    frame = frame.assign(y=frame["x"] + draw.normal(size=4_000), s=draw.integers(0, 300, 4_000).astype(str))
    per = {"time": "at", "window": "1D", "tz": "America/New_York", "rows": 400}
    chosen = [
        rules.metric("distinct", "s", low=205, per=per),
        rules.metric("mode_rate", "s", high=0.015, per=per),
        rules.metric("median", "x", low=-0.05, high=0.05, per=per),
        rules.metric("max", "at", high="2024-03-09", per=per),
        rules.correlation("x", "y", 0.7, per=per),
        rules.row_count(330, seasons={"Sat-Sun": [300, 400]}, per=per),
        rules.max_gap("at", "2h"),
        rules.freshness("at", "1D"),
    ]
    report = assert_as_in_memory(dqlab.Suite(chosen), sandbox.load("t", frame))
    assert set(report.plan.to_frame()["method"]) == {"summaries"}


@pytest.mark.parametrize("sandbox", ["duckdb"], indirect=True)
def test_a_large_column_is_gathered_only_if_its_summary_leaves_the_verdict_open(sandbox, monkeypatch):
    monkeypatch.setattr(run, "_EXACT_BYTES", 1_000)
    table = sandbox.db.query("select range + 0.5 as x from range(400001)")
    report = dqlab.Suite([rules.metric("median", "x", high=high) for high in (3e5, 200_000.4)]).validate(
        table
    )
    assert report.to_frame()["status"].tolist() == ["passed", "failed"]
    assert ["approximate" in message for message in report.to_frame()["message"]] == [True, False]
    assert report.plan.to_frame()["method"].tolist() == ["summaries", "gathered"]


def test_a_gap_finer_than_the_known_times_is_not_guessed(sandbox, monkeypatch):
    monkeypatch.setattr(stamps, "_MOST_TIMES", 100)
    table = sandbox.load("t", pd.DataFrame({"at": pd.date_range("2024-03-01", periods=5_000, freq="2s")}))
    report = dqlab.Suite([rules.max_gap("at", limit) for limit in ("1s", "3s", "1h")]).validate(table)
    assert report.to_frame()["status"].tolist() == ["failed", "passed", "passed"]
    assert report.plan.to_frame()["method"].tolist() == ["summaries"] * 3


def test_an_empty_table(sandbox):
    table, draw = sandbox.load("t", awkward_table(0)), random.Random(0)
    suite = dqlab.Suite([*(random_rule(draw) for _ in range(30)), rules.row_count(1), rules.not_null("gone")])
    assert not assert_as_in_memory(suite, table, {"parent": table}).passed


def test_a_stream_of_several_blocks(sandbox):
    frame = pd.DataFrame({"id": range(45_000)}).assign(n=lambda rows: rows["id"] % 7_001, s="É")
    streamed = [
        rules.holds("round(n / 9) > 0", by="n", max_count=6),
        rules.holds("lower(s) == 'é' and n > 0"),
    ]
    suite = dqlab.Suite([*streamed, rules.increasing("n"), rules.between("n", 2)])
    report = assert_as_in_memory(suite, sandbox.load("t", frame))
    assert report.plan.to_frame()["method"].tolist() == ["streamed", "streamed", "streamed", "sql"]


def test_the_order_of_rows_is_checked_across_blocks(sandbox):
    draw, rows = np.random.default_rng(0), 45_000
    frame = pd.DataFrame({"id": range(rows), "shop": draw.choice(["a", "b", None], rows)})
    frame["x"] = pd.Series(draw.normal(size=rows)).mask(draw.random(rows) < 0.3)
    frame["down"], frame["endless"] = -frame["id"], np.where(frame["id"] % 3, np.inf, -np.inf)
    frame["at"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(frame["id"] // 2, "s")
    frame.loc[[3, rows - 3], "shop"] = "rare"
    chosen = [
        rules.increasing("down"),
        rules.increasing("down", by="shop"),
        rules.increasing("down", where="shop == 'rare'"),
        rules.increasing("x", by="shop", where="x < 1", max_share=0.5),
        rules.increasing("endless", by="shop"),
        rules.increasing("at"),
        rules.increasing("at", strict=True, by="shop"),
    ]
    report = assert_as_in_memory(dqlab.Suite(chosen), sandbox.load("t", frame))
    assert set(report.plan.to_frame()["method"]) == {"streamed"}
    assert report.failing_rows(chosen[2])["id"].tolist() == [rows - 3]


@pytest.mark.parametrize(
    ("zone", "jitter", "most_times"), [(None, 1, 100), ("UTC", 900, 100), (None, 1, 10**5)]
)
def test_steps_between_times_need_no_whole_column(sandbox, monkeypatch, zone, jitter, most_times):
    monkeypatch.setattr(stamps, "_MOST_TIMES", most_times)
    draw = np.random.default_rng(0)
    steps = draw.choice([0, 2_000, 7_000], 30_000, p=[0.1, 0.8, 0.1]) + draw.integers(0, jitter, 30_000)
    at = pd.Series(pd.Timestamp("2024-03-01", tz=zone) + pd.to_timedelta(np.cumsum(steps), "ms"))
    frame = pd.DataFrame(
        {"id": range(len(at)), "at": at.mask(at.index == 7).sample(frac=1, random_state=0).array}
    )
    chosen = [rules.frequency("at", every) for every in ("2s", "1min")] + [rules.max_gap("at", "5s")]
    report = assert_as_in_memory(dqlab.Suite(chosen), sandbox.load("t", frame))
    assert set(report.plan.to_frame()["method"]) == {"summaries"}
