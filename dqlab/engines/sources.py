"""The engines for files and for Dask dataframes: data that is never held whole, and can be read again."""

import contextlib
import itertools
import os
import sys
import threading
from abc import abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.common.progress import ProgressBar
from dqlab.engines.accumulator import Accumulator
from dqlab.engines.engine import Engine, RuleRequest, RuleResults, merged_summaries
from dqlab.engines.read_errors import ReadErrors
from dqlab.engines.tasks import BlockReader, FileTask, Task, skipped_in
from dqlab.io import Chunk, InputPart, open_input, revising, whole
from dqlab.io.databases.reader import QuerySource
from dqlab.io.limits import TooLarge
from dqlab.io.opening import Opened
from dqlab.io.parts import Unforeseen
from dqlab.io.reading import frame_of
from dqlab.summaries.request import Aggregator, Summaries, SummaryRequest
from dqlab.table.frames import to_table
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.sizes import bytes_of
from dqlab.table.table import Table, stack

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame
    from dask.delayed import Delayed
    from distributed import Client

T = TypeVar("T")
Labels = Sequence[Hashable] | None
# Small files share a task, but there are enough tasks to go round.
_TASK_BYTES, _FEWEST_TASKS = 8 * 2**20, 16
# Each thread holds a block of rows and its own summaries.
_MOST_THREADS = 4
# Input is read whole at once if so many times what its start suggests would fit.
_MARGIN = 1.2
# Cells take up to so many times their room while they are still text.
_TEXT_TIMES = 8


class StreamAggregator(Aggregator):
    """A summary that adapts to the rows as they come, and so reads a task's blocks for itself."""

    @abstractmethod
    def scan_blocks(self, blocks: BlockReader, /) -> object: ...


class Preview(NamedTuple):
    """Small data `whole`, with what reading left out. Of large data, perhaps some rows from both `ends`."""

    whole: pd.DataFrame | None = None
    losses: ReadErrors = ReadErrors()
    ends: pa.Table | None = None


class Source(Engine):
    """An engine that goes through its `data` in tasks, and holds a block of rows for each.

    One that `may_reorder` can give a task's rows in another order each time.
    """

    data: Any
    client: "Client | None"
    may_reorder = False

    @property
    def version(self) -> Hashable:
        """It changes with every edit of the data, where the engine can tell."""
        return None

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know of how the data is read."""
        return ()

    def revising(self, work: Callable[[], T]) -> T:
        """The result of some work with this engine, which starts over if the engine misjudged the schema."""
        return work()

    @contextlib.contextmanager
    def preview(self, most_rows: int | None, most_bytes: int) -> Iterator[Preview]:
        """A look at the data before a scan, which runs within it. Data is small within these limits."""
        yield Preview()

    @abstractmethod
    def _total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        """The merged results of the tasks. With `labels`, they may read only those columns."""

    @abstractmethod
    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        """The result of each task."""

    def summaries(self, needs: Iterable[SummaryRequest]) -> Summaries:
        wanted = list(dict.fromkeys(needs))
        keys = [key for need in wanted for key in need.inputs(Table.blank(0))]
        labels = None if INDEX in keys else [key.label for key in keys]
        return self._total(partial(_summaries, wanted), merged_summaries, labels)

    def rule_results(
        self, rules: Sequence[RuleRequest[T]], needs: Sequence[SummaryRequest] = ()
    ) -> RuleResults[T]:
        return self._total(partial(_rule_results, rules, needs), partial(RuleResults.merged, rules))

    def rows(self, keys: Sequence[ColumnKey] | None = None) -> Table:
        # Tables cannot leave a worker, so the batches do.
        batches = self.results(_batches, None if keys is None else [key.label for key in keys])
        return stack([to_table(batch)[0] for own in batches for batch in own] or [Table.blank(0)])


def _batches(task: Task) -> list[pa.RecordBatch | pd.DataFrame]:
    return list(BlockReader(task, raw_text=True).batches())


def _summaries(needs: Sequence[SummaryRequest], task: Task) -> Summaries:
    found: Summaries = {
        need: need.scanner.scan_blocks(BlockReader(task))
        for need in needs
        if isinstance(need.scanner, StreamAggregator)
    }
    if others := [need for need in needs if need not in found]:
        found |= _rule_results((), others, task).summaries
    return found


@np.errstate(all="ignore")
def _rule_results(
    rules: Sequence[RuleRequest[T]], needs: Sequence[SummaryRequest], task: Task
) -> RuleResults[T]:
    blocks, pieces = BlockReader(task, raw_text=True), list[RuleResults[T]]()
    accumulators, failures = {need: Accumulator(need) for need in needs}, {}
    for table, schema in blocks:
        pieces.append(RuleResults.of_block(rules, table, schema))
        for need, own in list(accumulators.items()) if schema.rows else ():
            if failure := parallel.attempt(partial(own.scan, table)):
                failures[need] = failure.with_traceback(None)  # That would hold the block.
                del accumulators[need]
    summaries = {need: parallel.attempt(own.total) for need, own in accumulators.items()} | failures
    found = RuleResults.merged(rules, pieces)
    return replace(found, summaries=summaries, rows_by_task=(found.schema.rows,), skipped=(*blocks.skipped,))


class Partitions(Source):
    """With no client, the work goes to the scheduler that Dask would use for `compute`."""

    data: "DaskFrame"
    may_reorder = True

    def __init__(self, frame: "DaskFrame", client: "Client | None" = None) -> None:
        self.data, self.client = frame, parallel.checked_client(client)

    @property
    def version(self) -> Hashable:
        return str(self.data._name)  # A token of the frame's whole expression.

    @property
    def blank(self) -> pd.DataFrame:
        """The columns and the index, with no rows."""
        return self.data._meta

    def tasks(self, labels: Labels = None) -> "list[Delayed]":
        frame = self.data
        if labels is not None and frame.columns.is_unique:
            frame = frame[[label for label in frame.columns if label in labels] or list(frame.columns[:1])]
        return list(frame.to_delayed())

    def _total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        [found] = parallel.computed([parallel.as_tree(work, self.tasks(labels), merge)], self.client)
        return found

    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        return parallel.computed([parallel.task(work, part) for part in self.tasks(labels)], self.client)


@dataclass(frozen=True)
class _StartedTask(FileTask):
    """Its chunks come from a reader that is set up already. It cannot be sent to Dask's workers."""

    started: Iterable[tuple[Chunk, str]] = ()

    def chunks(self) -> Generator[tuple[Chunk, str], None, None]:
        yield from self.started


@dataclass
class _Meter:
    """How much of the files has been read, as a progress bar that the threads of one scan share."""

    bar: ProgressBar
    size: int
    done: int = 0
    read_of: dict[str, int] = field(default_factory=dict)
    turn: threading.Lock = field(default_factory=threading.Lock)

    def counted(self, chunks: Iterable[tuple[Chunk, str]]) -> Iterator[tuple[Chunk, str]]:
        for chunk, name in chunks:
            with self.turn:
                self.done += chunk.bytes_read - self.read_of.get(name, 0)
                self.read_of[name] = chunk.bytes_read
                if self.size:  # A query has none.
                    self.bar.report(self.done / self.size, "scanning")
            yield chunk, name


class Files(Source):
    """What `dqlab.read` takes, with its `options`."""

    def __init__(self, source: Any, client: "Client | None", options: dict[str, Any]) -> None:
        self.client = parallel.checked_client(client)
        if client is not None and options.get("connection") is not None:
            raise errors.BadValue(
                "A database connection cannot be sent to Dask's workers. Leave out client=."
            )
        self.data, self._options = source, options
        self.input = revising.elastic(open_input(source, **options))
        self.size = FileTask(self.input.parts).size
        self._started: list[FileTask] = []
        # Whether one task reads all parts, and so knows the number of every row.
        self.is_one_task = False

    @property
    def notes(self) -> Sequence[str]:
        return self.input.notes

    def revising(self, work: Callable[[], T]) -> T:
        """The work starts over, once, if later rows call for another schema than the heads did."""
        self.input = revising.watchful(self.input)
        with contextlib.suppress(Unforeseen):
            return work()
        self.input = revising.revised(self.input, partial(parallel.each, client=self.client))
        return work()

    def tasks(self, labels: Labels = None) -> list[FileTask]:
        names = self.input.schema.names
        is_all = labels is None or len(set(names)) < len(names)
        columns = None if is_all else [name for name in names if name in (labels or ())] or names[:1]
        groups: list[list[InputPart]] = [[]]
        held, enough = 0, min(_TASK_BYTES, self.size // _FEWEST_TASKS + 1)
        for part in self.input.parts:
            if held >= enough and not self.is_one_task:
                groups, held = [*groups, []], 0
            groups[-1].append(part)
            held += part.size or 0
        is_alone = len(groups) == 1 and self.client is None and pa.cpu_count() > 1
        return [FileTask(group, columns, is_alone) for group in groups]

    def _total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        tasks, self._started = self._started or self.tasks(labels), []
        threads = parallel.thread_count(_MOST_THREADS)
        return parallel.in_a_tree(work, tasks, merge, client=self.client, threads=threads)

    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        found = dict(parallel.each(work, self.tasks(labels), client=self.client))
        return [found[at] for at in sorted(found)]

    @contextlib.contextmanager
    def preview(self, most_rows: int | None, most_bytes: int) -> Iterator[Preview]:
        """The next pass shows its progress. If it is one task, it goes on from what was read here."""
        if self.client is not None:
            yield Preview(ends=self._ends())
            return
        tasks, head = self.tasks(), list[tuple[Chunk, str]]()
        chunks = replace(tasks[0], parts=self.input.parts).chunks()
        with ProgressBar(True) as bar, contextlib.closing(chunks):
            most = most_rows, most_bytes
            may_fit = most_rows != 0 and self.size <= most_bytes and self._may_fit(chunks, head, *most)
            if may_fit and (found := self._whole(*most)):
                head.clear()
                yield found
                return
            if len(tasks) == 1:
                streams = [itertools.chain((head.pop(0) for _ in range(len(head))), chunks)]
            else:
                head.clear()
                chunks.close()
                streams = [itertools.chain(task.chunks()) for task in tasks]
            meter = _Meter(bar, self.size)
            self._started = [
                _StartedTask(task.parts, None, task.is_alone, meter.counted(stream))
                for task, stream in zip(tasks, streams, strict=True)
            ]
            try:
                yield Preview(ends=self._ends() if len(tasks) > 1 else None)
            finally:
                self._started = []

    def _may_fit(
        self,
        chunks: Iterator[tuple[Chunk, str]],
        head: list[tuple[Chunk, str]],
        most_rows: int | None,
        most_bytes: int,
    ) -> bool:
        """It reads into `head` until that is clear, or very likely."""
        rows = size = 0
        read_of: dict[str, int] = {}
        for chunk, name in chunks:
            head.append((chunk, name))
            rows, size = rows + len(chunk.batch), size + bytes_of(chunk.batch)
            read_of[name] = chunk.bytes_read
            growth = self.size / done if (done := sum(read_of.values())) else 0
            if size * growth > 2 * most_bytes or not _is_within(rows, size, most_rows, most_bytes):
                return False
            if (
                rows
                and growth
                and _is_within(rows * growth * _MARGIN, size * growth * _MARGIN, most_rows, most_bytes)
            ):
                break
        return True

    def _whole(self, most_rows: int | None, most_bytes: int) -> Preview | None:
        """Read whole, the types rest on every value, and a cell that fits none keeps its text."""
        first = self.input.parts[0].file  # type: ignore[attr-defined]
        is_pipe = (
            not isinstance(first, QuerySource) and first.content is not None and len(self.input.parts) == 1
        )
        again = first if isinstance(first, QuerySource) or is_pipe else None
        try:
            found = whole.load(Opened(self.data, self._options, again), most_held=_TEXT_TIMES * most_bytes)
        except TooLarge:
            return None
        if not _is_within(len(found.table), bytes_of(found.table), most_rows, most_bytes):
            return None
        losses = ReadErrors()
        for name, skipped in found.skipped:
            losses = losses.merge(skipped_in(skipped, name), 0)
        return Preview(frame_of(found), losses)

    def _ends(self) -> pa.Table:
        heads: list[pa.RecordBatch] = []
        for part in (self.input.parts[0], self.input.parts[-1]):
            with contextlib.closing(part.chunks()) as chunks:  # type: ignore[type-var]
                heads += itertools.islice((chunk.batch for chunk in chunks if len(chunk.batch)), 1)
        # A head with a fraction among whole numbers comes as floats.
        alike = [head for head in heads if head.schema == heads[0].schema]
        return pa.Table.from_batches(alike, None if alike else self.input.schema)


def _is_within(rows: float, size: float, most_rows: int | None, most_bytes: int) -> bool:
    return size <= most_bytes and (most_rows is None or rows <= most_rows)


def is_dask_frame(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def is_source(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return is_dask_frame(data) or all(isinstance(path, str | os.PathLike) for path in paths)


def opened(data: Any, client: "Client | None", reading: dict[str, object]) -> Files | Partitions:
    """The engine for some data that `is_source`."""
    if not is_dask_frame(data):
        return Files(data, client, reading)
    for name in reading:
        raise errors.BadType(f"{name}= is for reading files, and this is a Dask dataframe.")
    return Partitions(data, client)
