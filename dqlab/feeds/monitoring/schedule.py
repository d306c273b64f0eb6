"""The intervals, histories and delays in use, and the windows that they make."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.feeds.monitoring.events import Events
from dqlab.feeds.monitoring.options import MonitorOptions, cycle_of
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.times import DAY, HOUR, MINUTE

FIRST_STAMPS, _FEWEST_STAMPS, _SHORT_WAIT = 16, 4, 8 * DAY
_A_MONDAY = 4 * DAY
# By the usual step between stamps.
_LADDERS = (
    (20 * MINUTE, (5 * MINUTE, 30 * MINUTE, 3 * HOUR, DAY)),
    (12 * HOUR, (HOUR, 6 * HOUR, DAY)),
)
_ROUND_DELAYS = np.array([1, 5, 15, 30, 60, 120, 360, 720, 1440, 2880, 5760, 11520]) * MINUTE


@dataclass(frozen=True)
class Schedule:
    intervals: tuple[int, ...]
    histories: tuple[int, ...]
    delays: tuple[int, ...]

    @property
    def cycle(self) -> int:
        return cycle_of(self.histories)

    @property
    def windows_kept(self) -> int:
        return sum(self.histories[-1] // interval for interval in self.intervals)


def first_events(options: MonitorOptions, events: Events, origin: int, clock: int) -> Events | None:
    """Those that settle what is "auto", or None while more may come. Later events must have no say."""
    if options.intervals and (options.delays or options.arrival is None):
        return events.take(slice(0))
    new_stamps = _first_stamps(events.time)
    arrivals = events.arrival[new_stamps].tolist()
    if options.priors:
        deadline = origin + MINUTE
    elif len(arrivals) >= _FEWEST_STAMPS:
        # A quiet start or a stray early event, such as a folder's README, says nothing about the feed.
        deadline = max(origin + _SHORT_WAIT, arrivals[_FEWEST_STAMPS - 1] + _SHORT_WAIT // 2)
    else:
        return None
    if len(arrivals) == FIRST_STAMPS and arrivals[-1] < deadline:
        return events.take(slice(int(new_stamps[-1]) + 1))
    return events.take(slice(int(np.searchsorted(events.arrival, deadline)))) if clock >= deadline else None


def _first_stamps(stamps: np.ndarray) -> np.ndarray:
    """Their places. They are nearly always at the head of a long replay."""
    for head in (stamps[:10_000], stamps):
        if len(places := np.flatnonzero(~pd.Series(head).duplicated().to_numpy())) >= FIRST_STAMPS:
            break
    return places[:FIRST_STAMPS]


def schedule_for(options: MonitorOptions, first: Events) -> Schedule:
    intervals = options.intervals or _intervals(options, np.diff(np.unique(first.time)))
    unit = max(intervals[0], DAY)
    histories = options.histories or ((7 * DAY, 28 * DAY) if intervals[0] < DAY else (14 * unit, 112 * unit))
    delays = options.delays or ((0,) if options.arrival is None else _delays(first.arrival - first.time))
    return Schedule(intervals, histories, delays)


def _intervals(options: MonitorOptions, steps: np.ndarray) -> tuple[int, ...]:
    if cycle_of(options.histories) == HOUR:
        return MINUTE, 5 * MINUTE, 15 * MINUTE
    step = np.median(steps) if len(steps) and not options.priors else 0
    return next(
        (ladder for most, ladder in _LADDERS if step <= most), (HOUR, DAY) if step < 2 * DAY else (DAY,)
    )


def _delays(lags: np.ndarray) -> tuple[int, ...]:
    """The first covers the usual lag. The others give late data an hour, and six."""
    usual = np.quantile(lags, 0.75) if len(lags) else 0
    first = int(_ROUND_DELAYS.take(np.searchsorted(_ROUND_DELAYS, usual), mode="clip"))
    if first < HOUR:
        return first, HOUR, 6 * HOUR
    return first, 2 * first, max(4 * first, 6 * HOUR)


class CycleWindows(NamedTuple):
    """Those of one cycle. Cycle 0 is a Monday, if cycles are days."""

    number: int
    starts: np.ndarray
    ends: np.ndarray
    slots: np.ndarray


@functools.lru_cache(maxsize=512)
def windows_at(moment: int, cycle: int, interval: int, zone: str | None) -> CycleWindows:
    whole = Width(cycle)
    start = whole.floor(np.array([moment]), zone)
    end = whole.shifted(start, 1, zone)
    starts = Width(interval).starts(int(start[0]), int(end[0]) - 1, zone)
    wall = times.to_wall_clock(starts, zone) - _A_MONDAY
    # The hour that a clock shows twice is two cycles.
    number = (start[0] if cycle == HOUR else wall[0]) // cycle
    return CycleWindows(int(number), starts, np.append(starts[1:], end), wall % cycle // interval)
