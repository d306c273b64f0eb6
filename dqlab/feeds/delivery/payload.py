"""A message's bytes: one Arrow IPC stream, which any language can read and which runs no code."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors

VERSION = 1
_VERSION_KEY, _SCALES_KEY = b"dqlab.version", b"dqlab.scales"
_AS_JSON = {b"dqlab.encoding": b"json"}
# Columns that may hold nothing but missing values, or empty lists, keep one type from message to message.
_TYPES = {
    **dict.fromkeys(("group", "feedback", "severity"), pa.string()),
    **dict.fromkeys(("incident", "link"), pa.int64()),
    **dict.fromkeys(("intervals", "histories", "delays"), pa.list_(pa.string())),
}


class TooNew(errors.BadValue):
    """A newer dqlab wrote the message."""


def packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table.combine_chunks())
    return bytes(sink.getvalue().to_pybytes())


def unpacked(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def encode(frame: pd.DataFrame, scales: dict[str, list[str]] | None = None) -> bytes:
    fields, arrays = zip(*(_column(str(name), values) for name, values in frame.items()), strict=True)
    about = {_SCALES_KEY: json.dumps(scales)} if scales else {}
    schema = pa.schema(fields, {_VERSION_KEY: str(VERSION), **about})
    return packed(pa.table(list(arrays), schema=schema))


def decode(payload: bytes, name: str) -> pd.DataFrame:
    try:
        table = unpacked(payload)
        version = int((table.schema.metadata or {})[_VERSION_KEY])
        if version <= VERSION:
            table.validate(full=True)
            return pd.DataFrame({field.name: _series(field, table[field.name]) for field in table.schema})
    except (pa.ArrowException, OSError, KeyError, ValueError) as cause:
        raise errors.BadValue(f"{name} is damaged, or is not dqlab's ({errors.reason(cause)}).") from cause
    raise TooNew(f"{name} is in format version {version}. Upgrade dqlab to read it.")


def scales_in(payload: bytes) -> dict[str, list[str]]:
    """The intervals, histories and delays that the publisher uses, if the message tells them."""
    try:
        return dict(json.loads((pa.ipc.open_stream(payload).schema.metadata or {})[_SCALES_KEY]))
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return {}


def as_json(value: object) -> str:
    """A group as text that tells 1 from "1". What JSON has no type for, such as a date, becomes text."""
    return json.dumps(_plain(value))


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if pd.isna(value) is True:
        return None
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if np.isfinite(value) else str(value)
    return value if isinstance(value, str | int) else str(value)


def _column(name: str, values: pd.Series) -> tuple[pa.Field, pa.Array]:
    try:
        array = pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if array.null_count == len(array) and name in _TYPES:
            array = pa.nulls(len(array), _TYPES[name])
        is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
        if is_text or name != "group":
            array = array.cast(pa.string() if is_text else _TYPES.get(name, array.type))
            return pa.field(name, array.type), array
    except (pa.ArrowException, UnicodeError, OverflowError):
        pass  # Mixed types, or a file's name that is not UTF-8.
    codes, distinct = pd.factorize(values.to_numpy(object))
    spelled = pa.array([*map(as_json, distinct), "null"]).take(np.where(codes < 0, len(distinct), codes))
    return pa.field(name, pa.string(), metadata=_AS_JSON), spelled


def _series(field: pa.Field, values: pa.ChunkedArray) -> pd.Series:
    if field.metadata == _AS_JSON:
        codes, distinct = pd.factorize(values.to_numpy())
        parsed = pd.Series([_frozen(json.loads(text)) for text in distinct], dtype=object)
        return parsed.take(codes).reset_index(drop=True)
    if pa.types.is_list(field.type):
        return pd.Series(list(map(_frozen, values.to_pylist())), dtype=object)
    if field.name == "group" and values.null_count:
        return pd.Series(values.to_pylist(), dtype=object)
    if _TYPES.get(field.name) == pa.int64():
        return values.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return values.to_pandas()


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
