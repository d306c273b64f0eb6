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
        keys = np.sort(cells.astype(np.int64) << 32 | ranks)
        return SortedCells(self.rising[keys & 0xFFFFFFFF], ragged.bounds_of(count))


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

        The k nearest values are neighbours, so the k-th distance is the least that any run of k reaches.
        """
        count, places = ragged.sizes_of(self.bounds), np.arange(len(self.values))
        signed, ends = self.values - np.repeat(medians, count), np.repeat(self.bounds[1:], count)

        def distance(rank: np.ndarray) -> np.ndarray:
            last = places + np.repeat(rank, count)
            reached = np.where(last < ends, np.maximum(-signed, signed.take(last, mode="clip")), np.inf)
            return ragged.reduce(np.minimum, reached, self.bounds)

        return np.asarray((distance((count - 1) // 2) + distance(count // 2)) / 2)
