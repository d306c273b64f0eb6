"""What suggestions are learned from: the windows that stand for batches, and which of them to trust."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dqlab.baselines.spread import FEWEST_WINDOWS
from dqlab.common import display
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import Finding
from dqlab.detectors.guard import Guard
from dqlab.detectors.roles import Role, role_of
from dqlab.state.grid import Grid
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.request import SummaryRequest
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.validation.context import ValidationContext
from dqlab.validation.executor.history import WindowHistory
from dqlab.validation.rule import WARNING, Rule, make

_FOLDS = 4

# The windows to learn from, and by how much to stretch the bounds.
Fit = Callable[[np.ndarray, float], Rule | None]


@dataclass
class RuleCandidate:
    """A rule with its grounds. `fit` learns its bounds anew.

    If it `finds_dirt`, its exceptions are values that the findings call wrong.
    When there are too many suggestions, those of least `worth` go.
    """

    rule: Rule
    reason: str
    evidence: str
    fit: Fit | None = None
    worth: float = 1.0
    finds_dirt: bool = False

    def as_warning(self, why: str) -> "RuleCandidate":
        def fit(seen: np.ndarray, slack: float) -> Rule | None:
            rule = self.fit and self.fit(seen, slack)
            return rule and rule.replace(severity=WARNING)

        rule, reason = self.rule.replace(severity=WARNING), f"{self.reason} {why}, so it only warns."
        return replace(self, rule=rule, reason=reason, fit=self.fit and fit)


@dataclass
class TrainingHistory:
    """Arrays are over the windows. `are_batches`: new data is expected to come a window at a time."""

    state: State
    history: WindowHistory
    are_batches: bool
    false_alarms: float
    trusted: np.ndarray
    whole: np.ndarray
    notes: list[str] = field(default_factory=list)
    guard: Guard = field(default_factory=Guard)

    @property
    def context(self) -> ValidationContext:
        return self.history.context

    @property
    def grid(self) -> Grid:
        return self.history.grid

    @property
    def rows(self) -> np.ndarray:
        return self.history.parts.rows[:-1]

    @property
    def usable(self) -> np.ndarray:
        """The windows that bands are learned from."""
        return self.trusted & self.whole & (self.rows > 0)

    @property
    def is_long(self) -> bool:
        return int(self.usable.sum()) >= FEWEST_WINDOWS

    @property
    def keys(self) -> list[ColumnKey]:
        schema = self.state.schema
        return [key for key in schema.keys if key not in schema.problems and schema.has_values(key)]

    @property
    def chance(self) -> float:
        """One limit's share of the budget. There are about four to a column."""
        return self.false_alarms / (4 * max(len(self.state.schema.keys), 1))

    @property
    def noun(self) -> str:
        return "window" if self.grid.by_time else "batch" if self.are_batches else "block"

    def counted(self, windows: int) -> str:
        return display.count(int(windows), self.noun)

    @property
    def per(self) -> dict[str, Any]:
        layout, rows = self.grid.layout, max(round(float(np.median(self.rows[self.usable]))), 1)
        if layout.time is None:
            return {"rows": rows}
        return {"time": self.label(layout.time), "window": str(layout.width), "tz": layout.zone, "rows": rows}

    @property
    def folds(self) -> np.ndarray:
        """Runs of windows, so that a rule is tried on a stretch of time that it has not seen."""
        return np.minimum((np.cumsum(self.usable) - self.usable) * _FOLDS // self.usable.sum(), _FOLDS - 1)

    def label(self, key: ColumnKey) -> Hashable:
        return (self.state.schema.index_name or "index") if key == INDEX else key

    def rule(self, kind: str, **given: object) -> Rule:
        return make(kind, given)

    def overall(self, key: ColumnKey) -> ColumnSummary:
        return self.state.store.summary(SummaryRequest(COLUMN, (key,)))

    def by_window(self, *keys: ColumnKey) -> Any:
        """It has one cell more than there are windows, for the rows in none."""
        return self.history.parts.summary(keys)

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """The cells of `by_window` for some windows. Rows in no window are there to learn values from."""
        return np.append(windows, True)

    def role(self, key: ColumnKey) -> Role:
        values = None if self.context.source is None else self.context.table.column(key)
        return role_of(ColumnEvidence.of(self.state, key), self.grid, self.by_window(key), values)

    def findings(self, key: ColumnKey) -> list[Finding]:
        return self.context.shared(("findings", key), lambda: wrong_values(self.state, key))
