"""What an expression takes each of its columns for: numbers, times, values in order, or text."""

import ast
import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from dqlab.pipelines import values
from dqlab.pipelines.expressions import Expression
from dqlab.table import parsing


class Use(enum.Enum):
    """The first three cannot work on text. The next two would, but wrongly if it spells numbers or times."""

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


class Mention(NamedTuple):
    """One place where an expression names a column."""

    column: str
    use: Use
    expression: Expression
    node: ast.AST


_OF_TIMES = ("year", "month", "day", "hour", "minute", "weekday", "date")
_OF_NUMBERS = ("abs", "round", "floor", "ceil", "sqrt", "exp", "log", "log10")
_OF_PEERS = ("least", "greatest", "coalesce")
_OF_TEXT_TO_TEXT = ("lower", "upper", "trim", "concat", "substring", "replace")
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def use_beside(dtype: pa.DataType | None) -> Use | None:
    """What a column must be in order to go with one of this type."""
    if dtype is None:
        return None
    if values.is_number(dtype := values.decoded(dtype)):
        return Use.NUMBER
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        return Use.TIME
    return Use.BOOLEAN if pa.types.is_boolean(dtype) else None


class ExpressionUses:
    """`types` has the columns whose types are known.

    >>> found = ExpressionUses(Expression("a > 1 and upper(b) == 'X'"), {}).all()
    >>> [(own.column, own.use.name) for own in found]
    [('a', 'NUMBER'), ('b', 'TEXT')]
    """

    def __init__(self, expression: Expression, types: Mapping[str, pa.DataType]) -> None:
        self._expression, self._types = expression, types

    def all(self, wanted: Use | None = None) -> Iterator[Mention]:
        """`wanted` is what the result is taken for."""
        return self._of(self._expression.tree, wanted)

    def _of(self, node: ast.AST, wanted: Use | None) -> Iterator[Mention]:
        match node:
            case ast.Name(name) if wanted:
                yield Mention(self._expression.column_of(name), wanted, self._expression, node)
            case ast.BoolOp(_, parts):
                yield from self._each(parts, Use.BOOLEAN)
            case ast.UnaryOp(sign, operand):
                yield from self._of(
                    operand, Use.BOOLEAN if isinstance(sign, ast.Not | ast.Invert) else Use.NUMBER
                )
            case ast.IfExp(test, body, otherwise):
                yield from self._of(test, Use.BOOLEAN)
                yield from self._peers([body, otherwise], wanted)
            case ast.BinOp(left, ast.Add(), right):
                yield from self._peers([left, right], wanted if wanted is Use.NUMBER else Use.VALUE)
            case ast.BinOp(left, ast.Sub(), right):
                yield from self._peers([left, right], Use.NUMBER)
            case ast.BinOp(left, _, right):
                yield from self._each([left, right], Use.NUMBER)
            case ast.Compare(
                left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items) | ast.Set(items)]
            ):
                has_word = Use.TEXT in map(self._shown_by, items)
                yield from self._of(left, Use.TEXT) if has_word else self._peers([left, *items], None)
            case ast.Compare(left, signs, others) if not any(map(_is_none, others)):
                yield from self._peers(
                    [left, *others], Use.ORDER if isinstance(signs[0], _ORDERS) else Use.KEY
                )
            case ast.Call(ast.Name(name), given) if name in _OF_PEERS:
                yield from self._peers(given, wanted if name == "coalesce" else wanted or Use.ORDER)
            case ast.Call(ast.Name("seconds"), given):
                yield from self._each(given, None)
            case ast.Call(ast.Name(name), given):
                use = Use.TIME if name in _OF_TIMES else Use.NUMBER if name in _OF_NUMBERS else Use.TEXT
                yield from self._each(given, use)

    def _each(self, nodes: Sequence[ast.AST], wanted: Use | None) -> Iterator[Mention]:
        for node in nodes:
            yield from self._of(node, wanted)

    def _peers(self, nodes: Sequence[ast.AST], wanted: Use | None) -> Iterator[Mention]:
        """They must be of one kind, which any of them may show."""
        return self._each(nodes, next(filter(None, map(self._shown_by, nodes)), wanted))

    def _shown_by(self, node: ast.AST) -> Use | None:
        match node:
            case ast.Constant(str(text)):
                return Use.VALUE if parsing.is_date(pa.array([text.lower()]))[0] else Use.TEXT
            case ast.Constant(bool()) | ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not() | ast.Invert()):
                return Use.BOOLEAN
            case ast.Constant(int() | float()) | ast.UnaryOp():
                return Use.NUMBER
            case ast.Name(name):
                return use_beside(self._types.get(self._expression.column_of(name)))
            case ast.BinOp(left, ast.Add() | ast.Sub(), right) | ast.IfExp(_, left, right):
                return self._shown_by(left) or self._shown_by(right)
            case ast.BinOp():
                return Use.NUMBER
            case ast.Call(ast.Name(name), given) if name in _OF_PEERS:
                return next(filter(None, map(self._shown_by, given)), None)
            case ast.Call(ast.Name(name)):
                return Use.TEXT if name in _OF_TEXT_TO_TEXT else Use.TIME if name == "date" else Use.NUMBER
        return None


def _is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
