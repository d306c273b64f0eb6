"""Rows that are chosen by SQL and, where SQL cannot say it exactly, by a test of the streamed rows."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.common import progress
from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql
from dqlab.engines.sql.table import DatabaseTable


class Selector(NamedTuple):
    """The rows that meet `sql` and, if there is one, the `test` of a batch with the columns in `names`."""

    sql: Sql
    test: Callable[[pa.RecordBatch], np.ndarray] | None = None
    names: Sequence[str] = ()

    @classmethod
    def streamed(cls, test: Callable[[pa.RecordBatch], np.ndarray], names: Sequence[str]) -> "Selector":
        return cls(syntax.boolean(True), test, names)

    def mask(self, batch: pa.RecordBatch) -> np.ndarray:
        """Of rows that meet its `sql`."""
        if self.test is None or not len(batch):
            return np.ones(len(batch), dtype=bool)
        return self.test(batch.select(list(dict.fromkeys(self.names))))


class Selection:
    """The rows of a table that all the selectors choose."""

    def __init__(self, table: DatabaseTable, selectors: Sequence[Selector]) -> None:
        self._table = table.where(syntax.all_of(one.sql for one in selectors))
        self._tested = [one for one in selectors if one.test is not None]

    def count(self) -> int:
        if not self._tested:
            return self._table.count()
        return sum(map(len, self.batches([])))

    def counts(self, selectors: Sequence[Selector]) -> list[int]:
        """How many of the rows each of these chooses, in one pass."""
        if not self._tested and all(one.test is None for one in selectors):
            counted = [syntax.count_where(one.sql) for one in selectors]
            return [one[0].as_py() for one in self._table.database.fetch(self._table.select(*counted))]
        prefix = syntax.free_prefix(self._table.columns)
        flags = [
            syntax.named(syntax.case(one.sql, syntax.integer(1), syntax.integer(0)), f"{prefix}{at}")
            for at, one in enumerate(selectors)
        ]
        totals = np.zeros(len(selectors), dtype=np.int64)
        for batch in self.batches([name for one in selectors for name in one.names], flags):
            met = (np.asarray(own) == 1 for own in batch.columns[-len(selectors) :])
            totals += [int((own & one.mask(batch)).sum()) for own, one in zip(met, selectors, strict=True)]
        return list(map(int, totals))

    def between(
        self, start: int, stop: int, names: Sequence[str], order: Sequence[Sql]
    ) -> list[pa.RecordBatch]:
        """At least one batch, which has these columns and perhaps others."""
        if not self._tested or stop <= start:
            query = self._query(names).order_by(*order).limit(max(stop - start, 0)).offset(start)
            return list(self._table.batches(query))
        found, seen = list[pa.RecordBatch](), 0
        with contextlib.closing(self.batches(names, order=order)) as batches:
            for batch in batches:
                if len(own := batch[max(start - seen, 0) : stop - seen]) or not found:
                    found = [*filter(len, found), own]
                if (seen := seen + len(batch)) >= stop:
                    break
        return found

    def batches(
        self, names: Sequence[str], extra: Sequence[Sql] = (), order: Sequence[Sql] = ()
    ) -> Generator[pa.RecordBatch, None, None]:
        query = self._query(names).select(*extra)
        with contextlib.closing(self._table.batches(query.order_by(*order) if order else query)) as batches:
            for batch in batches:
                with progress.stage(0, 1):  # Here a view can cancel it.
                    masks = [one.mask(batch) for one in self._tested]
                yield batch.filter(pa.array(np.logical_and.reduce(masks))) if masks else batch

    def _query(self, names: Sequence[str]) -> exp.Select:
        wanted = dict.fromkeys([*names, *(name for one in self._tested for name in one.names)])
        return self._table.select_values(list(wanted or self._table.columns)[: None if wanted else 1])
