"""The arithmetic and the functions of expressions, as Arrow's kernels with their signatures."""

import enum
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.arrow_types import is_text

Operand: TypeAlias = pa.Array | pa.Scalar


class Use(enum.Enum):
    """What values are taken for.

    The first three cannot work on text. The next two would, but wrongly if it spells numbers or times.
    """

    NUMBER = enum.auto()
    TIME = enum.auto()
    BOOLEAN = enum.auto()
    ORDER = enum.auto()
    # As in a + b, which is right as it is for two columns that are meant as text.
    VALUE = enum.auto()
    KEY = enum.auto()
    # Compared from row to row, and passed on.
    DUPLICATES = enum.auto()
    TEXT = enum.auto()


class Signature(NamedTuple):
    """If a function `gives` None, its operands and its result are all of one kind."""

    kernel: Callable[..., Operand]
    takes: Use | None
    gives: Use | None


def _concat(*parts: Operand) -> Operand:
    return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), "")


def _zeroed(values: Operand) -> Operand:
    """Arrow checks missing times for overflow too, and beneath those pandas leaves the least integer."""
    is_time = pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type)
    if not is_time or not isinstance(values, pa.Array) or not values.null_count:
        return values
    ticks = values.cast(pa.int64()).fill_null(0).to_numpy()
    return pa.array(ticks, mask=values.is_null().to_numpy(zero_copy_only=False)).cast(values.type)


def _add(a: Operand, b: Operand) -> Operand:
    return _concat(a, b) if is_text(a.type) and is_text(b.type) else pc.add_checked(_zeroed(a), _zeroed(b))


def _floats(values: Operand) -> Operand:
    return values.cast(pa.float64(), safe=False) if pa.types.is_integer(values.type) else values


def _divide(a: Operand, b: Operand) -> Operand:
    return pc.divide(_floats(a), _floats(b))


def _floor_divide(a: Operand, b: Operand) -> Operand:
    if not (pa.types.is_integer(a.type) and pa.types.is_integer(b.type)):
        return pc.floor(_divide(a, b))
    b = pc.if_else(pc.equal(b, 0), None, b)
    towards_zero = pc.divide_checked(a, b)
    is_above = pc.and_(pc.not_equal(pc.multiply(towards_zero, b), a), pc.xor(pc.less(a, 0), pc.less(b, 0)))
    return pc.subtract(towards_zero, is_above.cast(towards_zero.type))


def _replace(text: Operand, old: pa.Scalar, new: pa.Scalar) -> Operand:
    if not old.as_py():  # Arrow would look for it without end.
        raise ValueError("the text to replace is empty")
    return pc.replace_substring(text, str(old.as_py()), new.as_py())


_OF_NUMBERS = {
    "*": lambda a, b: pc.multiply_checked(_zeroed(a), _zeroed(b)),
    "/": _divide,
    "//": _floor_divide,
    "%": lambda a, b: pc.subtract(a, pc.multiply(_floor_divide(a, b), b)),
    "**": lambda a, b: pc.power(_floats(a), _floats(b)),
    "abs": pc.abs_checked,
    "round": lambda x, digits=None: pc.round(x, digits.as_py() if digits else 0),
    "log": pc.ln,
    **{name: getattr(pc, name) for name in ("floor", "ceil", "sqrt", "exp", "log10")},
}
_OF_TEXT = {
    "lower": pc.utf8_lower,
    "upper": pc.utf8_upper,
    "trim": pc.utf8_trim_whitespace,
    "concat": _concat,
    "substring": lambda x, start, stop=None: pc.utf8_slice_codeunits(x, start.as_py(), stop and stop.as_py()),
    "replace": _replace,
}
_TESTS_OF_TEXT = {
    "contains": lambda x, part: pc.match_substring(x, part.as_py()),
    "startswith": lambda x, part: pc.starts_with(x, part.as_py()),
    "endswith": lambda x, part: pc.ends_with(x, part.as_py()),
    "matches": lambda x, pattern: pc.match_substring_regex(x, f"^(?:{pattern.as_py() + ''})$"),
}
_OF_TIMES = {name: getattr(pc, name) for name in ("year", "month", "day", "hour", "minute")}
FUNCTIONS = {
    "+": Signature(_add, Use.VALUE, None),
    "-": Signature(lambda a, b: pc.subtract_checked(_zeroed(a), _zeroed(b)), Use.NUMBER, None),
    **{name: Signature(kernel, Use.NUMBER, Use.NUMBER) for name, kernel in _OF_NUMBERS.items()},
    "least": Signature(pc.min_element_wise, Use.ORDER, None),
    "greatest": Signature(pc.max_element_wise, Use.ORDER, None),
    "coalesce": Signature(pc.coalesce, None, None),
    **{name: Signature(kernel, Use.TEXT, Use.TEXT) for name, kernel in _OF_TEXT.items()},
    "len": Signature(pc.utf8_length, Use.TEXT, Use.NUMBER),
    **{name: Signature(kernel, Use.TEXT, Use.BOOLEAN) for name, kernel in _TESTS_OF_TEXT.items()},
    **{name: Signature(kernel, Use.TIME, Use.NUMBER) for name, kernel in _OF_TIMES.items()},
    "weekday": Signature(pc.day_of_week, Use.TIME, Use.NUMBER),
    "date": Signature(lambda x: x.cast(pa.date32()), Use.TIME, Use.TIME),
    "seconds": Signature(lambda x: _divide(x, pa.scalar(pd.Timedelta(seconds=1))), None, Use.NUMBER),
}
