"""Expressions over a batch. They are parsed into a tree and worked out by Arrow's kernels, never run as code.

Conditions are written like the `where` of a rule, and mean the same.
"""

import ast
import functools
import re
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import errors
from dqlab.constraints import where
from dqlab.pipelines.values import ARROW_FAULTS, column, is_text, spread

_LONGEST, _DEEPEST = 10_000, 100
_ADVICE = "Write as in Python, such as: `dep delay` / 60 > 1 and lower(origin) in ['jfk', 'lga']."
_COMPARISONS = {
    ast.Lt: pc.less,
    ast.LtE: pc.less_equal,
    ast.Eq: pc.equal,
    ast.NotEq: pc.not_equal,
    ast.GtE: pc.greater_equal,
    ast.Gt: pc.greater,
}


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


_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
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


class Expression:
    """
    >>> Expression("a // 2 if a > 0 else None").values(pa.record_batch({"a": [7, -1]})).to_pylist()
    [3, None]
    """

    def __init__(self, text: Any) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"An expression is text, not {type(text).__name__}. {_ADVICE}")
        if len(text) > _LONGEST:
            raise errors.BadValue(f"An expression has at most {_LONGEST:,} characters. Join a table instead.")
        self.text, self._quoted = text, dict[str, str]()
        self.columns: list[str] = []
        try:
            self._tree = ast.parse(f"({where._QUOTED.sub(self._hide, text)}\n)", mode="eval").body
            self._check(self._tree, 0)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise errors.BadValue(f"The expression {text!r} cannot be read. {_ADVICE}") from None

    def _hide(self, match: re.Match[str]) -> str:
        if match[3]:
            return " and " if match[3] == "&" else " or "
        if match[1] or (match[4] and match[4].isascii()):
            return match[0]
        self._quoted[name := f"_quoted_{len(self._quoted)}_"] = match[4] or match[2]
        return f" {name} "

    def _check(self, node: ast.AST, depth: int) -> None:
        """Refuses all that `_value` does not know, and lists the columns."""
        inner: list[Any] = []
        match node:
            case _ if depth > _DEEPEST:
                raise ValueError
            case ast.Constant(str() | int() | float() | None):
                pass
            case ast.Name(name):
                self.columns.append(self._quoted.get(name, name))
            case ast.BoolOp() | ast.UnaryOp() | ast.IfExp():
                inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                inner = [left, right]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List() | ast.Tuple() | ast.Set() as items]):
                ast.literal_eval(items)
                inner = [left]
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                inner = [left]
            case ast.Compare(left, signs, others) if all(type(sign) in _COMPARISONS for sign in signs):
                inner = [left, *others]
            case ast.Call(ast.Attribute(owner, method), [], []) if method in where._TESTS_OF_MISSING:
                inner = [owner]
            case ast.Call(ast.Name(name), given, []) if given:
                if name not in FUNCTIONS:
                    raise errors.unknown("function", name, FUNCTIONS)
                inner = given
            case _:
                raise ValueError
        for child in inner:
            self._check(child, depth + 1)

    def values(self, batch: pa.RecordBatch, *, is_condition: bool = False) -> pa.Array:
        try:
            found = self._value(self._tree, batch)
            return spread(_truth(found) if is_condition else found, batch.num_rows)
        except (*ARROW_FAULTS, AttributeError) as cause:
            types = ", ".join(f"{name} is {batch.schema.field(name).type}" for name in {*self.columns})
            said = str(cause).splitlines()[0].rstrip(".")
            raise errors.BadValue(f"{self.text!r} cannot be worked out: {said}. {types}".strip()) from None

    def _value(self, node: Any, batch: pa.RecordBatch) -> Any:
        def of(child: ast.AST) -> Any:
            return self._value(child, batch)

        match node:
            case ast.Constant(value):
                return pa.scalar(value)
            case ast.Name(name):
                return column(batch, self._quoted.get(name, name))
            case ast.BoolOp(sign, values):
                join = pc.and_ if isinstance(sign, ast.And) else pc.or_
                return functools.reduce(join, (_truth(of(one)) for one in values))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return pc.invert(_truth(of(operand)))
            case ast.UnaryOp(sign, operand):
                return pc.multiply_checked(of(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.IfExp(test, body, otherwise):
                return pc.if_else(_truth(of(test)), of(body), of(otherwise))
            case ast.BinOp(left, sign, right):
                return _ARITHMETIC[type(sign)](of(left), of(right))
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [items]):
                return _among(of(left), list(ast.literal_eval(items)), isinstance(sign, ast.In))
            case ast.Compare(
                left, [ast.Is() | ast.Eq() | ast.IsNot() | ast.NotEq() as sign], [ast.Constant(None)]
            ):
                return _missing(of(left), isinstance(sign, ast.Is | ast.Eq))
            case ast.Compare(left, signs, others):
                sides = [of(side) for side in (left, *others)]
                return functools.reduce(pc.and_, map(_compared, sides, signs, sides[1:]))
            case ast.Call(ast.Attribute(owner, method)):
                return _missing(of(owner), where._TESTS_OF_MISSING[method])
        return FUNCTIONS[node.func.id](*map(of, node.args))


def _truth(values: Any) -> Any:
    """A condition on a missing value is false."""
    if not pa.types.is_boolean(values.type) and not pa.types.is_null(values.type):
        raise TypeError(f"a condition gives true or false, not {values.type}")
    values = values.cast(pa.bool_())
    if isinstance(values, pa.Scalar):
        return pa.scalar(bool(values.as_py()))
    return pc.and_kleene(values, values.is_valid()) if values.null_count else values


def _missing(values: Any, is_wanted: bool) -> Any:
    missing = pc.is_null(values, nan_is_null=True)
    return missing if is_wanted else pc.invert(missing)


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


def _compared(a: Any, sign: ast.cmpop, b: Any) -> Any:
    return _truth(_COMPARISONS[type(sign)](_like(a, b), _like(b, a)))


def _among(values: Any, items: list[Any], is_wanted: bool) -> Any:
    listed = pa.array([_like(pa.scalar(item), values).as_py() for item in items if item is not None])
    if len(listed):
        pc.equal(values, listed[0])  # is_in would turn numbers into text, where == refuses.
    found = pc.is_in(values, listed if len(listed) else listed.cast(values.type))
    if is_wanted:
        return pc.or_(found, _missing(values, True)) if None in items else found
    return pc.and_not(_missing(values, False), found)
