"""The types of the arguments that several methods of DataQuality take."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from dqlab.common.types import FilePath, TableLike, TimeLike
from dqlab.validation.rule import Rule

MetricLike: TypeAlias = str | Callable[..., object]
# A row number where there is no time column.
Bound: TypeAlias = TimeLike | int
RulesLike: TypeAlias = Rule | Iterable[Rule | Iterable[Rule]]
NamedTables: TypeAlias = Mapping[str, TableLike | FilePath]
