"""The passes of a job, in order: those in which steps get to know the rows, and then those that write."""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.common.progress import ProgressBar
from dqlab.io import Input, InputPart, as_written
from dqlab.pipelines import conversions, meters, sources, values
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.graph import SOURCE, Graph
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Effect, Step, blaming
from dqlab.pipelines.kinds.function import Function
from dqlab.pipelines.kinds.join import Join
from dqlab.pipelines.kinds.validate import Validate
from dqlab.pipelines.partitions import PIECE, Writing
from dqlab.pipelines.parts import Rows
from dqlab.pipelines.passes import PartialFits, PartPass, PartTask, Route, Survey, check_memory
from dqlab.pipelines.progress import WROTE, JobProgress
from dqlab.pipelines.records import PartitionRecord
from dqlab.pipelines.text_survey import Hints, TextSurvey

if TYPE_CHECKING:
    from distributed import Client


T = TypeVar("T")


class _PassThrough(Step):
    """Stands in for a step that only watches, in a pass that does not count."""

    def __init__(self, step: Step) -> None:
        super().__init__({}, {"name": step.name, "input": step.input, "output": step.output})

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        return Effect(batch)


def _shared(steps: list[Step]) -> list[Function]:
    return [step for step in steps if isinstance(step, Function) and step.is_shared]


class Runner:
    """Plans and runs the passes of a job.

    `steps` are bound, by name. `done` has the folder and the record of each partition, in order.
    """

    def __init__(
        self,
        graph: Graph,
        found: Input,
        client: "Client | None",
        bar: ProgressBar,
        dependencies: Dependencies,
        stated: Collection[str],
        hints: Hints,
    ) -> None:
        self._dependencies, self.found = dependencies, found
        self._stated, self._reading = stated, hints
        self._written: list[InputPart] = []
        self.graph, self.client = graph, client
        schema = sources.working_schema(found.schema)
        self.schemas = {SOURCE: pa.schema(map(schema.field, graph.columns(schema)))}
        self.steps: dict[str, Step] = {}
        self.done: dict[str, list[tuple[Path, PartitionRecord, bool]]] = {}
        self.tally: meters.Tally = Counter()
        self.results: dict[str, list[object]] = {}
        self._parts: dict[str, list[InputPart]] = {SOURCE: list(found.parts)}
        self._hints: dict[str, list[list[tuple[int, object]]]] = {}
        self._digests: list[str | None] = [None] * len(found.parts)
        self._progress = JobProgress(
            bar, 1 + sum(step.surveys + len(step.inputs) - 1 for step in graph.steps)
        )
        if client is not None and (shared := _shared(graph.steps)):
            with blaming(shared[0]):
                raise errors.BadValue("An object's state cannot be shared among workers. Give its class.")

    def prepare(self) -> None:
        for name in [step.name for step in self.graph.steps]:
            self._prepare(self._converting(next(step for step in self.graph.steps if step.name == name)))

    def _converting(self, step: Step) -> Step:
        """The step, after a cast of the text that it takes for numbers or times."""
        step = conversions.with_inferred_keys(self._stated, self.graph, step, self.schemas[step.input])
        if not (wanted := conversions.wanted(self._stated, self.graph, step, self.schemas)):
            return step
        self._peek(survey := TextSurvey(list(wanted), step.name, step.input))
        if not survey.columns:
            return step
        seen = self._survey(survey, step.input)[0]
        with blaming(step):
            spellings = conversions.spellings(
                {name: wanted[name] for name in survey.columns}, seen, self._reading
            )
        if spellings:
            step, spellings = step.parsing_text({f.name: f.type for f in self.schemas[step.input]}, spellings)
        if not spellings:
            return step
        self.graph, cast = conversions.cast_before(self.graph, step, spellings)
        self._prepare(cast)
        return step.after(cast.output)

    def _prepare(self, step: Step) -> None:
        if isinstance(step, Join) and step.lookup:
            step = step.looking_in(self._survey(step, step.lookup)[0])
        with blaming(step):
            own = self.steps[step.name] = step.bound(self.schemas[step.input])
        own.dependencies = self._dependencies
        if isinstance(own, Validate):
            self._offer_written(own)
        if own.peeks:
            self._peek(own)
        if own.surveys:
            seen, sizes = self._survey(own, own.input)
            with self._timing(own), blaming(own):
                hints = iter(own.learn(seen, [size for part in sizes for size in part]) or ())
            if not own.folds:
                self._hints[own.name] = [[(rows, next(hints)) for rows in part] for part in sizes]
        self.schemas[own.output] = own.schema

    def _offer_written(self, step: Validate) -> None:
        """Those of the columns that it wants as written which come straight from a file's text."""
        parsed, before = as_written.parsed_names(self.found), self.graph.lineage(step.input)
        step.written = {
            name: only_gaps
            for name, only_gaps in step.wanted_as_written(step.schema).items()
            if name in parsed and name in step.schema.names and all(own.keeps(name) for own in before)
        }
        if names := {name for own in self.steps.values() for name in own.written}:
            self._written = as_written.as_written(self.found, names).parts

    def write(self, writing: Callable[..., Writing]) -> None:
        """`writing` gets a route, and what its result depends on besides the definition and the part."""
        roots = [SOURCE, *(step.output for step in self.graph.steps if isinstance(step, Aggregate))]
        for root in roots:
            own = [self.steps[step.name] for step in self.graph.steps if self.graph.root(step.input) == root]
            totals = [step for step in own if isinstance(step, Aggregate)]
            route = Route(
                root, self.schemas, [s for s in own if s not in totals], [(s, s.input) for s in totals]
            )
            # What one step learned from all rows, or from the first, goes into every partition.
            learned = [str(getattr(step, "options", "")) for step in own], self._digests
            basis = [learned, {name: str(schema) for name, schema in self.schemas.items()}]
            self.done[root] = done = self._run(route, WROTE, functools.partial(writing, basis=basis))
            for _, record, _ in done:
                self.tally.update(meters.from_plain(record["tally"]))
                for name, messages in record["messages"].items():
                    self.steps[name].messages = messages | dict(self.steps[name].messages)
                for name, result in record["results"].items():
                    self.results.setdefault(name, []).append(result)
            if root == SOURCE:
                self._digests = [record["input"]["digest"] for _, record, _ in done]
            for step in [step for step in own if step.spilled]:
                with self._timing(step), blaming(step):
                    step.judge(list(map(str, self.pieces(step))), self.client)
            for step in totals:
                if step.output not in self._parts:
                    with self._timing(step), blaming(step):
                        pile = PartialFits(step)
                        for path in self.pieces(step):
                            pile.add(values.from_bytes(path.read_bytes()))
                    self._total(step, pile.total())

    def pieces(self, step: Step) -> list[Path]:
        done = self.done[self.graph.root(step.input)]
        files = ((place, own) for place, record, _ in done for own in record["files"])
        return [place / own["path"] for place, own in files if (own["role"], own["of"]) == (PIECE, step.name)]

    def rows_of(self, step: Aggregate) -> int:
        return int(self._parts[step.output][0].table.num_rows)  # type: ignore[attr-defined]

    def _total(self, step: Aggregate, seen: pa.Table) -> None:
        with self._timing(step), blaming(step):
            self._parts[step.output] = [Rows(f"the result of {step.name}", step.result(seen))]

    @contextlib.contextmanager
    def _timing(self, step: Step) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.tally[step.name, meters.SECONDS, ""] += time.perf_counter() - start  # type: ignore[assignment]

    def _route_to(self, stream: str) -> Route:
        steps = [self.steps[step.name] for step in self.graph.since_root(stream)]
        return Route(
            self.graph.root(stream), self.schemas, [_PassThrough(s) if s.only_watches else s for s in steps]
        )

    def _tasks(self, route: Route) -> list[PartTask]:
        if route.root not in self._parts:
            step = self.steps[self.graph.makers[route.root].name]
            self._total(step, self._survey(step, step.input)[0])  # type: ignore[arg-type]
        hinted = [step.name for step in route.steps if step.name in self._hints]
        return [
            PartTask(
                at,
                part,
                {n: self._hints[n][at] for n in hinted},
                self._digests[at] if route.root == SOURCE else None,
                self._written[at] if route.root == SOURCE and self._written else None,
            )
            for at, part in enumerate(self._parts[route.root])
        ]

    def _peek(self, step: Step) -> None:
        route = self._route_to(step.input)
        route = replace(route, steps=[s.on_trial() if isinstance(s, Function) else s for s in route.steps])
        for task in self._tasks(route):
            with contextlib.closing(PartPass(route, task, hashes=False).flows()) as flows:  # type: ignore[type-var]
                for flow in flows:
                    with blaming(step, flow.place):
                        if (batch := flow.batch(step.input)).num_rows and step.settle(batch):
                            return

    def _survey(self, step: Step, stream: str) -> tuple[pa.Table, list[list[int]]]:
        route, size = replace(self._route_to(stream), gathers=[(step, stream)]), 0

        def check(result: Survey) -> None:
            nonlocal size
            size += 0 if step.folds else result.seen.nbytes
            with blaming(step):
                check_memory(step, size)

        found = self._run(route, f"Surveyed, for {step.name},", lambda route: route.survey, check)
        for own in found:  # Its time counts, but its rows will come again.
            self.tally.update({key: spent for key, spent in own.tally.items() if key[1] == meters.SECONDS})
        if route.root == SOURCE:
            self._digests = [own.digest for own in found]
        return pa.concat_tables(own.seen for own in found), [own.sizes for own in found]

    def _run(
        self,
        route: Route,
        verb: str,
        work: Callable[[Route], Callable[[PartTask], T]],
        check: Callable[[T], None] | None = None,
    ) -> list[T]:
        tasks, shared = self._tasks(route), _shared(route.steps)
        found: dict[int, T] = {}
        tell = self._progress.next_pass(tasks, verb, found) if route.root == SOURCE else None
        if self.client is None:
            route = replace(route, tell=tell, lanes=pa.cpu_count() // (1 if shared else len(tasks)))
        for step in shared:
            with blaming(step, ", at the start"):
                step.hook("start")
        results = parallel.each(work(route), tasks, client=self.client, threads=1 if shared else None)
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
