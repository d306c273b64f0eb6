"""Where the table is in a CSV text, and what its columns are called."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.formats.csv.dialect import CsvRecord, Dialect, unquoted
from dqlab.io.formats.csv.sniffing import sniff
from dqlab.io.layout import tables
from dqlab.io.layout.header import Head, may_be_data
from dqlab.io.layout.names import joined
from dqlab.io.layout.rows import Columns, Row, is_common_name
from dqlab.io.layout.tables import TableHead
from dqlab.io.options import ReadOptions
from dqlab.io.parts import Skipped
from dqlab.io.sources.decoding import DecodedText, count_lines
from dqlab.io.types.inference import Key
from dqlab.table.labels import keys_of

_FEWEST_WHOLE = 10
_OPTIONAL = re.compile(r"(?i)comment|remark|notes?\b|flag|error|warning|other|optional")


@dataclass(frozen=True)
class CsvLayout:
    """A row has `width` cells, or from `fewest` to `widest` if it leaves out or adds empty ones at its end.

    `names` go by position. Those of the `unnamed` are made up, and are columns only where they have values.
    The data starts at the byte `body_start`, and the next table in `next_line`, if the head shows one.
    If the header `is_stated`, no other is looked for.
    """

    dialect: Dialect
    names: dict[int, str]
    unnamed: frozenset[int]
    width: int
    fewest: int
    widest: int
    # How many empty lines follow every row, and so set nothing off.
    spacing: int
    body_start: int
    first_line: int
    next_line: int | None
    table: TableHead
    is_stated: bool
    side_by_side: list[range]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    # How many columns to the left belong to other tables.
    first_column: int = 0

    @cached_property
    def keys(self) -> dict[int, Key]:
        return dict(zip(self.names, keys_of(list(self.names.values())), strict=True))


def detect(source: DecodedText, options: ReadOptions, known: Dialect | None) -> CsvLayout:
    """From the text that is at hand. It raises `TooShort` if that does not tell."""
    text = source.data.decode()
    sample = sniff(text, options, source.is_all, known)
    if not sample.records:
        raise errors.BadValue("it is empty. Export it again, with a header row.")
    start = None if options.skip_rows is None else 0
    comments, found = (
        (sample.comments, sample.records) if start is None else ([], sample.comments + sample.records)
    )

    def line_of(record: CsvRecord) -> int:
        return source.line + count_lines(text[: record.start].encode())

    rows, spacing = _rows(found, text)
    head, end, following = tables.first_table(rows, start, options.header)
    is_stated = options.header is not None and options.table_number is None
    if is_stated:
        end, following = len(rows), None
    header, again = head.names(rows), [row.cells for row in rows[head.start : head.body]]
    body = Columns([row for row in rows[head.body : end] if row.cells not in again])
    dialect, first, lines = sample.dialect, found[head.start], list(map(line_of, found[: head.body + 1]))
    shift = int(len(header) == 1 and _lacks_a_name_for_labels(dialect, first, found[head.body : end], body))
    reach = shift + max((row.reach for row in header), default=0)
    width = max(reach, min(statistics.multimode(len(row.cells) for row in body.rows or header)))
    if header:
        named = {at + shift: name for at, name in joined(header).items()}
        room = min(shift + max(len(row.cells) for row in header), width)
    else:
        named, room = _made_up_names(body, width, options), width
    # This is what pandas calls them.
    unnamed = {
        at: f"Unnamed: {at}" if header else f"column_{at + 1}" for at in range(room) if at not in named
    }
    if not known and _is_spaced(first.cells[1:]):
        dialect = replace(dialect, is_spaced=True)
    written = text[first.start : found[head.body - 1].end].encode() if header else b""
    if len(written) > limits.ROW_BYTES:
        raise limits.too_long(f"line {lines[head.start]}")
    dialect.quotes_in(written, lines[head.start])
    skipped = _left_out(rows, head, lines)
    if comments:
        top, last = line_of(comments[0]), line_of(comments[-1])
        shown = display.quoted(text[comments[0].start : comments[0].end].strip())
        place = f"line {top}" if top == last else f"lines {top} to {last}"
        skipped = (Skipped(place, f"comments above the table, {shown}", len(comments)), *skipped)
    return CsvLayout(
        dialect=dialect,
        names=dict(sorted((named | unnamed).items())),
        unnamed=frozenset(unnamed),
        width=width,
        fewest=_fewest(named, body),
        widest=max(width, len(first.cells)),
        spacing=spacing,
        body_start=len(text[: first.start].encode()) + len(written),
        first_line=lines[head.start],
        next_line=None if following is None else line_of(found[following]),
        table=TableHead(rows[head.start : head.body], body),
        is_stated=is_stated,
        side_by_side=tables.side_by_side(list(named), body) if header and not is_stated else [],
        skipped=skipped,
        notes=_notes(rows, head, body, lines, named) if options.header is None else (),
    )


def _rows(records: Sequence[CsvRecord], text: str) -> tuple[list[Row], int]:
    """And their `spacing`."""
    between = (text[above.end : below.start] for above, below in pairwise(records))
    gaps = [count_lines(gap.encode()) if gap else 0 for gap in between]
    spacing = int(len(gaps) > 3 and min(gaps) > 0)
    spaced = zip(records, [0, *gaps], strict=True)
    return [Row(record.values, gap > spacing) for record, gap in spaced], spacing


def _is_spaced(cells: Sequence[str]) -> bool:
    return any(cells[:1]) and all(cell.startswith(" ") for cell in cells if cell)


def _made_up_names(body: Columns, width: int, options: ReadOptions) -> dict[int, str]:
    used = max(at + 1 for at in [0, *body.counts] if at < width)
    given = list(options.schema) if used <= len(options.schema) <= width else []
    # Only a last column can be a trailing separator.
    return dict(enumerate(given or [f"column_{at + 1}" for at in range(max(used, width - 1))]))


def _lacks_a_name_for_labels(
    dialect: Dialect, header: CsvRecord, below: Sequence[CsvRecord], body: Columns
) -> bool:
    """R's write.table leaves no cell in the header for its row labels.

    Rows with a trailing separator or a decimal comma have one more cell too, and must not be shifted.
    """
    count = len(header.cells)
    if not below or any(len(record.cells) != count + 1 for record in below) or not unquoted(header.cells[-1]):
        return False
    labels = [row[0] for row in body.rows]
    if len(set(labels)) < len(labels) or not body.is_full(0) or not body.counts[count]:
        return False
    is_numbered = labels == [str(number) for number in range(1, len(labels) + 1)]
    if all(cell[:1] == '"' for cell in [*header.cells, *(record.cells[0] for record in below)]):
        return body.is_full(count) or (is_numbered and not is_common_name(header.cells[0]))
    is_matrix = 0 in body.worded and len(body.typed) == count > 1 and not is_common_name(header.cells[0])
    return dialect.separator in "\t " and body.is_full(count) and len(labels) > 2 and is_matrix


def _fewest(names: dict[int, str], body: Columns) -> int:
    """Some programs leave out a row's last cells if they are empty. One short row is rather a damaged one."""
    named = max(names) + 1
    short = [row for row in body.rows if len(row.cells) < named]
    if len(short) == len(body.rows) > 0 and len({len(row.cells) for row in short}) < 3:
        # Only the names can show that it is the last columns that are left out.
        are_optional = all(_OPTIONAL.search(name) for at, name in names.items() if at >= body.width)
        return body.width if are_optional else named
    if len(short) < max(3, len(body.rows) / 10):
        # Excel leaves out columns that have no value in some sixteen rows, which may start anywhere.
        return min(named, max(body.counts) + 1) if len(body.rows) - len(short) >= _FEWEST_WHOLE else named
    # A line break in a value with no quotes makes two short rows of one.
    whole = Columns([row for row in body.rows if len(row.cells) >= named])
    halves = [
        second
        for first, second in pairwise(body.rows)
        if len(first.cells) + len(second.cells) - 1 == whole.width
        and max(len(first.cells), len(second.cells)) < named
        and (whole.named_by(second) or not whole.values_in(second))
    ]
    return min(2, *(len(row.cells) for row in short)) if 4 * len(halves) < len(short) else named


def _left_out(rows: Sequence[Row], head: Head, lines: Sequence[int]) -> tuple[Skipped, ...]:
    reasons = dict.fromkeys(range(head.start), "a title above the table") | head.remarks
    return tuple(
        Skipped(f"line {lines[at]}", f"{what}, {display.quoted(str(rows[at]))}")
        for at, what in reasons.items()
    )


def _notes(
    rows: Sequence[Row], head: Head, body: Columns, lines: Sequence[int], names: dict[int, str]
) -> tuple[str, ...]:
    line, header = lines[head.start], head.names(rows)
    if not header:
        return (
            f"line {line} holds values, so it was read as data, and the columns are named "
            f"{display.listing(list(names.values()), 2)}. If it is the header, set the header option.",
        )
    if len(header) > 1:
        return (
            f"the header takes lines {line} to {lines[head.body - 1]}, which were joined into names such as "
            f"{display.quoted(max(names.values(), key=len))}.",
        )
    if head.body == 1 and may_be_data(header[0], body):
        return (
            f"line {line} was read as the header, though it looks like the rows below it: "
            f"{display.quoted(str(header[0]))}. The header option says whether it is one.",
        )
    return ()
