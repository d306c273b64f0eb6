"""Columns of Python objects, sorted into families value by value."""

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

from dqlab.table import kinds
from dqlab.table.column import Column, Part, column_of
from dqlab.table.exact import INT64_LIMIT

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
