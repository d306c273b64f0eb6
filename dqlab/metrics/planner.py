"""Plan, then scan: each summary is computed once, however many metrics read it."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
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

# The summaries that are made from the rows and held together cover about so many.
_ROWS_AT_ONCE = 2**20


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
    unread = {n: None for n in wanted if n not in summaries or _outgrown(n, summaries[n])}
    held = [(need, summaries.get(need)) for need in wanted if need not in unread]
    readers: dict[int, list[int]] = defaultdict(list)
    for number, place in enumerate(at):
        readers[place].append(number)
    measured: dict[int, Measurement] = {}
    for need, summary in itertools.chain([(None, None)], held, _from_rows(store, list(unread))):
        with np.errstate(all="ignore"):
            for number in readers[places[need]]:
                measured[number] = known[number] or requests[number].read(summary, schema)
    return [measured[number] for number in range(len(requests))]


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


def _from_rows(
    store: SummaryCache, needs: Sequence[SummaryRequest]
) -> Iterator[tuple[SummaryRequest, object]]:
    """A few at a time, since each may be as large as its columns."""
    if not needs or not store.has_rows:
        yield from ((need, store.rows_unavailable()) for need in needs)
        return
    rows = store.rows()
    step = max(_ROWS_AT_ONCE // max(rows.length, 1), parallel.thread_count())
    for start in range(0, len(needs), step):
        yield from scan_all(rows, needs[start : start + step]).items()


def scan_all(rows: Table, needs: Sequence[SummaryRequest]) -> Summaries:
    """Each summary of these rows, with no sketch, or the exception that says why there is none."""
    found = run_jobs([(need, partial(_scan_exactly, need, rows)) for need in needs], rows.length)
    return dict(zip(needs, found, strict=True))


def _scan_exactly(need: SummaryRequest, table: Table) -> object:
    return need.scanner.scan_exactly(table, need.columns)
