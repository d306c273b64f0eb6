"""Conditions on values and ranges of time as selectors, which choose the rows that they choose in memory."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.browsing.bins import picked_by
from dqlab.browsing.encoding import Encoding
from dqlab.browsing.filters import AmongValues, InRange, Period, ValueFilter
from dqlab.browsing.sql.selection import Selector
from dqlab.browsing.sql.values import ValueCounts
from dqlab.common import errors
from dqlab.engines.sql import columns
from dqlab.engines.sql.table import DatabaseTable
from dqlab.metrics.scope import Scope
from dqlab.state.state import State
from dqlab.table import times
from dqlab.table.expressions import tree
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.validation.data import where
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.sql.terms import Inexact
from dqlab.validation.sql.translation import exact_condition, name_of

BlockTest = Callable[[ValidationContext], np.ndarray]


class FilterConditions:
    """`values` gives a column's `ValueCounts`."""

    def __init__(self, table: DatabaseTable, schema: Schema, values: Callable[[str], ValueCounts]) -> None:
        self.table, self.values = table, values
        self.zones = {str(key.label): held.zone or "UTC" for key, held in schema.types.items()}

    def typed(self, text: str) -> list[Selector]:
        where.checked(text, "where")
        root = tree.parse(text)
        parts = root.operands if isinstance(root, tree.Logic) and root.sign == "and" else [root]
        return [self._of(where.Condition(part, text)) for part in parts]

    def of_values(self, one: ValueFilter) -> Selector:
        name = self.table.column(one.column.label).name
        if isinstance(one, AmongValues) and one.stored_as:
            return self.streamed(partial(_picked, one), [name])
        if isinstance(one, InRange) and self.table.column(name).type == columns.INSTANT:
            low, high = (_in_zone(end, self.zones[name]) for end in (one.low, one.high))
            one = replace(one, low=low, high=high)
        return self.on_column(one.condition("x"), one.column)

    def on_column(self, text: str, key: ColumnKey) -> Selector:
        """The text calls it x, since not every name can be written in a condition."""
        return self._of(where.Condition(where.filled_in(text, {"x": key.label}, ["x"])))

    def of_period(self, period: Period, state: State) -> list[Selector]:
        scope, time = Scope.of(state, period.start, period.end, period.group), state.layout.time
        found = []
        if scope.group is not None:
            groups = Scope(state.layout, group=scope.group)
            found.append(self.streamed(lambda block: groups.mask(block.table), names_of(state.layout.by)))
        if not scope.is_ranged:
            return found
        if time is None:
            raise errors.BadValue("A database's rows have no order, so a range of rows picks none.")
        kind = self.table.column(time.label).type
        if kind == columns.INSTANT or (kind in (columns.DATE, columns.TIMESTAMP) and not state.layout.zone):
            zone = "UTC" if kind == columns.INSTANT else None
            ends = ((">=", scope.start), ("<", scope.end))
            texts = (
                f"x {sign} '{pd.Timestamp(end, unit='us', tz=zone)}'" for sign, end in ends if end is not None
            )
            return [*found, *(self.on_column(text, time) for text in texts)]
        span = Scope(state.layout, scope.start, scope.end)
        return [*found, self.streamed(lambda block: span.mask(block.table), names_of([time]))]

    def streamed(self, test: BlockTest, names: Sequence[str], as_values: Sequence[str] = ()) -> Selector:
        """Only a whole column tells how to read "1.200" or "01/02/2024". So where text may be read
        `as_values`, the column's miniature goes before each batch.
        """
        texts = [name for name in as_values if self.table.column(name).type == columns.TEXT]
        miniatures = {name: self.values(name).miniature for name in texts}
        return Selector.streamed(partial(_tested, test, miniatures), names)

    def _of(self, condition: where.Condition) -> Selector:
        names = [self.table.column(name_of(label)).name for label in condition.labels()]
        try:
            return Selector(exact_condition(condition, self.table))
        except Inexact:
            return self.streamed(partial(_meeting, condition), names, names)


def names_of(keys: Sequence[ColumnKey]) -> list[str]:
    return [str(key.label) for key in keys]


def _in_zone(end: Hashable, zone: str) -> Hashable:
    """A bar's ends are on the wall clock, and SQL compares only instants with instants."""
    if not isinstance(end, pd.Timestamp) or end.tzinfo:
        return end
    return pd.Timestamp(times.bound(end, zone, "The end"), unit="us", tz="UTC")


def _meeting(condition: where.Condition, block: ValidationContext) -> np.ndarray:
    return condition.mask(block.respelled(condition.value_labels()).column)


def _picked(one: ValueFilter, block: ValidationContext) -> np.ndarray:
    encoding = Encoding.of(block.column(one.column.label))
    return picked_by(one, encoding)[encoding.codes]


def _tested(test: BlockTest, miniatures: dict[str, pa.ChunkedArray], batch: pa.RecordBatch) -> np.ndarray:
    ahead, arrays = max(map(len, miniatures.values()), default=0), []
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        chunks = miniatures[name].cast(values.type).chunks if name in miniatures else []
        gap = pa.nulls(ahead - sum(map(len, chunks)), values.type)
        arrays.append(pa.chunked_array([*chunks, gap, values]) if ahead else values)
    return test(ValidationContext.of(pa.table(arrays, batch.schema.names), has_header=True))[ahead:]
