"""From Arrow to pandas with no digit lost. Arrow would make floats of whole numbers with gaps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionDtype

from dqlab.common import parallel
from dqlab.table.exact import LARGEST_SAFE
from dqlab.table.kinds import has_wall_clock

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_ROWS_FOR_THREADS = 50_000


def frame_of(
    table: pa.Table | pa.RecordBatch, dtypes: Mapping[pa.DataType, ExtensionDtype] | None = None
) -> pd.DataFrame:
    """If one column with gaps has integers past 2**53, all 64-bit integers get pandas' nullable dtype.

    `dtypes` are for columns with gaps. Metadata from pandas is not used.
    """
    nullable = nullable_dtypes(table)

    def series(column: pa.ChunkedArray | pa.Array) -> pd.Series:
        return series_of(column, nullable | dict(dtypes or {}) if column.null_count else nullable)

    columns = parallel.mapped(series, table.columns, threads=len(table) >= _ROWS_FOR_THREADS)
    frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(len(table)), copy=False)
    frame.columns = pd.Index(table.column_names)
    return frame


def series_of(
    column: pa.ChunkedArray | pa.Array, dtypes: Mapping[pa.DataType, ExtensionDtype] | None = None
) -> pd.Series:
    if needs_python_values(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    if dtypes is None:
        dtypes = _NULLABLE if _would_round(column) else {}
    # With no chunks, pyarrow would make text an object column.
    values = column if len(column) else pa.nulls(0, column.type)
    if _is_past_its_calendar(column):
        values = values.cast(pa.timestamp(column.type.unit, "UTC"))
    is_nested = pa.types.is_nested(column.type)
    # With a mapper, pyarrow would pass over the dtype of an extension type.
    mapper = dtypes.get if column.type in list(dtypes) else None
    try:
        return values.to_pandas(date_as_object=False, types_mapper=mapper, integer_object_nulls=is_nested)
    except (pa.ArrowException, ValueError, OverflowError):  # such as a time of day in nanoseconds
        return values.to_pandas(types_mapper=pd.ArrowDtype)


def nullable_dtypes(table: pa.Table | pa.RecordBatch) -> dict[pa.DataType, ExtensionDtype]:
    return dict(_NULLABLE) if any(map(_would_round, table.columns)) else {}


def differs_from_arrow(column: pa.ChunkedArray) -> bool:
    """Whether `series_of` is needed even where pandas' own metadata gives the dtypes."""
    return pa.types.is_nested(column.type) or _is_past_its_calendar(column)


def needs_python_values(kind: pa.DataType) -> bool:
    """Inside a list or a struct, Arrow would drop a time's zone, or give its nanoseconds as an integer."""
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    return any(
        getattr(one, "tz", None) or getattr(one, "unit", None) == "ns" or needs_python_values(one)
        for one in inner
    )


def _is_past_its_calendar(column: pa.ChunkedArray | pa.Array) -> bool:
    """pandas could not show such a column."""
    if getattr(column.type, "tz", None) in (None, "UTC") or column.null_count == len(column):
        return False
    ends = pc.min_max(column.cast(pa.int64())).as_py().values()
    return not all(
        has_wall_clock(pd.Timestamp(np.datetime64(end, column.type.unit)), column.type.tz) for end in ends
    )


def _would_round(column: pa.ChunkedArray | pa.Array) -> bool:
    if column.type not in _NULLABLE or not column.null_count:
        return False
    return any(abs(end or 0) > LARGEST_SAFE for end in pc.min_max(column).as_py().values())
