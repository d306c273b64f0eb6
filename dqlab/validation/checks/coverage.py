"""The check that a load does not stop before its window ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.types import DurationLike
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.validation.arguments import checked_duration
from dqlab.validation.checks.base import Readings, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.checks.seasonal import CalendarCheck, cut_ends, instants_of
from dqlab.validation.data.context import ROWS_GONE, NotEvaluated
from dqlab.validation.data.segments import SMALL_BATCH, Per, Segments
from dqlab.validation.rule import Rule, RuleOptions

# A batch that spans less of a window is only a slice, which the row count tells.
_SLICE = 0.25


@rule_function
def reaches_end(
    last: DurationLike,
    min_share: float = 0.0,
    *,
    min_rows: int | None = None,
    offset: DurationLike | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """Each window of `per` has rows in its last stretch, so the load did not stop early.

    A load that also begins inside a window keeps other hours, so its last window is not held to this.

    Parameters
    ----------
    last
        The length of that stretch, such as "3h".
    min_share
        The least share of the window's rows that lie in it, from 0 to 1. There must be one row in any case.
    min_rows
        A window with fewer rows passes, since its last stretch may be empty by chance.
    offset
        How long after the end of a window its load ends, as when the stamps are in UTC and the days are not.

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=12, freq="h")})
    >>> rule = dqlab.rules.reaches_end("3h", per={"time": "at", "window": "1D"})
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(ReachesEnd, options, last=last, min_share=min_share, min_rows=min_rows, offset=offset)


@dataclass(frozen=True)
class ReachesEnd(CalendarCheck):
    kind = "reaches_end"
    title = "Rows until the end of each window"
    suggests_per = True
    is_band = False
    example: ClassVar[Mapping[str, object]] = {"last": "3h", "per": {"time": "at", "window": "1D"}}
    last: str = argument(checked_duration, hint="such as 3h")
    min_share: float = argument(arguments.optional_share, 0.0)
    min_rows: int | None = argument(arguments.optional_count, None)
    offset: str | None = argument(checked_duration, None)

    @property
    def _stretch(self) -> str:
        last = display.period(Width.parse(self.last).length)
        if self.offset is None:
            return f"the last {last}"
        return f"the last {last} of a load that ends {display.duration(Width.parse(self.offset).length)} late"

    def sentence(self) -> str:
        when = f", if there are {self.min_rows:,} or more" if self.min_rows else ""
        if not self.min_share:
            return f"some rows must be in {self._stretch}{when}"
        share = display.exact(round(100 * self.min_share, 10))
        return f"at least {share}% of the rows must be in {self._stretch}{when}"

    def readings_per(self, parts: Segments, fill: np.ndarray, per: Per) -> Readings:
        if parts.context.source is None:
            raise NotEvaluated(ROWS_GONE)
        if per.window is None or not parts.context.has(per.time):
            raise NotEvaluated(f"There is no column {per.time!r}.")
        (instants, zone), width = instants_of(parts, per), Width.parse(per.window)
        if Width.parse(self.last).shortest >= width.shortest:
            raise errors.BadValue(f"last ({self.last}) must be shorter than the window ({per.window}).")
        is_timed = instants != times.NO_TIME
        if not is_timed.any():
            raise NotEvaluated(f"No row has a time in {per.time}.")
        if isinstance(parts.spans.index, pd.DatetimeIndex):
            is_excused = np.zeros(len(parts.spans), dtype=bool)
            is_excused[-1], _ = cut_ends(parts, per)
            # With an offset, the stretch in the first window belongs to the load before.
            is_excused[0] |= self.offset is not None
        else:
            is_excused = np.array([np.ptp(instants[is_timed]) < _SLICE * width.shortest])
        offset = Width.parse(self.offset).shortest if self.offset else 0
        left = parts.context.shared(
            ("time left", parts, *per[:3], offset),
            lambda: time_left(instants[is_timed] - offset, width, zone),
        )
        is_late = is_timed.copy()
        is_late[is_timed] = left <= Width.parse(self.last).shortest
        late, rows = parts.tally(is_late), parts.tally(is_timed)
        shares = late / np.maximum(rows, 1)
        is_short = (late == 0) | ((shares < self.min_share) & (fill >= SMALL_BATCH))
        is_excused = np.append(is_excused, True)[parts.window_of(np.arange(parts.count))]

        is_few = rows < (self.min_rows or 0)

        def told(at: int) -> str:
            if is_short[at] and is_few[at]:
                return "there are too few rows to tell whether they stop early"
            if is_short[at] and is_excused[at]:
                return "the rows do not begin where a window does, so they need not end with one"
            if late[at]:
                return f"the share of the rows in {self._stretch} is {display.percent(shares[at])}"
            newest = instants[is_timed & (parts.of_row == at)].max(keepdims=True)
            return f"the rows stop at {display.cell(times.as_index(newest, zone)[0])}"

        return Readings(rows > 0, is_short & ~(is_excused | is_few), shares, told)


def time_left(instants: np.ndarray, width: Width, zone: str | None) -> np.ndarray:
    """From each time to the end of its window."""
    codes, stamps = pd.factorize(instants)
    places, starts = pd.factorize(width.floor(stamps, zone))
    return np.asarray((width.shifted(starts, 1, zone)[places] - stamps)[codes])
