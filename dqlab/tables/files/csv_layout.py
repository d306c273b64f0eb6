"""Where the table starts in a CSV text: its separator, the titles above it and its header."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import NamedTuple

from dqlab import display, errors
from dqlab.tables.files import cells, limits
from dqlab.tables.files.csv_header import first_row, is_data, reach
from dqlab.tables.files.options import Options
from dqlab.tables.files.parts import Skipped

# pandas and R write their row labels first, with no name. This is what pandas calls them on reading.
ROW_LABELS = "Unnamed: 0"
QUOTED = r'"(?:[^"]++|"")*+"'
# A comma is the likeliest to be part of a value, so it loses a tie.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS, _SAMPLED_CELLS = 100, 50_000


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
    if (
        options.decimal == ","
        and not options.separator
        and sample
        and len(sample[0].cells) == 1
        and all(re.fullmatch(cells.COMMA_NUMBER, ",".join(record.cells)) for record in sample[1:])
    ):
        separator, sample = ";", _sample(text, ";", start, is_all)  # one column, of numbers like 1,5
    if len(sample) < 3 and not is_all:
        raise TooShort
    if not sample:
        raise errors.BadValue("it is empty. Export it again, with a header row.")
    rows = [[_unquoted(cell) for cell in record.cells] for record in sample]
    set_off = [False, *(below.start > above.end for above, below in pairwise(sample))]
    at = 0 if options.skip_rows is not None else first_row(rows, set_off)
    first, names, below = sample[at], rows[at], rows[at + 1 :]
    has_header = not is_data(names, below) if options.header is None else options.header
    usual = statistics.mode(map(len, rows[at:]))
    if has_header and _lacks_a_name_for_labels(sample[at:]):
        names, usual = ["", *names], len(names) + 1
    width = max(reach(names), usual)
    if not has_header:
        used = max(reach(row[:width]) for row in rows[at:])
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
