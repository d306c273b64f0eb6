"""Where a table is among others: below any settings, above the next table, or beside a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from dqlab.io.layout.footer import NOTE
from dqlab.io.layout.header import Head, find_head
from dqlab.io.layout.names import are_excuses
from dqlab.io.layout.rows import VALUES, Columns, Kind, Row, is_common_name, kind_of

# How many rows below a row that may be a header are looked at.
ROWS_BELOW = 10


def first_table(
    rows: Sequence[Row], start: int | None, has_header: bool | None
) -> tuple[Head, int, int | None]:
    """Its head, where its rows end, and where the header of the next table is, if the rows show one."""
    top = _after_settings(rows) if start is None else 0
    while True:
        head = _shifted(find_head(rows[top:], start, has_header), top)
        following = _next_header(rows, head)
        if following is None:
            return head, len(rows), None
        end = _above_titles(rows, head.body, following)
        # The next table has no say in what this one's header is.
        head = _shifted(find_head(rows[top:end], head.start - top, has_header), top)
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
    remarks = {at + by: what for at, what in head.remarks.items()}
    return Head(head.start + by, head.body + by, remarks, head.has_levels)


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


@dataclass(frozen=True)
class TableHead:
    """The rows of a table's header, its remarks included, and its first rows of data."""

    header: Sequence[Row]
    body: Columns

    @property
    def _width(self) -> int:
        return self.body.width or max((len(row.cells) for row in self.header), default=0)

    def has_in_header(self, row: Row) -> bool:
        return any(row.folded == own.folded for own in self.header)

    def starts_again(self, row: Row) -> bool:
        return bool(self.header) and not row.is_single and row.folded == self.header[0].folded

    def is_ended_by(self, row: Row, titles: Sequence[Row], below: Sequence[Row]) -> bool:
        """Whether the row is the header of another table, and not just an odd row of this one.

        `titles` are the lone cells right above it.
        """
        kinds = [kind_of(row[at]) for at in row.filled]
        if (
            row.is_single
            or row.has_values
            or Kind.WORD not in kinds
            or 4 * kinds.count(Kind.MISSING) > len(kinds)
        ):
            return False
        if self.has_in_header(row) or self.body.repeats_in(row):
            return False
        # A lone cell may as well be a row with missing values.
        is_titled = any(self._is_heading(title) for title in titles)
        has_empty_row = any(own.is_set_off for own in [*titles, row])
        has_gap = has_empty_row or is_titled
        names = self.header[0].folded if self.header else [""]
        starts_alike = row.folded[0] == names[0] != ""
        shared = len({name for name in row.folded if name and name in names})
        if shared > 1 and 2 * shared >= len(row.filled) and (has_gap or starts_alike):
            return True
        rest = Columns(_until_an_empty_row(below))
        if has_gap and len(self._added_columns(row, rest)) > 1:
            return True
        if not _could_head(row, rest) or (not rest.typed and any(NOTE.fullmatch(str(t)) for t in titles)):
            return False
        named = rest.named_by(row)
        if not (self.body.rows or named or row.is_mostly_names or len(row.cells) > self._width):
            return False  # The lone cells above it are the first rows of data.
        if self._has_other_columns(row, rest, is_announced=has_gap or starts_alike):
            return True
        if (
            is_titled
            and len(rest.rows) > 1
            and {len(own.cells) for own in rest.rows} == {len(row.cells)} != {self._width}
        ):
            return True
        changed = {*self.body.worded.intersection(named), *rest.worded.intersection(self.body.named_by(row))}
        if not has_gap:
            return (len(changed) > 1 and len(named) > 1) or (starts_alike and bool(named))
        if (
            starts_alike
            or (row.is_mostly_names and bool(named or changed))
            or self._has_other_values(row, rest)
        ):
            return True
        if has_empty_row and all(is_common_name(row[at]) for at in row.filled):
            return bool(titles) or all(row[at].isalpha() for at in row.filled)
        if is_titled or (changed and (named or len(changed) > 1) and len(rest.rows) > 1):
            return bool(named or changed) or all(rest.excludes(at, row[at]) for at in row.filled)
        is_all_named = len({row[at] for at in named}) == len(rest.typed) > 0
        return is_all_named and (len(named) > 1 or any(map(is_common_name, row.cells)))

    def _is_misfit(self, lone: Row) -> bool:
        return lone.filled[0] in self.body.typed or len(lone.cells) < self.body.width

    def _is_heading(self, row: Row) -> bool:
        at = row.filled[0]
        is_unusual = row.is_set_off or sum(own.is_single for own in self.body.rows) == 0
        return kind_of(row[at]) is Kind.WORD and (self._is_misfit(row) or is_unusual or len(row.cells) > 2)

    def _added_columns(self, row: Row, rest: Columns) -> list[int]:
        used = {*self.body.counts, *(at for own in self.header for at in own.filled)}
        return [at for at in row.filled if at not in used and 2 * rest.counts[at] > len(rest.rows)]

    def _has_other_columns(self, row: Row, rest: Columns, is_announced: bool) -> bool:
        named = rest.named_by(row)
        if added := self._added_columns(row, rest):
            return bool(named) or row.is_mostly_names or (is_announced and len(added) > 1)
        # Rows that only leave out their last, empty cells do not make a table.
        is_resized = len(row.cells) == rest.width != self._width
        return is_resized and (len(named) > 1 or (is_announced and (bool(named) or row.is_mostly_names)))

    def _has_other_values(self, row: Row, rest: Columns) -> bool:
        """Whether most columns hold something else from here on: no values, or none of their few words."""
        body = self.body

        def differs(at: int) -> bool:
            if not row[at]:
                return body.is_full(at) and not rest.counts[at]
            if at in body.typed:
                return at in rest.worded
            return body.excludes(at, row[at]) and set(rest.column(at)).isdisjoint(body.column(at))

        is_unlike_the_rest = rest.named_by(row) or any(rest.excludes(at, row[at]) for at in row.filled)
        return bool(is_unlike_the_rest) and sum(map(differs, body.counts)) >= max(2, len(body.counts) / 2)

    def is_title(self, row: Row, heads_a_table: bool) -> bool:
        """Whether a lone cell between the data and a header is no record."""
        at = row.filled[0]
        is_prose = (heads_a_table or row[at].count(" ") > 1) and not self.body.has(at, row[at])
        return kind_of(row[at]) is Kind.WORD and (self._is_misfit(row) or is_prose)


def _could_head(row: Row, rest: Columns) -> bool:
    if not rest.rows or rest.repeats_in(row) or rest.values_in(row) or are_excuses(row, rest.named_by(row)):
        return False
    return len(rest.unnamed_by(row)) <= len(row.filled) <= 2 * len(set(filter(None, row.cells)))


def _until_an_empty_row(rows: Sequence[Row]) -> Sequence[Row]:
    rows = rows[:ROWS_BELOW]
    return rows[: next((at for at, row in enumerate(rows) if at and row.is_set_off), len(rows))]


def side_by_side(names: Sequence[int], body: Columns) -> list[range]:
    """The columns of each table, where empty columns part groups whose rows end at different heights."""
    used = sorted({*names, *body.counts})
    runs = [[at for _, at in run] for _, run in groupby(enumerate(used), lambda pair: pair[1] - pair[0])]
    groups = [range(run[0], run[-1] + 1) for run in runs]
    if len(groups) < 2 or min(map(len, groups)) < 2:
        return []
    heights = []
    for group in groups:
        is_used = [any(row[at] for at in group) for row in body.rows]
        if sum(is_used) < 2 or any(later and not earlier for earlier, later in pairwise(is_used)):
            return []
        heights.append(sum(is_used))
    # One more row may be the totals of one table.
    return groups if max(heights) - min(heights) > 1 else []
