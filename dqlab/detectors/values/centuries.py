"""Dates and years that are a century out, as happens when a year of two digits is completed."""

import numpy as np
import pandas as pd

from dqlab.baselines.tails import TailValues
from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.table import kinds
from dqlab.table.meanings import YEAR

_NANOSECONDS_A_YEAR = 365.2425 * 86_400e9
# Programs put a year of two digits between these.
_EARLIEST, _LATEST = 1900, 2069
# A gap is at least so many years, and as long a time beside it holds so many rows.
_SHORTEST_GAP, _ROWS_BESIDE = 3, 30
# A shorter gap sets apart only a few rows. Those that would lie among the others are at most a minority.
_LONG_GAP, _FEW, _MINORITY = 20, 0.05, 0.2
_MOST_GAPS = 20
# Fewer values beyond a long gap may be the early pioneers of a long history.
_SEVERAL = 5


def wrong_century(ordered: OrderedValues) -> WrongValues | None:
    if kinds.kind_of_family(ordered.family) == kinds.TIMESTAMP:
        start, length = 1970, _NANOSECONDS_A_YEAR
    elif ordered.family == kinds.NUMBER and ordered.column.meaning.name == YEAR:
        start, length = 0, 1
    else:
        return None
    if len(ordered.values) < 5 or float(ordered.values[-1]) - float(ordered.values[0]) < 60 * length:
        return None
    readings = []
    for side in (ordered.high, ordered.low):
        years = start + side.values.astype(float) / length
        gaps = np.flatnonzero(np.abs(np.diff(years)) >= _SHORTEST_GAP)[:_MOST_GAPS] + 1
        if count := max((count for count in gaps.tolist() if _fits(side, years, count)), default=0):
            readings.append((int(side.rows[:count].sum()), count, side))
    if not readings:
        return None
    rows, count, side = min(readings, key=lambda reading: reading[0])
    values = side.values[:count]
    sentence = (
        f"seems to be a century too {'late' if side.sign > 0 else 'early'} in {display.count(rows, 'row')}: "
        f"{ordered.listed(values)}. The other values run from {ordered.without(values).span()}."
    )
    found = ordered.beyond(ordered.column.finding(WARNING, "wrong_century", rows, sentence), side, count)
    if not start:
        return WrongValues(found, values, chances.WRONG_CENTURY, (values - 100 * side.sign).tolist())
    # Stamps move one by one, as a whole index of them may not fit into nanoseconds.
    century = pd.DateOffset(years=100 * side.sign)
    return WrongValues(
        found,
        values,
        chances.WRONG_CENTURY,
        [pd.Timestamp(stamp) - century for stamp in ordered.decoded(values)],
    )


def _fits(side: TailValues, years: np.ndarray, count: int) -> bool:
    """Whether the first values lie beyond an abrupt end of the others, and join them once they are moved."""
    moved, rest, gap = years[:count] - 100 * side.sign, years[count:], abs(years[count] - years[count - 1])
    share, (first, last) = side.rows[:count].sum() / side.rows.sum(), sorted([rest[0], rest[-1]])
    beside = side.rows[count:][np.abs(rest - rest[0]) <= gap].sum()
    if beside < max(
        _ROWS_BESIDE,
        3 * side.rows[:count][np.abs(years[:count] - years[count - 1]) <= gap].sum() * (gap < _LONG_GAP),
    ):
        return False
    inside = (first - 1 <= moved) & (moved <= last + 1)
    if (gap >= last - first or (gap >= _LONG_GAP and count >= _SEVERAL)) and inside.all() and share <= _FEW:
        return True
    # Otherwise they go on from the other end, where the program's hundred years began or ended.
    is_completed = (years[:count].min() >= 2000 if side.sign > 0 else years[:count].max() < 2000) and (
        min(years[:count].min(), moved.min()) >= _EARLIEST and max(years[:count].max(), moved.max()) < _LATEST
    )
    joins = side.sign * (rest[-1] - moved[0]) <= min(gap / 2, _SHORTEST_GAP)
    most = _FEW if gap < _LONG_GAP else _MINORITY if inside.sum() > count / 4 else 1
    return bool(is_completed and joins and share <= most and (count > 1 or gap >= _LONG_GAP))
