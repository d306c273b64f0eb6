"""The step that changes the types of columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import errors
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import Effect, Reasons, Step, by_column

_WORDS = {"text": "string", "number": "float64", "integer": "int64", "int": "int64", "float": "float64"}
_WORDS |= {"date": "date32", "timestamp": "timestamp[us]", "duration": "duration[us]"}
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"


def type_of(given: Any) -> pa.DataType:
    if isinstance(given, pa.DataType):
        return type_of(str(given).replace("halffloat", "float16") + "32" * (given == pa.float32()))
    text = re.sub(r"\[(day|ms)\]$", "", str(given)) if str(given).startswith("date") else str(given)
    try:
        if zoned := re.fullmatch(r"timestamp\[(\w+), *tz=(.+)\]", text):
            pc.hour(pa.array([0], dtype := pa.timestamp(zoned[1], zoned[2])))  # It refuses an unknown zone.
            return dtype
        if fixed := re.fullmatch(r"decimal(?:128)?\((\d+), *(\d+)\)", text):
            return pa.decimal128(int(fixed[1]), int(fixed[2]))
        return pa.type_for_alias(_WORDS.get(text, text))
    except values.ARROW_FAULTS:
        raise errors.BadValue(
            f"{given!r} is no type. Write one such as int64, float64, string, bool, date, timestamp, "
            "'timestamp[ms, tz=Europe/Oslo]' or 'decimal(9, 2)'."
        ) from None


class Cast(Step):
    """`columns` maps names to Arrow types. A row with a value that its new type cannot hold is quarantined."""

    kind = "cast"

    def __init__(self, columns: Mapping[str, Any], **wiring: Any) -> None:
        given = by_column(columns, "columns", "{flight: string}")
        self.types = {name: type_of(dtype) for name, dtype in given.items()}
        spelled = {name: "float32" if own == pa.float32() else str(own) for name, own in self.types.items()}
        super().__init__({"columns": spelled}, wiring)

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, self.types)
        for name, dtype in self.types.items():
            try:
                _converted(pa.nulls(1, old := values.decoded(schema.field(name).type)), dtype)
            except pa.ArrowException:
                raise errors.BadType(f"{name} is {old}, which cannot be cast to {dtype}.") from None
        return super().fit(schema)

    def apply(self, batch: pa.RecordBatch, hint: Any) -> Effect:
        reasons, columns = Reasons(batch.num_rows), {}
        for name, dtype in self.types.items():
            old = values.column(batch, name)
            if values.is_text(old.type) and not values.is_text(dtype):
                old = pc.utf8_trim_whitespace(old)
                old = pc.if_else(pc.equal(old, ""), None, old)
            columns[name] = new = _leniently(old, dtype)
            if new.null_count > old.null_count:
                lost = values.flags(pc.and_(old.is_valid(), new.is_null()))
                reasons.add(np.flatnonzero(lost), f"{name} cannot be read as {dtype}")
        return Effect.sifted(values.with_columns(batch, columns), reasons)


def _converted(old: pa.Array, dtype: pa.DataType) -> pa.Array:
    """A time with no offset is read in the zone of its type."""
    if values.is_text(old.type) and pa.types.is_integer(dtype):
        old = pc.replace_substring_regex(old, r"^\+?([+-]?\d+)(\.0*)?$", r"\1")
    if (
        (zone := getattr(dtype, "tz", None)) is None
        or getattr(old.type, "tz", None)
        or values.is_number(old.type)
    ):
        return old.cast(dtype)
    zoned = pa.nulls(len(old), dtype)
    if values.is_text(old.type):
        has_offset = pc.match_substring_regex(old, r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$")
        zoned, old = pc.if_else(has_offset, old, None).cast(dtype), pc.if_else(has_offset, None, old)
    return pc.coalesce(zoned, pc.assume_timezone(old.cast(pa.timestamp(dtype.unit)), zone))


def _leniently(old: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Arrow casts all values or none, so those at fault are found by halving the distinct ones."""
    try:
        return _converted(old, dtype)
    except pa.ArrowInvalid:
        if values.is_text(old.type) and values.is_number(dtype):
            old = pc.if_else(pc.match_substring_regex(old, _NUMBER), old, None)
        encoded = old.dictionary_encode()
        return _by_halves(encoded.dictionary, dtype).take(encoded.indices)


def _by_halves(old: pa.Array, dtype: pa.DataType) -> pa.Array:
    try:
        return _converted(old, dtype)
    except pa.ArrowInvalid:
        if (half := len(old) // 2) == 0:
            return pa.nulls(1, dtype)
        return pa.concat_arrays([_by_halves(old[:half], dtype), _by_halves(old[half:], dtype)])
