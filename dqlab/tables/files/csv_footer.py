"""The notes and totals at the end of a table."""

import re
from collections.abc import Sequence

from dqlab.tables.files.csv_shapes import Columns, Kind, Row, kind_of

NOTE = re.compile(
    r"(?is)((foot)?notes?|sources?|key|legend|n\.?b\.?)\s*(\d*:.*)?|"
    r"(\*+|[†‡©#]|\(\w\)|\[\w+\])\s*[^\W\d].* .*|\(\d+ rows?( affected)?\)|end of (report|file|data)\W*|```"
)
_TOTALS = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_SUMMARY = re.compile(r"(?is)(grand |sub-? ?)?totals?\b.*|(sum|summe|average|mean|m(in|ax)(imum)?)\W*")


def is_totals(label: object) -> bool:
    """Whether a row with this first cell looks like the totals of the rows above it."""
    return isinstance(label, str) and bool(_TOTALS.fullmatch(label))


class Footer:
    """Judges the last rows of a table by its first rows, the `body`."""

    def __init__(self, body: Columns) -> None:
        self._records = Columns(
            [row for row in body.rows if not (row.is_single or _SUMMARY.fullmatch(row[row.filled[0]]))]
        )

    def reasons(self, last: Sequence[Row]) -> list[str]:
        """What each of the last rows is, from the bottom up, as long as they are not data."""
        end = len(last)
        for at in reversed(range(len(last))):
            row = last[at]
            if len(row.filled) > 2 or (row.has_values and not row.is_single and not row.is_set_off):
                break
            # A note takes the lone cells below it along, and any prose if it is called a note.
            takes_along = NOTE.fullmatch(row[row.filled[0]]) or all(own.is_single for own in last[at:end])
            if (at + 1 == end or takes_along) and self._is_note(row):
                end = at
        notes = len(last) - end
        while end and self._is_summary(last[end - 1]):
            end -= 1
        return ["a note below the table"] * notes + ["a summary of the table"] * (len(last) - notes - end)

    def may_be_totals(self, row: Row) -> bool:
        """Whether the last row of data is labelled as totals, or has only amounts."""
        at = row.filled[0]
        if is_totals(row[at]):
            return True
        above = Columns([own for own in self._records.rows if own.cells != row.cells]) if at else None
        if above is None or len(above.rows) < 2 or not all(map(above.is_full, range(at))) or at < 2:
            return False
        return bool(_SUMMARY.fullmatch(row[at])) or all(
            kind_of(row[own]) is Kind.NUMBER for own in row.filled
        )

    def _is_summary(self, row: Row) -> bool:
        """Among dates or numbers, "Total" cannot be the name of a record."""
        at = row.filled[0]
        return bool(_SUMMARY.fullmatch(row[at])) and len(self._records.rows) > 1 and at in self._records.typed

    def _is_misfit(self, row: Row) -> bool:
        return row.filled[0] in self._records.typed or len(row.cells) <= max(self._records.counts, default=0)

    def _is_note(self, row: Row) -> bool:
        at, records = row.filled[0], self._records
        if not (row.is_single or row.is_set_off or NOTE.fullmatch(row[at])):
            return False
        if kind_of(row[at]) is not Kind.WORD or not records.rows:
            return False
        if not row.is_single:
            is_parted = row.is_set_off + self._is_misfit(row) + bool(NOTE.fullmatch(row[at])) > 1
            return is_parted and len(records.counts) > 2
        if NOTE.fullmatch(row[at]):
            return row.is_set_off or ":" in row[at] or self._is_misfit(row)
        words = len(row[at].split())
        if not row.is_set_off:
            return words > 3 and at in records.typed
        return words > (
            1 if self._is_misfit(row) else max(4, *(len(own[at].split()) for own in records.rows))
        )
