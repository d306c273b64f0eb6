"""Checks of order: between two columns of a row, and from row to row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dqlab.constraints import arguments, comparing
from dqlab.constraints.checks.base import Marks, RowCheck, argument
from dqlab.constraints.parts import Parts


@dataclass(frozen=True)
class Relation(RowCheck):
    left: Any = argument(arguments.label)
    right: Any = argument(arguments.label)

    def holds(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def marks(self, parts: Parts) -> Marks:
        left, right = map(parts.sheet.column, (self.left, self.right))
        (a, has_a), (b, has_b) = comparing.in_order([left, right])
        tested = left.present() & right.present()
        holds = np.asarray(self.holds(a, b), dtype=bool) & has_a & has_b
        return Marks(np.flatnonzero(tested & ~holds), tested)


@dataclass(frozen=True)
class Compare(Relation):
    kind = "compare"
    positional = ("left", "operator", "right")
    operator: str = argument(arguments.choice(*comparing.OPERATORS))

    def sentence(self) -> str:
        return f"{self.left} must be {self.operator} {self.right}"

    def holds(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return comparing.OPERATORS[self.operator](a, b)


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

    def holds(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        b = -b if self.opposite else b
        return ~(((a > 0) & (b < 0)) | ((a < 0) & (b > 0)))


@dataclass(frozen=True)
class Increasing(RowCheck):
    """Each value is held against the one before it, so one spike costs one row."""

    kind = "increasing"
    column: Any = argument(arguments.label)
    strict: bool = argument(arguments.flag, False)

    def sentence(self) -> str:
        return f"{self.column} must {'rise' if self.strict else 'never fall'} from row to row"

    def marks(self, parts: Parts) -> Marks:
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
