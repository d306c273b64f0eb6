"""The summaries of a part of the data: how they merge, and become a State."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.common import errors
from dqlab.engines import windowing
from dqlab.engines.accumulator import packed, unpacked, weight
from dqlab.engines.base import range_size
from dqlab.engines.cache import SummaryCache
from dqlab.engines.read_errors import ReadErrors
from dqlab.engines.windowing import TimeSample
from dqlab.state.options import AUTO, Options
from dqlab.state.retention import lasting_needs
from dqlab.state.state import State
from dqlab.summaries.comoments import MOMENTS
from dqlab.summaries.request import Columns, Summaries, SummaryRequest
from dqlab.summaries.windows import Width
from dqlab.table.schema import Schema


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
                found = windowing.in_ranges(found, options.layout, range_size(rows))
            for need, cells in list(found.items()):
                if need.scanner.layout == options.layout and len(need.columns) == 2:
                    found[SummaryRequest(MOMENTS, need.columns)] = cells.total()
        store = SummaryCache.without_rows(self.schema, {need: (held,) for need, held in found.items()})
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
        found = windowing.in_ranges(found, layout, windowing.range_step(schema.rows))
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
