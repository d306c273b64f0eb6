"""Users' functions as aggregators. A saved state has only their names, and finds them here again."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dqlab.engines.cache import SummaryCache
from dqlab.state import codec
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

    def aggregator(self, options: dict[str, Any]) -> Aggregator:
        # Options that cannot be saved cannot be told apart either, so their results are not kept.
        digest = codec.digest(dict(sorted(options.items()))) if self.merge else None
        return Aggregator(
            f"metric {self.name} {digest}",
            self,
            scan=functools.partial(self._scan, options),
            merge=self._merge if digest else None,  # type: ignore[arg-type]
            call=(self.name, copy.deepcopy(options) if digest else options),
        )

    def _scan(self, options: dict[str, Any], table: Table, columns: Columns) -> Any:
        arguments = [table.to_series(key) for key in columns] if columns else [table.to_frame()]
        return self.function(*arguments, **options)

    # The user's functions get copies of stored states, which they may change in place.
    def _merge(self, states: Sequence[Any]) -> Any:
        assert self.merge is not None
        return functools.reduce(self.merge, map(copy.deepcopy, states))

    def value_of(self, state: object) -> object:
        state = copy.deepcopy(state) if self.merge else state
        return self.finish(state) if self.finish else state


def users_needs(store: SummaryCache) -> list[SummaryRequest]:
    """The mergeable metrics that were asked for or loaded; of those that share a name, the newest."""
    asked = [
        need if need.scanner.is_users else _with_function(need) for need in store.appended.running.copy()
    ]
    return list({need.by_name(): need for need in asked if need}.values())


def _with_function(saved: SummaryRequest) -> SummaryRequest | None:
    name, options = saved.scanner.call or ("", {})
    metric = DEFINED.get(name)
    return SummaryRequest(metric.aggregator(options), saved.columns) if metric and metric.merge else None
