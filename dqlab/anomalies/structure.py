"""The one answer to what a table is: a series, a log of events, or separate things."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from dqlab.anomalies import timestamps
from dqlab.common import errors
from dqlab.meanings.inference import meanings_of
from dqlab.meanings.names import words_of
from dqlab.state.grid import sparse_if_need_be
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries.by_cell import cell_need
from dqlab.table import kinds, times
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import ENTITIES, EVENTS, FREE_TEXT, SERIES, Meaning

RECORDED = "structure"
# A date with such a word in its name belongs to a thing, and not to something that happened to it.
_OF_A_THING = frozenset({"birth", "birthday", "birthdate", "born", "dob", "founded", "release", "released"})
# With more rows than this at a stamp, they are several series or none.
_MOST_ROWS_AT_A_STAMP = 1.4
# Dates with fewer rows a day than this, over more days than that, are no log of anything.
_FEWEST_A_DAY, _LONG_SPAN = 0.2, 10 * 365
# Rows with names of their own are things, unless they come faster than this, a day.
_MOST_THINGS_A_DAY = 5
# Readings at uneven times are a series if this share of their variance is between the windows.
_PERSISTENT, _FEWEST_WINDOWS = 0.7, 8


@dataclass(frozen=True)
class Structure:
    """What a table is, as `dq.structure()` gives it.

    Attributes
    ----------
    kind
        "series" for readings along time, "events" for a log, or "entities" for separate things.
    reason
        What shows it, in a sentence.
    by
        The labels of the columns that tell the series of a panel apart. Empty for any other table.

    Examples
    --------
    >>> found = dqlab.datasets.load("weather").dq.structure()
    >>> found.kind, found.by
    ('series', ('origin',))
    """

    kind: str
    reason: str
    by: tuple[Hashable, ...] = ()


def structure_of(state: State) -> Structure:
    found, given = state.remembered(inferred), state.options.structure
    if given == AUTO:
        return found
    return Structure(given, "It was given with structure=.", _series_by(state) if given == SERIES else ())


def due_lines(state: State) -> list[timestamps.Line]:
    """The groups in which an absent stamp is a fault: those of a series, or of a log that is never quiet."""
    kind = structure_of(state).kind
    return [
        line
        for line in (state.remembered(timestamps.lines_of) if kind != ENTITIES else ())
        if timestamps.expects_every_stamp(state, line) and (kind == SERIES or not line.is_series)
    ]


def inferred(state: State) -> Structure:
    if state.layout.time is None:
        return Structure(ENTITIES, "It has no time column.")
    if saved := state.store.recorded.get(RECORDED):
        return Structure(*saved)
    try:
        lines = [line for line in state.remembered(timestamps.lines_of) if line.stamped]
    except errors.RowsUnavailable:
        return Structure(EVENTS, "It has times, which were not kept, so no step between them is known.")
    if not lines:
        return Structure(ENTITIES, "No row has a time.")
    columns = meanings_of(state)
    return _as_series(state, lines, columns) or _events_or_entities(state, lines, columns)


def _series_by(state: State) -> tuple[Hashable, ...]:
    try:
        offered = state.remembered(timestamps.suggested_by)
    except errors.Error:  # There is no time column, or its stamps were not kept.
        offered = None
    return tuple(key.label for key in (offered[:1] if offered else state.layout.by))


def _as_series(
    state: State, lines: list[timestamps.Line], columns: dict[ColumnKey, Meaning]
) -> Structure | None:
    by, is_split = _series_by(state), bool(state.remembered(timestamps.suggested_by))
    measured = [key for key, meaning in columns.items() if meaning.is_quantity]
    single = [
        line for line in lines if is_split or line.stamped <= _MOST_ROWS_AT_A_STAMP * len(line.spacing.stamps)
    ]
    # Labels alone make a series only if hardly a step is left out.
    regular = [
        line.stamped
        for line in single
        if line.spacing.is_regular and (measured or line.spacing.absent <= 0.1 * len(line.spacing.stamps))
    ]
    half = sum(line.stamped for line in lines) / 2
    if sum(regular) > half:
        return Structure(SERIES, "It has a row for each step of time" + (" and group." if by else "."), by)
    if sum(line.stamped for line in single) > half and measured:
        persistent = [key for key in measured if _persists(state, key)]
        if len(persistent) >= len(measured) / 2:
            return Structure(
                SERIES, f"Its times are uneven, but {persistent[0]} moves slowly along them.", by
            )
    return None


def _persists(state: State, key: ColumnKey) -> bool:
    """Whether values that are close in time are close to one another."""
    if "windows" not in state.options.summaries or state.schema.kinds[key] != kinds.NUMBER:
        return False
    grid, cells = (
        sparse_if_need_be(state.store, state.layout),
        state.store.summary(cell_need(state.layout, (key,))),
    )
    lane = cells.regrouped(grid.place(cells.cells.windows), len(grid), values=False).ordered
    if (filled := lane.count > 0).sum() < _FEWEST_WINDOWS:
        return False
    means, counts = (lane.tally.low.astype(float) + lane.tally.offset)[filled], lane.count[filled]
    within = lane.tally.m2[filled].sum()
    variance = (within + counts @ (means - np.average(means, weights=counts)) ** 2) / counts.sum()
    # Windows of a row or two have no spread of their own, so their neighbours stand in.
    is_sparse = counts.mean() < 2
    near = np.mean(np.diff(means) ** 2) / 2 if is_sparse else within / (counts.sum() - len(counts))
    return bool(near < (1 - _PERSISTENT) * variance)


def _events_or_entities(
    state: State, lines: list[timestamps.Line], columns: dict[ColumnKey, Meaning]
) -> Structure:
    stamps = np.concatenate([line.spacing.stamps for line in lines])
    days = max(float(np.ptp(stamps)) / times.DAY, 1)
    a_day = sum(line.stamped for line in lines) / days
    time = state.layout.time
    assert time is not None
    wall = times.to_wall_clock(stamps[:: len(stamps) // 1000 + 1], state.layout.zone)
    are_dates = np.mean(wall % times.DAY == 0) >= 0.9
    if are_dates and _OF_A_THING.intersection(words_of(time)):
        return Structure(ENTITIES, f"{time} is a date that each row merely has.")
    named = [
        key
        for key, meaning in columns.items()
        if meaning.is_unique and (meaning.name == FREE_TEXT or meaning.detail == "common.email")
    ]
    if named and a_day <= _MOST_THINGS_A_DAY:
        return Structure(ENTITIES, f"Each row has a {named[0]} of its own, and few share a day.")
    if are_dates and a_day < _FEWEST_A_DAY and days > _LONG_SPAN:
        return Structure(ENTITIES, "Its dates are thinly spread over many years.")
    return Structure(EVENTS, "Its rows come at uneven times, or many at once.")
