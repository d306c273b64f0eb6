"""The State of data that an engine reads for us, made in bounded memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from dqlab.common import errors
from dqlab.engines.base import Base
from dqlab.engines.cache import SummaryCache
from dqlab.engines.engine import Engine
from dqlab.engines.sources import Source, StreamAggregator
from dqlab.engines.sql.cache import DatabaseBase, DatabaseCache
from dqlab.engines.sql.connect import is_sql_engine
from dqlab.engines.tasks import BlockReader
from dqlab.engines.windowing import TimeSample
from dqlab.state.options import AUTO, Options
from dqlab.state.state import State
from dqlab.state.summariser import Summariser, Summary, merged
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table.frames import to_table

if TYPE_CHECKING:
    from dqlab.engines.sql.engine import TableVersion

# Input up to this size in memory keeps its rows.
_MOST_KEPT_BYTES = 96 * 2**20


class Lasting(StreamAggregator):
    """All the summaries that these options want to outlive the rows, as one request.

    They cannot be listed ahead: the kinds of the columns and the span of the times show only in reading.
    """

    name = "lasting"
    variant: tuple[Options, bool]

    def __init__(self, options: Options, widening: bool) -> None:
        self.variant = options, widening

    def scan_blocks(self, blocks: BlockReader) -> Summary:
        options, widening = self.variant
        summary = Summariser(options, widening=widening, threads=blocks.has_spare_cores).summary_of(blocks)
        return summary if blocks.is_alone else summary.packed()

    def merge(self, summaries: Sequence[Summary]) -> Summary:
        return merged(summaries)


def state_of(source: Source, options: Options) -> State:
    """One pass nearly always does. Another is made if the first rows misled the "auto" choices."""
    return source.revising(partial(_state_of, source, options))


def _in_database(version: "TableVersion", options: Options) -> State:
    """Beyond those of the columns, its summaries are made when they are first asked for."""
    base = DatabaseBase(version, options.keep_rows, with_hashes="duplicates" in options.summaries)
    options, rows = options.settled(SummaryCache(Base(base.spread_values, base.schema))), base.schema.rows
    store = DatabaseCache(base).in_ranges(options.window_rows)
    return State(store, options, turnover=rows, version=int(rows > 0)).within_limits()


def _state_of(source: Source, options: Options) -> State:
    if is_sql_engine(source):
        return _in_database(source.latest(), options)
    with source.preview(options.keep_rows, _MOST_KEPT_BYTES) as (whole, losses, ends):
        if whole is not None:
            return replace(State(options=options).synced(whole), losses=losses)
        summary = _summary(source, options if ends is None else _suited_to(ends, options), True)
        while again := summary.options_for_rescan():
            del summary
            summary = _summary(source, *again)
        return summary.state()


def _summary(engine: Engine, options: Options, widening: bool) -> Summary:
    found: Summary | Exception
    [found] = engine.summaries([SummaryRequest(Lasting(options, widening))]).values()
    if isinstance(found, Exception):
        raise found
    return found


def _suited_to(ends: pa.Table, options: Options) -> Options:
    """The first and last rows may call for wide windows. Starting with those spares memory."""
    table, schema = to_table(ends)
    layout = options.settled(SummaryCache(Base(table, schema))).layout
    if layout is None or layout.time is None or options.window != AUTO:
        return options
    width = Width.for_span(TimeSample.of(layout.instants(table)).span())
    return replace(options, layout=replace(layout, width=width))


def rescanned(old: State, source: Source, options: Options) -> State:
    """After the source or the options changed. Rules, weights, tracked metrics and appended batches stay."""
    if isinstance(old.store, DatabaseCache) and old.store.appended.gone_batches:
        raise errors.RowsUnavailable(
            "The table or its options changed, but batches that were appended to its .dq were let go (past "
            "keep_rows), and cannot be scanned again. Take the table from the database again."
        )
    if old.store.appended.gone_batches > 1:
        raise errors.RowsUnavailable(
            "The Dask dataframe or its options changed, but batches that were appended to its .dq were "
            "let go (past keep_rows), and cannot be scanned again. Start anew with dqlab.scan(frame)."
        )
    new = state_of(source, replace(options, layout=None))
    store = new.store
    for batch in old.store.appended.kept:
        store.schema.check_accepts(batch.schema, "an appended batch")
        store = store.append(batch)
    state = replace(old, store=store, options=new.options, cutoff=new.cutoff, row_results=new.row_results)
    if old.cutoff is not None and old.layout.time == new.layout.time:
        state = state.since(old.cutoff)
    return old.succeeded_by(state, store.schema.rows, old.schema.rows)
