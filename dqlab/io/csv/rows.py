"""Rows with more or fewer cells than the table has."""

import re
from collections.abc import Iterator
from itertools import islice

from dqlab.common import display, errors
from dqlab.io.csv import layout as csv_layout
from dqlab.io.csv import records
from dqlab.io.csv.blocks import Block
from dqlab.io.csv.layout import CsvLayout
from dqlab.io.csv.shapes import Row


def _rows(block: Block, layout: CsvLayout) -> Iterator[tuple[records.Record, str]]:
    text = block.data.decode()
    for record in records.records(text, layout.separator):
        if record.start < len(text):
            yield record, text[record.start : record.end]


def _place(row: str, block: Block) -> str:
    """pyarrow counts rows, and an editor counts lines."""
    loose = " *".join(map(re.escape, islice(row.rstrip("\r\n").replace(" ", ""), 200)))
    whole = r" *(?![^\r\n])" if len(row) < 200 else ""
    text = block.original.decode()
    exact = re.search(rf"(?<![^\r\n]){re.escape(row.rstrip(chr(10) + chr(13)))}(?![^\r\n])", text)
    found = exact or re.search(rf"(?<![^\r\n]) *{loose}{whole}", text)
    return f"line {block.line + csv_layout.lines_in(text, found.start() if found else 0)}"


def evened(block: Block, layout: CsvLayout) -> bytes:
    """Rows may differ in the empty cells at their end, as far as the layout allows, and in nothing else."""
    rows, named = [], max(layout.names.keys() - layout.unnamed) + 1
    lengths = set[int]()
    for record, row in _rows(block, layout):
        found = record.cells
        is_cut = block.is_last and len(found) < named and not row.endswith(("\n", "\r"))
        if not _fits(found, named, layout) or (is_cut and len(found) not in lengths):
            advice = (
                "The file ends there, so it may be cut short. Copy it again, or complete the row."
                if is_cut
                else "Complete short rows, put quotes around values that contain the separator, and delete "
                "notes. The skip_rows option passes over titles."
            )
            raise errors.BadValue(
                f"{_place(row, block)} has {display.count(len(found), 'cell')} where the table has "
                f"{layout.width}: {display.quoted(row.rstrip(chr(10) + chr(13)))}. {advice}"
            )
        lengths.add(len(found))
        rows.append(layout.separator.join((found + [""] * layout.width)[: layout.width]) + "\n")
    return "".join(rows).encode()


def _fits(cells: list[str], named: int, layout: CsvLayout) -> bool:
    if len(cells) >= named:
        # A separator that lacks its quotes adds an empty cell only where the last column may be empty.
        is_allowed = len(cells) <= layout.widest or layout.table.body.is_full(layout.width - 1)
        return is_allowed and not any(map(records.unquoted, cells[layout.width :]))
    # A row that lacks a cell in its middle may have words where values belong.
    row = Row(list(map(records.unquoted, cells)))
    return len(cells) >= layout.fewest and not layout.table.body.named_by(row)


def no_name(at: int, block: Block, layout: CsvLayout) -> errors.BadValue:
    filled = (row for record, row in _rows(block, layout) if "".join(record.cells[at : at + 1]).strip('" '))
    return errors.BadValue(
        f"column {at + 1} has values but no name in line {layout.first_line}; the first is in "
        f"{_place(next(filled, ''), block)}. If a title was taken for the header, set the skip_rows option. "
        f"Otherwise name the column, or put quotes around values that contain {layout.separator!r}."
    )
