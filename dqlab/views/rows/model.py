"""What the user has asked of the Rows tab: the query, and the page of rows and of columns."""

from collections.abc import Sequence
from dataclasses import replace

from dqlab.browsing.filters import (
    Changed,
    Failing,
    Filter,
    Flagged,
    OfFinding,
    ValueFilter,
    VerdictFilter,
)
from dqlab.browsing.source import Query, RowSource
from dqlab.common import errors
from dqlab.detectors.finding import Finding
from dqlab.repair.fix import Fix
from dqlab.table.expressions.tree import labels, parse
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.rule import Rule
from dqlab.views.rows.link import SeekRows

# A browser lays out so many cells, with their bars, in a few frames.
ROWS, COLUMNS = 25, 20


class RowsViewModel:
    """While `typed` has a `problem`, the `query` keeps the last condition that had none.

    `leading` columns are shown before the others.
    """

    def __init__(self, query: Query) -> None:
        self.query, self.typed, self.searched = query, query.where, query.search
        self.problem = ""
        self.page = self.column_page = 0
        # What is in the box of the page while that is no number, as when she has just emptied it.
        self.typed_page: str | None = None
        self.leading: list[ColumnKey] = []

    @property
    def slow_filters(self) -> tuple[Filter, ...]:
        return tuple(one for one in self.query.filters if isinstance(one, VerdictFilter))

    @property
    def is_flagged_only(self) -> bool:
        return Flagged() in self.query.filters

    def ask(self, query: Query) -> None:
        self.query, self.page = query, 0

    def type_in(self, text: str, source: RowSource) -> None:
        self.typed = text
        try:
            source.page(Query(text.strip()), 0, 0, ())
        except errors.Error as error:
            self.problem = str(error)
        else:
            self.problem = ""
            self.ask(replace(self.query, where=text.strip()))

    def look_for(self, text: str) -> None:
        self.searched = text
        self.ask(replace(self.query, search=text.strip()))

    def sort_by(self, column: ColumnKey, source: RowSource) -> None:
        """Up, then down, then as the rows came."""
        if self.query.sort != column:
            source.page(Query(sort=column), 0, 0, ())  # A column that has no order is refused here.
            self.ask(replace(self.query, sort=column, descending=False))
        else:
            self.ask(self.query.unsorted if self.query.descending else replace(self.query, descending=True))

    def add(self, one: Filter) -> None:
        """A bar takes the place of another of its column, since no row is in both."""
        rest = self.query.without_values_of(one.column) if isinstance(one, ValueFilter) else self.query
        self.ask(replace(rest, filters=(*rest.without(one).filters, one)))

    def remove(self, *filters: Filter) -> None:
        self.ask(self.query.without(*filters))

    def clear(self) -> None:
        self.typed = self.searched = self.problem = ""
        self.leading = []
        self.ask(replace(self.query, where="", search="", filters=()))

    def seek(self, request: SeekRows) -> None:
        self.clear()
        if isinstance(subject := request.subject, str):
            self.typed = subject
            self.lead_with([*request.columns, *map(as_key, labels(parse(subject)))])
            self.ask(Query(subject))
        else:
            one, named = _filter_for(subject)
            self.lead_with([*request.columns, *named])
            self.ask(Query(filters=(one,)))

    def lead_with(self, columns: Sequence[ColumnKey]) -> None:
        self.leading, self.column_page = [*columns, *self.leading], 0

    def _in_order(self, columns: Sequence[ColumnKey]) -> list[ColumnKey]:
        return list(dict.fromkeys([*(key for key in self.leading if key in columns), *columns]))

    def shown(self, columns: Sequence[ColumnKey]) -> list[ColumnKey]:
        self.column_page = _within(self.column_page, len(columns), COLUMNS)
        return self._in_order(columns)[self.column_page * COLUMNS :][:COLUMNS]

    def span(self, count: int) -> tuple[int, int]:
        """That of the last page, if the rows have become fewer."""
        self.page = _within(self.page, count, ROWS)
        return self.page * ROWS, (self.page + 1) * ROWS


def _within(page: int, total: int, size: int) -> int:
    return max(0, min(page, (total - 1) // size))


def _filter_for(subject: Finding | Rule | Fix | Filter) -> tuple[Filter, list[ColumnKey]]:
    """With the columns that it is about."""
    if isinstance(subject, Finding):
        found = OfFinding.of(subject)
        return found, [*filter(None, found.columns), *(cells.column for cells in subject.cells)]
    if isinstance(subject, Rule):
        return Failing(subject), list(map(as_key, subject.columns))
    if isinstance(subject, Fix):
        return Changed(subject), [] if subject.column is None else [as_key(subject.column)]
    return subject, [subject.column] if isinstance(subject, ValueFilter) else []
