"""What is remembered of a load for judging later ones. The names of the fields are the saved format."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dqlab.common.types import Json
from dqlab.project.history.tuning import TUNING
from dqlab.table import kinds, times
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.validation.checks.shape import kind_of_values
from dqlab.validation.data.context import ValidationContext

# A large load keeps at most so many stamps, which take 6 MB.
_MOST_STAMPS = 400_000


class Extent(NamedTuple):
    """A load's size and place in time. Times are days since 1970 on the wall clock, or None if unknown.

    `first` and `last` bound the core of its stamps, and `named` is the date in its name.
    A `part` is one day of a load of many.
    """

    batch: str
    rows: int
    first: float | None = None
    middle: float | None = None
    last: float | None = None
    named: float | None = None
    is_approved: bool = False
    is_part: bool = False

    @property
    def moment(self) -> float | None:
        return self.named if self.middle is None else self.middle

    @property
    def span(self) -> float:
        return 0 if self.first is None or self.last is None else self.last - self.first


class ColumnProfile(NamedTuple):
    """`size` is the mean logarithm of the numbers other than 0, and `error` its standard error."""

    kind: str
    families: list[str]
    missing: int
    size: float | None = None
    error: float = 0


class LoadProfile(NamedTuple):
    batch: str
    rows: int
    columns: dict[str, ColumnProfile]
    is_approved: bool = False


@dataclass(frozen=True)
class LoadHistory:
    """The latest loads that count, in the order in which they came. One load is a history too."""

    extents: tuple[Extent, ...] = ()
    profiles: tuple[LoadProfile, ...] = ()

    def without(self, batch: str) -> Self:
        extents = tuple(one for one in self.extents if one.batch != batch)
        return replace(self, extents=extents, profiles=tuple(p for p in self.profiles if p.batch != batch))

    def followed_by(self, load: "LoadHistory") -> "LoadHistory":
        extents, (fewest, most) = (*self.extents, *load.extents), TUNING.kept_loads
        newest = extents[-1].moment
        recent = (
            one
            for one in extents[-most:-fewest]
            if one.moment is not None and newest is not None and abs(newest - one.moment) <= TUNING.kept_days
        )
        profiles = (*self.profiles, *load.profiles)[-TUNING.kept_profiles :]
        return LoadHistory((*recent, *extents[-fewest:]), profiles)

    def as_approved(self) -> "LoadHistory":
        extents = tuple(one._replace(is_approved=True) for one in self.extents)
        return LoadHistory(extents, tuple(one._replace(is_approved=True) for one in self.profiles))

    @property
    def columns(self) -> dict[str, ColumnProfile]:
        """Each column of the latest load, as it last was when it had values."""
        found = dict(self.profiles[-1].columns) if self.profiles else {}
        for name in [name for name, column in found.items() if column.kind == kinds.EMPTY]:
            earlier = (one.columns[name] for one in reversed(self.profiles) if name in one.columns)
            found[name] = next((one for one in earlier if one.kind != kinds.EMPTY), found[name])
        return found

    def saved(self) -> dict[str, Json]:
        return {"extents": self.extents, "profiles": self.profiles}

    @classmethod
    def loaded(cls, saved: dict[str, list[list]]) -> "LoadHistory":
        profiles = (
            LoadProfile(
                batch, rows, {name: ColumnProfile(*one) for name, one in columns.items()}, is_approved
            )
            for batch, rows, columns, is_approved in saved.get("profiles", ())
        )
        return cls(tuple(map(Extent._make, saved.get("extents", ()))), tuple(profiles))


def day_of(stamp: pd.Timestamp) -> float:
    return float(stamp.tz_localize(None).as_unit("us").asm8.view("i8")) / times.DAY


def stamp_of(day: float) -> pd.Timestamp:
    return pd.Timestamp(np.datetime64(round(day * times.DAY / 10**6), "s"))


def time_column(context: ValidationContext, given: str | None) -> Hashable:
    """The given one, or as for a DataQuality the index or the only column of timestamps. None if none."""
    found = time_candidates(context, given)
    return (
        "index" if given is None and INDEX in context.schema.types else found[0] if len(found) == 1 else None
    )


def time_candidates(context: ValidationContext, given: str | None) -> list[Hashable]:
    if given is not None:
        return [given] if context.has(given) else []
    return [key.label for key, kind in context.schema.kinds.items() if kind == kinds.TIMESTAMP]


class LoadStamps(NamedTuple):
    """Each row's time in days on the wall clock of `zone`, or NaN. With `counts`, each is of so many rows."""

    label: Hashable
    days: np.ndarray
    zone: str | None
    counts: np.ndarray | None = None

    @classmethod
    def none(cls, zone: str | None) -> "LoadStamps":
        return cls(None, np.zeros(0), zone)

    @classmethod
    def of(cls, context: ValidationContext, label: Hashable, zone: str | None) -> "LoadStamps":
        if label is None:
            return cls.none(zone)
        column = context.respelled([label]).column(label)
        zone = zone or times.own_zone(column)
        instants = times.instants(column, zone)
        days = times.to_wall_clock(instants, zone) / times.DAY
        return cls(label, np.where(instants == times.NO_TIME, np.nan, days), zone)

    @property
    def known(self) -> np.ndarray:
        return self.days[~np.isnan(self.days)]

    @property
    def rows(self) -> np.ndarray:
        """Of each of the `days`."""
        return np.ones(len(self.days), dtype=np.int64) if self.counts is None else self.counts

    def tallied(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct days in order, and the rows of each."""
        days, places = np.unique(self.known, return_inverse=True)
        return days, np.bincount(places, self.rows[~np.isnan(self.days)], len(days)).astype(np.int64)

    def merged(self, earlier: "LoadStamps | None") -> "LoadStamps":
        """Once there are too many, they are cut to the minute, then the hour, then the day."""
        both = [self] if earlier is None else [earlier, self]
        zone = next((one.zone for one in both if one.zone), None)
        days, rows = np.concatenate([one.days for one in both]), np.concatenate([one.rows for one in both])
        for per_day in (1440, 24, 1) if len(days) > _MOST_STAMPS else ():
            days, rows = LoadStamps(
                self.label, np.floor(days * per_day + 1e-6) / per_day, zone, rows
            ).tallied()
            if len(days) <= _MOST_STAMPS / 2:
                break
        return LoadStamps(self.label, days, zone, rows)


class Sizes(NamedTuple):
    """A column's missing values; and the count, sum and sum of squares of its numbers' logarithms."""

    missing: int = 0
    numbers: int = 0
    total: float = 0
    squares: float = 0

    @classmethod
    def of(cls, context: ValidationContext, key: ColumnKey) -> "Sizes":
        if key in context.schema.problems:
            return cls()
        column = context.table.column(key)
        sizes = np.abs(column.numbers(kinds.NUMBER)[0].astype(float))
        logs = np.log(sizes[np.isfinite(sizes) & (sizes > 0)])
        return cls(int(column.missing_count), len(logs), float(logs.sum()), float(logs @ logs))

    def merged(self, other: "Sizes") -> "Sizes":
        return Sizes._make((ours + theirs for ours, theirs in zip(self, other, strict=True)))


def measured(
    batch: str,
    context: ValidationContext,
    stamps: LoadStamps,
    sizes: Callable[[ColumnKey], Sizes],
    named: pd.Timestamp | None,
    *,
    is_first: bool,
) -> LoadHistory:
    """The history of one load. A first one's extent comes after those of the whole days within it."""
    rows, (days, counts) = context.schema.rows, stamps.tallied()
    whole = Extent(batch, rows, named=None if named is None else day_of(named))
    if len(days):
        whole = Extent(batch, rows, *_core(days, counts), named=whole.named)
    columns = {str(key): _profile(context, key, sizes(key)) for key in context.schema.keys}
    parts = _whole_days(batch, days, counts) if is_first and whole.span >= TUNING.fewest_for_size else []
    return LoadHistory((*parts, whole), (LoadProfile(batch, rows, columns),) if rows else ())


def _whole_days(batch: str, days: np.ndarray, counts: np.ndarray) -> list[Extent]:
    """So a first load that holds the past tells what a night's load will be."""
    each = np.split(np.arange(len(days)), np.flatnonzero(np.diff(days // 1)) + 1)[1:-1][
        -TUNING.nearest_days :
    ]
    return [
        Extent(batch, int(counts[own].sum()), *_core(days[own], counts[own]), is_part=True) for own in each
    ]


def _core(days: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """The quantiles, each the nearest of the days."""
    ends = np.cumsum(counts)
    ranks = np.around((ends[-1] - 1) * np.array([TUNING.core[0], 0.5, TUNING.core[1]]))
    first, middle, last = days[np.searchsorted(ends, ranks, side="right")].tolist()
    return round(first, 5), round(middle, 5), round(last, 5)


def _profile(context: ValidationContext, key: ColumnKey, sizes: Sizes) -> ColumnProfile:
    held = context.schema.types[key]
    if key in context.schema.problems:
        return ColumnProfile(kinds.EMPTY, [], 0)
    found = ColumnProfile(kind_of_values(held), sorted(held.families), sizes.missing)
    if sizes.numbers < 2:
        return found
    mean = sizes.total / sizes.numbers
    error = math.sqrt(max(sizes.squares / sizes.numbers - mean**2, 0) / (sizes.numbers - 1))
    return found._replace(size=round(mean, 3), error=round(error, 3))
