"""A column's values held against given values, or against another column's."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, errors
from dqlab.common.arguments import Scalar
from dqlab.metrics.definition import counts_of
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.table import exact, kinds, parsing
from dqlab.table.column import Column
from dqlab.table.hashing import hash_values
from dqlab.table.parsing import dates
from dqlab.validation.data.values import Values, holds_values, without_strays

OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray | Scalar], np.ndarray]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def stored_values(summary: ColumnSummary, zone: str | None) -> Iterator[tuple[Values, Counts]]:
    """The values that a summary has counts of, family by family."""
    for family, lane in summary.lanes.items():
        counts = counts_of(lane)
        yield Values(family, counts.values if counts.labels is None else counts.labels, zone), counts


def kind_of(value: object) -> str:
    by_class = {
        bool: kinds.BOOLEAN,
        str: kinds.TEXT,
        pd.Timestamp: kinds.TIMESTAMP,
        pd.Timedelta: kinds.DURATION,
    }
    return next((kind for cls, kind in by_class.items() if isinstance(value, cls)), kinds.NUMBER)


def is_word(value: object) -> bool:
    """Text that stands for itself. A date in ISO 8601 stands for that time, however the data writes it."""
    return isinstance(value, str) and not re.fullmatch(dates.ISO, value)


def _number_spelled(value: object) -> int | float | None:
    """The number whose digits this text is: "7" and "2.5", but not "007"."""
    if not isinstance(value, str) or not re.fullmatch(r"0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9]", value):
        return None
    return float(value) if "." in value else int(value)


def as_filter_means(column: Column, sign: str, value: Scalar, label: Hashable) -> Scalar:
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


def _as_meant(value: Scalar, values: Values) -> Scalar:
    """Beside times or durations, text means one of those. Beside numbers, so do digits."""
    if values.family == kinds.NUMBER and (number := _number_spelled(value)) is not None:
        return number
    return arguments.bound(value, "The value") if values.family in kinds.TEMPORAL else value


def _as_listed(value: Scalar, values: Values) -> Scalar:
    """A list may hold words beside its times, for a column that does."""
    try:
        return _as_meant(value, values) if isinstance(value, str) else value
    except errors.BadValue:
        return value


def _by_kind(values: Values, wanted: Sequence[Scalar]) -> dict[str, dict[int, Scalar]]:
    """What the wanted values mean beside these, each by its position. Text may also mean a date."""
    found: dict[str, dict[int, Scalar]] = defaultdict(dict)
    for at, given in enumerate(wanted):
        value = _as_listed(given, values)
        found[kind_of(value)][at] = value
        may_be_a_day = values.family == kinds.TEXT and isinstance(value, str) and not is_word(value)
        if may_be_a_day and (day := pd.to_datetime(value, errors="coerce")) is not pd.NaT:
            found[kinds.TIMESTAMP][at] = day
    return found


def _beside(values: Values, kind: str, wanted: list[Scalar]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`read_as`, and the wanted values in the same dtype."""
    (data, known), listed = values.read_as(kind), values.all_stored(wanted)
    data, listed = exact.same_dtype([data, listed.astype(data.dtype) if data.itemsize < 8 else listed])
    return data, known, listed


def among(values: Values, wanted: Sequence[Scalar]) -> np.ndarray:
    found = values.none()
    for kind, own in _by_kind(values, wanted).items():
        if kind != kinds.TEXT:
            data, known, listed = _beside(values, kind, list(own.values()))
            found |= known & np.isin(data, listed)
        elif values.family in kinds.TEXTUAL:
            found |= parsing.mask(pc.is_in(values.data, pa.array(list(own.values()), pa.large_string())))
    return found


def places_among(values: Values, wanted: Sequence[Scalar]) -> np.ndarray:
    """For each value, the position of the last wanted one that it is `among`, or -1."""
    found = np.full(len(values.data), -1)
    for kind, own in _by_kind(values, wanted).items():
        # A search finds the first, so the last comes first. No match gives the -1 at the end.
        positions, listed = np.array([*reversed(own), -1]), list(reversed(own.values()))
        if kind != kinds.TEXT:
            data, known, stored = _beside(values, kind, listed)
            distinct, firsts = np.unique(stored, return_index=True)
            nearest = np.minimum(np.searchsorted(distinct, data), len(distinct) - 1)
            matches = np.where(known & (distinct[nearest] == data), firsts[nearest], -1)
        elif values.family in kinds.TEXTUAL:
            matches = pc.index_in(values.data, pa.array(listed, pa.large_string())).fill_null(-1).to_numpy()
        else:
            continue
        found = np.maximum(found, positions[matches])
    return found


def holds(values: Values, sign: str, value: Scalar) -> np.ndarray:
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


def meets(values: Values, sign: str, given: Sequence[Scalar]) -> np.ndarray:
    """`among` if the sign is "in", and else `holds`."""
    return among(values, given) if sign == "in" else holds(values, sign, given[0])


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
    """The rows where `left <sign> right` is true. Two values are equal or not, even with no order."""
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
    if not all(map(holds_values, columns)):
        return set()
    read = list(map(without_strays, columns))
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
