"""The tails of a column: the Pareto fit, extreme values, and Tukey's fences."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.summaries.counts import Counts, quantile_places
from dqlab.table import exact


@dataclass(frozen=True)
class _TailTuning:
    fewest_rows: int = 4
    # A gap is held against so many rows beneath it, and is extreme if they give it less than this chance.
    tail_rows: int = 50
    chance: float = 1e-3
    # At most this share of the rows is extreme, or `far_share` if they are many whole ranges away.
    tail_share: float = 0.02
    far_share: float = 0.2
    # A list of up to so many prices or durations often ends with a leap.
    few_values: int = 20
    # Tukey's "far out".
    fence_in_iqrs: float = 3


_TUNING = _TailTuning()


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

    def gap(self, outer: int, inner: int) -> float:
        """How far apart the values at two places are. A place beyond the innermost stands for that."""
        places = [min(outer, len(self.values) - 1), min(inner, len(self.values) - 1)]
        return float(self._replace(values=self.values[places]).heights()[0])


class TailFit(NamedTuple):
    """A Pareto tail, in which the scaled log-spacings are exponential (Rényi, 1953).

    `outer` counts the rows at or beyond each value, and `ratios` are of each distance to the next.
    """

    outer: np.ndarray
    ratios: np.ndarray
    spacings: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, rows: np.ndarray) -> "TailFit":
        """From positive distances in falling order, and the rows at each."""
        outer, ratios = np.cumsum(rows), distances[:-1] / distances[1:]
        return cls(outer, ratios, outer[:-1] * np.log(ratios))

    def tail_index(self, first: int = 0, last: int | None = None) -> float:
        """Hill's (1975) estimate of the tail index, from these values inwards. By default, from all."""
        last = len(self.spacings) - 1 if last is None else last
        rows = self.outer[last] - (self.outer[first - 1] if first else 0)
        return float(self.spacings[first : last + 1].sum() / rows)


class Extremes(NamedTuple):
    """The first `values` of a side are extreme. `is_sure` says that no ordinary column looks like this."""

    values: int = 0
    is_sure: bool = False


def fences(low: float, high: float) -> tuple[float, float]:
    """From the quartiles. Ordinary values cross them at a steady rate, which can be watched."""
    return low - _TUNING.fence_in_iqrs * (high - low), high + _TUNING.fence_in_iqrs * (high - low)


def sides(counts: Counts) -> tuple[TailValues, TailValues]:
    rows, unsure = np.diff(counts.at_most, prepend=0), np.flatnonzero(counts.gaps)
    low, high = (unsure[0], len(rows) - unsure[-1] - 2) if len(unsure) else (len(rows), len(rows))
    return TailValues(counts.values, rows, low, -1), TailValues(counts.values[::-1], rows[::-1], high, 1)


def extremes(side: TailValues) -> Extremes:
    if len(side.rows) < 3 or side.rows.sum() < _TUNING.fewest_rows:
        return Extremes()
    return max(_beyond_the_range(side), _beyond_the_tail(side))


def _beyond_the_range(side: TailValues) -> Extremes:
    """Values many times the whole range of the rest away. A few rows have no tail to go by."""
    total, innermost = side.rows.sum(), len(side.rows)
    least_ratio = 10 if total < 30 else 40
    # Each value has a row, so none that lies deeper can be found.
    if side.gap(0, innermost) < least_ratio * side.gap(int(_TUNING.far_share * total) + 1, innermost):
        return Extremes()
    heights, outer = side.heights(), np.cumsum(side.rows)[:-2]
    ranges = heights[:-2] / heights[1:-1]
    is_few = outer <= max(_TUNING.tail_share * total, 1)
    has_a_rest = np.arange(len(outer)) < len(heights) - 3
    found = np.flatnonzero(
        (ranges >= least_ratio) & (is_few | (has_a_rest & (outer <= _TUNING.far_share * total)))
    )
    return Extremes(int(found[-1]) + 1, bool(ranges[found[-1]] >= 40)) if len(found) else Extremes()


def _beyond_the_tail(side: TailValues) -> Extremes:
    """Values beyond a gap that a Pareto tail beneath them cannot explain. A lighter one could still less."""
    rows = side.rows.astype(np.float64)
    most_rows = max(_TUNING.tail_share * rows.sum(), 1 if rows.sum() < 20 else 3)
    # A value that fills half of the column, such as no rain, says nothing about the spread of the rest.
    ordinary = np.where(rows > rows.sum() / 2, 1, rows)
    far_quartile = int(quantile_places(ordinary, 0.75))
    far_quartile = min(max(far_quartile, 4), len(rows) - 1)
    if side.gap(0, far_quartile) < 2 * side.gap(min(int(most_rows), far_quartile), far_quartile):
        return Extremes()  # None of the outer values is twice as far out as the next.
    heights = side.heights()
    # Starting one step short of it keeps rounded values from having no distance at all.
    steps = -np.diff(heights[: far_quartile + 1])
    # Values that differ only in their last bit can have the same height.
    step = np.min(steps, where=steps > 0, initial=heights[0])
    distance = heights[: far_quartile + 1] - heights[far_quartile] + step
    outer, ratios, spacings = fit = TailFit.of(distance, rows[: far_quartile + 1])
    # Hill's estimator wants a tail, so it stops short of the quartile.
    deepest = max(min(side.certain - 1, max(far_quartile * 2 // 3, 2), len(spacings) - 1), 0)
    least_ratio = 2 if len(rows) > _TUNING.few_values else 6
    for last in reversed(np.flatnonzero((ratios[:deepest] >= least_ratio) & (outer[:deepest] <= most_rows))):
        end = min(int(np.searchsorted(outer, outer[last] + _TUNING.tail_rows)), deepest)
        tail_rows = outer[end] - outer[last]
        # Rows that tie have no spacing, and are no less a part of the tail.
        usual = fit.tail_index(last + 1, end) / np.sqrt(tail_rows / (end - last))
        if (1 + spacings[last] / (tail_rows * usual)) ** -tail_rows < _TUNING.chance / (last + 1) ** 2:
            return Extremes(int(last) + 1, bool(ratios[last] >= 10 and last < 3))
    return Extremes()
