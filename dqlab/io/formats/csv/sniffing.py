"""The dialect that cuts the head of a CSV text best, and the first records in it."""

import re
import statistics
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

from dqlab.io import limits
from dqlab.io.formats.csv.dialect import QUOTED, CsvRecord, Dialect, unquoted
from dqlab.io.layout.rows import VALUES, Kind, kind_of
from dqlab.io.options import ReadOptions
from dqlab.table.parsing import numbers

# A comma is the likeliest to be part of a value, so it loses a tie.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS, _SAMPLED_CELLS, _MOST_COMMENTS = 100, 50_000, 5000
_NUMBER = re.compile(rf"\s*({numbers.PLAIN}|nan)\s*")


class TooShort(Exception):
    """More of the text is needed."""


@dataclass(frozen=True)
class FileHead:
    """The first records that are not empty: those above the table that start with #, and the rest."""

    dialect: Dialect
    comments: list[CsvRecord]
    records: list[CsvRecord]
    is_complete: bool

    @cached_property
    def rows(self) -> list[list[str]]:
        return [record.cells for record in self.records]

    @cached_property
    def fit(self) -> tuple[float, bool, bool]:
        """The share of the rows that are cut into equally many cells, and what breaks a tie."""
        rows, widths = self.rows, list(map(len, self.rows)) or [1]
        usual = statistics.mode(widths)
        if usual == 1:
            # One column, unless the header shows the separator or a short table stands below a long title.
            below = list(dropwhile(lambda width: width == 1, widths))
            is_shown = widths[0] > 1 or (len(below) > 1 and len(set(below)) == 1)
            return 0, is_shown or self.dialect.separator == ",", False
        # In "1,Ann;;" and "1,Ann,red|blue", the comma is the separator.
        parts_values = any(any(row[1:]) for row in rows) and not all(row[0].endswith(",") for row in rows)
        has_numbers = any(kind_of(unquoted(cell)) in VALUES for row in rows[-3:] for cell in row[:50])
        return widths.count(usual) / len(widths), parts_values, has_numbers


def sniff(text: str, options: ReadOptions, is_all: bool, known: Dialect | None) -> FileHead:
    """The same however much of the file `text` has, or else `TooShort` is raised."""
    start, given = 0, options.separator
    if hint := re.match(r'"?sep=([\t;|,])"?[\t;|,]*(?=[\r\n])', text):  # a line for Excel
        start, given = hint.end(), given or hint[1]

    def best_of(*dialects: Dialect) -> FileHead:
        samples = (_sample(text, start, dialect, is_all, is_known=known is not None) for dialect in dialects)
        best = max(samples, key=lambda sample: sample.fit)
        if not best.is_complete and (len(text) < limits.ROW_BYTES or len(best.records) < 3):
            raise TooShort
        return best

    plain = [Dialect(mark) for mark in given or _SEPARATORS if given or mark in text or mark == ","]
    best = best_of(known) if known else best_of(*plain)
    if known or not (rows := best.rows):
        return best
    if "'" in text[: best.records[-1].end] and not any(cell[:1] == '"' for row in rows for cell in row):
        single = best_of(*(replace(dialect, has_single_quotes=True) for dialect in plain))
        if single.fit[0] > best.fit[0] > 0 or _quotes_all_words(single):
            return single
    if given:
        return best
    if (
        options.decimal == ","
        and len(rows[0]) == 1
        and all(re.fullmatch(numbers.FORMATTED[","], ",".join(row)) for row in rows[1:])
    ):
        return best_of(Dialect(";"))  # one column, of numbers like 1,5
    if best.fit[0] == 0 and " " in rows[-1][0]:
        spaced = best_of(Dialect(" ", is_spaced=True))
        return spaced if _is_parted_by_spaces(spaced) else best
    return best


def _sample(text: str, start: int, dialect: Dialect, is_all: bool, *, is_known: bool) -> FileHead:
    found: list[CsvRecord] = []
    size, marked, is_complete = 0, 0, is_all
    for record in dialect.records(text, start):
        if record.end == len(text) and not is_all:
            break
        if any(map(unquoted, record.cells)):
            marked += marked == len(found) < _MOST_COMMENTS and record.cells[0].startswith(("#", '"#'))
            found.append(record)
            size += len(record.cells)
        if len(found) - marked == _SAMPLED_ROWS or (size > _SAMPLED_CELLS and len(found) > 10):
            is_complete = True
            break
    sample = FileHead(dialect, found[:marked], found[marked:], is_complete)
    if marked and not is_known and (saved := _as_numpy_saves(sample, text)):
        return saved
    # Rows that start with # are data if they are cut like the rest. The last may be the header.
    is_data = marked == len(found) or len({len(record.cells) for record in found[: marked + 1]}) == 1
    top = 0 if is_data else max(marked - 1, 0)
    return FileHead(dialect, found[:top], found[top:], is_complete)


def _as_numpy_saves(sample: FileHead, text: str) -> FileHead | None:
    """`np.savetxt` writes numbers only, and puts "# " before each line of its header and its footer."""
    dialect, (*above, last) = replace(sample.dialect, has_comments=True), sample.comments
    body = [record for record in sample.records if not text.startswith("# ", record.start)]
    is_numbers = body and all(_NUMBER.fullmatch(cell) for record in body for cell in record.cells)
    if not (is_numbers and text.startswith("# ", last.start)):
        return None
    header = next(dialect.records(text, last.start + len("# ")))
    if len(header.cells) != len(body[0].cells):
        return replace(sample, dialect=dialect, records=body) if dialect.is_spaced else None
    # "# Orders" names a column of counts.
    if not dialect.is_spaced and all(record.cells[0].strip().isdigit() for record in body):
        return None
    return FileHead(dialect, above, [header, *body], sample.is_complete)


def _quotes_all_words(sample: FileHead) -> bool:
    """Below a header with no quotes, it takes two columns: one alone may hold the quotes as its text."""
    width = statistics.mode(map(len, sample.rows or [[]]))
    header, *rows = [row for row in sample.rows if len(row) == width] or [[]]

    def has_no_bare_word(row: list[str]) -> bool:
        return all(cell[:1] == '"' or kind_of(cell.strip()) is not Kind.WORD for cell in row)

    quoted = {at for row in (header, *rows) for at, cell in enumerate(row) if cell[:1] == '"'}
    return len(quoted) >= (1 if has_no_bare_word(header) else 2) and all(map(has_no_bare_word, rows))


def _is_parted_by_spaces(sample: FileHead) -> bool:
    """Only measurements, NumPy's header or R's quotes show that. "020 555 1234" is one value."""
    starts_with_a_comment = bool(sample.comments) and not sample.dialect.has_comments
    header, *rows = sample.rows[starts_with_a_comment:] or [[]]
    if sample.dialect.has_comments and len(header) > 1 and not all(map(_NUMBER.fullmatch, header)):
        return True
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or len(rows[0]) - len(header) not in (0, 1):
        return False
    if all(re.fullmatch(QUOTED, name) for name in header):
        return len(header) > 1
    columns = zip(*rows[len(rows) > 2 :], strict=True)  # The first row may hold units.
    measured = [own for own in columns if all(map(_NUMBER.fullmatch, own))]
    has_fractions = any("." in cell for own in measured for cell in own)
    # The groups of a phone number or of 1 234 567 keep their length.
    are_counts = len(measured) == len(header) and sum(len(set(map(len, own))) > 1 for own in measured[1:]) > 1
    return len(header) == len(rows[0]) and len(measured) > 1 and (has_fractions or are_counts)
