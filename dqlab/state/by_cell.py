"""A column's summary for every window and group, as arrays over the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from dqlab.state.cells import Cells, Layout, distinct_cells, placement
from dqlab.state.column import ColumnSummary, all_missing
from dqlab.state.counting import count_part_per_cell
from dqlab.state.need import Columns, Scanner
from dqlab.state.ragged import Regrouping
from dqlab.state.thinning import Resolution
from dqlab.tables.column import Column
from dqlab.tables.table import Table


@dataclass(frozen=True)
class CellSummary:
    cells: Cells
    column: ColumnSummary

    def without_windows(self, windows: np.ndarray) -> "CellSummary":
        kept = ~np.isin(self.cells.windows, windows)
        cells = Cells(self.cells.windows[kept], self.cells.groups[kept], self.cells.labels)
        regrouping = Regrouping(np.where(kept, np.cumsum(kept) - 1, -1), len(cells))
        return CellSummary(cells, ColumnSummary.regroup([self.column], regrouping))

    def aligned_with(self, table: "CellSummary") -> ColumnSummary:
        """On the cells of the whole table. They differ if the column came after rows were let go."""
        if len(self.cells) == len(table.cells) and np.array_equal(self.column.rows, table.column.rows):
            return self.column
        _, codes = _union([table.cells, self.cells], [0, 0])
        places = np.full(len(codes), -1)
        places[codes[: len(table.cells)]] = np.arange(len(table.cells))
        regrouping = Regrouping(places[codes[len(table.cells) :]], len(table.cells))
        return replace(ColumnSummary.regroup([self.column], regrouping), rows=table.column.rows)

    def without_values(self) -> "CellSummary":
        return CellSummary(self.cells, self.column.without_values())


@lru_cache(maxsize=64)
def cell_scanner(layout: Layout) -> Scanner:
    name = "windows" if layout.windowed else "groups"
    return Scanner(name, layout, partial(_scan, layout), partial(_merge, layout), _blank, layout=layout)


def count_cells(column: Column, cell_of_row: np.ndarray, rows: np.ndarray) -> ColumnSummary:
    return ColumnSummary.of(column, rows, lambda part: count_part_per_cell(part, cell_of_row, len(rows)))


def _scan(layout: Layout, table: Table, columns: Columns) -> CellSummary:
    placed = placement(table, layout)
    column = table.column(columns[0]) if columns else Column(table.length)
    counted = count_cells(column, placed.cell_of_row, placed.rows)
    return CellSummary(placed.cells, counted.thinned(Resolution.for_cells(len(placed.cells))))


def _merge(layout: Layout, summaries: Sequence[CellSummary]) -> CellSummary:
    shifts = [0] * len(summaries)
    if layout.windowed and layout.time is None:
        shifts = np.cumsum([0, *(summary.column.rows.sum() for summary in summaries[:-1])]).tolist()
    cells, codes = _union([summary.cells for summary in summaries], shifts)
    merged = ColumnSummary.regroup([summary.column for summary in summaries], Regrouping(codes, len(cells)))
    return CellSummary(cells, merged.thinned(Resolution.for_cells(len(cells))))


def _union(parts: Sequence[Cells], shifts: Sequence[int]) -> tuple[Cells, np.ndarray]:
    return distinct_cells(
        np.concatenate([part.windows + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.groups for part in parts]),
        {group: label for part in parts for group, label in part.labels.items()},
    )


def _blank(rows: int) -> CellSummary:
    zero = np.zeros(1, dtype=np.int64)
    return CellSummary(Cells(zero, zero), all_missing(rows))
