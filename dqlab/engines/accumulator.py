"""Accumulating summaries of appended batches and scanned blocks, with each value copied only a few times."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from dqlab.common import parallel
from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.summaries.request import (
    Aggregator,
    Columns,
    Summaries,
    SummaryRequest,
    reuse_freed_memory,
    scan_together,
)
from dqlab.summaries.text import TEXT, text_counts
from dqlab.table.table import Table

# In entries. A merge has a fixed cost, so small summaries wait for a few dozen others.
_LIGHTEST, _WORTH_MERGING, _LARGE = 256, 8192, 100_000
# Each piece has Python objects of its own, however few its entries.
_MOST_PIECES = 32
_MOST_OVERLAP, _FEW_CELLS = 1.5, 8
_MOST_UNREAD_BYTES = 2**18
T = TypeVar("T")


class Accumulator:
    """Summaries of consecutive rows, for one request.

    It merges once the later pieces outweigh the first, so it holds at most about twice a summary.
    """

    def __init__(self, need: SummaryRequest, pieces: Sequence[object] = ()) -> None:
        self.need, self.pieces = need, tuple(pieces)
        self._unread: tuple[Counts, ...] = ()
        self._held, self._waiting = sum(map(self._weight, pieces[:1])), sum(map(self._weight, pieces[1:]))
        self._cells = sum(len(piece.cells) for piece in pieces if isinstance(piece, CellSummary))

    @property
    def is_outgrown(self) -> bool:
        """A summary that gave up stays None, whatever is added."""
        return self.need.scanner.may_give_up and bool(self.pieces) and self.pieces[0] is None

    @property
    def is_large(self) -> bool:
        return len(self.pieces) > 1 and self._held + self._waiting > _LARGE

    def scan(self, table: Table) -> None:
        if not self.is_outgrown:
            self.add(self.need.scan(table))

    def add(self, piece: object) -> None:
        has_given_up = self.is_outgrown or (piece is None and self.need.scanner.may_give_up)
        self.pieces = (None,) if has_given_up else (*self.pieces, piece)
        self._waiting += self._weight(piece)
        if self._waiting >= max(self._held, _WORTH_MERGING) or len(self.pieces) > _MOST_PIECES:
            self.total()

    def add_cells(self, piece: CellSummary, cells: int) -> None:
        """`cells` is how many there are in all. Pieces that share few would gain nothing by merging."""
        self.pieces += (packed(piece.bounded(cells)),)
        self._cells += len(piece.cells)
        self._waiting += self._weight(self.pieces[-1])
        if self._cells > _MOST_OVERLAP * cells + _FEW_CELLS and self._waiting >= self._held:
            self.pieces = (packed(self.total()),)

    def add_text(self, table: Table) -> None:
        """Blocks mostly repeat each other's text, so their value counts wait to be looked at together."""
        self._unread += tuple(text_counts(table, self.need.columns))
        size = sum(counts.labels.nbytes for counts in self._unread if counts.labels is not None)
        if size > _MOST_UNREAD_BYTES or len(self._unread) > _MOST_PIECES:
            self._read_text()

    def _read_text(self) -> None:
        unread, self._unread = self._unread, ()
        self.add(TEXT.of_counts(unread))

    def total(self) -> Any:
        if self._unread:
            self._read_text()
        if self.is_large:
            # The merge needs the room that reading took, which allocators are slow to give back.
            pa.default_memory_pool().release_unused()
            pa.system_memory_pool().release_unused()  # NumPy allocates there too.
        pieces, self.pieces = list(map(unpacked, self.pieces)), ()
        total = self.need.merge(pieces)
        self.pieces, self._held, self._waiting = (total,), self._weight(total), 0
        self._cells = len(total.cells) if isinstance(total, CellSummary) else 0
        return total

    def _weight(self, piece: object) -> int:
        return weight(self.need, piece)


def add_block(
    table: Table, accumulators: dict[SummaryRequest, Accumulator], *, threads: bool = False
) -> None:
    """There is a job for each column, and then one for each other kind of summary."""
    reuse_freed_memory()
    cells = {}
    for need in accumulators:
        if need.scanner.layout and not need.columns:
            accumulators[need].scan(table)
            cells[need.scanner.layout] = len(accumulators[need].total().cells)

    def add(needs: list[SummaryRequest]) -> None:
        texts = [need for need in needs if need.scanner == TEXT]
        for need in texts:
            accumulators[need].add_text(table)
        for need, piece in scan_together(table, [need for need in needs if need not in texts]).items():
            if need.scanner.layout and need.scanner.layout in cells:
                accumulators[need].add_cells(piece, cells[need.scanner.layout])
            else:
                accumulators[need].add(piece)

    by_column: dict[Columns, list[SummaryRequest]] = {}
    others: dict[Aggregator, list[SummaryRequest]] = {}
    for need, own in accumulators.items():
        if len(need.columns) == 1 and not own.is_outgrown:
            by_column.setdefault(need.columns, []).append(need)
        elif not own.is_outgrown and (need.columns or not need.scanner.layout):
            others.setdefault(need.scanner, []).append(need)
    # The pairs use what the columns' jobs leave. Short jobs come last, so that the threads end together.
    jobs = [*by_column.values(), *sorted(others.values(), key=lambda needs: not needs[0].columns)]
    parallel.mapped(add, jobs, threads=threads)


def totals_of(accumulators: dict[SummaryRequest, Accumulator], *, threads: bool = False) -> Summaries:
    parallel.mapped(
        Accumulator.total, [own for own in accumulators.values() if own.is_large], threads=threads
    )
    return {need: own.total() for need, own in accumulators.items()}


def packed(summary: T) -> T:
    """The counts of windows are most of the state. While they wait or travel, they take the fewest bytes."""
    return _retyped(summary, lambda counts: counts.astype(np.min_scalar_type(counts.max(initial=0))))


def unpacked(summary: T) -> T:
    return _retyped(summary, lambda counts: counts.astype(np.int64, copy=False))


def _retyped(summary: T, convert: Callable[[np.ndarray], np.ndarray]) -> T:
    if not (isinstance(summary, CellSummary) and isinstance(summary.content, ColumnSummary)):
        return summary
    lanes = dict(summary.content.lanes)
    for family, lane in lanes.items():
        if lane.counts is not None:
            held = {name: getattr(lane.counts, name) for name in ("counts", "opens", "closes")}
            converted = {name: convert(counts) for name, counts in held.items() if counts is not None}
            lanes[family] = replace(lane, counts=replace(lane.counts, **converted))
    return replace(summary, content=ColumnSummary(summary.content.rows, lanes))


def weight(need: SummaryRequest, summary: object) -> int:
    return _LIGHTEST + (0 if summary is None else need.scanner.entries(summary))
