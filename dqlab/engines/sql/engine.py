"""The engine for a table in a database. It reads when asked, and never mixes two versions of the table."""

import contextlib
import threading
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from dqlab.common import errors
from dqlab.engines.sources import Labels, Source
from dqlab.engines.sql import rows, tuning
from dqlab.engines.sql.summaries import TableSummaries
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.tasks import FileTask, Task
from dqlab.io import Chunk
from dqlab.summaries.request import Columns, Summaries, SummaryRequest

T = TypeVar("T")


class _Abandoned(BaseException):
    """Ends a call. A check that fails with an Exception would be listed as not made, and that remembered."""

    def __init__(self, engine: "SqlEngine", problem: errors.Error | None) -> None:
        self.engine, self.problem = engine, problem


class _Call(threading.local):
    """`stack` is set during a public call, and holds its snapshot once it has `checked` a version."""

    stack: contextlib.ExitStack | None = None
    checked: "TableVersion | None" = None


@dataclass(frozen=True)
class _TableTask(FileTask):
    table: DatabaseTable | None = None

    def chunks(self) -> Generator[tuple[Chunk, str], None, None]:
        assert self.table is not None
        with contextlib.closing(self.table.batches(self.table.select_values(self.columns))) as batches:
            yield from ((Chunk(batch), self.table.name) for batch in batches)


class SqlEngine(Source):
    data: DatabaseTable
    may_reorder = True

    def __init__(self, table: DatabaseTable) -> None:
        self.data, self.client = table, None
        self._changes, self._call = 0, _Call()
        self._latest: TableVersion | None = None

    @property
    def version(self) -> Hashable:
        return self._changes

    def forget(self) -> None:
        """The next call reads the table again."""
        self._changes, self._latest = self._changes + 1, None

    def latest(self) -> "TableVersion":
        if self._latest is None:
            with self.reading(None):
                self._latest = self._call.checked = TableVersion(self, self.data.unread())
        return self._latest

    def revising(self, work: Callable[[], T]) -> T:
        """All queries of the work share a snapshot. It starts over if the table has changed."""
        if self._call.stack is not None:
            return work()
        try:
            with contextlib.ExitStack() as self._call.stack:
                try:
                    return work()
                except _Abandoned as end:
                    if end.engine is not self or end.problem is not None:
                        raise
                return work()
        except _Abandoned as end:
            if end.engine is not self:
                raise
            raise end.problem or self._changed() from None
        finally:
            self._call.stack = self._call.checked = None

    @contextlib.contextmanager
    def reading(self, version: "TableVersion | None") -> Iterator[None]:
        """A snapshot that shows this version of the table."""
        call = self._call
        try:
            with contextlib.ExitStack() as own:
                (call.stack or own).enter_context(self.data.database.snapshot())
                is_known = version is None or (call.stack is not None and call.checked is version)
                if not is_known and version and rows.fingerprint(version.table) != version.fingerprint:
                    if version is self._latest:
                        self.forget()
                    raise self._changed() if call.stack is None else _Abandoned(self, None)
                call.checked = version
                yield
        except errors.DatabaseProblem as problem:
            if call.stack is None:
                raise
            raise _Abandoned(self, problem) from None

    def _changed(self) -> errors.Error:
        return errors.DatabaseProblem(f"{self.data.name} has changed since it was read. Ask again.")

    def summaries(self, needs: Iterable[SummaryRequest]) -> Summaries:
        return self.revising(lambda: self.latest().summaries(list(needs), with_hashes=True))

    def _total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        return self.results(work, labels)[0]

    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        names = list(self.data.columns)
        chosen = None if labels is None else [name for name in names if name in labels] or names[:1]
        return [work(_TableTask((), chosen, table=self.data))]


class TableVersion:
    """A table as it was when its columns were summarised. It answers for as long as the table is the same."""

    def __init__(self, engine: SqlEngine, table: DatabaseTable) -> None:
        self._engine, self.table = engine, table
        self.fingerprint = rows.fingerprint(table)
        self._made = TableSummaries(table, self.fingerprint[0])
        self.schema, self.columns = self._made.schema, self._made.columns

    @contextlib.contextmanager
    def reading(self) -> Iterator[DatabaseTable]:
        """Within it, the table is as this version has it."""
        with self._engine.reading(self):
            yield self.table

    def summaries(self, needs: Sequence[SummaryRequest], *, with_hashes: bool) -> Summaries:
        if not self.schema.rows:
            return {need: need.merge([]) for need in needs}
        with self.reading():
            return self._made.made(needs, with_hashes=with_hashes)

    def repeats(self, keys: Columns) -> int:
        with self.reading():
            return rows.repeats(self.table, [str(key.label) for key in keys])

    def all_rows(self) -> pd.DataFrame:
        with self.reading():
            return self.table.to_frame()

    def sample(self, time: str | None) -> pd.DataFrame:
        """Rows from all over the table, in the order of their time."""
        by_cells, by_bytes = (
            tuning.SAMPLE_CELLS // len(self.columns),
            tuning.MOST_FETCHED_BYTES // self.row_bytes(),
        )
        size = max(min(tuning.SAMPLE_ROWS, by_cells, by_bytes), 1)
        query = rows.sample(self.table, -(-self.schema.rows // size))
        with self.reading(), self.table.scanning():
            frame = self.table.to_frame(query.limit(2 * size))
        is_timed = time is not None and frame[time].dtype != object
        return frame.sort_values(time, kind="stable", ignore_index=True) if is_timed else frame

    def row_bytes(self, keys: Columns = ()) -> int:
        """Roughly, by the texts that the summaries hold."""
        chosen = [own for key, own in self.columns.items() if key in keys or not keys]
        counts = (lane.counts for own in chosen for lane in own.lanes.values())
        texts = [own.labels for own in counts if own is not None and own.labels is not None]
        return 8 * len(chosen) + sum(text.nbytes // max(len(text), 1) for text in texts)
