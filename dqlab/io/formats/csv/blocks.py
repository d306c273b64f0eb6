"""The body of a CSV table as blocks of rows of data: no empty rows, repeated headers, notes or next table.

Bytes are searched for the few rows that may be such, and only those are cut into cells.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product, takewhile

import numpy as np

from dqlab.common import display
from dqlab.io import limits
from dqlab.io.formats.csv.dialect import Dialect, one_of, unclosed
from dqlab.io.formats.csv.layout import CsvLayout
from dqlab.io.layout.footer import Footer
from dqlab.io.layout.rows import Row
from dqlab.io.layout.tables import ROWS_BELOW
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.sources.decoding import DecodedText, line_ends

# Titles between two tables and notes below one take up to so many rows.
_MOST_PROSE = 40
# The last rows of a piece of text wait for the next piece, as what they are depends on what follows.
_HELD_ROWS, _HELD_BYTES = _MOST_PROSE + ROWS_BELOW, 16 << 20
# A block with more gaps than this is not made of tables: that is how its rows are written.
_MOST_GAPS, _MOST_SUSPECTS = 5000, 50


@dataclass(frozen=True)
class Block:
    """Rows in RFC 4180, the `lines` of the file in which they start, and the places of their `quotes`.

    If another table follows the last block, `next_header` has the line and the text of its header.
    """

    data: bytes
    quotes: np.ndarray
    lines: np.ndarray
    skipped: tuple[Skipped, ...]
    is_last: bool
    next_header: tuple[int, str] | None
    ends_in_totals: bool
    bytes_read: int

    def split(self, rows: int) -> tuple["Block", "Block"]:
        """The first so many rows, and the rest."""
        ends = line_ends(self.data)
        cut = int(ends[np.searchsorted(self.quotes, ends) % 2 == 0][rows - 1]) + 1
        above, below = np.split(self.quotes, [np.searchsorted(self.quotes, cut)])
        first = Block(
            self.data[:cut], above, self.lines[:rows], self.skipped, False, self.next_header, False, 0
        )
        return first, replace(
            self, data=self.data[cut:], quotes=below - cut, lines=self.lines[rows:], skipped=()
        )


def blocks(text: DecodedText, layout: CsvLayout) -> Iterator[Block]:
    """Leaves the text at the titles of the next table."""
    dialect = layout.dialect
    for _ in text.pieces():
        quotes = dialect.quotes_in(text.data, text.line, text.is_all)
        bounds, lines = _row_starts(text, quotes)
        rows = _Rows(text.data, bounds, lines, layout, text.is_all)
        is_last = text.is_all or rows.next_header is not None
        if not (rows.count or is_last):
            continue
        line, lines = text.line, lines[: rows.count + 1]
        data = text.take(int(bounds[rows.count]), int(lines[-1]) - line)
        quotes, lines = quotes[quotes < len(data)], lines[:-1]
        by_reason: dict[str, list[int]] = {}
        if gone := sorted(at for at in rows.reasons if at < rows.count):
            for at in gone:
                by_reason.setdefault(rows.reasons[at], []).append(int(lines[at]))
            kept = zip([0, *(at + 1 for at in gone)], [*gone, rows.count], strict=True)
            data = b"".join(data[bounds[start] : bounds[stop]] for start, stop in kept)
            quotes, lines = dialect.quotes_in(data, line), np.delete(lines, gone)
        if (plain := dialect.as_rfc(data, quotes)) is not data:
            quotes = Dialect(dialect.separator).quotes_in(plain, line)
        skipped = tuple(Skipped.lines(found, reason) for reason, found in by_reason.items() if reason)
        yield Block(
            plain, quotes, lines, skipped, is_last, rows.next_header, rows.ends_in_totals, text.tell()
        )
        if is_last:
            return


def _row_starts(text: DecodedText, quotes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The byte and the line at which each whole row starts, and at which the last has ended."""
    size, ends = len(text.data), line_ends(text.data)
    # A CR at the very end may be half of a CRLF.
    bounds = np.append(0, ends[: np.searchsorted(ends, size - 1)] + 1)
    lines = np.arange(text.line, text.line + len(bounds))
    if len(quotes):
        is_outside = np.searchsorted(quotes, bounds) % 2 == 0
        bounds, lines = bounds[is_outside], lines[is_outside]
    if size > limits.ROW_BYTES and (is_long := np.diff(bounds, append=size) > limits.ROW_BYTES).any():
        if len(quotes) % 2 and is_long.argmax() == len(bounds) - 1:
            line = text.line + int(np.searchsorted(ends, quotes[-1]))
            raise unclosed(line, f"within {limits.ROW_BYTES >> 20} MB, the limit")
        raise limits.too_long(f"the row in line {lines[is_long.argmax()]}")
    if text.is_all and size:
        return np.append(bounds, size), np.append(lines, text.line + len(ends))
    return bounds, lines


class _Rows:
    """What the rows of a piece of text are. Row `at` is `data[bounds[at] : bounds[at + 1]]`.

    The first `count` rows are settled, and those among them that are not data have `reasons`; empty lines
    at the end of a table have "". The table ends there if there is a `next_header`, or nothing follows.
    """

    def __init__(
        self, data: bytes, bounds: np.ndarray, lines: np.ndarray, layout: CsvLayout, is_all: bool
    ) -> None:
        self._data, self._bounds, self._layout, self._size = data, bounds, layout, len(bounds) - 1
        self._codes, self._rows = np.frombuffer(data, np.uint8), dict[int, Row]()
        self._separator, self._table = layout.dialect.separator, layout.table
        self._firsts = self._codes.take(bounds[:-1])
        self._empty = self._empty_rows()
        self.next_header: tuple[int, str] | None = None
        self.reasons: dict[int, str] = {}
        self.count = self._size if is_all else self._settled()
        self.ends_in_totals = False
        if layout.dialect.has_comments:
            self.reasons = dict.fromkeys(self._starting_with(b"# ").tolist(), "a comment")
        if layout.width > 1 and not layout.is_stated:
            self._find_headers(lines)
        end = self._find_footer() if is_all or self.next_header else self.count
        # An empty line is the only way that a spreadsheet writes a missing value in a table of one column.
        for at in takewhile(lambda at: at < self.count, self._empty):
            if at >= end or at in self.reasons:
                self.reasons[at] = SkipKind.BLANK if self._text(at).strip() else ""
            elif layout.width > 1:
                self.reasons[at] = SkipKind.EMPTY if self._text(at).strip() else SkipKind.BLANK

    def _row(self, at: int) -> Row:
        if at not in self._rows:
            cells = next(self._layout.dialect.records(self._text(at).decode())).values
            is_set_off = at - 1 in self._empty and at - 1 - self._layout.spacing in self._empty
            self._rows[at] = Row(cells, is_set_off)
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
            if count == _MOST_PROSE or self._layout.width == 1 or not self._row(other).is_single:
                return other + 1
        return 0

    def _find_headers(self, lines: np.ndarray) -> None:
        """Leaves out each repeat of the header, and stops at the header of another table."""
        table, line = self._table, self._layout.next_line
        known = [int(np.searchsorted(lines, line))] if line is not None and line >= lines[0] else []
        for at in sorted({*self._starting_like_the_header(), *self._worded_below_gaps(), *known}):
            if at >= self.count or at in self.reasons or at in self._empty:
                continue
            if not (row := self._row(at)).filled or (row.is_single and at not in known):
                continue
            if table.starts_again(row):
                self._leave_out_header(at)
            elif at in known or (not row.has_values and self._is_another_header(at)):
                self.count = self._titles_above(at, last=next(self._above(at), -1))
                self.next_header = int(lines[at]), str(row)
                return

    def _leave_out_header(self, at: int) -> None:
        rest = takewhile(lambda other: self._table.has_in_header(self._row(other)), self._below(at))
        for other in (at, *islice(rest, len(self._table.header) - 1)):
            self.reasons[other] = "the header again"
            self.count = max(self.count, other + 1)
        for other in range(self._titles_above(at, last=at), at):
            is_empty = other in self._empty
            self.reasons[other] = (
                SkipKind.BLANK if is_empty else self._quoted("a title above the header", other)
            )

    def _is_another_header(self, at: int) -> bool:
        titles = [self._row(other) for other in range(self._gap_above(at), at) if other not in self._empty]
        below = [self._row(other) for other in islice(self._below(at), ROWS_BELOW)]
        return self._table.is_ended_by(self._row(at), titles, below)

    def _titles_above(self, at: int, last: int) -> int:
        """Lone cells that follow on from the data, and could be records, stay data. `last` heads a table."""
        for start in range(self._gap_above(at), at):
            if start in self._empty or self._table.is_title(self._row(start), start == last):
                return start
        return at

    def _starting_like_the_header(self) -> Iterator[int]:
        if not self._table.header:
            return
        header, starts = self._table.header[0], self._bounds
        first, quotes = (
            header.filled[0],
            ("", '"', "'") if self._layout.dialect.has_single_quotes else ("", '"'),
        )
        name = header[first].replace('"', '""')
        for mark, empty, quote in product(("", "\ufeff"), ("", '""') if first else ("",), quotes):
            text = f"{mark}{(empty + self._separator) * first}{quote}{name}{quote}".encode()
            if len(rows := self._starting_with(text)):
                after = self._codes.take(starts[rows] + len(text), mode="clip")
                yield from rows[one_of(f"{self._separator} ")[after]].tolist()

    def _worded_below_gaps(self) -> Iterator[int]:
        """A row with a number for a cell is data. That clears most at little cost."""
        edges, bounds = self._layout.dialect.edges, self._bounds
        number = rf'(?<![^{edges}])[ "-]*(?!(19|20)\d\d\b(?![-/.]))\d[\d.:/ -]*"?[{edges}]'
        search = re.compile(number.encode()).search
        worded = (at for at in self._below_gaps() if not search(self._data, bounds[at], bounds[at + 1]))
        return islice(worded, _MOST_SUSPECTS)

    def _below_gaps(self) -> list[int]:
        """The rows below an empty row or a lone cell, which ends in separators."""
        codes, lasts = self._codes, self._bounds[1 : self.count + 1] - 1
        lasts -= codes.take(lasts) == 10
        lasts -= codes.take(lasts) == 13
        padded = np.flatnonzero(codes.take(lasts) == ord(self._separator))
        for back in range(1, min(self._layout.width - 1, 12)) if len(padded) else ():
            padded = padded[codes.take(lasts[padded] - back, mode="clip") == ord(self._separator)]
        empty, is_below = np.fromiter(self._empty, np.intp), np.zeros(self._size + 2, bool)
        # The row after an empty one may be a title that has no separators.
        is_below[empty + 1] = is_below[empty + 2] = is_below[padded + 1] = True
        is_below[empty] = False
        return np.flatnonzero(is_below[: self.count])[:_MOST_GAPS].tolist()

    def _starting_with(self, text: bytes) -> np.ndarray:
        rows = np.flatnonzero(self._firsts[: self.count] == text[0])
        for offset, code in enumerate(text[1:], 1) if len(rows) else ():
            rows = rows[self._codes.take(self._bounds[rows] + offset, mode="clip") == code]
        return rows

    def _find_footer(self) -> int:
        """Gives the row after the last that is data."""
        last = list(islice(self._above(self.count), _MOST_PROSE + 1))
        end = last[0] + 1 if last else 0
        if self._layout.width == 1:
            return end
        rows = []
        for at in takewhile(lambda at: at not in self.reasons and self._row(at).filled, last):
            rows.append(self._row(at))
            if len(self._row(at).filled) > 2:
                break
        footer = Footer(self._table.body)
        notes = footer.count_notes(rows[::-1])
        for at in last[:notes]:
            self.reasons[at], end = self._quoted("a note below the table", at), next(self._above(at), -1) + 1
        self.ends_in_totals = any(map(footer.may_be_totals, rows[notes : notes + 1]))
        return end

    def _quoted(self, what: str, at: int) -> str:
        return f"{what}, {display.quoted(str(self._row(at)))}"

    def _empty_rows(self) -> dict[int, None]:
        """Their positions, in order. A look at both ends of each row clears nearly all."""
        codes, bounds, separator = self._codes, self._bounds, self._separator
        is_blank = one_of(f'{separator} \t"\r\n\x1a')  # Old programs end a file with Ctrl-Z.
        rows = np.flatnonzero(is_blank.take(self._firsts))
        if not len(rows):
            return {}
        for step in range(1, 5):
            first, last = bounds[rows], bounds[rows + 1] - 1
            inward = np.minimum(first + step, last), np.maximum(last - step, first)
            rows = rows[is_blank[codes[inward[0]]] & is_blank[codes[inward[1]]]]
        empty = re.compile(rf'(?:[{re.escape(separator)} \t\r\n\x1a]++|"[ \t]*"(?!"))*+'.encode())
        return {at: None for at in rows.tolist() if empty.fullmatch(self._data, bounds[at], bounds[at + 1])}
