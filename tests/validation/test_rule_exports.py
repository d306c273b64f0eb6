import contextlib
import json
import sqlite3
import sys
from datetime import date
from decimal import Decimal
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pytest
from ruamel.yaml import YAML

import dqlab
from dqlab import Suite, rules

ODD = 'it\'s "x"); --'
FRAME = pd.DataFrame(
    {"a": [1, 7, None, -2, 7], "b": [2, 3, 1, 1.5, None], ODD: ["NO", "o'k", None, "long one", "NO"]},
    index=[0, 0, 1, 1, 2],
)
# Each rule, and the positions of the rows that break it.
IN_SQL = [
    (rules.not_null("a"), [2]),
    (rules.not_null("a", where="b > 1"), []),
    (rules.not_null("a", where={ODD: None}), [2]),
    (rules.between("a", 1, 7, inclusive="left", by=ODD), [1, 3, 4]),
    (rules.between("a", high=5, where="not b > 2"), [4]),
    (rules.one_of(ODD, ["NO", "o'k"]), [3]),
    (rules.length(ODD, 3, 4), [0, 3, 4]),
    (rules.has_type("b", "integer"), [3]),
    (rules.compare("a", "<", "b"), [1]),
    (rules.same_sign("a", "b"), [3]),
    (rules.same_sign("a", "b", opposite=True), [0, 1]),
    (rules.unique("a"), [4]),
    (rules.unique("a", "b"), []),
    (rules.unique("a", where="b > 0"), []),
    (rules.primary_key("a"), [2, 4]),
    (rules.schema({"a": "number", ODD: "text"}), []),
]
ONLY_IN_PANDERA = [
    (rules.matches(ODD, "[A-Z]+|long"), [1, 3]),
    (rules.increasing("a"), [3]),
    (rules.between("a", high=5, max_share=0.5), []),
    (rules.between("a", high=5, max_share=0.4), [1, 4]),
    (rules.row_count(5, 5), []),
]


@pytest.mark.parametrize(("rule", "bad"), IN_SQL, ids=str)
def test_sqlite_refuses_just_the_bad_rows(rule, bad):
    export, refused = Suite([rules.schema(list(FRAME)), rule]).to_sql("my table"), []
    assert not export.skipped
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in FRAME)
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(export.text)
        for at, row in enumerate(FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()):
            try:
                database.execute(f'INSERT INTO "my table" ({names}) VALUES (?, ?, ?)', row)
            except sqlite3.IntegrityError:
                refused.append(at)
    assert refused == bad


def test_sqlite_checks_foreign_keys_and_types():
    text = Suite([rules.foreign_key("a", "p", "id"), rules.between("b", 0)]).to_sql("t").text
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("PRAGMA foreign_keys = ON; CREATE TABLE p (id UNIQUE);" + text)
        database.executescript("INSERT INTO p VALUES (1); INSERT INTO t VALUES (1, 1), (NULL, NULL);")
        for row in ((2, 1), (1, "many")):
            with pytest.raises(sqlite3.IntegrityError):
                database.execute("INSERT INTO t VALUES (?, ?)", row)


def test_what_sql_cannot_say_is_listed():
    lost = [
        rules.not_null("id", max_share=0.1, name="x\nDROP TABLE t; <b>"),
        rules.not_null("id", severity="warning"),
        rules.unique("id", by="g"),
        rules.not_null("ID"),
        rules.row_count(1),
    ]
    export = Suite([rules.not_null("id"), *lost]).to_sql("t")
    assert list(export.skipped) == lost
    assert export.to_frame()["carried"].tolist() == [True] + [False] * 5
    assert export.text.count("-- Not carried: ") == 5
    assert "\nDROP" not in export.text
    assert "<b>" not in export._repr_html_()


@pytest.mark.parametrize(("rule", "bad"), IN_SQL + ONLY_IN_PANDERA, ids=str)
def test_pandera_agrees(rule, bad):
    export = Suite([rule]).to_pandera()
    assert not export.skipped
    assert Suite([rule]).validate(FRAME).passed == (not bad)
    export.schema.validate(FRAME[~np.isin(np.arange(5), bad)])
    if bad:
        for frame in (FRAME, FRAME.reset_index(drop=True)):
            with pytest.raises(pandera.errors.SchemaErrors) as caught:
                export.schema.validate(frame, lazy=True)
            assert "CHECK_ERROR" not in caught.value.error_counts


def test_a_warning_stays_one_in_pandera():
    with pytest.warns(pandera.errors.SchemaWarning):
        Suite([rules.not_null("a", severity="warning")]).to_pandera().schema.validate(FRAME)


def test_without_pandera(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandera.pandas", None)
    with pytest.raises(dqlab.Error, match="pip install pandera"):
        Suite().to_pandera()


def test_dbt():
    lost = [rules.one_of("b", ["{{ 1 }}"]), rules.not_null("{% x %}"), rules.not_null("a", max_share=0.1)]
    kept = [
        rules.between("a", 0, 5, max_count=2, severity="warning", where="b == 'x'"),
        rules.one_of("b", ["var('x')"]),
        rules.unique("a", "b"),
    ]
    lost.append(rules.schema({"a": "number"}))
    export = Suite([*kept, *lost]).to_dbt("orders")
    assert list(export.skipped) == lost
    [model] = YAML(typ="safe").load(export.text)["models"]
    [ranged], [listed] = (column["data_tests"] for column in model["columns"])
    ranged = ranged["dbt_utils.accepted_range"]
    assert ranged["arguments"] == {"min_value": 0, "max_value": 5, "inclusive": True}
    assert ranged["config"] == {"where": "\"b\" = 'x'", "severity": "warn", "error_if": ">2", "warn_if": ">2"}
    assert listed["accepted_values"]["arguments"] == {"values": ["'var(''x'')'"], "quote": False}
    key = model["data_tests"][0]["dbt_utils.unique_combination_of_columns"]
    assert key["config"] == {"where": '"a" IS NOT NULL AND "b" IS NOT NULL'}


@pytest.mark.parametrize(
    "rule",
    [
        rules.not_null("vat", where="ts > '2024-01-01'"),
        rules.not_null("vat", where={"ts": ["2024-01-01"]}),
        rules.not_null("vat", where="wait > '90min'"),
        rules.not_null("vat", where="name > 'm'"),
        rules.one_of("ts", ["2024-01-01"]),
    ],
    ids=str,
)
def test_text_that_may_mean_a_time_or_an_order_is_left_out_of_sql(rule):
    suite = Suite([rule])
    for export in (suite.to_sql("t"), suite.to_sql("t", dialect="postgresql"), suite.to_dbt("t")):
        assert list(export.skipped) == [rule]


def test_text_that_is_stated_to_be_text_is_carried():
    assert not Suite([rules.schema({"day": "text"}), rules.one_of("day", ["2024-01-01"])]).to_sql("t").skipped


def test_the_postgresql_key_keeps_both_of_an_hour_that_comes_twice():
    text = (
        Suite([rules.schema({"ts": "timestamp"}), rules.primary_key("ts")])
        .to_sql("t", dialect="postgresql")
        .text
    )
    with duckdb.connect() as database:
        database.execute(text)
        database.execute("INSERT INTO t VALUES ('2013-11-03 01:00:00-04'), ('2013-11-03 01:00:00-05')")
        assert database.execute("SELECT count(*) FROM t").fetchone() == (2,)


@pytest.mark.parametrize("dtype", ["int64", "float32", "str"])
@pytest.mark.parametrize(
    "rule",
    [
        rules.between("a", 5, 10),
        rules.one_of("a", [9, 10]),
        rules.same_sign("a", "b"),
        rules.length("a", 1, 1),
    ],
    ids=str,
)
def test_dbt_finds_the_same_rows_however_numbers_are_stored(rule, dtype):
    frame = pd.DataFrame({"a": pd.Series([9, 10, 100, -1]).astype(dtype), "b": 1})
    export = Suite([rule]).to_dbt("model")
    if rule.kind == "length":
        assert "type of a is not known" in export.skipped[rule]
        return
    [test] = YAML(typ="safe").load(export.text)["models"][0]["data_tests"]
    with duckdb.connect() as database:
        database.register("model", pa.table(frame))
        condition = test["dbt_utils.expression_is_true"]["arguments"]["expression"]
        failing = [a for (a,) in database.execute(f"SELECT a FROM model WHERE NOT ({condition})").fetchall()]
    assert failing == Suite([rule]).validate(frame).failing_rows()["a"].tolist() != []


@pytest.mark.parametrize(
    ("good", "bad", "rule"),
    [
        ([Decimal("0.10"), Decimal("19.99")], Decimal("20.00"), rules.between("a", 0.1, 19.99)),
        ([Decimal("0.10")], Decimal("0.30"), rules.one_of("a", [0.1])),
        ([date(2024, 1, 5)], date(2024, 3, 1), rules.between("a", "2024-01-01", "2024-02-01")),
        (["9", "10"], "100", rules.between("a", 5, 10)),
        ([12345], 123, rules.length("a", 5, 5)),
        ([12345], 123, rules.matches("a", r"\d{5}")),
        (["1.5"], "many", rules.has_type("a", "number", parse=True)),
    ],
    ids=str,
)
def test_pandera_agrees_however_values_are_stored(good, bad, rule):
    schema = Suite([rule]).to_pandera().schema
    schema.validate(pd.DataFrame({"a": good}))
    with pytest.raises(pandera.errors.SchemaError) as caught:
        schema.validate(pd.DataFrame({"a": [*good, bad]}))
    assert caught.value.failure_cases["failure_case"].tolist() == [bad]


def test_pandera_does_not_pass_what_no_rule_judged():
    with pytest.raises(pandera.errors.SchemaError, match="must be evaluated"):
        Suite([rules.between("a", 0, 1)]).to_pandera().schema.validate(pd.DataFrame({"a": [np.nan]}))


def test_reports_are_valid_with_any_text():
    suite = Suite(
        [
            rules.not_null("a", name="<é>&\0\ufffe]]>"),
            rules.not_null("a", severity="warning"),
            rules.satisfies("absent", "a"),
            rules.between("a", 0, where="a < 0"),
            rules.metric("max", "t", low="2020-01-01"),
        ]
    )
    report = suite.validate(pd.DataFrame({"a": [np.inf, None], "t": pd.Timestamp("2024-01-01")}))
    content = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert [e["status"] for e in content["rules"]] == ["failed", "warned", "error", "not evaluated", "passed"]
    assert (content["passed"], content["rules"][-1]["observed"]) == (False, "2024-01-01T00:00:00")
    cases = ElementTree.fromstring(report.to_junit()).iter("testcase")
    assert [[c.tag for c in case] for case in cases] == [
        ["failure"],
        ["system-out"],
        ["error"],
        ["skipped"],
        [],
    ]
