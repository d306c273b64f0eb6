"""The head of a CSV text as records, and the separator that cuts it best."""

import re
import statistics
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from dqlab.io import limits
from dqlab.io.layout.rows import VALUES, kind_of
from dqlab.io.options import ReadOptions
from dqlab.table.parsing import numbers

QUOTED = r'"(?:[^"]++|"")*+"'
# MySQL and PHP write a quote inside a value as \".
ESCAPED = r'"(?:[^"\\]++|\\[\s\S])*+"'
# A comma is the likeliest to be part of a value, so it loses a tie.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS, _SAMPLED_CELLS, _MOST_COMMENTS = 100, 50_000, 5000


class Record(NamedTuple):
    start: int
    end: int
    cells: list[str]


class RecordSample(NamedTuple):
    """The first records that are not empty. It `is_aligned` if any number of spaces parts two cells."""

    separator: str
    records: list[Record]
    comments: int
    is_aligned: bool = False


class TooShort(Exception):
    """More of the text is needed."""


def records(text: str, separator: str, start: int = 0, is_aligned: bool = False) -> Iterator[Record]:
    mark = re.escape(separator)
    padding = "" if separator == " " else " *"
    edge = " *" if is_aligned else ""
    quoted = rf"{padding}(?:(?:{QUOTED}|{ESCAPED})(?= *(?![^{mark}\r\n]))|{QUOTED})"
    cell = re.compile(rf"{edge}((?:{quoted})?[^{mark}\r\n]*)(?:{edge}(\r\n|\r|\n|\Z)|{mark})")
    found = []
    for match in cell.finditer(text, start):
        found.append(match[1])
        if match[2] is not None:
            yield Record(start, match.end(), found)
            start, found = match.end(), []
        elif len(found) >= limits.COLUMNS:
            limits.check_columns(len(found) + 1)


def unquoted(cell: str) -> str:
    cell = cell.strip()
    return with_doubled_quotes(cell)[1:-1].replace('""', '"').strip() if cell[:1] == '"' else cell


def with_doubled_quotes(value: str) -> str:
    """As RFC 4180 writes it. Backslashes escape only where nothing else fits, so paths keep theirs."""
    if re.fullmatch(QUOTED, value):
        return value
    if not re.fullmatch(ESCAPED, value):
        return '"' + value.replace('"', '""') + '"'
    return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), value)


def sample_of(text: str, options: ReadOptions, is_all: bool) -> RecordSample:
    """The same however much of the file `text` has, or else `TooShort` is raised."""
    start, given = 0, options.separator
    if hint := re.match(r'"?sep=([\t;|,])"?[\t;|,]*(?=[\r\n])', text):  # a line for Excel
        start, given = hint.end(), given or hint[1]
    candidates = given or [s for s in _SEPARATORS if s in text or s == ","]
    samples = [_sample(text, candidate, start, is_all) for candidate in candidates]
    best, is_whole = max(samples, key=lambda pair: _fit(pair[0]))
    if not is_whole and (len(text) < limits.ROW_BYTES or len(best.records) < 3):
        raise TooShort
    rows = [record.cells for record in best.records[best.comments :]]
    if given or not rows:
        return best
    if (
        options.decimal == ","
        and len(rows[0]) == 1
        and all(re.fullmatch(numbers.FORMATTED[","], ",".join(row)) for row in rows[1:])
    ):
        return _sample(text, ";", start, is_all)[0]  # one column, of numbers like 1,5
    if _fit(best)[0] == 0 and " " in rows[-1][0]:
        spaced, _ = _sample(text, " ", start, is_all, is_aligned=True)
        return spaced if _is_parted_by_spaces(spaced) else best
    return best


def _sample(
    text: str, separator: str, start: int, is_all: bool, is_aligned: bool = False
) -> tuple[RecordSample, bool]:
    """And whether the text was long enough for it."""
    found: list[Record] = []
    size, comments, is_whole = 0, 0, is_all
    for record in records(text, separator, start, is_aligned):
        if record.end == len(text) and not is_all:
            break
        if any(map(unquoted, record.cells)):
            comments += comments == len(found) < _MOST_COMMENTS and record.cells[0].startswith(("#", '"#'))
            found.append(record)
            size += len(record.cells)
        if len(found) - comments == _SAMPLED_ROWS or (size > _SAMPLED_CELLS and len(found) > 10):
            is_whole = True
            break
    # Rows that start with # are data if they are cut like the rest. The last may be the header.
    is_data = comments == len(found) or len({len(record.cells) for record in found[: comments + 1]}) == 1
    return RecordSample(separator, found, 0 if is_data else max(comments - 1, 0), is_aligned), is_whole


def _fit(sample: RecordSample) -> tuple[float, bool, bool]:
    """The share of the first rows that this separator cuts into equally many cells, and what breaks a tie."""
    rows = [record.cells for record in sample.records[sample.comments :]]
    widths = list(map(len, rows)) or [1]
    usual = statistics.mode(widths)
    if usual == 1:
        # One column, unless the header shows the separator or a short table stands below a long title.
        below = list(dropwhile(lambda width: width == 1, widths))
        is_shown = widths[0] > 1 or (len(below) > 1 and len(set(below)) == 1)
        return 0, is_shown or sample.separator == ",", False
    # In "1,Ann;;" and "1,Ann,red|blue", the comma is the separator.
    parts_values = any(any(row[1:]) for row in rows) and not all(row[0].endswith(",") for row in rows)
    has_numbers = any(kind_of(unquoted(cell)) in VALUES for row in rows[-3:] for cell in row[:50])
    return widths.count(usual) / len(widths), parts_values, has_numbers


def _is_parted_by_spaces(sample: RecordSample) -> bool:
    """Only measurements or R's quotes show that. "5 kg" and "020 555 1234" are one value each."""
    header, *rows = [
        record.cells for record in sample.records[sample.comments + bool(sample.comments) :]
    ] or [[]]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or len(rows[0]) - len(header) not in (0, 1):
        return False
    if all(re.fullmatch(QUOTED, name) for name in header):
        return len(header) > 1
    columns = zip(*rows[len(rows) > 2 :], strict=True)  # The first row may hold units.
    measured = [own for own in columns if all(re.fullmatch(numbers.PLAIN, cell) for cell in own)]
    has_fractions = any("." in cell for own in measured for cell in own)
    # The groups of a phone number or of 1 234 567 keep their length.
    are_counts = len(measured) == len(header) and sum(len(set(map(len, own))) > 1 for own in measured[1:]) > 1
    return len(header) == len(rows[0]) and len(measured) > 1 and (has_fractions or are_counts)
