"""Takes a CSV text up to the first row of data in the table that is asked for."""

import contextlib
from dataclasses import replace

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.csv import layout as csv_layout
from dqlab.io.csv import records
from dqlab.io.csv.blocks import blocks, quotes_in
from dqlab.io.csv.layout import CsvLayout
from dqlab.io.decoding import DecodedText, count_lines
from dqlab.io.options import ReadOptions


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
