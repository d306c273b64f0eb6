"""The steps as a graph: who reads whose output, in which order they run, and which columns they need."""

import copy
import graphlib
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from dqlab.common import errors
from dqlab.pipelines import values
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Step, Wanted, blaming
from dqlab.pipelines.kinds.function import Function
from dqlab.pipelines.kinds.join import Join

SOURCE = "source"


class Graph:
    """A stream is the source or a step's output. Its root is the source, or its latest aggregate."""

    def __init__(self, steps: Sequence[Step], outputs: Sequence[str] = ()) -> None:
        self.listed = _wired(steps)
        self.makers = {step.output: step for step in self.listed}
        for step in self.listed:
            with blaming(step):
                self._need(step.inputs, "input")
        self.steps = self._sorted()
        self._need(outputs, "output")
        self.outputs = list(outputs) or self._ends()

    def _need(self, streams: Iterable[str], what: str) -> None:
        for name in streams:
            if name != SOURCE and name not in self.makers:
                raise errors.unknown(what, name, [SOURCE, *self.makers])

    def _sorted(self) -> list[Step]:
        """As listed, except that a step comes after those whose outputs it reads."""
        try:
            graphlib.TopologicalSorter({step.output: step.inputs for step in self.listed}).prepare()
        except graphlib.CycleError as cause:
            ring = [self.makers[name] for name in cause.args[1]]
            with blaming(ring[0]):
                path = " → ".join(step.name for step in ring)
                raise errors.BadValue(f"The steps form a cycle, so none can go first: {path}.") from None
        done: dict[str, Step | None] = {SOURCE: None}
        while waiting := [step for step in self.listed if step.output not in done]:
            ready = next(step for step in waiting if all(name in done for name in step.inputs))
            done[ready.output] = ready
        return [step for step in done.values() if step]

    def _ends(self) -> list[str]:
        """The streams that no step reads, other than to watch them."""
        read = {self.same_rows(name) for s in self.listed if not s.only_watches for name in s.inputs}
        made = [step.output for step in self.listed if not step.only_watches] or [SOURCE]
        return [name for name in made if name not in read]

    def same_rows(self, stream: str) -> str:
        """The first stream that has the very same rows."""
        while stream != SOURCE and self.makers[stream].only_watches:
            stream = self.makers[stream].input
        return stream

    def lineage(self, stream: str) -> list[Step]:
        """The steps that its rows went through."""
        found = []
        while stream != SOURCE:
            found.append(step := self.makers[stream])
            stream = step.input
        return found[::-1]

    def root(self, stream: str) -> str:
        return [SOURCE, *(step.output for step in self.lineage(stream) if isinstance(step, Aggregate))][-1]

    def since_root(self, stream: str) -> list[Step]:
        root = self.root(stream)
        return [
            s for s in self.lineage(stream) if not isinstance(s, Aggregate) and self.root(s.input) == root
        ]

    def folder_of(self, output: str) -> str:
        """Readers of a dataset pass over what starts with an underscore."""
        return "" if output == self.outputs[0] else f"_outputs/{output}/"

    def columns(self, schema: pa.Schema) -> list[str]:
        """Those of the source that some step or output needs. The others are never converted."""
        wanted: dict[str, Wanted] = dict.fromkeys(self.outputs)
        for step in reversed(self.steps):
            wanted |= dict.fromkeys(step.inputs[1:])
            own, others = step.reads(wanted.get(step.output, set())), wanted.get(step.input, set())
            wanted[step.input] = None if own is None or others is None else own | others
        chosen = wanted[SOURCE]
        return [name for name in schema.names if chosen is None or name in chosen] or schema.names[:1]

    def check(self, schema: pa.Schema, waits: Callable[..., object] | None = None) -> None:
        """With no data. What comes after a user's function with no stated schema has to wait.

        So does a step for which `waits(graph, step, schemas)` is true.
        """
        schemas = {SOURCE: schema}
        for step in self.steps:
            with blaming(step):
                step.functions()
                if all(name in schemas for name in step.inputs) and not (
                    isinstance(step, Function) and step.peeks
                ):
                    if waits and waits(self, step, schemas):
                        continue
                    if isinstance(step, Join) and step.lookup:
                        step = step.looking_in(pa.table(values.empty(schemas[step.lookup])))
                    schemas[step.output] = step.bound(schemas[step.input]).schema


def _wired(steps: Sequence[Step]) -> list[Step]:
    """Copies, each with a name, an input and an output. Case does not count, as in some file systems."""
    wired: list[Step] = []
    chosen = {name.casefold() for step in steps for name in (step.name, step.output)}
    names, outputs = {SOURCE}, {SOURCE}
    for step in map(copy.copy, steps):
        stem = step.label if isinstance(step, Function) and step.label.isidentifier() else step.kind
        stem = stem.strip("_")[:56] or step.kind
        free = (stem if n == 1 else f"{stem}_{n}" for n in range(1, 3 * len(steps) + 3))
        step.name = step.name or next(name for name in free if name.casefold() not in chosen | names)
        step.input = step.input or (wired[-1].output if wired else SOURCE)
        step.output = step.output or step.name
        for what, name, taken in (("name", step.name, names), ("output", step.output, outputs)):
            if name.casefold() in taken:
                with blaming(step):
                    raise errors.BadValue(f"The {what} {name!r} is taken. Give it another.")
            taken.add(name.casefold())
        wired.append(step)
    return wired
