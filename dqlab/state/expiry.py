"""Forgetting the rows before a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dqlab.common import errors
from dqlab.engines.appended import Appended, Batch, Running
from dqlab.engines.base import Base
from dqlab.engines.cache import SummaryCache
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout, distinct_cells
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.compaction import WHOLE_COLUMN, Resolution
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.summaries.stamps import stamps_need
from dqlab.table import times
from dqlab.table.schema import Schema
from dqlab.table.table import Table


def recent(table: Table, schema: Schema, layout: Layout, cutoff: int | None) -> tuple[Table, Schema]:
    """The rows from the cutoff on, and those that have no time."""
    if cutoff is None or layout.time is None:
        return table, schema
    instants = layout.instants(table)
    kept = np.flatnonzero((instants >= cutoff) | (instants == times.NO_TIME))
    if len(kept) == table.length:
        return table, schema
    table = table.subset(kept)
    families = {key: frozenset(part.family for part in table.column(key).parts) for key in schema.types}
    types = {key: replace(held, families=families[key]) for key, held in schema.types.items()}
    return table, replace(
        schema, rows=table.length, types=types, rows_with=dict.fromkeys(types, table.length)
    )


def expired(
    store: SummaryCache, layout: Layout, cutoff: int, needs: Sequence[SummaryRequest]
) -> SummaryCache:
    old = store.appended
    kept = tuple(Batch(*recent(b.table, b.schema, layout, cutoff), b.label, b.is_named) for b in old.kept)
    table, schema = recent(store.base.table, store.base.schema, layout, cutoff)
    base = store.base if table is store.base.table else Base(table, schema, store.base)
    schema = Schema()
    for batch in kept:
        schema = schema.merge(batch.schema)
    kept = tuple(batch for batch in kept if batch.table.length)
    asked = {need: Running((), 0) for need in needs if need.scanner.is_users}
    if store.has_rows:
        is_same = schema.rows == old.schema.rows
        return SummaryCache(
            base, old if is_same else Appended(_emptied(old.schema).merge(schema), kept, running=asked)
        )
    summaries = _appended_summaries(store, layout, cutoff, needs)
    left = int(summaries[cell_need(layout)].content.rows.sum())
    if left == old.schema.rows:
        return SummaryCache(base, old)
    if left == schema.rows:
        return SummaryCache(base, Appended(_emptied(old.schema).merge(schema), kept, running=asked))
    keys = old.catch_up([need for need in needs if need.scanner == KEYS and need.columns])
    summaries |= {need: replace(need.merge(step.pieces), has_expired=True) for need, step in keys.items()}
    gone = _shrunk(old.gone, left - schema.rows)
    running = {need: Running((summary,), 1 + len(kept)) for need, summary in summaries.items()}
    return SummaryCache(
        base, Appended(_recounted(gone.merge(schema), summaries), kept, gone, 1, running, old.has_ranges)
    )


def _appended_summaries(
    store: SummaryCache, layout: Layout, cutoff: int, needs: Sequence[SummaryRequest]
) -> Summaries:
    """What the windows that stay can tell of the appended rows, when some of those are gone."""
    assert layout.width is not None
    by_window = [need for need in needs if need.scanner.layout == layout or need == stamps_need(layout)]
    progress = store.appended.catch_up(by_window)
    if cell_need(layout) not in progress:
        raise store.rows_unavailable()
    held = {need: need.merge(step.pieces) for need, step in progress.items()}
    stamps, whole = held.pop(stamps_need(layout), None), held[cell_need(layout)]
    windows = whole.cells.windows
    start = layout.width.floor(np.array([cutoff]), layout.zone)[0]
    if start != cutoff and start in windows:
        raise errors.RowsUnavailable(f"That time cuts through a window. {store.rows_unavailable()}")
    old = windows[(windows < cutoff) & (windows != times.NO_TIME)]
    found: Summaries = {stamps_need(layout): stamps.since(cutoff)} if stamps else {}
    for need, summary in held.items():
        found[need] = summary = summary.aligned_with(whole).without_windows(old)
        if not len(summary.cells):
            continue
        total, is_pair = (
            summary.regrouped(np.zeros(len(summary.cells), dtype=np.int64), 1),
            len(need.columns) == 2,
        )
        found[SummaryRequest(MOMENTS if is_pair else COLUMN, need.columns)] = (
            total if is_pair else total.thinned(WHOLE_COLUMN)
        )
        if layout.by:
            cells, codes = distinct_cells(
                summary.cells.windows * 0, summary.cells.groups, summary.cells.labels
            )
            groups = summary.regrouped(codes, len(cells))
            groups = groups if is_pair else groups.thinned(Resolution.for_cells(len(cells)))
            found[cell_need(layout.groups_only, need.columns)] = CellSummary(cells, groups)
    return found


def _emptied(schema: Schema) -> Schema:
    """The columns stay, in their order."""
    types = {key: replace(held, families=frozenset()) for key, held in schema.types.items()}
    return replace(schema, rows=0, types=types, rows_with=dict.fromkeys(types, 0), problems={})


def _shrunk(schema: Schema, rows: int) -> Schema:
    """Which batches lacked a column is no longer known, so those rows count as plainly missing."""
    return replace(schema, rows=rows, rows_with=dict.fromkeys(schema.types, rows))


def _recounted(schema: Schema, summaries: Summaries) -> Schema:
    types = dict(schema.types)
    for key in types:
        if column := summaries.get(SummaryRequest(COLUMN, (key,))):
            families = frozenset(family for family, lane in column.lanes.items() if lane.count[0])
            types[key] = replace(types[key], families=families)
    return replace(schema, types=types)
