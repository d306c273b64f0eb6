"""From tables back to a frame like the user's, with some cells or rows that are new."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.table.arrow_types import without_views
from dqlab.table.joining import joined_snapshots
from dqlab.table.labels import ColumnKey, keys_of
from dqlab.table.table import Table, stack

if TYPE_CHECKING:
    import polars


Values: TypeAlias = pd.Series | pd.Index | np.ndarray | Sequence[object]


@dataclass(frozen=True, eq=False)
class Original:
    """The rows as a pandas frame. If they came as Arrow or polars, it keeps Arrow's dtypes."""

    frame: pd.DataFrame
    arrow_schema: pa.Schema | None = None
    polars: "polars.DataFrame | None" = None

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Original":
        tables = [table for table in tables if table.length] or tables[:1]
        whole = stack(tables)
        held = joined_snapshots(tables)
        if isinstance(held, pd.DataFrame) and keys_of(held.columns) == whole.keys:
            return cls(held)
        if isinstance(held, pa.Table) and keys_of(held.column_names) == whole.keys:
            with contextlib.suppress(ValueError, pa.ArrowException):
                plain = pa.schema(map(without_views, held.schema))
                frame = held if plain == held.schema else held.cast(plain)
                frame = frame.to_pandas(types_mapper=_arrow_dtype, ignore_metadata=True)
                return cls(frame, held.schema, tables[0].original[1])
        # Batches that do not line up, or lost rows to expiry, are put together from their columns.
        return cls(whole.to_labelled_frame())

    def like(self, frame: pd.DataFrame) -> pd.DataFrame | pa.Table:
        """A frame with the same columns, in the container that the rows came in."""
        if self.arrow_schema is None:
            return frame
        arrays = [pa.array(frame.iloc[:, at]) for at in range(frame.shape[1])]
        arrays = [_cast(array, field.type) for array, field in zip(arrays, self.arrow_schema, strict=True)]
        # A field's metadata tells polars' enums from its categoricals.
        fields = [field.with_type(array.type) for array, field in zip(arrays, self.arrow_schema, strict=True)]
        arrow = pa.Table.from_arrays(arrays, schema=pa.schema([f.with_nullable(True) for f in fields]))
        return arrow if self.polars is None else type(self.polars)(arrow)


class OriginalCells:
    """The very values of stacked tables. A table alone has only the text of an interval, say."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables, self._starts = tables, np.cumsum([0, *(table.length for table in tables)])
        self._frames: dict[int, tuple[pd.DataFrame, dict[ColumnKey, int]]] = {}

    def at(self, key: ColumnKey, rows: np.ndarray) -> list[object]:
        found, owners = np.full(len(rows), None), np.searchsorted(self._starts, rows, side="right") - 1
        for at in np.unique(owners).tolist():
            if at not in self._frames:
                table = self._tables[at]
                self._frames[at] = Original.of([table]).frame, {own: n for n, own in enumerate(table.keys)}
            frame, places = self._frames[at]
            if key in places:
                cells = frame.iloc[:, places[key]].take(rows[owners == at] - self._starts[at])
                found[owners == at] = cells.astype(object).to_numpy()
        return found.tolist()


def _arrow_dtype(dtype: pa.DataType) -> pd.ArrowDtype | None:
    return None if pa.types.is_dictionary(dtype) else pd.ArrowDtype(dtype)


def _cast(array: pa.Array, dtype: pa.DataType) -> pa.Array:
    return array if pa.types.is_null(dtype) or array.type == dtype else array.cast(dtype)


def decimals_of(series: pd.Series) -> int | None:
    """How many decimals a column's numbers, or seconds, can have. None if they are floats."""
    dtype, arrow = series.dtype, getattr(series.dtype, "pyarrow_dtype", None)
    if arrow is not None and pa.types.is_decimal(arrow):
        return arrow.scale
    if dtype.kind == "m":
        return 3 * ["s", "ms", "us", "ns"].index(series.dt.unit)
    if dtype == np.dtype(object) and pd.api.types.infer_dtype(series) == "decimal":
        return max((-v.as_tuple().exponent for v in series.dropna() if v.is_finite()), default=0)
    return 0 if dtype.kind in "iu" else None


def as_dtype_of(series: pd.Series, values: Values) -> pd.Series:
    """Values in a column's dtype. Numbers are rounded to what it can hold."""
    dtype, new = series.dtype, pd.Series(values)
    arrow = getattr(dtype, "pyarrow_dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Series(pd.Categorical.from_codes(dtype.categories.get_indexer(pd.Index(new)), dtype=dtype))
    if new.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        new = new.round().clip(limits.min, np.nextafter(limits.max + 1.0, 0)).floordiv(1)
    elif new.dtype.kind in "iuO" and dtype.kind in "iu" and new.dtype != dtype:
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        return pd.Series([min(max(value, limits.min), limits.max) for value in new.tolist()], dtype=dtype)
    elif new.dtype.kind == "f" and (decimals := decimals_of(series)) is not None:
        new = new.map(lambda value: Decimal(f"{value:.{max(decimals, 0)}f}"))
    elif new.dtype.kind == "m" and dtype.kind == "m":
        new = new.dt.round(series.dt.unit)
    # A column with no values in a batch has a dtype that says nothing.
    is_blank = not series.notna().any() and new.dtype.kind != dtype.kind and dtype.kind in "fO"
    return new if is_blank or arrow == pa.null() else new.astype(dtype)


def rewritten(series: pd.Series, added: int, rows: np.ndarray, values: Values) -> pd.Series:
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
