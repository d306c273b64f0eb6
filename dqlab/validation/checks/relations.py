"""Checks of order: between two columns of a row, and from row to row."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from dqlab.common import arguments
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.validation import comparing
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks.base import CheckScope, Marks, RowCheck, argument
from dqlab.validation.context import ValidationContext
from dqlab.validation.segments import Segments


@dataclass(frozen=True)
class Relation(RowCheck):
    scope = CheckScope.ROW
    left: Hashable = argument(checked_label)
    right: Hashable = argument(checked_label)

    def holds(self, left: Column, right: Column) -> np.ndarray:
        raise NotImplementedError

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        return sheet.respelled(self.labels)

    def marks(self, parts: Segments) -> Marks:
        left, right = map(parts.sheet.column, (self.left, self.right))
        tested = left.present() & right.present()
        return Marks(np.flatnonzero(tested & ~self.holds(left, right)), tested)


@dataclass(frozen=True)
class CompareColumns(Relation):
    kind = "compare"
    positional = ("left", "operator", "right")
    operator: str = argument(arguments.choice(*comparing.OPERATORS))

    @property
    def compared_labels(self) -> list[list[Hashable]]:
        return [self.labels]

    def sentence(self) -> str:
        return f"{self.left} must be {self.operator} {self.right}"

    def holds(self, left: Column, right: Column) -> np.ndarray:
        return comparing.compared(left, self.operator, right)


@dataclass(frozen=True)
class SameSign(Relation):
    """Zero goes with either sign."""

    kind = "same_sign"
    positional = ("left", "right")
    opposite: bool = argument(arguments.flag, False)

    def sentence(self) -> str:
        return (
            f"{self.left} and {self.right} must have {'opposite signs' if self.opposite else 'the same sign'}"
        )

    def holds(self, left: Column, right: Column) -> np.ndarray:
        (a, has_a), (b, has_b) = _signs(left), _signs(right)
        return has_a & has_b & (a * b != (1 if self.opposite else -1))


def _signs(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """-1, 0 or 1, and the rows that have a sign: only numbers and durations do."""
    kind = kinds.DURATION if kinds.DURATION in column.type.families else kinds.NUMBER
    values, known = comparing.read_as(column, kind)
    return (values > 0).astype(np.int8) - (values < 0), known


@dataclass(frozen=True)
class Increasing(RowCheck):
    """Each value is held against the one before it, so one spike costs one row."""

    kind = "increasing"
    column: Hashable = argument(checked_label)
    strict: bool = argument(arguments.flag, False)

    def sentence(self) -> str:
        return f"{self.column} must {'rise' if self.strict else 'never fall'} from row to row"

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        return sheet.respelled(self.labels)

    def marks(self, parts: Segments) -> Marks:
        column = parts.sheet.column(self.column)
        [(values, known)], tested = comparing.in_order([column]), column.present()
        rows, follows = np.flatnonzero(known), np.True_
        if parts.count > 1:
            rows = rows[np.argsort(parts.of_row[rows], kind="stable")]
            follows = np.diff(parts.of_row[rows]) == 0
        values = values[rows]
        falls = values[1:] <= values[:-1] if self.strict else values[1:] < values[:-1]
        failing = rows[1:][np.asarray(falls, dtype=bool) & follows]
        return Marks(np.union1d(failing, np.flatnonzero(tested & ~known)), tested)
