"""From pandas' and Arrow's dtypes to `Column`, without a copy where the dtype allows."""

import contextlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dqlab.table import kinds
from dqlab.table.column import Column, Part, as_category, column_of, contiguous
from dqlab.table.objects import from_objects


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
    with contextlib.suppress(pa.ArrowException, UnicodeError):
        if held == "string":
            return from_arrow(pa.array(values, pa.large_string(), from_pandas=True))
        if not boxed and not isinstance(dtype, pd.IntervalDtype):
            return from_arrow(pa.array(values.array if dtype.kind in "OMm" else values))
    # pandas has no dtype for these, so a column of nothing else is as typed as one of floats.
    return from_objects(values, boxed=boxed and held not in ("decimal", "date", "datetime", "timedelta"))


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
        encoded = contiguous(data.unify_dictionaries())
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
    if not finite.all():
        masks[kinds.INFINITE] = np.isinf(values)
    parts = []
    for family, mask in masks.items():
        buffers = [pa.py_buffer(np.packbits(mask, bitorder="little")), pa.py_buffer(values)]
        array = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
        parts.append(Part(family, pa.chunked_array([array])))
    return column_of(len(values), parts)
