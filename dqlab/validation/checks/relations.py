"""Checks between two columns of a row."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from dqlab.common import arguments
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.expressions.tree import Node
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks.base import CheckScope, Marks, RowCheck, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.data import comparing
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
        tested, holds = parts.context.complete(self.labels), a * b != (1 if self.opposite else -1)
        return Marks(np.flatnonzero(tested & ~(has_a & has_b & holds)), tested)


def _signs(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """-1, 0 or 1, and the rows that have a sign: only numbers and durations do."""
    kind = kinds.DURATION if kinds.DURATION in column.type.families else kinds.NUMBER
    values, known = comparing.read_as(column, kind)
    return (values > 0).astype(np.int8) - (values < 0), known
