"""Cells as Arrow values of a known type, from text or Python objects. What does not fit is pointed out."""

import contextlib
import datetime as dt
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.io import limits
from dqlab.table import parsing
from dqlab.table.parsing import numbers
from dqlab.table.parsing.arrays import cast_or_null, only
from dqlab.table.parsing.markers import present
from dqlab.table.parsing.spelling import Spelling, is_numeric, values_of

# Objects with more distinct keys are maps, and as structs would be nearly all nulls.
_MOST_MEMBERS = 1000
_MIXED = {b"dqlab": b"numbers and text"}


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def without(text: pa.Array, listed: Sequence[str]) -> pa.Array:
    return only(text, pc.invert(pc.is_in(text, pa.array(["", *listed], text.type))))


def converted(cells: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array | None]:
    """The values, and a mask of the cells that did not fit, if there are any."""
    if not is_text(cells.type):
        values = _recast(cells, spelling.type)
        lost = pc.and_(cells.is_valid(), values.is_null())
        return values, lost if lost.true_count else None
    if pa.types.is_nested(spelling.type):
        text = present(cells.cast(pa.large_string()))
        values = with_zones([_nested(value, spelling.type) for value in text.to_pylist()], spelling.type)
        lost = pc.and_(text.is_valid(), values.is_null())
        return values, lost if lost.true_count else None
    values, strays = parsing.parse(cells, spelling)
    if spelling.decimal_is_open and strays.any():
        votes = numbers.votes(present(pc.unique(cells).cast(pa.large_string())))
        if votes.decimal == "," and not votes.point:
            values, strays = parsing.parse(cells, replace(spelling, decimal=","))
    return values, pa.array(strays) if strays.any() else None


def with_zones(values: Sequence[object], kind: pa.DataType | None = None) -> pa.Array:
    """Importing pandera or pyspark sets PYARROW_IGNORE_TIMEZONE. It shifts a list's times, not an array's."""
    return pa.array(np.fromiter(values, object, len(values)), kind)


def _nested(text: str | None, kind: pa.DataType) -> object:
    with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError, pa.ArrowException):
        value = json.loads(text or "null")
        if holds(kind, pa.infer_type([value])):
            return pa.array([value]).cast(kind)[0].as_py()
    return None


def holds(wide: pa.DataType, kind: pa.DataType) -> bool:
    """Whether a cast keeps every member. Arrow drops those that the new struct lacks, without a word."""
    if pa.types.is_struct(wide) and pa.types.is_struct(kind):
        return all(wide.get_field_index(f.name) >= 0 and holds(wide[f.name].type, f.type) for f in kind)
    if wide.num_fields == kind.num_fields == 1:
        return holds(wide.field(0).type, kind.field(0).type)
    return pa.types.is_null(kind) or pa.types.is_nested(wide) == pa.types.is_nested(kind)


def _recast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text(kind) and not pa.types.is_null(values.type):
        return as_text(values).cast(kind)
    if pa.types.is_nested(values.type) and not holds(kind, values.type):
        spelled = (None if v is None else json.dumps(_pruned(v), default=str) for v in values.to_pylist())
        return with_zones([_nested(text, kind) for text in spelled], kind)
    # Arrow would make 7 true, true 1, and a number a time.
    families = (pa.types.is_boolean, is_numeric, pa.types.is_temporal)
    if any(test(values.type) != test(kind) for test in families) and not pa.types.is_null(values.type):
        return values_of(as_text(values), Spelling(kind, gave=pa.types.is_boolean(kind)))
    if pa.types.is_timestamp(values.type) and pa.types.is_date(kind):
        values = only(values, pc.equal(values, pc.floor_temporal(values, unit="day")))
    return cast_or_null(values, kind)


def _pruned(value: object) -> object:
    if isinstance(value, dict):
        return {key: _pruned(inner) for key, inner in value.items() if inner is not None}
    return list(map(_pruned, value)) if isinstance(value, list) else value


def as_text(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:
        return pa.array((spelled(_pruned(value)) for value in values.to_pylist()), pa.large_string())


def spelled(value: object) -> str | None:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)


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
        convert = with_zones if kinds & {dt.datetime, dict, list} else pa.array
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
    texts = map(spelled, values)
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
