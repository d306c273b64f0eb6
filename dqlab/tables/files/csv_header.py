"""Tells titles, the header and data apart, among the first rows of a table."""

import re
import statistics

from dqlab.tables.files import cells, dates

_MOST_TITLES = 50
_YEAR = r"(19|20)\d\d"
_KINDS = {
    "missing": [re.compile(cells.MARKERS), re.compile("")],
    "number": [re.compile(f"{cells.POINT_NUMBER}|{cells.COMMA_NUMBER}|{cells.GROUPED_NUMBER}")],
    "boolean": [re.compile(cells.BOOLEAN)],
    "time": list(map(re.compile, dates.SPELLINGS)),
}


def reach(row: list[str]) -> int:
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


def is_data(row: list[str], below: list[list[str]]) -> bool:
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


def first_row(rows: list[list[str]], set_off: list[bool]) -> int:
    """How many rows are titles. In doubt none is: a faulty header or row is then reported as such.

    `set_off` says of each row whether an empty one stands above it.
    """
    usual = statistics.mode(map(len, rows))
    if usual == 1 and len(rows[-1]) > 1:
        at = next(at for at, row in enumerate(rows) if len(row) > 1)
        return at if at <= _MOST_TITLES and _is_header(rows[at], rows[at + 1 :]) else 0
    for at, row in enumerate(rows[: _MOST_TITLES + 1]):
        below = rows[at + 1 :]
        regular = [other for other in below if len(other) == usual] or [row + [""] * usual]
        used = [position for position in range(usual) if any(other[position] for other in regular)]
        if reach(row) > usual or len(row) < max(used, default=0) + 1:
            continue
        names_all = all(row[position] for position in used if position) and (any(row[1:]) or used == [0])
        if names_all or is_data(row, below):
            most = max((sum(map(bool, title)) for title in rows[:at]), default=0)
            if most > max(1, len(used) // 2) and not _is_header(row, below):
                return 0
            # Above two columns of values, one cell is rather a faulty header, or names numbers like 1,5.
            if (
                at
                and usual <= 2
                and not all(_kind(c) in ("text", "missing") or re.fullmatch(_YEAR, c) for c in row)
            ):
                return 0
            return _after_preamble(rows, set_off, at)
    return 0


def _after_preamble(rows: list[list[str]], set_off: list[bool], start: int) -> int:
    """Lines such as "Exported,2024-01-31" are as wide as a narrow table, and pass for its header."""
    for at in range(start + 1, min(len(rows) - 1, _MOST_TITLES + 1)):
        has_value = at == start + 1 and any(_kind(cell) in ("number", "time") for cell in rows[start][1:])
        if (set_off[at] or has_value) and all(rows[at][1:]) and _is_header(rows[at], rows[at + 1 :]):
            return start if any(is_data(row, rows[at + 1 :]) for row in rows[start:at]) else at
    return start
