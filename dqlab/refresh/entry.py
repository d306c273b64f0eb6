"""One tracked metric: its values so far, which may be anything, and the model of how they change."""

import contextlib
import copy
import math
import numbers
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from dqlab.metrics.measurement import ERROR, Measurement
from dqlab.refresh.jobs import Job
from dqlab.state.state import State

_MOST_SCALARS, _MOST_TABLES, _FEWEST, _MOST_CELLS = 1000, 50, 2, 1_000_000
_ARRAYS, _COLLECTIONS = (np.ndarray, pd.DataFrame, pd.Series, pd.Index), (list, dict, set, tuple)


def snapshot(value: object) -> object:
    """Safe from later changes by whoever else holds it."""
    if isinstance(value, _ARRAYS):
        return value.copy()
    if isinstance(value, _COLLECTIONS):
        with contextlib.suppress(Exception):  # It holds something that cannot be copied.
            return copy.deepcopy(value)
    return value


def most_kept(value: object) -> int:
    """How many such values of one metric are kept."""
    if is_scalar(value):
        return _MOST_SCALARS
    cells = value.size if isinstance(value, _ARRAYS) else len(value) if isinstance(value, _COLLECTIONS) else 1
    return min(max(_MOST_CELLS // (cells or 1), _FEWEST), _MOST_TABLES)


_MEMORY = 0.8
# Until refreshes say otherwise, a metric moves by this times the share of the rows that it has not seen.
_FIRST_RATE, _LEAST_RATE = 0.3, 0.0005


class ChangeModel:
    """The move grows in line with the share of unseen rows, at the rate that recent refreshes show.

    A move goes from 0 (not at all) to 1 (by the value's whole size).
    """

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


PENDING = Measurement(math.nan, math.nan, "pending", "It has not been refreshed yet.")
_LONGEST_REST = 64


class TrackedValue(NamedTuple):
    """A value, and the data that it is of. `turnover` is that of the state."""

    found: Measurement
    time: float
    version: int
    rows: int
    turnover: int


def stale_rows(latest: TrackedValue | None, rows: int, turnover: int, is_outdated: bool) -> int:
    """A refresh on another thread may have seen a newer state than the caller's."""
    if latest is None or is_outdated:
        return rows
    unseen = turnover - latest.turnover
    return unseen if 0 <= unseen <= rows else min(max(unseen, 0), max(rows, latest.rows, 1))


@dataclass(eq=False)
class TrackedMetric:
    """`waited` counts the refreshes that passed it over, and `rest` those that it sits out after failing.

    `basis` is that of its job at the latest run. It `is_outdated` if that differed when it was last priced.
    """

    name: str
    job: Job
    importance: float = 1.0
    readings: list[TrackedValue] = field(default_factory=list)
    change: ChangeModel = field(default_factory=ChangeModel)
    refreshes: int = 0
    waited: int = 0
    failures: int = 0
    rest: int = 0
    credit: float = 0.0
    basis: object = None
    is_outdated: bool = False

    @property
    def latest(self) -> TrackedValue | None:
        readings = self.readings
        return readings[-1] if readings else None

    def is_outdated_in(self, state: State) -> bool:
        return bool(self.readings) and self.basis != self.job.basis(state)

    def is_due(self, state: State) -> bool:
        latest = self.latest
        if latest is None or latest.turnover != state.turnover:
            return True
        return bool(self.failures) or self.job.ages or self.is_outdated_in(state)

    def note(self, found: Measurement, basis: object, state: State, time: float) -> float | None:
        """Returns how far the value moved, if there are two to compare."""
        latest, moved, rows = self.latest, None, state.schema.rows
        # With no cause: an exception holds its frames, and they hold the rows.
        found = Measurement(snapshot(found.value), found.error, found.status, found.reason)
        if found.status == ERROR:
            self.failures += 1
            self.rest = min(2 ** min(self.failures, 10), _LONGEST_REST) - 1
        else:
            if latest is not None and not self.failures and not self.is_outdated:
                unseen = min(max(state.turnover - latest.turnover, 0) / max(rows, 1), 1)
                moved = self.change.learn(latest.found, found, unseen)
            self.failures = 0
        kept = self.readings[:-1] if latest and latest.version == state.version else self.readings
        if len(kept) >= (most := most_kept(found.value)):
            kept = kept[: -most // 2 : 2] + kept[-most // 2 :]
        # A new list, so that a reader on another thread sees the old or the new.
        self.readings = [*kept, TrackedValue(found, time, state.version, rows, state.turnover)]
        self.refreshes, self.waited, self.basis = self.refreshes + 1, 0, basis
        self.is_outdated = False
        return moved
