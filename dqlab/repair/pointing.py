"""Findings that point at cells. They need the rows, and come from the same search as the fixes."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors
from dqlab.detectors import spikes
from dqlab.detectors.detect import survey
from dqlab.detectors.finding import ERROR, WARNING, Finding, Findings, FlaggedCells
from dqlab.detectors.text import are_strays
from dqlab.repair import proposing
from dqlab.repair.fix import Fix
from dqlab.repair.merging import objects
from dqlab.repair.proposing import rows
from dqlab.repair.proposing.context import ProposalContext, is_presumed
from dqlab.repair.working_frame import WorkingFrame
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, as_key

MOST_CELLS = 10_000_000
_SUBJECT = "Single cells were not checked"
_CLAIMS = {
    "near_spellings": (WARNING, "has {cells} with a near spelling of a frequent value"),
    "broken_dependency": (WARNING, "has {cells} at odds with the rows that share {causes}"),
    "numbers_with_units": (WARNING, "has {cells} with a number written as text with a unit"),
    "numbers_as_text": (WARNING, "has {cells} with a number written as text"),
    "mixed_dates": (WARNING, "has {cells} with dates in several spellings"),
    "dates_as_text": (WARNING, "has {cells} with a date written as text"),
    "disguised_missing": (WARNING, "has {cells} with a missing value in disguise"),
    "spellings": (WARNING, "has {cells} that differ from a common spelling only by case or spaces"),
    "extreme_values": (WARNING, "has {cells} with an extreme value"),
    "spikes": (ERROR, "has {cells} with a spike"),
    "flat_runs": (WARNING, "is flat for far longer than usual, in {cells}"),
}


def findings(state: State, cells: Any) -> Findings:
    if not isinstance(cells, bool | None):
        raise errors.BadType(f"cells is True, False or None, not {cells!r}.")
    found: Findings = state.remembered(survey)
    if cells is False or not state.schema.rows:
        return found
    if cells is None and not state.store.has_rows:
        why = f"{_SUBJECT}: the rows were let go."
    elif cells is None and state.schema.rows * len(state.schema.keys) > MOST_CELLS:
        why = f"{_SUBJECT}: there are over {MOST_CELLS:,}. findings(cells=True) checks them."
    else:
        return state.remembered(_with_cells)
    return Findings(found._found, [*found.skipped, why], state.schema.keys)


def _with_cells(state: State) -> Findings:
    bench, general = state.remembered(proposing.examined), state.remembered(survey)
    slate = WorkingFrame.of(bench.slate.source)
    grouped: dict[tuple[Any, Any], list[Fix]] = defaultdict(list)
    for fix in bench.fixes:
        # A question about a spelling, a code or a loose dependency is no evidence of a fault.
        is_a_guess = fix.confidence <= 0.5 and fix.kind in ("map", "parse_number", "correct")
        if fix.finding in _CLAIMS and not is_a_guess:
            grouped[as_key(fix.column), fix.finding].append(fix)
    found = []
    for one in general._found:
        fixes = grouped.pop((one.column, one.kind), [])
        if one.kind == "numbers_as_text":  # It covers currency and percent signs already.
            fixes += grouped.pop((one.column, "numbers_with_units"), [])
        if one.is_about_strays:
            grouped.pop((one.column, "mixed_dates"), None)
            found.append(dataclasses.replace(one, cells=(_strays(slate, one),)))
        else:
            found.append(dataclasses.replace(one, cells=(_cells(slate, bench, fixes),)) if fixes else one)
    found = [_with_disagreements(one, slate, state) if one.kind == "duplicate_keys" else one for one in found]
    found += [
        _finding(key, kind, fixes, _cells(slate, bench, fixes), slate)
        for (key, kind), fixes in grouped.items()
    ]
    return Findings(found, [*general.skipped, *bench.notes], state.schema.keys)


def _strays(slate: WorkingFrame, found: Finding) -> FlaggedCells:
    """The few cells that keep a column of numbers or dates from being read as such."""
    key = as_key(found.column)
    values = objects(slate.columns[key])
    rows = np.flatnonzero(are_strays(pa.array(values, pa.large_string()), found.kind))
    return FlaggedCells(key, rows, values[rows], np.full(len(rows), None))


def _cells(slate: WorkingFrame, bench: ProposalContext, fixes: list[Fix]) -> FlaggedCells:
    """What only the user can decide has no expected value."""
    parts = [
        pd.Series(objects(new) if is_presumed(fix) else None, new.index, dtype=object)
        for fix in sorted(fixes, key=lambda fix: not is_presumed(fix))
        for _, _, new in fix._effect.cells
    ]
    expected = pd.concat(parts)
    expected, key = expected[~expected.index.duplicated()].sort_index(), as_key(fixes[0].column)
    if fixes[0].kind == "blank_spikes":
        given = fixes[0].parameters
        placing = (
            bench.slate.read(given["time"]),
            [bench.slate.read(label) for label in given["groups"] or ()],
        )
        series = spikes.along_time(bench.slate.columns[key], *placing)
        expected = pd.Series(spikes.surroundings(series)[1], series.index).reindex(expected.index)
    return FlaggedCells(
        key,
        expected.index.to_numpy(),
        slate.columns[key].loc[expected.index].to_numpy(object),
        expected.to_numpy(object),
    )


def _finding(
    key: ColumnKey, kind: str, fixes: list[Fix], cells: FlaggedCells, slate: WorkingFrame
) -> Finding:
    severity, claim = _CLAIMS[kind]
    causes = [f"their {fix.parameters['by']}" for fix in fixes if fix.kind == "correct"] or [
        "another column's value"
    ]
    claim = claim.format(cells=display.count(len(cells.rows), "cell"), causes=causes[0])
    shown = display.listing(list(dict.fromkeys(_examples(cells, fixes[0], slate)))[:3], 3)
    return Finding(severity, key, kind, f"{key} {claim}: {shown}.", len(cells.rows), cells=(cells,))


def _examples(cells: FlaggedCells, fix: Fix, slate: WorkingFrame) -> Iterator[str]:
    given, step = fix.parameters, max(len(cells.rows) // 200, 1)
    last = -2
    for row, value, expected in zip(
        cells.rows[::step], cells.values[::step], cells.expected[::step], strict=True
    ):
        words = display.quoted(value) or "nothing"
        if fix.kind == "blank_flat" and value == last:
            continue
        if "time" in given:
            place = [
                display.cell(slate.read(label).loc[row])
                for label in [*(given["groups"] or ()), given["time"]]
            ]
            words += f" ({', '.join(place)})"
        last = value
        due = display.quoted(expected)  # Empty for any missing value.
        yield f"{words} for {'about ' * ('time' in given)}{due}" if due else words


def _with_disagreements(found: Finding, slate: WorkingFrame, state: State) -> Finding:
    shared, split = rows.disagreeing(slate, state.options.key)
    counted = [
        f"{key} ({len(own):,})" for key, own in sorted(split.items(), key=lambda entry: -len(entry[1]))
    ]
    verdict = f"disagree on {display.listing(counted, 6)}" if split else "agree in every column"
    keyed = [(as_key(label), shared) for label in state.options.key[:1] if as_key(label) in slate.columns]
    cells = tuple(
        FlaggedCells(
            key, own.to_numpy(), slate.columns[key].loc[own].to_numpy(object), np.full(len(own), None)
        )
        for key, own in [*keyed, *split.items()]
    )
    message = (
        f"{found.message} The {len(shared):,} rows that share one {verdict}."
        if len(shared)
        else found.message
    )
    return dataclasses.replace(found, message=message, cells=cells)
