"""Checking rules on files and Dask dataframes, with the verdicts that the whole table would get.

One pass decides the rules of single rows, of keys and of summaries. For each of the others, only the columns
that it reads are gathered, and it is checked as on any table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.constraints import partial as partials
from dqlab.constraints import validation
from dqlab.constraints.checks.shape import SchemaCheck
from dqlab.constraints.judging import verdict_of_rows
from dqlab.constraints.locality import labels_needed
from dqlab.constraints.outcome import ERROR, NOT_EVALUATED, Outcome, outcome_of, unjudged
from dqlab.constraints.partial import Marked, Partial
from dqlab.constraints.parts import Parts
from dqlab.constraints.picking import MOST_GATHERED_BYTES, SourceReport
from dqlab.constraints.report import Report
from dqlab.constraints.rule import Rule
from dqlab.constraints.sheet import ROWS_GONE, Sheet
from dqlab.constraints.spans import WHOLE
from dqlab.metrics import series
from dqlab.metrics.request import Request
from dqlab.state import sources
from dqlab.state.column import all_missing
from dqlab.state.need import Columns
from dqlab.state.sources import Files, Source
from dqlab.tables.frames import to_table
from dqlab.tables.labels import ColumnKey
from dqlab.tables.table import stack

# Rules share a pass for as long as their columns are no larger than this together.
_SHARED_BYTES = 256 * 2**20


def validate(rules: Sequence[Rule], source: Source, tables: Any, **context: Any) -> Report:
    work = partial(_validated, rules, source, tables, context)
    return source.revising(work) if isinstance(source, Files) else work()


def _validated(rules: Sequence[Rule], source: Source, tables: Any, context: dict[str, Any]) -> Report:
    empty = source.input.schema.empty_table() if isinstance(source, Files) else source.frame._meta
    blank = validation.prepared(Sheet.of(empty), rules, tables, **context)
    local = [rule for rule in rules if partials.is_marked_by_block(rule)]
    summed = [rule for rule in rules if partials.may_read_summaries(rule)]
    wanted = list(dict.fromkeys(rule.columns for rule in summed if len(rule.columns) in (1, 2)))
    work = partial(partials.examined, local, wanted, {"tables": blank.tables, "bound": blank.bound})
    found = source.total(work, partials.merged)
    for note in source.input.notes if isinstance(source, Files) else ():
        errors.warn(display.printable(note))
    if not found.schema.rows:
        return SourceReport(validation.outcomes(rules, blank), source, found)

    sheet = replace(blank, source=None, schema=found.schema, _shared={})
    implied = validation.implied_schema(rules, sheet)
    sheet.shared(("parts", WHOLE), lambda: _Summarised(sheet, found))
    outcomes = {r: _of_marks(r, m, sheet) for r, m in zip(local, found.marked, strict=True) if m is not None}
    guesses: dict[Rule, Outcome] = {}
    for rule in [*implied, *rules]:
        if validation.absent_from(sheet, rule) or rule in summed or rule in implied:
            outcome, is_sure = _of_summaries(rule, sheet)
            (outcomes if is_sure else guesses)[rule] = outcome
    for keys, group in _passes([rule for rule in rules if rule not in outcomes], sheet, found):
        if (size := sum(found.sizes[key] for key in keys)) > MOST_GATHERED_BYTES:
            outcomes |= {rule: _too_large(rule, size, guesses.get(rule)) for rule in group}
            continue
        batches = source.results(_batches, [key.label for key in keys])
        rows = stack([to_table(batch)[0] for own in batches for batch in own])
        if rows.length != found.schema.rows:
            raise errors.BadValue("The data changed while it was being checked. Check it again.")
        whole = replace(sheet, source=rows, _shared={})
        outcomes |= {rule: validation.outcome(rule, whole, validation.spans_for) for rule in group}
        del batches, rows, whole
    return SourceReport([outcomes[rule] for rule in [*implied, *rules]], source, found)


def _batches(task: Any) -> list[Any]:
    return list(sources.read(task))


class _Summarised(Parts):
    """All rows as one part, known by their summaries. It notes whether a reading was approximate."""

    def __init__(self, sheet: Sheet, found: Partial) -> None:
        super().__init__(sheet, WHOLE, stored=self._of)
        self._found = {tuple(map(sheet.locate, labels)): held for labels, held in found.summaries.items()}
        self.was_approximate = False

    def _of(self, columns: Columns) -> Any:
        if not columns:
            return all_missing(self.sheet.schema.rows)
        if (held := self._found.get(columns)) is not None:
            return held
        if len(columns) == 2 and (held := self._found.get(columns[::-1])) is not None:
            return held.flipped()
        raise errors.RowsUnavailable(ROWS_GONE)

    def measure(self, request: Request) -> series.Values:
        found = super().measure(request)
        self.was_approximate |= found.is_approximate
        return found


def _of_summaries(rule: Rule, sheet: Sheet) -> tuple[Outcome, bool]:
    """The outcome, and whether the rows could tell no more."""
    parts = sheet._shared["parts", WHOLE]
    parts.was_approximate = False
    outcome = validation.outcome(rule, sheet, validation.spans_for)
    if validation.absent_from(sheet, rule) or isinstance(rule._check, SchemaCheck):
        return outcome, True
    return outcome, outcome.status not in (NOT_EVALUATED, ERROR) and not parts.was_approximate


def _of_marks(rule: Rule, marked: Marked, sheet: Sheet) -> Outcome:
    rows = np.union1d(marked.failing, _repeats(marked.keys)) if marked.keys else marked.failing
    if "where" in rule._options:
        sheet = replace(sheet, schema=replace(sheet.schema, rows=marked.chosen), positions=rows)
    tested, failing = np.array([marked.tested]), np.array([len(rows)])
    return outcome_of(rule, verdict_of_rows(rule, Parts(sheet, WHOLE), tested, failing, rows, marked.remark))


def _repeats(keys: Sequence[np.ndarray]) -> np.ndarray:
    """The rows whose key came before. Sorting first takes less memory than a hash table of all keys."""
    ordered = np.concatenate(keys)
    ordered.sort()
    repeated = pd.Index(np.unique(ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]))
    del ordered
    flags = [repeated.get_indexer(own) >= 0 for own in keys]
    suspects = pd.Series(np.concatenate([own[flag] for own, flag in zip(keys, flags, strict=True)]))
    return np.flatnonzero(np.concatenate(flags))[suspects.duplicated().to_numpy()]


def _passes(
    rules: Sequence[Rule], sheet: Sheet, found: Partial
) -> Iterator[tuple[set[ColumnKey], list[Rule]]]:
    passes: list[tuple[set[ColumnKey], list[Rule]]] = []
    for rule in rules:
        labels, reads_all = labels_needed(rule), rule._check.reads_all_columns
        keys = set(sheet.schema.types) if reads_all else {sheet.locate(x) for x in labels if sheet.has(x)}
        for held, group in passes:
            size = sum(found.sizes[key] for key in held | keys)
            if held == keys or size <= _SHARED_BYTES or (keys <= held and size <= MOST_GATHERED_BYTES):
                held |= keys
                group.append(rule)
                break
        else:
            passes.append((keys, [rule]))
    return iter(passes)


def _too_large(rule: Rule, size: int, guess: Outcome | None) -> Outcome:
    if guess is not None and guess.status not in (NOT_EVALUATED, ERROR):
        return replace(guess, message=f"{guess.message} That is approximate, but the verdict is sure.")
    return unjudged(
        rule,
        f"This rule needs its columns in one place. They take {size / 2**20:,.0f} MB, and the limit is "
        f"{MOST_GATHERED_BYTES / 2**20:,.0f} MB. Check it on a part of the data at a time.",
    )
