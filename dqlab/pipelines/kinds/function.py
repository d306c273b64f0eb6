"""A step that runs the user's code. A file names the code and never holds it."""

import copy
import functools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Self, TypeVar, Unpack, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import arguments as parsers
from dqlab.common import errors
from dqlab.common.registry import Registry, function_name
from dqlab.pipelines import sources, values
from dqlab.pipelines.kinds.base import Effect, Reasons, Step, Types, Uses, Wiring, used_as
from dqlab.table.expressions.functions import Use
from dqlab.validation.rule_files import serialization

F = TypeVar("F", bound=Callable[..., object])
DEFINED: Registry[Callable[..., object]] = Registry(
    "function",
    advice="Define it with @dqlab.pipelines.define_step before the run; "
    "on the command line, --import its file.",
)


@overload
def define_step(function: F, *, name: str | None = None) -> F: ...
@overload
def define_step(function: None = None, *, name: str | None = None) -> Callable[[F], F]: ...
def define_step(function: F | None = None, *, name: str | None = None) -> F | Callable[[F], F]:
    """Register a function or a class under the name that pipeline files and manifests know it by.

    Parameters
    ----------
    function
        As for `steps.function`. It is returned unchanged.
    name
        An identifier. The default is the function's own name.

    Examples
    --------
    >>> from dqlab.pipelines import steps
    >>> @define_step(name="first_rows")
    ... def head(batch, rows=10):
    ...     return batch[:rows]
    >>> steps.function(head)
    steps.function(function='first_rows')
    """
    if function is None:
        return functools.partial(define_step, name=name)
    if not callable(function):
        raise errors.BadType(
            f"define_step takes a function or a class, not {function!r}. A name goes in name=."
        )
    DEFINED.define(name or function_name(function), function)
    return function


def _has_hooks(code: object) -> bool:
    return hasattr(code, "start") or hasattr(code, "finish")


class Function(Step):
    """Run your own code on each batch.

    A class is made once for each partition, with the `arguments`; then come `start()`, a call for each batch,
    and `finish()`. An object with such hooks gets all batches in order.

    Parameters
    ----------
    function
        Takes a RecordBatch and the `arguments`, and returns a batch, a table or a frame. It may be given
        by the name that `define_step` gave it.
    arguments
        Keyword arguments for the function.
    schema
        The columns and types of its result. Without them, it is tried on the first rows.
    on_error
        "stop", or "quarantine" to set aside the rows on which it raises.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.function(lambda batch, rows: batch[:rows], arguments={"rows": 1})
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["shop"].tolist()
    ['a']
    """

    kind = "function"
    is_made = False
    _tried: tuple[pa.Schema, ...] = ()

    def __init__(
        self,
        function: str | Callable[..., object],
        *,
        arguments: Mapping[str, object] | None = None,
        schema: pa.Schema | Mapping[str, object] | None = None,
        on_error: str = "stop",
        **wiring: Unpack[Wiring],
    ) -> None:
        is_usable = callable(function) and (not isinstance(function, type) or "__call__" in dir(function))
        if not isinstance(function, str) and not is_usable:
            raise errors.BadType(
                f"A step is a function, or a class with __call__(self, batch); not {function!r}."
            )
        self.label = (
            function if isinstance(function, str) else DEFINED.name_of(function) or function_name(function)
        )
        self.code: object = None if isinstance(function, str) else function
        self.keywords = parsers.keywords(arguments, "arguments")
        self.on_error = parsers.choice("stop", "quarantine")(on_error, "on_error")
        self.stated = None if schema is None else sources.types_of(schema)
        self.peeks = schema is None
        spelled = self.stated and sources.plain_types(self.stated)
        held = {"function": self.label, "arguments": self.keywords or None, "schema": spelled}
        super().__init__(held | {"on_error": None if on_error == "stop" else on_error}, wiring)

    def arguments(self) -> dict[str, object]:
        return self.given | (
            {"arguments": serialization.written(self.keywords, "arguments")} if self.keywords else {}
        )

    def functions(self) -> Mapping[str, object]:
        return {self.label: DEFINED.find(self.label) if self.code is None else self.code}

    def user_arguments(self) -> list[Mapping[str, object]]:
        return [self.keywords or {}]

    def with_user_arguments(self, values: Mapping[str, object]) -> Self:
        return self._replaced({"function": self.code or self.label, "arguments": {**self.keywords, **values}})

    @property
    def is_shared(self) -> bool:
        """The user's own object, whose state runs through all partitions."""
        code = self.functions()[self.label]
        return not isinstance(code, type) and _has_hooks(code)

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        return used_as(Use.KEY, types)

    def fit(self, schema: pa.Schema) -> pa.Schema:
        self.code = self.functions()[self.label]
        self.keeps_state = isinstance(self.code, type) or self.is_shared
        return schema if self.stated is None else sources.working_schema(pa.schema(self.stated))

    def on_trial(self) -> Self:
        """The user's own object must not see the same rows twice."""
        trial = copy.copy(self)
        if self.is_shared:
            try:
                trial.code = copy.deepcopy(self.code)
            except TypeError as cause:
                raise errors.BadType(f"It cannot be copied for a trial ({cause}). Give schema=.") from None
            trial.hook("start")
        return trial

    def settle(self, batch: pa.RecordBatch) -> bool:
        """A column that has no values yet has no type yet."""
        results = self.on_trial().started()._results(batch, 0, Reasons(batch.num_rows))
        if not results:
            return False
        schemas = [*self._tried, *(own.schema for own in results)]
        self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        self._tried = (self.schema,)
        return any(map(len, results)) and not any(map(pa.types.is_null, self.schema.types))

    def hook(self, name: str) -> object:
        with self.recording():
            result = getattr(self.code, name)() if hasattr(self.code, name) else None
        try:
            held = json.loads(json.dumps(result, default=lambda own: own.item(), allow_nan=False))
            return self._without_secrets(held)
        except (AttributeError, TypeError, ValueError):
            if name == "start":
                return None
            raise errors.BadType(f"finish() must return what JSON can hold, not {result!r}.") from None

    def _without_secrets(self, value: object) -> object:
        if isinstance(value, dict):
            return {self.scrubbed(key): self._without_secrets(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._without_secrets, value))
        return self.scrubbed(value) if isinstance(value, str) else value

    def started(self) -> Self:
        own = copy.copy(self)
        own.is_made = isinstance(self.code, type)
        if isinstance(self.code, type):
            with self.recording():
                own.code = self.code(**self.keywords)
            own.hook("start")
        return own

    def finish(self) -> object:
        return self.hook("finish") if self.is_made else None

    def _results(self, batch: pa.RecordBatch, start: int, reasons: Reasons) -> list[pa.Table]:
        """The rows on which it raises are found by halving the batch."""
        call: Callable[..., object] = self.code  # type: ignore[assignment]
        try:
            with self.recording():
                result = call(batch) if self.is_made else call(batch, **self.keywords)
        except Exception as cause:
            if self.on_error == "stop" or isinstance(cause, MemoryError):
                raise
            if (half := batch.num_rows // 2) == 0:
                reasons.add(np.array([start]), f"{self.label} raised {type(cause).__name__}")
                return []
            return self._results(batch[:half], start, reasons) + self._results(
                batch[half:], start + half, reasons
            )
        if not isinstance(result, pd.DataFrame) and not hasattr(result, "__arrow_c_stream__"):
            raise errors.BadType(f"{self.label} must return a batch or a frame, not {type(result).__name__}.")
        return [sources.as_table(result)]

    def _fitted(self, result: pa.Table) -> pa.Table:
        if {*result.column_names} != {*self.schema.names}:
            raise errors.BadValue(
                f"It gave the columns {result.column_names}, where {self.schema.names} are due."
            )
        try:
            return result.select(self.schema.names).cast(self.schema)
        except values.ARROW_FAULTS as cause:
            raise errors.BadType(f"Its types changed between batches ({cause}). Give schema=.") from None

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        reasons = Reasons(batch.num_rows)
        results = self._results(batch, 0, reasons) if batch.num_rows else []
        tables = [self._fitted(own) for own in results if own.num_rows]
        result = values.one_batch(pa.concat_tables(tables)) if tables else values.empty(self.schema)
        if not reasons.counts:
            return Effect(result)
        is_in_step = result.num_rows == (~reasons.is_bad).sum()
        return Effect(result, pa.array(~reasons.is_bad) if is_in_step else None, reasons)


def shared_objects(steps: Iterable[Step]) -> list[Function]:
    return [step for step in steps if isinstance(step, Function) and step.is_shared]
