"""The change model: how far a metric moves, from 0 (not at all) to 1 (by its whole size)."""

import math
import numbers
from decimal import Decimal

import numpy as np
import pandas as pd

from dqlab.metrics.measurement import Measurement

_MEMORY = 0.8
# Until refreshes say otherwise, a metric moves by this times the share of the rows that it has not seen.
_FIRST_RATE, _LEAST_RATE = 0.3, 0.0005


class Change:
    """The move grows in line with the share of unseen rows, at the rate that recent refreshes show."""

    __slots__ = ("_count", "_moved", "_origin", "_size", "_unseen", "rate")

    def __init__(self) -> None:
        self.rate, self._count = _FIRST_RATE, 0
        self._moved = self._unseen = self._size = 0.0
        self._origin: pd.Timestamp | None = None

    def expected(self, unseen: float) -> float:
        return min(self.rate * unseen, 1.0)

    def learn(self, old: Measurement, new: Measurement, unseen: float) -> float:
        """Returns how far it moved."""
        moved = self._distance(old, new)
        if unseen:
            self._count += 1
            self._moved, self._unseen = _MEMORY * self._moved + moved, _MEMORY * self._unseen + unseen
            doubt = (1 + self._count) ** -2
            self.rate = (1 - doubt) * self._moved / self._unseen + max(doubt * _FIRST_RATE, _LEAST_RATE)
        return moved

    def _distance(self, old: Measurement, new: Measurement) -> float:
        if old.status != new.status and {old.status, new.status} != {"exact", "approximate"}:
            return 1.0
        try:
            a, b = self._number(old.value), self._number(new.value)
            if a is None or b is None:
                return _apart(old.value, new.value)
            if not (math.isfinite(a) and math.isfinite(b)):
                return float(str(a) != str(b))
            # A value that hovers around zero is measured against its usual size.
            self._size += (abs(b) - self._size) * (1 - _MEMORY)
            return min(abs(b - a) / (max(abs(a), abs(b), self._size) or 1), 1.0)
        except Exception:  # A user's function may return anything.
            return 1.0

    def _number(self, value: object) -> float | None:
        if isinstance(value, pd.Timestamp):
            # A time has no zero, so it counts from the first one seen.
            self._origin = self._origin or value
            value = value - self._origin
        if isinstance(value, pd.Timedelta):
            return value.total_seconds()
        return float(value) if isinstance(value, numbers.Real | Decimal) else None


def _apart(a: object, b: object) -> float:
    """Of tables and arrays, the mean over their columns. Anything else has moved wholly or not at all."""
    if isinstance(a, pd.DataFrame) and isinstance(b, pd.DataFrame):
        pairs = zip(a.to_numpy().T, b.to_numpy().T, strict=True)
        return float(np.mean([_apart(*pair) for pair in pairs] or 0)) if a.shape == b.shape else 1.0
    if isinstance(a, dict) and isinstance(b, dict):
        return _apart(list(a.values()), [b[key] for key in a]) if a.keys() == b.keys() else 1.0
    if not isinstance(a, pd.Series | np.ndarray | list | tuple):
        return float(a is not b and bool(a != b))
    return _arrays_apart(np.asarray(a), np.asarray(b))


def _arrays_apart(a: np.ndarray, b: np.ndarray) -> float:
    if a.shape != b.shape:
        return 1.0
    try:
        a, b = (np.nan_to_num(one.astype(float), posinf=0, neginf=0) for one in (a, b))
    except (TypeError, ValueError):
        return float(np.mean(a != b))
    return min(float(np.abs(b - a).sum() / (np.maximum(np.abs(a), np.abs(b)).sum() or 1)), 1.0)
