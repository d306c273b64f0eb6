"""Value counts that can be thinned to a bounded size and still bound every rank.

Thinning drops values, and records only that their rows lie somewhere between two values that stay:
the lower one `opens` that many rows and the upper one `closes` them. Merging is then plain addition,
and the rank bounds are those of Greenwald and Khanna (2001). Text is ordered by its hash.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dqlab.summaries import ragged
from dqlab.table import exact

EXACT_VALUES = 100_000
_EXACT_VALUES_OVER_CELLS = 400_000
_FEWEST_POINTS, _MOST_POINTS = 128, 4096
# A quantile is off by at most half of a gap, so this keeps it within 1% of rank.
_WIDEST_GAP = 0.019
_NOTABLE_VALUES = 128


@dataclass(frozen=True)
class Counts:
    """Each cell's distinct values in rising order. `counts` are the occurrences that are certain."""

    bounds: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    labels: pa.Array | None = None
    opens: np.ndarray | None = None
    closes: np.ndarray | None = None

    @classmethod
    def single(cls, values: np.ndarray, counts: np.ndarray, labels: pa.Array | None = None) -> "Counts":
        return cls(np.array([0, len(values)]), values, counts, labels)

    @property
    def is_one_each(self) -> bool:
        """Whether each entry is known to be one row, so that its position is its rank."""
        return self.opens is None and ragged.is_ones(self.counts)

    @cached_property
    def at_most(self) -> np.ndarray:
        """The fewest rows that can be at or below each value, those of earlier cells included."""
        return np.cumsum(self.counts if self.closes is None else self.counts + self.closes)

    @cached_property
    def below(self) -> np.ndarray:
        """The most rows that can be below each value, those of earlier cells included."""
        if self.opens is None:
            return self.at_most - self.counts
        from_here = self.counts + self.opens
        return np.cumsum(from_here) - from_here

    @cached_property
    def row_bounds(self) -> np.ndarray:
        """Where each cell starts in `at_most` and `below`."""
        if self.is_one_each:
            return self.bounds
        return ragged.bounds_of(ragged.sums(self.counts, self.bounds) + self.dropped)

    @cached_property
    def dropped(self) -> np.ndarray:
        """Each cell's rows whose value is no longer known."""
        if self.opens is None:
            return np.zeros(len(self.bounds) - 1, dtype=np.int64)
        return ragged.sums(self.opens, self.bounds)

    @property
    def uncounted(self) -> np.ndarray:
        """How many more times than `counts` each value may occur."""
        return self.below + self.counts - self.at_most

    @property
    def gaps(self) -> np.ndarray:
        """The most rows that can lie between each value and the next."""
        return np.append(self.below[1:], self.row_bounds[-1]) - self.at_most

    def keep(self, kept: np.ndarray) -> "Counts":
        """Only the entries at these rising positions, which include each cell's first and last."""
        counts = self.counts[kept]
        at_most = kept + 1 if self.is_one_each else self.at_most[kept]
        below = at_most - counts if self.opens is None else self.below[kept]
        return Counts(
            np.searchsorted(kept, self.bounds),
            self.values[kept],
            counts,
            None if self.labels is None else self.labels.take(kept).cast(pa.large_string()),
            np.diff(below, append=self.row_bounds[-1]) - counts,
            np.diff(at_most, prepend=0) - counts,
        )

    def entries_at(self, ranks: np.ndarray) -> np.ndarray:
        """The entries that hold the rows with these ranks (from 0), or else the next that were kept."""
        return ranks if self.is_one_each else self.at_most.searchsorted(ranks, side="right")

    def order_statistics(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best guess at the values with these ranks (from 0), and bounds on the true ones."""
        highest = self.values[self.entries_at(ranks)]
        if self.opens is None:
            return highest, highest, highest
        lowest = self.values[np.searchsorted(self.below, ranks, side="right") - 1]
        guess = self.values[np.searchsorted(self.at_most + self.gaps / 2, ranks, side="right")]
        return guess, lowest, highest

    def rows_below(self, edges: np.ndarray, *, or_at: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and the most rows that can be below (or at) each edge, in a single cell."""
        values, edges = exact.same_dtype([self.values, edges])
        following = np.searchsorted(values, edges, side="right" if or_at else "left")
        return np.append(0, self.at_most)[following], np.append(self.below, self.row_bounds[-1])[following]


def quantile_places(counts: np.ndarray, shares: float | Sequence[float] | np.ndarray) -> np.ndarray:
    """For counts of rising values: the first entry at which each share of the rows is reached.

    >>> quantile_places(np.array([5, 1, 4]), [0.5, 0.55, 1])
    array([0, 1, 2])
    """
    at_most = np.cumsum(counts)
    return np.searchsorted(at_most, np.multiply(shares, at_most[-1:].sum()))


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
    kept = np.zeros(len(counts.values), dtype=bool)
    kept[ragged.ranges(counts.bounds[:-1][~crowded], ragged.sizes_of(counts.bounds)[~crowded])] = True
    kept[first] = kept[last] = True

    fresh = counts.dropped[crowded] == 0
    kept[_on_grid(counts, before[fresh], rows[fresh], widest[fresh] + 1)] = True
    if not fresh.all():
        kept[_longest_strides(counts, first[~fresh], last[~fresh], widest[~fresh])] = True
    if resolution.whole_column:
        # Findings look at the extremes and at the most frequent values.
        kept[:_NOTABLE_VALUES] = kept[-_NOTABLE_VALUES:] = True
        repeated = first[:0] if counts.is_one_each else np.flatnonzero(counts.counts > 1)
        kept[repeated[np.argsort(-counts.counts[repeated], kind="stable")[:_NOTABLE_VALUES]]] = True
    else:
        # The middle values keep a window's median exact.
        for rank in ((rows - 1) // 2, rows // 2):
            kept[counts.entries_at(before + rank)] = True
    return counts.keep(np.flatnonzero(kept))


def _on_grid(counts: Counts, before: np.ndarray, rows: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The entries that hold every `step`-th row of cells that are still exact."""
    lines = rows // step
    ranks = np.repeat(before, lines) + ragged.ranges(np.ones_like(lines), lines) * np.repeat(step, lines)
    return counts.entries_at(ranks - 1)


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
