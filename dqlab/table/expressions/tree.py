"""An expression's syntax tree and its parser: a subset of Python, with the backticks, & and | of pandas."""

import ast
import functools
import keyword
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from dqlab.common import errors
from dqlab.table.expressions.functions import FUNCTIONS

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
ADVICE = (
    "Write as in Python, such as: origin == 'JFK' and `dep delay` / 60 > 1, "
    "lower(carrier) in ['ua', 'aa'], or tailnum is not None."
)
_LONGEST, _DEEPEST = 10_000, 100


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


def required_labels(node: Node) -> list[Hashable]:
    """The columns whose missing values it does not provide for, as `is None` and `coalesce` do."""
    provided = {
        label
        for own in walk(node)
        if isinstance(own, IsMissing)
        or (isinstance(own, In) and own.lists_missing)
        or (isinstance(own, FunctionCall) and own.function == "coalesce")
        for label in labels(own)
    }
    return [label for label in dict.fromkeys(labels(node)) if label not in provided]


def as_name(label: str) -> str:
    """How an expression names a column."""
    return label if label.isidentifier() and not keyword.iskeyword(label) else f"`{label}`"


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


_TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|([&|])|(\w+)""")
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}
_ARITHMETIC = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}


@functools.lru_cache(maxsize=256)
def parse(text: str) -> Node:
    """The tree of an expression. It is immutable, and so is shared by all who parse the same text.

    >>> parse("`unit price` > -1").operands
    (Name(label='unit price'), Constant(value=-1))
    """
    if len(text) > _LONGEST:
        raise errors.BadValue(
            f"The expression is longer than {_LONGEST:,} characters. Give a long list to where= as a dict, "
            "and in a pipeline join a table."
        )
    parser = _ExpressionParser()
    try:
        return parser.node(ast.parse(f"({_TOKEN.sub(parser.as_python, text)}\n)", mode="eval").body, 0)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise errors.BadValue(f"The expression {text!r} cannot be read. {ADVICE}") from None


class _ExpressionParser:
    def __init__(self) -> None:
        self._quoted: dict[str, str] = {}

    def as_python(self, token: re.Match[str]) -> str:
        string, quoted, sign, word = token.groups()
        if sign:  # As in pandas' query, these bind more loosely than a comparison.
            return " and " if sign == "&" else " or "
        if string or (word and word.isascii()):  # Python would respell other names, such as µ.
            return token[0]
        self._quoted[name := f"_quoted_{len(self._quoted)}_"] = word or quoted
        return f" {name} "

    def node(self, source: ast.expr, depth: int) -> Node:
        def of(child: ast.expr) -> Node:
            return self.node(child, depth + 1)

        match source:
            case _ if depth > _DEEPEST:
                raise ValueError
            case ast.Constant() | ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant()):
                return Constant(_literal(source))
            case ast.Name(name):
                return Name(self._quoted.get(name, name))
            case ast.BoolOp(sign, parts):  # Python itself limits the nesting of brackets.
                joined = tuple(self.node(part, depth) for part in parts)
                return Logic("and" if isinstance(sign, ast.And) else "or", joined)
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Not(of(operand))
            case ast.UnaryOp(sign, operand):
                return FunctionCall("*", (of(operand), Constant(-1 if isinstance(sign, ast.USub) else 1)))
            case ast.IfExp(test, body, otherwise):
                return IfElse(of(test), of(body), of(otherwise))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return FunctionCall(_ARITHMETIC[type(sign)], (of(left), of(right)))
            case ast.Compare(
                left, [ast.In() | ast.NotIn() as sign], [ast.List(items) | ast.Tuple(items) | ast.Set(items)]
            ):
                listed = list(map(_literal, items))
                distinct = {(isinstance(one, bool), one): one for one in listed if one is not None}
                return In(of(left), tuple(distinct.values()), None in listed, isinstance(sign, ast.NotIn))
            case ast.Compare(left, [ast.Is() | ast.Eq()], [ast.Constant(None)]):
                return IsMissing(of(left))
            case ast.Compare(left, [ast.IsNot() | ast.NotEq()], [ast.Constant(None)]):
                return Not(IsMissing(of(left)))
            case ast.Compare(left, signs, others) if all(type(sign) in _COMPARISONS for sign in signs):
                sides = tuple(map(of, [left, *others]))
                if not any(isinstance(side, Constant) and side.value is None for side in sides):
                    return ComparisonChain(tuple(_COMPARISONS[type(sign)] for sign in signs), sides)
            case ast.Call(ast.Attribute(owner, "isna" | "isnull"), [], []):
                return IsMissing(of(owner))
            case ast.Call(ast.Attribute(owner, "notna" | "notnull"), [], []):
                return Not(IsMissing(of(owner)))
            case ast.Call(ast.Name(name), given, []) if given:
                if name not in FUNCTIONS:
                    raise errors.unknown("function", name, (own for own in FUNCTIONS if own.isidentifier()))
                return FunctionCall(name, tuple(map(of, given)))
        raise ValueError


def _literal(source: ast.expr) -> str | float | None:
    if not isinstance(value := ast.literal_eval(source), str | int | float | None):
        raise ValueError
    return value
