"""What a metric asks of the state: one kind of summary, of some columns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.table import Table

Columns = tuple[ColumnKey, ...]
USERS_PREFIX = "metric "


@dataclass(frozen=True)
class Aggregator:
    """How one kind of summary is made from rows, and from other summaries.

    `name` identifies it in a saved state. In memory, `variant` tells apart scanners that share a name.
    `blank` gives the summary of that many rows in which one of the columns has no values (of `family`).
    `exact` is a scan that never sketches. `layout` is set for summaries per window or group.
    `many` makes the summaries of several columns or pairs at once, and shares the work between them.
    `call` has the name and options of a user's metric.
    """

    name: str
    variant: Hashable = None
    scan: Callable[[Table, Columns], Any] = field(default=None, compare=False)  # type: ignore[assignment]
    merge: Callable[[Sequence[Any]], Any] = field(default=None, compare=False)  # type: ignore[assignment]
    blank: Callable[[int], Any] | None = field(default=None, compare=False)
    family: str | None = field(default=None, compare=False)
    exact: Callable[[Table, Columns], Any] | None = field(default=None, compare=False)
    layout: Any = field(default=None, compare=False)
    call: tuple[str, dict[str, Any]] | None = field(default=None, compare=False)
    is_users: bool = field(default=False, compare=False)
    many: Callable[[Table, Sequence[Columns]], Sequence[Any]] | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.name)


class SummaryRequest(NamedTuple):
    """With no columns, the summary is of the whole table."""

    scanner: Aggregator
    columns: Columns = ()

    def by_name(self) -> "SummaryRequest":
        """This need as a saved state knows it."""
        scanner = self.scanner
        return (
            self
            if scanner.variant is None
            else SummaryRequest(Aggregator(scanner.name, call=scanner.call), self.columns)
        )

    def inputs(self, table: Table) -> Columns:
        """The columns that the summary depends on."""
        if self.scanner.layout is not None:
            return (*self.columns, *self.scanner.layout.columns)
        return (
            *(self.columns or table.keys),
            *([INDEX] if self.scanner.is_users or not self.columns else []),
        )

    def scan(self, table: Table) -> Any:
        return self.scanner.scan(table, self.columns)

    def merge(self, summaries: Sequence[Any]) -> Any:
        """A failure among the summaries is raised again."""
        for summary in summaries:
            if isinstance(summary, Exception):
                raise summary
        return summaries[0] if len(summaries) == 1 else self.scanner.merge(summaries)


# Gives a saved summary of a user's metric its function again, if that is defined.
Revive = Callable[[SummaryRequest], SummaryRequest | None]


def scan_together(table: Table, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, Any]:
    """Each summary of these rows. What the scans share stays with the table."""
    wanted: dict[Aggregator, list[SummaryRequest]] = {}
    for need in needs:
        wanted.setdefault(need.scanner, []).append(need)
    found: dict[SummaryRequest, Any] = {}
    for scanner, own in wanted.items():
        made = scanner.many(table, [n.columns for n in own]) if scanner.many else [n.scan(table) for n in own]
        found.update(zip(own, made, strict=True))
    return found


def in_stored_order(columns: Columns) -> Columns:
    """One order for a set of columns, whatever their order in a frame or a call."""
    return tuple(sorted(columns, key=repr))
