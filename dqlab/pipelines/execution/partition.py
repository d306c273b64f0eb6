"""One pass over one partition, to survey it or to write it. It runs on a thread, or on a cluster's worker."""

import contextlib
import os
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.io import Chunk, InputPart
from dqlab.pipelines import values
from dqlab.pipelines.definition import BATCH_ROWS
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.execution.batch import ROWS, Flow, Tally
from dqlab.pipelines.execution.staging import PartitionFile, PartitionRecord, Sink, StagingDir
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import Step, blaming
from dqlab.pipelines.manifest import FileRecord, InputRecord

_FOLD_ROWS, _FOLD_TABLES = 100_000, 256
_MOST_SKIPS = 20
# What a partition's file holds. A piece is for a step to put together at the end, and is not published.
OUTPUT, QUARANTINE, PIECE = "output", "quarantine", "piece"


@dataclass(frozen=True)
class PartTask:
    """`hints` has, for some steps, the rows and the hint of each chunk. `digest` is from an earlier pass.

    `written` is the part with some columns as the file writes them.
    """

    at: int
    part: InputPart
    hints: dict[str, list[tuple[int, object]]] = field(default_factory=dict)
    digest: str | None = None
    written: InputPart | None = None


# A chunk's number, its first row, itself, its written columns, and the seconds that reading took.
_Read = tuple[int, int, Chunk, pa.RecordBatch | None, float]


class Survey(NamedTuple):
    """What a step saw of a partition, and the rows of each batch."""

    seen: pa.Table
    sizes: list[int]
    digest: str
    tally: Tally


class PartialFits:
    """What a step has seen. It is merged when it has doubled, so that merging costs little in all."""

    def __init__(self, step: Step, schema: pa.Schema | None = None) -> None:
        self._step, self._tables = step, [] if schema is None else [step.partial(values.empty(schema))]
        self._rows = self._folded = self._bytes = 0

    def add(self, table: pa.Table) -> None:
        self._tables.append(table)
        self._rows, self._bytes = self._rows + table.num_rows, self._bytes + table.nbytes
        if self._step.merges:
            if self._rows > max(2 * self._folded, _FOLD_ROWS) or len(self._tables) > _FOLD_TABLES:
                self._tables = [self.total()]
                self._rows = self._folded = self._tables[0].num_rows
        else:
            check_memory(self._step, self._bytes)

    def total(self) -> pa.Table:
        table = pa.concat_tables(self._tables)
        return self._step.merge(table) if self._step.merges else table


def check_memory(step: Step, size: int) -> None:
    if step.memory_mb is not None and size > step.memory_mb * 1e6:
        raise errors.BadValue(
            f"It compares rows, and the columns that it needs are past memory_mb={step.memory_mb}. "
            "Raise that, or give per_batch to have it take each batch on its own."
        )


@dataclass(frozen=True)
class Route:
    """The `steps` that follow a `root`. Each of `gathers` is a step that looks at a stream.

    `lanes` is how many threads a partition may keep busy, and `tell` hears how many of its bytes are read.
    """

    root: str
    schemas: dict[str, pa.Schema]
    steps: list[Step]
    gathers: list[tuple[Step, str]] = field(default_factory=list)
    lanes: int = 1
    tell: Callable[[int, int], None] | None = None

    def survey(self, task: PartTask) -> Survey:
        [(step, stream)], visit = self.gathers, PartPass(self, task)
        sizes = [flow.batch(stream).num_rows for flow in visit.flows()]
        with blaming(step):
            return Survey(visit.fits[step.name].total(), sizes, visit.digest, visit.tally)


class PartPass:
    """One pass over one partition, with what its steps counted and gathered."""

    def __init__(self, route: Route, task: PartTask, *, hashes: bool = True) -> None:
        self._route, self._task, self._stamp = route, task, _stamp(task.part)
        self.digest = (task.part.digest() if hashes else task.digest) or ""
        if task.digest not in (None, self.digest):
            raise _changed(task.part)
        self.fits = {step.name: PartialFits(step, route.schemas[stream]) for step, stream in route.gathers}
        self.tally = Tally()
        self.results: dict[str, object] = {}
        self.skipped: list[str] = []

    def flows(self) -> Generator[Flow, None, None]:
        """In the order of the rows, although several batches may be under way."""
        route, task, steps = self._route, self._task, []
        for step in route.steps:
            with blaming(step, f", at the start of {task.part.name}"):
                steps.append(step.started())
        # From the first step that keeps state, batches go in single file.
        split = next((at for at, step in enumerate(steps) if step.keeps_state), len(steps))

        def begun(read: _Read) -> tuple[Flow, Chunk, dict[str, tuple[int, object]]]:
            number, first, chunk, written, seconds = read
            if any(number >= len(own) for own in task.hints.values()):
                raise _changed(task.part)
            flow = Flow(task.part.name, first, written=written)
            hints = {name: own[number] for name, own in task.hints.items()}
            flow.begin(route.root, chunk, route.schemas[route.root], seconds)
            flow.through(steps[:split], hints)
            return flow, chunk, hints

        with contextlib.closing(parallel.in_order(begun, self._chunks(), route.lanes)) as under_way:
            for flow, chunk, hints in under_way:
                parallel.stop_if_given_up()
                flow.through(steps[split:], hints)
                self._note(flow, chunk)
                yield flow
        if _stamp(task.part) != self._stamp:
            raise _changed(task.part)
        for step in steps:
            with self.tally.timing(step, f", at the end of {task.part.name}"):
                if (result := step.finish()) is not None:
                    self.results[step.name] = result

    def _chunks(self) -> Iterator[_Read]:
        first, start, route, task = 0, time.perf_counter(), self._route, self._task
        steps = [*route.steps, *(step for step, _ in route.gathers)]
        wishes = [wish for step in steps for wish in step.written.items()]
        texts = enumerate(task.written.chunks([*dict(wishes)]) if task.written and wishes else ())
        for number, chunk in enumerate(task.part.chunks(route.schemas[route.root].names)):
            written = None
            if any(chunk.batch[name].null_count or not only_gaps for name, only_gaps in wishes):
                written = next((own.batch for at, own in texts if at == number), None)
            yield number, first, chunk, written, time.perf_counter() - start
            first, start = first + chunk.batch.num_rows, time.perf_counter()

    def _note(self, flow: Flow, chunk: Chunk) -> None:
        for step, stream in self._route.gathers:
            start = time.perf_counter()
            with blaming(step, flow.place):
                self.fits[step.name].add(step.partial(flow.input_of(step, stream)))
            flow.count(step.name, flow.batch(stream).num_rows)
            flow.timed(step.name, time.perf_counter() - start)
        self.tally.update(flow.tally)
        self.tally[SOURCE, ROWS, "skipped"] += sum(skip.rows for skip in chunk.skipped)
        self.skipped += map(str, chunk.skipped[: _MOST_SKIPS - len(self.skipped)])
        self.tally.observe(SOURCE, "memory_bytes", pa.total_allocated_bytes())
        if self._route.tell:
            self._route.tell(self._task.at, chunk.bytes_read)


@dataclass(frozen=True)
class PartWriter:
    """Writes a partition's files, unless an earlier run left them.

    `folders` has the start of the paths of each output. `basis` is a digest of all that the files depend on,
    other than the part.
    """

    folders: dict[str, str]
    form: str
    batch_rows: int
    staging: StagingDir
    dependencies: Dependencies
    basis: str

    def __call__(self, route: Route, task: PartTask) -> PartitionRecord:
        visit = PartPass(route, task)
        place = self.staging.place(self.basis, route.root, task.at, task.part.name, visit.digest)
        while record := self.staging.finished(place):
            if self.dependencies.allow_resuming(record.dependencies):
                record.input.resumed = True
                return record
            # Its code read other files then. That place stays, as another run may be using it.
            place = self.staging.place(place.name)
        draft = self.staging.draft()
        files, seconds = self._written(route, visit, draft, f"part-{task.at:06d}")
        if route.root == SOURCE:
            visit.tally.observe(SOURCE, "partition_bytes", task.part.size or 0)
        part, rows = task.part, visit.tally[SOURCE, ROWS, "in"]
        record = PartitionRecord(
            folder=place,
            input=InputRecord(name=part.name, bytes=part.size, digest=visit.digest, rows=rows, resumed=False),
            files=files,
            tally=[(*key, count) for key, count in visit.tally.items() if count],
            results={name: own for name, own in visit.results.items() if not isinstance(own, bytes)},
            dependencies=self.dependencies.merged([]),
            skipped=visit.skipped,
            writing=seconds,
        )
        return self.staging.keep(draft, record)

    def _written(
        self, route: Route, visit: PartPass, draft: Path, stem: str
    ) -> tuple[list[PartitionFile], float]:
        """The files, and the seconds that writing took."""
        sinks, seconds = dict[tuple[str, str], Sink](), 0.0
        with contextlib.ExitStack() as stack:

            def write(role: str, name: str, folder: str, batch: pa.RecordBatch) -> None:
                if (role, name) not in sinks:
                    layout = ("parquet", BATCH_ROWS) if role == PIECE else (self.form, self.batch_rows)
                    sinks[role, name] = Sink(draft, folder + stem, batch.schema, *layout)
                    stack.callback(sinks[role, name].close)
                sinks[role, name].write(batch)

            def write_streams(batch_of: Callable[[str], pa.RecordBatch]) -> None:
                for name, folder in self.folders.items():
                    write(OUTPUT, name, folder, batch_of(name))
                for step in route.steps:
                    if step.spilled:
                        write(
                            PIECE,
                            step.name,
                            f"_spilled/{step.name}/",
                            batch_of(step.input).select(step.spilled),
                        )

            write_streams(lambda stream: values.empty(route.schemas[stream]))  # A part may have no batch.
            for flow in stack.enter_context(contextlib.closing(visit.flows())):
                began = time.perf_counter()
                write_streams(flow.batch)
                for name, batch in flow.quarantined.items():
                    write(QUARANTINE, name, f"_quarantine/{name}/", batch)
                seconds += time.perf_counter() - began
            files = [PartitionFile(*key, sink.finish()) for key, sink in sinks.items()]
        pieces = {name: result for name, result in visit.results.items() if isinstance(result, bytes)}
        for step, _ in route.gathers:
            with blaming(step):
                pieces[step.name] = values.to_bytes(visit.fits[step.name].total())
        for name, piece in pieces.items():
            (draft / f"{name}.piece").write_bytes(piece)
            files.append(PartitionFile(PIECE, name, FileRecord.of(draft, f"{name}.piece")))
        return files, seconds


def _stamp(part: InputPart) -> tuple[int, int] | None:
    with contextlib.suppress(OSError, ValueError):
        held = os.stat(part.name)
        return held.st_size, held.st_mtime_ns
    return None


def _changed(part: InputPart) -> errors.Error:
    return errors.BadValue(f"{part.name} changed while the job was reading it. Run the job again.")
