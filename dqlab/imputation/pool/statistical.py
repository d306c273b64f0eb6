"""Imputers that use one figure of each group, or a draw from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.imputation.pool.base import Filler, Imputer
from dqlab.imputation.task import Task


def _by_group(task: Task, figure: Callable[[pd.DataFrame], pd.Series]) -> Filler:
    """A group that the fit has not seen gets the figure of all rows."""
    seen = pd.DataFrame({"group": task.group[task.known], "value": task.values[task.known]})
    own, overall = figure(seen), figure(seen.assign(group=0)).get(0, np.nan)
    return lambda new: own.reindex(range(len(new.bounds) - 1), fill_value=overall).to_numpy()[new.group]


@dataclass(frozen=True)
class Mean(Imputer):
    """The mean of the group."""

    name = "mean"
    uses_order = False

    def fit(self, task: Task, seed: int) -> Filler:
        return _by_group(task, lambda seen: seen.groupby("group")["value"].mean())


@dataclass(frozen=True)
class Median(Imputer):
    """The median of the group."""

    name = "median"
    uses_order = False

    def fit(self, task: Task, seed: int) -> Filler:
        return _by_group(task, lambda seen: seen.groupby("group")["value"].median())


@dataclass(frozen=True)
class Mode(Imputer):
    """The commonest value of the group: of several, the smallest number or the first category."""

    name = "mode"
    uses_order, categories = False, True

    def fit(self, task: Task, seed: int) -> Filler:
        def commonest(seen: pd.DataFrame) -> pd.Series:
            counts = seen.groupby(["group", "value"]).size().sort_values(ascending=False, kind="stable")
            return counts.index.to_frame(index=False).groupby("group")["value"].first()

        return _by_group(task, commonest)


@dataclass(frozen=True)
class Random(Imputer):
    """A known value of the group, drawn at random. It keeps the distribution."""

    name = "random"
    uses_order, categories = False, True

    def fit(self, task: Task, seed: int) -> Filler:
        values = task.values[task.known]
        sizes = np.bincount(task.group[task.known], minlength=len(task.bounds))
        starts = np.where(sizes > 0, np.cumsum(sizes) - sizes, 0)
        sizes = np.where(sizes > 0, sizes, len(values))

        def filler(new: Task) -> np.ndarray:
            group = np.minimum(new.group, len(sizes) - 1)
            return values[starts[group] + np.random.default_rng(seed).integers(sizes[group])]

        return filler


@dataclass(frozen=True)
class RunningMean(Imputer):
    """The mean of the group's earlier values."""

    name = "running_mean"
    online, uses_order = True, False

    def fit(self, task: Task, seed: int) -> Filler:
        def filler(new: Task) -> np.ndarray:
            sums = (
                pd.DataFrame({"sum": np.nan_to_num(new.values), "count": new.known})
                .groupby(new.group)
                .cumsum()
            )
            return (sums["sum"] / sums["count"]).to_numpy()

        return filler
