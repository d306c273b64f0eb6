"""Checks between the columns of a row."""

import functools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Unpack

import numpy as np

from dqlab.common import arguments, display
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.expressions.tree import Node, labels, parse, required_labels
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks.base import CheckScope, Marks, RowCheck, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.data import comparing, where
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions


@dataclass(frozen=True)
class Relation(RowCheck):
    scope = CheckScope.ROW
    has_natural_exceptions = True
    left: Hashable = argument(checked_label)
    right: Hashable = argument(checked_label)


@rule_function
def compare(left: Hashable, operator: str, right: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """In each row, one column compares in a given way with another.

    Parameters
    ----------
    left
        The first column's label.
    operator
        "<", "<=", "==", "!=", ">=" or ">".
    right
        The second column's label.

    Examples
    --------
    >>> frame = pd.DataFrame({"start": [1, 5], "end": [2, 4]})
    >>> rule = dqlab.rules.compare("start", "<=", "end")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(CompareColumns, options, left=left, operator=operator, right=right)


@dataclass(frozen=True)
class CompareColumns(Relation):
    kind = "compare"
    title = "Compared with a column"
    operator: str = argument(
        arguments.choice(*comparing.OPERATORS), title="Is", choices=tuple(comparing.OPERATORS)
    )

    def sentence(self) -> str:
        return f"{self.left} must be {self.operator} {self.right}"

    @property
    def predicate(self) -> Node:
        return self.expression(f"left {self.operator} right")


@rule_function
def same_sign(
    left: Hashable, right: Hashable, *, opposite: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """In each row, two columns have the same sign. Zero goes with either.

    Parameters
    ----------
    left, right
        The labels of the two columns.
    opposite
        Whether the signs must differ instead.

    Examples
    --------
    >>> frame = pd.DataFrame({"qty": [-1, 2], "total": [-5, -9]})
    >>> rule = dqlab.rules.same_sign("qty", "total")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(SameSign, options, left=left, right=right, opposite=opposite)


@dataclass(frozen=True)
class SameSign(Relation):
    """Zero goes with either sign."""

    kind = "same_sign"
    title = "Same sign as a column"
    opposite: bool = argument(arguments.flag, False, title="opposite signs instead")

    def sentence(self) -> str:
        return (
            f"{self.left} and {self.right} must have {'opposite signs' if self.opposite else 'the same sign'}"
        )

    @property
    def predicate(self) -> Node:
        first, second = "><" if self.opposite else "<>"
        return self.expression(f"not ((left > 0 and right {first} 0) or (left < 0 and right {second} 0))")

    def marks(self, parts: Segments) -> Marks:
        """Durations have a sign too, and a value that has none fails."""
        (a, has_a), (b, has_b) = (_signs(parts.context.column(label)) for label in self.labels)
        tested, agree = parts.context.complete(self.labels), a * b != (1 if self.opposite else -1)
        return Marks(np.flatnonzero(tested & ~(has_a & has_b & agree)), tested)


def _signs(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """-1, 0 or 1, and the rows that have a sign: only numbers and durations do."""
    kind = kinds.DURATION if kinds.DURATION in column.type.families else kinds.NUMBER
    values, known = comparing.read_as(column, kind)
    return (values > 0).astype(np.int8) - (values < 0), known


def _checked_condition(value: object, name: str) -> str:
    where.checked(text := arguments.text(value, name), name)
    return text


def _checked_tolerance(value: object, name: str) -> float:
    if not arguments.is_number(value) or not 0 <= value < math.inf:
        raise arguments.refusal(value, name, "a number of 0 or more")
    return arguments.number(value, name)


@rule_function
def holds(statement: str, *, tolerance: float | None = None, **options: Unpack[RuleOptions]) -> Rule:
    """In each row, a condition on the columns is true.

    Parameters
    ----------
    statement
        The condition, written as for `where`. A row that lacks a value of one of its columns is not tested,
        unless the statement provides for that with `is None` or `coalesce`.
    tolerance
        By how much two numbers may differ and still be equal, in `==`, `!=`, `<=` and `>=`.
        The rounding errors of floats are always allowed for.

    Examples
    --------
    >>> frame = pd.DataFrame({"qty": [3, 2], "price": [0.333, 5.0], "total": [1.0, 12.0]})
    >>> rule = dqlab.rules.holds("total == qty * price", tolerance=0.01)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(Holds, options, statement=statement, tolerance=tolerance)


@dataclass(frozen=True)
class Holds(RowCheck):
    kind = "holds"
    title = "A condition holds"
    scope = CheckScope.ROW
    has_natural_exceptions = True
    example: ClassVar[Mapping[str, object]] = {"statement": "x <= y + 1"}
    statement: str = argument(
        _checked_condition, title="Condition", hint="total == qty * price", holds="text"
    )
    tolerance: float | None = argument(_checked_tolerance, None, title="Within", hint="0", holds="number")

    def sentence(self) -> str:
        within = f", to within {display.exact(self.tolerance)}" if self.tolerance else ""
        return f"{self.statement} must hold{within}"

    @property
    def topic(self) -> object:
        return self.statement

    @property
    def labels(self) -> list[Hashable]:
        return list(dict.fromkeys(labels(parse(self.statement))))

    @functools.cached_property
    def condition(self) -> where.Condition:
        return where.Condition(parse(self.statement), self.statement, self.tolerance or 0)

    def marks(self, parts: Segments) -> Marks:
        is_met = self.condition.mask(parts.context.column)
        required = required_labels(self.condition.root)
        tested = parts.context.complete(required) if required else np.ones(len(is_met), dtype=bool)
        return Marks(np.flatnonzero(tested & ~is_met), tested)
