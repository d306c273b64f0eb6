"""How a column goes with the windows: whether it runs on, trends, or only tells the time."""

from functools import lru_cache

import numpy as np
import pandas as pd

from dqlab.meanings.sample import NumberSample, distinct_in
from dqlab.state.grid import Grid
from dqlab.summaries import ragged
from dqlab.summaries.column import ColumnSummary, all_into_one
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds, times
from dqlab.table.meanings import CALENDAR, Meaning

# The share of its steps that a column takes in one direction, so that a few late rows do no harm.
_STEPS_ONE_WAY = 0.95
_MOST_PROBED = 200
_MOST_SEASONS = 12
# A label that has changed seldom, and lasts longer than a quarter, is a version or the like and no calendar.
_MANY_TURNS, _LONGEST_TURN = 8, 100 * times.DAY
_PARTS = ("year", "years", "quarter", "month", "day", "yearday", "week", *["weekday"] * 3, "hour")


def tells_the_time(meaning: Meaning, content: ColumnSummary, grid: Grid) -> bool:
    """Whether it would seem to shift at every turn of the calendar, as a running number or a season does."""
    if meaning.is_given and (meaning.is_identifier or meaning.is_calendar or meaning.is_quantity):
        return not meaning.is_quantity
    lane, filled = content.ordered, content.present > 0
    if np.count_nonzero(filled) < 3:
        return False
    if lane.family != kinds.NUMBER or not lane.count.any():
        return _changes_in_turn(content, filled, grid) or _returns_yearly(content.lanes.get(kinds.TEXT), grid)
    assert lane.tally is not None
    if lane.withheld.any() or not meaning.is_whole:
        return False
    varies = np.ptp(lane.tally.high[filled].astype(float)) or lane.tally.low[filled][0] > 366
    return runs_on(content) or bool(varies and _agreeing_parts(content, grid)) or _returns_yearly(lane, grid)


def runs_on(content: ColumnSummary) -> bool:
    """Whether each window's values start where those of the one before end. One value each is a trend."""
    lane, filled = content.ordered, content.ordered.count > 0
    if lane.tally is None or lane.withheld.any() or filled.sum() < 3 or lane.distinct[1].max() < 2:
        return False
    low, high = lane.tally.low[filled], lane.tally.high[filled]
    follows = (low[1:] >= high[:-1]) & (high[1:] > high[:-1])
    if np.mean(follows) >= _STEPS_ONE_WAY:
        return True
    # A few wrong values spoil the extremes of many windows, but not their order.
    means = low.astype(float) + lane.tally.offset[filled]
    return bool(len(low) >= 8 and np.mean(follows) >= 0.6 and _is_one_way(means, 0.8))


def trends(content: ColumnSummary) -> bool:
    """Whether the windows' means only ever rise, or fall, and by far more than the spread within one."""
    lane, filled = content.ordered, content.ordered.count > 0
    assert lane.tally is not None
    means = (lane.tally.low.astype(float) + lane.tally.offset)[filled]
    if len(means) < 3 or not _is_one_way(means):
        return False
    spread = np.median(np.sqrt(lane.tally.m2[filled] / lane.count[filled]))
    return bool(abs(means[-1] - means[0]) > (2 if len(means) >= 8 else 5) * spread)


def _is_one_way(series: np.ndarray, share: float = _STEPS_ONE_WAY) -> bool:
    steps = np.diff(series)
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return max(rises, falls) >= max(share * (rises + falls), 1)


def may_be_calendar_part(sample: NumberSample) -> bool:
    """A part of a date takes each value in its range, and none seldom."""
    if sample.high <= 1 or not (sample.fits(0, 366) or sample.fits(*CALENDAR["year"])):
        return False
    seen = int(np.count_nonzero(ragged.run_starts(sample.core)))
    return seen >= 0.7 * (sample.high - sample.low + 1) and sample.distinct <= 1.1 * seen + 2


def calendar_part(content: ColumnSummary, grid: Grid) -> str | None:
    """The part of the windows' dates that a column repeats. Empty if it may be one, and None if it is not."""
    agreed, tally = _agreeing_parts(content, grid), content.ordered.tally
    is_steady = np.median(distinct_in(content)) <= 2 or np.count_nonzero(content.present) >= 3
    if tally is None or not agreed or not is_steady:
        return None
    low, high = (ends[content.ordered.count > 0] for ends in (tally.low, tally.high))
    if "years" in agreed or (low.min() == high.max() and "year" not in agreed):
        return ""
    widest = max(agreed, key=lambda part: CALENDAR[part][1])
    return widest if np.quantile(high, 0.9) <= CALENDAR[widest][1] else None


def _agreeing_parts(content: ColumnSummary, grid: Grid) -> list[str]:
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
    parts = _parts(starts.as_unit("us").asi8.tobytes(), 14 if is_short else 0)
    matches = (low == parts) | (high == parts)
    if is_short:  # Summer time moves the hour by one.
        matches, parts = matches[:, :-1] | matches[:, 1:], parts[:, :-1]
    # Every day starts at hour 0, which says nothing about a flag whose lowest value is 0.
    is_telling = (np.ptp(parts, axis=2) > 0) | (parts[:, :, 0] > 366) | (low.min() == high.max())
    agrees = ((matches.mean(axis=2) >= 0.9) & is_telling).any(axis=1)
    return [name for name, does in zip(_PARTS, agrees, strict=True) if does]


@lru_cache(maxsize=4)
def _parts(micros: bytes, most_hours: int) -> np.ndarray:
    """By part, then by the hours that the times are moved, then by time. Most columns ask for the same."""
    hours = np.arange(-most_hours, most_hours + 2 if most_hours else 1)
    moved = np.frombuffer(micros, np.int64) + hours[:, None] * times.HOUR
    at = pd.DatetimeIndex(moved.ravel().view("M8[us]"))
    weekday, years = at.day_of_week, at.year.to_numpy().reshape(moved.shape)
    dates = [at.year, (years - years[:, :1]).ravel(), at.quarter, at.month, at.day, at.day_of_year]
    parts = np.array([*dates, at.isocalendar().week, weekday, weekday + 1, (weekday + 1) % 7, at.hour], float)
    return parts.reshape(len(_PARTS), *moved.shape)


def _changes_in_turn(content: ColumnSummary, filled: np.ndarray, grid: Grid) -> bool:
    lane = content.lanes.get(kinds.TEXT)
    if lane is None or lane.counts is None or not lane.count[filled].all() or lane.distinct[1].max() > 2:
        return False
    turns = int(np.count_nonzero(np.diff(lane.counts.values[lane.counts.bounds[:-1][lane.count > 0]])))
    if grid.by_time and turns < _MANY_TURNS and np.ptp(grid.starts[filled]) > (turns + 1) * _LONGEST_TURN:
        return False
    total = ColumnSummary.regroup([content], all_into_one(len(filled))).lanes[kinds.TEXT].counts
    assert total is not None
    return bool(total.counts.max() < 0.4 * content.present.sum() and np.median(lane.count[filled]) >= 5)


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
