"""Finds the first table among a file's first rows, below any settings and above any other table."""

from collections.abc import Sequence

from dqlab.io.csv import header as csv_header
from dqlab.io.csv.header import Head
from dqlab.io.csv.shapes import VALUES, Columns, Row, is_common_name, kind_of
from dqlab.io.csv.tables import ROWS_BELOW, TableHead


def find(rows: Sequence[Row], start: int | None, has_header: bool | None) -> tuple[Head, int, int | None]:
    """Its head, where its rows end, and where the header of the next table is, if the rows show one."""
    top = _after_settings(rows) if start is None else 0
    while True:
        head = _shifted(csv_header.find(rows[top:], start, has_header), top)
        following = _next_header(rows, head)
        if following is None:
            return head, len(rows), None
        end = _above_titles(rows, head.body, following)
        # The next table has no say in what this one's header is.
        head = _shifted(csv_header.find(rows[top:end], head.start - top, has_header), top)
        if start is not None or not _is_preamble(rows[:end], head, rows[following:]):
            return head, end, following
        top = following


def _after_settings(rows: Sequence[Row]) -> int:
    """Passes over paragraphs such as "Site,North" and "Rate,10", as far as a header follows them."""
    top = start = 0
    for end in (at for at, row in enumerate(rows[:-1]) if at and row.is_set_off):
        pairs = [row for row in rows[start:end] if not row.is_single]
        if pairs and not _are_settings(pairs):
            break
        start = end
        if pairs and _starts_with_a_header([row for row in rows[end:] if not row.is_single]):
            top = end
    return top


def _starts_with_a_header(rows: Sequence[Row]) -> bool:
    """Two words above more words may as well go on with a table of two columns."""
    if not rows or rows[0].has_values:
        return False
    return len(rows[0].filled) > 2 or rows[0].is_mostly_names or bool(Columns(rows[1:]).named_by(rows[0]))


def _are_settings(rows: Sequence[Row]) -> bool:
    if any(len(row.filled) > 2 for row in rows):
        return False
    keys = [row[row.filled[0]] for row in rows]
    if len(rows) == 1:
        return keys[0].endswith(":") or (rows[0].has_values and is_common_name(keys[0]))
    count = sum(key.endswith(":") or is_common_name(key) for key in keys)
    return 2 * count > len(keys) == len(set(keys)) and not rows[0].is_mostly_names


def _shifted(head: Head, by: int) -> Head:
    return Head(head.start + by, head.body + by, {at + by: what for at, what in head.remarks.items()})


def _above_titles(rows: Sequence[Row], body: int, end: int) -> int:
    """One lone value may be a title, such as a year. Two in a row are records."""
    while end > body and rows[end - 1].is_single:
        if all(kind_of(str(row)) in VALUES for row in rows[end - 2 : end]):
            break
        end -= 1
    return end


def _next_header(rows: Sequence[Row], head: Head) -> int | None:
    header = rows[head.start : head.body]
    for at in range(head.body + 1, len(rows)):
        row, above = rows[at], rows[at - 1]
        is_odd = (
            row.is_set_off
            or above.is_single
            or len(row.cells) != len(above.cells)
            or row[0] == rows[head.start][0]
        )
        if row.has_values or not (
            is_odd or row.reach > above.reach or (at + 1 < len(rows) and rows[at + 1].has_values)
        ):
            continue
        end = _above_titles(rows, head.body, at)
        if TableHead(header, Columns(rows[head.body : end])).is_ended_by(row, rows[end:at], rows[at + 1 :]):
            return at
    return None


def _is_preamble(rows: Sequence[Row], head: Head, below: Sequence[Row]) -> bool:
    """Whether what seemed a table is a list of settings, such as instruments write above their readings."""
    header, body = rows[head.start], Columns([row for row in rows[head.body :] if not row.is_single])
    if not body.rows:
        return sum(kind_of(str(row)) in VALUES for row in rows[head.body :]) < 3
    keys = [row[0] for row in rows[head.start :] if not row.is_single]
    if all(key.startswith(("#", "%", "!")) for key in keys) or 2 * sum(
        key.endswith(":") for key in keys
    ) > len(keys):
        return True
    if len({*header.folded} & {*below[0].folded} - {""}) > 1 or (0 in body.typed and len(body.rows) > 1):
        return False
    has_names = (
        head.body > head.start and not header.has_values and len(body.unnamed_by(header)) < len(header.filled)
    )
    is_wide = len(header.filled) > 2
    if len(body.rows) == 1:
        # Some programs write their settings as a table of one row, in the first two lines.
        is_table = has_names and (is_wide or len(body.named_by(header)) > 1)
        return not is_table or (not head.start and len(below) > ROWS_BELOW)
    if has_names and (is_wide or body.named_by(header) or header.is_mostly_names):
        return False
    if len(body.typed) > 1 or len(body.counts) > 4:
        return len(body.rows) < 3
    # Settings have numbers here and words there.
    is_mixed = not body.counts.keys() <= body.worded | body.typed.keys()
    return (is_mixed or not has_names or _are_settings([header, *body.rows])) and len(set(keys)) == len(keys)
