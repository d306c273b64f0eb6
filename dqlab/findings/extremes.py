"""Checks of a column's lowest and highest values: stand-ins for missing values, and extreme values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab import display
from dqlab.findings.evidence import Evidence
from dqlab.findings.finding import ERROR, WARNING, Finding, examples, share_of
from dqlab.metrics.definition import counts_of
from dqlab.state.counts import Counts
from dqlab.tables import exact, kinds

_NINES = [10**digits - 1 for digits in range(1, 11)]
_STAND_IN_NUMBERS = frozenset(
    {-1, *(-nines for nines in _NINES), *_NINES[1:], -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9}
    | {
        99.9,
        999.9,
        9999.9,
        -(2**15),
        2**15 - 1,
        2**16 - 1,
        -(2**31),
        2**31 - 1,
        2**32 - 1,
        -(2**63),
        2**63 - 1,
    }
)
_STAND_IN_DAYS = frozenset(
    {
        "0001-01-01",
        "1753-01-01",
        "1899-12-30",
        "1899-12-31",
        "1900-01-01",
        "1970-01-01",
        "2099-12-31",
        "9999-12-31",
    }
)
_FEWEST_ROWS, _TAIL_ROWS = 5, 50
_MOST_EXTREME_SHARE = 0.02
_CHANCE = 1e-3
_RATIO_TO_WARN, _RATIO_OF_ERROR, _SPREADS_BEYOND_DOUBT = 2, 10, 40


class Side(NamedTuple):
    """Entries from one end inwards. The first `certain` are known to be next to each other."""

    values: np.ndarray
    rows: np.ndarray
    certain: int
    sign: int

    def without(self, outer: int, inner: int) -> "Side":
        kept = slice(outer, len(self.values) - inner)
        return Side(self.values[kept], self.rows[kept], self.certain - outer, self.sign)

    def heights(self) -> np.ndarray:
        """How far each value lies outwards from the innermost."""
        innermost = self.values[-1:]
        return exact.rise(self.values, innermost) if self.sign > 0 else exact.rise(innermost, self.values)


def _sides(counts: Counts) -> tuple[Side, Side]:
    rows = np.diff(counts.at_most, prepend=0)
    unsure = np.flatnonzero(counts.gaps)
    low, high = (unsure[0], len(rows) - unsure[-1] - 2) if len(unsure) else (len(rows), len(rows))
    return Side(counts.values, rows, low, -1), Side(counts.values[::-1], rows[::-1], high, 1)


def range_ends(column: Evidence) -> Iterator[Finding]:
    if column.type.kind not in (kinds.NUMBER, kinds.TIMESTAMP, kinds.DURATION):
        return
    lane = column.summary.ordered
    low, high = _sides(counts_of(lane))

    def listed(side: Side, count: int) -> list[tuple[Any, int]]:
        values = (kinds.decode(lane.family, value, column.type.zone) for value in side.values[:count])
        return list(zip(values, side.rows[:count].tolist(), strict=True))

    stand_ins = []
    for _ in range(2):  # One at the far end can hide another's gap.
        for ends_first in (True, False):
            side = low if ends_first else high
            count = _stand_ins(side, lane.family)
            stand_ins += listed(side, count)
            cut = (count, 0) if ends_first else (0, count)
            low, high = low.without(*cut), high.without(*cut[::-1])
    if stand_ins:
        rows = sum(count for _, count in stand_ins)
        span = " to ".join(display.cell(listed(side, 1)[0][0]) for side in (low, high))
        sentence = (
            f"seems to have missing values in disguise, in {share_of(rows, column.rows)}: "
            f"{examples(stand_ins)}. The other values run from {span}."
        )
        yield column.finding(ERROR, "disguised_missing", rows, sentence)
    for side, word in ((high, "highest"), (low, "lowest")):
        count, ratio = _extremes(side)
        if count:
            *found, (following, _) = listed(side, count + 1)
            rows = sum(times for _, times in found)
            sentence = (
                f"has {display.count(rows, 'extreme value')}: {examples(found)}. "
                f"The next {word} is {display.cell(following)}."
            )
            yield column.finding(
                ERROR if ratio >= _RATIO_OF_ERROR else WARNING, "extreme_values", rows, sentence
            )


def _is_stand_in(value: Any, family: str) -> bool:
    if family == kinds.NUMBER:
        # Rounded, because a float32 holds -999.9 only roughly.
        return (round(value, 2) if isinstance(value, float) else value) in _STAND_IN_NUMBERS
    stamp = kinds.decode(family, value)
    return isinstance(stamp, pd.Timestamp) and str(stamp)[:10] in _STAND_IN_DAYS


def _stand_ins(side: Side, family: str) -> int:
    """How many of the outermost values are usual stand-ins that stand apart from the rest."""
    candidates = 0
    for value in side.values[: min(side.certain, len(side.values) - 1, 4)].tolist():
        if not _is_stand_in(value, family) or (family == kinds.NUMBER and value * side.sign < 0):
            break
        candidates += 1
    return next((count for count in range(candidates, 0, -1) if _stands_apart(side, count, family)), 0)


def _stands_apart(side: Side, count: int, family: str) -> bool:
    heights = side.heights()[count - 1 :]
    value, rows, others = side.values[count - 1], side.rows[count - 1], len(heights) - 1
    gap, spread = heights[0] - heights[1], heights[1]
    is_large = family != kinds.NUMBER or abs(value) >= 99
    nearest = slice(count, min(count + 10, max(side.certain, count + 1)))
    is_spike = rows >= 3 and rows >= 3 * np.median(side.rows[nearest]) and others >= 5
    if family == kinds.NUMBER and value < 0 <= side.values[count]:
        # The only negative number. -1 may just be the end of a scale such as -1, 0, 1.
        usual_step = np.median(-np.diff(heights[1:12])) if others > 1 else np.inf
        is_apart = others >= 4 and gap >= 2 * usual_step and side.rows[count:].sum() >= 20
        return bool(is_large or is_apart or (is_spike and rows >= 3 * side.rows[nearest].max()))
    if not is_large:
        return False
    if others >= 2 and gap >= (1 if rows > 1 and side.rows[count:].sum() >= 20 else 4) * spread:
        return True
    return bool(is_spike and gap >= 10 * np.median(-np.diff(heights[1:12])) and gap >= spread / 10)


def _extremes(side: Side) -> tuple[int, float]:
    """How many of the outermost values lie beyond a gap that the tail beneath cannot explain, and its ratio.

    In a Pareto tail the scaled log-spacings are exponential (Rényi, 1953), with a mean that Hill's (1975)
    estimator takes from the rows beneath the gap. Lighter tails make such gaps rarer still.
    """
    rows, heights = side.rows.astype(np.float64), side.heights()
    if len(rows) < 3 or rows.sum() < _FEWEST_ROWS:
        return 0, 0.0
    most_rows = max(_MOST_EXTREME_SHARE * rows.sum(), 1 if rows.sum() < 20 else 3)
    # A value that fills half of the column, such as no rain, says nothing about the spread of the rest.
    ordinary = np.where(rows > rows.sum() / 2, 1, rows)
    far_quartile = int(np.searchsorted(np.cumsum(ordinary), 0.75 * ordinary.sum()))
    far_quartile = min(max(far_quartile, 4), len(rows) - 1)
    # Starting one step short of it keeps rounded values from having no distance at all.
    step = np.min(-np.diff(heights[: far_quartile + 1]))
    distance = heights[: far_quartile + 1] - heights[far_quartile] + step
    outer = np.cumsum(rows[: far_quartile + 1])
    spacings = outer[:-1] * np.log(distance[:-1] / distance[1:])
    # Hill's estimator wants a tail, so it stops short of the quartile.
    deepest = min(side.certain - 1, max(far_quartile * 2 // 3, 2), len(spacings) - 1)
    ratios = distance[:-1] / distance[1:]
    for last in reversed(np.flatnonzero(ratios[:deepest] >= _RATIO_TO_WARN)):
        if outer[last] > most_rows:
            continue
        end = min(int(np.searchsorted(outer, outer[last] + _TAIL_ROWS)), deepest)
        tail_rows = outer[end] - outer[last]
        # Rows that tie have no spacing, and are no less a part of the tail.
        usual = spacings[last + 1 : end + 1].sum() / tail_rows
        usual /= np.sqrt(tail_rows / (end - last)) if end > last else 1
        chance = (1 + spacings[last] / (tail_rows * usual)) ** -tail_rows
        # A few rows say little about a tail, but then a gap can speak for itself.
        if chance < _CHANCE / (last + 1) ** 2 or heights[last] >= _SPREADS_BEYOND_DOUBT * heights[last + 1]:
            return int(last) + 1, float(ratios[last])
    return 0, 0.0
