"""What a metric is: a summary that it needs, and a way to read it."""

import inspect
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors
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
        error = 0 if self.errors is None else self.errors[cell].item()
        if error and self.family in kinds.TEMPORAL:
            error = kinds.decode(kinds.DURATION, error)
        return within(kinds.decode(self.family, self.values[cell], zone), error)


@dataclass(frozen=True)
class Metric:
    """`arities` are the numbers of columns that it takes; none listed means any.

    With no scanner, the summary is the schema alone. `read` gives a Measurement, or a Reading of all cells.
    `withheld_with` is the level of withholding (see `state.lane`) from which a cell has no value.
    """

    name: str
    read: Callable[..., Measurement | MetricValues]
    scanner: Aggregator | None = COLUMN
    arities: tuple[int, ...] = (1,)
    kinds: frozenset[str] = kinds.KINDS
    parameters: dict[str, Any] = field(default_factory=dict)
    reads_values: bool = True
    reads_one_cell: bool = False
    withheld_with: int | None = None

    def checked(self, given: dict[str, Any]) -> dict[str, Any]:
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
        if None not in (low := given.get("low"), high := given.get("high")) and _number(low, "low") > _number(
            high, "high"
        ):
            raise errors.BadValue(f"low ({low}) is above high ({high}).")
        return {name: _CHECKS[name](value, name) for name, value in given.items()}


BUILT_IN: dict[str, Metric] = {}


def built_in(**traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a function as the metric of its name, less any trailing underscore."""

    def register(read: Callable[..., Any]) -> Callable[..., Any]:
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


def table_of(columns: dict[str, Any]) -> Measurement:
    """A metric whose value is a frame. Its error is the largest in the frame's own column of errors."""
    frame = pd.DataFrame(columns)
    return within(frame, frame["error"].max().item() if "error" in frame and len(frame) else 0)


def _share(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or not 0 <= float(value) <= 1:
        raise errors.BadValue(f"{name} must be one number from 0 to 1, not {value!r}.")
    return float(value)


def checked_size(value: Any, name: str) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or not 1 <= int(value) <= 1_000_000:
        raise errors.BadValue(f"{name} must be a whole number from 1 to 1,000,000, not {value!r}.")
    return int(value)


def _number(value: Any, name: str) -> Any:
    if value is not None and (not isinstance(value, numbers.Real) or np.isnan(float(value))):
        raise errors.BadValue(f"{name} must be a number or None, not {value!r}.")
    return value


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "value": lambda value, _: value,
    "low": _number,
    "high": _number,
    "q": _share,
    "k": checked_size,
    "bins": checked_size,
}
