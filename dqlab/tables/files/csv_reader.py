"""CSV and TSV: the head, and then block by block."""

import functools
from collections.abc import Iterator

import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables.files import csv_layout, limits
from dqlab.tables.files.csv_blocks import blocks, quotes_in
from dqlab.tables.files.csv_layout import Layout
from dqlab.tables.files.csv_parser import Parser
from dqlab.tables.files.decoding import Text, count_lines, line_ends
from dqlab.tables.files.options import Options
from dqlab.tables.files.parts import ASKED, Skipped
from dqlab.tables.files.plan import Raw, Request
from dqlab.tables.files.stored import Stored

_TOTAL = r"(?i)^\s*(grand )?totals?:?\s*$"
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
    skipped = skip_lines(text, request.options.skip_rows)
    layout = _take_head(text, request.options)
    skipped += layout.titles
    notes = []
    if not layout.has_header and request.options.header is None:
        notes.append(
            f"line {layout.first_line} holds values, so it was read as data, and the columns are named "
            f"{display.listing(list(layout.names.values()), 2)}. If it is the header, set the header option."
        )
    parser = Parser(layout, request)
    for number, block in enumerate(blocks(text, layout)):
        if number % _PATIENCE == 0:
            parser.failed.clear()
        batch = parser.parse(block)
        if (
            request.plan is None
            and block.is_last
            and pc.match_substring_regex(batch[0][-1:], _TOTAL).true_count
        ):
            notes.append("the last row looks like totals, and was read as data. If it is totals, delete it.")
        yield Raw(
            batch,
            skipped + block.skipped,
            text.tell(),
            block.is_last,
            names=list(layout.names.values()),
            notes=tuple(notes),
            separator=layout.separator,
            has_nulls=request.plan is not None,
            quoted=block.data if len(block.quotes) else b"",
            with_nulls=functools.partial(parser.as_text, block),
        )
        skipped, notes = (), []


def _take_head(text: Text, options: Options) -> Layout:
    for _ in text.pieces():
        if _has_endless_line(text.data):
            raise limits.too_long(f"line {text.line + count_lines(text.data)}")
        head = text.data.decode()
        try:
            layout = csv_layout.detect(head, options, text.line, text.is_all)
        except csv_layout.TooShort:
            if len(text.data) > 2 * limits.ROW_BYTES:
                raise limits.too_long(f"the row in line {text.line + count_lines(text.data)}") from None
            continue
        break
    text.take(len(head[: layout.first.start].encode()))
    if layout.has_header:
        header = text.take(len(head[layout.first.start : layout.first.end].encode()))
        if len(header) > limits.ROW_BYTES:
            raise limits.too_long(f"line {layout.first_line}")
        quotes_in(header, layout, layout.first_line, True)
    return layout


def _has_endless_line(data: bytes) -> bool:
    return len(data) - max(data.rfind(b"\n"), data.rfind(b"\r")) > limits.ROW_BYTES
