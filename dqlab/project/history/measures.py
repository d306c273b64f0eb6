"""What is remembered of a load for judging later ones. The names of the fields are the saved format."""

from collections.abc import Hashable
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


class Profile(NamedTuple):
    batch: str
    rows: int
    columns: dict[str, ColumnProfile]
    is_approved: bool = False


@dataclass(frozen=True)
class History:
    """The latest loads that count, in the order in which they came. One load is a history too."""

    extents: tuple[Extent, ...] = ()
    profiles: tuple[Profile, ...] = ()

    def without(self, batch: str) -> Self:
        extents = tuple(one for one in self.extents if one.batch != batch)
        return replace(self, extents=extents, profiles=tuple(p for p in self.profiles if p.batch != batch))

    def followed_by(self, load: "History") -> "History":
        extents, (fewest, most) = (*self.extents, *load.extents), TUNING.kept_loads
        newest = extents[-1].moment
        recent = (
            one
            for one in extents[-most:-fewest]
            if one.moment is not None and newest is not None and abs(newest - one.moment) <= TUNING.kept_days
        )
        profiles = (*self.profiles, *load.profiles)[-TUNING.kept_profiles :]
        return History((*recent, *extents[-fewest:]), profiles)

    def as_approved(self) -> "History":
        extents = tuple(one._replace(is_approved=True) for one in self.extents)
        return History(extents, tuple(one._replace(is_approved=True) for one in self.profiles))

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
    def loaded(cls, saved: dict[str, list[list]]) -> "History":
        profiles = (
            Profile(batch, rows, {name: ColumnProfile(*one) for name, one in columns.items()}, is_approved)
            for batch, rows, columns, is_approved in saved.get("profiles", ())
        )
        return cls(tuple(map(Extent._make, saved.get("extents", ()))), tuple(profiles))


def day_of(stamp: pd.Timestamp) -> float:
    return float(stamp.tz_localize(None).as_unit("us").asm8.view("i8")) / times.DAY


def stamp_of(day: float) -> pd.Timestamp:
    return pd.Timestamp(np.datetime64(round(day * times.DAY / 10**6), "s"))


def time_column(context: ValidationContext, given: str | None) -> Hashable:
    """The given one, or as for a DataQuality the index or the only column of timestamps. None if none."""
    if given is not None:
        return given if context.has(given) else None
    stamps = [key.label for key, kind in context.schema.kinds.items() if kind == kinds.TIMESTAMP]
    return "index" if INDEX in context.schema.types else stamps[0] if len(stamps) == 1 else None


class Stamps(NamedTuple):
    """Each row's time in days on the wall clock of `zone`, or NaN."""

    label: Hashable
    days: np.ndarray
    zone: str | None

    @classmethod
    def of(cls, context: ValidationContext, label: Hashable, zone: str | None) -> "Stamps":
        if label is None:
            return cls(None, np.zeros(0), zone)
        column = context.respelled([label]).column(label)
        zone = zone or times.own_zone(column)
        instants = times.instants(column, zone)
        days = times.to_wall_clock(instants, zone) / times.DAY
        return cls(label, np.where(instants == times.NO_TIME, np.nan, days), zone)

    @property
    def known(self) -> np.ndarray:
        return self.days[~np.isnan(self.days)]


def measured(
    batch: str, context: ValidationContext, stamps: Stamps, named: pd.Timestamp | None, *, is_first: bool
) -> History:
    """The history of one load. A first one's extent comes after those of the whole days within it."""
    rows, days = context.schema.rows, stamps.known
    whole = Extent(batch, rows, named=None if named is None else day_of(named))
    if len(days):
        whole = Extent(batch, rows, *_core(days), named=whole.named)
    columns = {str(key): _profile(context, key) for key in context.schema.keys}
    parts = _whole_days(batch, days) if is_first and whole.span >= TUNING.fewest_for_size else []
    return History((*parts, whole), (Profile(batch, rows, columns),) if rows else ())


def _whole_days(batch: str, days: np.ndarray) -> list[Extent]:
    """So a first load that holds the past tells what a night's load will be."""
    ordered = np.sort(days)
    each = np.split(ordered, np.flatnonzero(np.diff(ordered // 1)) + 1)[1:-1][-TUNING.nearest_days :]
    return [Extent(batch, len(own), *_core(own), is_part=True) for own in each]


def _core(days: np.ndarray) -> tuple[float, float, float]:
    first, middle, last = np.quantile(days, [TUNING.core[0], 0.5, TUNING.core[1]], method="nearest").tolist()
    return round(first, 5), round(middle, 5), round(last, 5)


def _profile(context: ValidationContext, key: ColumnKey) -> ColumnProfile:
    held = context.schema.types[key]
    if key in context.schema.problems:
        return ColumnProfile(kinds.EMPTY, [], 0)
    column = context.table.column(key)
    found = ColumnProfile(kind_of_values(held), sorted(held.families), int(column.missing_count))
    sizes = np.abs(column.numbers(kinds.NUMBER)[0].astype(float))
    if len(logs := np.log(sizes[np.isfinite(sizes) & (sizes > 0)])) < 2:
        return found
    error = logs.std(ddof=1) / np.sqrt(len(logs))
    return found._replace(size=round(float(logs.mean()), 3), error=round(float(error), 3))
