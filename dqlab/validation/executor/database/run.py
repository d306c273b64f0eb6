"""Checking rules on a database's table, with the verdicts that its rows would get in memory.

Each rule takes the first method that can judge it: counts in SQL, the engine's summaries, a stream of its
columns, or those columns held together.
"""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Unpack

from dqlab.common import errors
from dqlab.engines.sql.table import DatabaseTable
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ContextOptions, Tables, ValidationContext
from dqlab.validation.executor import in_memory, rule_state
from dqlab.validation.executor.database import in_order, reading, stamps, windows
from dqlab.validation.executor.database.counts import GroupCounts
from dqlab.validation.executor.database.plan import (
    GATHERED,
    NOT_RUN,
    SQL,
    STREAMED,
    SUMMARIES,
    Plan,
    PlanStep,
)
from dqlab.validation.executor.database.report import DatabaseReport, Finder, FoundRows
from dqlab.validation.executor.failing_rows import MOST_GATHERED_BYTES
from dqlab.validation.executor.out_of_core import Run
from dqlab.validation.results.outcome import Outcome, outcome_of_failure
from dqlab.validation.rule import Rule
from dqlab.validation.sql import counting, marking
from dqlab.validation.sql.counting import CountingQuery
from dqlab.validation.sql.rules import RuleSql, compiled
from dqlab.validation.sql.terms import Inexact
from dqlab.validation.sql.translation import ODD_VALUES, exact_condition

# Gathered rules share a fetch while their columns are no larger. Judging takes several times as much.
_SHARED_BYTES = 32 * 2**20
# The exact figure of a column of two million numbers takes about 150 MB to find.
_EXACT_BYTES = 16 * 2**20
_NEEDS_OTHER_BLOCKS = "A block of its rows cannot be judged without the others."


class DatabaseRun:
    """Making one only plans. A rule moves on to the next method if its own turns out not to do.

    For a report, it is made and asked within one snapshot.
    """

    def __init__(
        self, rules: Sequence[Rule], table: DatabaseTable, tables: Tables, **settings: Unpack[ContextOptions]
    ) -> None:
        self._blank = in_memory.prepared(ValidationContext.of(table), rules, tables, **settings)
        self._rules, self._table = rules, self._blank.remote or table
        self._bound = {rule: _as_it_is_now(rule._table) for rule in rules if rule._table}
        self._steps, self._outcomes = dict[Rule, PlanStep](), dict[Rule, Outcome]()
        self._finders: dict[Rule, Finder] = {}
        self._rows: int | None = None
        in_sql = [found for at, rule in enumerate(rules) if (found := self._compiled(rule, f"p{at}"))]
        self._queries = self._planned(in_sql)

    def plan(self) -> Plan:
        """The rules that are streamed in any order share one query."""
        streamed = self._streamed(is_ordered=False)
        labels = [label for rule in streamed for label in rule._inputs]
        sql = self._table.database.sql(reading.select_columns(self._table, labels)) if streamed else ""
        steps = self._steps | {rule: self._steps[rule]._replace(sql=sql) for rule in streamed}
        return Plan({rule: steps[rule] for rule in self._rules})

    def report(self, *, may_hold_all: bool = False) -> DatabaseReport:
        for query in self._queries:
            self._count(query)
        self._stream(self._streamed(is_ordered=False))
        for rule in self._streamed(is_ordered=True):
            self._stream_in_order(rule)
        self._of_wholes(
            self._with_method(SUMMARIES, GATHERED), math.inf if may_hold_all else MOST_GATHERED_BYTES
        )
        rows = self._table.count() if self._rows is None else self._rows
        context = replace(self._blank, schema=replace(self._blank.schema, rows=rows))
        implied = in_memory.implied_schema(self._rules, context)
        outcomes = [
            self._outcomes.get(one) or in_memory.outcome(one, context) for one in (*implied, *self._rules)
        ]
        return DatabaseReport(outcomes, rows, self._table, self._finders, self.plan())

    def _with_method(self, *methods: str) -> list[Rule]:
        return [rule for rule in self._rules if self._steps[rule].method in methods]

    def _streamed(self, *, is_ordered: bool) -> list[Rule]:
        return [one for one in self._with_method(STREAMED) if in_order.suits(one, self._table) == is_ordered]

    def _other_table(self, rule: Rule) -> ValidationContext | None:
        foreign, blank = rule._check.foreign_table, self._blank
        return foreign and (
            blank.tables.get(foreign.name) or self._bound.get(rule) or blank.bound.get(foreign.name)
        )

    def _compiled(self, rule: Rule, alias: str) -> RuleSql | None:
        if absent := in_memory.absent_from(self._blank, rule):
            self._steps[rule] = PlanStep(NOT_RUN, reason=f"There is no column {absent[0]!r}.")
        elif (
            rule._scope in (CheckScope.SUMMARY, CheckScope.SCHEMA)
            or _is_filtered_statistic(rule)
            or windows.suits(rule, self._table)
            or stamps.suits(rule, self._table)
        ):
            self._steps[rule] = PlanStep(SUMMARIES)
        elif in_order.suits(rule, self._table):
            sql = self._table.database.sql(in_order.query(rule, self._table))
            self._steps[rule] = PlanStep(STREAMED, sql, "It needs the rows in order.")
        else:
            try:
                other = self._other_table(rule)
                return compiled(rule, self._table, other.remote if other else None, alias)
            except Inexact as reason:
                self._leave_sql(rule, str(reason))
        return None

    def _leave_sql(self, rule: Rule, reason: str) -> None:
        if rule._check.scope is CheckScope.ROW and not rule._per.window:
            self._steps[rule] = PlanStep(STREAMED, reason=reason)
        else:
            self._hold(rule, reason)

    def _hold(self, rule: Rule, reason: str) -> None:
        select = reading.select_columns(self._table, rule_state.labels_read(rule) or self._table.columns)
        sql = self._table.database.sql(marking.in_key_order(select, self._table))
        self._steps[rule] = PlanStep(GATHERED, sql, reason)

    def _planned(self, rules: Sequence[RuleSql]) -> list[CountingQuery]:
        queries = list(counting.queries_for(rules, self._table))
        for query in queries:
            step = PlanStep(SQL, self._table.database.sql(query.select))
            self._steps |= {one.rule: step for one in query.rules}
        return queries

    def _count(self, query: CountingQuery) -> None:
        try:
            with self._table.database.attempt():
                self._read_counts(query)
        except errors.DatabaseProblem as cause:
            self._require_table()
            if (half := len(query.rules) // 2) == 0:
                self._leave_sql(query.rules[0].rule, f"Its SQL failed. {cause}")
                return
            for part in (*self._planned(query.rules[:half]), *self._planned(query.rules[half:])):
                self._count(part)

    def _require_table(self) -> None:
        """A lost connection or a missing right is no fault of one rule, and raises here."""
        self._rows = self._table.count()

    def _read_counts(self, query: CountingQuery) -> None:
        counts, doubtful, rows = {one: GroupCounts(one.rule) for one in query.rules}, set[RuleSql](), 0
        is_grouped = any(one.groups for one in query.rules)
        with contextlib.ExitStack() as stack:
            if any(one.key or one.parent for one in query.rules):
                stack.enter_context(self._table.spilling())
            if is_grouped:
                batches = stack.enter_context(contextlib.closing(self._table.batches(query.select)))
            else:  # PostgreSQL works in parallel only with no cursor.
                if query.is_plain_scan:
                    stack.enter_context(self._table.scanning())
                batches = self._table.database.fetch(query.select).to_batches()
            for batch in filter(len, batches):
                groups = reading.block_of(batch, self._blank) if is_grouped else self._blank
                rows += int(batch[query.total].to_numpy().sum())
                for place, one in enumerate(query.rules):
                    own = query.counts(place, batch)
                    counts[one].add(groups, own[:-1])
                    if own[-1].any():
                        doubtful.add(one)
        self._rows = rows if self._rows is None else self._rows
        for one in query.rules:
            if one in doubtful:
                self._leave_sql(one.rule, ODD_VALUES)
            else:
                self._outcomes[one.rule], self._finders[one.rule] = counts[one].outcome(), one

    def _stream(self, rules: Sequence[Rule]) -> None:
        contexts = {rule: blank for rule in rules if (blank := self._with_other_table(rule))}
        if not contexts:
            return
        counts, rows = {rule: GroupCounts(rule) for rule in contexts}, 0
        select = reading.select_columns(self._table, (label for rule in contexts for label in rule._inputs))
        with self._table.scanning(), contextlib.closing(self._table.batches(select)) as batches:
            for batch in filter(len, batches):
                block, rows = reading.block_of(batch, self._blank), rows + len(batch)
                for rule in list(counts):
                    if counts[rule].add_block(replace(block, tables=contexts[rule].tables)) is None:
                        del counts[rule]
                if not counts:
                    break
        if counts and self._rows is None:
            self._rows = rows
        for rule in contexts.keys() - counts.keys():
            self._hold(rule, _NEEDS_OTHER_BLOCKS)
        for rule, own in counts.items():
            self._outcomes[rule], self._finders[rule] = own.outcome(), contexts[rule]

    def _stream_in_order(self, rule: Rule) -> None:
        if found := in_order.outcome(rule, self._table, self._blank):
            self._outcomes[rule], self._finders[rule] = found
        else:
            self._hold(rule, _NEEDS_OTHER_BLOCKS)

    def _with_other_table(self, rule: Rule) -> ValidationContext | None:
        """With the keys of a foreign key's table fetched. If they cannot be, that is the rule's outcome."""
        if not (foreign := rule._check.foreign_table) or not (other := self._other_table(rule)):
            return self._blank
        try:
            with self._table.database.attempt():
                keys = other.with_keys(theirs for _, theirs in foreign.pairs)
        except errors.Error as cause:
            self._require_table()
            self._outcomes[rule] = outcome_of_failure(rule, cause)
            return None
        return replace(self._blank, tables={foreign.name: keys})

    def _of_wholes(self, rules: Sequence[Rule], most_bytes: float) -> None:
        """A statistic's windows or filter are applied in the database, where that is exact."""
        plain, filtered = list[Rule](), defaultdict[str, list[Rule]](list)
        try:
            with self._table.database.attempt():
                self._of_times(rules)
        except errors.DatabaseProblem:
            self._require_table()
        for rule in (rule for rule in rules if rule not in self._outcomes):
            (filtered[repr(rule._options["where"])] if _is_filtered_statistic(rule) else plain).append(rule)
        for same in filtered.values():
            if not self._of_chosen(same, most_bytes):
                plain += same
        if plain:
            run = self._run(plain, self._table, most_bytes)
            self._rows = run.found.schema.rows if self._rows is None else self._rows
            for rule in plain:
                self._note(rule, rule, run)

    def _of_times(self, rules: Sequence[Rule]) -> None:
        table, by_window = self._table, defaultdict[tuple[object, ...], list[Rule]](list)

        @functools.cache
        def stamps_of(label: Hashable) -> stamps.DistinctStamps | None:
            with table.spilling():
                return stamps.stamps_of(table, table.column(label), self._blank)

        for rule in rules:
            if windows.suits(rule, table):
                by_window[rule._per[:3]].append(rule)
            elif stamps.suits(rule, table) and (own := stamps_of(*rule.columns)):
                self._outcomes |= {rule: found} if (found := stamps.outcome(rule, own, table)) else {}
        for (time, *_), same in by_window.items():
            self._outcomes |= windows.outcomes(same, table, own) if (own := stamps_of(time)) else {}

    def _of_chosen(self, rules: Sequence[Rule], most_bytes: float) -> bool:
        """For rules with one filter. False if the database cannot apply it, or it leaves no row."""
        bare = {rule: rule.replace(where=None) for rule in rules}
        condition = rules[0]._filter
        assert condition is not None
        run = None
        try:
            with self._table.database.attempt(), contextlib.suppress(Inexact):
                chosen = self._table.where(exact_condition(condition, self._table))
                run = self._run(list(dict.fromkeys(bare.values())), chosen, most_bytes)
        except errors.DatabaseProblem:
            self._require_table()
        if run is None or not run.found.schema.rows:
            return False
        for rule in rules:
            self._note(rule, bare[rule], run)
        return True

    def _run(self, rules: Sequence[Rule], table: DatabaseTable, most_bytes: float) -> Run:
        typed = [label for rule in rules for label in (*rule._labels_needed, *rule._check.stated_kinds)]
        [empty] = table.batches(table.select_values().limit(0))
        blank, source = reading.block_of(empty, self._blank), reading.NamedColumns(table, typed)
        return Run(
            rules,
            source,
            blank,
            most_bytes,
            in_blocks=False,
            shared_bytes=_SHARED_BYTES,
            exact_bytes=_EXACT_BYTES,
        )

    def _note(self, rule: Rule, checked: Rule, run: Run) -> None:
        if checked in run.gathered:
            self._hold(rule, self._steps[rule].reason or "The summaries cannot tell.")
        found = run.outcomes[checked]
        if checked in run.hashes and found.rows is not None:
            self._finders[rule] = FoundRows(found.rows, run.hashes[checked])
        self._outcomes[rule] = replace(found, rule=rule, rows=None)


def _is_filtered_statistic(rule: Rule) -> bool:
    """With `per`, a band is fitted to the size of the batch before its filter."""
    return rule._check.scope is CheckScope.SUMMARY and rule._options.keys() & {"where", "by", "per"} == {
        "where"
    }


def _as_it_is_now(other: ValidationContext) -> ValidationContext:
    return ValidationContext.of(other.remote) if other.remote else other
