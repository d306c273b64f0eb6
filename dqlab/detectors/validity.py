"""The cells that count against the score in each window: the missing, and those that findings call wrong."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.detectors.blanks import expected_blanks
from dqlab.detectors.detect import survey, wrong_values
from dqlab.detectors.finding import INFO, Finding, share_of, short_name
from dqlab.metrics.ranks import rows_outside
from dqlab.metrics.scoped import by_cell
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds, parsing
from dqlab.table.labels import ColumnKey

_CELL_COUNTS, _CAUSES = "cell counts", "cell causes"


class Cause(NamedTuple):
    """Something that takes `loss` from a part of the score. Its sentence quotes no cell."""

    part: str
    loss: float
    sentence: str


class CellCounts(NamedTuple):
    """For each window and group: its start, and the cells that are due, present and wrong."""

    windows: np.ndarray
    due: np.ndarray
    present: np.ndarray
    wrong: np.ndarray
    is_estimate: bool


def cell_counts(state: State) -> tuple[CellCounts, list[Cause]]:
    if saved := state.store.recorded.get(_CELL_COUNTS):
        return CellCounts(*saved), [Cause(*one) for one in state.store.recorded.get(_CAUSES, ())]
    return state.remembered(_counted)


def recorded(state: State) -> dict[Hashable, object]:
    counts, causes = cell_counts(state)
    return {_CELL_COUNTS: tuple(counts), _CAUSES: list(map(tuple, causes))}


def _counted(state: State) -> tuple[CellCounts, list[Cause]]:
    keys = state.schema.keys
    whole, *columns = by_cell(state.store, state.layout, [(), *((key,) for key in keys)])
    rows = whole.content.rows
    due, present, wrong = np.zeros((3, len(rows)))
    try:
        optional = state.remembered(expected_blanks)
    except errors.RowsUnavailable:
        optional = {}
    is_estimate, blanks, faults = False, [], []
    for key, summary in zip(keys, columns, strict=True):
        column = summary.content
        absent = rows - column.present
        lacking = int(absent.sum()) - optional.get(key, 0)
        due += column.present + absent * (lacking / max(absent.sum(), 1))
        present += column.present
        if lacking:
            blanks.append(
                (lacking, f"{short_name(key)} is missing in {share_of(lacking, state.schema.rows)}.")
            )
        if any(lane.counts is None for lane in column.lanes.values()):
            wrong, is_estimate = wrong + np.nan, True  # With no value counts, the checks were not made.
            continue
        findings = _marking(state, key)
        own, is_unsure = _wrong_in_cells(state, key, column, findings)
        wrong, is_estimate = wrong + own, is_estimate or is_unsure
        if count := round(own.sum()):
            named = display.listing(sorted({found.kind.replace("_", " ") for found in findings}))
            sentence = f"{short_name(key)} has {display.count(count, 'wrong value')}"
            faults.append((count, f"{sentence}: {named}." if named else f"{sentence}."))
    causes = [Cause("completeness", float(count / due.sum()), sentence) for count, sentence in blanks]
    causes += [Cause("validity", float(count / present.sum()), sentence) for count, sentence in faults]
    return CellCounts(whole.cells.windows, due, present, wrong, is_estimate), causes


def _marking(state: State, key: ColumnKey) -> list[Finding]:
    """The findings that call values of this column wrong."""
    shown = [found for found in state.remembered(survey) if found.column == key]
    if not shown or key in state.schema.problems:
        return []
    marking = {found.kind for found in wrong_values(state, key) if found.severity != INFO}
    return [
        f
        for f in shown
        if f.kind in marking or f.expected_kind or f.wrong_values or f.placeholders or f.valid_range
    ]


def _wrong_in_cells(
    state: State, key: ColumnKey, cells: ColumnSummary, findings: list[Finding]
) -> tuple[np.ndarray, bool]:
    """How many they are comes from the whole column, and so is the same however its rows are cut up."""
    fewest, most, unplaced = _wrong_values(cells, findings)
    placed, is_unsure = (fewest + most) / 2, bool(np.any(most > fewest))
    if is_unsure and "columns" in state.options.summaries:
        least, greatest, _ = _wrong_values(state.store.summary(SummaryRequest(COLUMN, (key,))), findings)
        placed, is_unsure = placed * (least[0] + greatest[0]) / 2 / placed.sum(), bool(greatest[0] > least[0])
    rest = cells.present - placed
    return placed + rest * min(unplaced / max(rest.sum(), 1), 1), is_unsure


def _wrong_values(column: ColumnSummary, findings: list[Finding]) -> tuple[np.ndarray, np.ndarray, int]:
    """The fewest and the most in each cell; and the rows of the findings that do not say which values."""
    certain, unsure = column.lane(kinds.INFINITE).count, column.rows * 0
    lanes = {family: lane for family, lane in column.lanes.items() if family != kinds.INFINITE}
    if not lanes:
        return certain, certain, 0
    lane = max(lanes.values(), key=lambda lane: lane.count.sum())
    certain, counts = certain + sum(other.count for other in lanes.values() if other is not lane), lane.counts
    assert counts is not None
    is_text = counts.labels is not None
    ranges = [] if is_text else [found.valid_range for found in findings if found.valid_range]
    listed = _is_listed(lane, [value for found in findings for value in found.placeholders])
    if ranges:
        low, high = max(own[0] for own in ranges), min(own[1] for own in ranges)
        fewest, most = rows_outside(lane, low, high)
        certain, unsure = certain + fewest, most - fewest
        listed &= (low <= counts.values) & (counts.values <= high)
    if listed.any():
        certain = certain + ragged.sums(counts.counts * listed, counts.bounds)
        unsure = unsure + ragged.sums(counts.uncounted * listed, counts.bounds)
    unplaced = 0
    for found in (found for found in findings if not _is_counted(found, column, lane)):
        named = _is_listed(lane, found.wrong_values, trimmed=False)
        certain = certain + ragged.sums(counts.counts * (named & ~listed), counts.bounds)
        unplaced, listed = unplaced + max(found.rows - int(counts.counts @ named), 0), listed | named
    return certain, certain + unsure, unplaced


def _is_counted(found: Finding, column: ColumnSummary, lane: TypedSummary) -> bool:
    """By its placeholders or its range or, for text beside numbers, as the minority type."""
    if lane.family not in kinds.TEXTUAL:
        return bool(found.placeholders or found.valid_range) or bool(column.lane(kinds.TEXT).count.any())
    return not found.valid_range and any(isinstance(value, str) for value in found.placeholders)


def _is_listed(lane: TypedSummary, values: Sequence[Hashable], *, trimmed: bool = True) -> np.ndarray:
    counts = lane.counts
    assert counts is not None
    values = [value for value in values if isinstance(value, str) == (counts.labels is not None)]
    if counts.labels is None or not values:
        return np.isin(counts.values, np.array(values))
    labels = pc.utf8_trim_whitespace(counts.labels) if trimmed else counts.labels
    return parsing.mask(pc.is_in(labels, pa.array(values, pa.large_string())))
