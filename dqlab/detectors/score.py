"""One number for the quality of the data, and its parts."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.anomalies import timestamps, weights
from dqlab.anomalies.scores import short_history, verdicts
from dqlab.anomalies.spacing import Spacing
from dqlab.common import arguments, display, errors
from dqlab.detectors.detect import survey
from dqlab.detectors.finding import Finding
from dqlab.metrics.ranks import rows_outside
from dqlab.metrics.scoped import by_cell
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.column import ColumnSummary
from dqlab.table import kinds, parsing

STAMP_COUNTS, CELL_COUNTS = "stamp counts", "cell counts"
_Cells = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]
_MEANINGS = {
    "completeness": "the share of cells that are not missing",
    "validity": "the share of values that no finding calls wrong",
    "coverage": "the share of the expected timestamps that are there",
    "stability": "the share of windows outside anomalous regions",
}


class Score(display.Result, float):
    """The quality of a table as one number from 0 to 1, from `dq.score()`.

    It is a float: the product of those parts that could be evaluated.

    Attributes
    ----------
    parts
        `completeness`, `validity`, `coverage` and `stability`, each from 0 to 1, or NaN if not evaluated.
    approximate
        Whether a part rests on a sketch.

    Examples
    --------
    >>> import dqlab
    >>> score = dqlab.DataQuality(pd.DataFrame({"x": [1, 2, 3, None]})).score()
    >>> score.value, score.parts["completeness"]
    (0.75, 0.75)
    """

    parts: dict[str, float]
    approximate: bool

    def __new__(cls, parts: dict[str, float], approximate: bool = False) -> "Score":
        known = [part for part in parts.values() if not math.isnan(part)]
        score = float.__new__(cls, math.prod(known) if known else math.nan)
        score.parts, score.approximate = parts, approximate
        return score

    def __reduce__(self) -> tuple[type["Score"], tuple[dict[str, float], bool]]:
        return Score, (self.parts, self.approximate)

    @property
    def value(self) -> float:
        """The score as a plain float."""
        return float(self)

    def to_frame(self) -> pd.DataFrame:
        """A row per part, with NaN for one that was not evaluated."""
        return pd.DataFrame({"value": self.parts, "meaning": _MEANINGS}).rename_axis("part")

    def _heading(self) -> str:
        mark = display.APPROXIMATE if self.approximate else ""
        return f"Quality score: {mark}{display.percent(self.value) or 'not evaluated'}"

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame().reset_index()
        return frame.assign(value=[display.percent(part) or "not evaluated" for part in frame["value"]])


def score(state: State, *, weighted: bool) -> Score:
    weighted = arguments.flag(weighted, "weighted")
    if not state.schema.rows or not state.schema.keys:
        return Score(dict.fromkeys(_MEANINGS, math.nan))
    grid = state.grid
    chosen = overall = np.ones(len(grid))
    if weighted:
        # An outage is anomalous. If that lowered its weight here, it would raise the score.
        by_hand, decay = weights.chosen_weights(state)
        chosen, overall = np.where(np.isnan(by_hand), decay, by_hand), weights.window_weights(state)
    windows, cells, present, wrong, is_estimate = cell_counts(state)
    of_cell, of_window = np.append(overall, 1)[grid.place(windows)], np.append(chosen, 1)
    is_judged = not short_history(verdicts(state))
    parts = {
        "completeness": _share(of_cell @ present, of_cell @ cells),
        "validity": 1 - _share(of_cell @ wrong, of_cell @ present),
        "coverage": math.nan,
        "stability": 1 - _share(chosen @ weights.anomalous_windows(state), chosen.sum())
        if is_judged
        else math.nan,
    }
    there, absent = (of_window @ counts for counts in stamp_counts(state))
    return Score(parts | {"coverage": _share(there, there + absent)}, is_estimate)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def stamp_counts(state: State) -> tuple[np.ndarray, np.ndarray]:
    """The expected stamps that are there, and those that are absent: in each window, and lastly in none."""
    if recorded := state.store.recorded.get(STAMP_COUNTS):
        return recorded[0], recorded[1]
    grid = state.grid
    there, absent = np.zeros((2, size := len(grid) + 1))
    for spacing in _spacings(state):
        there += np.bincount(grid.place(spacing.stamps) % size, minlength=size)
        absent += np.bincount(grid.place(spacing.holes) % size, spacing.hole_sizes, minlength=size)
    return there, absent


def cell_counts(state: State) -> _Cells:
    recorded: _Cells | None = state.store.recorded.get(CELL_COUNTS)
    return recorded or state.remembered(_cells)


def _spacings(state: State) -> list[Spacing]:
    try:
        lines = state.remembered(timestamps.lines_of) if state.layout.time else []
    except errors.RowsUnavailable:
        return []
    return [line.spacing for line in lines if timestamps.expects_every_stamp(state, line)]


def _cells(state: State) -> _Cells:
    """For each window and group: its start, its cells, those with a value, and those with a wrong one."""
    keys, findings = state.schema.keys, state.remembered(survey)
    whole, *columns = by_cell(state.store, state.layout, [(), *((key,) for key in keys)])
    present, wrong, is_estimate = whole.content.rows * 0, whole.content.rows * 0.0, False
    for key, summary in zip(keys, columns, strict=True):
        if any(lane.counts is None for lane in summary.content.lanes.values()):
            wrong = wrong + np.nan  # With no value counts, the checks were not made.
            present, is_estimate = present + summary.content.present, True
            continue
        fewest, most = _wrong_values(summary.content, [found for found in findings if found.column == key])
        present, wrong = present + summary.content.present, wrong + (fewest + most) / 2
        is_estimate |= bool(np.any(most > fewest))
    return whole.cells.windows, whole.content.rows * len(keys), present, wrong, is_estimate


def _wrong_values(column: ColumnSummary, findings: list[Finding]) -> tuple[np.ndarray, np.ndarray]:
    certain, unsure = column.lane(kinds.INFINITE).count, column.rows * 0
    lanes = {family: lane for family, lane in column.lanes.items() if family != kinds.INFINITE}
    if not lanes:
        return certain, certain
    lane = max(lanes.values(), key=lambda lane: lane.count.sum())
    certain, counts = certain + sum(other.count for other in lanes.values() if other is not lane), lane.counts
    assert counts is not None
    placeholders = [
        value
        for found in findings
        for value in found.placeholders
        if isinstance(value, str) == (counts.labels is not None)
    ]
    if counts.labels is None:
        listed = np.isin(counts.values, placeholders)
        if ranges := [found.valid_range for found in findings if found.valid_range]:
            low, high = max(own[0] for own in ranges), min(own[1] for own in ranges)
            fewest, most = rows_outside(lane, low, high)
            certain, unsure = certain + fewest, most - fewest
            listed &= (low <= counts.values) & (counts.values <= high)
    elif placeholders:
        trimmed = pc.utf8_trim_whitespace(counts.labels)
        listed = parsing.mask(pc.is_in(trimmed, pa.array(placeholders, pa.large_string())))
    if placeholders:
        certain, unsure = (
            certain + ragged.sums(counts.counts * listed, counts.bounds),
            unsure + ragged.sums(counts.uncounted * listed, counts.bounds),
        )
    return certain, certain + unsure
