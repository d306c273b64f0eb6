"""CSV and TSV: the head, and then block by block."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io import cells, limits
from dqlab.io.formats.csv import layout as csv_layout
from dqlab.io.formats.csv import records
from dqlab.io.formats.csv.blocks import Block, blocks, quotes_in
from dqlab.io.formats.csv.layout import CsvLayout
from dqlab.io.formats.csv.parser import Parser
from dqlab.io.options import ReadOptions
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.sources.decoding import DecodedText, count_lines, line_ends
from dqlab.io.stored import Stored
from dqlab.io.types.plan import Raw, ReadRequest, keys_of

# A column that pyarrow failed on is read as text for so many blocks, before it is tried again.
_PATIENCE = 16


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.stream() as stream:
        text = DecodedText(stream, request.options.encoding, request.block)
        yield from read_table(text, find_table(text, request.options), request)


def skip_lines(text: DecodedText, count: int | None) -> tuple[Skipped, ...]:
    for _ in text.pieces() if count else ():
        ends = line_ends(text.data if text.is_all else text.data[:-1] + b" ")[
            : int(count or 0) + 1 - text.line
        ]
        text.take(ends[-1] + 1 if len(ends) else 0)
        if text.line > int(count or 0):
            place = "line 1" if count == 1 else f"lines 1 to {count}"
            return (Skipped(place, str(SkipKind.ASKED), count or 0, SkipKind.ASKED),)
        if len(text.data) > limits.ROW_BYTES:
            raise limits.too_long(f"line {text.line}")
    if count:
        raise errors.BadValue(f"it has fewer than the {count} lines that skip_rows passes over.")
    return ()


def find_table(text: DecodedText, options: ReadOptions) -> CsvLayout:
    """Takes the text up to the first row of data."""
    skipped, layout = skip_lines(text, options.skip_rows), seek(text, options)
    return replace(layout, skipped=skipped + layout.skipped)


def read_table(text: DecodedText, layout: CsvLayout, request: ReadRequest) -> Iterator[Raw]:
    keys = dict(zip(layout.names, keys_of(list(layout.names.values())), strict=True))
    if request.keys is not None:
        request = request._replace(keys={*request.keys, *(keys[at] for at in layout.unnamed)})
    # A column with no name is a trailing separator until it has a value.
    parser, hidden = Parser(layout, request), set(layout.unnamed)
    skipped, notes = layout.skipped, list(layout.notes)
    for number, block in enumerate(blocks(text, layout)):
        if block.next_header and request.options.table_number is None:
            line, header = block.next_header
            raise several_tables(
                f": one starts in line {layout.first_line}, and the next in line {line}, "
                f"with {display.quoted(header)}"
            )
        if number % _PATIENCE == 0:
            parser.failed.clear()
        batch = parser.parse(block)
        for place, at in enumerate(parser.wanted):
            if at in hidden and (layout.table.body.counts[at] or _has_values(batch[place])):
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
            text.tell(),
            block.is_last,
            names=[name for at, name in layout.names.items() if at not in hidden],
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


def seek(text: DecodedText, options: ReadOptions) -> CsvLayout:
    wanted, passed = options.table_number or 1, 0
    while True:
        layout = _layout(text, options)
        if (sides := layout.side_by_side) and options.table_number is None:
            places = display.listing([f"{side[0] + 1} to {side[-1] + 1}" for side in sides])
            raise several_tables(f" side by side, in columns {places}")
        if wanted - passed <= len(sides):
            _keep_columns(text, layout.separator, side := sides[wanted - passed - 1])
            layout, passed = replace(_layout(text, options), first_column=side.start), wanted - 1
        _take_header(text, layout)
        if passed + 1 == wanted:
            return layout
        passed += len(sides) or 1
        if not [block for block in blocks(text, layout) if block.next_header]:
            raise errors.BadValue(f"it has {display.count(passed, 'table')}, and table_number is {wanted}.")
        options = replace(options, skip_rows=None)


def several_tables(where: str) -> errors.BadValue:
    return errors.BadValue(
        f"it holds several tables{where}. Choose one with the table_number option, from 1. If they are one "
        "table, set the header option."
    )


def _keep_columns(text: DecodedText, separator: str, side: range) -> None:
    """Such files are made by hand, so all their text can be held."""
    while not text.is_all:
        text.extend()
    whole, lines = text.data.decode(), []
    for record in records.records(whole, separator):
        kept = separator.join(record.cells[side.start : side.stop])
        # Line breaks in the other cells stay, so that lines keep their numbers.
        lost = count_lines(whole[record.start : record.end].encode()) - count_lines(kept.encode())
        lines.append((kept if kept.strip(f'{separator} "') else "") + "\n" * lost)
    text.data = "".join(lines).encode()


def _layout(text: DecodedText, options: ReadOptions) -> CsvLayout:
    for _ in text.pieces():
        if _has_endless_line(text.data):
            raise limits.too_long(f"line {text.line + count_lines(text.data)}")
        with contextlib.suppress(records.TooShort):
            return csv_layout.detect(text.data.decode(), options, text.line, text.is_all)
        if len(text.data) > 4 * limits.ROW_BYTES:
            break
    raise limits.too_long(f"the row in line {text.line + count_lines(text.data)}")


def _take_header(text: DecodedText, layout: CsvLayout) -> None:
    start, end = layout.header_span
    head = text.data[: 4 * end].decode(errors="ignore")
    text.take(len(head[:start].encode()))
    header = text.take(len(head[start:end].encode()))
    if len(header) > limits.ROW_BYTES:
        raise limits.too_long(f"line {layout.first_line}")
    quotes_in(header, layout, layout.first_line, True)


def _has_endless_line(data: bytes) -> bool:
    return len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) > limits.ROW_BYTES
