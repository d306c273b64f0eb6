"""What is asked of a table's rows, and the interface of whatever answers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from dqlab.browsing.filters import Filter, ValueFilter
from dqlab.common.types import TableLike
from dqlab.table.labels import ColumnKey


@dataclass(frozen=True)
class Query:
    """The rows that meet the condition `where` and all `filters`, and have the text `search` in some cell.

    Ties keep the table's order, and missing values come last either way.
    """

    where: str = ""
    search: str = ""
    filters: tuple[Filter, ...] = ()
    sort: ColumnKey | None = None
    descending: bool = False

    @property
    def is_filtered(self) -> bool:
        return bool(self.where or self.search or self.filters)

    @property
    def unsorted(self) -> "Query":
        return replace(self, sort=None, descending=False)

    def for_columns(self, columns: Sequence[ColumnKey]) -> "Query":
        """An order is dropped with its column. A filter is not, as that would let other rows in."""
        return self if self.sort is None or self.sort in columns else self.unsorted

    def without(self, *dropped: Filter) -> "Query":
        return replace(self, filters=tuple(one for one in self.filters if one not in dropped))

    def without_values_of(self, column: ColumnKey) -> "Query":
        return self.without(*(f for f in self.filters if isinstance(f, ValueFilter) and f.column == column))


class Page(NamedTuple):
    """Some rows: their positions in the table, their labels in its index, and each column's values."""

    positions: np.ndarray
    labels: list[Hashable]
    values: dict[ColumnKey, list[object]]


class FilterBar(NamedTuple):
    """Of the `total` rows that its `filter` picks, so many `rows` meet the query."""

    filter: ValueFilter
    rows: int
    total: int


class Distribution(NamedTuple):
    """`extremes` are the least and the greatest of all its numbers or times. Text has none."""

    bars: Sequence[FilterBar] = ()
    extremes: tuple[object, ...] = ()


class RowSource(Protocol):
    """One version of a table. A query that cannot be answered raises a `dqlab.Error` that says why."""

    @property
    def version(self) -> object:
        """The very same object for as long as the answers stay the same."""

    @property
    def columns(self) -> Sequence[ColumnKey]: ...

    def count(self, query: Query, /) -> int: ...

    def page(self, query: Query, start: int, stop: int, columns: Sequence[ColumnKey], /) -> Page: ...

    def distribution(self, query: Query, column: ColumnKey, /) -> Distribution:
        """The bars are the same for every query. Filters on the column's own values are left out."""

    def to_frame(self, query: Query, stop: int | None = None, /) -> pd.DataFrame: ...

    def data(self, query: Query, /) -> TableLike:
        """A new frame of the kind that the rows came in."""
