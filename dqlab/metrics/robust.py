"""Figures that a few wild values do not move, for many cells at once."""

from typing import NamedTuple

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds


class RankedValues(NamedTuple):
    """Values are ranked once, and can then be sorted into cells in many ways at little cost.

    >>> ranking = RankedValues.of(np.array([5.0, 2, 90, 1, 2]))
    >>> cells = ranking.in_cells(ranking.ranks, np.zeros(5, int), np.array([5]))
    >>> cells.trimmed_mean(0.2), cells.median_deviation(np.array([2.0]))
    (array([3.]), array([1.]))
    """

    rising: np.ndarray
    ranks: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "RankedValues":
        # NaN would make the sort much slower.
        order, ranks = np.argsort(np.fmin(values, np.inf)), np.empty(len(values), np.int64)
        ranks[order] = np.arange(len(values))
        return cls(values[order], ranks)

    def in_cells(self, ranks: np.ndarray, cells: np.ndarray, count: np.ndarray) -> "SortedCells":
        """Each of these ranks goes to its cell. `count` has the cells' sizes."""
        keys = np.left_shift(cells, 32, dtype=np.int64)
        keys |= ranks
        keys.sort()
        keys &= 0xFFFFFFFF
        return SortedCells(self.rising.take(keys), ragged.bounds_of(count))


class SortedCells(NamedTuple):
    values: np.ndarray
    bounds: np.ndarray

    @property
    def lane(self) -> TypedSummary:
        return TypedSummary(kinds.NUMBER, Counts(self.bounds, self.values, ragged.ones(len(self.values))))

    def trimmed_mean(self, share: float) -> np.ndarray:
        """Without that share of the values at each end, rounded down as SciPy does."""
        count = ragged.sizes_of(self.bounds)
        cut = (share * count).astype(np.int64)
        edges = np.stack([self.bounds[:-1] + cut, self.bounds[1:] - cut], 1).ravel()
        sums = np.add.reduceat(np.append(self.values, 0), edges)[::2]
        return np.asarray(sums / np.maximum(count - 2 * cut, 1))

    def median_deviation(self, medians: np.ndarray) -> np.ndarray:
        """The median distance from the median, not scaled.

        The k nearest values are neighbours. Their run starts after each value that is further from the median
        than the one k places on, and the next nearest lies just beside it.
        """
        count, first, stop = ragged.sizes_of(self.bounds), self.bounds[:-1], self.bounds[1:]
        signed, k = self.values - np.repeat(medians, count), (count + 1) // 2
        ahead = np.arange(len(signed)) + np.repeat(k, count)
        is_passed = (signed + signed.take(ahead, mode="clip") < 0) & (ahead < np.repeat(stop, count))
        start = first + np.diff(np.searchsorted(np.flatnonzero(is_passed), self.bounds))

        def distance(places: np.ndarray) -> np.ndarray:
            return np.asarray(np.abs(signed.take(places, mode="clip")))

        kth = np.maximum(distance(start), distance(start + k - 1))
        below = np.where(start > first, distance(start - 1), np.inf)
        following = np.minimum(below, np.where(start + k < stop, distance(start + k), np.inf))
        return np.where(count & 1, kth, (kth + following) / 2)
