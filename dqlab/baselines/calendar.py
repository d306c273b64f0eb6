"""Where windows lie in the day, the week and the year, and the names of stretches of those cycles."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MONTH_EDGES = ("month-end", "month-start")
MINUTES = 24 * 60
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)|24:00")


class Calendar(NamedTuple):
    """Of each window's start on the wall clock. January and Monday are 0, and `day` counts from 1970."""

    month: np.ndarray
    weekday: np.ndarray
    minute: np.ndarray
    day: np.ndarray

    @classmethod
    def of(cls, starts: pd.DatetimeIndex) -> "Calendar":
        wall = starts.tz_localize(None).as_unit("us").to_numpy()
        day, minute = np.divmod(wall.astype("M8[m]").astype(np.int64), MINUTES)
        return cls(wall.astype("M8[M]").astype(np.int64) % 12, (day + 3) % 7, minute, day)

    @property
    def edge(self) -> np.ndarray:
        """0 on a month's last day, 1 on its first, and 2 on any other."""
        date = self.day.astype(np.int64).astype("M8[D]")
        month = date.astype("M8[M]")
        return np.select([date + 1 == month + 1, date == month], [0, 1], 2)

    @property
    def moments(self) -> np.ndarray:
        """In days, with their fractions."""
        return np.asarray(self.day + self.minute / MINUTES)


class Stretch(NamedTuple):
    """A part of one of the `Calendar`'s cycles, from `start` up to `stop`. It may wrap round the end."""

    cycle: str
    start: int
    stop: int

    @classmethod
    def parse(cls, word: str) -> "Stretch":
        if word.lower() in MONTH_EDGES:
            return cls("edge", at := MONTH_EDGES.index(word.lower()), at + 1)
        ends = word.title().split("-")
        for cycle, names in (("month", MONTHS), ("weekday", WEEKDAYS)):
            if len(ends) <= 2 and all(end in names for end in ends):
                return cls(cycle, names.index(ends[0]), names.index(ends[-1]) + 1)
        if len(ends) == 2 and all(map(_CLOCK.fullmatch, ends)):
            return cls("minute", *(60 * int(end[:-3]) + int(end[-2:]) for end in ends))
        raise errors.BadValue(
            f"{word!r} names no season. Use months, weekdays or hours, as in 'Dec', 'Sat-Sun', "
            "'month-end' or 'Mon-Fri 09:00-17:00'."
        )

    def holds(self, calendar: Calendar) -> np.ndarray:
        places: np.ndarray = getattr(calendar, self.cycle)
        after, before = places >= self.start, places < self.stop
        return after & before if self.start < self.stop else after | before

    def __str__(self) -> str:
        if self.cycle == "minute":
            return "-".join(f"{end // 60:02}:{end % 60:02}" for end in (self.start, self.stop))
        if self.cycle == "edge":
            return MONTH_EDGES[self.start]
        names = MONTHS if self.cycle == "month" else WEEKDAYS
        return "-".join(dict.fromkeys((names[self.start], names[self.stop - 1])))


def in_season(name: str, calendar: Calendar) -> np.ndarray:
    """The windows that start in every stretch of a name such as "Dec Sat-Sun"."""
    return np.asarray(np.all([Stretch.parse(word).holds(calendar) for word in name.split() or [""]], axis=0))
