"""What a metric asks of the state: one kind of summary, of some columns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dqlab.common import parallel
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.table import Table

Columns = tuple[ColumnKey, ...]
# Below this many rows a job, threads spend their time waiting for the interpreter's lock.
_ROWS_FOR_THREADS = 15_000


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
    many: Callable[[Table, Sequence[Columns]], Sequence[Any]] | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_users(self) -> bool:
        """Whether it calls a user's function. One that was loaded has only the function's name."""
        return self.call is not None and self.scan is not None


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


Revive = Callable[[SummaryRequest], SummaryRequest | None]
Job = tuple[SummaryRequest, Callable[[], Any]]


def run_jobs(jobs: list[Job], rows_each: int) -> list[Any]:
    """Each job's summary, or its exception. Users' functions stay on the calling thread.

    It empties `jobs`, so that the rows which a job holds are freed when it ends.
    """
    is_users = [need.scanner.is_users for need, _ in jobs]
    users = [work for need, work in jobs if need.scanner.is_users]
    jobs[:] = [job for job in reversed(jobs) if not job[0].scanner.is_users]
    threads = len(jobs) > 1 and rows_each >= _ROWS_FOR_THREADS
    built_in = (jobs.pop()[1] for _ in range(len(jobs)))
    found = iter(parallel.mapped(parallel.attempt, built_in, threads=threads))
    return [parallel.attempt(users.pop(0)) if own else next(found) for own in is_users]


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
