"""All findings: those of the summaries, joined with the defects that the rows show."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors, progress
from dqlab.detectors.columns.text import are_strays
from dqlab.detectors.condensing import condensed
from dqlab.detectors.defect import Defect, flagged
from dqlab.detectors.detect import search_cells, survey
from dqlab.detectors.finding import Finding, Findings, FlaggedCells
from dqlab.detectors.guard import Guard
from dqlab.detectors.missing_causes import MissingCauses
from dqlab.detectors.registry import ROW_DETECTORS, registered
from dqlab.detectors.remedies import recipes
from dqlab.detectors.remedies.merging import objects
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.detectors.search import CellSearch
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, as_key

MOST_CELLS = 10_000_000
_MOST_EXPLAINED = 12
_SUBJECT = "Single cells were not checked"


def findings(state: State, cells: object) -> Findings:
    if not isinstance(cells, bool | None):
        raise errors.BadType(f"cells is True, False or None, not {cells!r}.")
    with progress.stage(0, 0.2, "checking the columns"):
        found: Findings = state.remembered(_of_summaries)
    if cells is False or not state.schema.rows:
        return found
    if cells is None and not state.store.has_rows:
        why = f"{_SUBJECT}: the rows were let go."
    elif cells is None and state.schema.rows * len(state.schema.keys) > MOST_CELLS:
        why = f"{_SUBJECT}: there are over {MOST_CELLS:,}. findings(cells=True) checks them."
    else:
        return state.remembered(_with_cells)
    return Findings(found, [*found.skipped, why], state.schema.keys)


def _of_summaries(state: State) -> Findings:
    found: Findings = state.remembered(survey)
    return Findings(condensed(found, state.schema.rows), found.skipped, state.schema.keys)


def _with_cells(state: State) -> Findings:
    general = state.remembered(survey)
    with progress.stage(0.2, 0.8, "checking the cells"):
        search = state.remembered(search_cells)
    frame = search.given
    grouped: dict[tuple[ColumnKey | None, str], list[Defect]] = defaultdict(list)
    for defect in search.defects:
        if defect.claim and not defect.is_guess:
            grouped[defect.key, defect.claim.kind].append(defect)
    found = []
    for one in general:
        defects = grouped.pop((one.column, one.kind), [])
        if opposite := [own for own in defects if one.side and own.side not in ("", one.side)]:
            grouped[one.column, one.kind] = opposite
            defects = [own for own in defects if own not in opposite]
        if one.kind == "numbers_as_text":  # It covers currency and percent signs already.
            defects += grouped.pop((one.column, "numbers_with_units"), [])
        if one.wrong_values:
            found.append(dataclasses.replace(one, cells=(_wrong_cells(frame, one),)))
        elif one.expected_kind:
            grouped.pop((one.column, "mixed_dates"), None)
            found.append(dataclasses.replace(one, cells=(_strays(frame, one),)))
        else:
            found.append(dataclasses.replace(one, cells=(_cells(frame, defects),)) if defects else one)
    found = [_with_disagreements(one, frame, state) if one.kind == "duplicate_keys" else one for one in found]
    found += [_finding(frame, defects) for defects in grouped.values()]
    guard = Guard()
    with progress.stage(0.8, 1, "checking the rows"):
        for detector in progress.steps(registered(ROW_DETECTORS)):
            with guard(detector.subject):
                found.extend(one for one in detector.detect(search) if one.rows)
    with guard("The places of missing values"):
        found = _with_places(found, search)
    found = condensed(found, state.schema.rows)
    return Findings(found, [*general.skipped, *search.guard.notes(), *guard.notes()], state.schema.keys)


def _with_places(found: list[Finding], search: CellSearch) -> list[Finding]:
    if all(one.kind != "missing_values" for one in found):
        return found
    causes, asked = MissingCauses(search), itertools.count()
    explained = (
        causes.explained(one) if one.kind == "missing_values" and next(asked) < _MOST_EXPLAINED else one
        for one in found
    )
    return [one for one in explained if one]


def _wrong_cells(frame: WorkingFrame, found: Finding) -> FlaggedCells:
    key = as_key(found.column)
    values = objects(frame.columns[key])
    places = pd.Index(found.wrong_values, dtype=object).get_indexer(pd.Index(values, dtype=object))
    rows = np.flatnonzero(places >= 0)
    corrections = np.array(found.corrections or [None] * len(found.wrong_values), dtype=object)
    return FlaggedCells(key, rows, values[rows], corrections[places[rows]])


def _strays(frame: WorkingFrame, found: Finding) -> FlaggedCells:
    """The few cells that keep a column of numbers or dates from being read as such."""
    key = as_key(found.column)
    values = objects(frame.columns[key])
    rows = np.flatnonzero(are_strays(pa.array(values, pa.large_string()), found.kind))
    return FlaggedCells(key, rows, values[rows], np.full(len(rows), None))


def _cells(frame: WorkingFrame, defects: list[Defect]) -> FlaggedCells:
    expected = pd.concat(map(_expected, sorted(defects, key=lambda defect: not defect.is_presumed)))
    expected = expected[~expected.index.duplicated()].sort_index()
    return flagged(frame, defects[0].key, expected.index)._replace(expected=expected.to_numpy(object))


def _expected(defect: Defect) -> pd.Series:
    """What only the user can decide has no expected value."""
    if defect.estimates is not None:
        return defect.estimates
    return pd.Series(objects(defect.new) if defect.is_presumed else None, defect.new.index, dtype=object)


def _finding(frame: WorkingFrame, defects: list[Defect]) -> Finding:
    first, cells = defects[0], _cells(frame, defects)
    assert first.claim is not None
    return first.claim.about(cells, _examples(frame, cells, first))


def _examples(frame: WorkingFrame, cells: FlaggedCells, defect: Defect) -> Iterator[str]:
    step, last = max(len(cells.rows) // 200, 1), None
    for row, value, expected in zip(
        cells.rows[::step], cells.values[::step], cells.expected[::step], strict=True
    ):
        words = display.quoted(value) or "nothing"
        if defect.place:
            if defect.estimates is None and value == last:  # A run is shown once.
                continue
            words += f" ({', '.join(display.cell(frame.read(label).loc[row]) for label in defect.place)})"
            last = value
        if due := display.quoted(expected):  # Empty for any missing value.
            words += f" for {due}" if defect.estimates is None else f" for about {due}"
        yield words


def disagreeing(frame: WorkingFrame, key: Sequence[Hashable]) -> tuple[pd.Index, dict[ColumnKey, pd.Index]]:
    """The rows that share a key, and for each column those among whom it has several values."""
    codes = recipes.key_codes([frame.read(label) for label in key])
    codes, found = codes[codes.duplicated(keep=False)], {}
    for column, values in frame.columns.items() if len(codes) else ():
        own = values.loc[codes.index].dropna()
        if (
            len(own)
            and (
                is_split := recipes.codes_of([own]).groupby(codes.loc[own.index]).transform("nunique") > 1
            ).any()
        ):
            found[column] = own.index[is_split]
    return codes.index, found


def _with_disagreements(found: Finding, frame: WorkingFrame, state: State) -> Finding:
    shared, split = disagreeing(frame, state.options.key)
    counted = [
        f"{key} ({len(own):,})" for key, own in sorted(split.items(), key=lambda entry: -len(entry[1]))
    ]
    verdict = f"disagree on {display.listing(counted, 6)}" if split else "agree in every column"
    keyed = [(as_key(label), shared) for label in state.options.key[:1] if as_key(label) in frame.columns]
    cells = tuple(flagged(frame, key, own) for key, own in [*keyed, *split.items()])
    message = (
        f"{found.message} The {len(shared):,} rows that share one {verdict}."
        if len(shared)
        else found.message
    )
    return dataclasses.replace(found, message=message, cells=cells)
