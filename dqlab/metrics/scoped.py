"""A metric over a part of the data: from the windows' state where that is exact, and else from the rows."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from dqlab.common import errors
from dqlab.engines.cache import SummaryCache
from dqlab.metrics import planner
from dqlab.metrics.measurement import Measurement, WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import Scope
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.request import Columns
from dqlab.table.table import Table

Found = TypeVar("Found", Measurement, WindowValues)


def measure(store: SummaryCache, request: MetricRequest, scope: Scope, *, exact: bool) -> Measurement:
    if scope.is_everything or request.need is None:
        return planner.evaluate_exactly(store, request) if exact else planner.evaluate(store, [request])[0]
    if obstacle := request.obstacle(store.schema):
        return obstacle

    def of_cells(summary: CellSummary, inside: np.ndarray) -> Measurement:
        return request.read(
            summary.regrouped(inside - 1, 1, values=request.metric.reads_values), store.schema
        )

    def of_rows(rows: Table, inside: np.ndarray) -> Measurement:
        return planner.evaluate_on(rows.take(np.flatnonzero(inside)), request, store.schema)

    layout = scope.layout if scope.is_ranged else scope.layout.groups_only
    return evaluate(store, request, scope, layout, of_cells, of_rows, exact=exact)


def evaluate(
    store: SummaryCache,
    request: MetricRequest,
    scope: Scope,
    layout: Layout,
    of_cells: Callable[[CellSummary, np.ndarray], Found | None],
    of_rows: Callable[[Table, np.ndarray], Found],
    *,
    exact: bool,
    is_whole: bool = False,
) -> Found:
    """A metric from the summaries of the cells where that will do, and else from the rows.

    Each function gets a mask of the cells or rows in the scope. `of_cells` gives None if they do not suit.
    """
    if summary := _cells_for(store, request, scope, layout):
        with np.errstate(all="ignore"):
            found = of_cells(summary, scope.holds(summary.cells.windows, summary.cells.groups))
        if found is not None and not planner.calls_for_rows(
            found, has_rows=store.has_rows, exact=exact, is_whole=is_whole
        ):
            return found
    rows = store.rows()
    return of_rows(rows, scope.mask(rows))


def is_kept_by_cell(request: MetricRequest) -> bool:
    return request.metric.scanner in (COLUMN, MOMENTS)


def _cells_for(
    store: SummaryCache, request: MetricRequest, scope: Scope, layout: Layout
) -> CellSummary | None:
    """The state per cell that can answer for this scope. If there is none, the rows can."""
    need = request.need
    if need is None or not is_kept_by_cell(request):
        return None
    [summary] = by_cell(store, layout, [need.columns])
    if not scope.cuts_a_window(summary):
        return summary
    if store.has_rows:
        return None
    raise errors.RowsUnavailable(f"The range cuts through a window. {store.rows_unavailable()}")


def by_cell(store: SummaryCache, layout: Layout, columns: Sequence[Columns]) -> list[CellSummary]:
    """The summaries of these columns or pairs, all on the same cells. No column stands for the rows."""
    found = by_cell_or_failure(store, layout, columns)
    for summary in found:
        if isinstance(summary, Exception):
            raise summary
    return found


def by_cell_or_failure(store: SummaryCache, layout: Layout, columns: Sequence[Columns]) -> list[Any]:
    needs = [cell_need(layout), *(cell_need(layout, chosen) for chosen in columns)]
    found = store.summaries(needs)
    if isinstance(whole := found[needs[0]], Exception):
        raise whole
    return [held if isinstance(held := found[n], Exception) else held.aligned_with(whole) for n in needs[1:]]
