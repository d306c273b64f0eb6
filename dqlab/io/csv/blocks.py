"""The body of a CSV table as blocks of whole rows of data, with sound quotes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dqlab.common import errors
from dqlab.io import limits
from dqlab.io.csv.breaks import Breaks, one_of
from dqlab.io.csv.layout import CsvLayout
from dqlab.io.csv.records import ESCAPED, QUOTED, with_doubled_quotes
from dqlab.io.decoding import DecodedText, count_lines, line_ends
from dqlab.io.parts import Skipped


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
