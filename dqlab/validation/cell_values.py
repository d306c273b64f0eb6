"""The values of one family in a column, read as the kind that a rule asks for."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.common.arguments import Scalar
from dqlab.table import exact, kinds, parsing, times
from dqlab.table.column import Column, Part


class Values(NamedTuple):
    """Values of one family, none missing: an Arrow array of text, or else a NumPy array."""

    family: str
    data: Any
    zone: str | None = None

    @classmethod
    def of(cls, part: Part, zone: str | None) -> "Values":
        if part.family in kinds.TEXTUAL:
            return cls(part.family, part.text(), zone)
        # A float32 stays one, so that its 0.1 equals the 0.1 in a rule.
        is_single = part.data.type == pa.float32()
        return cls(part.family, part.numbers().astype(np.float32) if is_single else part.numbers(), zone)

    def none(self) -> np.ndarray:
        return np.zeros(len(self.data), dtype=bool)

    def read_as(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        """As numbers, or as nanoseconds, and which of them are of that kind or are text that reads as it.

        One bad cell turns a file's whole column into text, and the other cells are not to blame.
        """
        if kinds.kind_of_family(self.family) == kind:
            return self.data, ~self.none()
        if self.family == kinds.TEXT and kind == kinds.NUMBER:
            trimmed = pc.utf8_trim_whitespace(self.data)
            known = parsing.is_number(trimmed)
            return _numbers(pc.if_else(known, trimmed, "0")), known
        if self.family == kinds.TEXT and kind == kinds.BOOLEAN:
            found = parsing.parse(self.data, parsing.Spelling(pa.bool_())).values
            return parsing.mask(found.fill_null(False)).astype(np.int64), parsing.mask(found.is_valid())
        if self.family == kinds.TEXT and kind == kinds.TIMESTAMP:
            micros = times.instants(self._as_column(), None)
            known = micros != times.NO_TIME
            return exact.scaled(micros * known, 1000), known
        return np.zeros(len(self.data), dtype=np.int64), self.none()

    def stored(self, value: Scalar) -> Scalar:
        """A number, a time or a duration in the unit of `read_as`. A naive time is in the column's zone."""
        if isinstance(value, pd.Timestamp):
            zone = times.own_zone(self._as_column()) if self.family == kinds.TEXT else None
            zone = (self.zone or "UTC") if self.family == kinds.INSTANT else zone
            if value.tzinfo and self.family == kinds.TIMESTAMP:
                raise errors.BadValue(f"{value} has a time zone, but the column has none.")
            return times.bound(value, zone or (value.tzinfo and "UTC"), "The time") * 1000 + value.nanosecond
        if isinstance(value, pd.Timedelta):
            return int(value.asm8.view("i8")) * kinds.NANOSECONDS[value.unit]
        return value

    def all_stored(self, given: Sequence[Scalar]) -> np.ndarray:
        """NumPy would round large integers to share a dtype with floats, or with small integers."""
        stored = list(map(self.stored, given))
        listed = np.array(stored)
        is_exact = listed.dtype.kind != "u" and listed.tolist() == stored
        return listed if is_exact else np.array(stored, dtype=object)

    def spelled(self) -> tuple[pa.Array, np.ndarray]:
        """As text, and which of them have a spelling. A code of digits is often read as a number."""
        if self.family == kinds.TEXT:
            return self.data, ~self.none()
        if self.family != kinds.NUMBER:
            return pa.array([""] * len(self.data), pa.large_string()), self.none()
        words = [str(int(value)) if value == int(value) else str(value) for value in self.data]
        return pa.array(words, pa.large_string()), ~self.none()

    def _as_column(self) -> Column:
        return Column(len(self.data), (Part(kinds.TEXT, pa.chunked_array([self.data])),))


def _numbers(plain: pa.Array) -> np.ndarray:
    """Long integers keep their digits."""
    floats = plain.cast(pa.float64()).to_numpy()
    is_long = (np.abs(floats) >= exact.LARGEST_SAFE) & np.isfinite(floats)
    if not is_long.any():
        return floats
    found = floats.astype(object)
    found[is_long] = [int(Decimal(digits)) for digits in plain.filter(is_long).to_pylist()]
    return found
