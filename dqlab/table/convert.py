"""From pandas' and Arrow's dtypes to `Column`, with no copy where the dtype allows, or value by value."""

import contextlib
import datetime as dt
import functools
import json
import math
import numbers
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dqlab.table import kinds
from dqlab.table.column import Column, Part, as_category, column_of, contiguous
from dqlab.table.exact import INT64_LIMIT

# By pandas' name for them: the Python types that Arrow reads as `from_objects` does.
_PLAIN_OBJECTS = {"integer": int, "floating": float, "boolean": bool, "date": dt.date}


def from_pandas(values: pd.Series | pd.Index) -> Column:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = values.array.codes
        return as_category(from_pandas(dtype.categories), pa.array(codes, mask=codes < 0))
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        return _from_floats(values.to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind == "i" and dtype.isnative:
        return column_of(len(values), [Part(kinds.NUMBER, pa.chunked_array([values.to_numpy()]))])
    if isinstance(dtype, pd.SparseDtype):
        return from_pandas(pd.Series(values.array.to_dense()))
    if isinstance(dtype, pd.PeriodDtype):
        return from_pandas(pd.PeriodIndex(values).to_timestamp())
    boxed = pd.api.types.is_object_dtype(dtype)
    held = pd.api.types.infer_dtype(values) if boxed else None
    # What Arrow cannot take whole is sorted value by value.
    with contextlib.suppress(pa.ArrowException, UnicodeError, OverflowError):
        if isinstance(dtype, pd.DatetimeTZDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "Mm"):
            ticks = np.ascontiguousarray(values.array.asi8)
            return from_arrow(_masked(ticks, ticks != pd.NaT.value, _time_type(values)))
        if held == "string":
            return from_arrow(pa.array(values, pa.large_string(), from_pandas=True))
        if held in _PLAIN_OBJECTS and set(map(type, values.to_numpy())) <= {_PLAIN_OBJECTS[held], type(None)}:
            column = from_arrow(pa.array(values.to_numpy()))
            return column_of(len(values), column.parts, boxed=held != "date")
        if not boxed and not isinstance(dtype, pd.IntervalDtype):
            return from_arrow(pa.array(values.array if dtype.kind in "OMm" else values))
    # pandas has no dtype for these, so a column of nothing else is as typed as one of floats.
    return from_objects(values, boxed=boxed and held not in ("decimal", "date", "datetime", "timedelta"))


def _time_type(values: pd.Series | pd.Index) -> pa.DataType:
    unit = values.array.unit
    return pa.duration(unit) if values.dtype.kind == "m" else pa.timestamp(unit, values.array.tz)


def from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    data = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    dtype = data.type
    if data.null_count == len(data):
        return column_of(len(data), [], zone=getattr(dtype, "tz", None))
    if getattr(dtype, "extension_name", "").startswith("pandas."):  # periods and intervals
        return from_pandas(data.to_pandas())
    if types.is_floating(dtype):
        return _from_floats(data.to_numpy())
    if types.is_dictionary(dtype):
        if types.is_string_view(dtype.value_type):
            data = data.cast(pa.dictionary(pa.int32(), pa.large_string()))
        # Joining unifies the dictionaries, unless they are equal.
        encoded = contiguous(data)
        return as_category(from_arrow(encoded.dictionary), encoded.indices)
    if types.is_date(dtype):
        return from_arrow(data.cast(pa.timestamp("ms")))
    if types.is_timestamp(dtype) or types.is_duration(dtype):
        zone = getattr(dtype, "tz", None)
        family = kinds.DURATION if types.is_duration(dtype) else kinds.INSTANT if zone else kinds.TIMESTAMP
        ticks = Part(family, data.cast(pa.int64()), kinds.NANOSECONDS[dtype.unit])
        return column_of(len(data), [ticks], zone=zone)
    if dtype == pa.time64("ns"):  # Spelled as Python spells its own times, which end at microseconds.
        return from_arrow(pc.replace_substring_regex(data.cast(pa.string()), r"\.0{9}$|000$", ""))
    if types.is_string_view(dtype):
        return from_arrow(data.cast(pa.large_string()))
    if types.is_string(dtype) or types.is_large_string(dtype):
        return column_of(len(data), [Part(kinds.TEXT, data)])
    if types.is_boolean(dtype):
        return column_of(len(data), [Part(kinds.BOOLEAN, data)])
    if types.is_integer(dtype) and not (types.is_uint64(dtype) and (pc.max(data).as_py() or 0) >= 2**63):
        return column_of(len(data), [Part(kinds.NUMBER, data)])
    return from_objects(data.to_pylist(maps_as_pydicts="lossy" if types.is_map(dtype) else None), boxed=False)


def _from_floats(values: np.ndarray) -> Column:
    values = np.ascontiguousarray(values, dtype=np.float32 if values.itemsize < 8 else np.float64)
    finite = np.isfinite(values)
    masks = {kinds.NUMBER: finite}
    if not finite.all() and np.isinf(values[~finite]).any():
        masks[kinds.INFINITE] = np.isinf(values)
    dtype = pa.from_numpy_dtype(values.dtype)
    return column_of(
        len(values), [Part(family, _masked(values, own, dtype)) for family, own in masks.items()]
    )


def _masked(values: np.ndarray, present: np.ndarray, dtype: pa.DataType) -> pa.ChunkedArray:
    """Several times as quick as `pyarrow.array`, which tests the values one by one."""
    buffers = [pa.py_buffer(np.packbits(present, bitorder="little")), pa.py_buffer(values)]
    return pa.chunked_array([pa.Array.from_buffers(dtype, len(values), buffers)])


# A family, the Arrow type that will store the value, and the value; None for a missing one.
Sorted = tuple[str, str, object] | None
_EPOCH_DAY = dt.date(1970, 1, 1).toordinal()


def from_objects(values: Iterable[object], *, boxed: bool) -> Column:
    items = list(values)
    stored: dict[tuple[str, str], list[object]] = defaultdict(lambda: [None] * len(items))
    for position, item in enumerate(items):
        if found := _sorter(type(item))(item):  # type: ignore[arg-type]
            stored[found[:2]][position] = found[2]
    parts = [
        Part(family, pa.chunked_array([pa.array(held, dtype)])) for (family, dtype), held in stored.items()
    ]
    return column_of(len(items), parts, boxed=boxed)


@functools.lru_cache(maxsize=256)
def _sorter(cls: type) -> Callable[[object], Sorted]:
    return next(sorter for classes, sorter in _SORTERS if issubclass(cls, classes))


def _whole(family: str, value: int) -> Sorted:
    if -INT64_LIMIT <= value < INT64_LIMIT:
        return family, "int64", value
    float(value)  # Raises for an integer too large for any statistic.
    return family, "large_string", str(value)


def _real(value: float | Decimal) -> Sorted:
    rounded = float(value)
    if not math.isfinite(rounded):
        return None if math.isnan(rounded) else (kinds.INFINITE, "float64", rounded)
    if not isinstance(value, float | np.floating) and value == int(value):
        return _whole(kinds.NUMBER, int(value))
    return kinds.NUMBER, "float64", rounded


def _time(family: str, value: pd.Timestamp | pd.Timedelta) -> Sorted:
    if value is pd.NaT:
        return None
    return _whole(family, int(value.asm8.view("i8")) * kinds.NANOSECONDS[value.unit])


def _timestamp(value: dt.datetime | np.datetime64) -> Sorted:
    stamp = pd.Timestamp(value)
    return _time(kinds.TIMESTAMP if stamp.tzinfo is None else kinds.INSTANT, stamp)


def _text(value: object) -> Sorted:
    # Arrow cannot hold a lone surrogate.
    return kinds.TEXT, "large_string", str(value).encode(errors="backslashreplace")


def _nested(value: object) -> Sorted:
    spelled = json.dumps(_plain(value), sort_keys=True, ensure_ascii=False)
    return kinds.NESTED, "large_string", spelled.encode(errors="backslashreplace")


def _plain(value: object) -> object:
    """A nested value as JSON would hold it, the same from pandas as from Arrow."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        # Arrow fills the fields that a record lacks with nulls.
        fields = ((str(name), _plain(item)) for name, item in value.items())
        return {name: item for name, item in fields if item is not None}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if pd.isna(value) is True:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real | Decimal):
        return int(value) if math.isfinite(value) and value == int(value) else float(value)  # type: ignore[arg-type]
    return str(value)


_SORTERS: list[tuple[type | tuple[type, ...], Callable[[Any], Sorted]]] = [
    (str, _text),
    ((type(None), type(pd.NA), type(pd.NaT)), lambda _: None),
    ((bool, np.bool_), lambda value: (kinds.BOOLEAN, "bool", bool(value))),
    ((dt.timedelta, np.timedelta64), lambda value: _time(kinds.DURATION, pd.Timedelta(value))),
    (numbers.Integral, lambda value: _whole(kinds.NUMBER, int(value))),
    ((numbers.Real, Decimal), _real),
    ((dt.datetime, np.datetime64), _timestamp),
    (dt.date, lambda value: _whole(kinds.TIMESTAMP, (value.toordinal() - _EPOCH_DAY) * 86_400 * 10**9)),
    ((list, tuple, set, frozenset, Mapping, np.ndarray), _nested),
    (object, _text),
]
