"""An expression in SQL chooses the rows that it chooses in memory, or is known not to be exact."""

import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from awkward_tables import awkward_table, random_condition

import dqlab
from dqlab.common import errors
from dqlab.table.expressions.tree import parse
from dqlab.validation.data import where
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.sql.terms import Inexact
from dqlab.validation.sql.translation import exact_condition


def chosen_in_sql(condition, table):
    return sorted(table.where(exact_condition(condition, table)).to_frame()["id"])


@pytest.mark.parametrize("is_extreme", [False, True])
def test_random_conditions(sandbox, is_extreme):
    table, draw = sandbox.load("t", awkward_table(60, is_extreme=is_extreme)), random.Random(is_extreme)
    frame = table.to_frame()
    context, compared = ValidationContext.of(frame), 0
    for _ in range(ROUNDS := 150):
        text = random_condition(draw)
        condition = where.Condition(parse(text), text, draw.choice([None, None, 0, 0.5]))
        try:
            found = chosen_in_sql(condition, table)
        except Inexact:
            continue
        except errors.DatabaseProblem:
            assert (is_extreme, sandbox.dialect) == (True, "postgres")  # It refuses a float that overflows.
            continue
        mask = condition.mask(context.respelled(condition.value_labels()).column)
        assert found == sorted(frame["id"][mask]), (text, condition.tolerance)
        compared += 1
    assert compared > ROUNDS / 3


WORDS = [
    "",
    "a",
    "ab",
    "abc",
    "A1",
    "a\n",
    "\n",
    "é",
    "٣",
    "a.b",
    "a-b",
    "]",
    "^",
    "\\",
    "*",
    "[a]",
    "12",
    " a",
]
SHARED = [
    "a",
    "",
    "a|ab",
    "[a-c]+",
    "[^a]",
    ".",
    "(?s).",
    r"\d+",
    r"\w{1,2}",
    r"a\.b",
    r"[a\-b]*",
    "[]a]",
    "a.*",
]
SHARED += [
    r"\S",
    r"[\\a]",
    r"\*",
    r"\[a\]",
    "^ab?$",
    "(a|A)(b|1)",
    r"\s?a\s?",
    "[a^]",
    "[-a]b?",
    r"\D*",
    "a{2,}",
]
OWN = [
    "(?i)a1",
    r"\pL",
    "(ab?)+",
    r"(?s)\S(.*\S)?",
    "[[:alpha:]]",
    r"a\b",
    "a|^ab$",
    "a{,2}",
    "(|a)*b",
    "[+-a]",
]


def test_patterns(sandbox):
    table = sandbox.load("t", pa.table({"id": range(len(WORDS)), "s": WORDS}))
    for pattern in SHARED + OWN:
        wanted = pc.match_substring_regex(pa.array(WORDS), rf"\A(?:{pattern})\z").to_pylist()
        try:
            found = chosen_in_sql(where.tree(f"matches(s, {pattern!r})"), table)
        except Inexact:
            assert pattern in OWN
            assert sandbox.dialect != "duckdb"
        else:
            assert found == [at for at, is_match in enumerate(wanted) if is_match], pattern


def test_a_float_is_compared_to_its_last_bit(sandbox):
    draw = random.Random(0)
    values = [draw.uniform(-1, 1) * 10.0 ** draw.randint(-300, 300) for _ in range(40)] + [0.1, 1e22, 1e23]
    near = [math.nextafter(value, 0) for value in values]
    table = sandbox.load("t", pa.table({"id": range(2 * len(values)), "x": values + near}))
    assert chosen_in_sql(where.tree({"x": values}), table) == list(range(len(values)))


def test_collation_does_not_count(sandbox):
    collation = {"duckdb": "nocase", "sqlite": "nocase", "postgres": '"und-x-icu"'}[sandbox.dialect]
    sandbox.execute(
        f"create table t (id integer, s text collate {collation})", "insert into t values (0, 'a'), (1, 'B')"
    )
    for text, wanted in {"s == 'A'": [], "s < 'a'": [1], "coalesce(s, 'x') in ['b']": []}.items():
        assert chosen_in_sql(where.tree(text), sandbox.db["t"]) == wanted


def test_decimals_and_zones(sandbox):
    noon = dt.datetime(2024, 3, 31, 12, tzinfo=dt.UTC)
    rows = {"id": [0, 1], "d": [Decimal("0.10"), Decimal("0.30")], "at": [noon, noon + dt.timedelta(hours=1)]}
    table = sandbox.load("t", pa.table(rows))
    cases = {"d == 0.1": [0], "d * 3 == 0.3": [], "at > '2024-03-31T14:30+02:00'": [1]}
    if sandbox.dialect == "sqlite":
        cases |= {"at > '2024-03-31 12:30'": [1], "hour(at) == 12": [0]}
    else:
        sandbox.execute("set timezone = 'Asia/Tokyo'")
        cases |= {"at > '2024-03-31 21:30'": [1]}
        suite = dqlab.Suite(
            [dqlab.rules.holds("hour(at) == 21"), dqlab.rules.between("at", "2024-03-31 21:30")]
        )
        for data in (table, table.to_frame()):
            assert [suite.validate(data).failing_rows(rule)["id"].tolist() for rule in suite] == [[1], [0]]
    for text, wanted in cases.items():
        assert chosen_in_sql(where.tree(text), table) == wanted
