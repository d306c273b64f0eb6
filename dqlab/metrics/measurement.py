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
    """The true value lies within `error` of `value`. `error` is NaN where no distance applies.

    `status` is "exact", "approximate", "not evaluated" or "error". For the last two, `value` is NaN
    and `reason` says why.
    """

    value: Any
    error: Any = 0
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

    def _saved(self) -> list[Any]:
        is_table = isinstance(self.value, pd.DataFrame)
        return [
            self.status,
            self.reason,
            self.error,
            is_table,
            self.value.to_dict("split") if is_table else self.value,
        ]

    @classmethod
    def _loaded(cls, saved: list[Any]) -> "Measurement":
        status, reason, error, is_table, value = saved
        return cls(pd.DataFrame(**value) if is_table else value, error, status, reason)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: [getattr(self, name)] for name in ("value", "error", "status", "reason")})


@dataclass(frozen=True)
class WindowValues:
    """A metric's value in each of some windows, and its error: 0 if exact, NaN if no distance applies."""

    values: Any
    errors: np.ndarray

    @property
    def is_approximate(self) -> bool:
        return bool(np.any(self.errors != 0))


def is_known(measurement: Measurement) -> bool:
    return measurement.status in (EXACT, APPROXIMATE)


def within(value: Any, error: Any) -> Measurement:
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
        raise errors.RowsUnavailable(measurement.reason)
    return measurement


def value_of(measurement: Measurement) -> Any:
    if require_rows(measurement).status == ERROR:
        raise errors.MetricFailed(measurement.reason) from measurement._cause
    return measurement.value
