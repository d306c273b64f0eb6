"""What databases hand over in Arrow, as the types that pandas and the rules can work with."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.io.types import cells, widening
from dqlab.table.parsing.arrays import only

# What 'infinity' and '-infinity' become. These days exist in every zone.
LAST_DAY, FIRST_DAY = dt.date(9999, 12, 31), dt.date(1, 1, 2)
MONEY_SCALE = 2
_POSTGRES_EPOCH_DAYS = 10_957
_DAY_MICROS, _MONTH_DAYS = 86_400 * 10**6, 30
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanos", "i8")])
_PARQUET_INTERVAL = np.dtype([("months", "<u4"), ("days", "<u4"), ("millis", "<u4")])

_LOOSE = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary(), type(None): pa.null()}
_UNION = pa.sparse_union([pa.field(kind.__name__, own) for kind, own in _LOOSE.items()])
LOOSE_TYPES = {*_LOOSE.values(), _UNION}


def loosely_typed(values: Sequence[object]) -> pa.Array:
    """Values of SQLite's storage classes. Any others are the work of the user's converters."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float}:
        return pa.array(np.array(values, np.float64), from_pandas=True)  # SQLite has no NaN of its own.
    if len(kinds) < 2 or not kinds <= _LOOSE.keys():
        return cells.array_of(values, "", kinds)
    codes = {kind: code for code, kind in enumerate(_LOOSE)}
    members = [
        pa.array([v if type(v) is kind else None for v in values], own) for kind, own in _LOOSE.items()
    ]
    chosen = pa.array([codes[type(value)] for value in values], pa.int8())
    return pa.UnionArray.from_sparse(chosen, members, [field.name for field in _UNION])


def plain(values: pa.Array, field: pa.Field) -> pa.Array:
    kind, said = values.type, field.metadata or {}
    if b"numeric" in (said.get(b"ADBC:postgresql:typname"), said.get(b"POSTGRESQL:type")):
        return _numeric(getattr(values, "storage", values), int(said.get(b"POSTGRESQL:typmod", -1)))
    if is_money(field):
        return values.cast(pa.decimal128(19, 0)).view(pa.decimal128(19, MONEY_SCALE))
    if isinstance(kind, pa.BaseExtensionType):
        return (
            widening.castable(values, pa.string()) if kind.extension_name == "arrow.uuid" else values.storage
        )
    if pa.types.is_interval(kind):
        return _duration(values)
    if pa.types.is_union(kind):
        return cells.array_of(values.to_pylist(), field.name)
    if pa.types.is_struct(kind) and kind.num_fields:
        members = list(map(plain, values.flatten(), kind))
        return pa.StructArray.from_arrays(members, [one.name for one in kind], mask=values.is_null())
    if pa.types.is_list(kind):
        lengths = values.value_lengths().fill_null(0).to_numpy()
        offsets = pa.array(np.append(0, lengths.cumsum()), pa.int32())
        return pa.ListArray.from_arrays(
            offsets, plain(values.flatten(), kind.value_field), mask=values.is_null()
        )
    return finite(values)


def is_money(field: pa.Field) -> bool:
    """ADBC gives PostgreSQL's money as a count of cents."""
    return (field.metadata or {}).get(b"POSTGRESQL:type") == b"money" and field.type == pa.int64()


def as_declared(values: pa.Array, kind: pa.DataType | None) -> pa.Array:
    """Python values do not show the precision of a decimal column, or the type of an empty one."""
    is_decimal = kind is not None and pa.types.is_decimal(kind) and pa.types.is_decimal(values.type)
    return values.cast(kind) if is_decimal or (kind is not None and pa.types.is_null(values.type)) else values


def finite(values: pa.Array) -> pa.Array:
    """A date of 'infinity' is the largest integer of its type, which no calendar reaches."""
    kind = values.type
    if pa.types.is_date32(kind):
        ticks, epoch = values.view(pa.int32()), _POSTGRES_EPOCH_DAYS
    elif pa.types.is_timestamp(kind) and kind.unit != "ns":
        ticks, epoch = values.view(pa.int64()), _POSTGRES_EPOCH_DAYS * _DAY_MICROS
    else:
        return values
    most = 2 ** (ticks.type.bit_width - 1) - 1
    if max(abs(end or 0) for end in pc.min_max(ticks).as_py().values()) < most - epoch:
        return values
    # ADBC moves PostgreSQL's epoch to 1970, and the integer wraps round.
    ends = {LAST_DAY: [most, epoch - most - 2], FIRST_DAY: [-most, epoch - most - 1]}
    for day, marks in ends.items():
        values = pc.if_else(pc.is_in(ticks, pa.array(marks, ticks.type)), pa.scalar(day).cast(kind), values)
    return values


def _numeric(text: pa.Array, modifier: int) -> pa.Array:
    """ADBC spells PostgreSQL's NUMERIC out. The type modifier holds its precision and scale."""
    if not cells.is_text(text.type):
        return text
    digits, scale = divmod(modifier - 4, 1 << 16)
    if modifier >= 4 and scale <= digits and (kind := widening.decimal(digits, scale)) is not None:
        return only(text, pc.not_equal(pc.ascii_lower(text), "nan")).cast(kind)
    return cells.array_of([one and Decimal(one) for one in text.to_pylist()], "")


def from_parquet_intervals(values: pa.Array) -> pa.Array:
    """Arrow leaves Parquet's INTERVAL as 12 bytes."""
    return _duration(values, _PARQUET_INTERVAL)


def _duration(intervals: pa.Array, layout: np.dtype = _INTERVAL) -> pa.Array:
    """A month counts as 30 days, as it does when DuckDB and PostgreSQL compare intervals."""
    if intervals.null_count == len(intervals):
        return pa.nulls(len(intervals), pa.duration("us"))
    parts = np.frombuffer(intervals.buffers()[1], layout, len(intervals), intervals.offset * layout.itemsize)
    days = parts["months"].astype(np.int64) * _MONTH_DAYS + parts["days"]
    rest = parts["nanos"] // 1000 if layout is _INTERVAL else parts["millis"].astype(np.int64) * 1000
    missing = intervals.is_null().to_numpy(zero_copy_only=False)
    micros = pc.multiply_checked(pa.array(days, mask=missing), _DAY_MICROS)
    return pc.add_checked(micros, pa.array(rest)).cast(pa.duration("us"))
