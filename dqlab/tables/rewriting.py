"""From tables back to a frame like the user's, with some cells or rows that are new."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.tables.table import Table, stack


@dataclass(frozen=True, eq=False)
class Original:
    """The rows as a pandas frame. If they came as Arrow or polars, it keeps Arrow's dtypes."""

    frame: pd.DataFrame
    arrow_schema: pa.Schema | None = None
    polars: Any = None

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Original":
        tables = [table for table in tables if table.length] or tables[:1]
        whole = stack(tables)
        held: list[Any] = [table.original[0] if table.original else None for table in tables]
        labels = [key.label for key in whole.keys]
        # Batches that do not line up, or lost rows to expiry, are put together from their columns.
        with contextlib.suppress(ValueError, pd.errors.InvalidIndexError, pa.ArrowException):
            if all(isinstance(one, pd.DataFrame) for one in held):
                frame = held[0] if len(held) == 1 else pd.concat(held)
                if frame.shape[1] == len(labels) and (len(held) == 1 or list(frame.columns) == labels):
                    return cls(frame)
            elif all(isinstance(one, pa.Table) for one in held):
                arrow = pa.concat_tables(held, promote_options="permissive") if held[1:] else held[0]
                if arrow.column_names == labels:
                    frame = arrow.to_pandas(types_mapper=_arrow_dtype, ignore_metadata=True)
                    return cls(frame, arrow.schema, tables[0].original[1])
        return cls(whole.to_labelled_frame())

    def like(self, frame: pd.DataFrame) -> Any:
        """A frame with the same columns, in the container that the rows came in."""
        if self.arrow_schema is None:
            return frame
        arrays = [pa.array(frame.iloc[:, at]) for at in range(frame.shape[1])]
        arrays = [_cast(array, field.type) for array, field in zip(arrays, self.arrow_schema, strict=True)]
        arrow = pa.table(arrays, names=self.arrow_schema.names)
        return arrow if self.polars is None else type(self.polars)(arrow)


def _arrow_dtype(dtype: pa.DataType) -> Any:
    # pandas cannot pick rows from these.
    is_awkward = pa.types.is_dictionary(dtype) or pa.types.is_string_view(dtype)
    return None if is_awkward else pd.ArrowDtype(dtype)


def _cast(array: Any, dtype: pa.DataType) -> Any:
    return array if pa.types.is_null(dtype) or array.type == dtype else array.cast(dtype)


def as_dtype_of(series: pd.Series, values: Any) -> pd.Series:
    """Values in a column's dtype. Numbers are rounded to what it can hold."""
    dtype, new = series.dtype, pd.Series(values)
    arrow = getattr(dtype, "pyarrow_dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return new.where(new.isin(dtype.categories)).astype(dtype)
    if new.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        new = new.round().clip(limits.min, np.nextafter(limits.max + 1.0, 0)).floordiv(1)
    elif new.dtype.kind == "f" and arrow is not None and pa.types.is_decimal(arrow):
        new = new.map(lambda value: round(Decimal(repr(value)), arrow.scale))
    elif new.dtype.kind == "f" and pd.api.types.infer_dtype(series) == "decimal":
        new = new.map(lambda value: Decimal(repr(value)))
    elif new.dtype.kind == "m" and dtype.kind == "m":
        new = new.dt.round(series.dt.unit)
    # A column with no values in a batch has a dtype that says nothing.
    is_blank = not series.notna().any() and new.dtype.kind != dtype.kind and dtype.kind in "fO"
    return new if is_blank else new.astype(dtype)


def rewritten(series: pd.Series, added: int, rows: np.ndarray, values: Any) -> pd.Series:
    """The column with so many rows added at its end, and with `values` at the positions `rows`.

    NumPy's integers and booleans become pandas' own if an added row is left with no value.
    """
    series = series.reset_index(drop=True)
    if not added and not len(rows):
        return series.copy()
    places = np.append(np.arange(len(series)), np.full(added, -1))
    if len(rows):
        new, places[rows] = as_dtype_of(series, values), len(series) + np.arange(len(rows))
        if new.dtype != series.dtype:
            series = new[:0].reindex(series.index)
        series = pd.concat([series, new], ignore_index=True)
    if (places < 0).any() and isinstance(series.dtype, np.dtype) and series.dtype.kind in "iub":
        series = series.convert_dtypes()
    return pd.Series(series.array.take(places, allow_fill=True), dtype=series.dtype)


def frame_of(columns: Sequence[pd.Series], like: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(len(index)), copy=False)
    frame.columns, frame.index, frame.attrs = like.columns, index, dict(like.attrs)
    return frame
