"""Where a table ends: at another table below it, or at a gap beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from dqlab.io.csv import names as csv_names
from dqlab.io.csv.footer import NOTE
from dqlab.io.csv.shapes import Columns, Kind, Row, is_common_name, kind_of

# How many rows below a row that may be a header are looked at.
ROWS_BELOW = 10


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

    def _is_heading(self, row: Row) -> bool:
        at = row.filled[0]
        is_misfit = at in self.body.typed or len(row.cells) < self.body.width
        is_unusual = row.is_set_off or sum(own.is_single for own in self.body.rows) == 0
        return kind_of(row[at]) is Kind.WORD and (is_misfit or is_unusual or len(row.cells) > 2)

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
        is_misfit = at in self.body.typed or len(row.cells) < self.body.width
        is_prose = (heads_a_table or row[at].count(" ") > 1) and not self.body.has(at, row[at])
        return kind_of(row[at]) is Kind.WORD and (is_misfit or is_prose)


def _could_head(row: Row, rest: Columns) -> bool:
    if (
        not rest.rows
        or rest.repeats_in(row)
        or rest.values_in(row)
        or csv_names.are_excuses(row, rest.named_by(row))
    ):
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
