"""CSV and TSV: the head, and then block by block."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables.files import cells, csv_layout, csv_records, limits
from dqlab.tables.files.csv_blocks import Block, blocks, quotes_in
from dqlab.tables.files.csv_layout import Layout
from dqlab.tables.files.csv_parser import Parser
from dqlab.tables.files.csv_tables import is_totals
from dqlab.tables.files.decoding import Text, count_lines, line_ends
from dqlab.tables.files.options import Options
from dqlab.tables.files.parts import ASKED, Skipped
from dqlab.tables.files.plan import Raw, Request, keys_of
from dqlab.tables.files.stored import Stored

_CHOOSE = "Choose one with the table_number option, from 1. With header=True, all is read as one table."
# A column that pyarrow failed on is read as text for so many blocks, before it is tried again.
_PATIENCE = 16


def read(file: Stored, request: Request) -> Iterator[Raw]:
    with file.stream() as stream:
        yield from read_text(Text(stream, request.options.encoding, request.block), request)


def skip_lines(text: Text, count: int | None) -> tuple[Skipped, ...]:
    for _ in text.pieces() if count else ():
        ends = line_ends(text.data if text.is_all else text.data[:-1] + b" ")[
            : int(count or 0) + 1 - text.line
        ]
        text.take(ends[-1] + 1 if len(ends) else 0)
        if text.line > int(count or 0):
            return (Skipped("line 1" if count == 1 else f"lines 1 to {count}", ASKED, count or 0),)
        if len(text.data) > limits.ROW_BYTES:
            raise limits.too_long(f"line {text.line}")
    if count:
        raise errors.BadValue(f"it has fewer than the {count} lines that skip_rows passes over.")
    return ()


def read_text(text: Text, request: Request) -> Iterator[Raw]:
    yield from read_table(text, find_table(text, request.options), request)


def find_table(text: Text, options: Options) -> Layout:
    """Takes the text up to the first row of data in the table that is asked for."""
    skipped, wanted, passed = skip_lines(text, options.skip_rows), options.table_number or 1, 0
    while True:
        layout = _layout(text, options)
        if sides := layout.side_by_side:
            if options.table_number is None:
                raise _side_by_side(layout)
            if wanted - passed <= len(sides):
                _keep_columns(text, layout, side := sides[wanted - passed - 1])
                layout, passed = replace(_layout(text, options), first_column=side.start), wanted - 1
        _take_header(text, layout)
        if passed + 1 == wanted:
            return replace(layout, skipped=skipped + layout.skipped)
        passed += len(sides) or 1
        if not [block for block in blocks(text, layout) if block.next_header]:
            raise errors.BadValue(f"it has {display.count(passed, 'table')}, and table_number is {wanted}.")
        options = replace(options, skip_rows=None)


def read_table(text: Text, layout: Layout, request: Request) -> Iterator[Raw]:
    keys = dict(zip(layout.names, keys_of(list(layout.names.values())), strict=True))
    unnamed = {keys[at] for at in layout.unnamed}
    parser = Parser(
        layout, request if request.keys is None else request._replace(keys={*request.keys, *unnamed})
    )
    used = {keys[at] for at in layout.unnamed if layout.table and layout.table.body.counts[at]}
    skipped, notes, told = layout.skipped, list(layout.notes), {0}
    for number, block in enumerate(blocks(text, layout)):
        if block.next_header and request.options.table_number is None:
            raise _stacked(layout, *block.next_header)
        if number % _PATIENCE == 0:
            parser.failed.clear()
        batch = parser.parse(block)
        held = dict(zip((keys[at] for at in parser.wanted), batch.columns, strict=True))
        used |= {key for key in unnamed - used if _has_values(held[key])}
        shown = [at for at, key in enumerate(held) if key not in unnamed - used]
        for at in sorted(at for at in layout.unnamed - told if keys[at] in used):
            told.add(at)
            notes.append(
                f"column {at + 1} has values but no name, and is called {display.quoted(keys[at][0])}."
            )
        if (
            request.plan is None
            and block.is_last
            and shown
            and batch.num_rows
            and is_totals(batch[shown[0]][-1].as_py())
        ):
            notes.append("the last row looks like totals, and was read as data. If it is totals, delete it.")
        yield Raw(
            batch.select(shown) if unnamed else batch,
            skipped + block.skipped,
            text.tell(),
            block.is_last,
            names=[key[0] for key in keys.values() if key not in unnamed - used],
            notes=tuple(notes),
            separator=layout.separator,
            has_nulls=request.plan is not None,
            quoted=block.data if len(block.quotes) else b"",
            with_nulls=functools.partial(_as_text, parser, block, shown),
        )
        skipped, notes = (), []


def _as_text(parser: Parser, block: Block, shown: list[int], markers: Sequence[str]) -> pa.RecordBatch:
    return parser.as_text(block, markers).select(shown)


def _has_values(column: pa.Array) -> bool:
    if not cells.is_text(column.type):
        return column.null_count < len(column)
    return bool(pc.not_equal(pc.utf8_trim_whitespace(column), "").true_count)


def _stacked(layout: Layout, line: int, header: str) -> errors.BadValue:
    return errors.BadValue(
        f"it holds several tables: one starts in line {layout.first_line}, and the next in line {line}, with "
        f"{display.quoted(header)}. {_CHOOSE}"
    )


def _side_by_side(layout: Layout) -> errors.BadValue:
    places = display.listing([f"{side[0] + 1} to {side[-1] + 1}" for side in layout.side_by_side])
    return errors.BadValue(f"it holds several tables side by side, in columns {places}. {_CHOOSE}")


def _keep_columns(text: Text, layout: Layout, side: range) -> None:
    """Such files are made by hand, so all their text can be held."""
    while not text.is_all:
        text.extend()
    whole, mark = text.data.decode(), layout.separator
    lines = []
    for record in csv_records.records(whole, mark):
        kept = mark.join(record.cells[side.start : side.stop])
        # Line breaks in the other cells stay, so that lines keep their numbers.
        lost = csv_layout.lines_in(row := whole[record.start : record.end], len(row)) - csv_layout.lines_in(
            kept, len(kept)
        )
        lines.append((kept if kept.strip(f'{mark} "') else "") + "\n" * lost)
    text.data = "".join(lines).encode()


def _layout(text: Text, options: Options) -> Layout:
    for _ in text.pieces():
        if _has_endless_line(text.data):
            raise limits.too_long(f"line {text.line + count_lines(text.data)}")
        with contextlib.suppress(csv_records.TooShort):
            return csv_layout.detect(text.data.decode(), options, text.line, text.is_all)
        if len(text.data) > 4 * limits.ROW_BYTES:
            break
    raise limits.too_long(f"the row in line {text.line + count_lines(text.data)}")


def _take_header(text: Text, layout: Layout) -> None:
    start, end = layout.header_span
    head = text.data[: 4 * end].decode(errors="ignore")
    text.take(len(head[:start].encode()))
    header = text.take(len(head[start:end].encode()))
    if len(header) > limits.ROW_BYTES:
        raise limits.too_long(f"line {layout.first_line}")
    quotes_in(header, layout, layout.first_line, True)


def _has_endless_line(data: bytes) -> bool:
    return len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) > limits.ROW_BYTES
