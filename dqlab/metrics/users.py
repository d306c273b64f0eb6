"""Metrics that users define."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from dqlab.common import errors
from dqlab.metrics.definition import BUILT_IN, KEYWORDS_OF_A_CALL, Metric, MetricInput
from dqlab.metrics.measurement import Measurement
from dqlab.state.users import DEFINED, UsersAggregator, UsersMetric
from dqlab.summaries.request import SummaryRequest

__all__ = ["DEFINED", "UsersMetric", "define_metric", "name_of", "revive"]


def as_metric(defined: UsersMetric, columns: int, options: dict[str, Any]) -> Metric:
    """The user's function with these options, once it is known to take them and so many columns."""
    _check_call(defined, columns, options)

    def read(subject: MetricInput) -> Measurement:
        return Measurement(defined.value_of(subject.summary))

    return Metric(defined.name, read, UsersAggregator(defined, options), arities=())


def _check_call(defined: UsersMetric, columns: int, options: dict[str, Any]) -> None:
    try:
        signature = inspect.signature(defined.function)
    except ValueError:
        return  # Some built-in functions have none.
    for taken in KEYWORDS_OF_A_CALL.intersection(list(signature.parameters)[max(columns, 1) :]):
        if inspect.isfunction(defined.function) and defined in DEFINED.values():
            raise errors.BadValue(
                f"{defined.name} cannot be given {taken}=, which dqlab uses itself. Rename it."
            )
    try:
        signature.bind(*range(max(columns, 1)), **options)
    except TypeError as cause:
        raise errors.BadType(f"{defined.name}{signature} cannot be called that way: {cause}.") from None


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


def revive(saved: SummaryRequest) -> None:
    """Unused. To be deleted once no caller passes it."""
