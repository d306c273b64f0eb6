"""Comparisons of numbers that allow for a tolerance, and for the rounding errors of floats."""

import functools
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

from dqlab.table.expressions.functions import FUNCTIONS, Use
from dqlab.table.expressions.tree import (
    ComparisonChain,
    Constant,
    FunctionCall,
    IfElse,
    Logic,
    Name,
    Node,
    Not,
    column_tests,
)

# What a dozen operations on floats may lose, as a share of the terms' sizes.
_FLOAT_ERROR = 1e-15


def relaxed(node: Node, tolerance: float, numbers: Collection[Hashable]) -> Node:
    """The condition with ==, !=, <= and >= widened where both sides are computed from these columns."""
    match node:
        case Logic(_, operands):
            return replace(node, operands=tuple(relaxed(one, tolerance, numbers) for one in operands))
        case Not(operand):
            return Not(relaxed(operand, tolerance, numbers))
        case IfElse(test, body, otherwise):
            return IfElse(test, relaxed(body, tolerance, numbers), relaxed(otherwise, tolerance, numbers))
        case ComparisonChain(signs, sides) if tolerance or not column_tests(node):
            if all(_is_number(side, numbers) for side in sides):
                links = zip(sides, signs, sides[1:], strict=False)
                return Logic("and", tuple(_within(*link, tolerance) for link in links))
    return node


def _is_number(node: Node, numbers: Collection[Hashable]) -> bool:
    match node:
        case Name(label):
            return label in numbers
        case Constant(value):
            return isinstance(value, int | float) and not isinstance(value, bool)
        case IfElse(_, body, otherwise):
            return _is_number(body, numbers) and _is_number(otherwise, numbers)
        case FunctionCall(name, operands):
            _, takes, gives = FUNCTIONS[name]
            if gives is Use.NUMBER and takes is not Use.NUMBER:
                return True
            return gives in (Use.NUMBER, None) and all(_is_number(one, numbers) for one in operands)
    return False


def _call(function: str, *operands: Node) -> Node:
    return FunctionCall(function, operands)


def _as_float(node: Node) -> Node:
    """So that no difference of integers overflows."""
    return _call("/", node, Constant(1))


def _terms(node: Node) -> Iterator[Node]:
    if isinstance(node, FunctionCall) and node.function in ("+", "-"):
        for operand in node.operands:
            yield from _terms(operand)
    else:
        yield node


def _within(left: Node, sign: str, right: Node, tolerance: float) -> Node:
    if sign in ("<", ">"):
        return ComparisonChain((sign,), (left, right))
    if sign == "!=":
        return Not(_within(left, "==", right, tolerance))
    sizes = [_call("abs", _as_float(term)) for side in (left, right) for term in _terms(side)]
    error = _call("*", functools.reduce(functools.partial(_call, "+"), sizes), Constant(_FLOAT_ERROR))
    gap = _call("-", _call("abs", _call("-", _as_float(left), _as_float(right))), error)
    exact = ComparisonChain((sign,), (left, right))
    return Logic("or", (exact, ComparisonChain(("<=",), (gap, Constant(tolerance)))))
