"""The edge where a user's frame becomes a `Table`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.common.types import TableLike
from dqlab.table import convert, to_pandas
from dqlab.table.arrow_types import without_views
from dqlab.table.column import Column
from dqlab.table.labels import INDEX, ROW_LABELS, ColumnKey, keys_of
from dqlab.table.schema import Schema
from dqlab.table.table import Table

if TYPE_CHECKING:
    import polars

T = TypeVar("T")
Snapshot: TypeAlias = pd.DataFrame | pa.Table
COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_ROWS_FOR_THREADS = 500_000
_HINTS = {
    "Series": "Use .to_frame().",
    "str": "To read a file, use dqlab.read(path).",
    "dict": "Use pandas.DataFrame(...).",
    "list": "Use pandas.DataFrame(...).",
    "ndarray": "Use pandas.DataFrame(...).",
}


def to_table(data: object, *, copy: bool = False) -> tuple[Table, Schema]:
    table, schema = table_of_snapshot(held := snapshot(data, copy=copy))
    # An empty polars frame only says what to give back, and keeps no second copy of the rows alive.
    table.original = (held, data.clear() if is_polars(data) else None)
    return table, schema


def snapshot(data: object, *, copy: bool = False) -> Snapshot:
    """The data, where edits through pandas do not reach it. With `copy`, writes into buffers do not either.

    A pandas frame stays one. Anything else becomes an Arrow table.
    """
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=copy or not COPY_ON_WRITE)
    return _copied(_read_stream(data)) if copy else _read_stream(data)


def row_picker(held: Snapshot, given: object) -> Callable[[np.ndarray], TableLike]:
    """Picks rows from a snapshot of `given`, and gives them in the same kind of container."""
    if is_polars(given):
        return given.clone().__getitem__
    return held.take if isinstance(held, pd.DataFrame) else partial(_take, held)


def _take(arrow: pa.Table, positions: np.ndarray) -> pa.Table:
    """Arrow cannot take from a view, so such a column is given in its plain type."""
    plain = pa.schema(map(without_views, arrow.schema), arrow.schema.metadata)
    return (arrow if plain == arrow.schema else arrow.cast(plain)).take(positions)


def is_polars(data: object) -> TypeGuard["polars.DataFrame"]:
    return type(data).__module__.startswith("polars.")


def as_pandas(rows: TableLike, positions: np.ndarray) -> pd.DataFrame:
    """Rows that have no index of their own get their positions."""
    if isinstance(rows, pd.DataFrame):
        return rows.copy()
    return to_pandas.frame_of(rows.to_arrow() if is_polars(rows) else rows).set_axis(pd.Index(positions))


def table_of_snapshot(frame: Snapshot) -> tuple[Table, Schema]:
    if isinstance(frame, pd.DataFrame):
        # The frame must stay alive: copy-on-write spares only the data that something still refers to.
        sources = dict(zip(keys_of(frame.columns), (series for _, series in frame.items()), strict=True))
        if isinstance(frame.index, pd.DatetimeIndex):
            sources[INDEX] = pd.Series(frame.index, copy=True)
        table, schema = _convert(sources, len(frame), convert.from_pandas, lambda series: series, frame.index)
        is_named = INDEX in sources and isinstance(frame.index.name, str)
        return table, replace(schema, index_name=frame.index.name) if is_named else schema
    return _from_arrow(frame)


def _from_arrow(arrow: pa.Table) -> tuple[Table, Schema]:
    arrays = dict(zip(keys_of(arrow.column_names), arrow.columns, strict=True))
    # pyarrow turns an unnamed pandas index into columns with these names.
    for key in [key for key in arrays if key.label.startswith("__index_level_")]:
        index = arrays.pop(key)
        if pa.types.is_timestamp(index.type):
            arrays[INDEX] = index
    return _convert(
        arrays,
        arrow.num_rows,
        convert.from_arrow,
        to_pandas.series_of,
        pd.RangeIndex(arrow.num_rows),
    )


def _read_stream(data: object) -> pa.Table:
    name = type(data).__name__
    if name != "Series" and hasattr(data, "__arrow_c_stream__"):
        try:
            return pa.table(data)
        except (pa.ArrowException, OSError) as cause:
            raise errors.BadType(f"This {name} cannot be read as a table: {cause}") from cause
    hint = "Use .collect()." if hasattr(data, "collect") else _HINTS.get(name, "")
    raise errors.BadType(
        f"Expected a table (a pandas or polars DataFrame, or an Arrow stream), not {name}. {hint}".strip()
    )


def _copied(table: pa.Table) -> pa.Table:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.ipc.open_stream(sink.getvalue()).read_all()


def _convert(
    sources: dict[ColumnKey, T],
    length: int,
    to_column: Callable[[T], Column],
    to_series: Callable[[T], pd.Series],
    index: pd.Index,
) -> tuple[Table, Schema]:
    problems = {}

    def converted(key: ColumnKey) -> Column:
        try:
            return to_column(sources[key])
        except Exception as cause:  # Users' objects can raise anything, and must not stop other columns.
            problems[key] = f"The values of {key} cannot be read: {type(cause).__name__}: {cause}"
            return Column(length)

    columns = dict(
        zip(sources, parallel.mapped(converted, sources, threads=length >= _ROWS_FOR_THREADS), strict=True)
    )

    def series(key: ColumnKey) -> pd.Series | None:
        if key == ROW_LABELS:
            return pd.Series(index.to_flat_index())
        return to_series(sources[key]) if key in sources else None

    keys = tuple(key for key in sources if key != INDEX)
    table = Table(keys, length, lambda key: columns.get(key) or Column(length), series)
    types = {key: column.type for key, column in columns.items()}
    return table, Schema(length, types, dict.fromkeys(types, length), problems)
