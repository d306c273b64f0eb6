"""A metric in which each window counts by its weight."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.metrics import planner, scoped, series
from dqlab.metrics.definition import MetricValues, Weighing
from dqlab.metrics.measurement import Measurement, is_known, not_evaluated, within
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import Scope
from dqlab.state.state import State
from dqlab.summaries.by_cell import CellSummary, summarise_cells
from dqlab.summaries.cells import Cells
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.ragged import Regrouping
from dqlab.table.table import Table

_POWERS_OF_VARIANCE = {Weighing.VARIANCE: 1, Weighing.DEVIATION: 0.5}
_NO_WEIGHT = not_evaluated("Every window with a value has weight 0.")


def over_windows(
    state: State, request: MetricRequest, scope: Scope, weights: np.ndarray, *, exact: bool
) -> Measurement:
    """The weighted mean of the windows' values."""
    if obstacle := request.obstacle(state.schema):
        return obstacle
    whole, grid = state.grid, series.grid_in(state, scope)
    places = whole.place(grid.starts)
    found = series.per_window(state.store, request, scope, grid, exact=exact)
    values = pd.Series(found.values)
    used = (values.notna() & (places >= 0)).to_numpy() & (np.append(weights, 0)[places] > 0)
    if not used.any():
        return _NO_WEIGHT
    shares, values = weights[places[used]] / weights[places[used]].sum(), values[used].infer_objects()
    error = float(shares @ found.errors[used])
    if values.dtype.kind in "mM":
        return within(
            values.iloc[0] + ((values - values.iloc[0]) * shares).sum(), error and pd.Timedelta(seconds=error)
        )
    if values.dtype.kind == "O" and not all(isinstance(v, int | float | np.number) for v in values.tolist()):
        raise errors.BadType(
            f"The windows' values of {request.metric.name} are not numbers, so they have no mean."
        )
    return within(float(shares @ values.to_numpy(float)), error)


def over_rows(
    state: State, request: MetricRequest, scope: Scope, weights: np.ndarray, *, exact: bool
) -> Measurement:
    """Each row counts as much as its window. A row with no time counts in full."""
    if obstacle := request.obstacle(state.schema):
        return obstacle
    store, grid, weights = state.store, state.grid, np.append(weights, 1.0)
    if request.metric.weighing is Weighing.PRESENCE:
        weights = (weights > 0).astype(float)

    def of_cells(summary: CellSummary, inside: np.ndarray) -> Measurement:
        return _read(state, request, summary, weights[grid.place(summary.cells.windows)] * inside)

    def of_rows(rows: Table, inside: np.ndarray) -> Measurement:
        return _from_rows(state, request, rows, weights[grid.place(scope.places(rows))] * inside)

    return scoped.evaluate(
        store, request, scope, scope.layout, of_cells, of_rows, exact=exact, is_whole=scope.is_everything
    )


def _from_rows(state: State, request: MetricRequest, rows: Table, of_row: np.ndarray) -> Measurement:
    need = request.need
    kept = np.flatnonzero(of_row)
    levels, level_of_row = np.unique(of_row[kept], return_inverse=True)
    if need is None or not len(kept) or levels.tolist() == [1]:
        return planner.evaluate_on(rows.take(kept), request, state.schema)
    if not scoped.is_kept_by_cell(request):
        raise errors.BadValue(
            f"{request.metric.name} cannot weigh single rows, except by 0 or 1. Use weighted='windows'."
        )
    content = summarise_cells(rows.take(kept), need.columns, level_of_row, np.bincount(level_of_row))
    return _read(state, request, CellSummary(Cells(levels, levels), content), levels)


def _read(state: State, request: MetricRequest, summary: CellSummary, weights: np.ndarray) -> Measurement:
    """Each cell is repeated a whole, huge number of times, so that a metric reads it like any other."""
    content = summary.content if request.metric.reads_values else summary.without_values.content
    weighing, targets = request.metric.weighing, (weights > 0) - 1
    with np.errstate(all="ignore"):
        if not weights.any() or np.all((weights == 0) | (weights == weights.max())):
            times, unit = (weights > 0).astype(np.int64), weights.max(initial=0) or 1
        else:
            unit = weights.max() * content.rows.sum() / 2**60
            times = np.rint(weights / unit).astype(np.int64)
            content = content.repeated(times)
        found = request.read_cells(content.regroup([content], Regrouping(targets, 1)), state.schema)
    is_scaled = weighing is Weighing.TOTAL and unit != 1
    if isinstance(found, MetricValues):
        found = found._replace(values=found.values * unit) if is_scaled else found
        found = found.at(0, request.zone(state.schema))
    if is_known(found) and weighing in _POWERS_OF_VARIANCE and times.max() > 1:
        return _unbiased(found, summary.content, weights, _POWERS_OF_VARIANCE[weighing])
    if not (is_scaled and isinstance(found.value, pd.DataFrame)):
        return found
    counted = {column: found.value[column] * unit for column in ("count", "error") if column in found.value}
    return replace(found, value=found.value.assign(**counted), error=found.error * unit)


def _unbiased(
    found: Measurement, content: ColumnSummary | CoMoments, weights: np.ndarray, power: float
) -> Measurement:
    """Bessel's correction for Kish's effective number of rows, as NumPy's `aweights` make it."""
    count = content.count if isinstance(content, CoMoments) else content.ordered.count
    effective = (weights @ count) ** 2 / (weights**2 @ count)
    if effective <= 1 + 1e-12:
        return not_evaluated("It takes 2 finite values with a weight.")
    return replace(found, value=found.value * float(effective / (effective - 1)) ** power)
