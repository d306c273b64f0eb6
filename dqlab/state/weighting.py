"""The rules that give each window its weight. They are plain data, so that a state can save them."""

import contextlib
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import errors

EXPONENTIAL, LINEAR, STEPS, FUNCTION = "half_life", "linear", "steps", "function"
_AGES_AHEAD, _MOST_AGES = 3660, 20_000


class WeightedRange(NamedTuple):
    """In microseconds or, unless `by_time`, in rows."""

    start: int
    end: int
    weight: float
    by_time: bool


@dataclass(frozen=True)
class Decay:
    """Ages are microseconds or, unless `by_time`, numbers of windows. `weights` go with `ages` as steps."""

    kind: str
    by_time: bool
    ages: tuple[int, ...] = ()
    weights: tuple[float, ...] = ()
    function: Callable[[float | pd.Timedelta], float] | None = None

    def at(self, ages: np.ndarray) -> np.ndarray:
        if self.kind == EXPONENTIAL:
            return 0.5 ** (ages / self.ages[0])
        if self.kind == LINEAR:
            return np.maximum(1 - ages / self.ages[0], 0)
        if self.function is None:
            return np.array([1.0, *self.weights])[np.searchsorted(self.ages, ages, side="right")]
        given = pd.to_timedelta(ages, unit="us") if self.by_time else ages.tolist()
        try:
            weights = [self.function(age) for age in given]
        except Exception as cause:
            raise errors.MetricFailed(
                f"The decay function failed: {type(cause).__name__}: {cause}"
            ) from cause
        return np.array([checked_weight(weight, "The decay function's result") for weight in weights])

    def as_steps(self, ages: np.ndarray, step: int) -> "Decay":
        """A function cannot be saved, but its values at these ages can, and at those of later windows."""
        if self.function is None:
            return self
        ahead = np.union1d(ages, np.arange(min(2 * len(ages), _MOST_AGES) + _AGES_AHEAD) * step)
        with contextlib.suppress(errors.Error):  # It may be defined only for the ages so far.
            return Decay(STEPS, self.by_time, tuple(ahead.tolist()), tuple(self.at(ahead).tolist()))
        ages = np.unique(ages)
        return Decay(STEPS, self.by_time, tuple(ages.tolist()), tuple(self.at(ages).tolist()))


@dataclass(frozen=True)
class Weighting:
    """Of ranges that overlap, the later wins."""

    ranges: tuple[WeightedRange, ...] = ()
    decay: Decay | None = None
    anomalous: float = 0.1
    sensitivity: float = 1.0

    @property
    def counts_rows(self) -> bool:
        """Whether a weight goes by the position of the rows."""
        return any(not held.by_time for held in self.ranges) or bool(self.decay and not self.decay.by_time)

    def without(self, start: int, end: int, by_time: bool) -> "Weighting":
        kept = []
        for held in self.ranges:
            pieces = [held._replace(end=min(held.end, start)), held._replace(start=max(held.start, end))]
            kept += (
                [piece for piece in pieces if piece.start < piece.end] if held.by_time == by_time else [held]
            )
        return replace(self, ranges=tuple(kept))

    def by_hand(self, starts: np.ndarray, ends: np.ndarray, by_time: bool) -> np.ndarray:
        """The weight of every window that a range overlaps; NaN for the others."""
        weights = np.full(len(starts), np.nan)
        for held in self.ranges:
            if held.by_time == by_time:
                weights[(ends > held.start) & (starts < held.end)] = held.weight
        return weights

    def saved(self, ages: Callable[[], np.ndarray], step: int) -> list[object]:
        decay = self.decay.as_steps(ages(), step) if self.decay and self.decay.function else self.decay
        plain = decay and [decay.kind, decay.by_time, decay.ages, decay.weights]
        return [[list(held) for held in self.ranges], plain, self.anomalous, self.sensitivity]

    @classmethod
    def loaded(cls, saved: list[Any]) -> "Weighting":
        ranges, decay, *rest = saved
        return cls(tuple(WeightedRange(*held) for held in ranges), decay and Decay(*decay), *rest)


def checked_weight(value: object, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise errors.BadValue(f"{name} must be a finite number that is not negative, but is {value!r}.")
    return float(value)
