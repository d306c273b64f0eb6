"""Tells titles, the header and data apart, among the first rows of a table. There may be no header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from dqlab.io.layout.names import DESCRIPTION, NO_UNIT, are_excuses, continues, is_units, remark, wraps
from dqlab.io.layout.rows import VALUES, Columns, Kind, Row, is_common_name, kind_of

_MOST_HEADER_ROWS, _MOST_ATTRIBUTES = 6, 12
_COMMENT_MARKS = ("# ", "% ", "// ")


@dataclass(frozen=True)
class Head:
    """Positions of rows. Those above `start` are titles, and the data begins at `body`.

    The rows between them make the names, except for the `remarks`, which say what their row is. In a header
    that `has_levels`, the first cell of each row but the last names the row, and no column.
    """

    start: int
    body: int
    remarks: dict[int, str] = field(default_factory=dict)
    has_levels: bool = False

    def names(self, rows: Sequence[Row]) -> list[Row]:
        found = [rows[at] for at in range(self.start, self.body) if at not in self.remarks]
        return [*(Row(["", *row.cells[1:]]) for row in found[:-1]), found[-1]] if self.has_levels else found


def find_head(rows: Sequence[Row], start: int | None, has_header: bool | None) -> Head:
    """The arguments are what the user said. A header that she stated has one row."""
    start = _after_titles(rows) if start is None else start
    if has_header is not None:
        return Head(start, start + has_header)
    if count := _count_levels(rows[start:]):
        return Head(start, start + count + 1, has_levels=True)
    if count := _count_attributes(rows[start:]):
        labelled = range(start + 1, start + 1 + count)
        return Head(start, labelled.stop, dict.fromkeys(labelled, DESCRIPTION))
    head = Head(start, start + 1)
    for at in range(start + 1, min(len(rows) - 1, start + _MOST_HEADER_ROWS)):
        if _numbers_the_columns(rows[at], rows[at + 1 :]):
            head = Head(start, at + 1, head.remarks | {at: "the numbers of the columns"})
            continue
        if _is_plainly_data(rows[at]):
            break
        names, body = head.names(rows), _body(rows, at + 1)
        is_wrapped = not head.remarks and wraps(rows[at], body) and not is_units(rows[at], body)
        if is_wrapped or continues(names, rows[at], body):
            head = Head(start, at + 1, head.remarks)
        elif what := remark(rows[start:at], rows[at], body, _below(rows, at + 1)):
            head = Head(start, at + 1, head.remarks | {at: what})
        else:
            break
    is_headless = head.body == start + 1 and is_data(rows[start], Columns(rows[start + 1 :]))
    return Head(start, start) if is_headless else head


def _count_levels(rows: Sequence[Row]) -> int:
    """pandas writes a row for each level of a pivot table's columns, and then one that names its index."""
    count = next((at for at, row in enumerate(rows[:_MOST_HEADER_ROWS]) if row.reach < rows[0].reach - 1), 0)
    if count < 2 or rows[count].has_values or len({len(row.cells) for row in rows[: count + 2]}) > 1:
        return 0
    index, corner = rows[count], rows[0][0]
    labels = [row.cells[index.reach :] for row in rows[:count]]
    has_groups = all(labels[0]) and len(set(labels[0])) < len(labels[0]) == len(
        set(zip(*labels, strict=True))
    )
    is_below_a_gap = not any(any(row.cells[1 : index.reach]) for row in rows[:count])
    is_index = len(index.filled) == index.reach and (
        not corner or index.reach > 1 or is_common_name(index[0])
    )
    return count if has_groups and is_below_a_gap and is_index else 0


def _count_attributes(rows: Sequence[Row]) -> int:
    """The rows such as "Unit,Percent" and "Released,2024-07-17" between the names and a series by date."""
    above = list(takewhile(lambda row: kind_of(row[0]) is Kind.WORD, rows[:_MOST_ATTRIBUTES]))
    if len(above) < 3 or not all(row[0] and len(row.cells) == len(above[0].cells) for row in above):
        return 0
    body = Columns(rows[len(above) :])
    if len(body.rows) < 3 or any(kind_of(row[0]) not in (Kind.TIME, Kind.YEAR) for row in body.rows[:3]):
        return 0
    worded = [row for row in above[1:] if not body.values_in(row)]
    is_described = 4 * len(worded) >= 3 * len(above[1:]) and any(
        len(body.named_by(row)) > 1 for row in worded
    )
    is_named = not body.unnamed_by(above[0]) and not above[0].has_values
    return len(above) - 1 if is_described and is_named and len({row[0] for row in above}) == len(above) else 0


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    if len(row.filled) < 3 or any(row[at] != str(at + 1) for at in range(row.reach)):
        return False
    return len(below) > 1 and not Columns(below).worded.isdisjoint(row.filled)


def _is_plainly_data(row: Row) -> bool:
    """Spares most files a look at all their columns."""
    return any(row[at] not in NO_UNIT and kind_of(row[at]) is Kind.NUMBER for at in row.filled)


def _below(rows: Sequence[Row], start: int) -> Columns:
    """The rows from `start` on, up to where the header comes again."""
    above = [row.cells for row in rows[max(start - _MOST_HEADER_ROWS, 0) : start - 1] if not row.is_single]
    return Columns(list(takewhile(lambda row: row.cells not in above, rows[start:])))


def _body(rows: Sequence[Row], start: int) -> Columns:
    """Those rows, less lone words, and the first if they may be the rest of a header."""
    below = _below(rows, start).rows
    below = [row for row in below if not row.is_single or row.has_values] or below
    first = next((at for at, row in enumerate(below[:_MOST_HEADER_ROWS]) if row.has_values), 0)
    # Words below an empty row rather head another table.
    return Columns(below if any(row.is_set_off for row in below[1:first]) else below[first:])


def _after_titles(rows: Sequence[Row]) -> int:
    """In doubt no row is a title: a faulty header or row is then reported as such."""
    wide = [at for at, row in enumerate(rows) if not row.is_single]
    if not wide:
        return _start_of_one_column(rows)
    at = wide[0]
    for following in wide[1:]:
        if not _gives_way(rows, at, following):
            break
        at = following
    return _start_below_lone_cells(rows, at) if at and rows[at - 1].is_single else at


def _start_of_one_column(rows: Sequence[Row]) -> int:
    at = next((at for at, row in enumerate(rows[:_MOST_HEADER_ROWS]) if at and row.is_set_off), 0)
    is_header = at and Columns(rows[at + 1 :]).named_by(rows[at])
    return at if is_header and not any(row.has_values for row in rows[:at]) else 0


def _start_below_lone_cells(rows: Sequence[Row], at: int) -> int:
    """`at` is the first row of several cells that is no title."""
    row, above, body = rows[at], rows[at - 1], _body(rows, at + 1)
    if _below(rows, at + 1).width == 1:
        return 0  # one column, with a stray separator
    if (body.named_by(row) and not body.values_in(row)) or row.is_mostly_names:
        return at
    if row.reach <= 2 and not row.is_set_off and not above[0].startswith(_COMMENT_MARKS):
        # Above two columns, one cell is rather the header: of a pandas series, or of numbers like 1,5.
        if above.filled == [1]:
            return at - 1
        is_name = is_common_name(above[0]) and " " not in above[0]
        if (is_name or (row.has_values and body.width <= 2)) and not any(map(is_common_name, row.cells)):
            return 0
    while (
        at and len(rows[at - 1].cells) == len(row.cells) and body.values_in(rows[at - 1]) and row.has_values
    ):
        at -= 1
    # More lone cells than rows below them are rather rows of a table whose other columns are mostly empty.
    return at if at <= max(len(rows) - at, 3) or row.is_set_off else 0


def _gives_way(rows: Sequence[Row], at: int, following: int) -> bool:
    """Whether a row of several cells is a title, and the next such row is a better header."""
    row, other = rows[at], rows[following]
    has_records = sum(kind_of(str(lone)) in VALUES for lone in rows[at + 1 : following]) > 1
    if _is_plainly_data(other) or has_records or following + 1 == len(rows):
        return False
    if row[0].endswith(":") and len(row.filled) == 2 and not (row[1].endswith(":") or other.has_values):
        return True
    body = _body(rows, following + 1)
    if body.values_in(other) or body.repeats_in(other) or is_data(row, body):
        return False
    is_ragged = row.reach > body.width or len(row.cells) <= max(body.counts, default=0)
    is_setting = row[0].endswith(":") or (row.has_values and not _are_names(row))
    is_comment = row[0].startswith(_COMMENT_MARKS) and not is_units(other, body)
    # As in "Payments, April, 2016", above "Date,Supplier,Amount".
    ends_in_a_year = [kind_of(row[at]) for at in row.filled][-2:] == [Kind.WORD, Kind.YEAR]
    is_dated = ends_in_a_year and other.is_mostly_names and not is_common_name(row[0])
    is_setting = is_setting or is_comment or is_dated
    may_span = following == at + 1 and row.reach <= body.width and not is_setting
    if may_span and continues([row], other, body) and _spans(row, other):
        return False
    is_faulty = is_ragged or is_setting or bool(body.unnamed_by(row))
    is_sound = not is_faulty and not (other.is_set_off and other.is_mostly_names and not row.is_mostly_names)
    if is_sound and remark([row], other, body, _below(rows, following + 1)):
        return False
    if 2 * len(body.unnamed_by(other)) > len(other.filled):
        # It may be the top of a header of several rows.
        after = rows[following + 1]
        is_top = continues([other], after, _body(rows, following + 2)) and _spans(other, after)
        return is_faulty and is_top
    named = body.named_by(other)
    if named and len(named) >= sum(map(body.is_full, body.typed)) - 1 and not are_excuses(other, named):
        if is_units(other, body) and not (is_ragged or is_setting):
            return False
        # Words that more words follow may be the rows of a narrower table.
        after = rows[following + 1]
        is_last = after.has_values or after.is_single or is_units(after, body) or other.is_mostly_names
        return (is_faulty or other.is_set_off or following > at + 1) and (is_last or is_setting)
    # Columns of text say little, so the row has to be much the narrower, or the other must sound like names.
    if not is_faulty or other.has_values:
        return other.is_set_off and other.is_mostly_names and not any(map(is_common_name, row.cells))
    return 2 * len(row.filled) <= len(other.filled) or (other.is_mostly_names and not row.is_mostly_names)


def _are_names(row: Row) -> bool:
    """Whether its values are dates or numbers that name columns, unlike the date in "Exported,2024-01-31"."""
    kinds = [kind_of(row[at]) for at in row.filled]
    return kinds.count(Kind.TIME) > 1 or 2 * kinds.count(Kind.NUMBER) > len(kinds)


def _spans(row: Row, below: Row) -> bool:
    """Whether a row with gaps names groups of columns, and is no title such as "Sales,,Page 1"."""
    names = [below[at] for at in below.filled]
    if len(set(names)) < len(names) or any(below[at] in ("", row[at]) for at in row.filled):
        return True
    if any(row[at] == row[at + 1] for at in row.filled[1:]):
        return not below.is_set_off  # merged cells
    starts = [at for at in row.filled if at]
    widths = [end - start for start, end in pairwise([*starts, below.reach])]
    return not below.is_set_off and (len(widths) > 1 or not row[0]) and min(widths, default=0) > 1


def is_data(row: Row, below: Columns) -> bool:
    if not below.rows:
        return row.has_values and not any(map(is_common_name, row.cells))
    kinds = {at: kind_of(row[at]) for at in row.filled}
    if set(kinds.values()) == {Kind.MISSING} and len(kinds) > len({row[at] for at in kinds}):
        return True
    if not row.has_values and Kind.YEAR not in kinds.values():
        return _is_text_data(row, below)
    # 5% above 1.5 and 2.5 is a name.
    values = [at for at in below.values_in(row) if _signs(row[at]) in map(_signs, below.column(at))]
    named = below.named_by(row)
    # A year among amounts may be one of them, if the row has other values.
    amounts = [at for at in values if kinds[at] is not Kind.YEAR]
    if not values or len(named) > len(amounts) or any(kinds[at] is not Kind.YEAR for at in named):
        return False
    if _is_numbering(row):
        # It is the first record if a counter goes on from it.
        return len(below.rows) > 2 and all(own[0] == str(at) for at, own in enumerate(below.rows, 1))
    return not _is_matrix_header(row, below, values)


def _is_numbering(row: Row) -> bool:
    """pandas numbers the columns of a frame that has no labels."""
    return all(row[at] == str(number) for number, at in enumerate(row.filled))


def _signs(value: str) -> set[str]:
    return set(value) & set("%<>$£€")


def _is_matrix_header(row: Row, below: Columns, values: list[int]) -> bool:
    """Numbers such as wavelengths may be names too. Then they rise, beside a corner that is no label."""
    if len(values) < 3 or not below.is_full(0):
        return False
    is_name = is_common_name(row[0]) and not any(is_common_name(other[0]) for other in below.rows)
    is_corner = not row[0] or (is_name and 0 in below.worded)
    numbers = [float(row[at]) for at in values if re.fullmatch(r"\d+(\.\d+)?", row[at])]
    return is_corner and len(numbers) == len(values) and all(a < b for a, b in pairwise(numbers))


def _is_text_data(row: Row, below: Columns) -> bool:
    """Words are data if they come again in their column, or have the form of its codes or addresses."""
    # The header of a later table has the same words too.
    rows = takewhile(lambda other: not other.is_set_off and other.is_single == row.is_single, below.rows)
    others = Columns([other for other in rows if other.cells != row.cells])
    signs = [at for at in row.filled if _is_of_a_kind(row[at], others.column(at))]
    if len(signs) < 3:  # A name of one letter may be among the values by chance.
        signs = [at for at in signs if len(row[at]) > 1]
    if not signs or row.is_mostly_names or below.named_by(row):
        return False
    rest = [at for at in row.filled if at not in signs]
    against = [at for at in rest if others.excludes(at, row[at]) or is_common_name(row[at])]
    return len(against) < len(signs)


def _is_of_a_kind(cell: str, column: list[str]) -> bool:
    if len(column) < 2:
        return False
    if cell in column:
        # The columns of a survey's tick boxes hold their own name and nothing else.
        return len(set(column)) > 1 and kind_of(cell) is Kind.WORD
    form = _form(cell)
    return (form in ("address", "link") or sum(map(str.isdigit, cell)) > 1) and all(
        _form(t) == form for t in column
    )


def _form(text: str) -> str:
    if re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", text):
        return "address"
    return "link" if re.match(r"\w+://", text) else re.sub(r"[^\W\d_]", "A", re.sub(r"\d+", "9", text[:80]))


def may_be_data(row: Row, below: Columns) -> bool:
    """Whether nothing tells this header from the rows below it."""
    if len(below.rows) < 2 or any(map(is_common_name, row.cells)):
        return False
    if _is_numbering(row):
        return bool(row[0]) and all(below.has(at, row[at]) for at in row.filled)
    if all(len(row[at]) == 1 for at in row.filled):
        return len(row.filled) > 1 and all(below.has(at, row[at]) for at in row.filled)
    columns = {at: below.column(at) for at in row.filled if below.counts[at] and row[at]}
    # Most headers are told by their first word above a value, which spares a look at all columns.
    if any(kind_of(row[at]) is Kind.WORD and kind_of(column[0]) in VALUES for at, column in columns.items()):
        return False
    words = {at: column for at, column in columns.items() if kind_of(row[at]) is Kind.WORD}
    return (
        bool(words)
        and not (below.named_by(row) or row.has_values)
        and not any(
            below.excludes(at, row[at]) or _style(row[at]) not in map(_style, column)
            for at, column in words.items()
        )
    )


def _style(text: str) -> tuple[bool, ...]:
    return text.isupper(), text[0].isupper(), "_" in text, " " in text, any(map(str.isdigit, text))
