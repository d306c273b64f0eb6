"""A CSV file as batches: up to the table that is asked for, and then block by block."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from dqlab.common import display, errors, parallel
from dqlab.io import limits
from dqlab.io.formats.csv.blocks import Block, blocks
from dqlab.io.formats.csv.dialect import Dialect
from dqlab.io.formats.csv.layout import CsvLayout, detect
from dqlab.io.formats.csv.parser import Parser, has_values
from dqlab.io.formats.csv.sniffing import TooShort
from dqlab.io.options import ReadOptions
from dqlab.io.sources.decoding import DecodedText, count_lines
from dqlab.io.sources.stored import Stored
from dqlab.io.types.plan import Raw, ReadRequest

# A column that pyarrow failed on is read as text for so many blocks, before it is tried again.
_PATIENCE = 16
# The first rows, from which types are guessed: enough to show the missing markers, and quick to infer from.
_GUESSED_CELLS, _FEWEST_GUESSED_ROWS = 20_000, 40


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.stream() as stream:
        text = DecodedText(stream, request.options.encoding, request.block)
        yield from read_table(text, find_table(text, request.options), request)


def find_table(text: DecodedText, options: ReadOptions, known: Dialect | None = None) -> CsvLayout:
    """Takes the text up to the first row of data."""
    skipped, wanted, passed = text.skip_lines(options.skip_rows or 0), options.table_number or 1, 0
    while True:
        layout = _layout(text, options, known)
        if (sides := layout.side_by_side) and options.table_number is None:
            places = display.listing([f"{side[0] + 1} to {side[-1] + 1}" for side in sides])
            raise _several_tables(f" side by side, in columns {places}")
        if wanted - passed <= len(sides):
            _keep_columns(text, layout.dialect, side := sides[wanted - passed - 1])
            layout, passed = replace(_layout(text, options, known), first_column=side.start), wanted - 1
        text.take(layout.body_start)
        if passed + 1 == wanted:
            return replace(layout, skipped=skipped + layout.skipped)
        passed += len(sides) or 1
        if not [block for block in blocks(text, layout) if block.next_header]:
            raise errors.BadValue(f"it has {display.count(passed, 'table')}, and table_number is {wanted}.")
        options = replace(options, skip_rows=None)


def read_table(text: DecodedText, layout: CsvLayout, request: ReadRequest) -> Iterator[Raw]:
    if request.keys is not None:
        request = request._replace(keys={*request.keys, *(layout.keys[at] for at in layout.unnamed)})
    # A column with no name is a trailing separator until it has a value.
    hidden, skipped, notes = set(layout.unnamed), layout.skipped, list(layout.notes)
    for parser, block, batch in _parsed(text, layout, request):
        for place, at in enumerate(parser.wanted):
            if at in hidden and (layout.table.body.counts[at] or has_values(batch[place])):
                hidden.remove(at)
                if at:  # Row labels are no news.
                    name = display.quoted(layout.names[at])
                    notes.append(f"column {at + 1} has values but no name, and is called {name}.")
        shown = [place for place, at in enumerate(parser.wanted) if at not in hidden]
        if block.ends_in_totals:
            notes.append("the last row looks like totals, and was read as data. If it is totals, delete it.")
        yield Raw(
            batch.select(shown) if hidden else batch,
            skipped + block.skipped,
            block.bytes_read,
            block.is_last,
            names=[name for at, name in layout.names.items() if at not in hidden],
            notes=tuple(notes),
            separator=layout.dialect.separator,
            has_nulls=request.plan is not None,
            quoted=block.data if len(block.quotes) else b"",
            with_nulls=functools.partial(_as_text, parser, block, shown),
            text_bytes=len(block.data),
            parsed=parser.guessed_in(batch),
        )
        skipped, notes = (), []


def _parsed(
    text: DecodedText, layout: CsvLayout, request: ReadRequest
) -> Iterator[tuple[Parser, Block, pa.RecordBatch]]:
    def parse(numbered: tuple[int, Block]) -> tuple[Parser, Block, pa.RecordBatch]:
        number, block = numbered
        if block.next_header and request.options.table_number is None:
            line, header = block.next_header
            raise _several_tables(
                f": one starts in line {layout.first_line}, and the next in line {line}, "
                f"with {display.quoted(header)}"
            )
        if number % _PATIENCE == 0:
            parser.failed.clear()
        return parser, block, parser.parse(block)

    parser, rest = Parser(layout, request), blocks(text, layout)
    if request.guess and request.guess.is_due:
        first, rows = next(rest), max(_FEWEST_GUESSED_ROWS, _GUESSED_CELLS // max(layout.width, 20))
        first, *more = first.split(rows) if len(first.lines) > 2 * rows else [first]
        yield parse((0, first))
        parser, rest = Parser(layout, request), itertools.chain(more, rest)
    # A stream keeps its other cores for what is done with the rows.
    threads = parallel.thread_count() if request.guess and not text.is_all else 1
    yield from parallel.in_order(parse, enumerate(rest), threads)


def _as_text(parser: Parser, block: Block, shown: list[int], markers: Sequence[str]) -> pa.RecordBatch:
    return parser.as_text(block, markers).select(shown)


def _several_tables(where: str) -> errors.BadValue:
    return errors.BadValue(
        f"it holds several tables{where}. Choose one with the table_number option, from 1. If they are one "
        "table, set the header option."
    )


def _keep_columns(text: DecodedText, dialect: Dialect, side: range) -> None:
    """Such files are made by hand, so all their text can be held."""
    while not text.is_all:
        text.extend()
    whole, lines = text.data.decode(), []
    for record in dialect.records(whole):
        kept = dialect.separator.join(record.cells[side.start : side.stop])
        # Line breaks in the other cells stay, so that lines keep their numbers.
        lost = count_lines(whole[record.start : record.end].encode()) - count_lines(kept.encode())
        lines.append((kept if kept.strip(f'{dialect.separator} "') else "") + "\n" * lost)
    text.data = "".join(lines).encode()


def _layout(text: DecodedText, options: ReadOptions, known: Dialect | None) -> CsvLayout:
    for _ in text.pieces():
        if len(text.data) - max(text.data.rfind(b"\n"), text.data.rfind(b"\r")) > limits.ROW_BYTES:
            raise limits.too_long(f"line {text.line + count_lines(text.data)}")
        with contextlib.suppress(TooShort):
            return detect(text, options, known)
        if len(text.data) > 4 * limits.ROW_BYTES:
            break
    raise limits.too_long(f"the row in line {text.line + count_lines(text.data)}")
