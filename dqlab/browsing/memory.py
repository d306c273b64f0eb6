"""Answers queries on the rows that a state holds."""

from collections.abc import Hashable, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd

from dqlab.browsing import verdicts
from dqlab.browsing.bins import Bins, picked_by
from dqlab.browsing.encoding import Encoding, category_ranks, may_spell
from dqlab.browsing.filters import Filter, Period, ValueFilter
from dqlab.browsing.recent import Recent
from dqlab.browsing.source import Distribution, FilterBar, Page, Query
from dqlab.common import errors
from dqlab.common.types import TableLike
from dqlab.metrics.scope import Scope
from dqlab.state.state import State
from dqlab.table.column import Column
from dqlab.table.expressions.tree import parse
from dqlab.table.labels import ColumnKey, find_column
from dqlab.table.rewriting import Original
from dqlab.validation.data import where
from dqlab.validation.executor.history import context_of


class _Indexes:
    """What has been worked out on one version of the rows. Positions take eight times the room of a mask."""

    def __init__(self, state: State) -> None:
        self.original = Original.of(state.store.tables())
        self.context = context_of(state)
        self.encodings, self.bins = Recent[Encoding](), Recent[Bins]()
        self.masks, self.positions = Recent[np.ndarray](12), Recent[np.ndarray](6)


class MemoryRows:
    """A `RowSource`. It is cheap to make: what it works out is kept with the state."""

    def __init__(self, state: State) -> None:
        self._state, self._indexes = state, state.remembered(_Indexes)
        self._context = self._indexes.context
        self._frame = self._indexes.original.frame

    @property
    def version(self) -> object:
        return self._indexes

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        return self._context.table.keys

    def count(self, query: Query) -> int:
        rows = self._matching(query)
        return self._context.table.length if rows is None else len(rows)

    def page(self, query: Query, start: int, stop: int, columns: Sequence[ColumnKey]) -> Page:
        rows = self._positions(query, stop)[start:]
        # One at a time, as `take` would first join all the chunks of a column of text.
        arrays = {key: self._series(key).array for key in columns}
        values = {key: [array[row] for row in rows.tolist()] for key, array in arrays.items()}
        return Page(rows, self._frame.index[rows].tolist(), values)

    def distribution(self, query: Query, column: ColumnKey) -> Distribution:
        if column in self._state.schema.problems or not self._context.table.length:
            return Distribution()
        bins = self._indexes.bins.get(column, lambda: Bins.of(column, self._encoding(column)))
        counts = self._counts(bins, query.without_values_of(column).unsorted)
        bars = list(map(FilterBar, bins.filters, counts.tolist(), bins.totals.tolist()))
        return Distribution(bars, bins.extremes)

    def to_frame(self, query: Query, stop: int | None = None) -> pd.DataFrame:
        return self._frame.take(self._positions(query, stop))

    def data(self, query: Query) -> TableLike:
        return self._indexes.original.like(self.to_frame(query))

    def _counts(self, bins: Bins, query: Query) -> np.ndarray:
        """It counts the rows that meet the query or the others, whichever are fewer."""
        if (rows := self._matching(query)) is None:
            return bins.totals
        if 2 * len(rows) <= self._context.table.length:
            return bins.counts(rows)
        others = self._indexes.positions.get(("others", query), lambda: np.flatnonzero(~self._mask(query)))
        return np.subtract(bins.totals, bins.counts(others))

    def _positions(self, query: Query, stop: int | None) -> np.ndarray:
        if query.sort is None:
            rows = self._matching(query)
            return np.arange(len(range(self._context.table.length)[:stop])) if rows is None else rows[:stop]
        whole = Query(sort=query.sort, descending=query.descending)
        order = self._indexes.positions.get(whole, partial(self._order, query.sort, query.descending))
        if not query.is_filtered:
            return order[:stop]
        return self._indexes.positions.get(query, lambda: order[self._mask(query)[order]])[:stop]

    def _order(self, key: ColumnKey, descending: bool) -> np.ndarray:
        encoding = self._encoding(key)
        return encoding.order(descending=descending, ranks=category_ranks(self._series(key), encoding))

    def _matching(self, query: Query) -> np.ndarray | None:
        """In the table's order. None is all rows."""
        if not query.is_filtered:
            return None
        return self._indexes.positions.get(query.unsorted, lambda: np.flatnonzero(self._mask(query)))

    def _mask(self, query: Query) -> np.ndarray:
        get = self._indexes.masks.get
        masks = [get(one, partial(self._picked, one)) for one in query.filters]
        if query.where:
            masks.append(get(("where", query.where), partial(self._meeting, query.where)))
        if query.search:
            masks.append(get(("search", query.search), partial(self._containing, query.search)))
        return reduce(np.logical_and, masks)

    def _picked(self, one: Filter) -> np.ndarray:
        if isinstance(one, ValueFilter):
            encoding = self._encoding(one.column)
            return picked_by(one, encoding)[encoding.codes]
        if isinstance(one, Period):
            return Scope.of(self._state, one.start, one.end, one.group).mask(self._context.table)
        return verdicts.rows_of(one, self._state)

    def _meeting(self, text: str) -> np.ndarray:
        condition = where.Condition(parse(text), text)
        where.checked(text, "where")
        keys = {label: self._key(label) for label in condition.labels()}
        context = self._context.respelled([keys[label] for label in condition.value_labels()])
        return condition.mask(lambda label: context.column(keys[label]))

    def _key(self, label: Hashable) -> ColumnKey:
        """A condition names columns by text, so a label such as 2013 goes by the way that it is shown."""
        if self._context.has(label):
            return self._context.locate(label)
        if (key := next((one for one in self.columns if str(one) == label), None)) is None:
            raise errors.unknown("column", label, map(str, self.columns))
        return key

    def _containing(self, text: str) -> np.ndarray:
        found = np.zeros(self._context.table.length, dtype=bool)
        for key in self.columns:
            if any(may_spell(part.family, text) for part in self._context.table.column(key).parts):
                encoding = self._encoding(key)
                if (codes := encoding.containing(text)).any():
                    found |= codes[encoding.codes]
        return found

    def _encoding(self, key: ColumnKey) -> Encoding:
        return self._indexes.encodings.get(key, lambda: Encoding.of(self._column(key)))

    def _column(self, key: ColumnKey) -> Column:
        return self._context.column(find_column(key, self._state.schema.types))

    def _series(self, key: ColumnKey) -> pd.Series:
        return self._frame.iloc[:, self.columns.index(key)]
