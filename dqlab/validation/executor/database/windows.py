"""Rules on a statistic of each window, judged from grouped counts, or from a few windows' rows at a time."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases import reader
from dqlab.io.databases.snapshots import SQLITE
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.summaries import ragged
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import Columns
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.column import Column
from dqlab.table.frames import to_table
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ROWS_GONE, ValidationContext
from dqlab.validation.data.segments import Per, Segments, Spans, spans_in
from dqlab.validation.executor import messages
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.database.stamps import DistinctStamps, time_column
from dqlab.validation.executor.failing_rows import MOST_GATHERED_BYTES
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.sql import marking, terms

# The windows that are fetched together have about so many cells, and a summary so many counts.
# Measuring them takes about 60 MB.
_CELLS_AT_ONCE = 1_000_000


class _Deferred(Exception):
    """A metric needs rows. They are fetched for all such metrics together."""


def suits(rule: Rule, table: DatabaseTable) -> bool:
    is_plain = len(rule.columns) < 3 and not rule._options.keys() & {"where", "by"}
    return is_plain and rule._check.scope is CheckScope.SUMMARY and bool(time_column(table, rule._per.time))


def outcomes(rules: Sequence[Rule], table: DatabaseTable, stamps: DistinctStamps) -> dict[Rule, Outcome]:
    """Of rules with the same windows. One that is left out needs its whole columns."""
    per, found = Per(*rules[0]._per[:3]), dict[Rule, Outcome]()
    spans = spans_in(stamps.context.column(per.time), per, stamps.rows)
    parts = _Windows(table, stamps, spans, per, rules)
    waiting = sorted(rules, key=lambda rule: repr(rule.columns))
    while waiting:
        tried, waiting = waiting, []
        for _, same in itertools.groupby(tried, key=lambda rule: rule.columns):
            for rule in same:
                try:
                    if outcome := parts.sure_outcome(rule):
                        found[rule] = outcome
                except _Deferred:
                    waiting.append(rule)
                except errors.DatabaseProblem:
                    raise
                except Exception:  # It comes again, and is told, on the gathered columns.
                    continue
            parts.forget_summaries()
        parts.measure_deferred()
    return found


class _Windows(Segments):
    """The rows stay in the database. The `spans` place the `stamps`."""

    def __init__(
        self, table: DatabaseTable, stamps: DistinctStamps, spans: Spans, per: Per, rules: Sequence[Rule]
    ) -> None:
        labels = [per.time, *(label for rule in rules for label in rule.columns)]
        schema, self._made = reading.NamedColumns(table, labels).summarised(labels)
        context = replace(stamps.context, source=None, schema=schema, _shared={})
        super().__init__(context, spans, stored=self._regrouped)
        context.shared(("parts", spans), lambda: self)
        self._table, self._stamps, self._time = table, stamps, table.column(per.time)
        self._zone = per.tz or times.own_zone(stamps.context.column(per.time))
        self._layout = Layout(context.locate(per.time), Width.parse(per.window), self._zone)
        self._deferred: list[MetricRequest] = []
        # None for a metric that only whole columns can give.
        self._measured: list[tuple[MetricRequest, WindowValues | None]] = []

    def sure_outcome(self, rule: Rule) -> Outcome | None:
        """Only the rows can tell if an untested window had values."""
        verdict = judge(rule, self.context, self.spans)
        is_spared = verdict.tested.astype(bool) | self.is_partial | self.is_untimed | (self.rows == 0)
        is_sure = verdict.failing.any() or (verdict.tested.any() and (rule._per.rows or is_spared.all()))
        return messages.outcome_of(rule, verdict) if is_sure else None

    def forget_summaries(self) -> None:
        self._summaries.clear()

    def _regrouped(self, columns: Columns) -> object:
        need = cell_need(self._layout, columns)
        if not isinstance(held := self._made.made([need])[need], CellSummary):
            raise errors.RowsUnavailable(ROWS_GONE)
        if self.spans.index is None:
            return held.total()
        starts, own = held.cells.windows, self.spans.index.as_unit("us").asi8
        places = np.where(np.isin(starts, own), np.searchsorted(own, starts), len(own))
        if ((places == len(own)) & (starts >= own[0]) & (starts <= own[-1])).any():
            raise errors.RowsUnavailable("These windows cut through the rule's.")
        return held.regrouped(places, self.count)

    def measure(self, request: MetricRequest) -> WindowValues:
        for known, values in self._measured:
            if known == request:
                if values is None:
                    raise errors.RowsUnavailable(ROWS_GONE)
                return values
        if request.need is None or self._has_few_groups(request.columns) or self.spans.index is None:
            if not (found := super().measure(request)).is_approximate:
                return found
            if self.spans.index is None:
                raise errors.RowsUnavailable(ROWS_GONE)
        if request not in self._deferred:
            self._deferred.append(request)
        raise _Deferred

    def _has_few_groups(self, columns: Columns) -> bool:
        values = math.prod(int(distinct_in(self._made.columns[key])[0]) for key in columns)
        is_grouped = self._made.way_to(cell_need(self._layout, columns)) is not None
        return is_grouped and values * self.count <= _CELLS_AT_ONCE

    def measure_deferred(self) -> None:
        requests, self._deferred = self._deferred, []
        keys = list(dict.fromkeys(key for request in requests for key in request.columns))
        pieces: list[list[WindowValues]] = [[] for _ in requests]
        stretch = (np.cumsum(self.rows) - self.rows) * (len(keys) + 1) // _CELLS_AT_ONCE
        stretch[self.is_untimed] = stretch.max() + 1
        with contextlib.suppress(errors.RowsUnavailable, terms.Inexact):
            for chosen in (stretch == one for one in np.unique(stretch) if requests):
                context, owners = self._rows_in(chosen, keys, is_ordered=False)
                size, first = int(chosen.sum()), int(chosen.argmax())
                parts = Segments(context, Spans(pd.RangeIndex(size), of_row=owners - first))
                for request, own in zip(requests, pieces, strict=True):
                    found = parts.measure(request)
                    own.append(WindowValues(found.values[:size], found.errors[:size]))
        for request, own in zip(requests, pieces, strict=True):
            is_whole = sum(len(piece.errors) for piece in own) == self.count
            self._measured.append((request, _joined(own) if is_whole else None))

    @property
    def can_read_rows(self) -> bool:
        return self.spans.index is not None

    def with_times(self) -> Segments:
        return Segments(self._stamps.context, self.spans)

    def values_in(self, chosen: np.ndarray, key: ColumnKey) -> tuple[Column, np.ndarray]:
        if self.spans.index is None:
            raise errors.RowsUnavailable(ROWS_GONE)
        context, owners = self._rows_in(chosen, [key], is_ordered=True)
        return context.table.column(key), owners

    def _rows_in(
        self, chosen: np.ndarray, keys: Sequence[ColumnKey], *, is_ordered: bool
    ) -> tuple[ValidationContext, np.ndarray]:
        """The rows of some windows, and the window of each."""
        expected = int(self.rows[chosen].sum())
        if 8 * expected * (len(keys) + 1) > MOST_GATHERED_BYTES:
            raise errors.RowsUnavailable(ROWS_GONE)
        table = self._table.where(self._around(chosen & (self.rows > 0)))
        select = reading.select_columns(table, [self._time.name, *(key.label for key in keys)])
        select = marking.in_key_order(select, table) if is_ordered else select
        with self._table.scanning():
            rows = to_table(reader.joined(list(table.batches(select))))[0]
        owners = self._placed(times.instants(rows.column(self.context.locate(self._time.name)), self._zone))
        if len(kept := np.flatnonzero(chosen[owners])) != expected:
            raise errors.RowsUnavailable(ROWS_GONE)
        schema = replace(self.context.schema, rows=expected)
        return replace(self.context, source=rows.take(kept), schema=schema, _shared={}), owners[kept]

    def _placed(self, instants: np.ndarray) -> np.ndarray:
        assert self.spans.index is not None
        assert self.spans.ends is not None
        places = np.searchsorted(self.spans.index.as_unit("us").asi8, instants, side="right") - 1
        is_outside = (places < 0) | (instants >= self.spans.ends.as_unit("us").asi8[-1])
        return np.where(is_outside, len(self.spans), places)

    def _around(self, chosen: np.ndarray) -> Sql:
        """True for the rows of some windows, and for a few beside them: from a known time to a known time."""
        dialect, column = self._table.database.dialect, self._stamps.context.column(self._time.name)
        term = terms.of_column(self._time, dialect)
        time = term.sql if dialect == SQLITE else self._time.stored  # An index can serve that.
        instants = times.instants(column, self._zone)
        order = np.flatnonzero(self._placed(instants) < len(self.spans))
        order = order[np.argsort(instants[order], kind="stable")]
        windows = self._placed(instants[order])

        def bound(sign: str, at: int) -> Sql:
            [value] = column.take(order[[np.clip(at, 0, len(order) - 1)]]).to_list()
            return binary(time, sign, terms.time_beside(term, pd.Timestamp(value), dialect))

        edges = np.flatnonzero(ragged.run_starts(np.concatenate([[False], chosen[:-1], [False]])))[1:] - 1
        tests = [
            syntax.all_of([bound(">=", start - 1), bound("<=", stop)])
            for start, stop in np.searchsorted(windows, edges).reshape(-1, 2)
        ]
        untimed = [syntax.is_null(time), bound("<", 0), bound(">", len(order))]
        return syntax.any_of([*tests, *(untimed if chosen[-1] else [])])


def _joined(pieces: Sequence[WindowValues]) -> WindowValues:
    values = pd.concat([pd.Series(piece.values) for piece in pieces], ignore_index=True)
    is_plain = all(isinstance(piece.values, np.ndarray) for piece in pieces)
    return WindowValues(values.to_numpy() if is_plain else values, np.concatenate([p.errors for p in pieces]))
