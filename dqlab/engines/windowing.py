"""Choosing windows for rows that are seen only once: start with narrow ones, and widen them when need be."""

from dataclasses import dataclass, field

import numpy as np

from dqlab.common import errors
from dqlab.engines.accumulator import packed, unpacked
from dqlab.summaries import ragged
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import Summaries
from dqlab.summaries.windows import MOST_WINDOWS, Width, core_of
from dqlab.table import times

# How many rows, evenly spread, the automatic windows are chosen by.
SAMPLED_ROWS = 4096
_MOST_SAMPLED = 2**15
_MOST_RANGES = 500


@dataclass(frozen=True)
class TimeSample:
    """Every `stride`-th of the `seen` times, in the order of their rows."""

    micros: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    stride: int = 1
    seen: int = 0

    @classmethod
    def of(cls, micros: np.ndarray) -> "TimeSample":
        known = micros[micros != times.NO_TIME]
        return cls(known, 1, len(known))

    def merge(self, later: "TimeSample") -> "TimeSample":
        seen, stride = self.seen + later.seen, max(self.stride, later.stride)
        while seen > stride * _MOST_SAMPLED:
            stride *= 2
        first = -self.seen % stride // later.stride
        kept = [self.micros[:: stride // self.stride], later.micros[first :: stride // later.stride]]
        return TimeSample(np.concatenate(kept), stride, seen)

    @property
    def _evenly(self) -> np.ndarray:
        """The rows that DataQuality looks at when it has them all."""
        size = len(self.micros)
        return self.micros[np.linspace(0, size - 1, min(size, SAMPLED_ROWS)).astype(np.int64)]

    def suitable_width(self) -> Width:
        return Width.suited_to(self._evenly)

    def span(self, share: float = 1) -> int:
        """From the earliest to the latest time in the first `share` of the rows, without strays."""
        micros = self._evenly
        known, rows = np.unique(micros[: round(len(micros) * share)], return_counts=True)
        if len(known) < 2:
            return 0
        core = known[core_of(known, rows, float(np.median(np.diff(known))))]
        return int(core[-1]) - int(core[0])

    def check_count(self, layout: Layout) -> None:
        if layout.width is not None:
            layout.width.check_covers(self._evenly, layout.zone)


def range_step(rows: int) -> int:
    """With no time column: a power of ten, which divides the round size that the windows get in the end."""
    step = 1
    while step * _MOST_RANGES < rows:
        step *= 10
    return step


def check_range_count(rows: int, size: int) -> None:
    if (count := rows // size) > MOST_WINDOWS:
        raise errors.BadValue(
            f"window_rows={size} makes {count:,} windows, and the limit is {MOST_WINDOWS:,}. Use longer ones."
        )


def widened(summaries: Summaries, old: Layout, new: Layout) -> Summaries:
    """On wider windows, each of which holds whole old ones. It empties `summaries` as it goes."""
    found = {}
    for need in list(summaries):
        summary = summaries.pop(need)
        if need.scanner.layout == old:
            windows = new.windows_of(summary.cells.windows)
            need, summary = cell_need(new, need.columns), packed(unpacked(summary).rewindowed(windows))
        found[need] = summary
    return found


def in_ranges(summaries: Summaries, layout: Layout, size: int) -> Summaries:
    """Joins the ranges of rows that start within the same stretch of `size` rows."""
    whole: CellSummary | None = summaries.get(cell_need(layout))
    if whole is None:
        return summaries
    firsts = whole.cells.windows[ragged.run_starts(whole.cells.windows // size)]
    return {
        need: unpacked(summary).rewindowed(
            firsts[np.searchsorted(firsts, summary.cells.windows, side="right") - 1]
        )
        if need.scanner.layout == layout
        else summary
        for need, summary in summaries.items()
    }
