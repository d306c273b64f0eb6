"""The body of a CSV table as blocks of whole rows of data, with sound quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product, takewhile

import numpy as np

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.csv.footer import Footer
from dqlab.io.formats.csv import records
from dqlab.io.formats.csv.layout import CsvLayout
from dqlab.io.formats.csv.records import ESCAPED, QUOTED, with_doubled_quotes
from dqlab.io.layout import tables
from dqlab.io.layout.rows import Row
from dqlab.io.layout.tables import TableHead
from dqlab.io.parts import SkipKind, Skipped
from dqlab.io.sources.decoding import DecodedText, count_lines, line_ends


@dataclass(frozen=True)
class Block:
    """`original` has the lines as the file has them, from `line` on. `quotes` open and close values.

    If another table follows the last block, `next_header` has the line and the text of its header.
    """

    data: bytes
    quotes: np.ndarray
    original: bytes
    line: int
    skipped: tuple[Skipped, ...]
    is_last: bool
    next_header: tuple[int, str] | None
    ends_in_totals: bool


def blocks(text: DecodedText, layout: CsvLayout) -> Iterator[Block]:
    """Leaves the text at the titles of the next table."""
    for _ in text.pieces():
        line, ends = text.line, line_ends(text.data)
        quotes = quotes_in(text.data, layout, line, text.is_all)
        bounds = _bounds(text, ends, quotes)
        known = _row_in_line(layout.next_line, line, ends, bounds)
        breaks = Breaks(text.data, bounds, layout, text.is_all, known)
        is_last = text.is_all or breaks.next_header is not None
        if not (breaks.count or is_last):
            continue
        size = int(bounds[breaks.count])
        data = original = text.take(size, int(np.searchsorted(ends, size)))
        if gone := sorted(at for at in breaks.reasons if at < breaks.count):
            kept = zip([0, *(at + 1 for at in gone)], [*gone, breaks.count], strict=True)
            data = b"".join(original[bounds[start] : bounds[stop]] for start, stop in kept)
        quotes = quotes[quotes < size]
        if len(quotes) and (b'\\"' in data or (np.frombuffer(original, np.uint8)[quotes] != ord('"')).any()):
            data = _with_doubled_quotes(data, quotes_in(data, layout, line, True))
        if layout.is_spaced:
            data = _without_padding(data, layout.separator)
        quotes = quotes if data is original else quotes_in(data, layout, line, True)
        by_reason: dict[str, list[int]] = {}
        for at in gone:
            by_reason.setdefault(breaks.reasons[at], []).append(at)
        skipped = tuple(
            Skipped.lines((line + np.searchsorted(ends, bounds[rows])).tolist(), reason)
            for reason, rows in by_reason.items()
            if reason
        )
        following = None
        if (row := breaks.next_header) is not None:
            following = line + int(np.searchsorted(ends, bounds[row])), str(breaks.row(row))
        yield Block(data, quotes, original, line, skipped, is_last, following, breaks.ends_in_totals)
        if is_last:
            return


def _bounds(text: DecodedText, ends: np.ndarray, quotes: np.ndarray) -> np.ndarray:
    """Where each whole row starts, and where the last ends."""
    size = len(text.data)
    row_ends = ends[np.searchsorted(quotes, ends) % 2 == 0] if len(quotes) else ends
    # A CR at the very end may be half of a CRLF.
    bounds = np.append(0, row_ends[row_ends < size - 1] + 1)
    if size > limits.ROW_BYTES and (lengths := np.diff(bounds, append=size)).max() > limits.ROW_BYTES:
        at = int(np.argmax(lengths > limits.ROW_BYTES))
        if len(quotes) % 2 and at == len(bounds) - 1:
            raise _unclosed(
                text.data, quotes[-1], text.line, f"within {limits.ROW_BYTES >> 20} MB, the limit"
            )
        raise limits.too_long(f"the row in line {text.line + np.searchsorted(ends, bounds[at])}")
    return np.append(bounds, size) if text.is_all and size else bounds


def _row_in_line(line: int | None, first_line: int, ends: np.ndarray, bounds: np.ndarray) -> int | None:
    if line is None or not 0 <= line - first_line <= len(ends):
        return None
    return int(np.searchsorted(bounds, ends[line - first_line - 1] + 1)) if line > first_line else 0


def _with_doubled_quotes(data: bytes, quotes: np.ndarray) -> bytes:
    """pyarrow takes backslashes for escapes in all values or in none, and drops a value's first quote."""
    places, ends = quotes[::2].tolist(), (quotes[1::2] + 1).tolist()
    pieces, done = [], 0
    for start, end in zip(places, ends, strict=True):
        if data.find(b'"', start + 1, end - 1) >= 0:
            pieces += [data[done:start], with_doubled_quotes(data[start:end].decode()).encode()]
            done = end
    return b"".join([*pieces, data[done:]]) if pieces else data


def _without_padding(data: bytes, separator: str) -> bytes:
    if separator == " ":
        return re.sub(rf"({QUOTED})|(?<![^\r\n]) +| +(?=[ \r\n]|\Z)".encode(), rb"\1", data)
    return re.sub(rf"(^|[{re.escape(separator)}\r\n]) *({QUOTED})?".encode(), rb"\1\2", data)


def quotes_in(data: bytes, layout: CsvLayout, line: int, is_all: bool) -> np.ndarray:
    """pyarrow lets a quote that is never closed swallow the rows below it, without a word."""
    if b'"' not in data:
        return np.empty(0, np.intp)
    codes, is_edge = np.frombuffer(data, np.uint8), one_of(f'{layout.separator}\r\n"')
    quotes = np.flatnonzero(codes == ord('"'))
    # At either end of the data, the neighbour that is taken is the quote itself.
    neighbours = (codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip"))
    if all(is_edge.take(side).all() for side in neighbours) and not (is_all and len(quotes) % 2):
        return quotes
    # Some quotes are just characters, as in 5" disk, or something is wrong.
    edge, padding = rf"{re.escape(layout.separator)}\r\n", " *" if layout.is_spaced else ""
    # As in "Weird Al" Yankovic, which has no quotes around it.
    bare = rf'"[^{edge}"]++" [^{edge}"]*[^{edge}" ]'
    value = rf'(?<![^{edge}]){padding}(?:({QUOTED}|{ESCAPED}|{bare}) *(?![^{edge}])|")'
    is_cut = re.compile(rb'(?:[^"]++|"")*+\Z|(?:[^"\\]++|\\[\s\S])*+\\?\Z').match
    found = []
    for match in re.finditer(value.encode(), data):
        if match[1]:
            found += [match.start(1), match.end(1) - 1]
        elif not is_all and is_cut(data, match.end()):
            return np.array([*found, match.end() - 1], np.intp)
        else:
            raise _unclosed(data, match.start(), line, "at its end")
    return np.array(found, np.intp)


def _unclosed(data: bytes, position: int, line: int, where: str) -> errors.BadValue:
    return errors.BadValue(
        f"a quote opens a value in line {line + count_lines(data[:position])} and does not close {where}. "
        'Close it, and write a quote inside a quoted value twice (""). Or the file is cut short.'
    )


# Titles between two tables and notes below one take up to so many rows.
_MOST_PROSE = 40
# The last rows of a piece of text wait for the next piece, as what they are depends on what follows.
_HELD_ROWS, _HELD_BYTES = _MOST_PROSE + tables.ROWS_BELOW, 16 << 20
# A block with more gaps than this is not made of tables: that is how its rows are written.
_MOST_GAPS, _MOST_SUSPECTS = 5000, 50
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
        self, data: bytes, bounds: np.ndarray, layout: CsvLayout, is_all: bool, known: int | None
    ) -> None:
        self._data, self._bounds, self._layout, self._size = data, bounds, layout, len(bounds) - 1
        self._codes, self._rows = np.frombuffer(data, np.uint8), dict[int, Row]()
        self._empty = self._empty_rows()
        self.next_header: int | None = None
        self.reasons: dict[int, str] = {}
        self.count = self._size if is_all else self._settled()
        self.ends_in_totals = False
        if layout.width > 1 and not layout.is_stated:
            self._find_headers(layout.table, known)
        end = self.count
        if is_all or self.next_header is not None:
            end = self._find_footer()
        # An empty line is the only way that a spreadsheet writes a missing value in a table of one column.
        for at in takewhile(lambda at: at < self.count, self._empty):
            if at >= end or at in self.reasons:
                self.reasons[at] = SkipKind.BLANK if self._text(at).strip() else ""
            elif layout.width > 1:
                self.reasons[at] = SkipKind.EMPTY if self._text(at).strip() else SkipKind.BLANK

    def row(self, at: int) -> Row:
        if at not in self._rows:
            separator = self._layout.separator
            is_aligned = self._layout.is_spaced and separator == " "
            cells = next(records.records(self._text(at).decode(), separator, 0, is_aligned)).cells
            is_set_off = at - 1 in self._empty and at - 1 - self._layout.spacing in self._empty
            self._rows[at] = Row(list(map(records.unquoted, cells)), is_set_off)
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

    def _find_headers(self, table: TableHead, known: int | None) -> None:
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
                self.reasons |= dict.fromkeys(range(start, at), SkipKind.BLANK) | titles
            elif at == known or (not row.has_values and self._is_another_header(table, at)):
                self.count, self.next_header = self._titles_above(table, at, is_new=True), at
                return

    def _is_another_header(self, table: TableHead, at: int) -> bool:
        gap = range(self._gap_above(at), at)
        titles = [self.row(other) for other in gap if other not in self._empty]
        below = [self.row(other) for other in islice(self._below(at), tables.ROWS_BELOW)]
        return table.is_ended_by(self.row(at), titles, below)

    def _titles_above(self, table: TableHead, at: int, is_new: bool = False) -> int:
        """Lone cells that follow on from the data, and could be records, stay data."""
        start, last = self._gap_above(at), next(self._above(at), -1) if is_new else at
        while start < at and start not in self._empty and not table.is_title(self.row(start), start == last):
            start += 1
        return start

    def _suspects(self, table: TableHead, known: int | None) -> list[int]:
        """The rows that may be a header, going by their bytes alone."""
        found = {*self._starting_like(table.header[0])} if table.header else set()
        # A row with a number for a cell is data. That clears most at little cost.
        edge = re.escape(self._layout.separator)
        number = rf'(?<![^{edge}\r\n])[ "-]*(?!(19|20)\d\d\b(?![-/.]))\d[\d.:/ -]*"?[{edge}\r\n]'
        search, bounds = re.compile(number.encode()).search, self._bounds
        worded = (at for at in self._below_gaps() if not search(self._data, bounds[at], bounds[at + 1]))
        found.update(islice(worded, _MOST_SUSPECTS), [] if known is None else [known])
        return sorted(at for at in found if at < self.count)

    def _starting_like(self, header: Row) -> Iterator[int]:
        separator, starts = self._layout.separator, self._bounds[: self.count]
        first = header.filled[0]
        name = header[first].replace('"', '""')
        for empty, quote in product(("", '""') if first else ("",), ("", '"')):
            text = f"{(empty + separator) * first}{quote}{name}{quote}".encode()
            for lead in (b"", _BOM):
                rows = self._having(starts, lead + text, 1)
                after = self._codes.take(starts[rows] + len(lead + text), mode="clip")
                yield from rows[one_of(f"{separator} ")[after]].tolist()

    def _below_gaps(self) -> list[int]:
        """The rows below an empty row or a lone cell."""
        width, lasts = self._layout.width, self._bounds[1 : self.count + 1] - 1
        lasts = lasts - (self._codes[lasts] == 10)
        lasts = lasts - (self._codes[lasts] == 13)
        padded = self._having(lasts, self._layout.separator.encode() * min(width - 1, 12), -1)
        empty, is_below = np.fromiter(self._empty, np.intp), np.zeros(self._size + 2, bool)
        # The row after an empty one may be a title that has no separators.
        is_below[empty + 1] = is_below[empty + 2] = is_below[padded + 1] = True
        is_below[empty] = False
        return np.flatnonzero(is_below[: self.count])[:_MOST_GAPS].tolist()

    def _having(self, places: np.ndarray, text: bytes, step: int) -> np.ndarray:
        """The positions of the places from which on, forwards or backwards, this text stands."""
        rows = np.flatnonzero(self._codes.take(places, mode="clip") == text[0])
        for offset, code in enumerate(text[1:] if len(rows) else b"", 1):
            rows = rows[self._codes.take(places[rows] + step * offset, mode="clip") == code]
        return rows

    def _find_footer(self) -> int:
        """Gives the row after the last that is data."""
        last = list(islice(self._above(self.count), _MOST_PROSE + 1))
        end = last[0] + 1 if last else 0
        if self._layout.width == 1:
            return end
        rows = []
        for at in takewhile(lambda at: at not in self.reasons and self.row(at).filled, last):
            rows.append(self.row(at))
            if len(self.row(at).filled) > 2:
                break
        footer = Footer(self._layout.table.body)
        notes = footer.count_notes(rows[::-1])
        for at in last[:notes]:
            self.reasons[at], end = self._quoted("a note below the table", at), next(self._above(at), -1) + 1
        self.ends_in_totals = any(map(footer.may_be_totals, rows[notes : notes + 1]))
        return end

    def _quoted(self, what: str, at: int) -> str:
        return f"{what}, {display.quoted(str(self.row(at)))}"

    def _empty_rows(self) -> dict[int, None]:
        """Their positions, in order. A look at both ends of each row clears nearly all."""
        codes, bounds, separator = self._codes, self._bounds, self._layout.separator
        is_blank = one_of(f'{separator} \t"\r\n\x1a')  # Old programs end a file with Ctrl-Z.
        rows = np.flatnonzero(is_blank.take(codes.take(bounds[:-1])))
        for step in range(1, 5):
            first, last = bounds[rows], bounds[rows + 1] - 1
            inward = np.minimum(first + step, last), np.maximum(last - step, first)
            rows = rows[is_blank[codes[inward[0]]] & is_blank[codes[inward[1]]]]
        empty = re.compile(rf'(?:[{re.escape(separator)} \t\r\n\x1a]++|"[ \t]*"(?!"))*+'.encode())
        return {at: None for at in rows.tolist() if empty.fullmatch(self._data, bounds[at], bounds[at + 1])}
