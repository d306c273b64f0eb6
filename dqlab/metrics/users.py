"""Metrics that users define."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dqlab.common import errors
from dqlab.metrics.definition import BUILT_IN, KEYWORDS_OF_A_CALL, Metric, MetricInput
from dqlab.metrics.measurement import Measurement
from dqlab.state import codec
from dqlab.state.saving import USERS_PREFIX
from dqlab.summaries.request import Aggregator, Columns, SummaryRequest
from dqlab.table.table import Table

DEFINED: dict[str, "UsersMetric"] = {}


@dataclass(eq=False)
class UsersMetric:
    """A user's function, which stays callable as it was."""

    function: Callable[..., Any]
    name: str
    merge: Callable[[Any, Any], Any] | None = None
    finish: Callable[[Any], Any] | None = None

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.function(*args, **options)

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def with_options(self, options: dict[str, Any]) -> Metric:
        # Options that cannot be saved cannot be told apart either, so their results are not kept.
        digest = codec.digest(dict(sorted(options.items()))) if self.merge else None
        scanner = Aggregator(
            f"{USERS_PREFIX}{self.name} {digest}",
            self,
            scan=functools.partial(self._scan, options),
            merge=self._merge if digest else None,  # type: ignore[arg-type]
            call=(self.name, copy.deepcopy(options) if digest else options),
            is_users=True,
        )
        return Metric(self.name, self._read, scanner, arities=())

    def check_call(self, columns: int, options: dict[str, Any]) -> None:
        try:
            signature = inspect.signature(self.function)
        except ValueError:
            return  # Some built-in functions have none.
        for taken in KEYWORDS_OF_A_CALL.intersection(list(signature.parameters)[max(columns, 1) :]):
            if inspect.isfunction(self.function) and self in DEFINED.values():
                raise errors.BadValue(
                    f"{self.name} cannot be given {taken}=, which dqlab uses itself. Rename it."
                )
        try:
            signature.bind(*range(max(columns, 1)), **options)
        except TypeError as cause:
            raise errors.BadType(f"{self.name}{signature} cannot be called that way: {cause}.") from None

    def _scan(self, options: dict[str, Any], table: Table, columns: Columns) -> Any:
        arguments = [table.to_series(key) for key in columns] if columns else [table.to_frame()]
        return self.function(*arguments, **options)

    # The user's functions get copies of stored states, which they may change in place.
    def _merge(self, states: Sequence[Any]) -> Any:
        assert self.merge is not None
        return functools.reduce(self.merge, map(copy.deepcopy, states))

    def _read(self, subject: MetricInput) -> Measurement:
        state = copy.deepcopy(subject.summary) if self.merge else subject.summary
        return Measurement(self.finish(state) if self.finish else state)


def define_metric(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    merge: Callable[[Any, Any], Any] | None = None,
    finish: Callable[[Any], Any] | None = None,
) -> Any:
    """Makes a function a metric. It gets a Series for each column named in a call, or else the frame.

    With `merge`, which joins the function's results for two sets of rows, the metric is incremental.
    `finish` then turns the joined result into the value.

    >>> import dqlab, pandas as pd
    >>> @dqlab.define_metric(merge=lambda a, b: a + b)
    ... def late(delays):
    ...     return int((delays > 15).sum())
    >>> dq = dqlab.DataQuality(pd.DataFrame({"delay": [3, 40]}))
    >>> dq.append(pd.DataFrame({"delay": [16]})).metric(late, "delay")
    2
    """
    if function is None:
        return functools.partial(define_metric, name=name, merge=merge, finish=finish)
    for role, given in {"define_metric": function, "merge": merge, "finish": finish}.items():
        if given is not None and not callable(given):
            raise errors.BadType(f"{role} takes a function, not {given!r}. A metric's name goes in name=.")
    metric = UsersMetric(function, str(name or name_of(function)), merge, finish)
    if metric.name in BUILT_IN or metric.name == "approximate":
        raise errors.BadValue(f"{metric.name!r} is a built-in metric. Rename the function, or give name=.")
    if merge and not name and not getattr(function, "__name__", "").isidentifier():
        raise errors.BadValue("A metric that merges is saved by its name, and this has none. Give name=.")
    DEFINED[metric.name] = metric
    return functools.update_wrapper(metric, function, updated=())


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def revive(saved: SummaryRequest) -> SummaryRequest | None:
    name, options = saved.scanner.call or (None, {})
    metric = DEFINED.get(name or "")
    scanner = metric.with_options(options).scanner if metric and metric.merge else None
    return SummaryRequest(scanner, saved.columns) if scanner else None
