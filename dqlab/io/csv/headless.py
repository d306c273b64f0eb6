"""Whether a table's first row is data, so that it has no header."""

import re
from itertools import pairwise, takewhile

from dqlab.io.csv.shapes import VALUES, Columns, Kind, Row, is_common_name, kind_of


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
