"""A column's values held against given values, or against another column's."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import errors
from dqlab.constraints import arguments, strays
from dqlab.metrics.definition import counts_of
from dqlab.state.column import ColumnSummary
from dqlab.state.counts import Counts
from dqlab.tables import exact, kinds, parsing, times
from dqlab.tables.column import Column, Part
from dqlab.tables.hashing import hash_values
from dqlab.tables.parsing import dates

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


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

    def stored(self, value: Any) -> Any:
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

    def all_stored(self, given: Sequence[Any]) -> np.ndarray:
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


def stored_values(summary: ColumnSummary, zone: str | None) -> Iterator[tuple[Values, Counts]]:
    """The values that a summary has counts of, family by family."""
    for family, lane in summary.lanes.items():
        counts = counts_of(lane)
        yield Values(family, counts.values if counts.labels is None else counts.labels, zone), counts


def kind_of(value: Any) -> str:
    by_class = {
        bool: kinds.BOOLEAN,
        str: kinds.TEXT,
        pd.Timestamp: kinds.TIMESTAMP,
        pd.Timedelta: kinds.DURATION,
    }
    return next((kind for cls, kind in by_class.items() if isinstance(value, cls)), kinds.NUMBER)


def is_word(value: Any) -> bool:
    """Text that stands for itself. A date in ISO 8601 stands for that time, however the data writes it."""
    return isinstance(value, str) and not re.fullmatch(dates.ISO, value)


def _number_spelled(value: Any) -> int | float | None:
    """The number whose digits this text is: "7" and "2.5", but not "007"."""
    if not isinstance(value, str) or not re.fullmatch(r"0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9]", value):
        return None
    return float(value) if "." in value else int(value)


def as_filter_means(column: Column, sign: str, value: Any, label: Any) -> Any:
    """As in pandas, True is 1 in a filter. One that no value of the column's kind could meet is refused.

    Its rule would have nothing to judge, and the mistake would go unseen.
    """
    held, kind = {kinds.kind_of_family(family) for family in column.type.families}, kind_of(value)
    if not held or held & {kind, *kinds.TEXTUAL} or (kind == kinds.TEXT and held & kinds.TEMPORAL):
        return value
    if kind in kinds.NUMERIC and held & kinds.NUMERIC and value in (0, 1):
        return int(value) if kind == kinds.BOOLEAN else bool(value)
    # Codes are read as numbers in a batch that has none with a letter.
    may_be_code = kind == kinds.TEXT and (sign in ("==", "!=", "in") or _number_spelled(value) is not None)
    if may_be_code and kinds.NUMBER in held:
        return value
    raise errors.BadType(f"where compares {label}, which is of kind {column.type.kind}, with {value!r}.")


def _as_meant(value: Any, values: Values) -> Any:
    """Beside times or durations, text means one of those. Beside numbers, so do digits."""
    if values.family == kinds.NUMBER and (number := _number_spelled(value)) is not None:
        return number
    return arguments.bound(value, "The value") if values.family in kinds.TEMPORAL else value


def _as_listed(value: Any, values: Values) -> Any:
    """A list may hold words beside its times, for a column that does."""
    try:
        return _as_meant(value, values) if isinstance(value, str) else value
    except errors.BadValue:
        return value


def among(values: Values, wanted: Sequence[Any]) -> np.ndarray:
    wanted = [_as_listed(value, values) for value in wanted]
    found = values.none()
    for kind in {kind_of(value) for value in wanted}:
        own = [value for value in wanted if kind_of(value) == kind]
        if kind != kinds.TEXT:
            data, known = values.read_as(kind)
            listed = values.all_stored(own)
            data, listed = exact.same_dtype(
                [data, listed.astype(data.dtype) if data.itemsize < 8 else listed]
            )
            found |= known & np.isin(data, listed)
        elif values.family in kinds.TEXTUAL:
            found |= parsing.mask(pc.is_in(values.data, pa.array(own, pa.large_string())))
    return found


def holds(values: Values, sign: str, value: Any) -> np.ndarray:
    """Where `values <sign> value` is true. Values of another kind are only unequal."""
    value = _as_meant(value, values) if isinstance(value, str) else value
    if sign in ("==", "!="):
        return among(values, [value]) == (sign == "==")
    if isinstance(value, str) and not is_word(value) and values.family == kinds.TEXT:
        value = arguments.bound(value, "The value")  # In the order of characters, "?" would be a late date.
    if isinstance(value, str):
        if values.family != kinds.TEXT:
            return values.none()
        return np.asarray(OPERATORS[sign](values.data.to_numpy(zero_copy_only=False), value), dtype=bool)
    data, known = values.read_as(kind_of(value))
    if data.dtype.kind == "i" and isinstance(value, float) and value.is_integer():
        value = int(value)  # NumPy would round the integers instead.
    return known & np.asarray(OPERATORS[sign](data, values.stored(value)), dtype=bool)


def rows_where(column: Column, test: Callable[[Values], np.ndarray]) -> np.ndarray:
    """The rows whose value meets a test. A missing value does not."""
    found = np.zeros(column.length, dtype=bool)
    for part in column.parts:
        met = test(Values.of(part, column.type.zone))
        if len(met) == column.length:
            return met
        found[part.present()] = met
    return found


def in_order(columns: Sequence[Column]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column, numbers that sort as its values do, and the rows that have one."""
    families = {family for column in columns for family in column.type.comparable}
    if families == {kinds.TEXT}:
        return _ranks(columns)
    wanted = {kinds.kind_of_family(family) for family in families} - {kinds.TEXT}
    if len(wanted) > 1 or kinds.NESTED in wanted or {kinds.TIMESTAMP, kinds.INSTANT} <= families:
        named = " and ".join(sorted(families)).replace(kinds.INSTANT, "timestamp with a zone")
        raise errors.BadType(f"Values of these kinds have no common order: {named}.")
    found = [read_as(column, min(wanted, default=kinds.NUMBER)) for column in columns]
    return list(
        zip(exact.same_dtype([data for data, _ in found]), (known for _, known in found), strict=True)
    )


def compared(left: Column, sign: str, right: Column) -> np.ndarray:
    """The rows where `left <sign> right` is true. Any two values are equal or not, even with no order."""
    families = [column.type.comparable for column in (left, right)]
    is_plain = all(len(own) <= 1 for own in families) and not (families[0] | families[1]) & kinds.TEXTUAL
    if is_plain or sign not in ("==", "!="):
        (a, has_a), (b, has_b) = in_order([left, right])
        return has_a & has_b & np.asarray(OPERATORS[sign](a, b), dtype=bool)
    equal = hash_values(left) == hash_values(right)
    wanted = {kinds.kind_of_family(family) for family in families[0] ^ families[1]} - kinds.TEXTUAL
    for kind in wanted or _kind_despite_strays([left, right]):
        (a, has_a), (b, has_b) = read_as(left, kind), read_as(right, kind)
        equal |= has_a & has_b & np.asarray(operator.eq(*exact.same_dtype([a, b])), dtype=bool)
    return left.present() & right.present() & (equal == (sign == "=="))


def _kind_despite_strays(columns: Sequence[Column]) -> set[str]:
    """The kind of two columns of text, if only a stray cell made them so. Then "7.0" equals "7"."""
    if not all(map(strays.holds_values, columns)):
        return set()
    read = list(map(strays.without_strays, columns))
    has_strays = any(
        own.missing_count > column.missing_count for own, column in zip(read, columns, strict=True)
    )
    found = {own.type.kind for own in read}
    return found if has_strays and len(found) == 1 and found < kinds.ORDERED else set()


def read_as(column: Column, kind: str) -> tuple[np.ndarray, np.ndarray]:
    read = [Values.of(part, None).read_as(kind) for part in column.parts]
    if len(read) == 1 and len(read[0][0]) == column.length:
        return read[0]
    arrays = exact.same_dtype([data for data, _ in read]) if read else []
    data = np.zeros(column.length, dtype=np.result_type(*arrays) if arrays else np.int64)
    known = np.zeros(column.length, dtype=bool)
    for part, array, (_, is_read) in zip(column.parts, arrays, read, strict=True):
        rows = part.present()
        data[rows], known[rows] = array, is_read
    return data, known


def _ranks(columns: Sequence[Column]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Text that mostly reads as numbers or as times sorts as those, and other text by its characters."""
    for kind in (kinds.NUMBER, kinds.TIMESTAMP):
        found = [read_as(column, kind) for column in columns]
        known = [int(is_read.sum()) for _, is_read in found]
        if all(known) and sum(known) > sum(column.length - column.missing_count for column in columns) / 2:
            return list(zip(exact.same_dtype([d for d, _ in found]), (k for _, k in found), strict=True))
    words = [part.text() for column in columns for part in column.parts]
    ranks, done = pc.rank(pa.concat_arrays(words), tiebreaker="dense").to_numpy().astype(np.int64), 0
    found = []
    for column in columns:
        data = np.zeros(column.length, dtype=np.int64)
        for part in column.parts:
            rows = np.flatnonzero(part.present())
            data[rows], done = ranks[done : done + len(rows)], done + len(rows)
        found.append((data, column.present()))
    return found
