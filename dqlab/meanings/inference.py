"""The one answer to what a column means: what the user said, or else what its summaries show."""

from dataclasses import astuple, replace

import numpy as np

from dqlab.common import errors
from dqlab.meanings import names, numbers, text, timing
from dqlab.meanings.sample import NumberSample, TextSample, sample_of
from dqlab.state.grid import sparse_if_need_be
from dqlab.state.state import State
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, as_key
from dqlab.table.meanings import (
    AMOUNT,
    CALENDAR,
    CALENDAR_PART,
    CATEGORY,
    CODE,
    CONSTANT,
    COUNT,
    FLAG,
    FREE_TEXT,
    KEY,
    OTHER,
    RATING,
    RUNNING_NUMBER,
    TICK_BOX,
    TIME,
    Meaning,
)

_RECORDED = "meaning"
_TICKS = frozenset({"x", "y", "yes", "true", "on", "checked", "selected", "✓", "✔"})
# A column with one value is a tick box from this share of blanks, or with any if the value is a tick.
_UNTICKED = 0.2


def meaning_of(state: State, key: ColumnKey) -> Meaning:
    """It is worked out once for each version of the data, and is OTHER for a column that cannot be read."""
    found = _inferred(state, key)
    given = {as_key(label): word for label, word in state.options.meanings}
    if state.options.key and (key,) == state.options.key_columns and not found.is_identifier:
        given.setdefault(key, KEY)
    if key not in given:
        return found
    said = found if given[key] == found.name else Meaning.of(given[key])
    return replace(said, kind=found.kind, is_whole=found.is_whole, is_unique=found.is_unique, is_given=True)


def meanings_of(state: State) -> dict[ColumnKey, Meaning]:
    """Of every column. Asked for together, their summaries are made in one pass."""
    state.store.summaries(SummaryRequest(COLUMN, (key,)) for key in state.schema.keys)
    return {key: meaning_of(state, key) for key in state.schema.keys}


def recorded_meanings(state: State) -> dict[tuple[str, ColumnKey], object]:
    """For a state that is saved without its value counts."""
    return {(_RECORDED, key): astuple(_inferred(state, key)) for key in state.schema.keys}


def _inferred(state: State, key: ColumnKey) -> Meaning:
    if saved := state.store.recorded.get((_RECORDED, key)):
        return Meaning(*saved)
    known: dict[ColumnKey, Meaning] = state.store.remembered((_RECORDED, state.layout), dict)
    if key not in known:
        try:
            with np.errstate(all="ignore"):
                known[key] = _read(state, key, state.store.summary(SummaryRequest(COLUMN, (key,))))
        except errors.Error:
            known[key] = Meaning(OTHER)
    return known[key]


def _read(state: State, key: ColumnKey, summary: ColumnSummary) -> Meaning:
    (kind, sample), hint = sample_of(summary), names.hint_of(key)
    is_categorical = state.schema.types[key].categorical
    if key == state.layout.time or kind == kinds.TIMESTAMP:
        return Meaning(TIME, kind=kinds.TIMESTAMP)
    if isinstance(sample, TextSample) and not len(sample.labels):  # The state was saved with no values.
        return Meaning(CATEGORY if sample.distinct <= sample.count / 2 else FREE_TEXT, kind=kind)
    if sample is None:
        return Meaning(AMOUNT if kind == kinds.DURATION else OTHER, kind=kind)
    if isinstance(sample, TextSample) and (parsed := sample.as_numbers()):
        hint = "percent" if sample.mostly(".*%$") else hint
        # A month such as 01 is no code.
        if hint in CALENDAR or not text.holds_codes(sample):
            kind, sample = kinds.NUMBER, parsed
    if _is_tick_box(key, sample, summary):
        found = Meaning(TICK_BOX)
    elif isinstance(sample, TextSample):
        found = text.of_text(sample, hint, is_categorical=is_categorical)
    elif kind == kinds.BOOLEAN:
        found = Meaning(FLAG)
    else:
        found = numbers.of_numbers(sample, hint)
        found = _in_time(state, key, sample, found, hint) or found
        found = Meaning(CATEGORY) if is_categorical and found.is_quantity else found
    is_whole = kind == kinds.NUMBER and isinstance(sample, NumberSample) and sample.is_whole
    kind = kind if found.kind == kinds.EMPTY else found.kind
    return replace(found, kind=kind, is_whole=is_whole, is_unique=sample.is_unique)


def _is_tick_box(key: ColumnKey, sample: NumberSample | TextSample, summary: ColumnSummary) -> bool:
    if (
        sample.distinct != 1
        or len(summary.lanes) > 1
        or not (blank := 1 - sample.count / int(summary.rows[0]))
    ):
        return False
    if isinstance(sample, NumberSample):
        return sample.low == 1 and blank >= _UNTICKED
    value = sample.labels[0].as_py().lower()
    return blank >= _UNTICKED or value in _TICKS or (len(value) > 2 and value in str(key.label).lower())


def _in_time(state: State, key: ColumnKey, sample: NumberSample, found: Meaning, hint: str) -> Meaning | None:
    """What only the windows show: a number that rises unevenly, or a part of the date with another name.

    Windows cost more than the column's own summary, so they are read only for values that could be either.
    """
    layout, is_open = state.layout, found.name in (KEY, CODE, COUNT, AMOUNT, RATING, CONSTANT)
    has_order = layout.time or (state.appends > 2 and not state.store.has_ranges)
    if not (is_open and sample.is_whole and has_order and "windows" in state.options.summaries):
        return None
    may_run = hint not in (AMOUNT, COUNT) and sample.distinct >= max(sample.count / 10, 10)
    may_be_part = bool(layout.time) and timing.may_be_calendar_part(sample)
    if not (may_run or may_be_part) or state.schema.kinds[key] != kinds.NUMBER:
        return None
    grid, cells = sparse_if_need_be(state.store, layout), state.store.summary(cell_need(layout, (key,)))
    windows = cells.regrouped(grid.place(cells.cells.windows), len(grid), values=False)
    if may_be_part and (part := timing.calendar_part(windows, grid)) is not None:
        return numbers.calendar_part(part, sample) if part else Meaning(CALENDAR_PART)
    return Meaning(RUNNING_NUMBER) if may_run and timing.runs_on(windows) else None
