"""The check of a batch's number of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments
from dqlab.validation.checks.base import Readings, argument, spelled_range
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.checks.seasonal import (
    Bounds,
    CalendarCheck,
    Seasons,
    bounds_of,
    checked_seasons,
    checked_trend,
    cut_ends,
    in_words,
)
from dqlab.validation.data.segments import Per, Segments
from dqlab.validation.rule import Rule, RuleOptions

_spelled = "{:,.0f}".format


@rule_function
def row_count(
    low: int | None = None,
    high: int | None = None,
    *,
    seasons: Mapping[str, Sequence[int | None]] | None = None,
    trend: Mapping[str, float] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """The batch has a number of rows within a range.

    Parameters
    ----------
    low, high
        The fewest and the most rows. One may be left out.
    seasons
        Other bounds for the windows of `per` that start at some times, as in `{"Sat-Sun": [80, 170]}`.
        A season names months, weekdays or hours, such as "Dec Mon-Fri 09:00-17:00". The first to fit counts.
    trend
        For a table that grows or shrinks: what all bounds are multiplied by on some dates, as in
        `{"2024-01-01": 0.5, "2024-06-01": 1}`. After the last, the trend may go on or turn back.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 2]})
    >>> rule = dqlab.rules.row_count(low=10)
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(RowCount, options, low=low, high=high, seasons=seasons, trend=trend)


@dataclass(frozen=True)
class RowCount(CalendarCheck):
    kind = "row_count"
    title = "Row count"
    suggests_per = True
    suits_pandera = True
    bounds_row_count = may_add_up = True
    is_band = False
    low: int | None = argument(arguments.optional_count, None)
    high: int | None = argument(arguments.optional_count, None)
    seasons: Seasons | None = argument(checked_seasons, None)
    trend: dict[str, float] | None = argument(checked_trend, None)

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    @property
    def needs_windows(self) -> bool:
        return bool(self.seasons or self.trend)

    def sentence(self) -> str:
        words = f"the row count must be {spelled_range(self.low, self.high, _spelled)}"
        words += in_words(self.seasons, _spelled)
        if not self.trend:
            return words
        first, *_, last = self.trend.values()
        return f"{words}, {'rising' if last > first else 'falling'} with its trend"

    def _bounds(self, parts: Segments, per: Per) -> Bounds:
        per = per if self.needs_windows else Per()
        low, high, seasons = bounds_of(parts, per, (self.low, self.high), self.seasons or {}, self.trend)
        if self.needs_windows and not parts.context.schema.rows and self.low:
            low = np.maximum(low, 1)  # An empty load has no time, so no season excuses it.
        return Bounds(np.ceil(low), np.floor(high), seasons)

    def readings_per(self, parts: Segments, fill: np.ndarray, per: Per) -> Readings:
        rows, (low, high, seasons) = parts.rows, self._bounds(parts, per)
        failing = (rows < low) | (rows > high)

        def told(at: int) -> str:
            words = f"the row count is {rows[at]:,}"
            if not (self.needs_windows and failing[at]):
                return words
            due = f"at least {low[at]:,.0f}" if rows[at] < low[at] else f"at most {high[at]:,.0f}"
            return f"{words}, and should be {due}" + (f" ({seasons[at]})" if seasons[at] else "")

        return Readings(rows >= 0, failing, rows, told, lambda at: (low[at], high[at]))

    def excused_if_cut_off(self, parts: Segments) -> bool | np.ndarray:
        return np.asarray(parts.rows <= self._bounds(parts, Per()).high)

    def excused_per(self, parts: Segments, per: Per) -> bool | np.ndarray:
        """With seasons, a thin first or last window is no excuse in itself."""
        excused, has_times = self.excused_if_cut_off(parts), parts.context.has(per.time)
        if not (self.needs_windows and isinstance(parts.spans.index, pd.DatetimeIndex) and has_times):
            return excused
        if not parts.can_read_rows:
            return excused
        begins_late, ends_early = cut_ends(parts.with_times(), per)
        return excused & np.where(parts.window_of(np.arange(parts.count)) == 0, begins_late, ends_early)
