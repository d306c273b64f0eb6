"""The body of a CSV file as blocks of whole rows, with sound quotes and no empty rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dqlab import display, errors
from dqlab.tables.files import limits
from dqlab.tables.files.csv_layout import QUOTED, Layout
from dqlab.tables.files.decoding import Text, count_lines, line_ends
from dqlab.tables.files.parts import BLANK, EMPTY, Skipped

_LONGEST_FOOTER = 10


@dataclass(frozen=True)
class Block:
    """`original` has the lines as the file has them, from `line` on. `quotes` open and close values."""

    data: bytes
    quotes: np.ndarray
    original: bytes
    line: int
    skipped: tuple[Skipped, ...]
    is_last: bool


def blocks(text: Text, layout: Layout) -> Iterator[Block]:
    for _ in text.pieces():
        line, ends = text.line, line_ends(text.data)
        quotes = quotes_in(text.data, layout, line, text.is_all)
        row_ends = ends[np.searchsorted(quotes, ends) % 2 == 0] if len(quotes) else ends
        size = len(text.data)
        if np.diff(row_ends[:1] if len(row_ends) else [size], prepend=0)[0] > limits.ROW_BYTES:
            if len(quotes) % 2 and not len(row_ends):
                raise _unclosed(text.data, quotes[-1], line, f"within {limits.ROW_BYTES >> 20} MB, the limit")
            raise limits.too_long(f"the row in line {line}")
        if not text.is_all:
            # A CR at the very end may be half of a CRLF.
            if not len(row_ends := row_ends[row_ends < size - 1]):
                continue
            size = row_ends[-1] + 1
        data = original = text.take(size, int(np.searchsorted(ends, size)))
        data, skipped = _without_empty_rows(data, row_ends, ends, layout, line, text.is_all)
        if layout.is_spaced:
            edge = re.escape(layout.separator)
            data = re.sub(rf"(^|[{edge}\r\n]) *({QUOTED})?".encode(), rb"\1\2", data)
        quotes = quotes[quotes < size] if data is original else quotes_in(data, layout, line, True)
        yield Block(data, quotes, original, line, skipped, text.is_all)


def one_of(characters: str) -> np.ndarray:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table


def quotes_in(data: bytes, layout: Layout, line: int, is_all: bool) -> np.ndarray:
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
    value = rf'(?<![^{edge}]){padding}(")(?:[^"]++|"")*+(?:(")( *(?![^{edge}]))?)?'
    found = []
    for match in re.finditer(value.encode(), data):
        if match[3] is None and (is_all or match[2]):
            raise _unclosed(data, match.start(), line, "at its end")
        found += [match.start(1), match.start(2)] if match[2] else [match.start(1)]
    return np.array(found, np.intp)


def _unclosed(data: bytes, position: int, line: int, where: str) -> errors.BadValue:
    return errors.BadValue(
        f"a quote opens a value in line {line + count_lines(data[:position])} and does not close {where}. "
        'Close it, and write a quote inside a quoted value twice (""). Or the file is cut short.'
    )


def _without_empty_rows(
    data: bytes, row_ends: np.ndarray, ends: np.ndarray, layout: Layout, line: int, is_last: bool
) -> tuple[bytes, tuple[Skipped, ...]]:
    if not data:
        return data, ()
    bounds = np.append(0, row_ends + 1)
    bounds = bounds if bounds[-1] == len(data) else np.append(bounds, len(data))
    empty = _empty_rows(data, bounds, layout.separator)
    if not empty:
        return data, ()

    def row(at: int) -> bytes:
        return data[bounds[at] : bounds[at + 1]]

    end, notes = len(bounds) - 1, []
    while is_last and end - 1 in empty:
        end -= 1
    if layout.width == 1:
        # An empty line is the only way that a spreadsheet writes a missing value here.
        return data[: bounds[end]], ()
    if is_last:
        # Sentences below an empty row. Anything else that is short is a ragged row.
        above = range(end - 1, max(end - 1 - _LONGEST_FOOTER, -1), -1)
        words = f"[^{re.escape(layout.separator)}]+"
        prose = rf'"[^"]+ [^"]+"|(?=.*[A-Za-z]){words} {words}'
        for at in above:
            if at in empty:
                end = at
            elif not re.fullmatch(prose.encode(), row(at).rstrip(b"\r\n")):
                break
        notes = [at for at in range(end, len(bounds) - 1) if at not in empty]
    reasons = {
        at: EMPTY if at < end and row(at).strip() else BLANK for at in empty if at < end or row(at).strip()
    }
    reasons |= {at: f"a note below the table, {display.quoted(row(at).decode().strip())}" for at in notes}
    skipped = []
    for reason in dict.fromkeys(reasons.values()):
        rows = [at for at in reasons if reasons[at] == reason]
        skipped.append(Skipped.lines((line + np.searchsorted(ends, bounds[rows])).tolist(), reason))
    gone = sorted({*empty, *notes})
    starts, stops = [0, *(at + 1 for at in gone)], [*gone, len(bounds) - 1]
    return b"".join(data[bounds[a] : bounds[b]] for a, b in zip(starts, stops, strict=True)), tuple(skipped)


def _empty_rows(data: bytes, bounds: np.ndarray, separator: str) -> dict[int, None]:
    """Their positions, in order. A look at both ends of each row clears nearly all."""
    codes, is_blank = np.frombuffer(data, np.uint8), one_of(f'{separator} \t"\r\n')
    rows = np.flatnonzero(is_blank.take(codes.take(bounds[:-1])))
    for step in range(1, 5):
        first, last = bounds[rows], bounds[rows + 1] - 1
        inward = np.minimum(first + step, last), np.maximum(last - step, first)
        rows = rows[is_blank[codes[inward[0]]] & is_blank[codes[inward[1]]]]
    empty = re.compile(rf'(?:[{re.escape(separator)} \t\r\n]++|"[ \t]*"(?!"))*+'.encode())
    return {at: None for at in rows.tolist() if empty.fullmatch(data, bounds[at], bounds[at + 1])}
