"""Which windows of the history stand for the batches to come."""

import numpy as np

from dqlab.state.grid import Grid
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.validation.context import ValidationContext
from dqlab.validation.executor.history import WindowHistory
from dqlab.validation.executor.verdicts import cut_off
from dqlab.validation.suggesting.training_history import TrainingHistory

_BLOCK_ROWS, _MOST_BLOCKS = 1000, 20
_FEWEST_ROWS = 10
_LONGER = ("1h", "1D", "7D", "1MS", "3MS", "1YS")
_WITHIN_A_DAY = ("1min", "5min", "10min", "15min", "30min", "1h", "2h", "3h", "4h", "6h", "12h")
_ARRIVALS = (*_WITHIN_A_DAY, *_LONGER[1:], "14D")


def study_of(state: State, context: ValidationContext, false_alarms: float) -> TrainingHistory:
    history = WindowHistory.of(state, context)
    history, are_batches, is_batch = (_by_time if history.grid.by_time else _by_rows)(history)
    grid, rows = history.grid, history.parts.rows[:-1]
    trusted = (state.weighting.by_hand(grid.starts, grid.ends, grid.by_time) != 0) & is_batch
    whole = ~cut_off(history.spans, rows, None)
    study = TrainingHistory(state, history, are_batches, false_alarms, trusted, whole)
    if not study.usable.any():
        # All that there is, is one batch across the start of a window.
        study.whole = np.ones(len(grid), dtype=bool)
        if grid.by_time and len(grid) == 2:
            one = Grid(grid.layout, grid.starts[:1], grid.ends[1:], slice(None))
            study.history, study.are_batches = WindowHistory(state, context, one), _fits_a_window(history)
            study.whole, study.trusted = study.whole[:1], trusted[:1]
    return study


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
    """Appended batches are taken as they came. A frame is cut into blocks large enough to have a shape."""
    state, grid = history.state, history.grid
    if state.appends >= min(len(grid), 3):
        return history, True, np.arange(len(grid)) >= len(grid) - state.appends
    blocks = int(np.clip(state.schema.rows // _BLOCK_ROWS, 1, min(_MOST_BLOCKS, len(grid))))
    starts = grid.starts[np.arange(blocks) * len(grid) // blocks]
    cut = Grid(grid.layout, starts, np.append(starts[1:], grid.ends[-1]), slice(None))
    return WindowHistory(state, history.context, cut), False, True
