"""The State of files or of Dask partitions, made in bounded memory."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa

from dqlab.engines import reblocking
from dqlab.engines.base import Base
from dqlab.engines.cache import SummaryCache
from dqlab.engines.meter import Meter
from dqlab.engines.read_errors import ReadErrors
from dqlab.engines.sources import Files, FileTask, Source
from dqlab.engines.windowing import TimeSample
from dqlab.io import Chunk, whole
from dqlab.io.databases.reader import Query
from dqlab.io.opening import Opened
from dqlab.io.reading import frame_of
from dqlab.state.options import AUTO, Options
from dqlab.state.state import State
from dqlab.state.summariser import Summariser
from dqlab.state.totals import Summary, merged
from dqlab.summaries.windows import Width
from dqlab.table.frames import to_table

# Input up to this size in memory keeps its rows.
_MOST_KEPT_BYTES = 96 * 2**20


def state_of(
    source: Source, options: Options, first: Summary | None = None, meter: Meter | None = None
) -> State:
    """One pass nearly always does. Another is made if the first rows misled the "auto" choices."""
    summary = first or source.total(partial(_summarised, options, True, meter=meter), merged)
    while again := summary.options_for_rescan():
        del summary
        summary = source.total(partial(_summarised, *again), merged)
    return summary.state()


def _summarised(
    options: Options, widening: bool, task: FileTask | pd.DataFrame, meter: Meter | None = None
) -> Summary:
    if isinstance(task, FileTask):
        chunks = meter.counted(task.chunks()) if meter else task.chunks()
        return _of_chunks(options, widening, task, chunks).packed()
    summariser = Summariser(options, widening=widening)
    summariser.add(task)
    return summariser.summary().packed()


def _of_chunks(
    options: Options, widening: bool, task: FileTask, chunks: Iterator[tuple[Chunk, str]]
) -> Summary:
    summariser = Summariser(options, widening=widening, threads=task.has_spare_cores)
    for chunk, name in chunks:
        summariser.add_chunk(chunk, name, task.size if len(task.parts) == 1 else None)
    return summariser.summary()


def state_of_files(files: Files, options: Options, meter: Meter) -> State:
    tasks, limit = files.tasks(), options.keep_rows
    task = replace(tasks[0], parts=files.input.parts)
    with contextlib.closing(task.chunks()) as chunks:  # type: ignore[type-var]
        head: list[tuple[Chunk, str]] = []
        if (
            files.client is None
            and limit != 0
            and files.size <= _MOST_KEPT_BYTES
            and _fits(files, chunks, head, limit)
        ):
            return _with_rows(files, head, options)
        if len(tasks) == 1 and files.client is None:
            # What was read so far is not read again.
            head.reverse()
            rest = meter.counted(itertools.chain((head.pop() for _ in range(len(head))), chunks))
            return state_of(files, options, _of_chunks(options, True, task, rest))
        head.clear()
    local = meter if files.client is None else None
    return state_of(files, _by_a_glance(files, options), meter=local)


def _fits(
    files: Files, chunks: Iterator[tuple[Chunk, str]], head: list[tuple[Chunk, str]], most_rows: int | None
) -> bool:
    """It reads into `head` until that is clear."""
    rows = size = 0
    read_of: dict[str, int] = {}
    for chunk, name in chunks:
        head.append((chunk, name))
        rows, size, read_of[name] = rows + len(chunk.batch), size + chunk.batch.nbytes, chunk.bytes_read
        is_far_too_large = size * files.size > 2 * _MOST_KEPT_BYTES * sum(read_of.values()) > 0
        if is_far_too_large or size > _MOST_KEPT_BYTES or (most_rows is not None and rows > most_rows):
            return False
    return True


def _with_rows(files: Files, chunks: list[tuple[Chunk, str]], options: Options) -> State:
    losses, rows = ReadErrors(), 0
    for chunk, name in chunks:
        losses, rows = losses.merge(reblocking.losses_of(chunk, name), rows), rows + len(chunk.batch)
    chunks.clear()
    # Read whole, the types rest on every value, and a cell that fits none keeps its text.
    first = files.input.parts[0].file  # type: ignore[attr-defined]
    is_pipe = not isinstance(first, Query) and first.content is not None and len(files.input.parts) == 1
    again = first if isinstance(first, Query) or is_pipe else None
    frame = frame_of(whole.load(Opened(files.source, files.options, again)))
    return replace(State(options=options).synced(frame), losses=replace(losses, unparsed={}))


def _by_a_glance(files: Files, options: Options) -> Options:
    """The heads of the first and last files may call for wide windows. Starting with those spares memory."""
    heads: list[pa.RecordBatch] = []
    for part in (files.input.parts[0], files.input.parts[-1]):
        with contextlib.closing(part.chunks()) as chunks:  # type: ignore[type-var]
            heads += itertools.islice((chunk.batch for chunk in chunks if len(chunk.batch)), 1)
    # A head with a fraction among whole numbers comes as floats.
    alike = [head for head in heads if head.schema == heads[0].schema]
    table, schema = to_table(pa.Table.from_batches(alike, None if alike else files.input.schema))
    layout = options.settled(SummaryCache(Base(table, schema))).layout
    if layout is None or layout.time is None or options.window != AUTO:
        return options
    width = Width.for_span(TimeSample.of(layout.instants(table)).span())
    return replace(options, layout=replace(layout, width=width))
