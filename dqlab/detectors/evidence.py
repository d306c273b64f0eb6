"""What the detectors of columns and of tables read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from dqlab.detectors.finding import Finding, subject
from dqlab.meanings.inference import meaning_of
from dqlab.state.state import State
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.text import TEXT, TextSummary
from dqlab.table import kinds
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning

T = TypeVar("T")


@dataclass(frozen=True)
class ColumnEvidence:
    """`rows_with` counts the rows whose batch had the column."""

    key: ColumnKey
    type: ColumnType
    rows_with: int
    summary: ColumnSummary
    state: State

    @classmethod
    def of(cls, state: State, key: ColumnKey) -> "ColumnEvidence":
        summary = state.store.summary(SummaryRequest(COLUMN, (key,)))
        return cls(key, state.schema.types[key], state.schema.rows_with[key], summary, state)

    @cached_property
    def text(self) -> TextSummary | None:
        has_text = kinds.TEXT in self.type.families
        return self.state.store.summary(SummaryRequest(TEXT, (self.key,))) if has_text else None

    @property
    def meaning(self) -> Meaning:
        return meaning_of(self.state, self.key)

    @property
    def rows(self) -> int:
        return int(self.summary.rows[0])

    @property
    def present(self) -> int:
        return int(self.summary.present[0])

    def remembered(self, compute: Callable[["ColumnEvidence"], T]) -> T:
        """Once for each version of the data, for findings, fixes, rules and imputers alike."""
        known: dict[tuple[object, ColumnKey], T] = self.state.store.remembered(
            (ColumnEvidence, self.state.options), dict
        )
        if (name := (compute, self.key)) not in known:
            known[name] = compute(self)
        return known[name]

    def finding(self, severity: str, kind: str, rows: int, predicate: str) -> Finding:
        """The sentence starts with the column's name."""
        return Finding(severity, self.key, kind, f"{subject(self.key)} {predicate}", rows)


@dataclass(frozen=True)
class TableEvidence:
    """`columns` are those that could be summarised, and `findings` is what has been found so far."""

    state: State
    columns: Sequence[ColumnEvidence]
    findings: Sequence[Finding]
