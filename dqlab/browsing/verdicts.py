"""The rows that a finding, a rule or a fix is about, worked out on the data as it is now."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from dqlab.anomalies.timestamps import lines_of
from dqlab.browsing.filters import Changed, Failing, Flagged, OfFinding, VerdictFilter
from dqlab.browsing.flags import flagged
from dqlab.detectors.cell_findings import findings
from dqlab.detectors.finding import Finding, Findings
from dqlab.repair.cleaning import Cleaning, original_of
from dqlab.state.state import State
from dqlab.summaries.missing import MISSING
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds, times
from dqlab.table.column import Column
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.validation.executor import history


def rows_of(one: VerdictFilter, state: State) -> np.ndarray:
    """A mask of them."""
    mask = np.zeros(state.schema.rows, dtype=bool)
    match one:
        case OfFinding():
            for rows in _found(one, state):
                mask[rows] = True
        case Flagged():
            for _, cells in flagged(findings(state, True), state.schema.kinds):
                mask[cells.rows] = True
        case Failing(rule):
            mask[history.failing_positions(state, rule)] = True
        case Changed(fix):
            mask[Cleaning(original_of(state), [fix.accept()], state.options).changes["row"]] = True
    return mask


def _found(wanted: OfFinding, state: State) -> Iterator[np.ndarray]:
    """The search of all cells is only made for a finding that cannot tell its rows without it."""
    quick = matching(wanted, findings(state, False))
    if quick and wanted.kind in _BY_KIND:
        yield from (_BY_KIND[wanted.kind](state, one.column) for one in quick)
        return
    searched = matching(wanted, findings(state, None if quick and all(map(has_marks, quick)) else True))
    # The search leaves out a finding whose cells a worse one has.
    covered = [one for one in quick if all(own.column != one.column for own in searched)]
    yield from (_rows(one, state) for one in [*searched, *covered])


def matching(wanted: OfFinding, found: Findings) -> list[Finding]:
    wholes = (one for one in found if all(part.kind != one.kind for part in one.parts))
    every = [*wholes, *(part for one in found for part in one.parts)]
    alike = (one for one in every if one.kind == wanted.kind and one.column in wanted.columns)
    return [one for one in alike if wanted.side in ("", one.side)]


def has_marks(found: Finding) -> bool:
    values = (*found.placeholders, *found.wrong_values, *found.valid_range)
    return bool(values) and not any(isinstance(value, str) for value in values)


def _rows(found: Finding, state: State) -> np.ndarray:
    """A finding on how a whole column is written is about all its values."""
    if found.cells:
        return np.concatenate([cells.rows for cells in found.cells])
    if found.kind in _BY_KIND:
        return _BY_KIND[found.kind](state, found.column)
    if found.column is None:
        return np.ones(state.schema.rows, dtype=bool)
    return marked(found, _column(state, found.column))


def marked(found: Finding, column: Column) -> np.ndarray:
    numbers, known = column.numbers(kinds.NUMBER, *kinds.TEMPORAL)
    return known & found.marks(numbers) if has_marks(found) and known.any() else column.present()


def _column(state: State, key: ColumnKey | None) -> Column:
    return state.store.rows().column(key or INDEX)


def _missing(state: State, key: ColumnKey | None) -> np.ndarray:
    return ~_column(state, key).present()


def _infinite(state: State, key: ColumnKey | None) -> np.ndarray:
    return _column(state, key).numbers(kinds.INFINITE)[1]


def _zeros(state: State, key: ColumnKey | None) -> np.ndarray:
    numbers, known = _column(state, key).numbers(kinds.NUMBER)
    return known & (numbers == 0)


def _of_other_types(state: State, key: ColumnKey | None) -> np.ndarray:
    column, masks = _column(state, key), dict[str, np.ndarray]()
    for part in column.parts:
        family = kinds.NUMBER if part.family == kinds.INFINITE else part.family
        masks[family] = masks.get(family, False) | part.present()
    return column.present() & ~masks[min(masks, key=lambda family: (-masks[family].sum(), family))]


def _rare(state: State, key: ColumnKey | None) -> np.ndarray:
    """Of a column that is nearly constant, the exceptions are what there is to see."""
    hashes, present = hash_rows(state.store.rows(), (key or INDEX,)), _column(state, key).present()
    return present & (hashes != pd.Series(hashes[present]).mode()[0])


def _empty(state: State, _key: ColumnKey | None) -> np.ndarray:
    complete = state.store.summary(SummaryRequest(MISSING)).complete
    return np.logical_and.reduce([_missing(state, key) for key in state.schema.keys if key not in complete])


def _repeated(state: State, keys: tuple[ColumnKey, ...]) -> np.ndarray:
    """With the first of each, so that they can be compared."""
    return pd.Series(hash_rows(state.store.rows(), keys)).duplicated(keep=False).to_numpy()


def _copies(state: State, _key: ColumnKey | None) -> np.ndarray:
    return _repeated(state, tuple(state.schema.types))


def _stamps(state: State) -> pd.DataFrame:
    table, layout = state.store.rows(), state.layout
    groups = layout.groups(table) if layout.by else 0
    return pd.DataFrame({"time": layout.instants(table), "group": groups})


def _repeated_times(state: State, _key: ColumnKey | None) -> np.ndarray:
    stamps = _stamps(state)
    return (stamps.duplicated(keep=False) & (stamps["time"] != times.NO_TIME)).to_numpy()


def _late(state: State, _key: ColumnKey | None) -> np.ndarray:
    stamps = _stamps(state)
    stamps = stamps[stamps["time"] != times.NO_TIME]
    return stamps.index[stamps.groupby("group")["time"].diff() < 0].to_numpy()


def _future(state: State, _key: ColumnKey | None) -> np.ndarray:
    now = times.bound(pd.Timestamp.now(state.layout.zone), state.layout.zone, "now")
    return (_stamps(state)["time"] > now).to_numpy()


def _unparseable(state: State, key: ColumnKey | None) -> np.ndarray:
    return (_stamps(state)["time"] == times.NO_TIME).to_numpy() & ~_missing(state, key)


def _strays(state: State, _key: ColumnKey | None) -> np.ndarray:
    strays = [line.spacing.strays for line in state.remembered(lines_of)]
    return np.isin(_stamps(state)["time"], np.concatenate(strays))


def _beside_gaps(state: State, _key: ColumnKey | None) -> np.ndarray:
    """Absent rows cannot be shown, so these are the last before each gap and the first after it."""
    stamps, found = _stamps(state), []
    for line in state.remembered(lines_of):
        own, known = stamps[stamps["group"] == line.group]["time"], line.spacing.stamps
        after = np.searchsorted(known, line.spacing.gap_ends).clip(1, len(known) - 1)
        found.append(own.index[own.isin(known[np.append(after - 1, after)])].to_numpy())
    return np.concatenate(found)


# The kinds that list no cells. Each gives a mask or positions.
_BY_KIND: dict[str, Callable[[State, ColumnKey | None], np.ndarray]] = {
    **dict.fromkeys(("missing_values", "empty_column", "absent_column"), _missing),
    "infinite_values": _infinite,
    "zero_for_a_category": _zeros,
    "mixed_types": _of_other_types,
    "near_constant": _rare,
    "empty_rows": _empty,
    "duplicate_rows": _copies,
    "duplicate_keys": lambda state, _key: _repeated(state, state.options.key_columns),
    **dict.fromkeys(("duplicate_times", "several_series"), _repeated_times),
    "unordered_times": _late,
    "future_times": _future,
    "unparseable_times": _unparseable,
    "stray_times": _strays,
    "absent_times": _beside_gaps,
}
