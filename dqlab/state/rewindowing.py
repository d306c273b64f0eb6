"""Automatic windows that the first rows suggested, and that later rows have outgrown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.engines.appended import Running
from dqlab.engines.cache import SummaryCache
from dqlab.state.grid import filled_windows
from dqlab.state.options import AUTO, Options
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.windows import Width, core_of
from dqlab.table import kinds, times
from dqlab.table.schema import Schema
from dqlab.table.table import Table

_MOST_WINDOWS, _MOST_SPARSE_WINDOWS, _SPARSE_SHARE = 10_000, 500, 0.1
_WINDOWS_BETWEEN_CHECKS = 100


def may_outgrow(options: Options, batch: Table, checked: range) -> range | None:
    """None if the batch lies among the times for which the windows were `checked`; else the next such range.

    Counting the windows at every append would double its cost.
    """
    layout = options.layout
    if layout is None or (layout.width and (options.window != AUTO or layout.width.shortest >= times.DAY)):
        return None
    if layout.width is None:
        return range(0)
    if not len(known := layout.known_instants(batch)):
        return None
    first, last, slack = int(known.min()), int(known.max()), _WINDOWS_BETWEEN_CHECKS * layout.width.shortest
    return None if first in checked and last in checked else range(last - slack, last + slack)


def suitable_layout(store: SummaryCache, options: Options, before: Schema) -> Layout | None:
    """`before` is the schema without the newest rows."""
    layout = options.layout
    if layout is None:
        return None
    if layout.time is None:
        return _with_late_time(store, options, before) or layout
    if options.window != AUTO or layout.width is None or layout.width.shortest >= times.DAY:
        return layout
    try:
        windows, rows = filled_windows(store, layout)
    except errors.RowsUnavailable:  # No windows are kept.
        return layout
    if store.has_rows:
        # A date years ahead is a slip, and with the rows at hand the windows can still be changed later.
        is_near = windows < (pd.Timestamp.now("UTC") + pd.DateOffset(years=1)).value // 1000
        windows, rows = (windows[is_near], rows[is_near]) if is_near.any() else (windows, rows)
    if not len(windows) or windows[-1] - windows[0] <= _MOST_SPARSE_WINDOWS * layout.width.shortest:
        return layout
    core = windows[core_of(windows, rows, layout.width.shortest)]
    span = int(core[-1] - core[0])
    count = span // layout.width.shortest
    is_sparse = count > _MOST_SPARSE_WINDOWS and len(core) < _SPARSE_SHARE * count
    return replace(layout, width=Width.for_span(span)) if is_sparse or count > _MOST_WINDOWS else layout


def _with_late_time(store: SummaryCache, options: Options, before: Schema) -> Layout | None:
    """The layout by a time column that the first rows had, but left blank."""
    stamps = [key for key, kind in store.schema.kinds.items() if kind == kinds.TIMESTAMP]
    if options.time != AUTO or len(stamps) != 1 or before.kinds.get(stamps[0]) != kinds.EMPTY:
        return None
    [newest] = store.appended.kept[-1:]
    latest = (
        store if store.has_rows else SummaryCache().rebase(newest.table, store.schema, keep_appended=False)
    )
    return replace(options, layout=None).settled(latest).layout


def rewindowed(
    store: SummaryCache, old: Layout, new: Layout, needs: Sequence[SummaryRequest]
) -> SummaryCache:
    """Each old window lies within a new one, or has no time. Rows that are held are just scanned again."""
    if store.has_rows:
        return store
    appended = store.appended
    running = {n: held for n, held in appended.running.copy().items() if n.scanner.name != "windows"}
    for need in needs:
        if need.scanner.layout == old and (held := appended.start(need)) and held.pieces:
            summary = need.merge(held.pieces)
            starts = summary.cells.windows if old.time else np.full(len(summary.cells), times.NO_TIME)
            moved = summary.rewindowed(new.windows_of(starts))
            running[cell_need(new, need.columns)] = Running((moved,), held.batches)
    return type(store)(store.base, replace(appended, running=running))
