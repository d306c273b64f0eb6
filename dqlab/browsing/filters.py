"""The ways to pick rows other than a typed condition. Each is plain data, and outlasts a change of rows."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.metrics.scope import ALL
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.detectors.finding import Finding
    from dqlab.repair.fix import Fix
    from dqlab.validation.rule import Rule


def literal(value: object) -> str:
    """A value as the expression language writes it.

    >>> [literal(value) for value in ("it's", 2.0, None, pd.Timestamp("2024-03-01"))]
    ['"it\\'s"', '2', 'None', "'2024-03-01'"]
    """
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return repr(str(value).removesuffix(" 00:00:00"))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace("inf", "1e999") if not math.isnan(value) else "None"
    return repr(value if isinstance(value, str | int | None) else str(value))


@dataclass(frozen=True)
class InRange:
    """From `low` up to `high`, which is left out unless it `includes_high`. One of them may be None."""

    column: ColumnKey
    low: Hashable
    high: Hashable
    includes_high: bool = False

    def condition(self, name: str) -> str:
        """In the expression language, for a column of this name."""
        if self.high is None:
            return f"{name} >= {literal(self.low)}"
        below = f"{name} {'<=' if self.includes_high else '<'} {literal(self.high)}"
        return below if self.low is None else f"{literal(self.low)} <= {below}"

    def __str__(self) -> str:
        low, high = display.exact(self.low), display.exact(self.high)
        if self.high is None:
            return f"from {low}"
        below = f"{'at most' if self.includes_high else 'below'} {high}"
        return below if self.low is None else f"{low} to {below}"


@dataclass(frozen=True)
class AmongValues:
    """None among the `values` is a missing one. If it `is_negated`, any other value that is present.

    To a condition, 7 and "7" are one value. With a type as `stored_as` they are two, as are 1 and True,
    and it can be no rule.
    """

    column: ColumnKey
    values: tuple[Hashable, ...]
    is_negated: bool = False
    stored_as: type | None = None

    def condition(self, name: str) -> str:
        """In the expression language, for a column of this name."""
        listed = list(map(literal, self.values)) or ["None"]
        if listed == ["None"]:
            return f"{name} is not None" if self.is_negated else f"{name} is None"
        if len(listed) == 1:
            return f"{name} {'!=' if self.is_negated else '=='} {listed[0]}"
        return f"{name} {'not in' if self.is_negated else 'in'} [{', '.join(listed)}]"

    def __str__(self) -> str:
        if self.is_negated:
            return "other values" if self.values else "any value"
        return display.listing([display.quoted(one) or "missing" for one in self.values], joiner="or")


@dataclass(frozen=True)
class Period:
    """As the `start`, `end` and `group` of `dq.metric`: row numbers if there is no time column."""

    start: Hashable = None
    end: Hashable = None
    group: Hashable = ALL


@dataclass(frozen=True)
class OfFinding:
    """The rows of the findings of this kind on these columns, for as long as there are any."""

    kind: str
    columns: tuple[ColumnKey | None, ...]
    side: str = ""

    @classmethod
    def of(cls, finding: "Finding") -> "OfFinding":
        parts = [part for part in finding.parts if part.kind == finding.kind] or [finding]
        side = finding.side if len(parts) == 1 else ""
        return cls(finding.kind, tuple(dict.fromkeys(part.column for part in parts)), side)


@dataclass(frozen=True)
class Flagged:
    """The rows with a cell that any finding points at."""


@dataclass(frozen=True)
class Failing:
    """The rows that break a rule or, for a rule of batches, those of the parts in which it is broken."""

    rule: "Rule"


@dataclass(frozen=True)
class Changed:
    """The rows that a fix would change or drop."""

    fix: "Fix"


ValueFilter: TypeAlias = InRange | AmongValues
# Their rows come from detectors, rules and fixes, which may take long.
VerdictFilter: TypeAlias = OfFinding | Flagged | Failing | Changed
Filter: TypeAlias = ValueFilter | Period | VerdictFilter
