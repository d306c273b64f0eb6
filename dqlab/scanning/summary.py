"""From a stream of batches to a DataQuality, in bounded memory.

    options = settled(first_batch, by="origin")  # makes the "auto" choices once, for all parts
    summariser = Summariser(options)             # one for each part; `options` can be pickled
    summariser.add(batch)                        # or .add_chunk(chunk, part.name), which notes what was lost
    summariser.quality()                         # a DataQuality with no rows; .merge and .to_bytes work
    merged([summariser.summary(), ...]).quality()  # the quicker way to merge; a Summary can be pickled

With `widening=True`, a window that was left to "auto" grows with the span of the times.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dqlab.metrics.users import revive
from dqlab.quality import DataQuality
from dqlab.scanning import windowing
from dqlab.scanning.blocks import Blocks, losses_of
from dqlab.scanning.piles import Pile
from dqlab.scanning.windowing import TimeSample
from dqlab.state import blocks
from dqlab.state.base import Base
from dqlab.state.cells import Layout
from dqlab.state.losses import Losses
from dqlab.state.need import Columns, Need, scan_together
from dqlab.state.options import AUTO, Options
from dqlab.state.retention import lasting_needs
from dqlab.state.state import State
from dqlab.state.store import Store
from dqlab.state.windows import Width
from dqlab.tables.files import Chunk
from dqlab.tables.frames import to_table
from dqlab.tables.schema import Schema
from dqlab.tables.table import Table


def settled(head: Any, **options: Any) -> Options:
    """DataQuality's options, checked against some rows and with the time, window and zone chosen by them."""
    return Options().changed(options).settled(Store(Base(*to_table(head))))


@dataclass(frozen=True)
class Summary:
    """All that outlives some rows. The summaries are named as in a saved state."""

    options: Options
    schema: Schema = field(default_factory=Schema)
    named: dict[tuple[str, Columns], Any] = field(default_factory=dict)
    times: TimeSample = field(default_factory=TimeSample)
    losses: Losses = field(default_factory=Losses)
    widening: bool = False

    def by_need(self, width: Width | None = None) -> dict[Need, Any]:
        """On windows of `width`, which is no narrower than its own."""
        needs = {(n.scanner.name, n.columns): n for n in lasting_needs(self.schema, self.options)}
        found = {need: self.named[name] for name, need in needs.items() if name in self.named}
        layout = self.options.layout
        if layout and width and width != layout.width:
            return windowing.widened(found, layout, replace(layout, width=width))
        return found

    def width(self) -> Width | None:
        """What the windows come to in the end."""
        own = self.options.layout and self.options.layout.width
        return _widest([own, self.times.suitable_width()]) if own and self.widening else own

    def state(self) -> State:
        options, rows = _with_width(self.options, self.width()), self.schema.rows
        with np.errstate(all="ignore"):
            found = self.by_need(self.width())
            if options.layout and options.layout.time is None:
                found = windowing.in_ranges(found, options.layout, blocks.range_size(rows))
        store = Store.without_rows(self.schema, {need: (held,) for need, held in found.items()})
        state = State(store, options, turnover=rows, version=int(rows > 0), losses=self.losses)
        return state.within_limits(revive)

    def quality(self) -> DataQuality:
        return DataQuality._of(self.state())


@np.errstate(all="ignore")
def merged(summaries: Sequence[Summary]) -> Summary:
    """In the order of their rows. All were made with the same settled options."""
    schema, times, losses = Schema(), TimeSample(), Losses()
    for summary in summaries:
        schema.check_accepts(summary.schema, "a later part")
        losses = losses.merge(summary.losses, schema.rows)
        schema, times = schema.merge(summary.schema), times.merge(summary.times)
    filled = [summary for summary in summaries if summary.schema.rows]
    options, widening = (filled or summaries)[0].options, summaries[0].widening
    if (layout := options.layout) is None:
        return Summary(options, schema, {}, times, losses, widening)
    widths = [summary.options.layout and summary.options.layout.width for summary in filled]
    width = _widest([*widths, Width.for_span(times.span())]) if widening and layout.width else layout.width
    options, sides = _with_width(options, width), [(s.schema, s.by_need(width)) for s in filled]
    found = {}
    for need in lasting_needs(schema, options) if sides else ():
        pieces = [[held[need]] if need in held else _before(need, own) for own, held in sides]
        if all(pieces):
            found[need] = need.merge([piece for [piece] in pieces])  # type: ignore[misc,union-attr]
    if layout.time is None and len(sides) > 1:
        found = windowing.in_ranges(found, layout, windowing.range_step(schema.rows))
    times.check_count(options.layout or layout)
    return Summary(options, schema, _named(found), times, losses, widening)


class Summariser:
    """Rows are summarised in blocks of a fixed size, so the result does not depend on the batches' sizes."""

    def __init__(self, options: Options | None = None, *, widening: bool = False) -> None:
        """Options that are not settled yet are settled by the first block."""
        self._options = options or Options()
        self._widening = widening and self._options.window == AUTO
        self._blocks, self._schema = Blocks(), Schema()
        self._piles: dict[Need, Pile] = {}
        self._times, self._losses, self._added = TimeSample(), Losses(), 0
        self._progress = 1.0

    def add(self, data: Any) -> None:
        """An Arrow batch or table, or a pandas frame."""
        self._added += len(data)
        for block in self._blocks.add(data):
            self._scan(*block)

    def add_chunk(self, chunk: Chunk, name: str, size: int | None = None) -> None:
        """`size` is that of the whole input in bytes, if this part is all of it."""
        self._losses = self._losses.merge(losses_of(chunk, name), self._added)
        self._progress = min(chunk.bytes_read / size, 1) if size and chunk.bytes_read else 1.0
        self.add(chunk.batch)

    def summary(self) -> Summary:
        for block in self._blocks.rest():
            self._scan(*block)
        named = _named(self._totals())
        return Summary(self._options, self._schema, named, self._times, self._losses, self._widening)

    def quality(self) -> DataQuality:
        return self.summary().quality()

    @np.errstate(all="ignore")
    def _totals(self) -> dict[Need, Any]:
        return {need: pile.total() for need, pile in self._piles.items()}

    @np.errstate(all="ignore")
    def _scan(self, table: Table, added: Schema) -> None:
        before = self._schema
        before.check_accepts(added, "a later batch")
        self._schema = schema = before.merge(added)
        if self._options.layout is None:
            self._options = self._options.settled(Store(Base(table, added)))
        if not table.length or (layout := self._options.layout) is None:
            return
        table = (
            self._by_rows(table, layout, before.rows) if layout.time is None else self._by_time(table, layout)
        )
        piles = {}
        for need in lasting_needs(schema, self._options):
            if need in self._piles:
                piles[need] = self._piles[need]
            elif (pieces := _before(need, before)) is not None:
                piles[need] = Pile(need, pieces)
        self._piles = piles
        for need, piece in scan_together(table, [n for n in piles if not piles[n].is_outgrown]).items():
            piles[need].add(piece)

    def _by_rows(self, table: Table, layout: Layout, before: int) -> Table:
        step = windowing.range_step(before + table.length)
        if before and step != windowing.range_step(before):
            self._restart(windowing.in_ranges(self._totals(), layout, step))
        return table.cut(np.union1d(0, np.arange(-before % step, table.length, step)))

    def _by_time(self, table: Table, layout: Layout) -> Table:
        self._times = times = self._times.merge(TimeSample.of(layout.instants(table)))
        if not self._widening:
            times.check_count(layout)
            return table
        span = times.span()
        if self._schema.rows >= _BLOCKS_TO_PROJECT * table.length and self._progress < 1:
            # Widening early spares the memory of windows that would not last. It counts half the growth to come.
            span += int((span - times.span(0.5)) * (1 / self._progress - 1))
        if (width := _widest([layout.width, Width.for_span(span)])) != layout.width:
            totals, self._piles = self._totals(), {}
            self._options = _with_width(self._options, width)
            self._restart(windowing.widened(totals, layout, replace(layout, width=width)))
        return table

    def _restart(self, totals: dict[Need, Any]) -> None:
        self._piles = {need: Pile(need, [total]) for need, total in totals.items()}


_BLOCKS_TO_PROJECT = 4


def _before(need: Need, schema: Schema) -> list[Any] | None:
    """What stands for rows that were not scanned for a need; None if it is too late for it."""
    blank, family = need.scanner.blank, need.scanner.family
    if not schema.rows:
        return []
    if blank and not all(schema.has_values(key, family) for key in need.columns):
        return [blank(schema.rows)]
    return None


def _named(summaries: dict[Need, Any]) -> dict[tuple[str, Columns], Any]:
    return {(need.scanner.name, need.columns): summary for need, summary in summaries.items()}


def _widest(widths: Iterable[Width | None]) -> Width:
    return max(filter(None, widths), key=lambda width: width.shortest)


def _with_width(options: Options, width: Width | None) -> Options:
    return replace(options, layout=replace(options.layout, width=width)) if options.layout else options
