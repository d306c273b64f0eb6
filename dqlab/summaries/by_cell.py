"""Summaries for every window and group, as arrays over the cells: of the rows, a column or a pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from dqlab.common import parallel
from dqlab.summaries.cells import Cells, Layout, distinct_cells, placement
from dqlab.summaries.column import COLUMN, ColumnSummary, all_missing
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.counts import Resolution
from dqlab.summaries.flat import Flat, flat_of
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Aggregator, Columns, SummaryRequest
from dqlab.table.column import Column
from dqlab.table.table import Table

_ROWS_FOR_RUNS = 2**19


@dataclass(frozen=True)
class CellSummary:
    """`content` is a ColumnSummary, or the CoMoments of a pair."""

    cells: Cells
    content: Any

    def regrouped(self, targets: np.ndarray, cells: int, *, values: bool = True) -> Any:
        """Without `values`, only what needs no value counts: far less work."""
        content = self.content if values else self.without_values.content
        if cells == len(targets) and np.array_equal(targets, np.arange(cells)):
            return content
        return content.regroup([content], Regrouping(targets, cells))

    def total(self) -> Any:
        """The content of all cells as one."""
        return self.regrouped(np.zeros(len(self.cells), dtype=np.int64), 1)

    def without_windows(self, windows: np.ndarray) -> "CellSummary":
        kept = ~np.isin(self.cells.windows, windows)
        groups = self.cells.groups[kept]
        remaining = set(groups.tolist())
        labels = {group: label for group, label in self.cells.labels.items() if group in remaining}
        cells = Cells(self.cells.windows[kept], groups, labels)
        return CellSummary(cells, self.regrouped(np.where(kept, np.cumsum(kept) - 1, -1), len(cells)))

    def bounded(self, cells: int) -> "CellSummary":
        """As a part of so many cells, which share one allowance."""
        return CellSummary(self.cells, _bounded(self.content, cells))

    def rewindowed(self, windows: np.ndarray) -> "CellSummary":
        """With each cell moved to another window, which it may share."""
        cells, codes = distinct_cells(windows, self.cells.groups, self.cells.labels)
        return CellSummary(cells, _bounded(self.regrouped(codes, len(cells)), len(cells)))

    def aligned_with(self, table: "CellSummary") -> "CellSummary":
        """On the cells of the whole table. They differ if a column came after rows were let go."""
        if self.cells.same_as(table.cells) and np.array_equal(self.content.rows, table.content.rows):
            return self
        _, codes = _union([table.cells, self.cells], [0, 0])
        places = np.full(len(codes), -1)
        places[codes[: len(table.cells)]] = np.arange(len(table.cells))
        moved = self.regrouped(places[codes[len(table.cells) :]], len(table.cells))
        return CellSummary(table.cells, replace(moved, rows=table.content.rows))

    @cached_property
    def without_values(self) -> "CellSummary":
        is_column = isinstance(self.content, ColumnSummary)
        return CellSummary(self.cells, self.content.without_values()) if is_column else self


def cell_need(layout: Layout, columns: Columns = ()) -> SummaryRequest:
    return SummaryRequest(_aggregator(layout), columns)


def summarise_cells(table: Table, columns: Columns, cell_of_row: np.ndarray, rows: np.ndarray) -> Any:
    """With no sketch."""
    if len(columns) == 2:
        return CoMoments.per_cell(table, columns, cell_of_row, rows)
    column = table.column(columns[0]) if columns else Column(table.length)
    return ColumnSummary.of(column, rows, lambda part: Flat(part).counts_per_cell(cell_of_row, len(rows)))


def _bounded(content: ColumnSummary | CoMoments, cells: int) -> ColumnSummary | CoMoments:
    return content.thinned(Resolution.for_cells(cells)) if isinstance(content, ColumnSummary) else content


@lru_cache(maxsize=64)
def _aggregator(layout: Layout) -> "CellsAggregator":
    """Requests that share the object are compared by identity, which is quicker."""
    return CellsAggregator(layout)


def _union(parts: Sequence[Cells], shifts: Sequence[int]) -> tuple[Cells, np.ndarray]:
    return distinct_cells(
        np.concatenate([part.windows + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.groups for part in parts]),
        {group: label for part in parts for group, label in part.labels.items()},
    )


class CellsAggregator(Aggregator):
    layout: Layout

    def __init__(self, layout: Layout) -> None:
        self.name = "windows" if layout.windowed else "groups"
        self.variant = self.layout = layout

    def scan(self, table: Table, columns: Columns) -> CellSummary:
        placed = placement(table, self.layout)
        size = len(placed.cells)

        def summarise(rows: Table, cell_of_row: np.ndarray, sizes: np.ndarray) -> Any:
            return _bounded(summarise_cells(rows, columns, cell_of_row, sizes), size)

        if not columns or table.length < _ROWS_FOR_RUNS:
            return CellSummary(placed.cells, summarise(table, placed.cell_of_row, placed.rows))
        whole = table.contiguous(columns)
        parts = parallel.mapped(lambda run: summarise(whole.take(run[0]), *run[1:]), placed.runs)
        return CellSummary(placed.cells, parts[0].regroup(parts, Regrouping(np.arange(size), size)))

    def scan_many(self, table: Table, wanted: Sequence[Columns]) -> list[CellSummary]:
        placed = placement(table, self.layout)
        size = len(placed.cells)
        pairs: list[Columns] = [columns for columns in wanted if len(columns) == 2]
        moments = dict(
            zip(pairs, CoMoments.of_pairs(table, pairs, placed.cell_of_row, placed.rows), strict=True)
        )

        def content(columns: Columns) -> ColumnSummary | CoMoments:
            if len(columns) != 1:
                return moments[columns] if columns else ColumnSummary(placed.rows, {})
            return ColumnSummary.of(
                table.column(*columns),
                placed.rows,
                lambda part: flat_of(table, columns[0], part).counts_per_cell(placed.cell_of_row, size),
            )

        return [CellSummary(placed.cells, _bounded(content(columns), size)) for columns in wanted]

    def scan_pairs(self, table: Table, pairs: Sequence[Columns]) -> list[CellSummary] | None:
        """Many pairs at once, a run of cells at a time. None if a cell is too large for that."""
        placed = placement(table, self.layout)
        if table.length < _ROWS_FOR_RUNS:
            view = table.cut(table.starts)  # What the pairs share is freed with it.
            made = CoMoments.of_pairs(view, pairs, placed.cell_of_row, placed.rows)
            return [CellSummary(placed.cells, own) for own in made]
        if placed.rows.max() > _ROWS_FOR_RUNS:
            return None
        whole = table.contiguous(tuple(dict.fromkeys(key for pair in pairs for key in pair)))
        parts = parallel.mapped(
            lambda run: CoMoments.of_pairs(whole.take(run[0]), pairs, *run[1:]), placed.runs
        )
        joined = Regrouping(np.arange(len(placed.cells)), len(placed.cells))
        return [CellSummary(placed.cells, CoMoments.regroup(own, joined)) for own in zip(*parts, strict=True)]

    def merge(self, summaries: Sequence[CellSummary]) -> CellSummary:
        contents, shifts = [summary.content for summary in summaries], [0] * len(summaries)
        if self.layout.windowed and self.layout.time is None:
            shifts = np.cumsum([0, *(content.rows.sum() for content in contents[:-1])]).tolist()
        cells, codes = _union([summary.cells for summary in summaries], shifts)
        merged = contents[0].regroup(contents, Regrouping(codes, len(cells)))
        return CellSummary(cells, _bounded(merged, len(cells)))

    def blank(self, rows: int, columns: Columns) -> CellSummary:
        zero = np.zeros(1, dtype=np.int64)
        return CellSummary(
            Cells(zero, zero), CoMoments.blank(zero + rows) if len(columns) == 2 else all_missing(rows)
        )

    def entries(self, summary: CellSummary) -> int:
        return len(summary.cells) + (
            COLUMN.entries(summary.content) if isinstance(summary.content, ColumnSummary) else 0
        )
