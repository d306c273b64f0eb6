"""From the text of cells to values of a known type. What does not fit is null, and is pointed out."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table import parsing
from dqlab.table.parsing import numbers
from dqlab.table.parsing.arrays import cast_or_null, only
from dqlab.table.parsing.markers import present
from dqlab.table.parsing.spelling import Spelling, is_numeric, values_of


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
