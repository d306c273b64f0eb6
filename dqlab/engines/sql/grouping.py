"""Grouped counts: each combination of some columns' values, and how many rows have it."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.engines.sql import columns, tuning
from dqlab.engines.sql.syntax import ALIAS, named
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.values import in_memory
from dqlab.summaries import ragged
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counting import regroup_counts, stored
from dqlab.summaries.counts import Counts
from dqlab.summaries.ragged import Regrouping
from dqlab.table import kinds
from dqlab.table.column import Column, Part
from dqlab.table.frames import table_of_snapshot
from dqlab.table.hashing import hash_text
from dqlab.table.table import Table

_EXPANDED_ROWS = 2**18


class Groups(NamedTuple):
    """`table` has a row for each group, which stands for so many `rows`. `extra` has its other keys."""

    table: Table
    rows: np.ndarray
    extra: list[pa.ChunkedArray]

    def expanded(self) -> Iterator[Table]:
        """The rows that the groups stand for, in blocks."""
        ends = np.cumsum(self.rows)
        for start in range(0, total := int(self.rows.sum()), _EXPANDED_ROWS):
            places = np.arange(start, min(start + _EXPANDED_ROWS, total))
            yield self.table.take(np.searchsorted(ends, places, side="right"))

    def summary(self, column: Column, cell_of_group: np.ndarray, cells: int) -> ColumnSummary:
        """Of one of the table's columns, with no sketch."""

        def count(part: Part) -> Counts:
            present = part.present()
            labels = part.text() if part.family in kinds.TEXTUAL else None
            values = stored(part.unscaled(), part) if labels is None else hash_text(labels)
            each = Counts(ragged.bounds_of(present.astype(np.int64)), values, self.rows[present], labels)
            return regroup_counts([each], regrouping)

        regrouping = Regrouping(cell_of_group, cells)
        return ColumnSummary.of(column, regrouping.sums(self.rows), count)


def grouped(
    table: DatabaseTable,
    names: Sequence[str],
    extra: Sequence[exp.Expression] = (),
    *,
    are_many: bool = False,
    is_ordered: bool = False,
) -> Generator[Groups, None, None]:
    """A combination may come twice, as with NULL and NaN. If it `is_ordered`, it is by the first key."""
    chosen = [table.column(name) for name in names]
    # A column as it is stored is quicker to group by, unless its collation takes unlike texts for equal.
    keys = [*extra, *(one.value if one.type == columns.TEXT else one.stored for one in chosen)]
    results = [*extra, *(one.value for one in chosen), exp.Count(this=exp.Star())]
    query = table.select(*(named(one, f"r{at}") for at, one in enumerate(results)))
    query = query.group_by(*keys) if keys else query
    query = query.order_by(exp.Literal.number(1)) if is_ordered else query

    def groups(found: pa.Table) -> Groups:
        own = found.columns[len(extra) : -1]
        arrays = [in_memory(values.combine_chunks(), one) for values, one in zip(own, chosen, strict=True)]
        rows = table_of_snapshot(pa.table(arrays, list(names)))[0] if names else Table.blank(len(found))
        return Groups(rows, found.columns[-1].to_numpy().astype(np.int64), found.columns[: len(extra)])

    if not are_many:
        found = table.database.fetch(query.limit(tuning.MOST_GROUPS_AT_ONCE + 1))
        if len(found) <= tuning.MOST_GROUPS_AT_ONCE:
            yield groups(found)
            return
        del found
    with contextlib.closing(table.database.batches(query)) as batches:
        yield from (groups(pa.table(batch)) for batch in batches)


def distinct_at_start(table: DatabaseTable, names: Sequence[str]) -> dict[str, float]:
    """Each column's number of values in the first rows; infinite if nearly every row has its own."""
    query = table.select_values(names).limit(tuning.PROBED_ROWS)
    found = {}
    for part in (names[at : at + columns.AT_ONCE] for at in range(0, len(names), columns.AT_ONCE)):
        counts = [exp.Count(this=exp.Distinct(expressions=[table.column(name).stored])) for name in part]
        [row] = table.database.records(exp.select(*counts).from_(query.subquery(ALIAS)))
        for name, count in zip(part, row, strict=True):
            assert isinstance(count, int)
            found[name] = np.inf if count > tuning.NEARLY_DISTINCT * tuning.PROBED_ROWS else count
    return found
