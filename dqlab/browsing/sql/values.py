"""A column's values and their counts, which stand in for the column where all of it has a say."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.browsing.encoding import Encoding
from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases import reader
from dqlab.table.convert import from_arrow

# Enough to place a dozen bars, and to tell how a column spells its numbers or dates.
_MOST_VALUES = 5_000
# A longer text is no number or date, and labels no bar.
_LONGEST_TEXT = 1_000
_EXTREMES = (
    columns.INTEGER,
    columns.FLOAT,
    columns.DECIMAL,
    columns.DATE,
    columns.TIMESTAMP,
    columns.INSTANT,
)


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """Unless it `is_complete`: the missing, the most frequent, the extremes, and others at random."""

    values: pa.ChunkedArray
    counts: np.ndarray
    is_complete: bool

    @classmethod
    def of(cls, table: DatabaseTable, name: str) -> "ValueCounts":
        column, count = table.column(name), exp.Count(this=exp.Star())
        if is_text := column.type == columns.TEXT:
            is_long = syntax.binary(syntax.call("length", column.value), ">", syntax.integer(_LONGEST_TEXT))
            has_long = bool(table.database.records(table.where(is_long).select(syntax.integer(1)).limit(1)))
            table = table.where(syntax.unmet(is_long)) if has_long else table
        order = [syntax.is_null(column.value).desc(), count.desc(), syntax.call("random")]
        query = table.select_values([name]).select(syntax.named(count, f"n{name}")).group_by(column.value)
        found = reader.joined(list(table.batches(query.order_by(*order).limit(_MOST_VALUES + 1))))
        is_complete = len(found) <= _MOST_VALUES and not (is_text and has_long)
        values, counts = found[0], found[1].to_numpy()
        if not is_complete and column.type in _EXTREMES:
            batches = found.select([name]).to_batches()
            for end in ("min", "max"):
                batches += table.batches(table.select(syntax.named(syntax.call(end, column.value), name)))
            values, counts = reader.joined(batches)[0], np.append(counts, [1, 1])
        order_of_ties = np.argsort(Encoding.of(from_arrow(values)).order(descending=False))
        rows = np.lexsort((order_of_ties, -counts))
        return cls(values.take(rows), counts[rows], is_complete)

    @cached_property
    def miniature(self) -> pa.ChunkedArray:
        """A short column that has each value, and the frequent ones in about their shares."""
        repeats = np.ceil(self.counts * min(4 * _MOST_VALUES / max(self.counts.sum(), 1), 1)).astype(np.int64)
        every = np.arange(len(self.values))
        return self.values.take(np.append(every, np.repeat(every, repeats - 1)))

    @cached_property
    def encoding(self) -> Encoding:
        """Its first rows are the `values`."""
        found = Encoding.of(from_arrow(self.miniature))
        codes = found.codes[: len(self.values)]
        return replace(found, weights=np.bincount(codes, self.counts, len(found.examples)).astype(np.int64))
