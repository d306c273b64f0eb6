"""Where the table starts in a CSV text: its separator, the titles above it and its header."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from typing import NamedTuple

from dqlab import display, errors
from dqlab.tables.files import cells, dates, limits
from dqlab.tables.files.options import Options
from dqlab.tables.files.parts import Skipped

# pandas and R write their row labels first, with no name. This is what pandas calls them on reading.
ROW_LABELS = "Unnamed: 0"
QUOTED = r'"(?:[^"]++|"")*+"'
# A comma is the likeliest to be part of a value, so it loses a tie.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS, _SAMPLED_CELLS, _MOST_TITLES = 100, 50_000, 50
_YEAR = r"(19|20)\d\d"
_KINDS = {
    "missing": [re.compile(cells.MARKERS), re.compile("")],
    "number": [re.compile(f"{cells.POINT_NUMBER}|{cells.COMMA_NUMBER}|{cells.GROUPED_NUMBER}")],
    "boolean": [re.compile(cells.BOOLEAN)],
    "time": list(map(re.compile, dates.SPELLINGS)),
}


class Record(NamedTuple):
    start: int
    end: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """A row has `width` cells, or up to `widest` with trailing separators. `names` go by position."""

    separator: str
    names: dict[int, str]
    width: int
    widest: int
    is_spaced: bool
    has_header: bool
    first: Record
    first_line: int
    titles: tuple[Skipped, ...]


class TooShort(Exception):
    """More of the text is needed."""


def detect(text: str, options: Options, line: int, is_all: bool) -> Layout:
    """`text` is the head of a file, and starts in `line`."""
    start, separator = 0, options.separator
    if hint := re.match(r'"?sep=([\t;|,])"?(?=[\r\n])', text):  # a line for Excel
        start, separator = hint.end(), separator or hint[1]
    candidates = separator or [s for s in _SEPARATORS if s in text or s == ","]
    samples = {candidate: _sample(text, candidate, start, is_all) for candidate in candidates}
    separator = max(samples, key=lambda candidate: _fit(samples[candidate], candidate))
    sample = samples[separator]
    if len(sample) < 3 and not is_all:
        raise TooShort
    if not sample:
        raise errors.BadValue("it is empty. Export it again, with a header row.")
    rows = [[_unquoted(cell) for cell in record.cells] for record in sample]
    at = 0 if options.skip_rows is not None else _first_row(sample, rows)
    first, names, below = sample[at], rows[at], rows[at + 1 :]
    has_header = not _is_data(names, below) if options.header is None else options.header
    usual = statistics.mode(map(len, rows[at:]))
    if has_header and _lacks_a_name_for_labels(sample[at:]):
        names, usual = ["", *names], len(names) + 1
    width = max(_reach(names), usual)
    if not has_header:
        used = max(_reach(row[:width]) for row in rows[at:])
        given = list(options.schema) if used <= len(options.schema) <= width else []
        # Only a last column can be a trailing separator. Any other may get its first value later.
        count = len(given) or max(used, width - 1)
        names = given or [f"column_{position + 1}" for position in range(count)]
    elif not names[0] and any(row[0] for row in below):
        names = [ROW_LABELS, *names[1:]]
    after = first.cells[1:]
    return Layout(
        separator,
        {position: name for position, name in enumerate(names) if name},
        width,
        max(width, len(first.cells)),
        bool(after and after[0]) and all(cell.startswith(" ") for cell in after if cell),
        has_header,
        first,
        line + lines_in(text, first.start),
        tuple(
            Skipped(f"line {line + lines_in(text, record.start)}", f"a title above the table, {_shown(row)}")
            for record, row in zip(sample[:at], rows, strict=False)
        ),
    )


def records(text: str, separator: str, start: int = 0) -> Iterator[Record]:
    mark = re.escape(separator)
    padding = "" if separator == " " else " *"
    cell = re.compile(rf"((?:{padding}{QUOTED})?[^{mark}\r\n]*)({mark}|\r\n|\r|\n|\Z)")
    found = []
    for match in cell.finditer(text, start):
        found.append(match[1])
        if match[2] != separator:
            yield Record(start, match.end(), found)
            start, found = match.end(), []
        elif len(found) >= limits.COLUMNS:
            limits.check_columns(len(found) + 1)


def lines_in(text: str, end: int) -> int:
    return text.count("\n", 0, end) + text.count("\r", 0, end) - text.count("\r\n", 0, end)


def _shown(row: list[str]) -> str:
    return display.quoted(" ".join(filter(None, row)))


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if cell[:1] == '"' and re.fullmatch(QUOTED, cell) else cell


def _sample(text: str, separator: str, start: int, is_all: bool) -> list[Record]:
    sample, size = [], 0
    for record in records(text, separator, start):
        if record.end == len(text) and not is_all:
            break
        if any(map(_unquoted, record.cells)):
            sample.append(record)
            size += len(record.cells)
        if len(sample) == _SAMPLED_ROWS or (size > _SAMPLED_CELLS and len(sample) > 5):
            break
    return sample


def _fit(sample: list[Record], separator: str) -> tuple[float, bool]:
    """The share of the first rows that this separator cuts into equally many cells."""
    widths = [len(record.cells) for record in sample] or [1]
    usual = statistics.mode(widths)
    if usual == 1:
        # One column, unless the header shows the separator or a short table stands below a long title.
        below = list(dropwhile(lambda width: width == 1, widths))
        return 0, widths[0] > 1 or (len(below) > 1 and len(set(below)) == 1) or separator == ","
    return widths.count(usual) / len(widths), True


def _lacks_a_name_for_labels(sample: list[Record]) -> bool:
    """R's write.table quotes its names and its row labels, and leaves no cell for those in the header."""
    header, *rows = (record.cells for record in sample)
    labels = {row[0] for row in rows if len(row) == len(header) + 1 and row[-1].strip()}
    return 0 < len(labels) == len(rows) and all(cell[:1] == '"' for cell in [*header, *labels])


def _reach(row: list[str]) -> int:
    return max((position for position, cell in enumerate(row, 1) if cell), default=0)


def _kind(cell: str) -> str:
    return next((kind for kind, forms in _KINDS.items() if any(f.fullmatch(cell) for f in forms)), "text")


def _typed(rows: list[list[str]], width: int) -> dict[int, str]:
    """The kind of each column that is not text."""
    typed = {}
    for position in range(width):
        kinds: set[str] = set()
        for cell in {row[position] for row in rows if position < len(row)}:
            if "text" in (kinds := kinds | {_kind(cell)} - {"missing"}):
                break
        if len(kinds) == 1 and "text" not in kinds:
            typed[position] = kinds.pop()
    return typed


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Going by its cells above the columns that are not text."""
    if not below:
        typed = dict(enumerate(map(_kind, row))) if "text" not in map(_kind, row) else {}
    elif all(_kind(cell) in ("text", "missing") for cell in row):
        return False
    else:
        typed = _typed(below, len(row))
    typed = {position: kind for position, kind in typed.items() if _kind(row[position]) != "missing"}
    if not typed or any(_kind(row[position]) != kind for position, kind in typed.items()):
        return False
    under = [other[position] for other in below for position in typed if position < len(other)]
    if all(re.fullmatch(_YEAR, row[position]) for position in typed):
        return bool(under) and all(re.fullmatch(_YEAR, cell) for cell in under)
    # pandas numbers the columns of a frame that has no labels.
    labels = list(filter(None, row))
    return labels != [str(position) for position in range(len(labels))]


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has words above every column of numbers or times."""
    if any(_kind(cell) not in ("text", "missing") for cell in row):
        return False
    typed = _typed(below, len(row))
    return any(row[p] for p in typed) and all(_kind(row[p]) == "text" or not (p or row[p]) for p in typed)


def _first_row(sample: list[Record], rows: list[list[str]]) -> int:
    """How many rows are titles. In doubt none is: a faulty header or row is then reported as such."""
    usual = statistics.mode(map(len, rows))
    if usual == 1 and len(rows[-1]) > 1:
        at = next(at for at, row in enumerate(rows) if len(row) > 1)
        return at if at <= _MOST_TITLES and _is_header(rows[at], rows[at + 1 :]) else 0
    for at, row in enumerate(rows[: _MOST_TITLES + 1]):
        below = rows[at + 1 :]
        regular = [other for other in below if len(other) == usual] or [row + [""] * usual]
        used = [position for position in range(usual) if any(other[position] for other in regular)]
        if _reach(row) > usual or len(row) < max(used, default=0) + 1:
            continue
        names_all = all(row[position] for position in used if position) and (any(row[1:]) or used == [0])
        if names_all or _is_data(row, below):
            most = max((sum(map(bool, title)) for title in rows[:at]), default=0)
            if most > max(1, len(used) // 2) and not _is_header(row, below):
                return 0
            return _after_preamble(sample, rows, at)
    return 0


def _after_preamble(sample: list[Record], rows: list[list[str]], start: int) -> int:
    """Lines such as "Exported,2024-01-31" are as wide as a narrow table, and pass for its header."""
    for at in range(start + 1, min(len(rows) - 1, _MOST_TITLES + 1)):
        is_set_off = sample[at].start > sample[at - 1].end
        has_value = at == start + 1 and any(_kind(cell) in ("number", "time") for cell in rows[start][1:])
        if (is_set_off or has_value) and all(rows[at][1:]) and _is_header(rows[at], rows[at + 1 :]):
            return start if any(_is_data(row, rows[at + 1 :]) for row in rows[start:at]) else at
    return start
