"""What a step is."""

import contextlib
import copy
import os
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Self, TypedDict

import numpy as np
import pyarrow as pa

from dqlab.common import arguments, display, errors
from dqlab.common.files import as_path
from dqlab.common.registry import Registry
from dqlab.common.secrets import redact, scrub, secrets_in
from dqlab.pipelines import values
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.kinds.effects import Effect
from dqlab.pipelines.kinds.given import checked_name, with_arguments
from dqlab.pipelines.records import StepReport

if TYPE_CHECKING:
    from distributed import Client

    from dqlab.pipelines.kinds.lookup import Lookup

KINDS: Registry[type["Step"]] = Registry("kind of step")
WIRING = ("name", "input", "output")
MEMORY_MB = 2000
WRITTEN = "\2"
Wanted = set[str] | None  # None is all columns.


@contextlib.contextmanager
def blaming(step: "Step", where: str = "") -> Iterator[None]:
    """Any failure inside is about this step."""
    try:
        yield
    except (errors.Stopped, MemoryError):
        raise
    except Exception as cause:
        said = f"Step {step.name!r}{where}: {step.scrubbed(errors.reason(cause))}"
        kind = type(cause) if isinstance(cause, errors.Error) else errors.BadValue
        problem = kind(display.printable(", ".join(filter(None, [step.place, said]))))
        # A traceback prints the message of each cause.
        trace = "".join(traceback.format_exception(cause))
        raise problem from cause if step.scrubbed(trace) == trace else None


class Wiring(TypedDict, total=False):
    """A step's name and the streams that it reads and writes."""

    name: str | None
    input: str | None
    output: str | None


class Step:
    """A definition, which `bound` copies and fits to the columns that reach it.

    One that `surveys` needs to know all rows before it can treat any. In a pass of its own, `look` gets each
    batch, and then `learn` all that was seen. It may return a hint for each batch, which `apply` gets.
    One that `peeks` is shown the first batches, until `settle` says that it has seen enough.
    """

    kind: ClassVar[str]
    # The arguments with which the conformance tests run it, on numbers called "x" and text called "shop".
    example: ClassVar[Mapping[str, object]] = {}
    only_watches: ClassVar[bool] = False
    # Whether `fold` can shrink what `look` gave. Then there are no hints.
    folds = False
    surveys = peeks = False
    # Whether it must get a partition's batches one at a time.
    keeps_state = False
    memory_mb: int | None = None
    # The columns of its input that are put into files, for `judge` at the end.
    spilled: Sequence[str] = ()
    # The source's columns that it gets as they were written too, each with whether only its gaps matter.
    written: Mapping[str, bool] = MappingProxyType({})
    # Where a file defines it.
    place = ""
    # The argument that was given as a path, and that path.
    file: tuple[str, Path] | None = None
    # Its input's columns. An argument such as key="id" that names one is no secret.
    _public: Sequence[str] = ()
    # A job sets these: where the user's code is heard reading, and before `report`, the batches' messages.
    dependencies = Dependencies()
    messages: Mapping[str, str] = MappingProxyType({})
    schema: pa.Schema

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS.define(cls.kind, cls)

    def __init__(self, given: Mapping[str, object], wiring: Mapping[str, object]) -> None:
        """`given` has the arguments as plain data, with None for those that were left out."""
        for option in wiring.keys() - WIRING:
            raise errors.BadType(str(errors.unknown(f"{self.kind} argument", option, [*given, *WIRING])))
        self.name, self.input, self.output = (
            "" if wiring.get(key) is None else checked_name(wiring[key], key) for key in WIRING
        )
        self.given = {name: value for name, value in given.items() if value is not None}

    @property
    def inputs(self) -> list[str]:
        return [self.input]

    @property
    def lookups(self) -> Sequence["Lookup"]:
        return ()

    def arguments(self) -> dict[str, object]:
        return self.given

    def functions(self) -> Mapping[str, object]:
        """The user's code that it runs, by the names that its arguments give."""
        return {}

    def user_arguments(self) -> list[Mapping[str, object]]:
        """What it hands to the user's code, which may hold a password or a path."""
        return []

    def scrubbed(self, text: str) -> str:
        given = [*self.user_arguments(), self.dependencies.variables()]
        return scrub(text, secrets_in(given, public=self._public))

    def note_file(self, argument: str, given: object) -> None:
        """If the argument is a path, each run reads that file again."""
        if isinstance(given, str | os.PathLike):
            self.file = argument, as_path(given).absolute()

    def reloaded(self) -> Self:
        """With what its file holds now."""
        return self._replaced(dict([self.file])) if self.file else self

    def with_user_arguments(self, values: Mapping[str, object]) -> Self:
        raise errors.BadValue(f"The step {self.name!r} runs no code of yours, so it takes no arguments.")

    def _replaced(self, changes: Mapping[str, object]) -> Self:
        with blaming(self):
            make: Callable[..., Self] = type(self)
            wiring = {key: getattr(self, key) or None for key in WIRING}
            step = make(**{**self.given, **wiring, **changes})
        step.place = self.place
        return step

    def shown_arguments(self) -> dict[str, object]:
        """`given`, with no secrets."""
        if not secrets_in(self.user_arguments()):
            return dict(self.given)
        return with_arguments(self.arguments(), redact)

    def reads(self, wanted: Wanted) -> Wanted:
        """The columns that it needs in order to give those that are wanted."""
        return None

    def after(self, stream: str) -> Self:
        own = copy.copy(self)
        own.input = stream
        return own

    def bound(self, schema: pa.Schema) -> Self:
        """Refuses unknown columns and unfit types. It sees no data."""
        own = copy.copy(self)
        own._public = schema.names
        own.schema = own.fit(schema)
        return own

    def fit(self, schema: pa.Schema) -> pa.Schema:
        return self.apply(values.empty(schema), None).batch.schema

    def settle(self, batch: pa.RecordBatch) -> bool:
        raise NotImplementedError

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        raise NotImplementedError

    def fold(self, seen: pa.Table) -> pa.Table:
        raise NotImplementedError

    def learn(self, seen: pa.Table, sizes: list[int]) -> Sequence[object] | None:
        raise NotImplementedError

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        raise NotImplementedError

    def judge(self, paths: list[str], client: "Client | None") -> None:
        raise NotImplementedError

    def started(self) -> Self:
        """What works on one partition."""
        return self

    def finish(self) -> object:
        """What is left of a partition: plain data for the manifest, or bytes for a file."""

    def report(self, counts: Counter[str]) -> StepReport:
        """For the manifest."""
        return {}

    def __repr__(self) -> str:
        given = self.shown_arguments() | {key: getattr(self, key) for key in WIRING if getattr(self, key)}
        return f"steps.{self.kind}({', '.join(f'{name}={value!r}' for name, value in given.items())})"


def spans(sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    ends = np.cumsum(sizes, dtype=np.int64).tolist()
    return ((end - size, end) for end, size in zip(ends, sizes, strict=True))


def between(ordered: np.ndarray, start: int, end: int) -> np.ndarray:
    """The positions that fall into one batch, counted from its start."""
    low, high = np.searchsorted(ordered, [start, end])
    return ordered[low:high] - start


class WholeOrBatch(Step):
    """A step with methods that need whole columns."""

    def limit(self, per_batch: bool, memory_mb: int) -> None:
        self.per_batch = arguments.flag(per_batch, "per_batch")
        self.memory_mb = arguments.optional_count(memory_mb, "memory_mb")
        self.given |= {"per_batch": True} if self.per_batch else {}
        self.given |= {"memory_mb": self.memory_mb} if self.memory_mb != MEMORY_MB else {}

    def report(self, counts: Counter[str]) -> StepReport:
        note = "It took each batch on its own, so its results depend on how the batches fall."
        return {"notes": [note] if self.per_batch else []}
