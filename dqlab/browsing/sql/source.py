"""Answers queries on a table in a database, a page at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from dqlab.browsing.bins import Bins
from dqlab.browsing.filters import Filter, Period, ValueFilter
from dqlab.browsing.recent import Recent
from dqlab.browsing.source import Distribution, FilterBar, Page, Query
from dqlab.browsing.sql import ordering, searching, verdicts
from dqlab.browsing.sql.conditions import FilterConditions, names_of
from dqlab.browsing.sql.selection import Selection, Selector
from dqlab.browsing.sql.values import ValueCounts
from dqlab.common import errors
from dqlab.engines.sql import columns, tuning
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.engines.sql.syntax import Sql
from dqlab.engines.sql.values import frame_of
from dqlab.io.databases import reader
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey


class _Answers:
    """What the database has told. It is kept as long as the summaries are."""

    def __init__(self, _state: State) -> None:
        self.values, self.bins = Recent[ValueCounts](), Recent[tuple[Bins, list[int]]]()
        self.selectors, self.counts = Recent[list[Selector]](200), Recent[list[int]](200)


class DatabaseRows:
    """A `RowSource`. Ties are in the order of the primary key, and rows are labelled by that."""

    def __init__(self, state: State) -> None:
        assert isinstance(state.store, DatabaseCache)
        self._state, self._table = state, state.store.base.version.table
        self._answers, self._conditions = (
            state.remembered(_Answers),
            FilterConditions(self._table, state.schema, self._values),
        )

    @property
    def version(self) -> object:
        return self._answers

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        return self._state.schema.keys

    def count(self, query: Query) -> int:
        if not query.is_filtered:
            return self._state.schema.rows
        return self._answers.counts.get(query.unsorted, lambda: [self._selection(query).count()])[0]

    def forget(self, query: Query) -> None:
        """It is counted again when that is next asked for."""
        self._answers.counts.forget(query.unsorted)

    def page(self, query: Query, start: int, stop: int, columns: Sequence[ColumnKey]) -> Page:
        frame = self._fetched(query, start, stop, names_of(columns))
        values = {key: list(frame[key.label].array) for key in columns}
        return Page(np.arange(start, start + len(frame)), frame.index.tolist(), values)

    def distribution(self, query: Query, column: ColumnKey) -> Distribution:
        if self._table.column(column.label).type == columns.OTHER:
            return Distribution()
        bins, totals = self._answers.bins.get(column, partial(self._bins, column))
        counts, others = totals, query.without_values_of(column).unsorted
        if others.is_filtered and bins.filters:
            counts = self._answers.counts.get((others, column), partial(self._counts, others, bins.filters))
        return Distribution(list(map(FilterBar, bins.filters, counts, totals)), bins.extremes)

    def to_frame(self, query: Query, stop: int | None = None) -> pd.DataFrame:
        if stop is None:
            stop = max(self._state.options.keep_rows or Options.keep_rows or 0, tuning.MOST_FETCHED_ROWS)
            if (count := self.count(query)) > stop:
                raise errors.RowsUnavailable(
                    f"These are {count:,} rows, and at most {stop:,} are fetched here. Filter them further, "
                    "raise keep_rows, or fetch the table with its .to_frame()."
                )
        return self._fetched(query, 0, stop, list(self._table.columns))

    def data(self, query: Query) -> pd.DataFrame:
        return self.to_frame(query)

    def _fetched(self, query: Query, start: int, stop: int, names: list[str]) -> pd.DataFrame:
        key = list(self._table.primary_key)
        batches = self._selection(query).between(start, stop, [*names, *key], self._order(query))
        frame = frame_of(reader.joined(batches))
        if key:
            # With its name, the index could not be told from the column.
            return frame.set_index(key, drop=False).rename_axis([None] * len(key))[names]
        return frame.set_axis(pd.RangeIndex(start, start + len(frame)))[names]

    def _order(self, query: Query) -> list[Sql]:
        ties = ordering.of_ties(self._table)
        if query.sort is None:
            return ties
        name = str(query.sort.label)
        is_text = self._table.column(name).type == columns.TEXT
        as_numbers = is_text and kinds.NUMBER in self._values(name).encoding.parsed.type.families
        return [
            *ordering.by_column(self._table, name, descending=query.descending, as_numbers=as_numbers),
            *ties,
        ]

    def _selection(self, query: Query) -> Selection:
        get = self._answers.selectors.get
        found = [own for one in query.filters for own in get(one, partial(self._selectors, one))]
        if query.where:
            found += get(("where", query.where), partial(self._conditions.typed, query.where))
        if query.search:
            found += get(
                ("search", query.search),
                lambda: [searching.containing(query.search, self._table, self._conditions.zones)],
            )
        return Selection(self._table, found)

    def _selectors(self, one: Filter) -> list[Selector]:
        if isinstance(one, ValueFilter):
            return [self._conditions.of_values(one)]
        if isinstance(one, Period):
            return self._conditions.of_period(one, self._state)
        return [verdicts.selector_of(one, self._state, self._conditions)]

    def _values(self, name: str) -> ValueCounts:
        return self._answers.values.get(name, partial(ValueCounts.of, self._table, name))

    def _bins(self, column: ColumnKey) -> tuple[Bins, list[int]]:
        values = self._values(str(column.label))
        bins = Bins.of(column, values.encoding)
        if values.is_complete or not bins.filters:
            return bins, bins.totals.tolist()
        return bins, self._counts(Query(), bins.filters)

    def _counts(self, query: Query, filters: Sequence[ValueFilter]) -> list[int]:
        get = self._answers.selectors.get
        return self._selection(query).counts([get(one, partial(self._selectors, one))[0] for one in filters])
