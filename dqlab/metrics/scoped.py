"""A metric over a part of the data: from the windows' state where that is exact, and else from the rows."""

from dataclasses import replace

import numpy as np

from dqlab import errors
from dqlab.metrics import planner
from dqlab.metrics.measurement import APPROXIMATE, Measurement
from dqlab.metrics.request import Request
from dqlab.metrics.scope import Scope
from dqlab.state.by_cell import CellSummary, cell_scanner
from dqlab.state.cells import Layout
from dqlab.state.column import COLUMN, ColumnSummary
from dqlab.state.need import Columns, Need
from dqlab.state.ragged import Regrouping
from dqlab.state.store import Store


def measure(store: Store, request: Request, scope: Scope, *, exact: bool) -> Measurement:
    if scope.is_everything or request.need is None:
        return planner.evaluate_exactly(store, request) if exact else planner.evaluate(store, [request])[0]
    if obstacle := request.obstacle(store.schema):
        return obstacle
    found = _from_cells(store, request, scope) if request.metric.scanner == COLUMN else None
    if found and (
        planner.is_settled(found) or not (store.has_rows or (exact and found.status == APPROXIMATE))
    ):
        return found
    rows = store.rows()
    return planner.evaluate_on(rows.take(scope.rows_of(rows)), request, store.schema)


def by_cell(store: Store, layout: Layout, columns: list[Columns]) -> list[CellSummary]:
    """The summaries of these columns, all on the same cells. No column stands for the table's rows."""
    scanner = cell_scanner(layout)
    needs = [Need(scanner), *(Need(scanner, column) for column in columns)]
    found = store.summaries(needs)
    for summary in found.values():
        if isinstance(summary, Exception):
            raise summary
    whole = found[needs[0]]
    return [replace(whole, column=found[need].aligned_with(whole)) for need in needs[1:]]


def _from_cells(store: Store, request: Request, scope: Scope) -> Measurement | None:
    layout = scope.layout if scope.is_ranged else scope.layout.groups_only
    [summary] = by_cell(store, layout, [request.columns])
    if scope.cuts_a_window(summary):
        if store.has_rows:
            return None
        raise errors.RowsUnavailable(f"The range cuts through a window. {store.rows_unavailable()}")
    inside = scope.holds(summary.cells.windows, summary.cells.groups)
    part = ColumnSummary.regroup([summary.column], Regrouping(np.where(inside, 0, -1), 1))
    with np.errstate(all="ignore"):
        return request.read(part, store.schema)
