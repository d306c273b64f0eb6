"""Single values that JSON lacks, as a tag and plain data. Labels, groups and batch ids can be these."""

import base64
import datetime as dt
import math
import uuid
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.table import times


class Form(NamedTuple):
    classes: type | tuple[type, ...]
    write: Callable[[Any], object]
    read: Callable[[Any], object]
    takes: Callable[[Any], bool] = lambda _: True


def _ticks(value: pd.Timestamp | pd.Timedelta) -> list[object]:
    return [int(value.asm8.view("i8")), value.unit]


def _write_timestamp(value: dt.datetime | np.datetime64) -> list[object]:
    stamp = pd.Timestamp(value)
    return [*_ticks(stamp), stamp.tzinfo and times.zone_name(stamp.tzinfo)]


def _read_timestamp(saved: list[Any]) -> pd.Timestamp:
    stamp = pd.Timestamp(np.datetime64(*saved[:2]))
    return stamp.tz_localize("UTC").tz_convert(saved[2]) if saved[2] else stamp


# The first form whose classes match is used.
FORMS = {
    "float": Form(float, str, lambda saved: math.nan if saved == "nan" else float(saved)),
    "NA": Form(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "NaT": Form(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "timestamp": Form((dt.datetime, np.datetime64), _write_timestamp, _read_timestamp),
    "date": Form(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": Form(dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": Form(
        (dt.timedelta, np.timedelta64),
        lambda value: _ticks(pd.Timedelta(value)),
        lambda saved: pd.Timedelta(np.timedelta64(*saved)),
    ),
    "period": Form(
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda saved: pd.Period(ordinal=saved[0], freq=saved[1]),
    ),
    "interval": Form(pd.Interval, lambda v: [v.left, v.right, v.closed], lambda saved: pd.Interval(*saved)),
    "decimal": Form(Decimal, str, Decimal),
    "fraction": Form(Fraction, lambda value: list(value.as_integer_ratio()), lambda saved: Fraction(*saved)),
    "complex": Form(complex, lambda value: [value.real, value.imag], lambda saved: complex(*saved)),
    "bytes": Form(bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "uuid": Form(uuid.UUID, str, uuid.UUID),
    "path": Form(PurePath, str, Path),
}
