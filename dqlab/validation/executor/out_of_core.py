"""Checking rules on files and Dask dataframes, with the verdicts that the whole table would get.

One pass decides the rules of single rows, of keys and of summaries. For each of the others, only the columns
that it reads are gathered, and it is checked as on any table.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Protocol, Unpack

import numpy as np

from dqlab.common import display, errors
from dqlab.engines.engine import MOST_SKIPS, Engine, RuleResults
from dqlab.engines.sources import Files, Partitions
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.column import COLUMN, all_missing
from dqlab.summaries.comoments import MOMENTS, CoMoments
from dqlab.summaries.request import Columns, SummaryRequest
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ROWS_GONE, ContextOptions, Tables, ValidationContext
from dqlab.validation.data.segments import WHOLE, Segments
from dqlab.validation.executor import files, in_memory, messages, rule_state
from dqlab.validation.executor.failing_rows import MOST_GATHERED_BYTES, FileReport, PartitionReport
from dqlab.validation.executor.files import CHANGED_MEANWHILE, HeldFiles
from dqlab.validation.executor.rule_state import BlockRule, Marked, identities, labels_read
from dqlab.validation.results.outcome import ERROR, NOT_EVALUATED, Outcome, unjudged
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule

# Rules share a pass for as long as their columns are no larger than this together.
_SHARED_BYTES = 256 * 2**20


def validate(
    rules: Sequence[Rule],
    source: Files | Partitions,
    tables: Tables,
    *,
    may_hold_all: bool = False,
    **settings: Unpack[ContextOptions],
) -> Report:
    """With `may_hold_all`, there is no limit on the columns that are gathered."""
    most_bytes = math.inf if may_hold_all else MOST_GATHERED_BYTES
    if isinstance(source, Files):
        return source.revising(lambda: _of_files(rules, source, tables, settings, most_bytes))
    blank = in_memory.prepared(ValidationContext.of(source.blank), rules, tables, **settings)
    run = Run(rules, source, blank, most_bytes)
    return PartitionReport(run.in_order(rules), run.found, source, run.hashes)


def _of_files(
    rules: Sequence[Rule], source: Files, tables: Tables, settings: ContextOptions, most_bytes: float
) -> Report:
    def checked(own: Sequence[Rule], read: Files) -> Run:
        empty = ValidationContext.of(read.input.schema.empty_table(), has_header=True)
        return Run(own, read, in_memory.prepared(empty, rules, tables, **settings), most_bytes)

    held = HeldFiles(source)
    spelled, written = files.about_spelling(rules, source)
    run = checked([rule for rule in rules if rule not in spelled], held.source)
    passes = [(spelled, written)] if spelled else []
    for rule, outcome in run.outcomes.items():
        # Only a key with gaps can hide a sign.
        if outcome.tested < run.found.schema.rows and (signed := files.showing_signs(rule, source)):
            passes.append(([rule], signed))
    for own, read in passes:
        again = checked(own, read)
        run.check_length(again.found.schema.rows)
        run.outcomes |= again.outcomes
    held.check_unchanged()
    more = ["More rows were left out."] if len(run.found.skipped) > MOST_SKIPS else []
    for note in [*source.notes, *run.found.skipped[:MOST_SKIPS], *more]:
        errors.warn(display.printable(note))
    return FileReport(run.in_order(rules), run.found, held)


class _Rows(Engine, Protocol):
    @property
    def may_reorder(self) -> bool: ...


class Run:
    """The `outcomes` of some rules on a source. `blank` is a context of its columns, with no rows.

    For a Dask dataframe, `hashes` has the `identities` of each rule's failing rows.
    `gathered` lists the rules whose columns were held, as all are unless it works `in_blocks`.
    Columns larger than `exact_bytes` are not held merely to make the figure of a sure verdict exact.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        source: _Rows,
        blank: ValidationContext,
        most_bytes: float,
        *,
        in_blocks: bool = True,
        shared_bytes: int | None = None,
        exact_bytes: float = math.inf,
    ) -> None:
        self._source, self.outcomes, self.hashes = source, dict[Rule, Outcome](), dict[Rule, np.ndarray]()
        self.gathered: list[Rule] = []
        # The report lists the groups and windows that fail, which a state of blocks does not keep.
        local = [
            rule
            for rule in rules
            if in_blocks and rule._scope in (CheckScope.ROW, CheckScope.KEY) and not rule._is_segmented
        ]
        summed = [rule for rule in rules if rule._scope in (CheckScope.SUMMARY, CheckScope.SCHEMA)]
        wanted = (tuple(map(blank.locate, rule.columns)) for rule in summed if len(rule.columns) in (1, 2))
        self.found = source.rule_results(
            [
                BlockRule(rule, blank.tables, blank.bound, blank.has_header, source.may_reorder)
                for rule in local
            ],
            [SummaryRequest(COLUMN if len(keys) == 1 else MOMENTS, keys) for keys in dict.fromkeys(wanted)],
        )
        if not self.found.schema.rows:
            self._context = blank
            self.outcomes = {rule: in_memory.outcome(rule, blank) for rule in rules}
            return
        self._context = context = replace(blank, source=None, schema=self.found.schema, _shared={})
        parts = context.shared(("parts", WHOLE), lambda: _Summarised(context, self.found))
        for rule, marked in zip(local, self.found.states, strict=True):
            if marked is not None:
                self._add_marks(rule, marked)
        for rule in rules:
            if in_memory.absent_from(context, rule) or rule in summed:
                outcome, is_sure = _of_summaries(rule, parts)
                size = sum(self.found.sizes.get(context.locate(label), 0) for label in rule._inputs)
                if is_sure:
                    self.outcomes[rule] = outcome
                elif outcome.status not in (NOT_EVALUATED, ERROR) and size > min(exact_bytes, most_bytes):
                    self.outcomes[rule] = messages.as_approximate(outcome)
        for keys, group in _passes(
            [rule for rule in rules if rule not in self.outcomes],
            context,
            self.found,
            shared_bytes or _SHARED_BYTES,
        ):
            if (size := sum(self.found.sizes[key] for key in keys)) > most_bytes:
                self.outcomes |= {rule: _too_large(rule, size) for rule in group}
            else:
                self._add_gathered(group, keys)

    def in_order(self, rules: Sequence[Rule]) -> list[Outcome]:
        implied = in_memory.implied_schema(rules, self._context)
        lacking = [in_memory.outcome(rule, self._context) for rule in implied]
        return [*lacking, *(self.outcomes[rule] for rule in rules)]

    def check_length(self, rows: int) -> None:
        if rows != self.found.schema.rows:
            raise errors.BadValue(CHANGED_MEANWHILE)

    def _add_marks(self, rule: Rule, marked: Marked) -> None:
        self.outcomes[rule] = found = rule_state.outcome_of(rule, marked.state, self.found.schema.rows)
        if marked.hashes and found.rows is not None:
            self.hashes[rule] = np.concatenate(marked.hashes)[
                found.rows if marked.state.keys else slice(None)
            ]

    def _add_gathered(self, rules: Sequence[Rule], keys: set[ColumnKey]) -> None:
        self.gathered += rules
        rows = self._source.rows(list(keys))
        self.check_length(rows.length)
        shared: dict[Hashable, object] = {}
        whole = replace(self._context, source=rows, _shared=shared)
        for rule in rules:
            self.outcomes[rule] = found = in_memory.outcome(rule, whole)
            if found.rows is not None and self._source.may_reorder:
                self.hashes[rule] = identities(whole, labels_read(rule), found.rows)
        shared.clear()  # It refers back to the rows, which would wait for the garbage collector.


class _Summarised(Segments):
    """All rows as one part, known by their summaries. It notes whether a reading was approximate."""

    def __init__(self, context: ValidationContext, found: RuleResults[Marked]) -> None:
        super().__init__(context, WHOLE, stored=self._of)
        self._found = {
            n.columns: held for n, held in found.summaries.items() if not isinstance(held, Exception)
        }
        self.was_approximate = False

    def _of(self, columns: Columns) -> object:
        if not columns:
            return all_missing(self.context.schema.rows)
        if (held := self._found.get(columns)) is not None:
            return held
        if len(columns) == 2 and isinstance(held := self._found.get(columns[::-1]), CoMoments):
            return held.flipped()
        raise errors.RowsUnavailable(ROWS_GONE)

    def measure(self, request: MetricRequest) -> WindowValues:
        found = super().measure(request)
        self.was_approximate |= found.is_approximate
        return found


def _of_summaries(rule: Rule, parts: _Summarised) -> tuple[Outcome, bool]:
    """The outcome, and whether the rows could tell no more."""
    context, parts.was_approximate = parts.context, False
    outcome = in_memory.outcome(rule, context)
    if in_memory.absent_from(context, rule) or rule._scope is CheckScope.SCHEMA:
        return outcome, True
    return outcome, outcome.status not in (NOT_EVALUATED, ERROR) and not parts.was_approximate


def _passes(
    rules: Sequence[Rule], context: ValidationContext, found: RuleResults[Marked], shared_bytes: int
) -> list[tuple[set[ColumnKey], list[Rule]]]:
    passes: list[tuple[set[ColumnKey], list[Rule]]] = []
    for rule in rules:
        keys = set(context.schema.types)
        if (labels := labels_read(rule)) is not None:
            keys &= set(map(context.locate, labels))
        for held, group in passes:
            size = sum(found.sizes[key] for key in held | keys)
            if held == keys or size <= shared_bytes or (keys <= held and size <= MOST_GATHERED_BYTES):
                held |= keys
                group.append(rule)
                break
        else:
            passes.append((keys, [rule]))
    return passes


def _too_large(rule: Rule, size: int) -> Outcome:
    return unjudged(
        rule,
        f"This rule needs its columns in one place. They take {size / 2**20:,.0f} MB, and the limit is "
        f"{MOST_GATHERED_BYTES / 2**20:,.0f} MB. Check it on a part of the data at a time.",
    )
