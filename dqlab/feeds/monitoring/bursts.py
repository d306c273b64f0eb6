"""Deliveries of several events that come together, in windows that have an event near an edge."""

import numpy as np

from dqlab.feeds.monitoring.events import Events
from dqlab.state import ragged
from dqlab.tables.times import MINUTE, NO_TIME

EDGE_BURST = "edge burst"
GRACE = 15 * MINUTE
# The events of a burst are at most this far apart, and a burst takes no longer than the grace.
_TOGETHER = MINUTE
_MOST_UNEVEN = 1.5


def at_edges(
    events: Events, window: np.ndarray, bounds: np.ndarray, before: np.ndarray, has_pause: np.ndarray
) -> np.ndarray:
    """By group and window: its largest burst, or 0; infinite if an edge may cut through its only one.

    The events are in order of time. `before` is each group's latest earlier one. Only the groups that
    `has_pause` in some window are looked at.
    """
    found = np.zeros(has_pause.shape, np.float32)
    if not len(chosen := np.flatnonzero(np.asarray(has_pause.any(1))[events.group])):
        return found
    chosen = chosen[np.argsort(events.group[chosen], kind="stable")]
    group, time, window = events.group[chosen].astype(np.int64), events.time[chosen], window[chosen]
    earlier = np.where(ragged.run_starts(group), before[group], np.roll(time, 1))
    earlier = np.where(earlier == NO_TIME, bounds[0] - 2 * GRACE, earlier)
    cell = group * (len(bounds) - 1) + window
    firsts = np.flatnonzero(ragged.run_starts(cell) | (time - earlier > _TOGETHER))
    lasts = np.append(firsts[1:], len(time)) - 1
    sizes = np.where(time[lasts] - time[firsts] <= GRACE, lasts - firsts + 1, 0)

    opening = np.flatnonzero(ragged.run_starts(cell[firsts]))
    first, last = firsts[opening], np.append(firsts[opening][1:], len(time)) - 1
    start, end = bounds[window[first]], bounds[window[first] + 1]
    largest = np.maximum.reduceat(sizes, opening)
    nearest = np.minimum.reduce([start - earlier[first], time[first] - start, end - time[last]])
    is_cut = (time[first] - earlier[first] <= _TOGETHER) | (end - time[last] <= _TOGETHER)
    is_alone = largest == last - first + 1
    # Scheduled deliveries are of like size. Random traffic, too, has runs of events.
    largest *= np.diff(opening, append=len(firsts)) * largest <= _MOST_UNEVEN * (last - first + 1)
    found.put(cell[first], np.where(is_cut & is_alone & (largest > 0), np.inf, largest * (nearest <= GRACE)))
    return np.where(has_pause, found, 0)
