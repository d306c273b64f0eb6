"""What the checks share that depend on when a batch is: its place in the calendar, and bounds by season."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dqlab.baselines.calendar import Calendar, in_season
from dqlab.baselines.pattern import Trend
from dqlab.common import arguments, errors
from dqlab.common.arguments import Bound
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.validation.checks.base import BatchCheck, Readings, spelled_range
from dqlab.validation.data.segments import Per, Segments

Seasons: TypeAlias = dict[str, list[float | None]]
# A few late rows do not move a batch into another window.
_CORE = (0.05, 0.95)
# A load is cut if its outer window has no rows for this share of a window more than the others.
_CUT = 0.05
_MOST_SPELLED = 3


class CalendarCheck(BatchCheck):
    """It needs the rule's `per` to tell when a batch is."""

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        return self.readings_per(parts, fill, Per())

    def readings_per(self, parts: Segments, fill: np.ndarray, per: Per) -> Readings:
        raise NotImplementedError

    def excused_per(self, parts: Segments, per: Per) -> bool | np.ndarray:
        return self.excused_if_cut_off(parts)

    def check_options(self, options: Mapping[str, object]) -> None:
        super().check_options(options)
        per = options.get("per")
        if self.needs_windows and not (isinstance(per, Mapping) and "window" in per):
            raise errors.BadValue(
                f"This {self.kind} rule must know when a batch is. Add per={{'time': ..., 'window': ...}}."
            )

    @property
    def needs_windows(self) -> bool:
        return True


def checked_seasons(value: object, name: str) -> Seasons:
    form = f"{name} must give each season its low and high, as in {{'Sat-Sun': [80, 170]}}."
    if not isinstance(value, Mapping):
        raise errors.BadType(form)
    found: Seasons = {}
    for season, ends in value.items():
        if not isinstance(season, str) or not isinstance(ends, list | tuple) or len(ends) != 2:
            raise errors.BadValue(form)
        in_season(season, Calendar(*np.zeros((4, 0))))
        found[season] = [arguments.optional_number(end, f"A bound of {season}") for end in ends]
        if found[season] != [None, None]:
            arguments.check_range(*found[season])
    return found


def checked_trend(value: object, name: str) -> dict[str, float]:
    form = (
        f"{name} must give two or more dates a factor above 0, as in {{'2024-01-01': 0.5, '2024-06-01': 1}}."
    )
    if not isinstance(value, Mapping):
        raise errors.BadType(form)
    try:
        found = {str(np.datetime64(str(day)).astype("M8[D]")): factor for day, factor in value.items()}
    except ValueError:
        raise errors.BadValue(form) from None
    found = {day: arguments.number(found[day], f"The factor of {day}") for day in sorted(found)}
    if len(found) == 1 or "NaT" in found or not all(0 < factor < np.inf for factor in found.values()):
        raise errors.BadValue(form)
    return found


def in_words(seasons: Seasons | None, spell: Callable[[Bound], str]) -> str:
    """What follows the usual bounds in a rule's sentence."""
    if len(seasons or ()) > _MOST_SPELLED:
        return f", with other bounds at {len(seasons or ())} times of the day, week or year"
    listed = (
        f"{name}: {'any' if ends == [None, None] else spelled_range(ends[0], ends[1], spell)}"
        for name, ends in (seasons or {}).items()
    )
    return f" ({'; '.join(listed)})" if seasons else ""


class Bounds(NamedTuple):
    """For each part: its bounds, infinite where it has none, and the season that set them, if one did."""

    low: np.ndarray
    high: np.ndarray
    seasons: np.ndarray


def bounds_of(
    parts: Segments,
    per: Per,
    usual: tuple[float | None, float | None],
    seasons: Seasons,
    trend: Mapping[str, float] | None = None,
) -> Bounds:
    """A batch that lies across two windows has the wider of their bounds, and one with no time the widest."""
    ends = np.array([*seasons.values(), usual], dtype=float)
    ends = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
    names = np.array([*seasons, ""], dtype=object)
    calendar = _calendar(parts, per)
    if calendar is None:
        low, high, named = ends[:, :1].min(axis=0), ends[:, 1:].max(axis=0), names[-1:]
        return Bounds(*(np.repeat(one, parts.count) for one in (low, high, named)))
    matches = [*(in_season(name, calendar) for name in seasons), np.ones(len(calendar.day), dtype=bool)]
    chosen = np.argmax(matches, axis=0)
    (low, high), named = ends[chosen].T, names[chosen]
    if trend:
        course = Trend(np.array(list(trend), "M8[D]").astype(float), np.log(list(trend.values())))
        least, most = course.reach(calendar.moments)
        low, high = low * np.exp(least), high * np.exp(most)
    if parts.spans.index is None:
        named = named[:1] if len(set(named)) == 1 else names[-1:]
        return Bounds(*(np.repeat(one, parts.count) for one in (low.min(), high.max(), named)))
    windows = parts.window_of(np.arange(parts.count))
    untimed = ends[:, 0].min(), ends[:, 1].max(), ""
    return Bounds(*(np.append(*both)[windows] for both in zip((low, high, named), untimed, strict=True)))


def instants_of(parts: Segments, per: Per) -> tuple[np.ndarray, str | None]:
    """Each row's time, and the zone of the windows."""

    def read() -> tuple[np.ndarray, str | None]:
        column = parts.context.respelled([per.time]).column(per.time)
        zone = per.tz or times.own_zone(column)
        return times.instants(column, zone), zone

    return parts.context.shared(("instants", parts, per.time, per.tz), read)


def cut_ends(parts: Segments, per: Per) -> tuple[bool, bool]:
    """Whether the rows begin later in the first window, and end sooner in the last, than in the others.

    So the opening hours of a shop cut no window.
    """

    def find() -> tuple[bool, bool]:
        spans, windows = parts.spans, parts.window_of(parts.of_row)
        assert spans.index is not None
        assert spans.ends is not None
        inside = windows < len(spans)
        stamps = pd.Series(instants_of(parts, per)[0][inside]).groupby(windows[inside]).agg(["min", "max"])
        if len(stamps) < 2:
            return True, True
        starts, ends = (index.as_unit("us").asi8[stamps.index] for index in (spans.index, spans.ends))
        before, after = stamps["min"].to_numpy() - starts, ends - stamps["max"].to_numpy()
        margin = _CUT * (ends[0] - starts[0])
        return before[0] > np.median(before[1:]) + margin, after[-1] > np.median(after[:-1]) + margin

    return parts.context.shared(("cut ends", parts, per.time, per.tz), find)


def _starts_of_batch(parts: Segments, per: Per) -> np.ndarray:
    """For rows that are one batch: the starts of the one or two windows in which they lie."""
    instants, zone = instants_of(parts, per)
    if not len(known := instants[instants != times.NO_TIME]):
        return known
    return np.unique(Width.parse(per.window).floor(np.quantile(known, _CORE, method="nearest"), zone))


def _calendar(parts: Segments, per: Per) -> Calendar | None:
    def find() -> Calendar | None:
        if isinstance(parts.spans.index, pd.DatetimeIndex):
            return Calendar.of(parts.spans.index)
        if parts.spans.index is not None or not parts.context.has(per.time):
            return None
        starts = _starts_of_batch(parts, per)
        return Calendar.of(times.as_index(starts, instants_of(parts, per)[1])) if len(starts) else None

    return (
        parts.context.shared(("calendar", parts, per.time, per.window, per.tz), find) if per.window else None
    )
