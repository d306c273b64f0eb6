"""Cells: the windows and groups that rows fall into."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.summaries import ragged
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

_ROWS_PER_RUN = 2**17
GroupLabels = dict[int, tuple[Hashable, ...]]


@dataclass(frozen=True)
class Layout:
    """With no time column, a window is a range of rows, named by its first. Not `windowed`, it is all.

    `rows` is the length of the ranges, if the user chose one.
    """

    time: ColumnKey | None = None
    width: Width | None = None
    zone: str | None = None
    by: tuple[ColumnKey, ...] = ()
    windowed: bool = True
    rows: int | None = None

    @property
    def columns(self) -> tuple[ColumnKey, ...]:
        return self.by if self.time is None else (self.time, *self.by)

    @property
    def groups_only(self) -> "Layout":
        return Layout(by=self.by, windowed=False)

    def instants(self, table: Table) -> np.ndarray:
        assert self.time is not None
        return times.instants(table.column(self.time), self.zone)

    def windows_of(self, instants: np.ndarray) -> np.ndarray:
        """The start of each time's window. NO_TIME stays."""
        assert self.width is not None
        windows, known = instants.copy(), instants != times.NO_TIME
        windows[known] = self.width.floor(instants[known], self.zone)
        return windows

    def known_instants(self, table: Table) -> np.ndarray:
        instants = self.instants(table)
        return instants[instants != times.NO_TIME]

    def groups(self, table: Table) -> np.ndarray:
        return hash_rows(table, self.by).view(np.int64)


@dataclass(frozen=True)
class Cells:
    """In order of window, then group. A group is the hash of its values, which `labels` has."""

    windows: np.ndarray
    groups: np.ndarray
    labels: GroupLabels = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.windows)

    def same_as(self, other: "Cells") -> bool:
        return np.array_equal(self.windows, other.windows) and np.array_equal(self.groups, other.groups)


def distinct_cells(windows: np.ndarray, groups: np.ndarray, labels: GroupLabels) -> tuple[Cells, np.ndarray]:
    """The cells that occur, and which of them each entry is."""
    codes, known_windows = pd.factorize(windows, sort=True)
    if not groups.any():
        return Cells(known_windows, np.zeros_like(known_windows), labels), codes
    group_codes, known_groups = pd.factorize(groups, sort=True)
    codes, pairs = pd.factorize(codes * len(known_groups) + group_codes, sort=True)
    window_codes, group_codes = np.divmod(pairs, len(known_groups))
    return Cells(known_windows[window_codes], known_groups[group_codes], labels), codes


@dataclass(frozen=True)
class Placement:
    """Where each row of a table belongs."""

    cells: Cells
    cell_of_row: np.ndarray
    rows: np.ndarray
    _windows_in: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)

    def windows_in(self, spans: Sequence[tuple[int, int]]) -> list[np.ndarray]:
        for span in spans:
            if span not in self._windows_in:
                self._windows_in[span] = self.cells.windows[pd.unique(self.cell_of_row[slice(*span)])]
        return [self._windows_in[span] for span in spans]

    @cached_property
    def runs(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Runs of whole cells, that fit a processor's cache: their rows, each row's cell, and sizes."""
        run_of_cell = pd.factorize((np.cumsum(self.rows) - self.rows) // _ROWS_PER_RUN)[0]
        firsts = np.append(np.flatnonzero(ragged.run_starts(run_of_cell)), len(self.rows))
        order = np.argsort(
            run_of_cell.astype(np.min_scalar_type(len(firsts)))[self.cell_of_row], kind="stable"
        )
        order, bounds = order.astype(np.min_scalar_type(len(order))), ragged.bounds_of(self.rows)
        spans = [
            (order[bounds[first] : bounds[stop]], first, stop)
            for first, stop in itertools.pairwise(firsts.tolist())
        ]
        return [(rows, self.cell_of_row[rows] - first, self.rows[first:stop]) for rows, first, stop in spans]

    def rows_in(self, windows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.cells.windows, windows)[self.cell_of_row])


def placement(table: Table, layout: Layout) -> Placement:
    return table.derived(layout, lambda: _place(table, layout))


def _place(table: Table, layout: Layout) -> Placement:
    windows, places = _windows(table, layout)
    if layout.by:
        groups = layout.groups(table)
        firsts = np.flatnonzero(~pd.Series(groups).duplicated().to_numpy())
        values = zip(*(table.column(key).take(firsts).to_list() for key in layout.by), strict=True)
        labels = dict(zip(groups[firsts].tolist(), values, strict=True))
        cells, codes = distinct_cells(windows[places], groups, labels)
    else:
        cells, codes = distinct_cells(windows, np.zeros_like(windows), {})
        codes = codes.take(places, mode="clip")
    return Placement(cells, codes.astype(np.int32), np.bincount(codes, minlength=len(cells)))


def _windows(table: Table, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Windows that have rows, some perhaps listed twice, and each row's place in that list."""
    if layout.time is None or not layout.windowed:
        starts = table.starts if layout.windowed else np.zeros(1, dtype=np.int64)
        sizes = ragged.sizes_of(np.append(starts, table.length))
        return starts[sizes > 0], np.repeat(np.arange(np.count_nonzero(sizes)), sizes[sizes > 0])
    codes, instants = pd.factorize(layout.instants(table))
    return layout.windows_of(instants), codes
