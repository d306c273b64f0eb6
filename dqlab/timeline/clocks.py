"""Columns that only tell the time, and so would seem to shift at every turn of the calendar."""

import numpy as np

from dqlab.metrics.frequencies import most_frequent
from dqlab.state import ragged
from dqlab.state.column import ColumnSummary
from dqlab.state.grid import Grid
from dqlab.tables import kinds
from dqlab.timeline.signal import typical


def tells_the_time(content: ColumnSummary, grid: Grid) -> bool:
    """A running number, a part of the date, or text that changes with the windows, such as a month's name."""
    lane, filled = content.ordered, content.present > 0
    if np.count_nonzero(filled) < 3:
        return False
    if lane.family != kinds.NUMBER or not lane.count.any():
        return _changes_in_turn(content, filled)
    assert lane.tally is not None
    low, high = lane.tally.low[filled].astype(float), lane.tally.high[filled].astype(float)
    if np.any(low % 1):
        return False
    if np.all(low[1:] > high[:-1]) and np.array_equal(lane.distinct[1], lane.count) and lane.count.max() > 1:
        return True
    if not grid.by_time:
        return False
    starts = grid.index[filled]
    parts = [
        starts.year,
        starts.quarter,
        starts.month,
        starts.isocalendar().week,
        starts.day,
        starts.day_of_year,
        starts.hour,
    ]
    parts += [
        starts.day_of_week,
        starts.day_of_week + 1,
        (starts.day_of_week + 1) % 7,
        starts.year - starts.year[0],
    ]
    # In another zone, a window holds two dates.
    matches = ((low == part) | (high == part) for part in (np.asarray(part, dtype=float) for part in parts))
    return bool(np.ptp(high) or low[0] == starts.year[0]) and any(match.mean() >= 0.9 for match in matches)


def _changes_in_turn(content: ColumnSummary, filled: np.ndarray) -> bool:
    lane = content.lanes.get(kinds.TEXT)
    if lane is None or lane.counts is None or not lane.count[filled].all() or lane.distinct[1].max() > 2:
        return False
    total = ColumnSummary.regroup([content], ragged.Regrouping(np.zeros(len(filled), dtype=np.int64), 1))
    return (
        most_frequent(total, 1, None)[0].rows < 0.4 * content.present.sum()
        and typical(lane.count[filled]) >= 5
    )
