"""The syntax of a CSV text: its records and its quotes, and its respelling as RFC 4180 for pyarrow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.common import errors
from dqlab.io import limits
from dqlab.io.sources.decoding import count_lines

QUOTED = r'"(?:[^"]++|"")*+"'
# MySQL and PHP write a quote inside a value as \".
_ESCAPED = r'"(?:[^"\\]++|\\[\s\S])*+"'
# Within a line, an apostrophe need not be doubled.
_SINGLE_QUOTED = r"'(?:[^']++|'')*+'|'[^\r\n]*?(?<!\\)'"
# What follows an opening quote, if the text ends before the value does.
_IS_CUT = {
    b'"': re.compile(rb'(?:[^"]++|"")*+\Z|(?:[^"\\]++|\\[\s\S])*+\\?\Z').match,
    b"'": re.compile(rb"(?:[^']++|'')*+\Z|[^\r\n]*\Z").match,
}


class CsvRecord(NamedTuple):
    """Its place in the text, and its cells with their padding and their double quotes."""

    start: int
    end: int
    cells: list[str]

    @property
    def values(self) -> list[str]:
        """Without either."""
        return [unquoted(cell) if '"' in cell else cell.strip() for cell in self.cells]


@dataclass(frozen=True)
class Dialect:
    """If it `is_spaced`, spaces after a separator are padding. If it `has_comments`, "# " starts one."""

    separator: str
    is_spaced: bool = False
    has_single_quotes: bool = False
    has_comments: bool = False

    @property
    def edges(self) -> str:
        """What ends a cell, for a character class."""
        return rf"{re.escape(self.separator)}\r\n"

    @property
    def _quoted(self) -> str:
        return f"{QUOTED}|{_ESCAPED}" + (f"|{_SINGLE_QUOTED}" if self.has_single_quotes else "")

    def records(self, text: str, start: int = 0) -> Iterator[CsvRecord]:
        padding = "" if self.separator == " " else " *"
        margin = " *" if self.is_spaced and not padding else ""
        quoted = rf"{padding}(?:(?:{self._quoted})(?= *(?![^{self.edges}]))|{QUOTED})"
        end = rf"{margin}(\r\n|\r|\n|\Z)|{re.escape(self.separator)}"
        cells_from = re.compile(rf"{margin}(({quoted})?[^{self.edges}]*)(?:{end})").finditer
        is_plain = not (margin or self.has_single_quotes)
        # Where no quotes hold a separator or an escape, each separator ends a cell.
        simple_line = re.compile(rf'([^"\r\n]*+(?:"[^"\\{self.edges}]*+"[^"\r\n]*+)*)(?:\r\n|\r|\n|\Z)').match
        while start < len(text):
            if is_plain and (line := simple_line(text, start)):
                cells, stop = line[1].split(self.separator, limits.COLUMNS), line.end()
            else:
                cells = []
                for cell in cells_from(text, start):
                    is_single_quoted = self.has_single_quotes and cell[2] and cell[2].endswith("'")
                    cells.append(_in_rfc_quotes(cell[2].lstrip()) if is_single_quoted else cell[1])
                    if cell[3] is not None or len(cells) > limits.COLUMNS:
                        break
                stop = cell.end()
            limits.check_columns(len(cells))
            yield CsvRecord(start, stop, cells)
            start = stop

    def quotes_in(self, data: bytes, line: int, is_all: bool = True) -> np.ndarray:
        """Where values open and close. pyarrow lets one that never closes swallow the rows below it."""
        if not self.has_single_quotes:
            if b'"' not in data:
                return np.empty(0, np.intp)
            codes, is_edge = np.frombuffer(data, np.uint8), one_of(f'{self.separator}\r\n"')
            quotes = np.flatnonzero(codes == ord('"'))
            # At either end of the data, the neighbour that is taken is the quote itself.
            neighbours = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
            if all(is_edge.take(side).all() for side in neighbours) and not (is_all and len(quotes) % 2):
                return quotes
        # Some quotes are just characters, as in 5" disk, or something is wrong.
        edges, padding = self.edges, " *" if self.is_spaced else ""
        bare = rf'"[^{edges}"]++" [^{edges}"]*[^{edges}" ]'  # "Weird Al" Yankovic, with no quotes around it
        opening = "[\"']" if self.has_single_quotes else '"'
        pattern = rf"(?<![^{edges}]){padding}(?:({self._quoted}|{bare}) *(?![^{edges}])|({opening}))"
        found = []
        for value in re.finditer(pattern.encode(), data):
            if value[1]:
                found += [value.start(1), value.end(1) - 1]
            elif not is_all and _IS_CUT[value[2]](data, value.end()):
                return np.array([*found, value.start(2)], np.intp)
            else:
                raise unclosed(line + count_lines(data[: value.start()]), "at its end")
        return np.array(found, np.intp)

    def as_rfc(self, data: bytes, quotes: np.ndarray) -> bytes:
        """Whole rows with no padding, and their quotes doubled. It is `data` itself if nothing changes."""
        # pyarrow takes backslashes for escapes in all values or in none, and drops a value's first quote.
        has_escapes = b"\\" in data and b'\\"' in data  # One byte is far quicker to look for than two.
        if len(quotes) and (has_escapes or (np.frombuffer(data, np.uint8)[quotes] != ord('"')).any()):
            pieces, done = [], 0
            for start, last in quotes.reshape(-1, 2).tolist():
                if data[start] != ord('"') or data.find(b'"', start + 1, last) >= 0:
                    pieces += [data[done:start], _in_rfc_quotes(data[start : last + 1].decode()).encode()]
                    done = last + 1
            data = b"".join([*pieces, data[done:]])
        if not self.is_spaced:
            return data
        if self.separator == " ":
            return re.sub(rf"({QUOTED})|(?<![^\r\n]) +| +(?=[ \r\n]|\Z)".encode(), rb"\1", data)
        return re.sub(rf"(^|[{self.edges}]) *({QUOTED})?".encode(), rb"\1\2", data)


def unquoted(cell: str) -> str:
    cell = cell.strip()
    if cell[:1] == cell[-1:] == '"' and cell.count('"') == 2:
        return cell[1:-1].strip()
    return _in_rfc_quotes(cell)[1:-1].replace('""', '"').strip() if cell[:1] == '"' else cell


def _in_rfc_quotes(value: str) -> str:
    """Backslashes escape only where nothing else fits, so paths keep theirs."""
    if value.startswith("'"):
        value = re.sub(r"['\\]'", "'", value[1:-1])
    elif re.fullmatch(QUOTED, value):
        return value
    elif re.fullmatch(_ESCAPED, value):
        return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), value)
    return '"' + value.replace('"', '""') + '"'


def one_of(characters: str) -> np.ndarray:
    """For each byte, whether it is among them."""
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table


def unclosed(line: int, where: str) -> errors.BadValue:
    return errors.BadValue(
        f"a quote opens a value in line {line} and does not close {where}. "
        'Close it, and write a quote inside a quoted value twice (""). Or the file is cut short.'
    )
