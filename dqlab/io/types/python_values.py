"""Columns of Python values, as JSON parsers and database drivers give them, as Arrow arrays."""

import contextlib
import datetime as dt
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from dqlab.common import display
from dqlab.io import cells, limits

# Objects with more distinct keys are maps, and as structs would be nearly all nulls.
_MOST_MEMBERS = 1000
_MIXED = {b"dqlab": b"numbers and text"}
_FAULTS = (pa.ArrowException, OverflowError, ValueError, TypeError)


def batch_of(columns: Iterable[Sequence[object]], names: Sequence[str]) -> pa.RecordBatch:
    """A column that is text only because it has numbers and text is marked: see `has_numbers`."""
    arrays, fields = [], []
    for values, name in zip(columns, names, strict=True):
        kinds = _kinds(values)
        arrays.append(array := array_of(values, name, kinds))
        is_mixed = str in kinds and not kinds.isdisjoint((int, float, Decimal))
        fields.append(pa.field(name, array.type, metadata=_MIXED if is_mixed else None))
    return pa.record_batch(arrays, schema=pa.schema(fields))


def has_numbers(field: pa.Field) -> bool:
    return field.metadata == _MIXED


def array_of(values: Sequence[object], name: str, kinds: set[type] | None = None) -> pa.Array:
    """Values of several kinds become text, since Arrow would make 1.0 of true."""
    kinds = _kinds(values) if kinds is None else kinds
    if Decimal in kinds:
        return _decimals(values, kinds)
    if kinds == {memoryview}:
        return pa.array(values, pa.binary())
    if _are_alike(values, kinds, name, 1):
        convert = cells.with_zones if kinds & {dt.datetime, dict, list} else pa.array
        for kind in (None, pa.uint64()) if kinds == {int} else (None,):
            with contextlib.suppress(*_FAULTS):
                if not isinstance((array := convert(values, kind)).type, pa.BaseExtensionType):
                    return array
    return _as_text(values)


def _kinds(values: Sequence[object]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _decimals(values: Sequence[Any], kinds: set[type]) -> pa.Array:
    """Arrow's decimals have no NaN, which is a missing value, and no infinity, which only floats have."""
    if not kinds <= {Decimal, int, float}:
        return _as_text(values)
    if kinds == {Decimal}:
        with contextlib.suppress(*_FAULTS):
            return pa.array(values)
    values = [None if value != value else value for value in values]
    if float not in kinds:
        with contextlib.suppress(*_FAULTS):
            return pa.array([None if value is None else Decimal(value) for value in values])
    floats = [None if value is None else float(value) for value in values]
    if all(new is old or Decimal(repr(new)) == old for new, old in zip(floats, values, strict=True)):
        return pa.array(floats, pa.float64())
    return _as_text(values)


def _as_text(values: Sequence[object]) -> pa.Array:
    texts = map(cells.spelled, values)
    return pa.array([text and text.encode(errors="backslashreplace").decode() for text in texts], pa.string())


def _are_alike(values: Sequence[object], kinds: set[type], name: str, depth: int) -> bool:
    if kinds in ({dt.datetime}, {dt.time}):
        # Arrow would give all of them the zone of the first, and has no zone for a time of day.
        zoned = {value.tzinfo is not None for value in values if isinstance(value, dt.datetime | dt.time)}
        return zoned == {False} or (zoned == {True} and kinds == {dt.datetime})
    is_alike = len(kinds) <= 1 or kinds in ({int, float}, {int, Decimal})
    if not kinds & {dict, list}:
        return is_alike
    if depth > limits.NESTING:
        raise limits.too_deep(f"column {display.quoted(name)}")
    members: dict[object, list[object]] = {}
    for value in values:
        if type(value) is list:
            members.setdefault(None, []).extend(value)
        elif type(value) is dict:
            for key, inner in value.items():
                members.setdefault(key, []).append(inner)
    inner_alike = [_are_alike(inner, _kinds(inner), name, depth + 1) for inner in members.values()]
    return is_alike and all(inner_alike) and len(members) <= _MOST_MEMBERS
