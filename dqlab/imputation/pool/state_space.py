"""Kalman smoothing and filtering, on statsmodels' state space models. A row counts as one step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dqlab.common import arguments
from dqlab.imputation.pool.base import Filler, FitServes, Imputer, each_series, fitted_on_the_past
from dqlab.imputation.task import Task

if TYPE_CHECKING:
    from statsmodels.tsa.statespace.mlemodel import MLEModel

_FEWEST_KNOWN, _FITTED_ROWS, _MOST_ITERATIONS = 12, 1000, 30
# A season costs a state for each of its steps, so a longer one is a few waves, or left out.
_LONGEST_SEASON, _WAVES = 12, 3
_QUICK = 0.5
# A handful of parameters that are fitted on so many values remember none of them.
_MANY_KNOWN = 100
_BLOCK_ROWS, _MARGIN = 10_000, 500


@dataclass(frozen=True)
class Logged(Imputer):
    """With `log`, it works on logarithms: for a series whose swings grow with its level."""

    log: bool = False

    def __post_init__(self) -> None:
        arguments.flag(self.log, f"{self.name}'s log")

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        known = task.values[task.known]
        is_worth = len(known) and 0 < 2 * known.min() < known.max() and cls().seconds(task) < _QUICK
        return [cls(), cls(log=True)] if is_worth else [cls()]

    def obstacle(self, task: Task) -> str:
        if reason := super().obstacle(task):
            return reason
        if task.known[task.longest_series].sum() < _FEWEST_KNOWN:
            return f"It takes {_FEWEST_KNOWN} known values in one series."
        return "Logarithms need values above 0." if self.log and np.any(task.values <= 0) else ""

    def fit_serves(self, task: Task) -> FitServes:
        return "all" if task.known.sum() >= _MANY_KNOWN else "round"

    def forth(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.where(values > 0, values, np.nan)) if self.log else values

    def back(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values) if self.log else values


@dataclass(frozen=True)
class StateSpace(Logged):
    """The parameters are fitted on one stretch by maximum likelihood, and then serve every group."""

    def model(self, values: np.ndarray, periods: tuple[int, ...]) -> "MLEModel":
        raise NotImplementedError

    def parameters(self, model: "MLEModel", free: np.ndarray) -> np.ndarray:
        """From numbers that may be anything, and for which 0 is a fair start."""
        raise NotImplementedError

    def states(self, periods: tuple[int, ...]) -> int:
        raise NotImplementedError

    def seconds(self, task: Task) -> float:
        states = self.states(task.periods)
        step = 1e-6 + 1e-8 * states**2
        return 0.03 + step * (100 * min(len(task), _FITTED_ROWS) + 5 * len(task)) + 0.002 * len(task.bounds)

    def fit(self, task: Task, seed: int) -> Filler:
        from scipy import optimize

        periods, stretch = task.periods, self.forth(_fullest_stretch(task))
        known = stretch[~np.isnan(stretch)]
        if len(known) < _FEWEST_KNOWN // 2 or not (unit := float(np.std(np.diff(known)))):
            return lambda new: new.at(new.previous) if self.online else new.interpolated
        model = self.model((stretch - known[0]) / unit, periods)

        # statsmodels' own fit can neither be stopped nor be kept from warning.
        def misfit(free: np.ndarray) -> float:
            task.check()
            try:
                found = -model.loglike(self.parameters(model, free)) / len(known)
            except np.linalg.LinAlgError:
                found = np.inf
            return float(found) if np.isfinite(found) else 1e6

        size, options = len(model.param_names), {"maxiter": _MOST_ITERATIONS, "ftol": 1e-5}
        best = optimize.minimize(misfit, np.zeros(size), bounds=[(-9, 5)] * size, options=options)
        parameters = self.parameters(model, best.x)

        def estimated(values: np.ndarray) -> np.ndarray:
            first = int(np.argmax(~np.isnan(values)))
            own = self.model((values - values[first]) / unit, periods)
            own.update(parameters)
            if self.online:
                found = np.where(np.arange(len(values)) < first, np.nan, own.ssm.filter().forecasts[0])
            else:
                # The states alone: the filter's results would be gone through row by row.
                smoothed = own.ssm.smooth(smoother_output=1, update_filter=False).smoothed_state
                found = own.ssm["design"][0] @ smoothed
            return self.back(found * unit + values[first])

        def fill(series: Task) -> np.ndarray:
            values, found = self.forth(series.values), np.full(len(series), np.nan)
            for block, read in _blocks(series):
                series.check()
                found[block] = estimated(values[read])[block.start - read.start : block.stop - read.start]
            return found

        return each_series(fill)


def _blocks(series: Task) -> Iterator[tuple[slice, slice]]:
    """Those with something to fill, each with the rows to read. A smoother holds a matrix for every row."""
    known = np.flatnonzero(series.known)
    for start in range(0, len(series), _BLOCK_ROWS):
        if series.wanted[block := slice(start, start + _BLOCK_ROWS)].any():
            before, after = (
                np.searchsorted(known, start) - _MARGIN,
                np.searchsorted(known, block.stop) + _MARGIN,
            )
            yield (
                block,
                slice(known[before] if before >= 0 else 0, known[after] if after < len(known) else None),
            )


def _fullest_stretch(task: Task) -> np.ndarray:
    span = task.longest_series
    counts, size = np.append(0, np.cumsum(task.known[span])), min(_FITTED_ROWS, span.stop - span.start)
    start = len(counts) - size - 1 - int(np.argmax((counts[size:] - counts[: len(counts) - size])[::-1]))
    return task.values[span][start : start + size]


@dataclass(frozen=True)
class Kalman(StateSpace):
    """Kalman smoothing of a structural model: a level, a slope, the seasons and noise."""

    name = "kalman"

    def model(self, values: np.ndarray, periods: tuple[int, ...]) -> "MLEModel":
        from statsmodels.tsa.statespace.structural import UnobservedComponents

        short = next((period for period in periods if period <= _LONGEST_SEASON), None)
        waves = [
            {"period": p, "harmonics": _WAVES} for p in periods if _LONGEST_SEASON < p <= _FITTED_ROWS / 3
        ]
        return UnobservedComponents(values, "local linear trend", seasonal=short, freq_seasonal=waves or None)

    def parameters(self, model: "MLEModel", free: np.ndarray) -> np.ndarray:
        """The variances of the noise, the level, the slope and each season."""
        return np.exp(2 * free) * np.array([0.2, 0.2, *[0.003] * (len(free) - 2)])

    def states(self, periods: tuple[int, ...]) -> int:
        return 2 + sum(period if period <= _LONGEST_SEASON else 2 * _WAVES for period in periods)


@dataclass(frozen=True)
class KalmanFilter(Kalman):
    """The same model's forecast from the past alone."""

    name = "kalman_filter"
    online = True

    def seconds(self, task: Task) -> float:
        return super().seconds(task) * max(np.log2(len(task) / 250), 2)

    def can_win(self, task: Task) -> bool:
        """The smoother knows all that the filter does."""
        return False

    def fit(self, task: Task, seed: int) -> Filler:
        return fitted_on_the_past(lambda past: Kalman.fit(self, past, seed), task)


@dataclass(frozen=True)
class Arima(StateSpace):
    """Kalman smoothing of ARIMA(p, d, q), times a seasonal (0, 1, 1) if there is a period of up to 12."""

    name = "arima"
    p: int = 1
    d: int = 1
    q: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting, most in (("p", 8), ("d", 2), ("q", 8)):
            self._require_count(setting, most, least=0)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        return [*super().variants(task), cls(p=3, d=0)]

    def _season(self, periods: tuple[int, ...]) -> int:
        return next((period for period in periods if self.q < period <= _LONGEST_SEASON), 0)

    def model(self, values: np.ndarray, periods: tuple[int, ...]) -> "MLEModel":
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        seasonal = (0, 1, 1, period) if (period := self._season(periods)) else (0, 0, 0, 0)
        return SARIMAX(values, order=(self.p, self.d, self.q), seasonal_order=seasonal)

    def parameters(self, model: "MLEModel", free: np.ndarray) -> np.ndarray:
        """Those of a stationary, invertible model; the last is the variance."""
        return np.asarray(model.transform_params(np.append(free[:-1], np.exp(free[-1]))))

    def states(self, periods: tuple[int, ...]) -> int:
        return self.d + max(self.p, self.q + 1) + 2 * self._season(periods)
