"""The cells that findings point at, indexed so that those of one page are found at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dqlab.detectors.finding import Finding, Findings, FlaggedCells
from dqlab.table import kinds, parsing
from dqlab.table.labels import ColumnKey


def flagged(found: Findings, kind_of: Mapping[ColumnKey, str]) -> Iterator[tuple[Finding, FlaggedCells]]:
    """That a whole column is stored as text is no fault of one cell, and would hide those that have one."""
    for finding in found:
        is_as_text = finding.kind in ("numbers_as_text", "dates_as_text") and not finding.expected_kind
        for cells in finding.cells:
            # Of a finding on many columns, the part on this one has the sentence that fits.
            own = next((part for part in finding.parts if part.column == cells.column), finding)
            if not is_as_text or kind_of[cells.column] not in (kinds.TEXT, kinds.CATEGORY):
                yield own, cells
            elif finding.kind == "numbers_as_text" and len((few := _few_formatted(cells)).rows):
                yield own, few


def _few_formatted(cells: FlaggedCells) -> FlaggedCells:
    """Such as "$5" among plain numbers. None, if most are written so."""
    is_odd = ~parsing.is_number(pa.array([str(value).strip() for value in cells.values], pa.large_string()))
    is_odd &= 2 * is_odd.sum() < len(is_odd)
    return FlaggedCells(cells.column, cells.rows[is_odd], cells.values[is_odd], cells.expected[is_odd])


class Flag(NamedTuple):
    """`expected` is missing where only the user can tell."""

    finding: Finding
    expected: object


class Flags:
    """`rows` is the number of rows that have a flagged cell, and `columns` have one, the worst first."""

    def __init__(self, findings: Findings, kind_of: Mapping[ColumnKey, str]) -> None:
        self._cells: dict[ColumnKey, list[tuple[Finding, FlaggedCells, np.ndarray]]] = defaultdict(list)
        every = [np.zeros(0, dtype=np.int64)]
        for finding, cells in flagged(findings, kind_of):
            self._cells[cells.column].append((finding, cells, np.argsort(cells.rows, kind="stable")))
            every.append(cells.rows)
        self.columns = list(self._cells)
        self.rows = int(np.count_nonzero(np.bincount(np.concatenate(every))))

    def of(self, column: ColumnKey, rows: Iterable[int]) -> dict[int, list[Flag]]:
        """By position, the worst first."""
        found: dict[int, list[Flag]] = {}
        for row in rows:
            for finding, cells, order in self._cells.get(column, ()):
                at = np.searchsorted(cells.rows, row, sorter=order)
                if at < len(order) and cells.rows[order[at]] == row:
                    found.setdefault(row, []).append(Flag(finding, cells.expected[order[at]]))
        return found
