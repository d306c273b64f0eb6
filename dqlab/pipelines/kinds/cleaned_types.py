"""The Arrow types of cleaned columns, which must be the same in every batch."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.detectors.remedies.merging import fits_a_float
from dqlab.repair import fix
from dqlab.table import arrow_types


def type_after(one: fix.Fix, name: str, dtype: pa.DataType) -> pa.DataType:
    """It goes by the fix alone. By the values, each batch could end with a type of its own."""
    held, plain = one.parameters, arrow_types.decoded(dtype)
    is_open = arrow_types.is_text(plain) or pa.types.is_null(plain)
    if one.kind == "parse_number" and is_open:
        if (decimals := held["exact_decimals"]) is None:
            return pa.float64()
        return pa.decimal128(38, decimals) if decimals else pa.int64()
    if one.kind == "parse_date" and is_open:
        unit = "ns" if (held["exact_decimals"] or 0) > 6 else "us"
        return pa.timestamp(unit, "UTC" if "%z" in held["formats"][0].lower() else None)
    new = [
        *held.get("mapping", {}).values(),
        *([held.get("low"), held.get("high")] if one.kind == "clip" else []),
    ]
    if not arrow_types.is_text(plain) and any(isinstance(value, str) for value in new):
        return pa.string()
    averages = (held.get("choices") or {}).get(name) in ("mean", "median")
    has_fractions = averages or any(isinstance(value, float) and value % 1 for value in new)
    return pa.float64() if pa.types.is_integer(plain) and has_fractions else dtype


def typed_array(cells: np.ndarray, dtype: pa.DataType) -> tuple[pa.Array, np.ndarray]:
    """Also gives the positions of the cells that the type cannot hold, which become missing."""
    if arrow_types.is_text(dtype):
        return pa.array([cell if cell is None else str(cell) for cell in cells], dtype), np.zeros(0, int)
    is_unfit = np.fromiter((cell is not None and not _fits(cell, dtype) for cell in cells), bool, len(cells))
    cells[is_unfit] = None
    if pa.types.is_decimal(dtype):
        typed = pa.array([cell if cell is None else Decimal(str(cell)) for cell in cells], dtype)
    elif pa.types.is_floating(dtype):
        typed = pa.array(cells.astype(float), from_pandas=True).cast(dtype, safe=False)
    elif pa.types.is_integer(dtype):
        typed = pa.array([cell if cell is None else int(cell) for cell in cells], dtype)
    elif getattr(dtype, "unit", "") == "ns":  # By itself, Arrow would take microseconds.
        typed = pa.array(cells, dtype)
    else:
        typed = pa.array(cells, from_pandas=True).cast(dtype)
    return typed, np.flatnonzero(is_unfit)


def _fits(cell: object, dtype: pa.DataType) -> bool:
    """A number or a time fits if it keeps every digit."""
    if isinstance(cell, pd.Timestamp):
        return not cell.nanosecond or getattr(dtype, "unit", "") == "ns"
    if isinstance(cell, str) or not isinstance(cell, int | float | Decimal):
        return not isinstance(cell, str)
    if pa.types.is_floating(dtype):
        return isinstance(cell, float) or fits_a_float(cell)
    if pa.types.is_integer(dtype):
        limits = np.iinfo(dtype.to_pandas_dtype())
        return limits.min <= cell <= limits.max and not cell % 1
    if pa.types.is_decimal(dtype):
        own = Decimal(str(cell))
        return (
            own.is_finite()
            and own.adjusted() < dtype.precision - dtype.scale
            and round(Fraction(own), dtype.scale) == own
        )
    return True
