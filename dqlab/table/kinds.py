"""The kinds of column, and the families of value that they are made of.

A column holds values of one family, or of several if it is mixed. Times are whole nanoseconds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

NUMBER, BOOLEAN, TEXT, CATEGORY = "number", "boolean", "text", "category"
TIMESTAMP, DURATION, NESTED, MIXED, EMPTY = "timestamp", "duration", "nested", "mixed", "empty"
# Two families are not kinds: timestamps with a zone, and the infinities of a number column.
INSTANT, INFINITE = "instant", "infinite"

KINDS = frozenset({NUMBER, BOOLEAN, TEXT, CATEGORY, TIMESTAMP, DURATION, NESTED, MIXED, EMPTY})
NUMERIC = frozenset({NUMBER, BOOLEAN})
ORDERED = NUMERIC | {TIMESTAMP, DURATION}
FAMILIES = (NUMBER, INFINITE, BOOLEAN, TIMESTAMP, INSTANT, DURATION, TEXT, NESTED)
TEXTUAL = frozenset({TEXT, NESTED})
TEMPORAL = frozenset({TIMESTAMP, INSTANT, DURATION})
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def kind_of_family(family: str) -> str:
    return {INSTANT: TIMESTAMP, INFINITE: NUMBER}.get(family, family)


@dataclass(frozen=True)
class ColumnType:
    """What a column holds. `boxed` says that all but its text came as Python objects."""

    families: frozenset[str] = frozenset()
    categorical: bool = False
    boxed: bool = True
    zone: str | None = None

    @property
    def comparable(self) -> frozenset[str]:
        return self.families - {INFINITE} | {NUMBER} if INFINITE in self.families else self.families

    @property
    def kind(self) -> str:
        families = self.comparable
        if not families:
            return EMPTY
        if self.categorical:
            return CATEGORY
        return MIXED if len(families) > 1 else kind_of_family(*families)

    def merge(self, other: "ColumnType") -> "ColumnType":
        if other == self:
            return self
        return ColumnType(
            self.families | other.families,
            all(side.categorical for side in [s for s in (self, other) if s.families] or (self, other)),
            self.boxed and other.boxed,
            self.zone or other.zone,
        )

    def clashes_with(self, other: "ColumnType") -> bool:
        """Two parts of one object column may hold anything; two typed columns must agree."""
        ours, theirs = self.comparable, other.comparable
        return len(ours) == len(theirs) == 1 and ours != theirs and not (self.boxed and other.boxed)


def has_wall_clock(stamp: pd.Timestamp, zone: str) -> bool:
    """The last second of 9999 in UTC, which often marks "no end", is past the calendar in Rome."""
    if 1 < stamp.year < 9999:
        return True
    try:
        return 1 <= stamp.tz_localize("UTC").tz_convert(zone).year <= 9999
    except (OverflowError, NotImplementedError, ValueError):
        return False


def decode(family: str, value: Any, zone: str | None = None) -> Any:
    """A stored value as the Python value that a user would expect."""
    if family in TEMPORAL:
        ticks, unit = int(value), "ns"
        if ticks % 1000 == 0 or abs(ticks) >= 2**63:
            ticks, unit = ticks // 1000, "us"
        if family == DURATION:
            return pd.Timedelta(np.timedelta64(ticks, unit))  # type: ignore[call-overload]
        stamp = pd.Timestamp(np.datetime64(ticks, unit))  # type: ignore[call-overload]
        if family != INSTANT:
            return stamp
        return stamp.tz_localize("UTC").tz_convert(zone if zone and has_wall_clock(stamp, zone) else "UTC")
    if family == BOOLEAN:
        return bool(value)
    return value.item() if isinstance(value, np.generic) else value
