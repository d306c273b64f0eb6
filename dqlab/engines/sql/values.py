"""What a column's SQL gives, in the types that the column has in memory."""

import pandas as pd
import pyarrow as pa

from dqlab.engines.sql import columns
from dqlab.engines.sql.columns import DatabaseColumn
from dqlab.io.types import cells
from dqlab.table import to_pandas

_TYPES = {
    columns.INTEGER: pa.int64(),
    columns.FLOAT: pa.float64(),
    columns.DECIMAL: pa.float64(),
    columns.BOOLEAN: pa.bool_(),
    columns.TEXT: pa.string(),
    columns.DATE: pa.date32(),
    columns.TIMESTAMP: pa.timestamp("us"),
    columns.INSTANT: pa.timestamp("us", "UTC"),
}


def in_memory(values: pa.Array, column: DatabaseColumn) -> pa.Array:
    if column.type == columns.OTHER:
        return values
    kind = _TYPES[column.type]
    if pa.types.is_timestamp(kind) and cells.is_text(values.type):
        return values.cast(pa.timestamp("us")).cast(kind)
    if pa.types.is_null(values.type) or (column.type == columns.FLOAT and pa.types.is_integer(values.type)):
        return values.cast(kind, safe=False)
    return values


def frame_of(rows: pa.Table) -> pd.DataFrame:
    """A mixed column keeps each value's own type."""
    mixed = {at: values for at, values in enumerate(rows.columns) if pa.types.is_union(values.type)}
    for at in mixed:
        rows = rows.set_column(at, rows.column_names[at], pa.nulls(len(rows)))
    frame = to_pandas.frame_of(rows, {})
    for at, values in mixed.items():
        frame.isetitem(at, pd.Series(values.to_pylist(), dtype=object))
    return frame
