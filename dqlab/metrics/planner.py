"""Plan, then scan: each summary is computed once, however many metrics read it."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dqlab.common import parallel
from dqlab.engines.cache import SummaryCache
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import APPROXIMATE, Measurement, WindowValues, from_plain
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.column import COLUMN, all_missing
from dqlab.summaries.request import Summaries, SummaryRequest, run_jobs
from dqlab.table.schema import Schema
from dqlab.table.table import Table


def evaluate(store: SummaryCache, requests: Sequence[MetricRequest]) -> list[Measurement]:
    schema = store.schema
    known = [request.obstacle(schema) for request in requests]
    if store.recorded:
        known = [found or _recorded(store, request) for request, found in zip(requests, known, strict=True)]
    # Many requests read one summary. Numbering the summaries spares hashing each request again.
    places: dict[SummaryRequest | None, int] = {None: 0}
    at = [
        0 if found else places.setdefault(request.need, len(places))
        for request, found in zip(requests, known, strict=True)
    ]
    wanted = list(filter(None, places))
    # The schema has the row count.
    summaries: Summaries = {SummaryRequest(COLUMN): all_missing(schema.rows)}
    summaries |= store.summaries(n for n in wanted if n.scanner.merges and n not in summaries)
    # What cannot merge, or outgrew its summary, is read from the rows.
    summaries |= _from_rows(store, [n for n in wanted if n not in summaries or _outgrown(n, summaries[n])])
    held = [None, *(summaries[need] for need in wanted)]
    with np.errstate(all="ignore"):
        return [
            found or request.read(held[place], schema)
            for request, found, place in zip(requests, known, at, strict=True)
        ]


def recorded_key(request: MetricRequest) -> tuple[Hashable, ...] | None:
    """Only built-in metrics are recorded, and with their default options, but for flags that are set."""
    metric = request.metric
    changed = {
        name: value
        for name, value in request.options.items()
        if (name, value) not in metric.parameters.items()
    }
    if metric is not BUILT_IN.get(metric.name) or any(value is not True for value in changed.values()):
        return None
    return metric.name, request.columns, *sorted(changed)


def _recorded(store: SummaryCache, request: MetricRequest) -> Measurement | None:
    saved = store.recorded.get(recorded_key(request))
    return None if saved is None else from_plain(saved)


def summary_of(store: SummaryCache, need: SummaryRequest) -> Any:
    """From the state or, if it outgrew that, from the rows."""
    summary = store.summary(need)
    return _scan_exactly(need, store.rows()) if _outgrown(need, summary) else summary


def evaluate_exactly(store: SummaryCache, request: MetricRequest) -> Measurement:
    [found] = evaluate(store, [request])
    return evaluate_on(store.rows(), request, store.schema) if found.status == APPROXIMATE else found


def evaluate_on(table: Table, request: MetricRequest, schema: Schema) -> Measurement:
    """From these rows alone, with no sketch."""
    if obstacle := request.obstacle(schema):
        return obstacle
    need = request.need
    summary = None if need is None else parallel.attempt(partial(_scan_exactly, need, table))
    with np.errstate(all="ignore"):
        return request.read(summary, schema)


def calls_for_rows(
    found: Measurement | WindowValues, *, has_rows: bool, exact: bool = False, is_whole: bool = False
) -> bool:
    """Whether to measure again on the rows: the one test of when an estimate will do.

    Unless `exact`, it does if the rows are gone, or if it is of the whole data, where a scan costs most.
    """
    if found.is_approximate if isinstance(found, WindowValues) else found.status == APPROXIMATE:
        return exact or (has_rows and not is_whole)
    return has_rows and isinstance(found, Measurement) and found._cause is not None


def _outgrown(need: SummaryRequest, summary: object) -> bool:
    return summary is None and need.scanner.may_give_up


def _from_rows(store: SummaryCache, needs: Sequence[SummaryRequest]) -> Summaries:
    if not needs or not store.has_rows:
        return dict.fromkeys(needs, store.rows_unavailable()) if needs else {}
    return scan_all(store.rows(), needs)


def scan_all(rows: Table, needs: Sequence[SummaryRequest]) -> Summaries:
    """Each summary of these rows, with no sketch, or the exception that says why there is none."""
    found = run_jobs([(need, partial(_scan_exactly, need, rows)) for need in needs], rows.length)
    return dict(zip(needs, found, strict=True))


def _scan_exactly(need: SummaryRequest, table: Table) -> object:
    return need.scanner.scan_exactly(table, need.columns)
