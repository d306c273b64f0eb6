"""When counts stop being exact, and which values then stay."""

from dataclasses import dataclass

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts

EXACT_VALUES = 100_000
_EXACT_VALUES_OVER_CELLS = 400_000
_FEWEST_POINTS, _MOST_POINTS = 128, 4096
# A quantile is off by at most half of a gap, so this keeps it within 1% of rank.
_WIDEST_GAP = 0.019
_NOTABLE_VALUES = 128


@dataclass(frozen=True)
class Resolution:
    """A cell is exact up to `exact_values` distinct values, and keeps about `points` beyond that."""

    exact_values: int
    points: int
    whole_column: bool = False

    @classmethod
    def for_cells(cls, cells: int) -> "Resolution":
        """Windows or groups share one allowance, so that the fewer they are, the longer they stay exact."""
        share = _EXACT_VALUES_OVER_CELLS // max(cells, 1)
        points = min(max(share // 16, _FEWEST_POINTS), _MOST_POINTS)
        return cls(min(max(share, _FEWEST_POINTS), EXACT_VALUES), points)

    def crowded(self, counts: Counts) -> np.ndarray:
        sizes = ragged.sizes_of(counts.bounds)
        return sizes > np.where(counts.dropped > 0, 2 * self.points, self.exact_values)

    def widest_gaps(self, rows: np.ndarray) -> np.ndarray:
        # Gaps add up in a merge. A little more room at each doubling lets merged sketches shrink again.
        doublings = np.log2(np.maximum(rows / self.exact_values, 1))
        return (rows * np.minimum((1 + doublings / 16) / self.points, _WIDEST_GAP)).astype(np.int64)


WHOLE_COLUMN = Resolution(EXACT_VALUES, _MOST_POINTS, whole_column=True)


def thin(counts: Counts, resolution: Resolution, crowded: np.ndarray) -> Counts:
    first, last = counts.bounds[:-1][crowded], counts.bounds[1:][crowded] - 1
    before, rows = counts.row_bounds[:-1][crowded], ragged.sizes_of(counts.row_bounds)[crowded]
    widest = resolution.widest_gaps(rows)
    kept = np.repeat(~crowded, ragged.sizes_of(counts.bounds))
    kept[first] = kept[last] = True

    fresh = counts.dropped[crowded] == 0
    kept[_on_grid(counts, before[fresh], rows[fresh], widest[fresh] + 1)] = True
    kept[_longest_strides(counts, first[~fresh], last[~fresh], widest[~fresh])] = True
    if resolution.whole_column:
        # Findings look at the extremes and at the most frequent values.
        kept[:_NOTABLE_VALUES] = kept[-_NOTABLE_VALUES:] = True
        repeated = np.flatnonzero(counts.counts > 1)
        kept[repeated[np.argsort(-counts.counts[repeated], kind="stable")[:_NOTABLE_VALUES]]] = True
    else:
        # The middle values keep a window's median exact.
        for rank in ((rows - 1) // 2, rows // 2):
            kept[np.searchsorted(counts.at_most, before + rank, side="right")] = True
    return counts.keep(np.flatnonzero(kept))


def _on_grid(counts: Counts, before: np.ndarray, rows: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The entries that hold every `step`-th row of cells that are still exact."""
    lines = rows // step
    ranks = np.repeat(before, lines) + ragged.ranges(np.ones_like(lines), lines) * np.repeat(step, lines)
    return np.searchsorted(counts.at_most, ranks)


def _longest_strides(counts: Counts, first: np.ndarray, last: np.ndarray, widest: np.ndarray) -> np.ndarray:
    """The entries met by going from each cell's first to its last, as far each time as the gap allows."""
    sizes = last - first + 1
    entries, bounds = ragged.ranges(first, sizes), ragged.bounds_of(sizes)
    reach = counts.at_most[entries] + np.repeat(widest, sizes)
    farthest = np.searchsorted(counts.below, reach, side="right") - 1
    farthest = np.minimum(np.maximum(farthest, entries + 1), np.repeat(last, sizes))
    jump = np.arange(len(entries)) + farthest - entries
    met = np.zeros(len(entries), dtype=bool)
    met[bounds[:-1]] = True
    while not met[bounds[1:] - 1].all():
        met[jump[met]] = True
        jump = jump[jump]
    return entries[met]
