"""A metric's value, and how far to trust it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors

EXACT, APPROXIMATE, NOT_EVALUATED, ERROR = "exact", "approximate", "not evaluated", "error"


@dataclass(frozen=True, repr=False)
class Measurement:
    """A metric's value, with its error and status.

    Attributes
    ----------
    value
        A number, a time, a label or a frame, as the metric has it. NaN if there is none.
    error
        The true value lies within this distance of `value`. NaN where no distance applies.
    status
        "exact", "approximate", "not evaluated" or "error".
    reason
        For the last two, why there is no value.

    Examples
    --------
    >>> found = pd.DataFrame({"x": [1, 2, 6]}).dq.measure("mean", "x")
    >>> found.value, found.error, found.status
    (3.0, 0, 'exact')
    """

    value: Any
    error: float | pd.Timedelta = 0
    status: str = EXACT
    reason: str = ""
    _cause: Exception | None = field(default=None, compare=False)

    def __str__(self) -> str:
        if not is_known(self):
            return self.status
        return (display.APPROXIMATE if self.status == APPROXIMATE else "") + display.cell(self.value)

    def __repr__(self) -> str:
        if not is_known(self):
            return f"{self.status}: {display.printable(self.reason)}"
        if isinstance(self.value, pd.DataFrame):
            return f"{self.value!r}\n({self.status})"
        margin = f" ± {display.cell(self.error)}" if self.error and not pd.isna(self.error) else ""
        return f"{self}{margin} ({self.status})"

    def to_frame(self) -> pd.DataFrame:
        """One row: `value`, `error`, `status` and `reason`."""
        return pd.DataFrame({name: [getattr(self, name)] for name in ("value", "error", "status", "reason")})


@dataclass(frozen=True)
class WindowValues:
    """A metric's value in each of some windows, and its error: 0 if exact, NaN if no distance applies."""

    values: np.ndarray | pd.Series
    errors: np.ndarray

    @property
    def is_approximate(self) -> bool:
        return bool(np.any(self.errors != 0))


def is_known(measurement: Measurement) -> bool:
    return measurement.status in (EXACT, APPROXIMATE)


def within(value: object, error: float | pd.Timedelta) -> Measurement:
    return Measurement(value, error, APPROXIMATE) if error else Measurement(value)


def not_evaluated(reason: str) -> Measurement:
    return Measurement(math.nan, math.nan, NOT_EVALUATED, reason)


def failed(name: str, cause: Exception) -> Measurement:
    if isinstance(cause, errors.RowsUnavailable):
        return Measurement(math.nan, math.nan, NOT_EVALUATED, str(cause), cause)
    return Measurement(math.nan, math.nan, ERROR, f"{name} failed: {type(cause).__name__}: {cause}", cause)


def require_rows(measurement: Measurement) -> Measurement:
    """A report notes that rows are gone; a call for one metric raises."""
    if isinstance(measurement._cause, errors.RowsUnavailable):
        raise errors.RowsUnavailable(*measurement._cause.args)
    return measurement


def value_of(measurement: Measurement) -> Any:
    if require_rows(measurement).status == ERROR:
        raise errors.MetricFailed(measurement.reason) from measurement._cause
    return measurement.value


def to_plain(found: Measurement) -> list[object]:
    is_table = isinstance(found.value, pd.DataFrame)
    value = found.value.to_dict("split") if is_table else found.value
    return [found.status, found.reason, found.error, is_table, value]


def from_plain(saved: list[Any]) -> Measurement:
    status, reason, error, is_table, value = saved
    return Measurement(pd.DataFrame(**value) if is_table else value, error, status, reason)
