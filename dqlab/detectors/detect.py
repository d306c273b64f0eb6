"""Runs the registered detectors. One that fails is listed, and never counts as a pass."""

import contextlib
import copy

from dqlab.common import progress
from dqlab.detectors.defect import Defect
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import Finding, Findings
from dqlab.detectors.guard import Guard, NotChecked
from dqlab.detectors.registry import (
    CELL_DETECTORS,
    COLUMN_DETECTORS,
    TABLE_DETECTORS,
    Stage,
    registered,
)
from dqlab.detectors.search import CellSearch
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN
from dqlab.summaries.duplicates import KEYS, TWINS
from dqlab.summaries.missing import MISSING
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_MOST_ROUNDS = 3


def survey(state: State) -> Findings:
    """All that the summaries show."""
    schema, guard = state.schema, Guard()
    found: list[Finding] = []
    columns: list[ColumnEvidence] = []
    also = [SummaryRequest(KEYS, state.options.key_columns), SummaryRequest(TWINS), SummaryRequest(MISSING)]
    of_columns = registered(COLUMN_DETECTORS)
    for key in progress.steps(_summarised(state, *also) if schema.rows else ()):
        with guard("Values", key):
            columns.append(column := ColumnEvidence.of(state, key))
            for of_column in of_columns:
                with guard(of_column.subject, key):
                    found.extend(of_column.detect(column))
    for of_table in registered(TABLE_DETECTORS):
        if schema.rows or not of_table.needs_rows:
            with guard(of_table.subject):
                found.extend(of_table.detect(TableEvidence(state, columns, tuple(found))))
    empty = [] if schema.rows else ["There are no rows, so no value was checked."]
    return Findings(found, [*empty, *guard.notes()], schema.keys)


def _summarised(state: State, *also: SummaryRequest) -> list[ColumnKey]:
    """The readable columns. Asked for together, their summaries are made in one pass."""
    schema = state.schema
    keys = [key for key in schema.keys if key not in schema.problems]
    state.store.summaries(
        [
            SummaryRequest(KEYS),
            *(SummaryRequest(TEXT, (key,)) for key in keys if kinds.TEXT in schema.types[key].families),
            *(SummaryRequest(COLUMN, (key,)) for key in keys),
            *also,
        ]
    )
    return keys


def wrong_values(state: State, key: ColumnKey) -> list[Finding]:
    """The findings that call some values of one column wrong, without the work of a whole survey."""
    column = ColumnEvidence.of(state, key)
    found: list[Finding] = []
    for detector in registered(COLUMN_DETECTORS):
        if detector.marks_values:
            with contextlib.suppress(NotChecked):
                found.extend(detector.detect(column))
    return found


def search_cells(state: State) -> CellSearch:
    """All that the rows show. The findings and the fixes are both made from its `defects`."""
    search, _ = state.remembered(_searched)
    return search


def guess_exceptions(state: State) -> tuple[list[Defect], list[str]]:
    """The search's defects with the guesses that only fixes need in their place, and what went unchecked."""
    search, paused = state.remembered(_searched)
    guessing = copy.copy(paused)
    guessing.defects, guessing.guard = list(paused.defects), Guard()
    if state.schema.rows:
        _run_stage(guessing, Stage.EXCEPTIONS)
    return [*guessing.defects, *search.defects[len(paused.defects) :]], guessing.guard.notes()


def _searched(state: State) -> tuple[CellSearch, CellSearch]:
    """The search, and a copy of it from when it passed over the exceptions."""
    search = paused = CellSearch(state)
    if state.schema.rows:
        _summarised(state)
    for stage in progress.steps(list(Stage) if state.schema.rows else ()):
        if stage == Stage.EXCEPTIONS:
            paused = copy.copy(search)
            paused.defects = list(search.defects)
            continue
        if stage == Stage.VALUES:
            search.parsed_state = search.state
        for _ in range(_MOST_ROUNDS if stage == Stage.CONSISTENCY else 1):
            before = search.frame
            _run_stage(search, stage)
            if search.frame is before:
                break
    return search, paused


def _run_stage(search: CellSearch, stage: Stage) -> None:
    if stage == Stage.CONSISTENCY:
        search.forget_causes()
    for detector in progress.steps([one for one in registered(CELL_DETECTORS) if one.stage == stage]):
        for key in progress.steps(search.keys[::-1] if detector.right_to_left else search.keys):
            with search.guard(detector.subject, key):
                for defect in detector.detect(search, key):
                    search.add(defect)
