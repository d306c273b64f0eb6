"""The syntax tree of an expression. Nodes are hashed by identity, so each mention of a column is its own."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True, eq=False)
class Name:
    label: Hashable


@dataclass(frozen=True, eq=False)
class Constant:
    value: str | float | None


@dataclass(frozen=True, eq=False)
class FunctionCall:
    """A function, or a sign of arithmetic."""

    function: str
    operands: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class IfElse:
    test: "Node"
    body: "Node"
    otherwise: "Node"


@dataclass(frozen=True, eq=False)
class ComparisonChain:
    """A chain such as `0 < a <= b`. With a missing value it is false."""

    signs: tuple[str, ...]
    operands: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class In:
    """A missing value is in the list if it `lists_missing`, and never meets `not in`."""

    operand: "Node"
    values: tuple[object, ...]
    lists_missing: bool = False
    is_negated: bool = False


@dataclass(frozen=True, eq=False)
class IsMissing:
    operand: "Node"


@dataclass(frozen=True, eq=False)
class Not:
    operand: "Node"


@dataclass(frozen=True, eq=False)
class Logic:
    sign: Literal["and", "or"]
    operands: tuple["Node", ...]


Node: TypeAlias = Name | Constant | FunctionCall | IfElse | ComparisonChain | In | IsMissing | Not | Logic


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it."""
    yield node
    match node:
        case FunctionCall(_, children) | ComparisonChain(_, children) | Logic(_, children):
            pass
        case In(operand) | IsMissing(operand) | Not(operand):
            children = (operand,)
        case IfElse(test, body, otherwise):
            children = test, body, otherwise
        case _:
            children = ()
    for child in children:
        yield from walk(child)


def labels(node: Node) -> list[Hashable]:
    return [own.label for own in walk(node) if isinstance(own, Name)]


def mirrored(sign: str) -> str:
    """The sign that holds with the two sides swapped."""
    return _MIRRORED.get(sign, sign)


class ColumnTest(NamedTuple):
    """A comparison of a column, as it is, with `values` or with the column `other`. The sign may be "in"."""

    column: Hashable
    sign: str
    values: tuple[object, ...] = ()
    other: Hashable = None


def column_tests(condition: Node) -> list[ColumnTest]:
    """The comparisons that a condition consists of; none if it joins conditions or computes a value."""
    match condition:
        case Name(label):
            return [ColumnTest(label, "==", (True,))]
        case In(Name(label), values):
            return [ColumnTest(label, "in", values)]
        case ComparisonChain(signs, operands):
            tests = list(map(_column_test, operands, signs, operands[1:]))
            return [] if None in tests else list(filter(None, tests))
    return []


def _column_test(left: Node, sign: str, right: Node) -> ColumnTest | None:
    match left, right:
        case Name(label), Name(other):
            return ColumnTest(label, sign, other=other)
        case Name(label), Constant(value):
            return ColumnTest(label, sign, (value,))
        case Constant(value), Name(label):
            return ColumnTest(label, mirrored(sign), (value,))
    return None
