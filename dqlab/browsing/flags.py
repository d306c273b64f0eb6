"""The cells that findings point at, indexed so that those of one page are found at once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dqlab.detectors.finding import Finding, Findings, FlaggedCells
from dqlab.table.labels import ColumnKey


class Flag(NamedTuple):
    """`expected` is missing where only the user can tell."""

    finding: Finding
    expected: object


class Flags:
    """`rows` is the number of rows that have a flagged cell, and `columns` have one, the worst first."""

    def __init__(self, findings: Findings) -> None:
        self._cells: dict[ColumnKey, list[tuple[Finding, FlaggedCells, np.ndarray]]] = defaultdict(list)
        every = [np.zeros(0, dtype=np.int64)]
        for finding in findings:
            for cells in finding.cells:
                # Of a finding on many columns, the part on this one has the sentence that fits.
                own = next((part for part in finding.parts if part.column == cells.column), finding)
                self._cells[cells.column].append((own, cells, np.argsort(cells.rows, kind="stable")))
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
