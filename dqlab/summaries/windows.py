"""Windows of time, anchored on the wall clock of a zone, and where the data really starts and ends."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets

from dqlab.common import display, errors
from dqlab.table import times
from dqlab.table.times import DAY, HOUR, MINUTE

_STRAY_STEPS, _STRAY_SHARE = 20, 0.02
_FEWEST_TO_TRUST = 3
_OFFSET_UNITS = {"years": "YS", "months": "MS", "weeks": "W"}
_MONTHS = {"M": 1, "Q": 3, "Y": 12}
MOST_WINDOWS = 200_000


def core_of(moments: np.ndarray, rows: np.ndarray, step: float) -> slice:
    """Rising times without the strays: what lies at either end, further from the rest than it spans.

    Strays are a few rows, or a minority on one or two stand-in dates.
    """
    gaps, before, total = np.diff(moments), np.cumsum(rows), rows.sum()
    wide = np.flatnonzero(gaps > _STRAY_STEPS * step)
    few = max(_STRAY_SHARE * total, 1 if total > 2 else 0)

    def are_strays(outer_rows: np.ndarray, outer_moments: np.ndarray) -> np.ndarray:
        return np.asarray(
            (outer_rows <= few) | ((outer_moments <= 2) & (outer_rows < total / 2) & (len(moments) > 6))
        )

    early = wide[are_strays(before[wide], wide + 1)]
    late = wide[are_strays(total - before[wide], len(moments) - wide - 1)]
    if len(early) or len(late):
        span = moments[late[0] if len(late) else -1] - moments[early[-1] + 1 if len(early) else 0]
        early, late = early[gaps[early] > span], late[gaps[late] > span]
    return slice(int(early[-1]) + 1 if len(early) else 0, int(late[0]) + 1 if len(late) else len(moments))


def newest_of(windows: np.ndarray, rows: np.ndarray, step: float) -> int:
    """The window that ages and retention count back from. A mistyped stamp must not make all the rest old.

    So future windows do not count, nor those after a gap, until they are several or have many rows.
    """
    is_past = windows <= (pd.Timestamp.now("UTC") + pd.Timedelta(days=1)).value // 1000
    if is_past.any():
        windows, rows = windows[is_past], rows[is_past]
    core = core_of(windows, rows, step)
    windows, rows, stop = windows[core], rows[core], core.stop - core.start
    gaps, fair = np.diff(windows), max(float(np.median(rows)) / 2, _FEWEST_TO_TRUST)
    for start in reversed(
        np.flatnonzero(gaps > 3.5 * (np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else step)) + 1
    ):
        if len(windows) - start >= _FEWEST_TO_TRUST or rows[start:stop].sum() >= fair:
            break
        stop = start
    return int(windows[stop - 1])


_UNITS = {"D": DAY, "h": HOUR, "min": MINUTE, "s": 10**6, "ms": 1000, "us": 1}
_FIRST_MONDAY = 4 * DAY
_CALENDAR = re.compile(
    r"(\d*)(?:(M)[SE]?|(Q)(?:S(?:-JAN|-APR)?|E?(?:-DEC|-MAR)?)|(Y)(?:S(?:-JAN)?|E?(?:-DEC)?))"
)
_WEEKS = re.compile(r"(\d*)W(?:-SUN|-MON)?")


@dataclass(frozen=True)
class Width:
    """A number of microseconds, or of calendar months."""

    micros: int = 0
    months: int = 0

    @classmethod
    def parse(cls, given: Any, name: str = "window") -> "Width":
        spelled = given.freqstr if isinstance(given, offsets.BaseOffset) else given
        if type(given) is pd.DateOffset and len(given.kwds) == 1:
            [(unit, amount)] = given.kwds.items()
            spelled = f"{amount * given.n}{_OFFSET_UNITS.get(unit, unit)}"
        width = cls()
        if isinstance(spelled, str) and (match := _CALENDAR.fullmatch(spelled)):
            width = cls(months=int(match[1] or 1) * _MONTHS[match[2] or match[3] or match[4]])
        elif isinstance(spelled, str) and (match := _WEEKS.fullmatch(spelled)):
            width = cls(int(match[1] or 1) * 7 * DAY)
        elif isinstance(spelled, dt.timedelta | np.timedelta64 | str) and not str(spelled).isdigit():
            width = cls(_length(f"1{spelled}" if str(spelled).isalpha() else spelled))
        if width.micros <= 0 and width.months <= 0:
            raise errors.BadValue(
                f"{name}={given!r} is not a length of time. Use one like '15min', '1h', '1D', '1W' or '1MS'."
            )
        return width

    @classmethod
    def suited_to(cls, micros: np.ndarray) -> "Width":
        """Days if they suit at all, because states with the same windows can merge."""
        known, rows = np.unique(micros[micros != times.NO_TIME], return_counts=True)
        if len(known) >= 2:
            known = known[core_of(known, rows, float(np.median(np.diff(known))))]
        if len(known) < 2:
            return cls(DAY)
        span = int(known[-1]) - int(known[0])
        step = np.median(np.diff(known))
        narrowest = cls.for_span(span)
        if narrowest.months or (step >= 28 * DAY and len(known) > 12):
            return cls(months=12 if step >= 365 * DAY else 1)
        return cls(max(narrowest.micros, DAY if step >= 12 * HOUR else HOUR if step >= 30 * MINUTE else 0))

    @classmethod
    def for_span(cls, span: int) -> "Width":
        """The narrowest that suits times which lie so far apart, however dense they are."""
        if span >= 30 * 365 * DAY:
            return cls(months=1)
        return cls(DAY if span >= 3 * DAY else HOUR if span >= 3 * HOUR else MINUTE)

    def __str__(self) -> str:
        if self.months:
            return f"{self.months // 12}YS" if self.months % 12 == 0 else f"{self.months}MS"
        return next(
            f"{self.micros // size}{unit}" for unit, size in _UNITS.items() if self.micros % size == 0
        )

    @property
    def length(self) -> pd.Timedelta | pd.DateOffset:
        return pd.DateOffset(months=self.months) if self.months else pd.Timedelta(self.micros, "us")

    def floor(self, micros: np.ndarray, zone: str | None) -> np.ndarray:
        """The start of each time's window."""
        wall = times.to_wall_clock(micros, zone)
        if self._is_part_of_hour:
            # The hour that the clock shows twice is two windows.
            return micros - wall % self.micros
        return times.from_wall_clock(self._floor_on_wall(wall), zone)

    def starts(self, first: int, last: int, zone: str | None) -> np.ndarray:
        """The start of every window from the one that holds `first` to the one that holds `last`."""
        self.check_count(first, last, zone)
        # Probes closer together than the shortest that a clock change can make a window.
        step = self.micros if self._is_part_of_hour else self.shortest // 4
        probes = np.append(np.arange(first, last, max(step, 1)), last)
        return np.unique(self.floor(probes, zone))

    def check_count(self, first: int, last: int, zone: str | None) -> None:
        if (count := (last - first) // self.shortest) > MOST_WINDOWS:
            span = " to ".join(map(display.cell, times.as_index(np.array([first, last]), zone)))
            raise errors.BadValue(
                f"From {span} there are {count:,} windows of {self}, and the limit is {MOST_WINDOWS:,}. "
                "Use longer windows, or a shorter range of time."
            )

    def check_covers(self, micros: np.ndarray, zone: str | None) -> None:
        known, rows = np.unique(micros[micros != times.NO_TIME], return_counts=True)
        if len(core := known[core_of(known, rows, self.shortest)]):
            self.check_count(int(core[0]), int(core[-1]), zone)

    def moved(self, micros: np.ndarray, steps: int, zone: str | None) -> np.ndarray:
        """Times moved by so many widths, on the wall clock unless the width is a part of an hour."""
        if self._is_part_of_hour:
            return micros + steps * self.micros
        return times.from_wall_clock(self._moved_on_wall(times.to_wall_clock(micros, zone), steps), zone)

    def shifted(self, starts: np.ndarray, steps: int, zone: str | None) -> np.ndarray:
        """The start of the window that is so many after each of these."""
        if self._is_part_of_hour:
            return self.moved(starts, steps, zone)
        # A start that a clock change skipped is not on the grid.
        wall = self._floor_on_wall(times.to_wall_clock(starts, zone))
        return times.from_wall_clock(self._moved_on_wall(wall, steps), zone)

    def _moved_on_wall(self, wall: np.ndarray, steps: int) -> np.ndarray:
        if self.micros:
            return wall + steps * self.micros
        return (times.as_index(wall, None) + pd.DateOffset(months=steps * self.months)).asi8

    @property
    def shortest(self) -> int:
        return self.micros or self.months * 28 * DAY

    @property
    def _is_part_of_hour(self) -> bool:
        return bool(self.micros) and HOUR % self.micros == 0

    def _floor_on_wall(self, wall: np.ndarray) -> np.ndarray:
        if self.micros:
            return wall - (wall - _FIRST_MONDAY) % self.micros
        months = wall.view("M8[us]").astype("M8[M]").view(np.int64)
        return (months - months % self.months).view("M8[M]").astype("M8[us]").view(np.int64)


@lru_cache(maxsize=64, typed=True)
def _length(spelled: object) -> int:
    if isinstance(spelled, str):
        # Spellings that pandas once took.
        spelled = re.sub(r"(?<=\d)[dHS]$", lambda unit: unit[0].swapcase(), spelled)
    try:
        return int(pd.Timedelta(spelled) // pd.Timedelta(microseconds=1))
    except (ValueError, OverflowError):
        return 0
