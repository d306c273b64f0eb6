"""What a metric is: a summary that it needs, and a way to read it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.common.registry import Registry
from dqlab.metrics.measurement import Measurement, not_evaluated, within
from dqlab.summaries.column import COLUMN
from dqlab.summaries.counts import Counts
from dqlab.summaries.request import Aggregator, Columns
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds
from dqlab.table.schema import Schema

KEYWORDS_OF_A_CALL = frozenset({"start", "end", "group", "exact", "weighted", "every"})
NO_VALUES = "There are no values."
_SHARED = "the state was saved with values=False, or for an app with no rows"


class MetricInput(NamedTuple):
    """What a metric is read from."""

    summary: Any
    columns: Columns
    schema: Schema

    @property
    def zone(self) -> str | None:
        return self.schema.types[self.columns[0]].zone if self.columns else None


class MetricValues(NamedTuple):
    """A metric for every cell of a summary. It has a value where `known`, within `errors` of the truth."""

    values: np.ndarray
    known: np.ndarray | None = None
    errors: np.ndarray | None = None
    family: str = kinds.NUMBER
    reason: str = NO_VALUES

    def at(self, cell: int, zone: str | None) -> Measurement:
        if self.known is not None and not self.known[cell]:
            return not_evaluated(self.reason)
        value = self.values.item(cell)
        if self.family != kinds.NUMBER or isinstance(value, np.generic):
            value = kinds.decode(self.family, value, zone)
        if self.errors is None or not (error := self.errors.item(cell)):
            return Measurement(value)
        return within(value, kinds.decode(kinds.DURATION, error) if self.family in kinds.TEMPORAL else error)


class Weighing(Enum):
    """What a metric becomes when rows have weights."""

    AVERAGE = "the same figure of the weighted rows"
    TOTAL = "a sum over rows, or a table of such counts, so it grows with the weights"
    PRESENCE = "it only asks which values there are, so any weight above 0 is the same"
    VARIANCE = "a sample variance, corrected for the effective number of rows"
    DEVIATION = "the root of one"


@dataclass(frozen=True)
class Metric:
    """`arities` are the numbers of columns that it takes; none listed means any.

    With no scanner, the summary is the schema alone. `read` gives the MetricValues of all cells at once or
    else a Measurement, and is then called for each cell. Its further `parameters` are the metric's options:
    `parsers` check them, and `example` has values for those without which there is no result.
    `withheld_with` is the level of withholding (see `summaries.typed`) from which a cell has no value.
    """

    name: str
    read: Callable[..., Measurement | MetricValues]
    scanner: Aggregator | None = COLUMN
    arities: tuple[int, ...] = (1,)
    kinds: frozenset[str] = kinds.KINDS
    parameters: dict[str, object] = field(default_factory=dict)
    parsers: Mapping[str, arguments.Parser] = field(default_factory=dict)
    example: Mapping[str, object] = field(default_factory=dict)
    reads_values: bool = True
    withheld_with: int | None = None
    weighing: Weighing = Weighing.AVERAGE

    def checked(self, given: Mapping[str, object]) -> dict[str, object]:
        for name in given.keys() - self.parameters.keys():
            if name in KEYWORDS_OF_A_CALL:
                raise errors.BadType(f"This call does not take {name}=. See dq.metric and dq.series.")
            choices = [*self.parameters, *sorted(KEYWORDS_OF_A_CALL)]
            raise errors.BadType(str(errors.unknown(f"{self.name} option", name, choices)))
        for name, default in self.parameters.items():
            if default is inspect.Parameter.empty and name not in given:
                raise errors.BadType(
                    f"{self.name} needs {name}=, as in dq.metric({self.name!r}, column, {name}=...)."
                )
        checked = {
            name: self.parsers[name](value, name) if name in self.parsers else value
            for name, value in given.items()
        }
        low, high = (arguments.optional_number(checked.get(name), name) for name in ("low", "high"))
        if low is not None and high is not None and low > high:
            raise errors.BadValue(f"low ({low}) is above high ({high}).")
        return checked


BUILT_IN: Registry[Metric] = Registry("metric")


class MetricTraits(TypedDict, total=False):
    """The fields of a Metric that its function does not tell."""

    scanner: Aggregator | None
    arities: tuple[int, ...]
    kinds: frozenset[str]
    parsers: Mapping[str, arguments.Parser]
    example: Mapping[str, object]
    reads_values: bool
    withheld_with: int | None
    weighing: Weighing


Read = TypeVar("Read", bound=Callable[..., Measurement | MetricValues])


def built_in(**traits: Unpack[MetricTraits]) -> Callable[[Read], Read]:
    """Registers a function as the metric of its name, less any trailing underscore."""

    def register(read: Read) -> Read:
        options = list(inspect.signature(read).parameters.values())[1:]
        name = read.__name__.rstrip("_")
        BUILT_IN[name] = Metric(name, read, parameters={o.name: o.default for o in options}, **traits)
        return read

    return register


def counts_of(lane: TypedSummary) -> Counts:
    if lane.counts is None:
        raise errors.RowsUnavailable(f"This needs the value counts, and {_SHARED}.")
    return lane.counts


def without_withheld(reading: MetricValues, is_withheld: np.ndarray) -> MetricValues:
    """A series has gaps where figures were withheld. If nothing else is left, it raises."""
    if not is_withheld.any():
        return reading
    known = ~is_withheld if reading.known is None else reading.known & ~is_withheld
    if not known.any():
        raise errors.RowsUnavailable(f"This figure could give a row's value away, and {_SHARED}.")
    return reading._replace(known=known)


def table_of(columns: dict[str, object]) -> Measurement:
    """A metric whose value is a frame. Its error is the largest in the frame's own column of errors."""
    frame = pd.DataFrame(columns)
    return within(frame, frame["error"].to_numpy().max().item() if "error" in frame and len(frame) else 0)


def checked_size(value: object, name: str) -> int:
    return arguments.whole_number(value, name, least=1, most=1_000_000)
