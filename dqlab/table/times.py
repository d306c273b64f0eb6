"""A column as points in time: microseconds, in UTC if there is a zone and else on the wall clock."""

import zoneinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.table import kinds
from dqlab.table.column import Column, Part

NO_TIME = np.iinfo(np.int64).min  # NumPy's NaT
MINUTE, HOUR, DAY = 60 * 10**6, 3_600 * 10**6, 86_400 * 10**6
_WELL_INSIDE = np.array(["0001-01-03", "9999-12-30"], "M8[us]").view(np.int64)
_HAS_OFFSET = r"\d:\d\d.*(Z|[+-]\d\d(:?\d\d)?)\s*$"


def zone_name(zone: object) -> str:
    try:
        parsed = pd.Timestamp(0, tz=zone).tzinfo
        return str(pa.timestamp("s", parsed).tz)
    except (KeyError, ValueError, TypeError, OSError, pa.ArrowException):
        raise errors.unknown("time zone", zone, sorted(zoneinfo.available_timezones())) from None


def as_index(micros: np.ndarray, zone: str | None) -> pd.DatetimeIndex:
    held = micros if zone in (None, "UTC") else _inside_the_calendar(micros)
    stamps = pd.DatetimeIndex(held.view("M8[us]"))
    return stamps.tz_localize("UTC").tz_convert(zone) if zone else stamps


def to_wall_clock(micros: np.ndarray, zone: str | None) -> np.ndarray:
    if zone in (None, "UTC"):
        return micros
    inner = _inside_the_calendar(micros)
    return as_index(inner, zone).tz_localize(None).asi8 + (micros - inner)


def from_wall_clock(micros: np.ndarray, zone: str | None) -> np.ndarray:
    """A time that the clock showed twice is the first; one that it skipped is the moment after the skip."""
    if zone in (None, "UTC"):
        return micros
    first = np.ones(len(micros), dtype=bool)
    inner = _inside_the_calendar(micros)
    found = as_index(inner, None).tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return found.asi8 + (micros - inner)


def _inside_the_calendar(micros: np.ndarray) -> np.ndarray:
    """Zones have no rules beyond it, so a time at its very end takes the offset of two days before."""
    return np.where(micros == NO_TIME, NO_TIME, micros.clip(*_WELL_INSIDE))


def instants(column: Column, zone: str | None) -> np.ndarray:
    """A time for every row, or NO_TIME. Times with no zone of their own are read in `zone`."""
    found = np.full(column.length, NO_TIME)
    for part in column.parts:
        if part.family == kinds.TEXT:
            found[part.present()] = _parsed(part.text(), zone)
        elif part.family in (kinds.TIMESTAMP, kinds.INSTANT):
            micros = _micros(part)
            found[part.present()] = micros if part.family == kinds.INSTANT else from_wall_clock(micros, zone)
    return found


def reads_as_time(texts: list[str]) -> bool:
    """Whether any is in ISO 8601, the only form that a time column's text can have.

    >>> reads_as_time(["2024-03-01"]), reads_as_time(["03/01/2024", "7:10 a.m."])
    (True, False)
    """
    return bool((_parsed(pa.array(texts, pa.large_string()), None) != NO_TIME).any())


def own_zone(column: Column) -> str | None:
    if column.type.zone:
        return column.type.zone
    text = [part.text() for part in column.parts if part.family == kinds.TEXT]
    has_offsets = any(pc.any(pc.match_substring_regex(values, _HAS_OFFSET)).as_py() for values in text)
    return "UTC" if has_offsets or kinds.INSTANT in column.type.families else None


def bound(value: object, zone: str | None, name: str) -> int:
    """One end of a user's range of time."""
    try:
        stamp = pd.NaT if pd.api.types.is_number(value) else pd.Timestamp(value)
    except (ValueError, TypeError):
        stamp = pd.NaT
    if stamp is pd.NaT:
        raise errors.BadValue(f"{name}={value!r} is not a time. Write it like '2013-02-01 06:00'.")
    if stamp.tzinfo and not zone:
        raise errors.BadValue(f"{name} has a time zone but the time column has none. Drop it, or set tz=.")
    if zone and not stamp.tzinfo:
        stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return int(stamp.as_unit("us").asm8.view("i8"))


def _micros(part: Part) -> np.ndarray:
    ticks = part.unscaled()
    return (ticks * (part.scale // 1000) if part.scale >= 1000 else ticks // 1000).astype(
        np.int64, copy=False
    )


def _parsed(text: pa.Array, zone: str | None) -> np.ndarray:
    encoded = text.dictionary_encode()
    spellings = encoded.dictionary.to_numpy(zero_copy_only=False)
    has_offset = pc.match_substring_regex(encoded.dictionary, _HAS_OFFSET).to_numpy(zero_copy_only=False)
    # pandas reads "now" and "today" as times, and would lend one value's offset to the next.
    is_dated = pc.match_substring_regex(encoded.dictionary, r"^\s*\d{4}").to_numpy(zero_copy_only=False)
    micros = np.full(len(spellings), NO_TIME)
    for chosen, reading_zone in ((is_dated & has_offset, None), (is_dated & ~has_offset, zone)):
        stamps = pd.to_datetime(spellings[chosen], format="ISO8601", utc=True, errors="coerce")
        micros[chosen] = from_wall_clock(stamps.as_unit("us").asi8, reading_zone)
    return micros[encoded.indices.to_numpy()]
