"""Checks of a time column: its gaps, its frequency and its age."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from dqlab.anomalies.spacing import rhythm
from dqlab.common import display, errors
from dqlab.common.types import DurationLike
from dqlab.summaries import ragged
from dqlab.summaries.counting import ranked
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.validation.arguments import checked_duration, checked_label
from dqlab.validation.checks.base import BatchCheck, Readings, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

# A logger's clock drifts, so the usual step may be off by this share.
_JITTER = 0.1


def _in_words(width: str) -> str:
    return display.duration(Width.parse(width).length)


@dataclass(frozen=True)
class _SegmentStamps:
    """Each part's distinct stamps in rising order, end to end."""

    micros: np.ndarray
    bounds: np.ndarray
    zone: str | None

    def spelled(self, micros: int | np.integer) -> str:
        return display.cell(times.as_index(np.array([micros]), self.zone)[0])


@dataclass(frozen=True)
class ClockCheck(BatchCheck):
    is_band = False
    column: Hashable = argument(checked_label)

    @property
    def value_labels(self) -> list[Hashable]:
        return self.labels

    def stamps(self, parts: Segments, zone: str | None = None) -> _SegmentStamps:
        """Those with no zone of their own are read in `zone`."""
        return parts.context.shared(("stamps", self.column, parts, zone), lambda: self._stamps(parts, zone))

    def _stamps(self, parts: Segments, zone: str | None) -> _SegmentStamps:
        column = parts.context.column(self.column)
        zone = times.own_zone(column) or zone
        stamps, codes = ranked(times.instants(column, zone))
        if column.parts and not np.any(stamps != times.NO_TIME):
            raise errors.BadType(f"{self.column} holds neither timestamps nor ISO 8601 text.")
        pairs = np.sort(parts.of_row * len(stamps) + codes)
        owners, codes = np.divmod(pairs[ragged.run_starts(pairs)], max(len(stamps), 1))
        known = stamps[codes] != times.NO_TIME
        bounds = ragged.bounds_of(np.bincount(owners[known], minlength=parts.count))
        return _SegmentStamps(stamps[codes][known], bounds, zone)


def _beside(micros: int | np.integer, bound: int) -> str:
    """A length of time, rounded to a small part of itself, but never onto or across the bound."""
    length = int(micros)
    for unit in (times.HOUR, times.MINUTE, times.MINUTE // 60):
        rounded = round(length / unit) * unit
        if length >= 24 * unit and np.sign(rounded - bound) == np.sign(length - bound):
            return display.duration(pd.Timedelta(microseconds=rounded))
    return display.duration(pd.Timedelta(microseconds=length))


@rule_function
def max_gap(column: Hashable, longest: DurationLike, **options: Unpack[RuleOptions]) -> Rule:
    """No two stamps that follow each other in time are too far apart.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    longest
        The longest gap that is allowed, such as "2h".

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.max_gap("at", "2D")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(MaxGap, options, column=column, longest=longest)


@dataclass(frozen=True)
class MaxGap(ClockCheck):
    """A gap across the start of a window counts in the window where it ends."""

    kind = "max_gap"
    title = "Longest gap in time"
    longest: str = argument(checked_duration, title="Longest gap", hint="such as 2h")

    def sentence(self) -> str:
        return f"{self.column} must have no gap longer than {_in_words(self.longest)}"

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        stamps = self.stamps(parts)
        owners = ragged.owners(stamps.bounds)
        order = np.lexsort((stamps.micros, owners % len(parts.groups)))
        micros, owners = stamps.micros[order], owners[order]
        follows = np.diff(owners % len(parts.groups)) == 0
        before, after, owners = micros[:-1][follows], micros[1:][follows], owners[1:][follows]
        is_long = after > Width.parse(self.longest).moved(before, 1, stamps.zone)
        # Across a change of the clock, the elapsed time may be within the limit when the wall's is not.
        is_long &= after - before > Width.parse(self.longest).shortest
        longest = np.zeros(parts.count, dtype=np.int64)
        np.maximum.at(longest, owners, after - before)

        def told(at: int) -> str:
            worst = np.flatnonzero((owners == at) & (after - before == longest[at]))[0]
            size = _beside(longest[at], Width.parse(self.longest).shortest)
            return f"the longest gap in {self.column} is {size}, after {stamps.spelled(before[worst])}"

        failing = np.bincount(owners[is_long], minlength=parts.count) > 0
        return Readings(longest > 0, failing, longest.astype("m8[us]"), told)


@rule_function
def frequency(column: Hashable, every: DurationLike, **options: Unpack[RuleOptions]) -> Rule:
    """Distinct stamps usually follow each other by a given step, to within a tenth.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    every
        The step, such as "1h".

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.frequency("at", "1h")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(Frequency, options, column=column, every=every)


@dataclass(frozen=True)
class Frequency(ClockCheck):
    """It is about the usual step. Gaps are for `max_gap`."""

    kind = "frequency"
    title = "Frequency in time"
    is_of_all_rows = True
    every: str = argument(checked_duration, hint="such as 1h")

    def sentence(self) -> str:
        return f"{self.column} must usually step by {_in_words(self.every)}"

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        stamps, wanted = self.stamps(parts), Width.parse(self.every)
        known, failing = ragged.sizes_of(stamps.bounds) > 1, np.zeros(parts.count, dtype=bool)
        observed = np.full(parts.count, None, dtype=object)
        for at in np.flatnonzero(known):
            usual, _ = rhythm(stamps.micros[slice(*stamps.bounds[at : at + 2])], stamps.zone)
            failing[at] = abs(usual.shortest - wanted.shortest) > _JITTER * wanted.shortest
            observed[at] = str(usual)
        return Readings(
            known, failing, observed, lambda at: f"{self.column} usually steps by {_in_words(observed[at])}"
        )


@rule_function
def freshness(
    column: Hashable, max_age: DurationLike, *, tz: str | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """The newest stamp is recent.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    max_age
        The greatest age that it may have, such as "2h".
    tz
        The zone of stamps that have none. Without it, that of the DataQuality, or else this machine's.

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.freshness("at", "2D")
    >>> dqlab.Suite(rule).validate(frame, now="2024-01-06").passed
    True
    """
    return rule_of(Freshness, options, column=column, max_age=max_age, tz=tz)


@dataclass(frozen=True)
class Freshness(ClockCheck):
    """A stamp far in the future makes nothing fresh.

    Stamps with no zone are in `tz`, or in the zone of the data, or else on this machine's clock.
    """

    kind = "freshness"
    title = "Freshness"
    reads_clock = True
    is_of_all_rows = True
    max_age: str = argument(checked_duration, title="Oldest", hint="such as 2D")
    tz: str | None = argument(lambda value, _: times.zone_name(value), None)

    def sentence(self) -> str:
        return f"the newest {self.column} must be at most {_in_words(self.max_age)} old"

    def check_options(self, options: Mapping[str, object]) -> None:
        self.refuse(options, ("per",), "it is about the newest stamp of all. For the past, use max_gap.")
        super().check_options(options)

    def excused_if_cut_off(self, parts: Segments) -> bool | np.ndarray:
        return True

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        stamps = self.stamps(parts, self.tz or parts.context.zone)
        width, given = Width.parse(self.max_age), parts.context.now
        now = np.array(
            [times.bound(pd.Timestamp.now(stamps.zone) if given is None else given, stamps.zone, "now")]
        )
        if (ends := parts.spans.ends) is not None:
            # A past window was fresh if it was so when it closed.
            closes = times.from_wall_clock(ends.as_unit("us").asi8, None if ends.tz else stamps.zone)
            closes = np.append(closes, now)
            now = np.minimum(closes[parts.window_of(np.arange(parts.count))], now)
        now = np.broadcast_to(now, parts.count)
        horizon = ragged.spread(now + max(width.shortest, times.DAY), stamps.bounds)
        past = np.where(stamps.micros <= horizon, stamps.micros, times.NO_TIME)
        newest = ragged.reduce(np.maximum, past, stamps.bounds)
        has_any = (ragged.sizes_of(stamps.bounds) > 0) & (newest != times.NO_TIME)
        ages = np.where(has_any, now - newest * has_any, times.NO_TIME)

        def told(at: int) -> str:
            if not has_any[at]:
                return f"{self.column} has no time up to now"
            age = _beside(ages[at], width.shortest)
            return f"the newest {self.column}, {stamps.spelled(newest[at])}, is {age} old"

        failing = ~has_any | (newest < width.moved(now.copy(), -1, stamps.zone))
        return Readings(np.ones(parts.count, dtype=bool), failing, ages.astype("m8[us]"), told)
