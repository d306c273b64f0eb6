"""Every registered check gives one result row in memory, on files, on Dask and in a pipeline.

A check that has no entry in EXAMPLES is run with its own `example`, so it is tested by being registered.
"""

import contextlib
import inspect
import json
import sqlite3
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pipeline_helpers import run, write_parts  # noqa: F401
from test_rule_kinds import CLEAN, EXAMPLES, positive

import dqlab
from dqlab import rules
from dqlab.pipelines import steps
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import FUNCTIONS, CheckScope, Marks, RowCheck, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.executor import out_of_core
from dqlab.validation.rule import make
from dqlab.validation.rule_files import serialization

# ruff: noqa: F811
FIELDS = ["rule", "status", "tested", "failing", "message"]
CUTS = [100, 100, 202]


@pytest.fixture(autouse=True)
def _define():
    dqlab.define_rule(positive)


def example_of(kind):
    if kind in EXAMPLES:
        return EXAMPLES[kind]
    return make(kind, KINDS[kind].example), CLEAN.assign(x=np.resize([2, -1, 0, np.nan, 7.5], len(CLEAN)))


def assert_all_agree(rule, frame, folder, run):
    import dask.dataframe as dd

    suite, frame = dqlab.Suite(rule), frame.reset_index(drop=True)
    expected = suite.validate(frame, now="2100-01-01")
    for data in (write_parts(frame, folder, CUTS), dd.from_pandas(frame, npartitions=3)):
        report = suite.validate(data, now="2100-01-01")
        pd.testing.assert_frame_equal(report.to_frame(), expected.to_frame())
        assert list(report.failing_rows().index) == list(expected.failing_rows().index)
    job = run([steps.validate(suite)], frame, cuts=CUTS, max_quarantine_share=0)
    fields = FIELDS[:-1] if rule.kind == "freshness" else FIELDS  # A job counts the age to the real time.
    assert job.checks()[fields].to_dict("records") == expected.to_frame()[fields].to_dict("records")
    assert job.rows["quarantined"] == len(expected.split()[1])


@pytest.mark.parametrize("kind", KINDS)
def test_every_caller_gets_the_same_row(kind, tmp_path, run):
    assert_all_agree(*example_of(kind), tmp_path / "parts", run)


@pytest.mark.parametrize("where", ["shop == 'south'", "id < 0"])
@pytest.mark.parametrize("kind", ["between", "primary_key", "determines", "increasing"])
def test_and_so_with_a_filter(kind, where, tmp_path, run):
    rule, frame = example_of(kind)
    frame = frame.assign(id=frame["id"].mask(frame.index.isin([0, 1, 3, 251])))
    assert_all_agree(rule.replace(where=where), frame, tmp_path / "parts", run)


@pytest.mark.parametrize("kind", ["unique", "primary_key", "determines"])
def test_and_so_with_gaps_in_a_key(kind, tmp_path, run):
    rule, frame = example_of(kind)
    gaps = {name: frame[name].mask(frame.index.isin([0, 1, 150])) for name in ("id", "x")}
    assert_all_agree(rule, frame.assign(**gaps), tmp_path / "parts", run)


def test_a_job_says_that_it_has_no_earlier_batches(run):
    for per_batch in (False, True):
        job = run([steps.validate(rules.unique("id", across_batches=True), per_batch=per_batch)], CLEAN)
        assert (job.passed, job.checks()["status"].tolist()) == (False, ["error"])


@pytest.mark.parametrize("kind", KINDS)
def test_it_can_be_written_as_data_and_as_code(kind):
    rule, _ = example_of(kind)
    assert serialization.from_plain(json.loads(json.dumps(serialization.to_plain(rule)))) == rule
    assert eval(rule.code, {"rules": rules}) == rule


@pytest.fixture(params=["marks", "predicate"])
def even(request):
    @rule_function
    def even(column, **options):
        """Each value is even."""
        return rule_of(Even, options, column=column)

    @dataclass(frozen=True)
    class ByPredicate(RowCheck):
        scope = CheckScope.ROW
        column: Hashable = argument(checked_label)

        def sentence(self):
            return f"{self.column} must be even"

        @property
        def predicate(self):
            return self.expression("column % 2 == 0")

    class ByMarks(ByPredicate):
        predicate = None

        def marks(self, parts):
            values = parts.context.table.to_series(parts.context.key(self.column))
            return Marks(np.flatnonzero(values % 2 > 0), values.notna().to_numpy())

    class Even(ByMarks if request.param == "marks" else ByPredicate):
        kind = "even"

    yield example_of("even")
    del KINDS["even"], FUNCTIONS["even"]


def test_a_predicate_is_exported_with_the_rules_own_verdicts(monkeypatch):
    monkeypatch.setitem(KINDS, "ascending", None)

    @dataclass(frozen=True)
    class Ascending(RowCheck):
        kind = "ascending"
        scope = CheckScope.ROW
        left: Hashable = argument(checked_label)
        right: Hashable = argument(checked_label)

        def sentence(self):
            return "it must ascend from 0"

        @property
        def predicate(self):
            return self.expression("0 < left < right")

    suite = dqlab.Suite(make("ascending", {"left": "a", "right": "b"}))
    rows = [(1, 2), (2, 1), (-1, 2), (-1, None), (None, 1)]
    assert suite.validate(pd.DataFrame(rows, columns=["a", "b"])).failing_rows().index.tolist() == [1, 2]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(suite.to_sql("t").text)
        database.executemany("INSERT OR IGNORE INTO t VALUES (?, ?)", rows)
        assert database.execute("SELECT * FROM t").fetchall() == [rows[0], *rows[3:]]


@pytest.mark.parametrize("kind", KINDS)
def test_its_description_names_its_arguments(kind):
    described, (rule, _) = KINDS[kind].described(), example_of(kind)
    assert {
        one.name for one in described
    } == rule.parameters.keys() - rules.RuleOptions.__annotations__.keys()
    assert all(one.title and bool(one.choices) == (one.holds == "choice") for one in described)


def test_a_new_check_needs_nothing_but_its_own_file(even, tmp_path, run, monkeypatch):
    rule, frame = even
    assert rule == rules.even("x") == dqlab.Suite.from_yaml(dqlab.Suite(rule).to_yaml())[0]
    assert len(dqlab.Suite(rule).validate(frame).failing_rows()) == (frame["x"] % 2 > 0).sum()
    monkeypatch.setattr(out_of_core, "MOST_GATHERED_BYTES", 0)  # Its scope spares gathering the column.
    assert_all_agree(rule, frame, tmp_path / "parts", run)


@pytest.mark.parametrize("kind", KINDS)
def test_help_names_the_shared_options(kind):
    function = getattr(rules, kind)
    for name in rules.RuleOptions.__annotations__:
        assert inspect.signature(function).parameters[name].kind == inspect.Parameter.KEYWORD_ONLY
        assert f"\n{name}\n    " in function.__doc__
