"""Metrics that users define."""

import functools
import inspect
from collections.abc import Callable
from typing import overload

from dqlab.common import errors
from dqlab.common.registry import function_name
from dqlab.metrics.definition import BUILT_IN, KEYWORDS_OF_A_CALL, Metric, MetricInput
from dqlab.metrics.measurement import Measurement
from dqlab.state.users import DEFINED, Function, UsersAggregator, UsersMetric


def as_metric(defined: UsersMetric, columns: int, options: dict[str, object]) -> Metric:
    """The user's function with these options, once it is known to take them and so many columns."""
    _check_call(defined, columns, options)

    def read(subject: MetricInput) -> Measurement:
        return Measurement(defined.value_of(subject.summary))

    return Metric(defined.name, read, UsersAggregator(defined, options), arities=())


def _check_call(defined: UsersMetric, columns: int, options: dict[str, object]) -> None:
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


@overload
def define_metric(
    function: Function,
    *,
    name: str | None = None,
    merge: Function | None = None,
    finish: Function | None = None,
) -> UsersMetric: ...
@overload
def define_metric(
    *, name: str | None = None, merge: Function | None = None, finish: Function | None = None
) -> Callable[[Function], UsersMetric]: ...
def define_metric(
    function: Function | None = None,
    *,
    name: str | None = None,
    merge: Function | None = None,
    finish: Function | None = None,
) -> UsersMetric | Callable[[Function], UsersMetric]:
    """Register a function as a metric. Use it as a decorator, with or without options.

    Parameters
    ----------
    function
        It gets a Series for each column named in a call, or else the frame, and then the call's options.
    name
        The name to ask for the metric by, and to save it under. By default, the function's.
    merge
        Joins the function's results for two sets of rows. With it the metric is incremental: each batch is
        scanned once, and the result outlives the rows.
    finish
        Turns the function's result, or the joined result, into the metric's value.

    Returns
    -------
    UsersMetric
        The metric, which can still be called as the function was.

    Examples
    --------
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
    metric = UsersMetric(function, str(name or function_name(function)), merge, finish)
    if metric.name in BUILT_IN or metric.name == "approximate":
        raise errors.BadValue(f"{metric.name!r} is a built-in metric. Rename the function, or give name=.")
    if merge and not name and not getattr(function, "__name__", "").isidentifier():
        raise errors.BadValue("A metric that merges is saved by its name, and this has none. Give name=.")
    functools.update_wrapper(metric, function, updated=())
    return DEFINED.define(metric.name, metric, any_text=True)
