"""How each column's distribution differs between two tables, or two ranges of one."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from dqlab.baselines import distances
from dqlab.common import display, errors
from dqlab.common.types import TableLike, TimeLike
from dqlab.metrics.definition import counts_of
from dqlab.metrics.frequencies import most_unlisted
from dqlab.metrics.measurement import APPROXIMATE, ERROR, EXACT, NOT_EVALUATED
from dqlab.metrics.reports import label_index
from dqlab.metrics.scope import ALL, Scope
from dqlab.metrics.scoped import by_cell
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.summaries import kmv
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

# A tenth of the rows would have to change for the two to agree.
LEAST_EFFECT = 0.1
_FALSE_ALARMS = 0.01
_NEGLIGIBLE = 0.002
_Range = tuple[TimeLike | int | None, TimeLike | int | None]
_SCORES = ("ks", "wasserstein", "chi_square", "psi", "jensen_shannon", "p_value", "missing_change")


class DriftSample:
    """The rows in a scope or, if `outside`, those of its group that are not in its range."""

    def __init__(self, state: State, scope: Scope, *, outside: bool = False) -> None:
        self.state, self._scope, self._outside = state, scope, outside

    def summaries(self, keys: list[ColumnKey]) -> list[ColumnSummary]:
        store, scope = self.state.store, self._scope
        if scope.is_everything:
            store.summaries(SummaryRequest(COLUMN, (key,)) for key in keys)
            return [store.summary(SummaryRequest(COLUMN, (key,))) for key in keys]
        group = Scope(scope.layout, group=scope.group)
        if store.has_rows:
            rows = store.rows()
            rows = rows.take(
                np.flatnonzero(group.mask(rows) & ~scope.mask(rows) if self._outside else scope.mask(rows))
            )
            return [COLUMN.scan(rows, (key,)) for key in keys]
        whole, *columns = by_cell(
            store, scope.layout if scope.is_ranged else scope.layout.groups_only, [(), *((k,) for k in keys)]
        )
        if scope.cuts_a_window(whole):
            raise errors.RowsUnavailable(f"The range cuts through a window. {store.rows_unavailable()}")
        places = whole.cells.windows, whole.cells.groups
        inside = group.holds(*places) & ~scope.holds(*places) if self._outside else scope.holds(*places)
        return [summary.regrouped(inside - 1, 1) for summary in columns]


def drift(
    state: State, other: State | TableLike | None, span: _Range, reference: _Range, group: Hashable
) -> pd.DataFrame:
    scope = Scope.of(state, *span, group)
    ours, has_reference = DriftSample(state, scope), any(end is not None for end in reference)
    if other is None and not has_reference:
        if all(end is None for end in span):
            raise errors.BadValue("drift needs something to compare: another table, or start= and end=.")
        return _table(ours, DriftSample(state, scope, outside=True))
    if other is not None and not isinstance(other, State):
        own = state.options
        options = Options(own.time if has_reference else None, tz=own.tz, by=() if group is ALL else own.by)
        other = State(options=options).synced(other)
    return _table(ours, DriftSample(other or state, Scope.of(other or state, *reference, group)))


def _table(ours: DriftSample, theirs: DriftSample) -> pd.DataFrame:
    a, b = ours.state.schema, theirs.state.schema
    keys = tuple(dict.fromkeys([*a.keys, *b.keys]))
    shared = [key for key in a.keys if key in b.kinds]
    summaries = dict(
        zip(shared, zip(ours.summaries(shared), theirs.summaries(shared), strict=True), strict=True)
    )
    rows = []
    for key in keys:
        if problem := a.problems.get(key) or b.problems.get(key):
            row: dict[str, object] = {"status": ERROR, "reason": problem}
        elif key not in summaries:
            row = {"status": NOT_EVALUATED, "reason": "Only one side has this column.", "drifted": True}
        elif key == ours.state.layout.time:
            row = {"status": NOT_EVALUATED, "reason": "It is the time column, which is meant to move."}
        else:
            is_ordered = a.types[key].merge(b.types[key]).kind in kinds.ORDERED
            row = _compared(*summaries[key], is_ordered, _FALSE_ALARMS / len(shared))
        rows.append({"kind": a.kinds.get(key) or b.kinds[key], "reason": ""} | row)
    frame = pd.DataFrame(rows, columns=["kind", "drifted", *_SCORES, "status", "reason"])
    return frame.astype(dict.fromkeys(_SCORES, float) | {"drifted": "boolean"}).set_axis(label_index(keys))


def _compared(
    ours: ColumnSummary, theirs: ColumnSummary, is_ordered: bool, level: float
) -> dict[str, object]:
    if not (ours.rows[0] and theirs.rows[0]):
        return {"status": NOT_EVALUATED, "reason": "One side has no rows."}
    row: dict[str, object] = {
        "missing_change": float(theirs.present[0] / theirs.rows[0] - ours.present[0] / ours.rows[0])
    }
    # The mix of missing values, infinities and types.
    totals = int(ours.rows[0]), int(theirs.rows[0])
    a, b = (np.array([side.lane(family).count[0] for family in kinds.FAMILIES]) for side in (ours, theirs))
    row["drifted"] = _is_drift(distances.between_categories(a, b, totals, 0), level) or None
    if _differ_manyfold(np.append(a, totals[0] - a.sum()), np.append(b, totals[1] - b.sum()), totals, level):
        row |= {"drifted": True, "reason": "One side has far more missing values, or values of another type."}
    if not all(side.ordered.count[0] if is_ordered else side.present[0] for side in (ours, theirs)):
        return row | {"status": NOT_EVALUATED, "reason": "One side has no values."}
    try:
        found, rare = _ordered(ours, theirs, level) if is_ordered else _categories(ours, theirs, level)
    except errors.RowsUnavailable as cause:
        return row | {"status": NOT_EVALUATED, "reason": str(cause)}
    if found is None:
        return {"reason": "Nearly every value is different, as ids are."} | row | {"status": NOT_EVALUATED}
    row["drifted"] = row["drifted"] or _is_drift(found, level)
    if rare and not row["drifted"]:
        row |= {"drifted": True, "reason": rare}
    return row | found._asdict() | {"status": APPROXIMATE if found.error else EXACT}


def _differ_manyfold(a: np.ndarray, b: np.ndarray, totals: tuple[int, int], level: float) -> bool:
    level /= 2 * np.count_nonzero(a + b)
    sides = (a, b, totals), (b, a, totals[::-1])
    return any(distances.has_multiplied(*side, level).any() for side in sides)


def _is_drift(found: distances.Distances, level: float) -> bool:
    return found.ks - found.error >= LEAST_EFFECT and found.p_value < level


def _ordered(ours: ColumnSummary, theirs: ColumnSummary, level: float) -> tuple[distances.Distances, str]:
    """The distances, and words on any change that is too rare for them to show."""
    a, b = counts_of(ours.ordered), counts_of(theirs.ordered)
    found, rare = distances.between_ordered(a, b), ""
    for one, other in ((a, b), (b, a)):
        far, totals = distances.far_outside(one, other), (int(one.row_bounds[-1]), int(other.row_bounds[-1]))
        if distances.has_multiplied(*far, totals, level / 4).any():
            share = display.percent(far[0].sum() / totals[0])
            rare = f"{share} of one side's values lie far outside the other's range."
    is_temporal = ours.ordered.family in kinds.TEMPORAL
    return found._replace(wasserstein=found.wasserstein / 1e9) if is_temporal else found, rare


def _categories(
    ours: ColumnSummary, theirs: ColumnSummary, level: float
) -> tuple[distances.Distances | None, str]:
    def tallied(side: ColumnSummary) -> pd.Series:
        counts = {family: counts_of(lane) for family, lane in side.lanes.items()}
        return pd.concat({family: pd.Series(c.counts, kmv.value_hashes(c)) for family, c in counts.items()})

    both = pd.concat([tallied(ours), tallied(theirs)], axis=1).fillna(0).sort_index().to_numpy()
    error = math.fsum(most_unlisted(side) / side.present[0] for side in (ours, theirs))
    totals = int(ours.present[0]), int(theirs.present[0])
    # A sketch may have dropped a value from one side only.
    is_new = error < _NEGLIGIBLE and _differ_manyfold(both[:, 0], both[:, 1], totals, level)
    rare = "A value is far commoner on one side." if is_new else ""
    for one, other in (both.T, both.T[::-1]) if not error else ():
        share, p_value = distances.new_values(one, other)
        if share >= LEAST_EFFECT and p_value < level / 2:
            rare = f"At least {display.percent(share)} of one side's rows hold values that the other lacks."
    return distances.between_values(both[:, 0], both[:, 1], totals, error), rare
