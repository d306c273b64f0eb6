"""What a cell detector reports: wrong cells, what they are evidence of, and their remedy."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.chances import LIKELY
from dqlab.detectors.finding import WARNING, Finding, FlaggedCells, subject
from dqlab.detectors.remedies.remedy import Remedy
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.table.labels import ColumnKey


class Claim(NamedTuple):
    """A kind of finding. Its `predicate` follows the column's name, with their count in place of {cells}."""

    kind: str
    predicate: str
    severity: str = WARNING

    def about(self, cells: FlaggedCells, examples: Iterable[str] | None = None) -> Finding:
        """By default, the examples are the first values."""
        if examples is None:
            examples = (display.quoted(value) or "nothing" for value in cells.values[:200])
        predicate = self.predicate.replace("{cells}", display.count(len(cells.rows), "cell"), 1)
        message = (
            f"{subject(cells.column)} {predicate}: {display.listing(list(dict.fromkeys(examples))[:3])}."
        )
        return Finding(self.severity, cells.column, self.kind, message, len(cells.rows), (cells,))


DISGUISED_MISSING = Claim("disguised_missing", "has {cells} with a missing value in disguise")


def flagged(frame: WorkingFrame, key: ColumnKey, rows: pd.Index) -> FlaggedCells:
    """Cells with no expected value."""
    values = frame.columns[key].loc[rows].to_numpy(object)
    return FlaggedCells(key, rows.to_numpy(), values, np.full(len(rows), None))


def is_presumed(question: str, confidence: float) -> bool:
    """Whether the search goes on as if a remedy were right."""
    return not question or confidence >= LIKELY


@dataclass(frozen=True, eq=False)
class Defect:
    """Cells of one column that look wrong in one way. `CellSearch.defect` makes it.

    Attributes
    ----------
    claim
        The finding that it belongs to, if any.
    is_guess
        It is worth a question, but is no evidence of a fault, so no finding shows it.
    before, after
        The columns that its detector saw, and those that the remedy leaves.
    old, new
        The values of its cells in these two, by row.
    estimates
        What the cells should about be, where the remedy only blanks them.
    place
        The labels of the columns that say where a cell is in its series.
    side
        The end of its column that it lies at, "high" or "low", if each end has a finding of its own.
    """

    key: ColumnKey
    claim: Claim | None
    remedy: Remedy
    reason: str
    confidence: float
    question: str
    is_guess: bool
    before: WorkingFrame
    after: WorkingFrame
    old: pd.Series
    new: pd.Series
    estimates: pd.Series | None = None
    place: tuple[Hashable, ...] = ()
    side: str = ""

    @property
    def is_presumed(self) -> bool:
        return is_presumed(self.question, self.confidence)
