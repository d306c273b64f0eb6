"""A column's values, read as the kind that a rule asks for.

A stray cell, such as "?", makes a column of numbers or dates text. The other cells keep their meaning.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.common.arguments import Scalar
from dqlab.table import convert, exact, kinds, parsing, times
from dqlab.table.column import Column, Part, contiguous
from dqlab.table.parsing import dates, markers, numbers, spelling
from dqlab.table.parsing.arrays import matching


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


_PROBED_ROWS = 200
_PLAIN = f"{numbers.PLAIN}|{dates.ISO}"
_FORMATTED = f"{numbers.ANY_FORMAT}|{dates.ANY}"
_TYPES = {
    kinds.NUMBER: pa.float64(),
    kinds.BOOLEAN: pa.bool_(),
    kinds.TIMESTAMP: pa.timestamp("us"),
    kinds.INSTANT: pa.timestamp("us", "UTC"),
}


def respelled(column: Column) -> Column:
    """With cells such as "1.234,5" or "31/01/2024" as programs write them, which `comparing` reads.

    Only the whole column can tell how to read those. If no cell changes, this is the very same column.
    """
    if not holds_values(column):
        return column
    text = _text_of(column)
    # To find the distinct values of an id takes longer than to test them all.
    is_varied = len(text[:_PROBED_ROWS].unique()) == _PROBED_ROWS
    distinct = pc.utf8_trim_whitespace(text if is_varied else pc.unique(text))
    others = distinct.filter(~matching(distinct, _PLAIN)).drop_null()
    if not len(others) or not matching(others, _FORMATTED).any():
        return column
    if (reading := parsing.infer(text)) is None or reading.doubt:
        return column
    plain = pc.coalesce(parsing.parse(text, reading.spelling).values.cast(pa.large_string()), text)
    return Column(column.length, (Part(kinds.TEXT, pa.chunked_array([plain])),), column.type)


def holds_values(column: Column) -> bool:
    """Whether it is all text, and some of its first cells are numbers or dates. Words take no longer."""
    if not column.parts or any(part.family != kinds.TEXT for part in column.parts):
        return False
    head = (cell.strip() for cell in column.parts[0].data.drop_null()[:_PROBED_ROWS].unique().to_pylist())
    cells = [cell for cell in head if cell and cell.lower() not in markers.PLAIN]
    return not cells or any(re.search(r"\d", cell) and re.fullmatch(_FORMATTED, cell) for cell in cells)


def without_strays(column: Column) -> Column:
    """Its numbers, dates or booleans, with the stray cells missing. Words are the very same column."""
    families = column.type.comparable - {kinds.TEXT}
    if kinds.TEXT not in column.type.families or len(families) > 1 or not families <= _TYPES.keys():
        return column
    text = _text_of(column)
    if families:
        how = parsing.Spelling(_TYPES[min(families)])
    elif (reading := parsing.infer(text)) and not reading.doubt:
        how = reading.spelling
    elif matching(text[:_PROBED_ROWS], spelling.BOOLEAN).any():
        how = parsing.Spelling(pa.bool_())
    else:
        return column
    values, is_stray = parsing.parse(text, how)
    if np.count_nonzero(is_stray) > max((1 - spelling.MOSTLY) * (column.length - column.missing_count), 1):
        return column
    read = convert.from_arrow(values)
    parts = (*(part for part in column.parts if part.family != kinds.TEXT), *read.parts)
    zone = column.type.zone or read.type.zone
    return Column(column.length, parts, kinds.ColumnType(frozenset(p.family for p in parts), zone=zone))


def _text_of(column: Column) -> pa.Array:
    """With an entry for every row."""
    text = [part.data.cast(pa.large_string()) for part in column.parts if part.family == kinds.TEXT]
    return contiguous(pc.coalesce(*text))
