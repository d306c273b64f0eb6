"""The rows that a DataQuality holds: their past windows, and a check of them as against a new batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from dqlab.anomalies.coverage import covered_shares, distinct_stamps, stamps_in
from dqlab.common import errors
from dqlab.common.types import DurationLike, TimeLike
from dqlab.engines import sources
from dqlab.engines.cache import SummaryCache
from dqlab.metrics import scoped, series
from dqlab.metrics.scope import Scope
from dqlab.state.grid import Grid
from dqlab.state.state import State
from dqlab.summaries.request import Columns
from dqlab.table import frames, times
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import INDEX
from dqlab.table.table import Table, stack
from dqlab.validation.checks.timestamps import ClockCheck
from dqlab.validation.data.context import Tables, ValidationContext
from dqlab.validation.data.segments import Segments, Spans
from dqlab.validation.executor import in_memory
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import ERROR, Outcome
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule


def context_of(state: State) -> ValidationContext:
    return ValidationContext(
        state.store.rows() if state.store.has_rows else None, state.schema, zone=state.options.tz
    )


class WindowHistory:
    """Summaries come from the state's own windows where those fit into the grid, and else from the rows."""

    def __init__(self, state: State, context: ValidationContext, grid: Grid) -> None:
        self.state, self.context, self.grid = state, context, grid
        scope = Scope(state.layout)
        of_row = None if context.source is None else self._placed(scope.places(context.source))
        partial = covered_shares(self.stamps, grid.starts, grid.ends) < 1 if grid.by_time else None
        self.spans = Spans(grid.index, grid.labels(grid.ends), of_row, partial)
        [whole] = scoped.by_cell(state.store, state.layout, [()])
        is_stored = series.nests(whole, scope, grid)
        if not is_stored and context.source is None:
            raise errors.RowsUnavailable(
                f"These windows cut through others. {state.store.rows_unavailable()}"
            )
        self._targets = self._placed(whole.cells.windows)
        self.parts = context.shared(
            ("parts", self.spans),
            lambda: Segments(context, self.spans, stored=self._stored if is_stored else None),
        )

    @classmethod
    def of(
        cls, state: State, context: ValidationContext, every: DurationLike | None = None
    ) -> "WindowHistory":
        grid = series.grid_in(state, Scope(state.layout), every)
        return cls(state, context, replace(grid.cut(grid.core), newest=grid.newest))

    @cached_property
    def stamps(self) -> np.ndarray | None:
        """The distinct stamps within the windows, if they are still known."""
        return stamps_in(self.state, self.grid)

    def inputs_for(self, rule: Rule) -> tuple[ValidationContext, Spans]:
        """With the rows gone, the distinct stamps stand in for them in a rule on the clock."""
        is_on_clock = isinstance(rule._check, ClockCheck) and not rule._options.keys() & {"where", "by"}
        if self.context.source is None and is_on_clock and self.grid.by_time:
            is_on_time = self.context.locate(*rule.columns) == self.state.layout.time
            if is_on_time and self._of_stamps:
                return self._of_stamps
        return self.context, self.spans

    @cached_property
    def _of_stamps(self) -> tuple[ValidationContext, Spans] | None:
        layout = self.state.layout
        if layout.time is None or (stamps := distinct_stamps(self.state)) is None:
            return None
        values, schema = times.as_index(stamps, layout.zone), self.state.schema
        if not schema.types[layout.time].zone:
            values = values.tz_localize(None)
        if layout.time == INDEX:
            frame = pd.DataFrame(index=values.rename(schema.index_name))
        else:
            frame = pd.Series(values, name=layout.time.label).to_frame()
        context = ValidationContext(*frames.to_table(frame), zone=self.context.zone)
        return context, replace(self.spans, of_row=self._placed(stamps))

    def _placed(self, moments: np.ndarray) -> np.ndarray:
        places = self.grid.place(moments)
        return np.where(places < 0, len(self.grid), places)

    def _stored(self, columns: Columns) -> object:
        [summary] = scoped.by_cell(self.state.store, self.state.layout, [columns])
        return summary.regrouped(self._targets, len(self.grid) + 1)


def report_on(state: State, rules: Sequence[Rule], tables: Tables, now: TimeLike | None) -> Report:
    if not state.store.has_rows:
        raise state.store.rows_unavailable()
    context = in_memory.prepared(context_of(state), rules, tables, now=now, earlier=SummaryCache())
    found = [_by_batch(state, one.rule) or one for one in in_memory.outcomes(rules, context)]
    return Report(found, state.schema.rows, _OwnRows(state.store.rows()))


def failing_positions(state: State, rule: Rule) -> np.ndarray:
    """Of the rows held that break a rule. For a rule of batches, of those in the parts where it is broken."""
    context = in_memory.prepared(context_of(state), [rule], earlier=SummaryCache())
    found = in_memory.outcome(rule, context)
    if found.status == ERROR or in_memory.absent_from(context, rule):
        raise errors.BadValue(f"The rule cannot be checked. {found.message}")
    if found.rows is not None or not found.failing:
        return np.zeros(0, dtype=np.int64) if found.rows is None else found.rows
    verdict = judge(rule, context, in_memory.spans_for(rule, context), is_final=True)
    rows, chosen = np.flatnonzero(verdict.broken[verdict.parts.of_row]), verdict.parts.context.positions
    return rows if chosen is None else chosen[rows]


def is_held(store: SummaryCache, batch: object, rows: int) -> bool:
    """Whether a batch, all of whose keys are known, is the base frame or all the data.

    Where either side's rows are not at hand, their number has to tell.
    """
    if not (sources.is_source(batch) or isinstance(batch, pd.DataFrame) or frames.is_polars(batch)):
        return False  # A stream cannot be checked a second time.
    is_base = rows == store.base.table.length
    if not is_base and rows != store.schema.rows:
        return False
    if sources.is_source(batch) or not (is_base or store.has_rows):
        return True
    table, held = frames.to_table(batch)[0], store.base.table if is_base else store.rows()
    ours, theirs = (np.sort(hash_rows(own, table.keys)) for own in (table, held))
    return np.array_equal(ours, theirs)


def _by_batch(state: State, rule: Rule) -> Outcome | None:
    """A row count that speaks of a batch is held against each appended one, and not against their sum."""
    batches = state.store.appended.kept
    if not rule._check.bounds_row_count or not rule._per.rows or rule._per.window or not batches:
        return None
    sizes = [batch.table.length for batch in batches]
    context = ValidationContext(
        stack([batch.table for batch in batches]), replace(state.schema, rows=sum(sizes))
    )
    labels = pd.Index([batch.label for batch in batches], dtype=object, tupleize_cols=False)
    spans = Spans(labels, labels, np.repeat(np.arange(len(batches)), sizes))
    return in_memory.outcome(rule, context, lambda _rule, _context: spans)


@dataclass(frozen=True)
class _OwnRows:
    """It holds the rows and not the state, which would keep every earlier report alive."""

    table: Table

    def __call__(self, positions: np.ndarray) -> pd.DataFrame:
        return self.table.take(positions).to_labelled_frame()

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (self.table.to_labelled_frame().take,)
