"""The seasons and the trend of a series, in a form that a rule can state and carry into the future."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from dqlab.baselines.calendar import MINUTES, MONTH_EDGES, Calendar, Stretch
from dqlab.baselines.spread import MAD_TO_SD
from dqlab.baselines.tuning import FIXED
from dqlab.table.times import DAY, HOUR, MINUTE

_YEAR = 365.25
_LENGTHS = {"month": 12, "weekday": 7, "minute": MINUTES}


@dataclass(frozen=True)
class Trend:
    """A level that goes through `levels` at some `moments`, in days, and in a straight line between."""

    moments: np.ndarray
    levels: np.ndarray

    def at(self, moments: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(moments, self.moments, self.levels) + self._beyond(moments))

    def reach(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that the level may be. Past its ends a trend may go on, or turn back."""
        level, beyond = np.interp(moments, self.moments, self.levels), self._beyond(moments)
        onwards = level + FIXED.trend_onwards * beyond
        back = np.clip(level - FIXED.trend_back * beyond, self.levels.min(), self.levels.max())
        return np.minimum(onwards, back), np.maximum(onwards, back)

    def _beyond(self, moments: np.ndarray) -> np.ndarray:
        """What the slope of the nearer half adds outside the known moments."""
        x, y, half = self.moments, self.levels, len(self.moments) // 2
        early, late = (y[half] - y[0]) / (x[half] - x[0]), (y[-1] - y[-1 - half]) / (x[-1] - x[-1 - half])
        return np.asarray(early * np.minimum(moments - x[0], 0) + late * np.maximum(moments - x[-1], 0))


@dataclass(frozen=True)
class Partition:
    """Named seasons that together hold every window. One season alone has no name."""

    names: list[str]
    of_window: np.ndarray

    def medians(self, values: np.ndarray) -> np.ndarray:
        """NaN for a season with no value."""
        return medians_by(values, self.of_window, len(self.names))


@dataclass(frozen=True)
class Pattern:
    """The expected value is the sum of the effects of the `week`'s season and the `year`'s, and the trend.

    `level` is the trend at each window.
    """

    week: Partition
    year: Partition
    trend: Trend | None
    level: np.ndarray

    @property
    def is_flat(self) -> bool:
        return len(self.week.names) == len(self.year.names) == 1 and self.trend is None

    def effects(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the week's seasons and of the year's, by Tukey's median polish."""
        rest = values - self.level
        yearly = self.year.medians(rest - self.week.medians(rest)[self.week.of_window])
        return self.week.medians(rest - yearly[self.year.of_window]), yearly


def medians_by(values: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    known = ~np.isnan(values)
    sizes = np.bincount(codes[known], minlength=count)
    ordered = np.append(values[known][np.lexsort((values[known], codes[known]))], np.nan)
    starts = np.cumsum(sizes) - sizes
    return np.where(
        sizes > 0, (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2, np.nan
    )


def pattern_of(values: np.ndarray, calendar: Calendar, micros: int, least: float, *, grows: bool) -> Pattern:
    """NaN marks the windows to leave out, and each is about `micros` long.

    Seasons that differ by under `least` are one. A trend is only looked for in a series that `grows`.
    """
    known = ~np.isnan(values)
    days = np.ptp(calendar.moments[known]) + micros / DAY
    week = _week(values, calendar, micros, least, days)
    rest = values - week.medians(values)[week.of_window]
    trend = _trend(rest, calendar, least) if grows else None
    level = trend.at(calendar.moments) if trend else np.zeros(len(values))
    has_months = days >= FIXED.nearly_a_year and DAY <= micros <= 31 * DAY
    months = _months(rest - level, calendar, least, days) if has_months else []
    seasons = [[one] for one in months] or [[]]
    year = _partition(seasons, calendar)
    if micros == DAY and (edges := _month_edges(rest - level, year, calendar, least)):
        year = _partition([[*season, edge] for edge in edges for season in seasons] + seasons, calendar)
    return Pattern(week, year, trend, level)


def _partition(seasons: list[list[Stretch]], calendar: Calendar) -> Partition:
    of_window = np.zeros(len(calendar.day), dtype=int)
    for at, season in reversed(list(enumerate(seasons))):  # The first that fits counts, as in a rule.
        of_window[np.all([stretch.holds(calendar) for stretch in season], axis=0)] = at
    return Partition([" ".join(map(str, season)) for season in seasons] or [""], of_window)


def _month_edges(values: np.ndarray, year: Partition, calendar: Calendar, least: float) -> list[Stretch]:
    """The last or the first day of the month, if it nearly always stands out to the same side."""
    rest = values - year.medians(values)[year.of_window]
    clear = max(least, FIXED.clear_season * MAD_TO_SD * float(np.nanmedian(np.abs(rest))))
    found = []
    for edge in map(Stretch.parse, MONTH_EDGES):
        own = rest[edge.holds(calendar) & ~np.isnan(rest)]
        standing_out = max(np.sum(own > clear), np.sum(own < -clear))
        if standing_out >= max(FIXED.fewest_month_edges, FIXED.most_month_edges * len(own)):
            found.append(edge)
    return found


def _week(values: np.ndarray, calendar: Calendar, micros: int, least: float, days: float) -> Partition:
    """Days that differ, and within each sort of day the hours that do."""
    has_hours = micros < DAY and days >= FIXED.fewest_days_for_hours
    step = max(micros, HOUR) // MINUTE
    hours = calendar.minute // step * step
    weekdays: list[Stretch] = []
    if micros <= DAY and days >= 7:
        daily = values
        if has_hours:
            # A mean, since the hours in which a shop is shut are alike on every day.
            rest = pd.Series(values - medians_by(values, hours, MINUTES)[hours])
            daily = rest.groupby(calendar.day).transform("mean").to_numpy()
        weekdays = _stretches("weekday", *_pooled(daily, calendar.weekday, calendar.day), least)
    seasons: list[list[Stretch]] = []
    for sort in [[one] for one in weekdays] or [[]]:
        chosen = ~np.isnan(values) & (sort[0].holds(calendar) if sort else True)
        own = _stretches("minute", values[chosen], hours[chosen], least) if has_hours else []
        seasons += [[*sort, one] for one in own] or [sort]
    return _partition(seasons, calendar)


def _months(values: np.ndarray, calendar: Calendar, least: float, days: float) -> list[Stretch]:
    """Months must differ alike in every year. In a single year, a level that wanders has months too.

    So there they count only as one smooth wave, or as a short peak or trough in an even year.
    """
    if days >= 2 * FIXED.nearly_a_year:
        return _stretches("month", *_pooled(values, calendar.month, calendar.month), least)
    # The days of one week are too much alike to count singly.
    weeks = calendar.day // 7
    found = _stretches("month", *_pooled(values, calendar.month, weeks), least)
    if not found:
        return []
    if max((one.stop - one.start) % 12 for one in found) >= FIXED.even_months:
        year = _partition([[one] for one in found], calendar)
        fitted = year.medians(values)[year.of_window]
    else:
        angles, known = 2 * np.pi * calendar.day / _YEAR, ~np.isnan(values)
        wave = np.column_stack([np.ones(len(angles)), np.sin(angles), np.cos(angles)])
        fitted = wave @ np.linalg.lstsq(wave[known], values[known], rcond=None)[0]
    before, after = (np.var(_pooled(one, weeks, weeks)[0]) for one in (values, values - fitted))
    return found if after <= (1 - FIXED.explained) * before else []


def _pooled(values: np.ndarray, places: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One value for each run of windows with the same place and unit, and its place."""
    is_first = np.append(True, (np.diff(places) != 0) | (np.diff(units) != 0))
    pooled = medians_by(values, np.cumsum(is_first) - 1, int(is_first.sum()))
    return pooled[~np.isnan(pooled)], places[is_first][~np.isnan(pooled)]


def _stretches(cycle: str, values: np.ndarray, places: np.ndarray, least: float) -> list[Stretch]:
    """Neighbours in the cycle are joined until all differ beyond chance. Empty if none differ."""
    starts, codes, sizes = np.unique(places, return_inverse=True, return_counts=True)
    if len(starts) < 2 or (cycle == "month" and len(values) < 2 * len(starts) - 1):
        return []
    order = np.argsort(codes, kind="stable")
    steps = np.diff(values[order])[np.diff(codes[order]) == 0]
    # With one value of most places, neighbours have to tell the scatter.
    steps = steps if len(steps) >= len(starts) / 2 else np.diff(values)
    clear = FIXED.clear_season * MAD_TO_SD * float(np.median(np.abs(steps))) / np.sqrt(2)
    runs = list(
        zip(starts.tolist(), medians_by(values, codes, len(starts)).tolist(), sizes.tolist(), strict=True)
    )
    while len(runs) > 1:
        apart = [
            abs(a - b) / max(least, clear * (1 / m + 1 / n) ** 0.5)
            for (_, a, m), (_, b, n) in pairwise([*runs, runs[0]])
        ]
        if (closest := min(apart)) > 1:
            break
        at = apart.index(closest)
        (start, a, m), (_, b, n) = runs[at], runs[after := (at + 1) % len(runs)]
        runs[at] = start, (a * m + b * n) / (m + n), m + n
        del runs[after]
    found = [Stretch(cycle, one[0], after[0] or _LENGTHS[cycle]) for one, after in pairwise([*runs, runs[0]])]
    return found if len(found) > 1 else []


def _trend(rest: np.ndarray, calendar: Calendar, least: float) -> Trend | None:
    """The medians of a few equal spans, if they go one way. The last is 0."""
    known = ~np.isnan(rest)
    moments, rest = calendar.moments[known], rest[known]
    if (spans := min(len(rest) // FIXED.fewest_in_span, FIXED.most_spans)) < 3:
        return None
    # Against the same time a year before, growth shows through any season.
    is_repeat = moments - _YEAR >= moments[0]
    if is_repeat.any() and np.ptp(moments[is_repeat]) >= FIXED.days_repeated:
        before = np.interp(moments[is_repeat] - _YEAR, moments, rest)
        plain = np.median(rest[is_repeat] - before) / _YEAR * moments
        rest = rest - medians_by(rest - plain, calendar.month[known], 12)[calendar.month[known]]
    span = np.arange(len(rest)) * spans // len(rest)
    levels, middles = medians_by(rest, span, spans), np.floor(medians_by(moments, span, spans))
    if not np.diff(middles).all():
        return None
    change = levels[-1] - levels[0]
    scatter = MAD_TO_SD * np.median(np.abs(rest - np.interp(moments, middles, levels)))
    is_clear = abs(change) > max(least, FIXED.clear_season * scatter * np.sqrt(2 * spans / len(rest)))
    is_one_way = abs(change) >= FIXED.one_way * np.abs(np.diff(levels)).sum()
    # One step is a shift, or a season, and no reason to expect more.
    is_gradual = np.abs(np.diff(levels)).max() < FIXED.one_way * abs(change)
    return Trend(middles, levels - levels[-1]) if is_clear and is_one_way and is_gradual else None
