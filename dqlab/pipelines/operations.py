"""What the signs and functions of an expression do. Each takes Arrow arrays or scalars."""

import ast
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.pipelines.values import is_number, is_text
from dqlab.validation import where
from dqlab.validation.context import ValidationContext

COMPARISONS = {
    ast.Lt: ("<", pc.less),
    ast.LtE: ("<=", pc.less_equal),
    ast.Eq: ("==", pc.equal),
    ast.NotEq: ("!=", pc.not_equal),
    ast.GtE: (">=", pc.greater_equal),
    ast.Gt: (">", pc.greater),
}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


def _concat(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), "")


def _add(a: Any, b: Any) -> Any:
    return _concat(a, b) if is_text(a.type) and is_text(b.type) else pc.add_checked(a, b)


def _floats(values: Any) -> Any:
    return values.cast(pa.float64(), safe=False) if pa.types.is_integer(values.type) else values


def _divide(a: Any, b: Any) -> Any:
    return pc.divide(_floats(a), _floats(b))


def _floor_divide(a: Any, b: Any) -> Any:
    if not (pa.types.is_integer(a.type) and pa.types.is_integer(b.type)):
        return pc.floor(_divide(a, b))
    b = pc.if_else(pc.equal(b, 0), None, b)
    towards_zero = pc.divide_checked(a, b)
    is_above = pc.and_(pc.not_equal(pc.multiply(towards_zero, b), a), pc.xor(pc.less(a, 0), pc.less(b, 0)))
    return pc.subtract(towards_zero, is_above.cast(towards_zero.type))


ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: _add,
    ast.Sub: pc.subtract_checked,
    ast.Mult: pc.multiply_checked,
    ast.Div: _divide,
    ast.FloorDiv: _floor_divide,
    ast.Mod: lambda a, b: pc.subtract(a, pc.multiply(_floor_divide(a, b), b)),
    ast.Pow: lambda a, b: pc.power(_floats(a), _floats(b)),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": pc.abs_checked,
    "round": lambda x, digits=None: pc.round(x, digits.as_py() if digits else 0),
    **{name: getattr(pc, name) for name in ("floor", "ceil", "sqrt", "exp", "log10", "coalesce")},
    "log": pc.ln,
    "least": pc.min_element_wise,
    "greatest": pc.max_element_wise,
    "lower": pc.utf8_lower,
    "upper": pc.utf8_upper,
    "trim": pc.utf8_trim_whitespace,
    "len": pc.utf8_length,
    "concat": _concat,
    "substring": lambda x, start, stop=None: pc.utf8_slice_codeunits(x, start.as_py(), stop and stop.as_py()),
    "replace": lambda x, old, new: pc.replace_substring(x, _filled(old), new.as_py()),
    "contains": lambda x, part: pc.match_substring(x, part.as_py()),
    "startswith": lambda x, part: pc.starts_with(x, part.as_py()),
    "endswith": lambda x, part: pc.ends_with(x, part.as_py()),
    "matches": lambda x, pattern: pc.match_substring_regex(x, f"^(?:{pattern.as_py() + ''})$"),
    **{name: getattr(pc, name) for name in ("year", "month", "day", "hour", "minute")},
    "weekday": pc.day_of_week,
    "date": lambda x: x.cast(pa.date32()),
    "seconds": lambda x: _divide(x, pa.scalar(pd.Timedelta(seconds=1))),
}


def _filled(text: Any) -> str:
    if not text.as_py():  # Arrow would look for it without end.
        raise ValueError("the text to replace is empty")
    return str(text.as_py())


def truth(values: Any) -> Any:
    """A condition on a missing value is false."""
    if not pa.types.is_boolean(values.type) and not pa.types.is_null(values.type):
        raise TypeError(f"a condition gives true or false, not {values.type}")
    values = values.cast(pa.bool_())
    if isinstance(values, pa.Scalar):
        return pa.scalar(bool(values.as_py()))
    return pc.and_kleene(values, values.is_valid()) if values.null_count else values


def missing(values: Any, is_wanted: bool) -> Any:
    is_null = pc.is_null(values, nan_is_null=True)
    return is_null if is_wanted else pc.invert(is_null)


def _like(value: Any, other: Any) -> Any:
    """Text beside a time is a time, in the column's zone unless it names one."""
    if not (isinstance(value, pa.Scalar) and is_text(value.type) and pa.types.is_temporal(other.type)):
        return value
    if pa.types.is_duration(other.type):
        return pa.scalar(pd.Timedelta(value.as_py()))
    stamp, zone = pd.Timestamp(value.as_py()), getattr(other.type, "tz", None)
    if pa.types.is_time(other.type):
        return pa.scalar(stamp.time())
    stamp = stamp.tz_localize(zone) if stamp.tz is None else stamp
    return pa.scalar(stamp, pa.timestamp("ns" if stamp.nanosecond else "us", zone))


def _are_unlike(own: Any, other: Any) -> bool:
    """Whether Arrow might refuse or round where it compares a column of numbers or booleans with `other`."""
    if not isinstance(own, pa.Array) or not (is_number(own.type) or pa.types.is_boolean(own.type)):
        return False
    if isinstance(other, pa.Scalar) and other.type == pa.int64() and other.is_valid:
        is_exact = pa.types.is_signed_integer(own.type) or own.type == pa.float64()
        return not (is_exact and abs(other.as_py()) <= 2**53)
    return own.type != other.type and not pa.types.is_null(other.type)


def _as_in_a_rule(sign: str, left: pa.Array, right: Any) -> pa.Array:
    if isinstance(right, pa.Array):
        sides, test = {"left": left, "right": right}, where.Node(sign, column="left", other="right")
    else:
        sides, test = {"a column": left}, where.Node(sign, column="a column", value=right)
    return pa.array(test.mask(ValidationContext.of(pa.record_batch(sides)).column), pa.bool_())


def compared(a: Any, sign: ast.cmpop, b: Any) -> Any:
    written, kernel = COMPARISONS[type(sign)]
    if isinstance(a, pa.Scalar) and isinstance(b, pa.Array):
        return compared(b, _MIRRORED.get(type(sign), type(sign))(), a)
    if _are_unlike(a, b):
        # An order beside text is refused: a stray cell would turn it into that of the characters.
        if isinstance(b, pa.Scalar) and b.is_valid and (not is_text(b.type) or written in ("==", "!=")):
            return _as_in_a_rule(written, a, b.as_py())
        if _are_unlike(b, a):
            return _as_in_a_rule(written, a, b)
    return truth(kernel(_like(a, b), _like(b, a)))


def among(values: Any, items: list[Any], is_wanted: bool) -> Any:
    given = [item for item in items if item is not None]
    is_mixed = {isinstance(item, str) for item in given} == {True, False} and isinstance(values, pa.Array)
    if is_mixed or any(_are_unlike(values, pa.scalar(item)) for item in given):
        found = _as_in_a_rule("in", values, given)
    else:
        listed = pa.array([_like(pa.scalar(item), values).as_py() for item in given])
        if len(listed):
            pc.equal(values, listed[0])  # is_in would turn numbers into text, where == refuses.
        found = pc.is_in(values, listed if len(listed) else listed.cast(values.type))
    if is_wanted:
        return pc.or_(found, missing(values, True)) if None in items else found
    return pc.and_not(missing(values, False), found)
