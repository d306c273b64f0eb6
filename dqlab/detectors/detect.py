"""Runs every check. One that cannot be made is listed, and never counts as a pass."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from dqlab.common import display, errors
from dqlab.detectors import completeness, extremes, losses, table, text, times
from dqlab.detectors.evidence import ColumnEvidence, NotChecked
from dqlab.detectors.finding import ERROR, Finding, Findings
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN
from dqlab.summaries.duplicates import KEYS, TWINS
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.labels import INDEX, ColumnKey

_COLUMN_CHECKS: dict[str, Callable[[ColumnEvidence], Iterable[Finding]]] = {
    "Missing values": completeness.missing_values,
    "Infinite values": completeness.infinite_values,
    "Mixed types": completeness.mixed_types,
    "Constant values": completeness.constant,
    "Extreme values": extremes.range_ends,
    "Disguised missing values": text.disguised_missing,
    "Numbers and dates in text": text.stored_as_text,
    "Spellings": text.spellings,
}


def survey(state: State) -> Findings:
    schema, key_columns = state.schema, state.options.key_columns
    found = [Finding(ERROR, key, "unreadable", why, schema.rows) for key, why in schema.problems.items()]
    found += table.repeated_labels(schema)
    found += [f for f in losses.lost_in_reading(state.losses) if f.column in (None, *schema.keys)]
    if not schema.rows:
        return Findings(found, ["There are no rows, so no value was checked."], schema.keys)
    keys = [key for key in schema.keys if key not in schema.problems]
    textual = [key for key in keys if kinds.TEXT in schema.types[key].families]
    needs = [
        *(SummaryRequest(TEXT, (key,)) for key in textual),
        *(SummaryRequest(COLUMN, (key,)) for key in keys),
        SummaryRequest(TWINS),
    ]
    summaries = state.store.summaries([SummaryRequest(KEYS), SummaryRequest(KEYS, key_columns), *needs])
    skipped: dict[tuple[str, str], list[str]] = defaultdict(list)

    def held(need: SummaryRequest) -> Any:
        if isinstance(summary := summaries.get(need), Exception):
            raise summary
        return summary

    def run(subject: str, key: ColumnKey | None, check: Callable[[], Iterable[Finding]]) -> None:
        try:
            with np.errstate(all="ignore"):
                found.extend(check())
        except Exception as cause:
            is_plain = isinstance(cause, NotChecked | errors.Error)
            reason = str(cause) if is_plain else f"the check failed ({type(cause).__name__}: {cause})."
            skipped[subject, reason] += [str(key)] if key else []

    def check_column(key: ColumnKey) -> Iterable[Finding]:
        summary, of_text = held(SummaryRequest(COLUMN, (key,))), summaries.get(SummaryRequest(TEXT, (key,)))
        columns.append(ColumnEvidence(key, schema.types[key], schema.rows_with[key], summary, of_text))
        for subject, check in _COLUMN_CHECKS.items():
            run(subject, key, partial(check, columns[-1]))
        return ()

    def check_rows() -> Iterable[Finding]:
        if schema.problems:
            raise NotChecked("a column cannot be read.")
        return table.duplicate_rows(held(SummaryRequest(KEYS)), columns, has_stamps=INDEX in schema.types)

    def check_key() -> Iterable[Finding]:
        for key in key_columns:
            if key not in keys:
                raise NotChecked(f"the key's column {key} is gone or cannot be read.")
        return (
            table.duplicate_keys(held(SummaryRequest(KEYS, key_columns)), key_columns) if key_columns else ()
        )

    def check_times() -> Iterable[Finding]:
        # The time column's own checks may have found the strays already.
        is_known = any(f.column == state.layout.time and (f.sound or f.stand_ins) for f in found)
        return [f for f in times.timestamps(state) if not (is_known and f.kind == "stray_times")]

    columns: list[ColumnEvidence] = []
    for key in keys:
        run("Values", key, partial(check_column, key))
    run("Duplicate rows", None, check_rows)
    run("Timestamps", None, check_times)
    run("Duplicate keys", None, check_key)
    run("Duplicate columns", None, lambda: table.duplicate_columns(held(SummaryRequest(TWINS)), columns))
    return Findings(found, (_skipped(*why, names) for why, names in skipped.items()), schema.keys)


def wrong_values(state: State, key: ColumnKey) -> list[Finding]:
    """The findings that call some values of one column wrong, without the work of a whole survey."""
    schema, store = state.schema, state.store
    found: list[Finding] = []
    of_text = (
        store.summary(SummaryRequest(TEXT, (key,))) if kinds.TEXT in schema.types[key].families else None
    )
    column = ColumnEvidence(
        key, schema.types[key], schema.rows_with[key], store.summary(SummaryRequest(COLUMN, (key,))), of_text
    )
    for check in (extremes.range_ends, text.disguised_missing, text.spellings):
        with contextlib.suppress(NotChecked):
            found.extend(check(column))
    return found


def _skipped(subject: str, reason: str, names: list[str]) -> str:
    where = f" in {display.listing(names)}" if names else ""
    return f"{subject}{where} were not checked: {reason[0].lower()}{reason[1:]}"
