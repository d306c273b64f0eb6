"""The windows along a chart. A browser sees only their positions, so its own time zone cannot matter."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display

Ticks = tuple[tuple[int, str], ...]

_FEWEST_TICKS, _TICK_LETTERS = 4, 100
_CALENDAR = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d", "hour": "%m-%d %H:%M", "minute": "%H:%M"}


class Axis:
    """`starts` are times in the data's zone, or row numbers. A span is a range of positions."""

    def __init__(self, starts: pd.Index, window: str | None) -> None:
        self.starts = starts
        self.by_time = isinstance(starts, pd.DatetimeIndex)
        self.everything = range(len(starts))
        self._is_daily = window == "1D"
        self._pattern = "%Y-%m-%d"
        if self.by_time and (starts.hour.any() or starts.minute.any() or starts.second.any()):
            self._pattern += " %H:%M:%S" if starts.second.any() else " %H:%M"

    @property
    def title(self) -> str:
        if not self.by_time:
            return "row"
        return f"time ({self.starts.tz})" if self.starts.tz else "time"

    def span(self, start: Any, end: Any) -> range:
        return range(int(self.starts.searchsorted(start)), int(self.starts.searchsorted(end)))

    def bounds(self, span: range) -> tuple[Any, Any]:
        """A half-open range that overlaps these windows and no others, not even those still to come."""
        if span.stop < len(self.starts):
            return self.starts[span.start], self.starts[span.stop]
        return self.starts[span.start], self.starts[-1] + (pd.Timedelta(1, "us") if self.by_time else 1)

    def open_bounds(self, span: range) -> tuple[Any, Any]:
        """A range that covers these windows whole."""
        return self.starts[span.start], self.starts[span.stop] if span.stop < len(self.starts) else None

    def spelled(self, spans: list[range]) -> list[str]:
        """
        >>> Axis(pd.date_range("2013-02-08", periods=3), "1D").spelled([range(1), range(1, 3)])
        ['2013-02-08', '2013-02-09 to 2013-02-10']
        """
        firsts, lasts = (self.labels([span[end] for span in spans]) for end in (0, -1))
        return list(map(self._spelled, spans, firsts, lasts))

    def _spelled(self, span: range, first: str, last: str) -> str:
        if not self.by_time:
            if span.stop == len(self.starts):
                return f"rows from {first}"
            return f"rows {first} to {self.starts[span.stop] - 1:,}"
        if len(span) == 1:
            return first
        return (
            f"{first} to {last}" if self._is_daily else f"{display.count(len(span), 'window')} from {first}"
        )

    def labels(self, positions: list[int]) -> list[str]:
        starts = self.starts[positions]
        return list(starts.strftime(self._pattern)) if self.by_time else [f"{row:,}" for row in starts]

    def ticks(self, span: range, fewest: int = _FEWEST_TICKS) -> Ticks:
        """Where the largest unit of the calendar that gives enough ticks turns over."""
        places, pattern = np.array(span), self._pattern
        for unit, spelling in _CALENDAR.items() if self.by_time else ():
            values = np.asarray(getattr(self.starts, unit))
            turns = places[(values[places] != values[places - 1]) & (places > 0)]
            if len(turns) >= fewest:
                places, pattern = turns, spelling
                break
        last = self.starts[span[-1]]
        room = _TICK_LETTERS // (len(last.strftime(pattern) if self.by_time else f"{last:,}") + 2)
        kept = places[:: -(-len(places) // room)].tolist()
        labels = self.starts[kept].strftime(pattern) if self.by_time else self.labels(kept)
        return tuple(zip(kept, labels, strict=True))


def offsets(places: pd.Index, origin: Any) -> np.ndarray:
    """How far times lie from `origin` in microseconds, or row numbers in rows."""
    apart = places - origin
    return np.asarray(apart // pd.Timedelta(1, "us") if isinstance(places, pd.DatetimeIndex) else apart)


def runs(values: np.ndarray) -> Iterator[tuple[range, float]]:
    """Stretches of one value, but for those of NaN.

    >>> list(runs(np.array([0, 0, np.nan, 1])))
    [(range(0, 2), 0.0), (range(3, 4), 1.0)]
    """
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    for start, stop in pairwise(edges):
        if start < stop and not np.isnan(values[start]):
            yield range(start, stop), float(values[start])
