"""Imputers that read the known values next to a gap."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dqlab.imputation.pool.base import Filler, Imputer, each_series
from dqlab.imputation.task import Task


@dataclass(frozen=True)
class Last(Imputer):
    """The last known value."""

    name = "last"
    online = categories = True

    def fit(self, task: Task, seed: int) -> Filler:
        return lambda new: new.at(new.previous)


@dataclass(frozen=True)
class Next(Imputer):
    """The next known value."""

    name = "next"
    categories = True

    def fit(self, task: Task, seed: int) -> Filler:
        return lambda new: new.at(new.following)


@dataclass(frozen=True)
class Linear(Imputer):
    """A straight line in time across the gap."""

    name = "linear"

    def fit(self, task: Task, seed: int) -> Filler:
        return lambda new: new.interpolated


@dataclass(frozen=True)
class Spline(Imputer):
    """A cubic spline through the known values. It may swing far in a long gap."""

    name = "spline"
    curve: ClassVar[str] = "CubicSpline"

    def seconds(self, task: Task) -> float:
        return 2e-7 * len(task) + 2e-4 * min(len(task.bounds) - 2, int(task.wanted.sum()))

    def fit(self, task: Task, seed: int) -> Filler:
        return each_series(self._fill)

    def _fill(self, task: Task) -> np.ndarray:
        from scipy import interpolate

        times, places = np.unique(task.times[task.known], return_inverse=True)
        if len(times) < 3:
            return task.interpolated
        means = np.bincount(places, task.values[task.known]) / np.bincount(places)
        found, curve = task.values.copy(), getattr(interpolate, self.curve)(times - times[0], means)
        found[task.wanted] = curve(task.times[task.wanted].clip(times[0], times[-1]) - times[0])
        return found


@dataclass(frozen=True)
class Pchip(Spline):
    """A cubic curve that keeps the shape: it never overshoots the values on either side."""

    name = "pchip"
    curve = "PchipInterpolator"


@dataclass(frozen=True)
class MovingAverage(Imputer):
    """The mean of the `window` nearest known values on each side."""

    name = "moving_average"
    window: int = 4

    def __post_init__(self) -> None:
        self._require_count("window", 1000)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        return [cls(), cls(2), cls(12)]

    def weights(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return np.ones(len(distances))

    def fit(self, task: Task, seed: int) -> Filler:
        return self._fill

    def _fill(self, task: Task) -> np.ndarray:
        known, rows = np.flatnonzero(task.known), np.flatnonzero(task.wanted)
        found, after = task.values.copy(), np.searchsorted(known, rows)
        if not len(known):
            return found
        sides = [task.previous[rows]] if self.online else [task.previous[rows], task.following[rows]]
        nearest = np.min([np.where(side < 0, len(task), np.abs(rows - side)) for side in sides], axis=0)
        sums, total = np.zeros((2, len(rows)))
        for offset in range(-self.window, 0 if self.online else self.window):
            other = known.take(after + offset, mode="clip")
            is_there = (
                (after + offset >= 0)
                & (after + offset < len(known))
                & (task.group[other] == task.group[rows])
            )
            weights = self.weights(np.maximum(np.abs(other - rows), nearest), nearest) * is_there
            sums, total = sums + weights * task.values[other], total + weights
        found[rows] = sums / np.where(total > 0, total, np.nan)
        return found


@dataclass(frozen=True)
class LinearAverage(MovingAverage):
    """The same, with a value `d` rows away weighing 1 / (d + 1)."""

    name = "linear_average"

    def weights(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return 1 / (distances + 1)


@dataclass(frozen=True)
class ExponentialAverage(MovingAverage):
    """The same, with weights that halve with each row of distance."""

    name = "exponential_average"

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        return [cls(), cls(2)]

    def weights(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return 0.5 ** (distances - nearest)


@dataclass(frozen=True)
class TrailingAverage(MovingAverage):
    """The mean of the `window` last known values."""

    name = "trailing_average"
    online = True


@dataclass(frozen=True)
class TrailingExponential(ExponentialAverage):
    """The last known values, with weights that halve with each row of distance."""

    name = "trailing_exponential"
    online = True
