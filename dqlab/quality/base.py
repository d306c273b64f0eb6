"""What the methods of DataQuality share: its state, and the types of their arguments."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from dqlab.common.types import FilePath, TableLike, TimeLike
from dqlab.state.holder import StateRef
from dqlab.state.state import State
from dqlab.validation.rule import Rule

MetricLike: TypeAlias = str | Callable[..., object]
# A row number where there is no time column.
Bound: TypeAlias = TimeLike | int
RulesLike: TypeAlias = Rule | Iterable[Rule | Iterable[Rule]]
NamedTables: TypeAlias = Mapping[str, TableLike | FilePath]


class HasState:
    __slots__ = ("__weakref__", "_holder")
    _holder: StateRef

    @property
    def _state(self) -> State:
        return self._holder.current()
