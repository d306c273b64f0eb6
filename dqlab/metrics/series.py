"""A metric for every window or appended batch, and the map of missing values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import DurationLike
from dqlab.engines.cache import SummaryCache
from dqlab.metrics import planner, scoped
from dqlab.metrics.definition import MetricValues
from dqlab.metrics.measurement import APPROXIMATE, Measurement, WindowValues, value_of
from dqlab.metrics.reports import as_array, label_index
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import Scope
from dqlab.metrics.scoped import by_cell
from dqlab.state.grid import Grid, grid_for, sparse_if_need_be
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.by_cell import CellSummary, summarise_cells
from dqlab.summaries.cells import Cells
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.windows import Width
from dqlab.table import exact as exactly
from dqlab.table import kinds, times
from dqlab.table.schema import Schema
from dqlab.table.table import Table


def series(
    state: State, request: MetricRequest, scope: Scope, every: DurationLike | None, *, exact: bool
) -> pd.Series:
    if isinstance(every, str) and every == "batch":
        index, found = _per_batch(state, request, scope)
    else:
        grid = grid_in(state, scope, every)
        index, found = grid.index, per_window(state.store, request, scope, grid, exact=exact)
    name = f"{request.metric.name}({', '.join(map(str, request.columns))})".removesuffix("()")
    result = pd.Series(found.values, name=(display.APPROXIMATE if found.is_approximate else "") + name)
    result.index = index
    result.attrs["error"] = float(found.errors.max(initial=0))
    return result


def grid_in(state: State, scope: Scope, every: DurationLike | None = None) -> Grid:
    layout = wanted = state.layout
    if every is not None:
        if layout.time is None:
            raise errors.BadValue("every= needs a time column, unless it is 'batch'. Name one with time=.")
        wanted = replace(layout, width=Width.parse(every, "every"))
    if wanted == layout and not scope.is_ranged:
        return state.grid
    return grid_for(state.store, layout, wanted, scope.start, scope.end, state.whole_spans)


def per_window(
    store: SummaryCache, request: MetricRequest, scope: Scope, grid: Grid, *, exact: bool = False
) -> WindowValues:
    if request.need is None or request.obstacle(store.schema):
        return _collected([planner.evaluate(store, [request])[0]] * len(grid))

    def of_cells(summary: CellSummary, inside: np.ndarray) -> WindowValues | None:
        if not nests(summary, scope, grid):
            return None
        targets = np.where(inside, grid.place(summary.cells.windows), -1)
        content = summary.regrouped(targets, len(grid), values=request.metric.reads_values)
        return read_cells(request, content, store.schema)

    def of_rows(rows: Table, inside: np.ndarray) -> WindowValues:
        targets = np.where(inside, grid.place(scope.places(rows)), -1)
        return from_rows(rows, targets, len(grid), request, store.schema)

    return scoped.evaluate(store, request, scope, scope.layout, of_cells, of_rows, exact=exact)


def nests(summary: CellSummary, scope: Scope, grid: Grid) -> bool:
    """Whether each window of the state lies within one of the grid."""
    own = scope.layout
    if own.width is None or grid.layout == own:
        return True
    starts = summary.cells.windows[scope.holds(summary.cells.windows, summary.cells.groups)]
    starts = starts[starts != times.NO_TIME]
    return np.array_equal(grid.place(starts), grid.place(own.width.shifted(starts, 1, own.zone) - 1))


def _per_batch(state: State, request: MetricRequest, scope: Scope) -> tuple[pd.Index, WindowValues]:
    store = state.store
    if not store.has_rows:
        hint = (
            "" if state.layout.time else " With no time column the windows are the batches: leave out every=."
        )
        raise errors.RowsUnavailable(f"{store.rows_unavailable()}{hint}")
    batches = store.appended.kept
    rows = store.rows()
    sizes = [store.base.table.length, *(schema.rows for schema in batches.schemas())]
    targets = np.repeat(np.arange(-1, len(batches)), sizes)
    index = pd.Index([batch.label for batch in batches.names()], name="batch", tupleize_cols=False)
    return index, from_rows(
        rows, np.where(scope.mask(rows), targets, -1), len(batches), request, store.schema
    )


def from_rows(
    rows: Table, targets: np.ndarray, cells: int, request: MetricRequest, schema: Schema
) -> WindowValues:
    regrouping, need = ragged.Regrouping(targets, cells), request.need
    sizes = ragged.sizes_of(regrouping.bounds)
    if need and scoped.is_kept_by_cell(request) and not request.obstacle(schema):
        content = summarise_cells(
            rows.take(regrouping.sources), need.columns, ragged.owners(regrouping.bounds), sizes
        )
        return read_cells(request, content, schema)
    ordered = rows.subset(regrouping.sources).remembering()
    # A user's function is spared the windows that have no rows.
    is_users = need is not None and need.scanner.is_users
    return _collected(
        [
            Measurement(np.nan)
            if is_users and not size
            else planner.evaluate_on(ordered.slice(at, at + size), request, schema)
            for at, size in zip(regrouping.bounds[:-1].tolist(), sizes.tolist(), strict=True)
        ]
    )


def read_cells(request: MetricRequest, content: ColumnSummary | CoMoments, schema: Schema) -> WindowValues:
    cells = len(content.rows)
    if not cells:
        return _collected([])
    with np.errstate(all="ignore"):
        if isinstance(reading := request.read_cells(content, schema), MetricValues):
            return _decoded(reading, request.zone(schema))
        return _collected(request.read(part, schema) for part in _each_cell(content))


def _each_cell(content: ColumnSummary | CoMoments, ranges: int = 128) -> Iterator[ColumnSummary | CoMoments]:
    """By way of ever smaller ranges, since picking a range takes a pass over all the cells."""
    cells = len(content.rows)
    summary, size = CellSummary(Cells(content.rows, content.rows), content), -(-cells // ranges)
    for first in range(0, cells, size):
        count = min(size, cells - first)
        targets = np.full(cells, -1)
        targets[first : first + count] = np.arange(count)
        part = summary.regrouped(targets, count)
        yield from _each_cell(part) if count > 1 else [part]


def _decoded(reading: MetricValues, zone: str | None) -> WindowValues:
    values, known = reading.values, reading.known
    is_plain = values.dtype.kind == "f" or (
        values.dtype.kind == "i" and exactly.magnitude(values) <= exactly.LARGEST_SAFE
    )
    if reading.family != kinds.NUMBER or not is_plain:
        return _collected([reading.at(cell, zone) for cell in range(len(values))])
    margins = np.zeros(len(values)) if reading.errors is None else reading.errors
    if known is None or known.all():
        return WindowValues(values.copy(), margins)
    return WindowValues(np.where(known, values, np.nan), np.where(known, margins, 0))


def _collected(measured: Iterable[Measurement]) -> WindowValues:
    """The first failure is raised at once."""
    values, margins = [], []
    for found in measured:
        values.append(value_of(found))
        margin = found.error if found.status == APPROXIMATE else 0
        margins.append(margin.total_seconds() if isinstance(margin, pd.Timedelta) else margin)
    return WindowValues(as_array(values), np.array(margins, dtype=float))


def missing_map(state: State, bins: int) -> pd.DataFrame:
    keys, grid = state.schema.keys, sparse_if_need_be(state.store, state.layout)
    whole, *columns = by_cell(state.store, state.layout, [(), *((key,) for key in keys)])
    step = max(-(-len(grid) // bins), 1)
    starts, places = grid.starts[::step], grid.place(whole.cells.windows)
    targets = np.where(places < 0, len(starts), places // step)
    starts = np.append(starts, times.NO_TIME) if (places < 0).any() else starts
    regrouping = Regrouping(targets, len(starts))
    rows = regrouping.sums(whole.content.rows)
    missing = np.array([rows - regrouping.sums(summary.content.present) for summary in columns])
    rates = missing.reshape(len(keys), len(rows)) / np.where(rows > 0, rows, np.nan)
    return pd.DataFrame(rates.T, index=grid.labels(starts).rename(grid.index.name), columns=label_index(keys))
