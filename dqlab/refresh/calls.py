"""Recording the metrics that users ask for directly."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dqlab import errors
from dqlab.metrics import scoped
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import NOT_EVALUATED, Measurement
from dqlab.metrics.request import Request
from dqlab.refresh.recorder import recorder
from dqlab.refresh.runs import Clock, Run, Subject, bytes_in
from dqlab.state.by_cell import cell_need
from dqlab.state.column import COLUMN
from dqlab.state.need import Columns, Need
from dqlab.state.state import State

T = TypeVar("T")
_CLOCK = Clock()


def of_metric(
    state: State, request: Request, options: Mapping[str, Any], work: Callable[[], T], *, by_window: bool
) -> T:
    need = request.need
    if need is not None and by_window:
        need = cell_need(state.layout, need.columns) if scoped.is_kept_by_cell(request) else None
    is_users = BUILT_IN.get(request.metric.name) is not request.metric
    subject = Subject.of(request.metric.name, options, request.columns, state.schema, is_users=is_users)
    return _recorded(state, subject, request.columns, need, work)


def of_profile(state: State, work: Callable[[], T]) -> T:
    subject = Subject.of("profile", {}, (), state.schema)
    return _recorded(state, subject, (), Need(COLUMN, state.schema.keys[:1]), work)


def _recorded(
    state: State, subject: Subject, columns: Columns, need: Need | None, work: Callable[[], T]
) -> T:
    """With no summary that merges, all rows count as read."""
    store, schema, status = state.store, state.schema, "error"
    rows = (
        store.unscanned(need)[0] if need and need.scanner.merge is not None else schema.rows * store.has_rows
    )
    cpu, start = _CLOCK.cpu(), _CLOCK.timer()
    try:
        found = work()
        status = found.status if isinstance(found, Measurement) else "done"
        return found
    except errors.RowsUnavailable:
        status = NOT_EVALUATED
        raise
    finally:
        took = _CLOCK.timer() - start, _CLOCK.cpu() - cpu
        size = schema.rows, len(schema.keys), len(store.appended.kept)
        recorder().record(
            subject, Run(_CLOCK.now(), "call", status, *size, *took, bytes_in(store, columns, rows), rows)
        )
