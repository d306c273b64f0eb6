"""Where a column's ordinary values end."""

from typing import NamedTuple

import numpy as np

from dqlab.summaries.counts import Counts
from dqlab.table import exact

_FEWEST_ROWS, _TAIL_ROWS, _FEW_VALUES = 4, 50, 10
_TAIL_SHARE, _BEYOND_DOUBT_SHARE = 0.02, 0.2
_CHANCE = 1e-3


class TailValues(NamedTuple):
    """A column's values from one end inwards. The first `certain` are known to be next to each other."""

    values: np.ndarray
    rows: np.ndarray
    certain: int
    sign: int

    def without(self, unwanted: np.ndarray) -> "TailValues":
        kept = ~np.isin(self.values, unwanted)
        return TailValues(self.values[kept], self.rows[kept], int(kept[: self.certain].sum()), self.sign)

    def heights(self) -> np.ndarray:
        """How far each value lies outwards from the innermost."""
        innermost = self.values[-1:]
        return exact.rise(self.values, innermost) if self.sign > 0 else exact.rise(innermost, self.values)


class Extremes(NamedTuple):
    """The first `values` of a side are extreme. `is_sure` says that no ordinary column looks like this."""

    values: int = 0
    is_sure: bool = False


def sides(counts: Counts) -> tuple[TailValues, TailValues]:
    rows, unsure = np.diff(counts.at_most, prepend=0), np.flatnonzero(counts.gaps)
    low, high = (unsure[0], len(rows) - unsure[-1] - 2) if len(unsure) else (len(rows), len(rows))
    return TailValues(counts.values, rows, low, -1), TailValues(counts.values[::-1], rows[::-1], high, 1)


def extremes(side: TailValues) -> Extremes:
    if len(side.rows) < 3 or side.rows.sum() < _FEWEST_ROWS:
        return Extremes()
    return max(_beyond_doubt(side), _beyond_the_tail(side))


def _beyond_doubt(side: TailValues) -> Extremes:
    """Values many times the whole range of the rest away. A few rows have no tail to go by."""
    heights, outer, total = side.heights(), np.cumsum(side.rows)[:-2], side.rows.sum()
    ranges = heights[:-2] / heights[1:-1]
    is_few = outer <= max(_TAIL_SHARE * total, 1)
    has_a_rest = np.arange(len(outer)) < len(heights) - 3
    found = np.flatnonzero(
        (ranges >= (10 if total < 30 else 40))
        & (is_few | (has_a_rest & (outer <= _BEYOND_DOUBT_SHARE * total)))
    )
    return Extremes(int(found[-1]) + 1, bool(ranges[found[-1]] >= 40)) if len(found) else Extremes()


def _beyond_the_tail(side: TailValues) -> Extremes:
    """Values beyond a gap that the tail beneath them cannot explain.

    In a Pareto tail the scaled log-spacings are exponential (Rényi, 1953), with a mean that Hill's (1975)
    estimator takes from the rows beneath the gap. Lighter tails make such gaps rarer still.
    """
    rows, heights = side.rows.astype(np.float64), side.heights()
    most_rows = max(_TAIL_SHARE * rows.sum(), 1 if rows.sum() < 20 else 3)
    # A value that fills half of the column, such as no rain, says nothing about the spread of the rest.
    ordinary = np.where(rows > rows.sum() / 2, 1, rows)
    far_quartile = int(np.searchsorted(np.cumsum(ordinary), 0.75 * ordinary.sum()))
    far_quartile = min(max(far_quartile, 4), len(rows) - 1)
    # Starting one step short of it keeps rounded values from having no distance at all.
    steps = -np.diff(heights[: far_quartile + 1])
    # Values that differ only in their last bit can have the same height.
    step = np.min(steps, where=steps > 0, initial=heights[0])
    distance = heights[: far_quartile + 1] - heights[far_quartile] + step
    outer, ratios = np.cumsum(rows[: far_quartile + 1]), distance[:-1] / distance[1:]
    spacings = outer[:-1] * np.log(ratios)
    # Hill's estimator wants a tail, so it stops short of the quartile.
    deepest = max(min(side.certain - 1, max(far_quartile * 2 // 3, 2), len(spacings) - 1), 0)
    # A list of a few prices or durations often ends with a leap.
    least_ratio = 2 if len(rows) > 2 * _FEW_VALUES else 6
    for last in reversed(np.flatnonzero((ratios[:deepest] >= least_ratio) & (outer[:deepest] <= most_rows))):
        end = min(int(np.searchsorted(outer, outer[last] + _TAIL_ROWS)), deepest)
        tail_rows = outer[end] - outer[last]
        # Rows that tie have no spacing, and are no less a part of the tail.
        usual = spacings[last + 1 : end + 1].sum() / tail_rows / np.sqrt(tail_rows / (end - last))
        if (1 + spacings[last] / (tail_rows * usual)) ** -tail_rows < _CHANCE / (last + 1) ** 2:
            return Extremes(int(last) + 1, bool(ratios[last] >= 10 and last < 3))
    return Extremes()
