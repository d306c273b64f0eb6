"""The engines for files and for Dask dataframes: data that is never held whole, and can be read again.

A function is given one task at a time, wherever the task runs, and reads it with `read`.
"""

import contextlib
import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pandas as pd
import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.engines.accumulator import Accumulator
from dqlab.engines.engine import Engine
from dqlab.engines.reblocking import Blocks
from dqlab.io import Chunk, InputPart, open_input, revising
from dqlab.io.file_part import FilePart
from dqlab.io.parts import Unforeseen
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.schema import Schema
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
# About a block, or the reader would stand still while one is summarised.
_BYTES_AHEAD = 24 * 2**20


@dataclass(frozen=True)
class FileTask:
    """One that `is_alone` has all the files and processors."""

    parts: Sequence[InputPart]
    columns: Sequence[str] | None = None
    is_alone: bool = False

    @property
    def size(self) -> int:
        return sum(part.size or 0 for part in self.parts)

    @property
    def has_spare_cores(self) -> bool:
        """Parsing text keeps a core busy, so more threads would only take more memory."""
        return self.is_alone and all(
            isinstance(part, FilePart) and part.form.untyped == "nothing" for part in self.parts
        )

    def chunks(self) -> Iterator[tuple[Chunk, str]]:
        found = ((chunk, part.name) for part in self.parts for chunk in part.chunks(self.columns))
        # A database's connection may belong to one thread.
        is_movable = self.is_alone and all(part.size is not None for part in self.parts)
        ready = parallel.ahead(found, _BYTES_AHEAD, lambda one: one[0].batch.get_total_buffer_size() + 2**12)
        for chunk, name in ready if is_movable else found:
            parallel.stop_if_given_up()
            yield chunk, name


Task: TypeAlias = FileTask | pd.DataFrame


class _Streamed(Engine):
    """An engine that goes through its data in tasks, and holds a block of rows for each."""

    @abstractmethod
    def total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        """The merged results of the tasks. With `labels`, they may read only those columns."""

    def summaries(self, needs: Iterable[SummaryRequest]) -> Summaries:
        wanted = list(dict.fromkeys(needs))
        keys = [key for need in wanted for key in need.inputs(Table.blank(0))]
        is_of_all = any(INDEX in need.inputs(Table.blank(0)) for need in wanted)
        return self.total(partial(_summaries, wanted), _merged, None if is_of_all else _labels(keys))

    def rows(self, keys: Sequence[ColumnKey] | None = None) -> Table:
        # Tables cannot leave a worker, so the batches do.
        batches = self.total(_batches, _joined, None if keys is None else _labels(keys))
        return stack([table for table, _ in blocks_of(batches)] or [Table.blank(0)])


class Files(_Streamed):
    def __init__(self, source: Any, client: "Client | None", options: dict[str, Any]) -> None:
        self.client = parallel.checked_client(client)
        if client is not None and options.get("connection") is not None:
            raise errors.BadValue(
                "A database connection cannot be sent to Dask's workers. Leave out client=."
            )
        self.data = source
        self.source, self.options = source, options
        self.input = revising.elastic(open_input(source, **options))
        self.size = FileTask(self.input.parts).size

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
            if held >= enough:
                groups, held = [*groups, []], 0
            groups[-1].append(part)
            held += part.size or 0
        is_alone = len(groups) == 1 and self.client is None and pa.cpu_count() > 1
        return [FileTask(group, columns, is_alone) for group in groups]

    def total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        threads = parallel.thread_count(_MOST_THREADS)
        return parallel.in_a_tree(work, self.tasks(labels), merge, client=self.client, threads=threads)

    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        found = dict(parallel.each(work, self.tasks(labels), client=self.client))
        return [found[at] for at in sorted(found)]


class Partitions(_Streamed):
    """With no client, the work goes to the scheduler that Dask would use for `compute`."""

    def __init__(self, frame: "DaskFrame", client: "Client | None") -> None:
        self.data = frame
        self.frame, self.client = frame, parallel.checked_client(client)

    def tasks(self, labels: Labels = None) -> "list[Delayed]":
        frame = self.frame
        if labels is not None and frame.columns.is_unique:
            frame = frame[[label for label in frame.columns if label in labels] or list(frame.columns[:1])]
        return list(frame.to_delayed())

    def total(self, work: Callable[[Task], T], merge: Callable[[list[T]], T], labels: Labels = None) -> T:
        [found] = parallel.computed([parallel.as_tree(work, self.tasks(labels), merge)], self.client)
        return found

    def results(self, work: Callable[[Task], T], labels: Labels = None) -> list[T]:
        return parallel.computed([parallel.task(work, part) for part in self.tasks(labels)], self.client)


Source = Files | Partitions


def is_dask_frame(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def is_source(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return is_dask_frame(data) or all(isinstance(path, str | os.PathLike) for path in paths)


def opened(data: Any, client: "Client | None", reading: dict[str, object]) -> Source:
    if not is_dask_frame(data):
        return Files(data, client, reading)
    for name in reading:
        raise errors.BadType(f"{name}= is for reading files, and this is a Dask dataframe.")
    return Partitions(data, client)


def read(task: Task) -> Iterator[pa.RecordBatch | pd.DataFrame]:
    """The rows in batches, with the raw text of the cells that did not fit their type in its place."""
    if not isinstance(task, FileTask):
        yield task
        return
    for chunk, _ in task.chunks():
        yield chunk.batch if chunk.unparsed is None or not len(chunk.unparsed) else _with_raw_text(chunk)


def blocks_of(batches: Iterable[pa.RecordBatch | pd.DataFrame]) -> Iterator[tuple[Table, Schema]]:
    blocks = Blocks()
    for batch in batches:
        yield from blocks.add(batch)
    yield from blocks.rest()


def _labels(keys: Sequence[ColumnKey]) -> Labels:
    return [key.label for key in keys]


def _batches(task: Task) -> list[pa.RecordBatch | pd.DataFrame]:
    return list(read(task))


def _joined(lists: list[list[T]]) -> list[T]:
    return [item for own in lists for item in own]


def _summaries(needs: Sequence[SummaryRequest], task: Task) -> Summaries:
    accumulators, failures = {need: Accumulator(need) for need in needs}, {}
    for table, _ in blocks_of(read(task)):
        for need, own in list(accumulators.items()):
            if failure := parallel.attempt(partial(own.scan, table)):
                failures[need] = failure
                del accumulators[need]
    return {need: parallel.attempt(own.total) for need, own in accumulators.items()} | failures


def _merged(parts: list[Summaries]) -> Summaries:
    return {need: parallel.attempt(partial(need.merge, [part[need] for part in parts])) for need in parts[0]}


def _with_raw_text(chunk: Chunk) -> pd.DataFrame:
    assert chunk.unparsed is not None
    frame = chunk.batch.to_pandas(integer_object_nulls=True)
    for column, cells in chunk.unparsed.to_pandas().groupby("column"):
        at = chunk.batch.schema.names.index(column)
        values = frame.iloc[:, at].to_numpy(dtype=object, copy=True)
        values[cells["row"].to_numpy()] = cells["text"].to_numpy(dtype=object)
        frame.isetitem(at, pd.Series(values, dtype=object))
    return frame
