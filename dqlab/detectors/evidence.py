"""What the checks of one column read."""

from dataclasses import dataclass

from dqlab.detectors.finding import Finding
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.text import TextSummary
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey


class NotChecked(Exception):
    """Raised, with the reason, by a check that the summaries cannot settle."""


@dataclass(frozen=True)
class ColumnEvidence:
    """`rows_with` counts the rows whose batch had the column."""

    key: ColumnKey
    type: ColumnType
    rows_with: int
    summary: ColumnSummary
    text_or_failure: TextSummary | Exception | None

    @property
    def text(self) -> TextSummary | None:
        if isinstance(self.text_or_failure, Exception):
            raise self.text_or_failure
        return self.text_or_failure

    @property
    def rows(self) -> int:
        return int(self.summary.rows[0])

    @property
    def present(self) -> int:
        return int(self.summary.present[0])

    def finding(self, severity: str, kind: str, rows: int, predicate: str) -> Finding:
        """The sentence starts with the column's name."""
        return Finding(severity, self.key, kind, f"{self.key} {predicate}", rows)
