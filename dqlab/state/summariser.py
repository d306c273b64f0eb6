"""From a stream of batches to a State, in bounded memory.

    options = settled(first_batch, by="origin")  # makes the "auto" choices once, for all parts
    summariser = Summariser(options)             # one for each part; `options` can be pickled
    summariser.add(batch)
    merged([summariser.summary(), ...]).state()  # a Summary can be pickled too

With `widening=True`, a window that was left to "auto" grows with the span of the times.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common.types import TableLike
from dqlab.engines import windowing
from dqlab.engines.accumulator import Accumulator, add_block, totals_of
from dqlab.engines.base import Base
from dqlab.engines.cache import SummaryCache
from dqlab.engines.tasks import BlockReader, Blocks
from dqlab.engines.windowing import TimeSample
from dqlab.state.options import AUTO, Options
from dqlab.state.totals import Summary, by_name, scanned_needs, widest, with_width
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table.frames import to_table
from dqlab.table.schema import Schema
from dqlab.table.table import Table

_BLOCKS_TO_PROJECT = 8


def settled(head: TableLike, **options: object) -> Options:
    """DataQuality's options, checked against some rows and with the time, window and zone chosen by them."""
    return Options().changed(options).settled(SummaryCache(Base(*to_table(head))))


class Summariser:
    """Rows are summarised in blocks of a fixed size, so the result does not depend on the batches' sizes."""

    def __init__(
        self, options: Options | None = None, *, widening: bool = False, threads: bool = False
    ) -> None:
        """Options that are not settled yet are settled by the first block. `threads` share each block."""
        self._options = options or Options()
        self._widening, self._threads = widening and self._options.window == AUTO, threads
        self._blocks, self._schema = Blocks(), Schema()
        self._accumulators: dict[SummaryRequest, Accumulator] = {}
        self._planned_for: object = None
        self._times, self._expected = TimeSample(), 0.0

    def add(self, data: pd.DataFrame | pa.Table | pa.RecordBatch) -> None:
        """An Arrow batch or table, or a pandas frame."""
        for block in self._blocks.add(data):
            self._scan(*block)

    def summary_of(self, blocks: BlockReader) -> Summary:
        for block in blocks:
            self._expected = blocks.expected_rows
            self._scan(*block)
            del block  # It must not outlast the reading of the next.
        return replace(self.summary(), losses=blocks.losses)

    def summary(self) -> Summary:
        for block in self._blocks.rest():
            self._scan(*block)
        return Summary(
            self._options, self._schema, by_name(self._totals()), self._times, widening=self._widening
        )

    @np.errstate(all="ignore")
    def _totals(self) -> Summaries:
        return totals_of(self._accumulators, threads=self._threads)

    @np.errstate(all="ignore")
    def _scan(self, table: Table, added: Schema) -> None:
        before = self._schema
        before.check_accepts(added, "a later batch")
        self._schema = before.merge(added)
        if not table.length:
            return
        layout = self._options.layout or self._settle(table, added)
        if layout.time is None:
            table = self._cut_in_ranges(table, layout, before.rows)
        else:
            self._note_times(table, layout)
        if self._planned_for != self._schema.types:
            self._plan(before)
        add_block(table, self._accumulators, threads=self._threads)

    def _plan(self, before: Schema) -> None:
        """Which summaries there are depends on what the columns hold, and that can change."""
        accumulators = {}
        for need in scanned_needs(self._schema, self._options):
            if need in self._accumulators:
                accumulators[need] = self._accumulators[need]
            elif (pieces := need.stand_in(before)) is not None:
                accumulators[need] = Accumulator(need, pieces)
        self._accumulators, self._planned_for = accumulators, self._schema.types

    def _settle(self, table: Table, schema: Schema) -> Layout:
        options = self._options.settled(SummaryCache(Base(table, schema)))
        assert options.layout is not None
        is_open = self._widening and options.layout.width
        self._options = with_width(options, Width.for_span(0)) if is_open else options
        return self._options.layout or options.layout

    def _cut_in_ranges(self, table: Table, layout: Layout, before: int) -> Table:
        step = windowing.range_step(before + table.length)
        if before and step != windowing.range_step(before):
            self._restart(windowing.in_ranges(self._totals(), layout, step))
        return table.cut(np.union1d(0, np.arange(-before % step, table.length, step)))

    def _note_times(self, table: Table, layout: Layout) -> None:
        self._times = times = self._times.merge(TimeSample.of(layout.instants(table)))
        if not self._widening:
            times.check_count(layout)
            return
        span, rows = times.span(), self._schema.rows
        if _BLOCKS_TO_PROJECT * table.length <= rows < self._expected:
            # Windows that will not last only take memory. To be safe, half the growth so far is projected.
            span += int((span - times.span(0.5)) * (self._expected / rows - 1))
        if (width := widest([layout.width, Width.for_span(span)])) != layout.width:
            totals, self._accumulators = self._totals(), {}
            self._options = with_width(self._options, width)
            self._restart(windowing.widened(totals, layout, replace(layout, width=width)))

    def _restart(self, totals: Summaries) -> None:
        self._accumulators = {need: Accumulator(need, [total]) for need, total in totals.items()}
