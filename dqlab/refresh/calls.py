"""Recording the metrics that users ask for directly."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from dqlab.common import errors
from dqlab.metrics import scoped
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import NOT_EVALUATED, Measurement
from dqlab.metrics.request import MetricRequest
from dqlab.refresh.recorder import recorder
from dqlab.refresh.runs import Clock, MetricRun, RunSubject, bytes_in
from dqlab.state.state import State
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import Columns, SummaryRequest

T = TypeVar("T")
_CLOCK = Clock()


def of_metric(
    state: State,
    request: MetricRequest,
    options: Mapping[str, object],
    work: Callable[[], T],
    *,
    by_window: bool,
) -> T:
    need = request.need
    if need is not None and by_window:
        need = cell_need(state.layout, need.columns) if scoped.is_kept_by_cell(request) else None
    is_users = BUILT_IN.get(request.metric.name) is not request.metric
    subject = RunSubject.of(request.metric.name, options, request.columns, state.schema, is_users=is_users)
    return _recorded(state, subject, request.columns, need, work)


def of_profile(state: State, work: Callable[[], T]) -> T:
    subject = RunSubject.of("profile", {}, (), state.schema)
    return _recorded(state, subject, (), SummaryRequest(COLUMN, state.schema.keys[:1]), work)


def _recorded(
    state: State, subject: RunSubject, columns: Columns, need: SummaryRequest | None, work: Callable[[], T]
) -> T:
    """With no summary that merges, all rows count as read."""
    store, schema, status = state.store, state.schema, "error"
    held = schema.rows if store.has_rows else 0
    rows = store.unscanned(need)[0] if need and need.scanner.merges else held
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
            subject,
            MetricRun(_CLOCK.now(), "call", status, *size, *took, bytes_in(store, columns, rows), rows),
        )
