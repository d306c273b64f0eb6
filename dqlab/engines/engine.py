"""The interface of an engine, which decides only where summaries are computed and rows are read."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table


class Engine(Protocol):
    """`SummaryCache` is the engine for memory, `Files` for files, and `Partitions` for Dask.

    They give the same answers for the same rows, but for the ranges of rows that are windows when there is no
    time column: each engine cuts those in its own way.
    """

    def summaries(self, needs: Iterable[SummaryRequest], /) -> Summaries:
        """For each request, which must merge: the summary of all rows, or the exception that stopped it."""

    def rows(self, keys: Sequence[ColumnKey] | None = None, /) -> Table:
        """All rows, in order, with at least these columns."""
