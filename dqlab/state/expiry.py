"""Forgetting the rows before a time: a given one, or the one that `keep_for` and `keep_windows` set.

Expiry cannot be undone, and a batch with the wrong date looks just like the first one after a pause. So
retention counts on from the far side of an unusual gap only once the data has gone on there.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from dqlab.common import errors
from dqlab.engines.appended import Appended, Running
from dqlab.engines.base import Base
from dqlab.engines.batches import Batch
from dqlab.engines.cache import SummaryCache
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.state.grid import filled_windows, newest_window
from dqlab.state.options import Options
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.column import COLUMN
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.counts import WHOLE_COLUMN
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.summaries.stamps import stamps_need
from dqlab.summaries.windows import Width, core_of
from dqlab.table import times
from dqlab.table.schema import Schema
from dqlab.table.table import Table

# The middle window of each of the latest batches, in the order in which they came.
Arrivals = tuple[int, ...]
_BATCHES_TO_TRUST = 3
_SHORTEST_MONTH, _YEAR = 28 * times.DAY, 365.25 * times.DAY


def recent(table: Table, schema: Schema, layout: Layout, cutoff: int | None) -> tuple[Table, Schema]:
    """The rows from the cutoff on, and those that have no time."""
    if cutoff is None or layout.time is None:
        return table, schema
    kept = np.flatnonzero(_is_recent(table, layout, cutoff))
    if len(kept) == table.length:
        return table, schema
    table = table.subset(kept)
    families = {key: frozenset(part.family for part in table.column(key).parts) for key in schema.types}
    types = {key: replace(held, families=families[key]) for key, held in schema.types.items()}
    return table, replace(
        schema, rows=table.length, types=types, rows_with=dict.fromkeys(types, table.length)
    )


def _is_recent(table: Table, layout: Layout, cutoff: int) -> np.ndarray:
    instants = layout.instants(table) if layout.time else np.full(table.length, times.NO_TIME)
    return (instants >= cutoff) | (instants == times.NO_TIME)


def expired(
    store: SummaryCache, layout: Layout, cutoff: int, needs: Sequence[SummaryRequest]
) -> SummaryCache:
    if isinstance(store, DatabaseCache) and not store.base.has_rows:
        store = SummaryCache.without_rows(store.schema, store.lasting(needs), unbatched=store.unbatched)
    old = store.appended
    kept = old.kept.changed(
        lambda batch: Batch(*recent(batch.table, batch.schema, layout, cutoff), batch.label, batch.is_named),
        spares=lambda table: bool(_is_recent(table, layout, cutoff).all()),
    )
    table, schema = recent(store.base.table, store.base.schema, layout, cutoff)
    base = store.base if table is store.base.table else Base(table, schema, store.base)
    schema = reduce(Schema.merge, kept.schemas(), _emptied(old.schema))
    asked = {need: Running((), 0) for need in needs if need.scanner.is_users}
    all_kept = Appended(schema, kept, running=asked)
    if store.has_rows:
        return SummaryCache(base, old if schema.rows == old.schema.rows else all_kept)
    summaries = _appended_summaries(store, layout, cutoff, needs)
    left = int(summaries[cell_need(layout)].content.rows.sum())
    if left == old.schema.rows:
        return SummaryCache(base, old)
    if left == schema.rows:
        return SummaryCache(base, all_kept)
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
    by_window = [need for need in needs if need.scanner.layout == layout or need == stamps_need(layout)]
    progress = store.appended.catch_up(by_window)
    if cell_need(layout) not in progress:
        raise store.rows_unavailable()
    held = {need: need.merge(step.pieces) for need, step in progress.items()}
    stamps, whole = held.pop(stamps_need(layout), None), held[cell_need(layout)]
    windows = whole.cells.windows
    start = layout.windows_of(np.array([cutoff]))[0]
    if start != cutoff and start in windows:
        raise errors.RowsUnavailable(f"That time cuts through a window. {store.rows_unavailable()}")
    old = windows[(windows < cutoff) & (windows != times.NO_TIME)]
    found: Summaries = {stamps_need(layout): stamps.since(cutoff)} if stamps else {}
    for need, summary in held.items():
        found[need] = summary = summary.aligned_with(whole).without_windows(old)
        if not len(summary.cells):
            continue
        is_pair = len(need.columns) == 2
        total = summary.total() if is_pair else summary.total().thinned(WHOLE_COLUMN)
        found[SummaryRequest(MOMENTS if is_pair else COLUMN, need.columns)] = total
        if layout.by:
            found[cell_need(layout.groups_only, need.columns)] = summary.rewindowed(summary.cells.windows * 0)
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


def _layout_of(options: Options) -> Layout | None:
    """None if nothing expires."""
    layout = options.layout
    return layout if (options.keep_for or options.keep_windows) and layout and layout.width else None


def _or_newest(arrivals: Arrivals, store: SummaryCache, layout: Layout) -> Arrivals:
    if arrivals or not store.schema.rows or (newest := newest_window(store, layout)) is None:
        return arrivals
    return (newest,)


def with_arrival(arrivals: Arrivals, store: SummaryCache, options: Options, batch: Table) -> Arrivals:
    """`store` is still without the batch."""
    if (layout := _layout_of(options)) is None:
        return ()
    if not len(known := layout.known_instants(batch)):
        return arrivals
    middle = layout.windows_of(np.sort(known)[[len(known) // 2]])
    return (*_or_newest(arrivals, store, layout), int(middle[0]))[-_BATCHES_TO_TRUST:]


def merged_arrivals(sides: Iterable[tuple[Arrivals, SummaryCache]], options: Options) -> Arrivals:
    if (layout := _layout_of(options)) is None:
        return ()
    in_order = sorted(filter(None, (_or_newest(*side, layout) for side in sides)), key=min)
    return tuple(window for arrivals in in_order for window in arrivals)[-_BATCHES_TO_TRUST:]


def due_cutoff(store: SummaryCache, options: Options, arrivals: Arrivals) -> int | None:
    if (layout := _layout_of(options)) is None or (newest := newest_window(store, layout)) is None:
        return None
    assert layout.width is not None
    (windows, rows), step = filled_windows(store, layout), layout.width.shortest
    period = newest + step - _counted_back(newest, options, layout)
    if newest + step - windows[0] < period:
        return None  # Nothing is due, and these first rows may have the wrong date: they must bar no others.
    first = min(windows[core_of(windows, rows, step).start], newest, *arrivals)
    windows = windows[(first <= windows) & (windows <= newest)]
    trusted = _last_trusted(windows, arrivals or (newest,), step, period)
    return _counted_back(trusted, options, layout)


def _last_trusted(windows: np.ndarray, arrivals: Arrivals, step: int, period: int) -> int:
    """The window before the first unusual gap that the latest batches have not borne out; else the last."""
    gaps = np.diff(windows)
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else step
    longest_before = np.maximum.accumulate(np.append(0, gaps))[:-1]
    is_unusual = gaps > np.maximum(3.5 * usual, 2 * longest_before)
    slack = max(3.5 * usual, 7 * times.DAY)
    for at in np.flatnonzero(is_unusual & (gaps >= min(period / 4, _SHORTEST_MONTH))):
        gone_on = arrivals[-1] + step - windows[at + 1]
        # Data that goes on whole years later may just have the wrong year, however long it goes on.
        is_years = gaps[at] > _YEAR / 2 and abs((gaps[at] + _YEAR / 2) % _YEAR - _YEAR / 2) <= slack
        needed = min(period, gaps[at]) if is_years else min(period / 4, gaps[at] / 16)
        if min(arrivals) <= windows[at] or gone_on < needed:
            return int(windows[at])
    return int(windows[-1])


def _counted_back(window: int, options: Options, layout: Layout) -> int:
    width, zone, newest = layout.width, layout.zone, np.array([window])
    assert width is not None
    cutoffs = [width.shifted(newest, 1 - options.keep_windows, zone)] if options.keep_windows else []
    if options.keep_for:
        end = width.shifted(newest, 1, zone)
        cutoffs.append(width.floor(Width.parse(options.keep_for).moved(end, -1, zone), zone))
    return int(np.max(cutoffs))
