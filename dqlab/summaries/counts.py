"""Value counts that can be thinned to a bounded size and still bound every rank.

Thinning drops values, and records only that their rows lie somewhere between two values that stay:
the lower one `opens` that many rows and the upper one `closes` them. Merging is then plain addition,
and the rank bounds are those of Greenwald and Khanna (2001). Text is ordered by its hash.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dqlab.summaries import ragged
from dqlab.table import exact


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
        counts, below, at_most = self.counts[kept], self.below[kept], self.at_most[kept]
        return Counts(
            np.searchsorted(kept, self.bounds),
            self.values[kept],
            counts,
            None if self.labels is None else self.labels.take(kept),
            np.diff(below, append=self.row_bounds[-1]) - counts,
            np.diff(at_most, prepend=0) - counts,
        )

    def order_statistics(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best guess at the values with these ranks (from 0), and bounds on the true ones."""
        is_one_each = self.opens is None and ragged.is_ones(self.counts)
        highest = self.values[ranks if is_one_each else np.searchsorted(self.at_most, ranks, side="right")]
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
