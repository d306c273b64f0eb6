"""What suggestions are learned from: the windows that stand for batches, and which of them to trust."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dqlab.baselines.calendar import Calendar
from dqlab.baselines.spread import FEWEST_WINDOWS
from dqlab.common import display
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.finding import Finding
from dqlab.detectors.guard import Guard
from dqlab.meanings import names, timing
from dqlab.meanings.inference import meaning_of
from dqlab.meanings.sample import distinct_in
from dqlab.state.grid import Grid
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Columns, SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table import kinds, meanings, times
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor.history import WindowHistory
from dqlab.validation.executor.verdicts import cut_off
from dqlab.validation.rule import WARNING, Rule, make

_FOLDS = 4
# More codes than this are no closed list.
MOST_CODES = 10

# The windows to learn from, and by how much to stretch the bounds.
Fit = Callable[[np.ndarray, float], Rule | None]
# The windows to learn from, and those to judge.
Holds = Callable[[np.ndarray, np.ndarray], bool]


@dataclass
class RuleCandidate:
    """A rule with its grounds. `fit` learns its bounds anew.

    If it `finds_dirt`, its exceptions are values that the findings call wrong.
    `surely_holds` tells from a quick bound that a fit would pass some windows, so that it need not be made.
    When there are too many suggestions, those of least `worth` go.
    """

    rule: Rule
    reason: str
    evidence: str
    fit: Fit | None = None
    worth: float = 1.0
    finds_dirt: bool = False
    surely_holds: Holds | None = None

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
    target: ColumnKey | None
    notes: list[str] = field(default_factory=list)
    guard: Guard = field(default_factory=Guard)
    _overall: dict[ColumnKey, ColumnSummary] = field(default_factory=dict)
    _meanings: dict[ColumnKey, Meaning] = field(default_factory=dict)

    @property
    def context(self) -> ValidationContext:
        return self.history.context

    @property
    def grid(self) -> Grid:
        return self.history.grid

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar.of(times.as_index(self.grid.starts, self.grid.layout.zone))

    @property
    def rows(self) -> np.ndarray:
        return self.history.parts.rows[:-1]

    @cached_property
    def usable(self) -> np.ndarray:
        """The windows that bands are learned from."""
        return self.trusted & self.whole & (self.rows > 0)

    @cached_property
    def is_long(self) -> bool:
        return int(self.usable.sum()) >= FEWEST_WINDOWS

    @cached_property
    def keys(self) -> list[ColumnKey]:
        schema = self.state.schema
        return [key for key in schema.keys if key not in schema.problems and schema.has_values(key)]

    @property
    def chance(self) -> float:
        """One limit's share of the budget. There are about four to a column."""
        return self.false_alarms / (4 * max(len(self.state.schema.keys), 1))

    @property
    def noun(self) -> str:
        return "window" if self.grid.by_time else "batch" if self.are_batches else "table"

    def counted(self, windows: int) -> str:
        return display.count(int(windows), self.noun)

    @cached_property
    def per(self) -> dict[str, Any]:
        layout, rows = self.grid.layout, max(round(float(np.median(self.rows[self.usable]))), 1)
        if layout.time is None:
            return {"rows": rows}
        return {"time": self.label(layout.time), "window": str(layout.width), "tz": layout.zone, "rows": rows}

    @property
    def per_sample(self) -> dict[str, Any]:
        """For a band that rests on all the rows at once, where the batches are unknown."""
        return self.per if self.are_batches else {"rows": self.state.schema.rows}

    @cached_property
    def is_a_sample(self) -> bool:
        """Whether later rows should be distributed as these are. Dated ones may differ by the season."""
        if self.grid.by_time:
            return False
        found = map(self.meaning, self.keys)
        is_dated = (m.kind == kinds.TIMESTAMP or m.is_calendar or m.name == meanings.TIME for m in found)
        return self.target is not None or not any(is_dated)

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """Masks of runs of windows, so that a rule is tried on a stretch of time that it has not seen."""
        folds = np.minimum((np.cumsum(self.usable) - self.usable) * _FOLDS // self.usable.sum(), _FOLDS - 1)
        return [folds == fold for fold in np.unique(folds)]

    def label(self, key: ColumnKey) -> Hashable:
        return (self.state.schema.index_name or "index") if key == INDEX else key

    def rule(self, kind: str, **given: object) -> Rule:
        return make(kind, given)

    def overall(self, key: ColumnKey) -> ColumnSummary:
        if key not in self._overall:
            self._overall[key] = self.state.store.summary(SummaryRequest(COLUMN, (key,)))
        return self._overall[key]

    def by_window(self, *keys: ColumnKey) -> Any:
        """It has one cell more than there are windows, for the rows in none."""
        return self.history.parts.summary(keys)

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """The cells of `by_window` for some windows. Rows in no window are there to learn values from."""
        return np.append(windows, True)

    def meaning(self, key: ColumnKey) -> Meaning:
        if key not in self._meanings:
            self._meanings[key] = meaning_of(self.state, key)
        return self._meanings[key]

    def stored_kind(self, key: ColumnKey) -> str:
        """That of a category is the kind of its values."""
        if key == self.state.layout.time:
            return kinds.TIMESTAMP
        return kinds.ColumnType(self.state.schema.types[key].families).kind

    def holds_numbers(self, key: ColumnKey) -> bool:
        is_numeric = self.stored_kind(key) in (kinds.NUMBER, kinds.DURATION)
        return is_numeric and bool(self.overall(key).ordered.count[0])

    def holds_labels(self, key: ColumnKey) -> bool:
        """Whether its values can only be listed and matched, however they read."""
        if self.holds_numbers(key) and self.state.schema.types[key].categorical:
            return not (self.meaning(key).is_calendar or self.holds_ids(key))
        return self.stored_kind(key) in (kinds.TEXT, kinds.BOOLEAN)

    def holds_ids(self, key: ColumnKey) -> bool:
        """Whether it holds numbers that name things or run on, so that new ones are to be expected."""
        meaning = self.meaning(key)
        if not self.holds_numbers(key) or meaning.is_calendar:
            return False
        is_open = names.hint_of(key) == meanings.KEY or distinct_in(self.overall(key))[0] > MOST_CODES
        return meaning.is_identifier or (meaning.name == meanings.CODE and is_open) or self.runs_on(key)

    def holds_measures(self, key: ColumnKey) -> bool:
        meaning = self.meaning(key)
        is_other = meaning.is_calendar or meaning.name in (meanings.CONSTANT, meanings.TICK_BOX)
        return self.holds_numbers(key) and not (is_other or self.holds_labels(key) or self.holds_ids(key))

    def runs_on(self, key: ColumnKey) -> bool:
        """Whether its numbers only ever rise, or fall, as time passes. The order of rows tells nothing."""
        meaning = self.meaning(key)
        if self.stored_kind(key) != kinds.NUMBER or meaning.is_calendar or not self.holds_numbers(key):
            return False
        is_known = meaning.name == meanings.TIME or (meaning.is_whole and names.hint_of(key) == names.STEP)
        return is_known or self.context.shared(("trends", key), lambda: timing.trends(self.in_windows(key)))

    def in_windows(self, key: ColumnKey) -> ColumnSummary:
        """As `by_window`, with nothing in the cell of the rows in no window."""
        if not self.history.parts.rows[-1]:
            return self.by_window(key)
        inside = Regrouping(np.append(np.arange(len(self.grid)), -1), len(self.grid) + 1)
        return ColumnSummary.regroup([self.by_window(key).without_values()], inside)

    def findings(self, key: ColumnKey) -> list[Finding]:
        return self.context.shared(("findings", key), lambda: wrong_values(self.state, key))


_FEWEST_ROWS = 10
_LONGER = ("1h", "1D", "7D", "1MS", "3MS", "1YS")
_WITHIN_A_DAY = ("1min", "5min", "10min", "15min", "30min", "1h", "2h", "3h", "4h", "6h", "12h")
_ARRIVALS = (*_WITHIN_A_DAY, *_LONGER[1:], "14D")


def study_of(
    state: State, context: ValidationContext, false_alarms: float, target: ColumnKey | None
) -> TrainingHistory:
    history = WindowHistory.of(state, context)
    history, are_batches, is_batch = (_by_time if history.grid.by_time else _by_rows)(history)
    grid, rows = history.grid, history.parts.rows[:-1]
    trusted = (state.weighting.by_hand(grid.starts, grid.ends, grid.by_time) != 0) & is_batch
    whole = ~cut_off(history.spans, rows, None)
    if not np.any(trusted & whole & (rows > 0)):
        # All that there is, is one batch across the start of a window.
        whole = np.ones(len(grid), dtype=bool)
        if grid.by_time and len(grid) == 2:
            one = Grid(grid.layout, grid.starts[:1], grid.ends[1:], slice(None))
            history, are_batches = WindowHistory(state, context, one), _fits_a_window(history)
            whole, trusted = whole[:1], trusted[:1]
    if len(history.grid) == 1 and not history.parts.rows[-1] and history.parts.stored:
        history.parts.stored = partial(_as_one_window, state, history.parts.stored)
    return TrainingHistory(state, history, are_batches, false_alarms, trusted, whole, target)


def _as_one_window(state: State, stored: Callable[[Columns], object], columns: Columns) -> object:
    """A column's own summary is at hand, and spares making its windows only to merge them again."""
    if len(columns) != 1:
        return stored(columns)
    overall = state.store.summary(SummaryRequest(COLUMN, columns))
    return ColumnSummary.regroup([overall], Regrouping(np.zeros(1, dtype=np.int64), 2))


def _fits_a_window(history: WindowHistory) -> bool:
    stamps, grid = history.stamps, history.grid
    return stamps is not None and bool(np.ptp(stamps) < grid.ends[0] - grid.starts[0])


def _by_time(history: WindowHistory) -> tuple[WindowHistory, bool, np.ndarray | bool]:
    """An automatic window gives way to the rhythm in which batches came, and to the need for some rows."""
    state, width = history.state, history.grid.layout.width
    if state.options.window != AUTO or width is None or not len(history.grid):
        return history, True, True
    if arrival := _arrival_width(state):
        history = history if arrival == width else WindowHistory.of(state, history.context, str(arrival))
        return history, True, True
    if np.median(history.parts.rows[:-1]) >= _FEWEST_ROWS:
        return history, True, True
    for longer in (one for one in _LONGER if Width.parse(one).shortest > width.shortest):
        history = WindowHistory.of(state, history.context, longer)
        if np.median(history.parts.rows[:-1]) >= 2 * _FEWEST_ROWS:
            break
    return history, False, True


def _arrival_width(state: State) -> Width | None:
    batches = state.store.appended.kept
    if not state.store.has_rows or len(batches) < 3:
        return None
    stamps = (state.layout.instants(batch.table) for batch in batches[-50:])
    middles = [np.median(known) for own in stamps if len(known := own[own != times.NO_TIME])]
    step = np.median(np.diff(middles)) if len(middles) > 2 else 0
    widths = [width for width in map(Width.parse, _ARRIVALS) if 0.9 <= step / width.shortest <= 1.15]
    return widths[0] if widths else None


def _by_rows(history: WindowHistory) -> tuple[WindowHistory, bool, np.ndarray | bool]:
    """Appended batches are taken as they came. A frame is one sample, since row order is not time."""
    state, grid = history.state, history.grid
    if state.layout.rows:
        return history, True, True
    if state.appends >= min(len(grid), 3):
        return history, True, np.arange(len(grid)) >= len(grid) - state.appends
    cut = Grid(grid.layout, grid.starts[:1], grid.ends[-1:], slice(None))
    return WindowHistory(state, history.context, cut), False, True
