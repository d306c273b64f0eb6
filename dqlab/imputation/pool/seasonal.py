"""Imputers that take a series apart by its periods."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dqlab.common import arguments
from dqlab.imputation.pool.base import Filler, Imputer, each_series
from dqlab.imputation.pool.state_space import Kalman, Logged
from dqlab.imputation.task import Task
from dqlab.summaries import ragged

_NO_PERIOD = "No period was found."
_PASSES = 3


@dataclass(frozen=True)
class SeasonalDecomposition(Logged):
    """Takes the seasons out by STL, each smoothed over `cycles`, and fills the `rest`: linear or kalman."""

    name = "seasonal_decomposition"
    cycles: int = 11
    rest: str = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("cycles", 1001, least=3)
        if self.rest not in ("linear", "kalman"):
            raise arguments.refusal(self.rest, f"{self.name}'s rest", "'linear' or 'kalman'")

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        plain = super().variants(task)
        return [*plain, *(replace(one, rest="kalman") for one in plain if isinstance(one, cls))]

    def obstacle(self, task: Task) -> str:
        return super().obstacle(task) or ("" if task.periods else _NO_PERIOD)

    def seconds(self, task: Task) -> float:
        own = _PASSES * len(task.periods) * (len(task) * 2e-6 + 3e-4 * len(task.bounds))
        return own + (self.rest == "kalman") * (0.2 + len(task) * 1e-5)

    def fit(self, task: Task, seed: int) -> Filler:
        periods = task.periods

        def without_seasons(new: Task) -> tuple[Task, np.ndarray]:
            logged = replace(new, values=self.forth(new.values), is_regular=False)  # No period is left.
            if (key := (self.name, self.log, self.cycles, periods)) not in new.memo:
                everywhere = replace(logged, wanted=np.ones(len(new), dtype=bool))
                new.memo[key] = each_series(lambda series: self._seasons(series, periods))(everywhere)
            seasons = new.memo[key]
            return replace(logged, values=logged.values - seasons), seasons

        rest = Kalman().fit(without_seasons(task)[0], seed) if self.rest == "kalman" else None

        def filler(new: Task) -> np.ndarray:
            plain, seasons = without_seasons(new)
            return self.back((rest(plain) if rest else plain.interpolated) + seasons)

        return filler

    def _seasons(self, series: Task, periods: tuple[int, ...]) -> np.ndarray:
        """STL takes no gaps, so each pass fills them with the seasons of the one before."""
        seasons = {period: np.zeros(len(series)) for period in periods if len(series) >= 2 * period}
        total = np.zeros(len(series))
        for _ in range(_PASSES):
            for period, own in seasons.items():
                series.check()
                filled = replace(series, values=series.values - total).interpolated + own
                seasons[period] = _season_of(filled, period, self.cycles | 1)
                total = total + seasons[period] - own
        return total


def _season_of(values: np.ndarray, period: int, cycles: int) -> np.ndarray:
    from statsmodels.tsa.seasonal import STL

    # A smoother is evaluated only now and then (Cleveland et al., 1990). A trend hardly bends within a cycle.
    jump = max(period // 4, 1)
    model = STL(
        values, period, cycles, seasonal_jump=math.ceil(cycles / 10), trend_jump=jump, low_pass_jump=jump
    )
    return np.asarray(model.fit(inner_iter=2, outer_iter=0).seasonal)


@dataclass(frozen=True)
class SeasonalSplit(Imputer):
    """A straight line between the same place in the nearest cycles of the longest period."""

    name = "seasonal_split"

    def obstacle(self, task: Task) -> str:
        return super().obstacle(task) or ("" if task.periods else _NO_PERIOD)

    def fit(self, task: Task, seed: int) -> Filler:
        period = max(task.periods, default=1)

        def filler(new: Task) -> np.ndarray:
            strand = np.unique(new.group * period + new.place % period, return_inverse=True)[1]
            order, found = np.argsort(strand, kind="stable"), np.empty(len(new))
            bounds = ragged.bounds_of(np.bincount(strand))
            found[order] = replace(
                new, values=new.values[order], times=new.times[order], bounds=bounds
            ).interpolated
            return np.where(np.isnan(found), new.interpolated, found)

        return filler
