"""The rows of a block that are not data: empty rows, repeated headers, notes, and the next table."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from dqlab import display
from dqlab.tables.files import csv_records, csv_tables
from dqlab.tables.files.csv_layout import Layout
from dqlab.tables.files.csv_shapes import Row
from dqlab.tables.files.csv_tables import Gap, Table
from dqlab.tables.files.parts import BLANK, EMPTY

# Titles between two tables and notes below one take up to so many rows.
_MOST_PROSE = 40
# The last rows of a piece of text wait for the next piece, as what they are depends on what follows.
_HELD_ROWS, _HELD_BYTES = _MOST_PROSE + csv_tables.ROWS_BELOW, 16 << 20
_BOM = b"\xef\xbb\xbf"


def one_of(characters: str) -> np.ndarray:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table


class Breaks:
    """Row `at` is `data[bounds[at] : bounds[at + 1]]`. The header of the next table may be `known`.

    The first `count` rows are settled, and those among them that are not data have `reasons`; empty lines
    at the end of a table have "". The table ends there if there is a `next_header`, or nothing follows.
    """

    def __init__(
        self, data: bytes, bounds: np.ndarray, layout: Layout, is_all: bool, known: int | None
    ) -> None:
        self._data, self._bounds, self._layout, self._size = data, bounds, layout, len(bounds) - 1
        self._codes, self._rows = np.frombuffer(data, np.uint8), dict[int, Row]()
        self._empty = self._empty_rows()
        self.next_header: int | None = None
        self.reasons: dict[int, str] = {}
        self.count = self._size if is_all else self._settled()
        table = layout.table if layout.width > 1 else None
        if table:
            self._find_headers(table, known)
        end = self.count
        if is_all or self.next_header is not None:
            end = self._find_notes(table)
        # An empty line is the only way that a spreadsheet writes a missing value in a table of one column.
        for at in takewhile(lambda at: at < self.count, self._empty):
            if at >= end or at in self.reasons:
                self.reasons[at] = BLANK if self._text(at).strip() else ""
            elif layout.width > 1:
                self.reasons[at] = EMPTY if self._text(at).strip() else BLANK

    def row(self, at: int) -> Row:
        if at not in self._rows:
            separator = self._layout.separator
            is_aligned = self._layout.is_spaced and separator == " "
            cells = next(csv_records.records(self._text(at).decode(), separator, 0, is_aligned)).cells
            self._rows[at] = Row(list(map(csv_records.unquoted, cells)), at - 1 in self._empty)
        return self._rows[at]

    def _text(self, at: int) -> bytes:
        return self._data[self._bounds[at] : self._bounds[at + 1]]

    def _above(self, at: int) -> Iterator[int]:
        return (other for other in range(at - 1, -1, -1) if other not in self._empty)

    def _below(self, at: int) -> Iterator[int]:
        return (other for other in range(at + 1, self._size) if other not in self._empty)

    def _settled(self) -> int:
        """Rows are held back along with the empty rows and titles above them."""
        held = list(islice(self._above(self._size), _HELD_ROWS))
        count = self._gap_above(held[-1]) if len(held) == _HELD_ROWS else 0
        return count if len(self._data) - self._bounds[count] <= _HELD_BYTES else self._size

    def _gap_above(self, at: int) -> int:
        """Where the empty rows and lone cells above this row start."""
        for count, other in enumerate(self._above(at)):
            if count == _MOST_PROSE or self._layout.width == 1 or not self.row(other).is_single:
                return other + 1
        return 0

    def _find_headers(self, table: Table, known: int | None) -> None:
        for at in self._suspects(table, known):
            if (
                at in self.reasons
                or at in self._empty
                or not self.row(at).filled
                or (at != known and self.row(at).is_single)
            ):
                continue
            row = self.row(at)
            if table.starts_again(row):
                rest = takewhile(lambda other: table.has_in_header(self.row(other)), self._below(at))
                for other in (at, *islice(rest, len(table.header) - 1)):
                    self.reasons[other] = "the header again"
                    self.count = max(self.count, other + 1)
                start = self._titles_above(table, at)
                titles = {
                    o: self._quoted("a title above the header", o)
                    for o in range(start, at)
                    if o not in self._empty
                }
                self.reasons |= dict.fromkeys(range(start, at), BLANK) | titles
            elif at == known or (not row.has_values and self._is_another_header(table, at)):
                self.count, self.next_header = self._titles_above(table, at), at
                return

    def _is_another_header(self, table: Table, at: int) -> bool:
        gap = range(self._gap_above(at), at)
        titles = [self.row(other) for other in gap if other not in self._empty]
        below = [self.row(other) for other in islice(self._below(at), csv_tables.ROWS_BELOW)]
        return table.is_ended_by(self.row(at), Gap(len(titles) < len(gap), titles), below)

    def _titles_above(self, table: Table, at: int) -> int:
        """A lone cell that follows on from the data, and could be a record, stays one."""
        start = self._gap_above(at)
        while start < at and start not in self._empty and not table.is_title(self.row(start)):
            start += 1
        return start

    def _suspects(self, table: Table, known: int | None) -> list[int]:
        """Rows that start like the header, or stand below an empty row or a lone cell, by their bytes."""
        starts, layout = self._bounds[: self.count], self._layout
        found = [np.array([*self._empty, *([] if known is None else [known - 1])], np.intp) + 1]
        if table.header:
            name = (table.header[0][0] or layout.separator).partition('"')[0].encode()
            for lead in (b"", b'"', _BOM, _BOM + b'"') if name else ():
                found.append(self._having(starts, lead + name[:12], 1))
            found.append(self._having(starts, b'""', 1) if not table.header[0][0] else found[0])
        if layout.width > 2:
            lasts = self._bounds[1 : self.count + 1] - 1
            lasts = lasts - (self._codes[lasts] == 10)
            lasts = lasts - (self._codes[lasts] == 13)
            found.append(self._having(lasts, layout.separator.encode() * min(layout.width - 1, 12), -1) + 1)
        rows = np.unique(np.concatenate(found))
        # A row with a number for a cell is data, unless the header has one. That clears most at little cost.
        edge = re.escape(layout.separator)
        number = re.compile(
            rf'(?<![^{edge}\r\n])[ "-]*(?!(19|20)\d\d\b(?![-/.]))\d[\d.:/ -]*"?[{edge}\r\n]'.encode()
        )
        is_numbered = any(row.has_values for row in table.header)
        return [
            at
            for at in rows[rows < self.count].tolist()
            if is_numbered
            or at == known
            or not number.search(self._data, self._bounds[at], self._bounds[at + 1])
        ]

    def _having(self, places: np.ndarray, text: bytes, step: int) -> np.ndarray:
        """The positions of the places from which on, forwards or backwards, this text stands."""
        rows = np.flatnonzero(self._codes.take(places, mode="clip") == text[0])
        for offset, code in enumerate(text[1:] if len(rows) else b"", 1):
            rows = rows[self._codes.take(places[rows] + step * offset, mode="clip") == code]
        return rows

    def _find_notes(self, table: Table | None) -> int:
        """Gives the row after the last that is data."""
        last = list(islice(self._above(self.count), _MOST_PROSE + 1))
        end = last[0] + 1 if last else 0
        if table is None:
            return end
        last = list(takewhile(lambda at: at not in self.reasons and self.row(at).filled, last))
        tail = [self.row(at) for at in reversed(last)]
        for at, what in zip(last, table.footer(tail), strict=False):
            self.reasons[at], end = self._quoted(what, at), next(self._above(at), -1) + 1
        return end

    def _quoted(self, what: str, at: int) -> str:
        return f"{what}, {display.quoted(str(self.row(at)))}"

    def _empty_rows(self) -> dict[int, None]:
        """Their positions, in order. A look at both ends of each row clears nearly all."""
        codes, bounds, separator = self._codes, self._bounds, self._layout.separator
        is_blank = one_of(f'{separator} \t"\r\n')
        rows = np.flatnonzero(is_blank.take(codes.take(bounds[:-1])))
        for step in range(1, 5):
            first, last = bounds[rows], bounds[rows + 1] - 1
            inward = np.minimum(first + step, last), np.maximum(last - step, first)
            rows = rows[is_blank[codes[inward[0]]] & is_blank[codes[inward[1]]]]
        empty = re.compile(rf'(?:[{re.escape(separator)} \t\r\n]++|"[ \t]*"(?!"))*+'.encode())
        return {at: None for at in rows.tolist() if empty.fullmatch(self._data, bounds[at], bounds[at + 1])}
