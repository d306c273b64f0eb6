"""The passes of a job, in order: those in which steps get to know the rows, and then those that write."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from dqlab.common import display, parallel
from dqlab.common.progress import ProgressBar
from dqlab.io import Input, InputPart, revising
from dqlab.pipelines import sources, values
from dqlab.pipelines.definition import PipelineDefinition
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.execution.batch import SECONDS, Tally
from dqlab.pipelines.execution.partition import (
    PIECE,
    PartialFits,
    PartPass,
    PartTask,
    PartWriter,
    Route,
    Survey,
    check_memory,
)
from dqlab.pipelines.execution.staging import PartitionRecord, StagingDir
from dqlab.pipelines.execution.text_types import Hints, ImplicitCasts, TextSurvey, cast_before, spellings_for
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Step, blaming
from dqlab.pipelines.kinds.function import Function, shared_objects
from dqlab.pipelines.kinds.join import Join
from dqlab.pipelines.kinds.validate import Validate
from dqlab.pipelines.manifest import FileRecord, digest_of

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
_WROTE = "Wrote"


@dataclass(frozen=True)
class RunContext:
    """What stays the same if a job starts over. `basis` is all that a partition depends on in advance."""

    definition: PipelineDefinition
    client: "Client | None"
    bar: ProgressBar
    staging: StagingDir
    dependencies: Dependencies
    casts: ImplicitCasts
    basis: object


class Passes:
    """Runs a job on one reading of its input.

    It leaves the bound `steps` by name, the `schemas` of the streams, the finished `partitions` in order,
    the `totals` of the aggregates, and the `results` of the user's hooks.
    """

    def __init__(self, context: RunContext, found: Input, hints: Hints) -> None:
        self._context, self.found, self._reading = context, found, hints
        self.graph, schema = context.definition.graph, sources.working_schema(found.schema)
        self.schemas = {SOURCE: pa.schema(map(schema.field, self.graph.columns(schema)))}
        self.steps: dict[str, Step] = {}
        self.partitions: list[PartitionRecord] = []
        self.totals: dict[str, pa.Table] = {}
        self.results: dict[str, list[object]] = {}
        self.tally = Tally()
        self._as_written: list[InputPart] = []
        self._hints: dict[str, list[list[tuple[int, object]]]] = {}
        self._digests: list[str | None] = [None] * len(found.parts)
        extra = sum(step.surveys + len(step.inputs) - 1 for step in self.graph.steps)
        self._progress = _Progress(context.bar, 1 + extra)

    def run(self) -> "Passes":
        for step in self._context.definition.graph.steps:
            self._prepare(self._after_casts(step))
        for root in [SOURCE, *(step.output for step in self.graph.steps if isinstance(step, Aggregate))]:
            self._write(root)
        return self

    def files(self, role: str, owner: str) -> list[FileRecord]:
        return [own.file for part in self.partitions for own in part.files if own[:2] == (role, owner)]

    def pieces(self, step: Step) -> list[Path]:
        """What the partitions left for the step to put together."""
        files = ((part.folder, own) for part in self.partitions for own in part.files)
        return [folder / own.file.path for folder, own in files if own[:2] == (PIECE, step.name)]

    def _after_casts(self, step: Step) -> Step:
        """The step, after a cast of the text that it takes for numbers or times."""
        casts, schema = self._context.casts, self.schemas[step.input]
        if isinstance(step, Aggregate):
            step = step.with_inferred({n for n in schema.names if not casts.is_stated(self.graph, step, n)})
        if not (wanted := casts.wanted(self.graph, step, self.schemas)):
            return step
        self._peek(survey := TextSurvey(list(wanted), step.name, step.input))
        if not survey.columns:
            return step
        seen = self._survey(survey, step.input)[0]
        with blaming(step):
            spellings = spellings_for({name: wanted[name] for name in survey.columns}, seen, self._reading)
        if spellings:
            step, spellings = step.parsing_text({own.name: own.type for own in schema}, spellings)
        if not spellings:
            return step
        self.graph, cast = cast_before(self.graph, step, spellings)
        self._prepare(cast)
        return step.after(cast.output)

    def _prepare(self, step: Step) -> None:
        if isinstance(step, Join) and step.lookup:
            step = step.looking_in(self._survey(step, step.lookup)[0])
        with blaming(step):
            step = self.steps[step.name] = step.bound(self.schemas[step.input])
        step.dependencies = self._context.dependencies
        if isinstance(step, Validate):
            self._offer_as_written(step)
        if step.peeks:
            self._peek(step)
        if step.surveys:
            seen, sizes = self._survey(step, step.input)
            with self.tally.timing(step):
                hints = iter(step.finalize(seen, [size for part in sizes for size in part]) or ())
            if not step.merges:
                self._hints[step.name] = [[(rows, next(hints)) for rows in part] for part in sizes]
        self.schemas[step.output] = step.schema

    def _offer_as_written(self, step: Validate) -> None:
        """Those of the columns that it wants as written which come straight from a file's text."""
        parsed, before = revising.parsed_names(self.found), self.graph.lineage(step.input)
        step.written = {
            name: only_gaps
            for name, only_gaps in step.wanted_as_written(step.schema).items()
            if name in parsed and name in step.schema.names and all(own.keeps(name) for own in before)
        }
        if names := {name for own in self.steps.values() for name in own.written}:
            self._as_written = revising.as_written(self.found, names).parts

    def _write(self, root: str) -> None:
        graph, context = self.graph, self._context
        steps = [self.steps[step.name] for step in graph.steps if graph.root(step.input) == root]
        totals = [step for step in steps if isinstance(step, Aggregate)]
        route = Route(
            root, self.schemas, [s for s in steps if s not in totals], [(s, s.input) for s in totals]
        )
        # What one step learned from all rows, or from the first, goes into every partition.
        learned = [step.settled() for step in steps], self._digests
        basis = digest_of(json.dumps([context.basis, learned, self.schemas], default=str).encode())
        folders = {name: graph.folder_of(name) for name in graph.outputs if graph.root(name) == root}
        form, rows = context.definition.format, context.definition.batch_rows
        writer = PartWriter(folders, form, rows, context.staging, context.dependencies, basis)
        self.partitions += (done := self._pass(route, _WROTE, writer))
        for record in done:
            self.tally.update({(step, topic, key): count for step, topic, key, count in record.tally})
            for name, result in record.results.items():
                self.results.setdefault(name, []).append(result)
        if root == SOURCE:
            self._digests = [record.input.digest for record in done]
        for step in steps:
            with self.tally.timing(step):
                if step.spilled:
                    step.judge(list(map(str, self.pieces(step))), context.client)
                if isinstance(step, Aggregate) and step.name not in self.totals:
                    fits = PartialFits(step)
                    for path in self.pieces(step):
                        fits.add(values.from_bytes(path.read_bytes()))
                    self.totals[step.name] = step.result(fits.total())

    def _route_to(self, stream: str) -> Route:
        """For a pass that does not count, so without the steps that only watch."""
        same, before = self.graph.same_rows, self.graph.since_root(stream)
        steps = [self.steps[step.name].after(same(step.input)) for step in before if not step.only_watches]
        return Route(self.graph.root(stream), self.schemas, steps)

    def _tasks(self, route: Route) -> list[PartTask]:
        def hints(at: int) -> dict[str, list[tuple[int, object]]]:
            return {step.name: self._hints[step.name][at] for step in route.steps if step.name in self._hints}

        if route.root == SOURCE:
            parts = itertools.zip_longest(self.found.parts, self._digests, self._as_written)
            return [
                PartTask(at, part, hints(at), digest, text) for at, (part, digest, text) in enumerate(parts)
            ]
        step = self.steps[self.graph.makers[route.root].name]
        if isinstance(step, Aggregate) and step.name not in self.totals:
            seen = self._survey(step, step.input)[0]
            with self.tally.timing(step):
                self.totals[step.name] = step.result(seen)
        return [
            PartTask(0, sources.TablePart(f"the result of {step.name}", self.totals[step.name]), hints(0))
        ]

    def _peek(self, step: Step) -> None:
        route, stream = self._route_to(step.input), self.graph.same_rows(step.input)
        route = replace(route, steps=[s.on_trial() if isinstance(s, Function) else s for s in route.steps])
        for task in self._tasks(route):
            with contextlib.closing(PartPass(route, task, hashes=False).flows()) as flows:
                for flow in flows:
                    with blaming(step, flow.place):
                        if (batch := flow.batch(stream)).num_rows and step.settle(batch):
                            return

    def _survey(self, step: Step, stream: str) -> tuple[pa.Table, list[list[int]]]:
        """What the step saw of a stream, and the rows of each partition's batches."""
        route, size = replace(self._route_to(stream), gathers=[(step, self.graph.same_rows(stream))]), 0

        def check(result: Survey) -> None:
            nonlocal size
            size += 0 if step.merges else result.seen.nbytes
            with blaming(step):
                check_memory(step, size)

        found = self._pass(route, f"Surveyed, for {step.name},", Route.survey, check)
        for own in found:  # Its time counts, but its rows will come again.
            self.tally.update({key: spent for key, spent in own.tally.items() if key[1] == SECONDS})
        if route.root == SOURCE:
            self._digests = [own.digest for own in found]
        return pa.concat_tables(own.seen for own in found), [own.sizes for own in found]

    def _pass(
        self,
        route: Route,
        verb: str,
        work: Callable[[Route, PartTask], T],
        check: Callable[[T], None] | None = None,
    ) -> list[T]:
        tasks, shared, client = self._tasks(route), shared_objects(route.steps), self._context.client
        found: dict[int, T] = {}
        tell = self._progress.next_pass(tasks, verb, found) if route.root == SOURCE else None
        if client is None:
            route = replace(route, tell=tell, lanes=pa.cpu_count() // (1 if shared else len(tasks)))
        for step in shared:
            with blaming(step, ", at the start"):
                step.hook("start")
        results = parallel.each(partial(work, route), tasks, client=client, threads=1 if shared else None)
        try:
            for at, found[at] in results:
                if tell:
                    tell(at, 0)
                if check:
                    check(found[at])
        finally:
            getattr(results, "close", list)()
        for step in shared:
            with blaming(step, ", at the end"):
                if (result := step.hook("finish")) is not None:
                    self.results[step.name] = [result]
        return [found[at] for at in range(len(tasks))]


class _Progress:
    """Shares a bar out among passes whose number is not sure until the last."""

    def __init__(self, bar: ProgressBar, expected_passes: int) -> None:
        self._bar, self._passes, self._expected = bar, 0, expected_passes

    def next_pass(
        self, tasks: Sequence[PartTask], verb: str, finished: Collection[int]
    ) -> Callable[[int, int], None]:
        """A function of a task's position and the bytes that it has read. The caller fills `finished`."""
        self._expected = self._passes + 1 if verb == _WROTE else max(self._expected, self._passes + 2)
        start = self._bar.stage[1] if self._passes else 0.0
        self._bar.stage = start, start + (1 - start) / (self._expected - self._passes)
        self._passes += 1
        sizes, read, lock = [task.part.size or 1 for task in tasks], [0] * len(tasks), threading.Lock()

        def tell(at: int, done: int) -> None:
            with lock:
                read[at] = sizes[at] if at in finished else min(done, sizes[at] * 99 // 100)
                words = f"{verb} {len(finished):,} of {display.count(len(tasks), 'partition')}"
                self._bar.report(sum(read) / sum(sizes), words)

        return tell
