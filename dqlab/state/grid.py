"""The windows in order, empty ones included."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.engines.appended import RowSpans
from dqlab.engines.cache import SummaryCache
from dqlab.summaries import ragged
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.windows import core_of, newest_of
from dqlab.table import times
from dqlab.table.labels import find_column


@dataclass(frozen=True, eq=False)
class Grid:
    """The windows in `core` follow one another. Those outside it hold stray stamps, far from the rest."""

    layout: Layout
    starts: np.ndarray
    ends: np.ndarray
    core: slice
    newest: int = 0

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def by_time(self) -> bool:
        return self.layout.time is not None

    def place(self, moments: np.ndarray) -> np.ndarray:
        """The window that each time, or row number, is in; -1 for none."""
        found = np.searchsorted(self.starts, moments, side="right") - 1
        return np.where((found >= 0) & (moments < self.ends[found]), found, -1) if len(self) else found

    def labels(self, moments: np.ndarray) -> pd.Index:
        return times.as_index(moments, self.layout.zone) if self.by_time else pd.Index(moments)

    @property
    def index(self) -> pd.Index:
        return self.labels(self.starts).rename("start" if self.by_time else "row")

    @property
    def ages(self) -> np.ndarray:
        """How long before the newest window each one starts: in windows, if there is no time column."""
        return np.maximum(self.newest - self.starts, 0) if self.by_time else np.arange(len(self))[::-1]

    def cut(self, kept: slice) -> "Grid":
        return Grid(self.layout, self.starts[kept], self.ends[kept], slice(None))


def filled_windows(store: SummaryCache, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the windows that have rows, and how many."""
    summary = store.summary(cell_need(layout))
    known = summary.cells.windows != times.NO_TIME
    windows, places = np.unique(summary.cells.windows[known], return_inverse=True)
    return windows, np.bincount(places, summary.content.rows[known])


def newest_window(store: SummaryCache, layout: Layout) -> int | None:
    windows, rows = filled_windows(store, layout)
    return newest_of(windows, rows, layout.width.shortest) if len(windows) and layout.width else None


def sparse_if_need_be(store: SummaryCache, layout: Layout) -> Grid:
    """Past the limit on windows, only those that have rows. With no time column, every range that is kept."""
    try:
        return store.remembered(("grid", layout), lambda: grid_for(store, layout, layout))
    except errors.BadValue:
        assert layout.width is not None
        starts, _ = filled_windows(store, layout)
        return Grid(layout, starts, layout.width.shifted(starts, 1, layout.zone), slice(None))


def grid_for(
    store: SummaryCache,
    layout: Layout,
    wanted: Layout,
    start: int | None = None,
    end: int | None = None,
    whole: RowSpans = (),
) -> Grid:
    """Windows of the `wanted` width that cover the data, or else the range that is given.

    With no time column, each span of rows in `whole` is one window.
    """
    if layout.time is not None:
        find_column(layout.time, store.schema.types)
    windows, rows = filled_windows(store, layout)
    if layout.width is None or wanted.width is None:
        for first_row, stop in whole:
            windows = windows[(windows <= first_row) | (windows >= stop)]
        windows = windows[ragged.run_starts(windows // layout.rows)] if layout.rows else windows
        ends = np.append(windows[1:], store.schema.rows)[: len(windows)]
        inside = (ends > (start or 0)) & (windows < (store.schema.rows if end is None else end))
        return Grid(layout, windows[inside], ends[inside], slice(None))
    core = core_of(windows, rows, layout.width.shortest)
    first = windows[core][:1] if start is None else np.array([start])
    last = layout.width.shifted(windows[core][-1:], 1, layout.zone) if end is None else np.array([end])
    if len(first) and len(last) and wanted.width.shortest < layout.width.shortest:
        # Shorter windows start and stop with the rows.
        instants = layout.instants(store.rows())
        instants = instants[(instants >= first[0]) & (instants < last[0])]
        first = instants.min(keepdims=True) if start is None and len(instants) else first
        last = instants.max(keepdims=True) + 1 if end is None and len(instants) else last
    filled = windows[:0]
    if len(first) and len(last) and first[0] < last[0]:
        filled = wanted.width.starts(int(first[0]), int(last[0]) - 1, layout.zone)
    strays = np.concatenate(
        [windows[: core.start if start is None else 0], windows[core.stop :][: None if end is None else 0]]
    )
    strays = strays[
        (strays >= (times.NO_TIME if start is None else start))
        & (strays < (2**63 - 1 if end is None else end))
    ]
    starts = np.union1d(filled, wanted.width.floor(strays, layout.zone))
    offset = int(np.searchsorted(starts, filled[0])) if len(filled) else 0
    ends, newest = wanted.width.shifted(starts, 1, layout.zone), newest_window(store, layout)
    return Grid(wanted, starts, ends, slice(offset, offset + len(filled)), newest or 0)
