"""How much of each window lies between the data's first and last timestamp."""

import numpy as np

from dqlab.common import errors
from dqlab.metrics import planner
from dqlab.state.grid import Grid
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.stamps import stamps_need

# A window that lacks less than a twentieth is whole.
_WHOLE = 0.95
_STAMPS_FOR_STEP = 1000


def distinct_stamps(state: State) -> np.ndarray | None:
    """In rising order, if they are still known."""
    try:
        seen = planner.summary_of(state.store, stamps_need(state.layout)).seen.values
    except errors.RowsUnavailable:
        return None
    # Each group's stamps rise already, which a stable sort makes use of and `np.unique` does not.
    return ragged.run_lengths(np.sort(seen, kind="stable"))[0]


def stamps_in(state: State, grid: Grid) -> np.ndarray | None:
    """The distinct stamps within the windows, if they are still known."""
    seen = distinct_stamps(state)
    return None if seen is None else seen[grid.place(seen) >= 0]


def covered_shares(stamps: np.ndarray | None, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """1, but for a window inside which the data starts or stops: there, the share that its stamps span.

    `stamps` are distinct, rise, and lie in the windows. If they are not known, both ends count as half.
    """
    covered = np.ones(len(starts))
    if len(starts) < 2:
        return covered
    if stamps is None or len(stamps) < 2:
        covered[[0, -1]] = 0.5
        return covered
    # A stamp stands for the step up to the next.
    step = np.median(np.diff(stamps[:_STAMPS_FOR_STEP]))
    extent = ends[0] - stamps[0] if stamps[0] - starts[0] >= step else np.inf, stamps[-1] + step - starts[-1]
    for end, within_data in zip((0, -1), extent, strict=True):
        if within_data < (whole := _WHOLE * (ends[end] - starts[end])):
            inside = stamps[np.searchsorted(stamps, starts[end]) : np.searchsorted(stamps, ends[end])]
            covered[end] = min(np.ptp(inside) + step, within_data) / whole if len(inside) else 0
    return covered
