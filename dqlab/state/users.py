"""Users' functions as aggregators. A saved state has only their names, and finds them here again."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dqlab.common.registry import Registry
from dqlab.engines.cache import SummaryCache
from dqlab.state import codec
from dqlab.summaries.request import Aggregator, Columns, SummaryRequest
from dqlab.table.table import Table

Function: TypeAlias = Callable[..., object]
DEFINED: Registry["UsersMetric"] = Registry("metric")


@dataclass(eq=False)
class UsersMetric:
    """A user's function, which stays callable as it was."""

    function: Function
    name: str
    merge: Function | None = None
    finish: Function | None = None

    def __call__(self, *args: object, **options: object) -> object:
        return self.function(*args, **options)

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def value_of(self, state: object) -> object:
        state = copy.deepcopy(state) if self.merge else state
        return self.finish(state) if self.finish else state


class UsersAggregator(Aggregator):
    variant: UsersMetric
    is_users = True

    def __init__(self, metric: UsersMetric, options: dict[str, object]) -> None:
        # Options that cannot be saved cannot be told apart either, so their results are not kept.
        digest = codec.digest(dict(sorted(options.items()))) if metric.merge else None
        self.name, self.variant, self.merges = f"metric {metric.name} {digest}", metric, bool(digest)
        self.call, self._options = (metric.name, copy.deepcopy(options) if digest else options), options

    def scan(self, table: Table, columns: Columns) -> object:
        arguments = [table.to_series(key) for key in columns] if columns else [table.to_frame()]
        return self.variant.function(*arguments, **self._options)

    def merge(self, states: Sequence[object]) -> object:
        """The user's function gets copies of the states, which it may change in place."""
        assert self.variant.merge is not None
        return functools.reduce(self.variant.merge, map(copy.deepcopy, states))


def users_needs(store: SummaryCache) -> list[SummaryRequest]:
    """The mergeable metrics that were asked for or loaded; of those that share a name, the newest."""
    asked = [
        need if need.scanner.is_users else _with_function(need) for need in store.appended.running.copy()
    ]
    return list({need.by_name(): need for need in asked if need}.values())


def _with_function(saved: SummaryRequest) -> SummaryRequest | None:
    name, options = saved.scanner.call or ("", {})
    metric = DEFINED.get(name)
    return (
        SummaryRequest(UsersAggregator(metric, options), saved.columns) if metric and metric.merge else None
    )
