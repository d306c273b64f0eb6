"""Where the table is in a CSV text: its separator, its header and its rows, with every cell as text."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors

# pandas and R write their row labels first, with no name. This is what pandas calls them on reading.
ROW_LABELS = "Unnamed: 0"
# A comma is the likeliest to be part of a value, so it loses a tie.
_SEPARATORS = "\t;|,"
_SAMPLED_ROWS = 100
_BLOCK = 1 << 26
_QUOTED = r'"(?:[^"]++|"")*+"'
_TOTAL = r"(?i)^\s*(grand )?totals?:?\s*$"


class _Record(NamedTuple):
    start: int
    end: int
    cells: list[str]


@dataclass
class Sheet:
    names: list[str]
    columns: list[pa.Array]
    separator: str
    header_line: int
    notes: list[str]
    # What `with_nulls` needs to read the same cells again.
    body: bytes
    width: int
    kept_columns: list[int]
    kept_rows: np.ndarray

    def with_nulls(self, markers: Sequence[str]) -> list[pa.Array]:
        """The columns again, with these markers as nulls wherever they stand without quotes."""
        columns = _cells(self.body, self.separator, self.width, markers)
        return [columns[position].filter(self.kept_rows) for position in self.kept_columns]


class _Ragged(Exception):
    """Carries pyarrow's description of a row with too few or too many cells."""


def split(text: str) -> Sheet:
    if hint := re.match(r'"?sep=([\t;|,])"?(?=[\r\n])', text):  # a line for Excel
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    sample = _sample(text, separator)
    if not sample:
        raise errors.BadValue("it is empty. Export it again, with a header row.")
    names = sample[0].cells
    if len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name) and names[1]:
        # Typed with a space after each separator, which pyarrow cannot skip.
        text = re.sub(rf"(^|[{separator}\r\n]) *({_QUOTED})?", r"\1\2", text)
        sample = _sample(text, separator)
    _check_quotes(text, separator)
    header = sample[0]
    names = [_unquoted(cell) for cell in header.cells]
    named = max(position for position, name in enumerate(names, 1) if name)
    width = max(named, statistics.mode([len(record.cells) for record in sample]))
    names = (names + [""] * width)[:width]
    header_line = _line(text, header.start)
    body = text[header.end :].encode()
    try:
        columns = _cells(body, separator, width)
    except _Ragged as ragged:
        raise _ragged(text, header, ragged.args[0]) from None

    filled = [_is_filled(column) for column in columns]
    kept = [position for position in range(width) if names[position] or filled[position].any()]
    for position in kept:
        if position and not names[position]:
            raise errors.BadValue(
                f"column {position + 1} has values but no name in line {header_line}. If that line is a "
                "title, delete what stands above the header. Otherwise name the column, or put quotes "
                f"around values that contain {separator!r}."
            )
    rows = np.logical_or.reduce(filled)
    inside = np.logical_or.accumulate(rows[::-1])[::-1]
    notes = []
    if width == 1:
        rows = inside  # an empty line is the only way that a spreadsheet writes a missing value here
    elif skipped := int((inside & ~rows).sum()):
        notes.append(f"left out {display.count(skipped, 'row')} in which every cell is empty.")
    columns = [columns[position].filter(rows) for position in kept]
    if pc.match_substring_regex(columns[0][-1:], _TOTAL).true_count:
        notes.append("the last row looks like totals, and was read as data. If it is totals, delete it.")
    names = [names[position] or ROW_LABELS for position in kept]
    return Sheet(names, columns, separator, header_line, notes, body, width, kept, rows)


def _records(text: str, separator: str) -> Iterator[_Record]:
    cell = re.compile(rf"((?: *{_QUOTED})?[^{separator}\r\n]*)([{separator}]|\r\n|\r|\n|\Z)")
    start, cells = 0, []
    for match in cell.finditer(text):
        cells.append(match[1])
        if match[2] != separator:
            yield _Record(start, match.end(), cells)
            start, cells = match.end(), []


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, cell) else cell


def _sample(text: str, separator: str) -> list[_Record]:
    filled = (record for record in _records(text, separator) if any(map(_unquoted, record.cells)))
    return list(islice(filled, _SAMPLED_ROWS))


def _fit(text: str, separator: str) -> tuple[float, bool]:
    """The share of the first rows that this separator cuts into equally many cells."""
    widths = [len(record.cells) for record in _sample(text, separator)] or [1]
    usual = statistics.mode(widths)
    if usual == 1:
        # One column, unless the header shows the separator or a short table stands below a long title.
        below = list(dropwhile(lambda width: width == 1, widths))
        return 0, widths[0] > 1 or (len(below) > 1 and len(set(below)) == 1) or separator == ","
    return widths.count(usual) / len(widths), True


def _line(text: str, offset: int) -> int:
    return 1 + text.count("\n", 0, offset) + text.count("\r", 0, offset) - text.count("\r\n", 0, offset)


def _check_quotes(text: str, separator: str) -> None:
    """pyarrow lets a quote that is never closed swallow the rows below it, without a word."""
    edge = rf"{separator}\r\n"
    # On Python 3.11.2, a possessive repeat ends in the wrong place unless its group is atomic.
    sound = re.match(rf'(?>[^"]++|(?<=[^{edge}])"|{_QUOTED} *(?:[{edge}]|\Z))*+', text)
    if sound and sound.end() < len(text):
        raise errors.BadValue(
            f"a quote opens a value in line {_line(text, sound.end())} and does not close at its end. "
            'Close it, and write a quote inside a quoted value twice ("").'
        )


def _cells(body: bytes, separator: str, width: int, nulls: Sequence[str] = ()) -> list[pa.Array]:
    from pyarrow import csv

    ragged = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    if not body:
        return [pa.array([], pa.large_string())] * width
    names = [str(position) for position in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            # One thread, so that the ragged row that gets reported is the first.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,
                invalid_row_handler=skip_if_blank,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=list(nulls),
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as cause:
        if ragged:
            raise _Ragged(ragged[0]) from None
        raise errors.BadValue(f"it does not parse as CSV ({cause}). Save it as Parquet.") from cause
    return [column.combine_chunks() for column in table.columns]


def _ragged(text: str, header: _Record, row: Any) -> errors.BadValue:
    # pyarrow counts rows, and an editor counts lines.
    found = re.compile(rf"(?<![^\r\n]){re.escape(row.text)}(?![^\r\n])").search(text, header.end)
    place = f"line {_line(text, found.start())}" if found else f"row {row.number}"
    return errors.BadValue(
        f"{place} has {display.count(row.actual_columns, 'cell')} where the table has "
        f"{row.expected_columns}: {display.quoted(row.text)}. Delete titles and notes around the table, "
        "complete short rows, and put quotes around values that contain the separator."
    )


def _is_filled(column: pa.Array) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)
