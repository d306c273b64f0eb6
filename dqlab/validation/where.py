"""The `where` filter of a rule. It is parsed into a small tree, and never run as code."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dqlab.common import errors
from dqlab.table.column import Column
from dqlab.validation import arguments, comparing

_LONGEST = 10_000
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|([&|])|(\w+)""")
_TESTS_OF_MISSING = {"isna": True, "isnull": True, "notna": False, "notnull": False}
_ADVICE = (
    "Write comparisons joined by and, or and not, such as: origin == 'JFK' and `dep delay` > 0, "
    "carrier in ['UA', 'AA'], or tailnum is not None."
)


@dataclass(frozen=True)
class Node:
    """`sign` is "and", "or" or "not", of `children`; "missing", "in" or a comparison, of `column`.

    A comparison is with `value`, or with the column `other`. With a missing value it is false.
    """

    sign: str
    children: tuple["Node", ...] = ()
    column: Any = None
    value: Any = None
    other: Any = None

    def labels(self) -> Iterator[Any]:
        yield from (label for label in (self.column, self.other) if label is not None)
        for child in self.children:
            yield from child.labels()

    def spelled_labels(self) -> Iterator[Any]:
        """The columns that it holds against text, to see if they are equal."""
        tests = (test for test in self._tests() if test.sign in ("==", "!=", "in"))
        return (test.column for test in tests if any(map(comparing.is_word, test._values())))

    def value_labels(self) -> Iterator[Any]:
        """The columns that it holds against numbers, times or each other."""
        for test in self._tests():
            if test.other is not None or not all(map(comparing.is_word, test._values())):
                yield from test.labels()

    def pairs(self) -> list[list[Any]]:
        """The columns that it compares with each other."""
        return [[test.column, test.other] for test in self._tests() if test.other is not None]

    def _tests(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child._tests()

    def _values(self) -> list[Any]:
        return self.value if self.sign == "in" else [] if self.value is None else [self.value]

    def mask(self, column: Callable[[Any], Column]) -> np.ndarray:
        if self.sign == "not":
            return ~self.children[0].mask(column)
        if self.children:
            join = np.logical_and if self.sign == "and" else np.logical_or
            return functools.reduce(join, (child.mask(column) for child in self.children))
        own = column(self.column)
        if self.sign == "missing":
            return ~own.present()
        if self.other is not None:
            return comparing.compared(own, self.sign, column(self.other))
        given = [comparing.as_filter_means(own, self.sign, value, self.column) for value in self._values()]
        if self.sign == "in":
            return comparing.rows_where(own, lambda values: comparing.among(values, given))
        return comparing.rows_where(own, lambda values: comparing.holds(values, self.sign, given[0]))


def checked(value: Any, name: str) -> Any:
    if isinstance(value, Mapping) and value:
        return {
            arguments.label(label, name): _choices(wanted, name)
            if isinstance(wanted, list | tuple | set)
            else arguments.scalar(wanted, name)
            for label, wanted in value.items()
        }
    if value is not None and not isinstance(value, str):
        raise errors.BadType(f"{name} is a condition as text, or a dict of columns and values. {_ADVICE}")
    return value if value is None else tree(value) and str(value)


def _choices(value: Any, name: str) -> list[Any]:
    """None among them stands for a missing value."""
    listed = arguments.listed(value, name)
    has_missing = any(arguments.scalar(one, name) is None for one in listed)
    return [*arguments.scalars(listed, name), *[None] * has_missing]


def _any_of(label: Any, choices: list[Any]) -> Node:
    values = [one for one in choices if one is not None]
    listed, missing = Node("in", column=label, value=values), Node("missing", column=label)
    if None not in choices:
        return listed
    return Node("or", (listed, missing)) if values else missing


def tree(where: Any) -> Node:
    if isinstance(where, str):
        return _parsed(where)
    tests = (_any_of(label, v if isinstance(v, list) else [v]) for label, v in where.items())
    return Node("and", tuple(tests))


def spelled(where: Any) -> str:
    if isinstance(where, str):
        return where
    return " and ".join(f"{c} {'in' if isinstance(v, list) else '=='} {v!r}" for c, v in where.items())


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> Node:
    if len(text) > _LONGEST:
        raise errors.BadValue(f"where is longer than {_LONGEST:,} characters. Give long lists as a dict.")
    names: dict[str, str] = {}

    def hide(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        if match[3]:  # As in pandas' query, these bind more loosely than a comparison.
            return " and " if match[3] == "&" else " or "
        if match[4] and match[4].isascii():  # Python would respell other names, such as µ.
            return match[4]
        names[name := f"_quoted_{len(names)}_"] = match[4] or match[2]
        return f" {name} "

    try:
        return _FilterParser(names).condition(ast.parse(f"({_QUOTED.sub(hide, text)}\n)", mode="eval").body)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        raise errors.BadValue(f"where={text!r} cannot be read. {_ADVICE}") from None


@dataclass
class _FilterParser:
    names: dict[str, str]

    def condition(self, node: ast.AST) -> Node:
        match node:
            case ast.BoolOp(op, values):
                return Node("and" if isinstance(op, ast.And) else "or", tuple(map(self.condition, values)))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Node("not", (self.condition(operand),))
            case ast.Compare(left, signs, others):
                return Node("and", tuple(map(self.comparison, [left, *others], signs, others)))
            case ast.Call(ast.Attribute(owner, method), [], []):
                return self.missing(owner, _TESTS_OF_MISSING[method])
        return Node("==", column=self.label(node), value=True)

    def comparison(self, left: ast.AST, operator: ast.cmpop, right: ast.AST) -> Node:
        if isinstance(right, ast.Constant) and right.value is None:
            is_missing = {ast.Is: True, ast.Eq: True, ast.IsNot: False, ast.NotEq: False}[type(operator)]
            return self.missing(left, is_missing)
        if isinstance(operator, ast.In | ast.NotIn):
            test = _any_of(self.label(left), _choices(ast.literal_eval(right), "in"))
            absent = Node("and", (self.missing(left, False), Node("not", (test,))))
            return test if isinstance(operator, ast.In) else absent
        sign = _SIGNS[type(operator)]
        if not isinstance(left, ast.Name):
            left, right, sign = right, left, _MIRRORED.get(sign, sign)
        if isinstance(right, ast.Name):
            return Node(sign, column=self.label(left), other=self.label(right))
        if (value := arguments.scalar(ast.literal_eval(right), "where")) is None:
            raise ValueError
        return Node(sign, column=self.label(left), value=value)

    def missing(self, node: ast.AST, is_missing: bool) -> Node:
        test = Node("missing", column=self.label(node))
        return test if is_missing else Node("not", (test,))

    def label(self, node: ast.AST) -> str:
        if not isinstance(node, ast.Name):
            raise ValueError
        return self.names.get(node.id, node.id)
