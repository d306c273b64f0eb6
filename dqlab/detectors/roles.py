"""What a column is for. Above all: whether its values must move as time goes by."""

import re
from dataclasses import dataclass

import numpy as np

from dqlab.anomalies.calendar_columns import calendar_parts
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.state.grid import Grid
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.ragged import Regrouping
from dqlab.table import exact, kinds
from dqlab.table.column import Column
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey

TIME, CALENDAR, RUNNING, IDENTIFIER, CONSTANT = "time", "calendar", "running", "identifier", "constant"
MEASURE, LABEL, OTHER = "measure", "label", "other"
_CALENDAR = {
    "year": (1000, 2200),
    "quarter": (1, 4),
    "month": (1, 12),
    "day": (1, 31),
    "yearday": (1, 366),
    "week": (0, 53),
    "weekday": (0, 7),
    "hour": (0, 24),
    "minute": (0, 59),
}
_RECENT_YEARS = (1900, 2100)
_SPELLINGS = {"yr": "year", "mnth": "month", "dow": "weekday", "dayofweek": "weekday", "hr": "hour"}
_OF_AN_ID = frozenset({"id", "key", "uuid", "guid", "pk", "index", "idx", "serial", "seq", "sku"})
_OF_A_STEP = frozenset({"batch", "date", "version", "run", "epoch", "timestamp", "ts", "period", "snapshot"})
# The share of its steps that a monotonic column takes in one direction, so that a few late rows do no harm.
_STEPS_TO_RUN = 0.95
# A running number may have a few repeats and some gaps. Fewer values than this are distinct by chance.
_DISTINCT, _WIDEST_SPAN, _FEWEST_NUMBERS = 0.99, 3, 10


@dataclass(frozen=True)
class Role:
    """What a column is for. `bounds` are those of its `part` of the calendar, whatever was seen."""

    name: str
    bounds: tuple[int, int] | None = None
    part: str = ""
    is_whole: bool = False


def words_of(key: ColumnKey) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(key.label)).lower())


def is_named_like_an_id(key: ColumnKey) -> bool:
    return bool(_OF_AN_ID.intersection(words_of(key)[-1:] + words_of(key)[:1]))


def is_named_like_a_step(key: ColumnKey) -> bool:
    return any(word in _OF_A_STEP or _SPELLINGS.get(word, word) in _CALENDAR for word in words_of(key))


def distinct_in(summary: ColumnSummary) -> np.ndarray:
    return (
        sum((lane.distinct[0] + lane.distinct[1]) // 2 for lane in summary.lanes.values()) + summary.rows * 0
    )


def is_running_number(summary: ColumnSummary) -> bool:
    """Whole numbers that nearly all differ and lie close together, as row numbers do in any order."""
    lane = summary.ordered
    if lane.tally is None or not lane.distinct[1][0] >= _DISTINCT * lane.count[0] >= _FEWEST_NUMBERS:
        return False
    return _is_whole(summary) and float(lane.tally.high[0]) - float(lane.tally.low[0]) < _WIDEST_SPAN * int(
        lane.count[0]
    )


def _is_whole(summary: ColumnSummary) -> bool:
    lane = summary.ordered
    assert lane.tally is not None
    seen = np.append(lane.tally.low, lane.tally.high) if lane.counts is None else lane.counts.values
    return bool(np.mean(seen % 1 == 0) == 1)


def role_of(column: ColumnEvidence, grid: Grid, by_window: ColumnSummary, values: Column | None) -> Role:
    """`by_window` has a cell for each window of `grid`, and one for the rest. `values` may be let go."""
    kind = ColumnType(column.type.families).kind  # A category is the kind of its values.
    if column.key == column.state.layout.time or kind == kinds.TIMESTAMP:
        return Role(TIME)
    if kind in (kinds.TEXT, kinds.BOOLEAN):
        return Role(LABEL)
    if kind == kinds.DURATION:
        return Role(MEASURE)
    if kind != kinds.NUMBER or not column.summary.ordered.count[0]:
        return Role(OTHER)
    role = _of_numbers(column, grid, by_window, values)
    return Role(LABEL) if column.type.categorical and role.name in (MEASURE, CONSTANT) else role


def _of_numbers(column: ColumnEvidence, grid: Grid, windows: ColumnSummary, values: Column | None) -> Role:
    key, tally, is_whole = column.key, column.summary.ordered.tally, _is_whole(column.summary)
    assert tally is not None
    low, high = tally.low[0], tally.high[0]
    inside = Regrouping(np.append(np.arange(len(grid)), -1), len(grid))
    windows = windows.regroup([windows.without_values()], inside)
    if is_whole and (role := _of_calendar(column, grid, windows)):
        return role
    if _is_monotonic(windows, values):
        return Role(RUNNING, is_whole=is_whole)
    if is_whole and (
        is_named_like_an_id(key)
        or is_running_number(column.summary)
        or max(-int(low), int(high)) > exact.LARGEST_SAFE
    ):
        return Role(IDENTIFIER, is_whole=True)
    if is_whole and _OF_A_STEP.intersection(words_of(key)[-1:]):
        return Role(RUNNING, is_whole=True)
    return Role(CONSTANT if low == high else MEASURE, is_whole=is_whole)


def _of_calendar(column: ColumnEvidence, grid: Grid, windows: ColumnSummary) -> Role | None:
    """The name counts if the values fit it. So does agreeing with the time column."""
    key, lane = column.key, column.summary.ordered
    counts, words = lane.counts, [_SPELLINGS.get(word, word) for word in words_of(key)]
    assert lane.tally is not None
    low, high = lane.tally.low[0], lane.tally.high[0]
    if counts is not None:
        # A few wrong values do not change what the column is.
        low, high = counts.order_statistics((lane.count * np.array([0.01, 0.99])).astype(np.int64))[0]
    named = "weekday" if {"day", "week"} <= set(words) else "yearday" if {"day", "year"} <= set(words) else ""
    named = named or (words[-1] if words and "per" not in words else "")
    agreed = calendar_parts(windows, grid)
    if named in _CALENDAR and _CALENDAR[named][0] <= low and high <= _CALENDAR[named][1]:
        is_of_the_day = named in ("hour", "minute") and np.median(distinct_in(windows)) > 5
        return Role(MEASURE if is_of_the_day else CALENDAR, _bounds(named, low), named, True)
    is_steady = np.median(distinct_in(windows)) <= 2 or np.count_nonzero(windows.present) >= 3
    if not agreed or not is_steady or "years" in agreed or (low == high and low <= 1):
        return Role(RUNNING, is_whole=True) if agreed == ["years"] and low != high else None
    if low == high and "year" not in agreed:
        return Role(RUNNING, is_whole=True)
    widest = max(agreed, key=lambda part: _CALENDAR[part][1])
    return Role(CALENDAR, _bounds(widest, low), widest, True) if high <= _CALENDAR[widest][1] else None


def _bounds(part: str, low: float) -> tuple[int, int]:
    return _RECENT_YEARS if part == "year" and low >= 1950 else _CALENDAR[part]


def _is_monotonic(windows: ColumnSummary, values: Column | None) -> bool:
    """Whether the column only ever rises, or falls: from window to window, or from row to row."""
    lane, filled = windows.ordered, windows.ordered.count > 0
    assert lane.tally is not None
    series = (lane.tally.low.astype(float) + lane.tally.offset)[filled]
    if len(series) >= 3 and _is_one_way(series):
        spread = np.median(np.sqrt(lane.tally.m2[filled] / lane.count[filled]))
        if abs(series[-1] - series[0]) > (2 if len(series) >= 8 else 5) * spread:
            return True
    if values is None:
        return False
    numbers, present = values.numbers(kinds.NUMBER)
    rows = numbers[present].astype(float)
    probed = rows[:: len(rows) // 1000 + 1]
    # A time of day also rises from row to row, but starts again every morning.
    return len(rows) >= 10 and len(np.unique(probed)) > 2 and _is_one_way(rows) and _is_one_way(probed, 0.98)


def _is_one_way(series: np.ndarray, share: float = _STEPS_TO_RUN) -> bool:
    steps = np.diff(series)
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return max(rises, falls) >= max(share * (rises + falls), 1)
