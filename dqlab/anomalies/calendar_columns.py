"""Columns that only tell the time, and so would seem to shift at every turn of the calendar."""

import numpy as np
import pandas as pd

from dqlab.anomalies.signal import typical
from dqlab.metrics.frequencies import most_frequent
from dqlab.state.grid import Grid
from dqlab.summaries import ragged
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds, times

_MOST_PROBED = 200
_MOST_SEASONS = 12
_PARTS = ("year", "years", "quarter", "month", "day", "yearday", "week", *["weekday"] * 3, "hour")


def tells_the_time(content: ColumnSummary, grid: Grid) -> bool:
    """A running number, a part of the date, a season, or text that changes with the windows."""
    lane, filled = content.ordered, content.present > 0
    if np.count_nonzero(filled) < 3:
        return False
    if lane.family != kinds.NUMBER or not lane.count.any():
        return _changes_in_turn(content, filled) or _returns_yearly(content.lanes.get(kinds.TEXT), grid)
    assert lane.tally is not None
    if lane.withheld.any():
        return False
    low, high = lane.tally.low[filled].astype(float), lane.tally.high[filled].astype(float)
    if np.any(low % 1):
        return False
    if np.all(low[1:] > high[:-1]) and np.array_equal(lane.distinct[1], lane.count) and lane.count.max() > 1:
        return True
    if (np.ptp(high) or low[0] > 366) and calendar_parts(content, grid):
        return True
    return _returns_yearly(lane, grid)


def calendar_parts(content: ColumnSummary, grid: Grid) -> list[str]:
    """The parts of the windows' dates that a column of whole numbers agrees with."""
    tally, filled = content.ordered.tally, content.ordered.count > 0
    if not grid.by_time or tally is None or content.withheld.any() or not filled.any():
        return []
    probed = np.flatnonzero(filled)[:: int(filled.sum()) // _MOST_PROBED | 1]
    starts = grid.index[probed].tz_localize(None)
    low, high = tally.low[probed].astype(float), tally.high[probed].astype(float)
    if low.min() < 0 or (high.max() > 366 and abs(low[0] - starts.year[0]) > 1):
        return []
    # The column may keep another zone's time. Then a day holds two dates, and an hour is another hour.
    is_short = grid.layout.width is not None and grid.layout.width.shortest < times.DAY
    agrees = np.zeros(len(_PARTS), dtype=bool)
    for hours in range(-14, 15) if is_short else (0,):
        # Summer time moves the hour by one.
        zones = [_parts(starts + pd.Timedelta(hours=hours + summer)) for summer in range(1 + is_short)]
        shares = np.any([(low == parts) | (high == parts) for parts in zones], axis=0).mean(axis=1)
        # Every day starts at hour 0, which says nothing about a flag whose lowest value is 0.
        is_telling = (np.ptp(zones[0], axis=1) > 0) | (zones[0][:, 0] > 366) | (low.min() == high.max())
        agrees |= (shares >= 0.9) & is_telling
    return [name for name, does in zip(_PARTS, agrees, strict=True) if does]


def _parts(times: pd.DatetimeIndex) -> np.ndarray:
    weekday = times.day_of_week
    dates = [times.year, times.year - times.year[0], times.quarter, times.month, times.day, times.day_of_year]
    return np.array(
        [*dates, times.isocalendar().week, weekday, weekday + 1, (weekday + 1) % 7, times.hour], float
    )


def _changes_in_turn(content: ColumnSummary, filled: np.ndarray) -> bool:
    lane = content.lanes.get(kinds.TEXT)
    if lane is None or lane.counts is None or not lane.count[filled].all() or lane.distinct[1].max() > 2:
        return False
    total = ColumnSummary.regroup([content], ragged.Regrouping(np.zeros(len(filled), dtype=np.int64), 1))
    return (
        most_frequent(total, 1, None)[0].rows < 0.4 * content.present.sum()
        and typical(lane.count[filled]) >= 5
    )


def _returns_yearly(lane: TypedSummary | None, grid: Grid) -> bool:
    """A few values that take turns as they did a year before, such as seasons or fiscal quarters."""
    if not grid.by_time or lane is None or lane.counts is None or lane.distinct[1].max() > 2:
        return False
    filled = ragged.sizes_of(lane.counts.bounds) > 0
    codes, seen = pd.factorize(lane.counts.values[lane.counts.bounds[:-1][filled]])
    starts = grid.starts[filled]
    if not 2 <= len(seen) <= _MOST_SEASONS:
        return False
    earlier = np.searchsorted(starts, starts - 365 * times.DAY, side="right") - 1
    now, then = codes[earlier >= 0], codes[earlier[earlier >= 0]]
    # A turn may come a window early or late, but a value that is seldom left says nothing of the year.
    turns = int(np.count_nonzero(np.diff(now)))
    if not 2 <= turns <= len(now) / 3 or np.bincount(now).max() > 0.7 * len(now):
        return False
    return int(np.count_nonzero(now != then)) <= min(max(turns, 0.02 * len(now)), 0.1 * len(now))
