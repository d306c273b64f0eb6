"""Many small tables as one that keeps none of them alive, and its parts again."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.table import exact, kinds
from dqlab.table.column import Column
from dqlab.table.labels import INDEX, ROW_LABELS
from dqlab.table.table import Table, stack

Rows = TypeVar("Rows", pd.Series, pd.DataFrame)


def joined_snapshots(tables: Sequence[Table]) -> pd.DataFrame | pa.Table | None:
    """The frames that the tables came from, as one. None if they do not line up, or lost rows to expiry."""
    held = [table.original[0] if table.original else None for table in tables]
    if len(held) == 1:
        return held[0]
    with contextlib.suppress(ValueError, pd.errors.InvalidIndexError, pa.ArrowException):
        if all(isinstance(one, pd.DataFrame) for one in held):
            return pd.concat(held)
        if all(isinstance(one, pa.Table) for one in held):
            return pa.concat_tables(held, promote_options="permissive")
    return None


def joined(tables: Sequence[Table]) -> Table | None:
    """As `stack`, but a copy. None if one dtype cannot hold a column's values as they are."""
    whole = stack(tables)
    try:
        # pandas 2 warns that it will one day heed the dtype of a blank column.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            columns = {key: whole.column(key).contiguous() for key in (*whole.keys, INDEX)}
            found = {key: whole.series(key) for key in (*columns, ROW_LABELS)}
            series = {key: _in_one_piece(own) for key, own in found.items() if own is not None}
            held = joined_snapshots(tables)
            if held is not None:
                held = held.combine_chunks() if isinstance(held, pa.Table) else _in_one_piece(held)
    except (TypeError, ValueError, OverflowError, pa.ArrowException):
        return None
    if any(key in series and _is_rounded(column, series[key]) for key, column in columns.items()):
        return None
    length = whole.length
    table = Table(
        whole.keys, length, lambda key: columns.get(key) or Column(length), series.get, whole.starts
    )
    table.original = None if held is None else (held, tables[0].original[1])
    return table


def part_of(table: Table, start: int, stop: int) -> Table:
    """Whole batches of a joined table, with their `starts` and their share of the original frame."""
    if stop - start == table.length:
        return table
    first, last = np.searchsorted(table.starts, [start, stop])
    part = table.slice(start, stop).cut(table.starts[first:last] - start)
    if table.original:
        held, polars = table.original
        part.original = (held if isinstance(held, pa.Table) else held.iloc)[start:stop], polars
    return part


def _in_one_piece(rows: Rows) -> Rows:
    """pandas leaves Arrow's chunks apart, and skips a `take` of all rows in their order."""
    backwards = np.arange(len(rows))[::-1]
    return rows.take(backwards).take(backwards)


def _is_rounded(column: Column, series: pd.Series) -> bool:
    parts = (part for part in column.parts if part.family == kinds.NUMBER)
    whole = (part.unscaled() for part in parts if not pa.types.is_floating(part.data.type))
    return series.dtype.kind == "f" and any(exact.magnitude(own) > exact.LARGEST_SAFE for own in whole)
