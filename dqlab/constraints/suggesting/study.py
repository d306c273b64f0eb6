"""What suggestions are learned from: the windows that stand for batches, and which of them to trust."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dqlab import display
from dqlab.baselines.spread import FEWEST_WINDOWS
from dqlab.constraints.history import History
from dqlab.constraints.judging import cut_off
from dqlab.constraints.rule import Rule, make
from dqlab.constraints.sheet import Sheet
from dqlab.findings.finding import Finding
from dqlab.findings.survey import wrong_values
from dqlab.state.column import COLUMN, ColumnSummary
from dqlab.state.grid import Grid
from dqlab.state.need import Need
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.state.windows import Width
from dqlab.tables import times
from dqlab.tables.labels import INDEX, ColumnKey

_FOLDS = 4
_BLOCK_ROWS, _MOST_BLOCKS = 1000, 20
_FEWEST_ROWS = 10
_LONGER = ("1h", "1D", "7D", "1MS", "3MS", "1YS")
_ARRIVALS = (
    "1min",
    "5min",
    "10min",
    "15min",
    "30min",
    "1h",
    "2h",
    "3h",
    "4h",
    "6h",
    "12h",
    *_LONGER[1:],
    "14D",
)

# The windows to learn from, and by how much to stretch the bounds.
Fit = Callable[[np.ndarray, float], Rule | None]


@dataclass
class Candidate:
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


@dataclass
class Study:
    """Arrays are over the windows. `are_batches`: new data is expected to come a window at a time."""

    state: State
    history: History
    are_batches: bool
    false_alarms: float
    trusted: np.ndarray
    whole: np.ndarray
    notes: list[str] = field(default_factory=list)

    @property
    def sheet(self) -> Sheet:
        return self.history.sheet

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
        return display.count(int(windows), self.noun).replace("batchs", "batches")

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

    def label(self, key: ColumnKey) -> Any:
        return (self.state.schema.index_name or "index") if key == INDEX else key

    def rule(self, kind: str, **given: Any) -> Rule:
        return make(kind, given)

    def overall(self, key: ColumnKey) -> ColumnSummary:
        return self.state.store.summary(Need(COLUMN, (key,)))

    def by_window(self, *keys: ColumnKey) -> Any:
        """It has one cell more than there are windows, for the rows in none."""
        return self.history.parts.summary(keys)

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """The cells of `by_window` for some windows. Rows in no window are there to learn values from."""
        return np.append(windows, True)

    def findings(self, key: ColumnKey) -> list[Finding]:
        return self.sheet.shared(("findings", key), lambda: wrong_values(self.state, key))


def study_of(state: State, sheet: Sheet, false_alarms: float) -> Study:
    history = History.of(state, sheet)
    history, are_batches, is_batch = (_by_time if history.grid.by_time else _by_rows)(history)
    grid, rows = history.grid, history.parts.rows[:-1]
    trusted = (state.weighting.by_hand(grid.starts, grid.ends, grid.by_time) != 0) & is_batch
    whole = ~cut_off(history.spans, rows, None)
    study = Study(state, history, are_batches, false_alarms, trusted, whole)
    if not study.usable.any():
        # All that there is, is one batch across the start of a window.
        study.whole = np.ones(len(grid), dtype=bool)
        if grid.by_time and len(grid) == 2:
            study.history = History(
                state, sheet, Grid(grid.layout, grid.starts[:1], grid.ends[1:], slice(None))
            )
            study.are_batches, study.whole, study.trusted = (
                _fits_a_window(history),
                study.whole[:1],
                trusted[:1],
            )
    return study


def _fits_a_window(history: History) -> bool:
    stamps, grid = history.stamps, history.grid
    return stamps is not None and bool(np.ptp(stamps) < grid.ends[0] - grid.starts[0])


def _by_time(history: History) -> tuple[History, bool, Any]:
    """An automatic window gives way to the rhythm in which batches came, and to the need for some rows."""
    state, width = history.state, history.grid.layout.width
    if state.options.window != AUTO or width is None or not len(history.grid):
        return history, True, True
    if arrival := _arrival_width(state):
        return (history if arrival == width else History.of(state, history.sheet, str(arrival))), True, True
    if np.median(history.parts.rows[:-1]) >= _FEWEST_ROWS:
        return history, True, True
    for longer in (one for one in _LONGER if Width.parse(one).shortest > width.shortest):
        history = History.of(state, history.sheet, longer)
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


def _by_rows(history: History) -> tuple[History, bool, Any]:
    """Appended batches are taken as they came. A frame is cut into blocks large enough to have a shape."""
    state, grid = history.state, history.grid
    if state.appends >= min(len(grid), 3):
        return history, True, np.arange(len(grid)) >= len(grid) - state.appends
    blocks = int(np.clip(state.schema.rows // _BLOCK_ROWS, 1, min(_MOST_BLOCKS, len(grid))))
    starts = grid.starts[np.arange(blocks) * len(grid) // blocks]
    cut = Grid(grid.layout, starts, np.append(starts[1:], grid.ends[-1]), slice(None))
    return History(state, history.sheet, cut), False, True
