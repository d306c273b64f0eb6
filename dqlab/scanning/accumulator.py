"""Summaries that wait to be merged, so that each value is copied only a few times in all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.contingency import ContingencyTable
from dqlab.summaries.duplicates import KeySet
from dqlab.summaries.request import SummaryRequest, scan_together
from dqlab.summaries.stamps import Stamps
from dqlab.summaries.text import TextSummary
from dqlab.table.table import Table

# In entries. A merge has a fixed cost, so small summaries wait for a few dozen others.
_LIGHTEST, _WORTH_MERGING, _LARGE = 256, 8192, 100_000
_MOST_OVERLAP, _FEW_CELLS = 1.5, 8
# Maps a function over jobs, on threads or not.
Run = Callable[[Any, Sequence[Any]], Any]


class Accumulator:
    """It merges once the later pieces outweigh the first, so it holds at most about twice a summary."""

    def __init__(self, need: SummaryRequest, pieces: Sequence[Any] = ()) -> None:
        self.need, self._pieces = need, list(pieces)
        self._held, self._waiting = sum(map(weight, pieces)), 0
        self._cells = _cells_in(pieces)

    @property
    def is_outgrown(self) -> bool:
        """A summary that gave up stays None, whatever is added."""
        return bool(self._pieces) and self._pieces[0] is None

    @property
    def is_large(self) -> bool:
        return len(self._pieces) > 1 and sum(map(weight, self._pieces)) > _LARGE

    def add(self, piece: Any) -> None:
        self._pieces = [None] if piece is None else [*self._pieces, piece]
        self._waiting += weight(piece)
        if self._waiting >= max(self._held, _WORTH_MERGING):
            self.total()

    def add_cells(self, piece: CellSummary, cells: int) -> None:
        """`cells` is how many there are in all. Pieces that share few would gain nothing by merging."""
        self._pieces.append(packed(piece.bounded(cells)))
        self._cells += len(piece.cells)
        self._waiting += weight(self._pieces[-1])
        if self._cells > _MOST_OVERLAP * cells + _FEW_CELLS and self._waiting >= self._held:
            self._pieces = [packed(self.total())]

    def total(self) -> Any:
        if self.is_large:
            # The merge needs the room that reading took, which allocators are slow to give back.
            pa.default_memory_pool().release_unused()
            pa.system_memory_pool().release_unused()  # NumPy allocates there too.
        pieces, self._pieces = list(map(unpacked, self._pieces)), []
        self._pieces = [self.need.merge(pieces)]
        self._held, self._waiting = weight(self._pieces[0]), 0
        self._cells = _cells_in(self._pieces)
        return self._pieces[0]


def add_block(table: Table, piles: dict[SummaryRequest, Accumulator], run: Run) -> None:
    """There is a job for each column, and then one for each other kind of summary."""
    cells = {}
    for need in [need for need in piles if need.scanner.layout and not need.columns]:
        piles[need].add(need.scan(table))
        cells[need.scanner.layout] = len(piles[need].total().cells)

    def add(needs: list[SummaryRequest]) -> None:
        for need, piece in scan_together(table, needs).items():
            if need.scanner.layout:
                piles[need].add_cells(piece, cells[need.scanner.layout])
            else:
                piles[need].add(piece)

    by_column: dict[Any, list[SummaryRequest]] = {}
    others: dict[Any, list[SummaryRequest]] = {}
    for need, pile in piles.items():
        if len(need.columns) == 1 and not pile.is_outgrown:
            by_column.setdefault(need.columns, []).append(need)
        elif not pile.is_outgrown and (need.columns or not need.scanner.layout):
            others.setdefault(need.scanner, []).append(need)
    # The pairs use what the columns' jobs leave. Short jobs come last, so that the threads end together.
    run(add, [*by_column.values(), *sorted(others.values(), key=lambda needs: not needs[0].columns)])


def totals_of(piles: dict[SummaryRequest, Accumulator], run: Run) -> dict[SummaryRequest, Any]:
    run(Accumulator.total, [pile for pile in piles.values() if pile.is_large])
    return {need: pile.total() for need, pile in piles.items()}


def packed(summary: Any) -> Any:
    """The counts of windows are most of the state. While they wait or travel, they take the fewest bytes."""
    return _retyped(summary, lambda counts: counts.astype(np.min_scalar_type(counts.max(initial=0))))


def unpacked(summary: Any) -> Any:
    return _retyped(summary, lambda counts: counts.astype(np.int64, copy=False))


def _retyped(summary: Any, convert: Callable[[np.ndarray], np.ndarray]) -> Any:
    if not (isinstance(summary, CellSummary) and isinstance(summary.content, ColumnSummary)):
        return summary
    lanes = dict(summary.content.lanes)
    for family, lane in lanes.items():
        if lane.counts is not None:
            held = {name: getattr(lane.counts, name) for name in ("counts", "opens", "closes")}
            converted = {name: convert(counts) for name, counts in held.items() if counts is not None}
            lanes[family] = replace(lane, counts=replace(lane.counts, **converted))
    return CellSummary(summary.cells, ColumnSummary(summary.content.rows, lanes))


def _cells_in(pieces: Sequence[Any]) -> int:
    return sum(len(piece.cells) for piece in pieces if isinstance(piece, CellSummary))


def weight(summary: Any) -> int:
    match summary:
        case CellSummary():
            return weight(summary.content) + len(summary.cells)
        case ColumnSummary():
            return _LIGHTEST + sum(len(lane.counts.values) for lane in summary.lanes.values() if lane.counts)
        case TextSummary():
            return weight(summary.shapes)
        case Stamps():
            return _LIGHTEST + len(summary.seen.values)
        case ContingencyTable():
            return _LIGHTEST + len(summary.counts)
        case KeySet():
            return len(summary.hashes)
    return _LIGHTEST
