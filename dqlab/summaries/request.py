"""Requests for summaries: a kind of summary, and the columns that it is of."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dqlab.common import parallel
from dqlab.summaries.cells import Layout
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table

Columns = tuple[ColumnKey, ...]
# Below this many rows a job, threads spend their time waiting for the interpreter's lock.
_ROWS_FOR_THREADS = 15_000
_FREED_BYTES = 30 * 2**20


class Aggregator:
    """One kind of summary: how it is made from rows, and from other summaries.

    An instance holds only data, so a request can be compared, sent to a worker, or read by an engine that
    makes the summary in its own way. `name` identifies it in a saved state, and in memory `variant` tells
    apart those that share a name. `layout` is set for summaries per window or group, and `call` has the name
    and options of a user's metric. One that `may_give_up` gives None once its summary is too large to keep.
    """

    name: str
    variant: Hashable = None
    layout: Layout | None = None
    call: tuple[str, dict[str, object]] | None = None
    family: str | None = None
    merges = True
    may_give_up = False
    is_users = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Aggregator) and self.name == other.name and self.variant == other.variant

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<aggregator {self.name}>"

    def scan(self, table: Table, columns: Columns, /) -> Any:
        raise NotImplementedError

    def merge(self, summaries: Sequence[Any], /) -> object:
        raise NotImplementedError

    def scan_exactly(self, table: Table, columns: Columns, /) -> object:
        """With no sketch."""
        return self.scan(table, columns)

    def scan_many(self, table: Table, wanted: Sequence[Columns], /) -> Sequence[object]:
        """The summaries of several columns or pairs, which may share work."""
        return [self.scan(table, columns) for columns in wanted]

    def blank(self, rows: int, columns: Columns, /) -> object:
        """The summary of rows in which one of the columns has no values of `family`; None if that varies."""
        return None

    def entries(self, summary: Any, /) -> int:
        """How many values or counts a summary holds, if that grows with the data."""
        return 0


class SavedAggregator(Aggregator):
    """What a saved state knows of an aggregator. It names a summary, and can make none."""

    def __init__(self, name: str, call: tuple[str, dict[str, object]] | None) -> None:
        self.name, self.call = name, call


class SummaryRequest(NamedTuple):
    """With no columns, the summary is of the whole table."""

    scanner: Aggregator
    columns: Columns = ()

    def by_name(self) -> "SummaryRequest":
        """This request as a saved state knows it."""
        scanner = self.scanner
        return (
            self
            if scanner.variant is None
            else SummaryRequest(SavedAggregator(scanner.name, scanner.call), self.columns)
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

    def stand_in(self, schema: Schema) -> tuple[object, ...] | None:
        """The summaries of rows that were not scanned for this request; None if it is too late for it."""
        if not schema.rows:
            return ()
        if all(schema.has_values(key, self.scanner.family) for key in self.columns):
            return None
        blank = self.scanner.blank(schema.rows, self.columns)
        return None if blank is None else (blank,)

    def merge(self, summaries: Sequence[object]) -> Any:
        """A failure among the summaries is raised again. If one gave up, so does the whole."""
        if not summaries:
            return self.scan(Table.blank(0))
        for summary in summaries:
            if isinstance(summary, Exception):
                raise summary
        if self.scanner.may_give_up and any(summary is None for summary in summaries):
            return None
        return summaries[0] if len(summaries) == 1 else self.scanner.merge(summaries)


# Each summary has the type that its aggregator gives.
Summaries = dict[SummaryRequest, Any]
Job = tuple[SummaryRequest, Callable[[], object]]


@cache
def reuse_freed_memory() -> None:
    """Keeps each block's temporary arrays from being paged in anew, which adds a tenth or more to the time.

    glibc hands memory back to the system above a threshold, which rises to the size of the largest array that
    was freed, up to 32 MB: see M_MMAP_THRESHOLD in mallopt(3). This one is never touched, and so is free.
    """
    np.empty(_FREED_BYTES, np.uint8)


def run_jobs(jobs: list[Job], rows_each: int) -> list[Any]:
    """Each job's summary, or its exception. Users' functions stay on the calling thread.

    It empties `jobs`, so that the rows which a job holds are freed when it ends.
    """
    reuse_freed_memory()
    is_users = [need.scanner.is_users for need, _ in jobs]
    users = [work for need, work in jobs if need.scanner.is_users]
    jobs[:] = [job for job in reversed(jobs) if not job[0].scanner.is_users]
    threads = len(jobs) > 1 and rows_each >= _ROWS_FOR_THREADS
    built_in = (jobs.pop()[1] for _ in range(len(jobs)))
    found = iter(parallel.mapped(parallel.attempt, built_in, threads=threads))
    return [parallel.attempt(users.pop(0)) if own else next(found) for own in is_users]


def scan_together(table: Table, needs: Sequence[SummaryRequest]) -> Summaries:
    """Each summary of these rows. What the scans share stays with the table."""
    wanted: dict[Aggregator, list[SummaryRequest]] = {}
    for need in needs:
        wanted.setdefault(need.scanner, []).append(need)
    found: Summaries = {}
    for scanner, own in wanted.items():
        made = scanner.scan_many(table, [need.columns for need in own])
        found.update(zip(own, made, strict=True))
    return found


def in_stored_order(columns: Columns) -> Columns:
    """One order for a set of columns, whatever their order in a frame or a call."""
    return tuple(sorted(columns, key=repr))
