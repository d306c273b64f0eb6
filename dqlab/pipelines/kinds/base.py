"""What a step is, what it makes of a batch, and the checks of its arguments."""

import contextlib
import copy
import os
import re
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Self, TypedDict, TypeVar

import numpy as np
import pyarrow as pa

from dqlab.common import arguments, display, errors
from dqlab.common.files import as_path
from dqlab.common.registry import Registry
from dqlab.common.secrets import redact, scrub, secrets_in
from dqlab.pipelines import values
from dqlab.pipelines.dependencies import Dependencies
from dqlab.pipelines.expressions import Mention
from dqlab.table.expressions.functions import Use
from dqlab.table.parsing import Spelling
from dqlab.validation.arguments import checked_labels

KINDS: Registry[type["Step"]] = Registry("kind of step")
WIRING = ("name", "input", "output")
MEMORY_MB = 2000
WRITTEN = "\2"
Wanted = set[str] | None  # None is all columns.
Types = Mapping[str, pa.DataType]
Uses = Iterator[tuple[str, Use]]
Spellings = dict[str, Spelling]
T = TypeVar("T")


class Reasons:
    """Why rows of a batch go to quarantine."""

    def __init__(self, rows: int) -> None:
        self.is_bad, self._texts = np.zeros(rows, dtype=bool), np.full(rows, "", dtype=object)
        self.counts: Counter[str] = Counter()

    def add(self, positions: np.ndarray, reason: str) -> None:
        if len(positions):
            self._texts[positions[self.is_bad[positions]]] += "; "
            self._texts[positions] += reason
            self.is_bad[positions] = True
            self.counts[reason] += len(positions)

    def texts(self) -> pa.Array:
        return pa.array(self._texts[self.is_bad], pa.string())


@dataclass
class Effect:
    """`batch` goes on. `kept` marks its rows among those that came; None means all, or that it is unknown.

    `counts` are added up over the job, and given to the step's `report`, with their keys in the order of the
    rows on which each first came up.
    """

    batch: pa.RecordBatch
    kept: pa.Array | None = None
    reasons: Reasons | None = None
    counts: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def sifted(
        cls,
        batch: pa.RecordBatch,
        reasons: Reasons,
        dropped: np.ndarray | bool = False,
        counts: Mapping[str, int] | None = None,
    ) -> "Effect":
        """`batch` still has every row that came."""
        if not (is_out := reasons.is_bad | dropped).any():
            return cls(batch, counts=counts or {})
        kept = pa.array(~is_out)
        return cls(batch.filter(kept), kept, reasons if reasons.counts else None, counts or {})


if TYPE_CHECKING:
    from distributed import Client

    from dqlab.pipelines.kinds.lookup import Lookup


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


class StepReport(TypedDict, total=False):
    """What a step adds to its entry in the manifest. See `manifest.StepRecord`."""

    notes: list[str]
    checks: list[dict[str, object]]
    tolerated: int
    histogram: dict[str, object]


class Step:
    """A step of a pipeline. A subclass with a `kind` is registered, and needs only `apply`.

    A job calls these, in this order:

    - `bound`, which copies the step and has it `fit` the columns that reach it;
    - if it `peeks`: `settle` on the first batches, until it says that it has seen enough;
    - if it `surveys`: in a pass of its own, `partial` on each batch, and then `finalize` on them all.
      That may return a hint for each batch, which `apply` gets;
    - for each partition: `started`, `apply` on each batch, and `finish`;
    - if it has `spilled` columns: `judge`;
    - `report`, for the manifest.
    """

    kind: ClassVar[str]
    # The arguments with which the conformance tests run it, on numbers called "x" and text called "shop".
    example: ClassVar[Mapping[str, object]] = {}
    only_watches: ClassVar[bool] = False
    # Whether `merge` can shrink what `partial` gave. Then there are no hints.
    merges = False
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
    # Whether it is from a manifest, which left out its password.
    lacks_secret = False
    # A job sets this, to hear what the user's code reads.
    dependencies = Dependencies()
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
    def wiring(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in WIRING if getattr(self, key)}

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

    def recording(self) -> contextlib.AbstractContextManager[None]:
        """For the time in which the user's code may run."""
        return self.dependencies.recording() if self.functions() else contextlib.nullcontext()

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
            step = make(**{**self.given, **self.wiring, **changes})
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

    def keeps(self, column: str) -> bool:
        """Whether the cells of a column leave it as they came."""
        return self.only_watches

    def mentions(self, types: Types) -> Iterator[Mention]:
        """The places where its expressions name a column of its input."""
        return iter(())

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        """What it takes columns for. A stray cell can make a column text, and must not change that.

        `types` are those of its input, as far as they are known. `looked_in` is a join's other stream.
        """
        return ((own.column, own.use) for own in self.mentions(types))

    def parsing_text(self, types: Types, spellings: Spellings) -> tuple[Self, Spellings]:
        """A copy that itself parses the columns that it needs as text too, and what is left for a cast."""
        both = spellings.keys() & {own.column for own in self.mentions(types) if own.use is Use.TEXT}
        step = copy.deepcopy(self) if both else self
        for own in step.mentions(types):
            if own.column in both and own.use in (Use.NUMBER, Use.TIME, Use.BOOLEAN, Use.ORDER, Use.VALUE):
                own.expression.spellings[own.node] = spellings[own.column]
        return step, {name: spelling for name, spelling in spellings.items() if name not in both}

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

    def settled(self) -> str:
        """What `settle` chose, apart from its schema. A partition is resumed only if that is the same."""
        return ""

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        raise NotImplementedError

    def merge(self, seen: pa.Table) -> pa.Table:
        raise NotImplementedError

    def finalize(self, seen: pa.Table, sizes: list[int]) -> Sequence[object] | None:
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
        given = self.shown_arguments() | self.wiring
        return f"steps.{self.kind}({', '.join(f'{name}={value!r}' for name, value in given.items())})"


def used_as(use: Use, columns: Iterable[object]) -> Uses:
    return ((str(name), use) for name in columns)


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


def checked_name(value: object, what: str) -> str:
    """Names become those of folders, so they must be safe on every system."""
    if not isinstance(value, str) or not re.fullmatch(r"[^\W_](?:[\w .-]{0,62}\w)?", value):
        raise errors.BadValue(
            f"{what} takes up to 64 letters, digits, spaces and _ . -, and starts with a letter or a digit; "
            f"not {value!r}."
        )
    return value


def with_arguments(held: dict[str, object], change: Callable[[object], object]) -> dict[str, object]:
    """A step as plain data, with a `change` to the arguments that it or its rules give to the user's code."""
    if isinstance(rules := held.get("rules"), list):
        return held | {"rules": [with_arguments(rule, change) for rule in rules]}
    return held | {"arguments": change(held["arguments"])} if held.get("arguments") else held


def names(value: object, what: str) -> list[str]:
    """A header is text, although `2013` in YAML is a number."""
    listed = checked_labels(list(value) if isinstance(value, tuple) else value, what)
    if len(set(found := list(map(str, listed)))) < len(found):
        raise errors.BadValue(f"{what} lists a column twice: {found}.")
    return found


def by_column(value: Mapping[str, T], what: str, example: str) -> dict[str, T]:
    if not isinstance(value, Mapping) or not value:
        raise errors.BadValue(f"{what} must be a mapping such as {example}, not {value!r}.")
    return {str(name): item for name, item in value.items()}
