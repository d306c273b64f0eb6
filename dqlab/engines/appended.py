"""The appended batches: the rows that are still kept, and summaries that also cover those let go."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple

from dqlab.common import parallel
from dqlab.engines.accumulator import Accumulator
from dqlab.engines.batches import Batch, Batches
from dqlab.summaries.request import Job, SummaryRequest, run_jobs
from dqlab.table.schema import Schema
from dqlab.table.table import Table, stack

_ROWS_PER_SCAN = 2**18

# Each from its first row up to, but not including, its last.
RowSpans = tuple[tuple[int, int], ...]


class Running(NamedTuple):
    """Summaries that together cover the first `batches` batches, in order.

    `accumulator` is the one that gave them, if any, and spares weighing them again. It is never changed.
    """

    pieces: tuple[object, ...]
    batches: int
    accumulator: Accumulator | None = None


class Progress(NamedTuple):
    """`pieces` cover every batch, or are one failure. `added` cover the batches after the first `since`."""

    pieces: list[object]
    added: list[object]
    since: int


@dataclass(frozen=True)
class Appended:
    """Reading fills in `running`. Every other change makes a new object.

    It `has_ranges` if the rows that are gone include those of a base frame or a scan. `unbatched` says
    where those lie; it is empty for a state from before format version 5, whose ranges stay windows.
    """

    schema: Schema = field(default_factory=Schema)
    kept: Batches = field(default_factory=Batches)
    gone: Schema = field(default_factory=Schema)
    gone_batches: int = 0
    running: dict[SummaryRequest, Running] = field(default_factory=dict)
    has_ranges: bool = False
    unbatched: RowSpans = ()

    @classmethod
    def without_rows(
        cls,
        schema: Schema,
        pieces: dict[SummaryRequest, tuple[object, ...]],
        *,
        has_ranges: bool,
        unbatched: RowSpans,
    ) -> "Appended":
        if not schema.rows:
            return cls(schema)
        running = {need: Running(held, 1) for need, held in pieces.items()}
        return cls(schema, Batches(), schema, 1, running, has_ranges, unbatched)

    @property
    def batches(self) -> int:
        return self.gone_batches + len(self.kept)

    def rows_from(self, batch: int) -> int:
        return self.kept[batch - self.gone_batches :].rows

    def add(self, batch: Batch) -> "Appended":
        schema, kept = self.schema.merge(batch.schema), self.kept.add(batch)
        return replace(self, schema=schema, kept=kept, running=dict(self.running))

    def emptied(self) -> "Appended":
        """With no batches. It remembers which users' metrics were asked for; by each name, the newest."""
        users = {need.by_name(): need for need in self.running.copy() if need.scanner.is_users}
        return Appended(running=dict.fromkeys(users.values(), Running((), 0)))

    def continues(self, earlier: "Appended") -> bool:
        """Whether these batches start with the earlier ones. A copy may have gone another way."""
        last = earlier.batches - 1 - self.gone_batches
        if not earlier.kept:
            return not earlier.batches and not self.gone_batches
        return 0 <= last < len(self.kept) and next(self.kept[last:].names()) is next(
            earlier.kept[-1:].names()
        )

    def excess(self, keep_rows: int | None) -> int:
        """How many of the oldest batches have to go."""
        over, count = 0 if keep_rows is None else self.schema.rows - self.gone.rows - keep_rows, 0
        schemas = self.kept.schemas()
        while over > 0:
            over, count = over - next(schemas).rows, count + 1
        return count

    def evict(self, count: int, needs: Sequence[SummaryRequest]) -> "Appended":
        """Without the oldest batches. Of the summaries, only `needs` survive."""
        gone_batches = self.gone_batches + count
        lagging = [n for n in needs if n not in self.running or self.running[n].batches < gone_batches]
        for need, (pieces, _, _) in self.catch_up(lagging).items():
            if not need.scanner.is_users and isinstance(pieces[-1], Exception):
                raise pieces[-1]
        gone = reduce(Schema.merge, itertools.islice(self.kept.schemas(), count), self.gone)
        running = {n: held for n in needs if (held := self.running.get(n)) and held.batches >= gone_batches}
        return replace(self, kept=self.kept[count:], gone=gone, gone_batches=gone_batches, running=running)

    def start(self, need: SummaryRequest) -> Running | None:
        """What is known so far; None if it does not cover the rows that are gone."""
        if known := self.running.get(need):
            return known
        if self.gone.rows and (saved := self.running.get(need.by_name())):
            return saved
        pieces = need.stand_in(self.gone)
        return None if pieces is None else Running(pieces, self.gone_batches if pieces else 0)

    def catch_up(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, Progress]:
        """Scans what each need has not seen. Needs that it is too late for are left out."""
        starts = {need: start for need in needs if (start := self.start(need))}
        chunks = {first: list(self._chunks(first)) for first in {held.batches for held in starts.values()}}
        jobs: list[Job] = [
            (need, partial(need.scan, chunk))
            for need, held in starts.items()
            for chunk in chunks[held.batches]
        ]
        largest = max((chunk.length for tables in chunks.values() for chunk in tables), default=0)
        scanned = iter(run_jobs(jobs, largest))
        found = {}
        for need, held in starts.items():
            added = [next(scanned) for _ in chunks[held.batches]]
            after = parallel.attempt(partial(self._continued, need, held, added))
            if not isinstance(after, Exception):
                self.running[need] = after
            pieces: list[object] = [after] if isinstance(after, Exception) else list(after.pieces)
            found[need] = Progress(pieces, added, held.batches)
        return found

    def _continued(self, need: SummaryRequest, held: Running, added: list[object]) -> Running:
        accumulator = copy.copy(held.accumulator) if held.accumulator else Accumulator(need, held.pieces)
        for piece in added:
            if isinstance(piece, Exception):
                raise piece
            accumulator.add(piece)
        return Running(accumulator.pieces, self.batches, accumulator)

    def _chunks(self, first: int) -> Iterator[Table]:
        """Small batches are scanned together."""
        waiting, rows = [], 0
        for table in self.kept[first - self.gone_batches :].tables():
            waiting.append(table)
            rows += table.length
            if rows >= _ROWS_PER_SCAN:
                yield stack(waiting)
                waiting, rows = [], 0
        if waiting:
            yield stack(waiting)
