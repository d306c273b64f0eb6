"""The notes and totals at the end of a table."""

import re
from collections.abc import Sequence

from dqlab.io.layout.rows import Columns, Kind, Row, kind_of

NOTE = re.compile(
    r"(?is)((foot)?notes?|sources?|key|legend|n\.?b\.?)\s*(\d*:.*)?|"
    r"(\*+|[†‡©#]|\(\w\)|\[\w+\])\s*[^\W\d].* .*|\(\d+ rows?( affected)?\)|end of (report|file|data)\W*|"
    r"```|-{3,}"
)
_TOTALS = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_SUMMARY = re.compile(r"(?is).*\b(sub-?)?totals?\b.*|(sum|summe|average|mean|m(in|ax)(imum)?)\W*")


def is_totals(label: object) -> bool:
    """Whether a row with this first cell looks like the totals of the rows above it."""
    return isinstance(label, str) and bool(_TOTALS.fullmatch(label))


class Footer:
    """Judges the last rows of a table by its first rows, the `body`."""

    def __init__(self, body: Columns) -> None:
        self._records = Columns(
            [row for row in body.rows if not (row.is_single or _SUMMARY.fullmatch(row[row.filled[0]]))]
        )

    def count_notes(self, last: Sequence[Row]) -> int:
        """How many of the last rows are notes."""
        end = len(last)
        for at in reversed(range(len(last))):
            row = last[at]
            if self._holds_data(row):
                break
            # A note takes the lone cells below it along, and any prose if it is called a note.
            takes_along = NOTE.fullmatch(row[row.filled[0]]) or all(own.is_single for own in last[at:end])
            if (at + 1 == end or takes_along) and self._is_note(row):
                end = at
        return len(last) - end

    def may_be_totals(self, row: Row) -> bool:
        """Whether the last row of data is labelled as totals, or has only amounts."""
        at = row.filled[0]
        if is_totals(row[at].partition(":")[0]) or (
            _SUMMARY.fullmatch(row[at]) and at in self._records.typed
        ):
            return True
        above = Columns([own for own in self._records.rows if own.cells != row.cells])
        if at < 2 or len(above.rows) < 2 or not all(map(above.is_full, range(at))):
            return False
        return bool(_SUMMARY.fullmatch(row[at])) or all(
            kind_of(row[own]) is Kind.NUMBER for own in row.filled
        )

    def _holds_data(self, row: Row) -> bool:
        return len(row.filled) > 2 or bool(not self._is_short(row) and self._records.values_in(row))

    def _is_short(self, row: Row) -> bool:
        return len(row.cells) <= max(self._records.counts, default=0)

    def _is_note(self, row: Row) -> bool:
        at, records, is_set_off = row.filled[0], self._records, row.is_set_off
        is_called_so = bool(NOTE.fullmatch(row[at]))
        if not (row.is_single or is_set_off or is_called_so) or not records.rows:
            return False
        if kind_of(row[at]) is not Kind.WORD:
            return is_called_so and row.is_single and self._is_short(row)
        is_misfit = at in records.typed or self._is_short(row)
        if not row.is_single:
            return is_set_off + is_misfit + is_called_so > 1 and len(records.counts) > 2
        if is_called_so:
            return is_set_off or is_misfit or ":" in row[at]
        if not is_set_off:
            return len(re.findall(r"[^\W\d]{2,}", row[at])) > 3 and at in records.typed
        if at in records.typed and self._is_short(row):
            return True
        longest = 1 if is_misfit else max(4, *(len(own[at].split()) for own in records.rows))
        return len(row[at].split()) > longest and (is_misfit or at == min(records.counts))
