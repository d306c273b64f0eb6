"""From a stream of batches to a State in bounded memory: the summaries of a part, and how those merge.

    options = settled(first_batch, by="origin")  # makes the "auto" choices once, for all parts
    summariser = Summariser(options)             # one for each part; `options` can be pickled
    summariser.add(batch)
    merged([summariser.summary(), ...]).state()  # a Summary can be pickled too

With `widening=True`, a window that was left to "auto" grows with the span of the times.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors
from dqlab.common.types import TableLike
from dqlab.engines import windowing
from dqlab.engines.accumulator import Accumulator, add_block, packed, totals_of, unpacked, weight
from dqlab.engines.base import Base, in_row_ranges, range_size
from dqlab.engines.cache import SummaryCache
from dqlab.engines.read_errors import ReadErrors
from dqlab.engines.tasks import BlockReader, Blocks
from dqlab.engines.windowing import TimeSample
from dqlab.state.options import AUTO, Options
from dqlab.state.retention import lasting_needs
from dqlab.state.state import State
from dqlab.summaries.cells import Layout
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.request import Columns, Summaries, SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table.frames import to_table
from dqlab.table.schema import Schema
from dqlab.table.table import Table

_BLOCKS_TO_PROJECT = 8


@dataclass(frozen=True)
class Summary:
    """All that outlives some rows. The summaries are named as in a saved state, and may be packed."""

    options: Options
    schema: Schema = field(default_factory=Schema)
    named: dict[tuple[str, Columns], object] = field(default_factory=dict)
    times: TimeSample = field(default_factory=TimeSample)
    losses: ReadErrors = field(default_factory=ReadErrors)
    widening: bool = False
    # False if its parts settled on different time columns or zones. It then has no summaries.
    is_sound: bool = True

    def options_for_rescan(self) -> tuple[Options, bool] | None:
        """The options and `widening` for another pass, if all the rows call for other windows than these."""
        if (layout := self.options.layout) is None:
            return None
        wanted = replace(self.options, layout=None).settled(SummaryCache.without_rows(self.schema, {})).layout
        assert wanted is not None
        if wanted.time != layout.time:
            narrowest = wanted.width and self.options.window == AUTO and Width.for_span(0)
            return replace(self.options, layout=replace(wanted, width=narrowest or wanted.width)), True
        if not self.is_sound:
            return self.options, True
        if self.widening and layout.width and (width := self.times.suitable_width()) != self.width():
            return with_width(self.options, width), False
        return None

    def by_need(self, width: Width | None = None) -> Summaries:
        """On windows of `width`, which is no narrower than its own."""
        needs = {(n.scanner.name, n.columns): n for n in scanned_needs(self.schema, self.options)}
        found: Summaries = {need: self.named[name] for name, need in needs.items() if name in self.named}
        layout = self.options.layout
        if layout and width and width != layout.width:
            return windowing.widened(found, layout, replace(layout, width=width))
        return found

    def packed(self) -> "Summary":
        return replace(self, named={name: packed(held) for name, held in self.named.items()})

    def __sizeof__(self) -> int:
        """Roughly, for Dask to decide what to move."""
        return 16 * sum(weight(need, held) for need, held in self.by_need().items())

    def width(self) -> Width | None:
        """What the windows come to in the end."""
        own = self.options.layout.width if self.options.layout else None
        return widest([own, self.times.suitable_width()]) if own and self.widening else own

    def state(self) -> State:
        if not self.is_sound:
            raise errors.BadValue("The parts differ in their time column or zone. Give time= and tz=.")
        options, rows = with_width(self.options, self.width()), self.schema.rows
        with np.errstate(all="ignore"):
            found = {need: unpacked(held) for need, held in self.by_need(self.width()).items()}
            if options.layout and options.layout.time is None:
                found = windowing.in_ranges(found, options.layout, options.window_rows or range_size(rows))
            for need, cells in list(found.items()):
                if need.scanner.layout == options.layout and len(need.columns) == 2:
                    found[SummaryRequest(MOMENTS, need.columns)] = cells.total()
        store = SummaryCache.without_rows(
            self.schema, {need: (held,) for need, held in found.items()}, unbatched=((0, rows),)
        )
        state = State(store, options, turnover=rows, version=int(rows > 0), losses=self.losses)
        return state.within_limits()


@np.errstate(all="ignore")
def merged(summaries: Sequence[Summary]) -> Summary:
    """In the order of their rows. All were made with the same settled options."""
    schema, times, losses = Schema(), TimeSample(), ReadErrors()
    for summary in summaries:
        schema.check_accepts(summary.schema, "a later part")
        losses = losses.merge(summary.losses, schema.rows)
        schema, times = schema.merge(summary.schema), times.merge(summary.times)
    filled = [summary for summary in summaries if summary.schema.rows]
    options, widening = (filled or summaries)[0].options, summaries[0].widening
    if (layout := options.layout) is None:
        return Summary(options, schema, {}, times, losses, widening)
    if len({with_width(s.options, None).layout for s in filled}) > 1 or not all(s.is_sound for s in filled):
        zoned = (s.options for s in filled if s.options.layout and s.options.layout.zone)
        return Summary(next(zoned, options), schema, {}, times, losses, widening, is_sound=False)
    widths = [summary.options.layout.width for summary in filled if summary.options.layout]
    width = widest([*widths, Width.for_span(times.span())]) if widening and layout.width else layout.width
    options, sides = with_width(options, width), [(s.schema, s.by_need(width)) for s in filled]
    found = {}
    for need in scanned_needs(schema, options) if sides else ():
        pieces = [(held[need],) if need in held else need.stand_in(own) or () for own, held in sides]
        if all(pieces):
            found[need] = packed(need.merge([unpacked(piece) for [piece] in pieces]))
    if layout.time is None and len(sides) > 1:
        found = windowing.in_ranges(found, layout, layout.rows or windowing.range_step(schema.rows))
    times.check_count(options.layout or layout)
    return Summary(options, schema, by_name(found), times, losses, widening)


def scanned_needs(schema: Schema, options: Options) -> list[SummaryRequest]:
    """A pair's co-moments over all rows are left to be read from those of its windows."""
    needs = lasting_needs(schema, options)
    windowed = {need.columns for need in needs if need.scanner.layout == options.layout}
    return [need for need in needs if need.scanner != MOMENTS or need.columns not in windowed]


def by_name(summaries: Summaries) -> dict[tuple[str, Columns], object]:
    return {(need.scanner.name, need.columns): summary for need, summary in summaries.items()}


def widest(widths: Iterable[Width | None]) -> Width:
    return max(filter(None, widths), key=lambda width: width.shortest)


def with_width(options: Options, width: Width | None) -> Options:
    return replace(options, layout=replace(options.layout, width=width)) if options.layout else options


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
        if layout.rows:
            windowing.check_range_count(before + table.length, layout.rows)
            return in_row_ranges(table, layout.rows, before)
        step = windowing.range_step(before + table.length)
        if before and step != windowing.range_step(before):
            self._restart(windowing.in_ranges(self._totals(), layout, step))
        return in_row_ranges(table, step, before)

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
