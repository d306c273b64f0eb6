"""A recurrent network with time decay, after GRU-D (Che et al., 2018). It needs the `deep` extra."""

import importlib.util
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.imputation.pool import gap_features
from dqlab.imputation.pool.base import Filler, FitServes, Imputer
from dqlab.imputation.pool.design import Design
from dqlab.imputation.pool.gap_features import Spots
from dqlab.imputation.task import Task

_FEWEST_KNOWN, _WORTH_TRYING, _MOST_SPOTS, _REACH = 100, 1000, 12_000, 8


class Inputs(NamedTuple):
    """For each spot and side of its gap: the nearest known rows, farthest first, and the time to the next.

    `here` is what is known at the spot itself.
    """

    sequences: np.ndarray
    waits: np.ndarray
    here: np.ndarray


@dataclass(frozen=True)
class Gru(Imputer):
    """A recurrent network that reads towards the gap from both sides, and forgets as time passes."""

    name = "gru"
    is_heavy = True
    steps: int = 300
    hidden: int = 24

    def __post_init__(self) -> None:
        self._require_count("steps", 100_000)
        self._require_count("hidden", 512)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        """On a short series it takes many times as long as the others, and has too little to learn from."""
        return [cls()] if task.known.sum() >= _WORTH_TRYING else []

    def obstacle(self, task: Task) -> str:
        if importlib.util.find_spec("torch") is None:
            return 'It comes with the `deep` extra: in dqlab\'s folder, run pip install ".[deep]"'
        enough = task.known.sum() >= _FEWEST_KNOWN
        return super().obstacle(task) or ("" if enough else f"It takes {_FEWEST_KNOWN} known values.")

    def seconds(self, task: Task) -> float:
        return 1.5 + self.steps * 0.004 + task.wanted.sum() * 2e-5

    def fit_serves(self, task: Task) -> FitServes:
        return "batch"

    def fit(self, task: Task, seed: int) -> Filler:
        from dqlab.imputation.pool import _network

        random = np.random.default_rng(seed)
        spots = gap_features.practice_spots(
            task, min(3 * task.known.sum(), _MOST_SPOTS), random, looks_ahead=True
        )
        misses = task.values[spots.rows] - _line(task, spots)
        if not len(misses) or not (unit := float(np.std(misses))):
            return lambda new: new.interpolated
        reader = _Reader(task, unit)
        trained = _network.trained(
            reader(task, spots), misses / unit, self.hidden, self.steps, seed, task.check
        )

        def predict(new: Task, chosen: Spots) -> np.ndarray:
            return _line(new, chosen) + unit * trained(reader(new, chosen))

        return gap_features.filler_of(predict, looks_ahead=True, block_rows=_MOST_SPOTS)


def _line(task: Task, spots: Spots) -> np.ndarray:
    rows, before, after = spots
    start, end = task.values[before], task.values[after]
    return start + (end - start) * task.share_between(before, rows, after)


class _Reader:
    def __init__(self, task: Task, unit: float) -> None:
        known = np.flatnonzero(task.known)
        self._design, self._periods, self._unit = Design(task, known), task.periods, unit
        self._mean, self._spread = task.values[known].mean(), task.values[known].std()
        self._pace = float(np.median(np.abs(np.diff(task.times[known])))) or 1.0

    def _wait(self, task: Task, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.log1p(np.abs(task.times[a] - task.times[b]) / self._pace)

    def __call__(self, task: Task, spots: Spots) -> Inputs:
        (rows, before, after), known, line = spots, np.flatnonzero(task.known), _line(task, spots)
        sequences, waits = [], []
        for edge, away in ((before, -1), (after, 1)):
            near = known.take(
                np.searchsorted(known, edge)[:, None] + away * np.arange(_REACH)[::-1], mode="clip"
            )
            # At the end of a group, its nearest row stands in.
            near = np.where(task.group[near] == task.group[edge][:, None], near, edge[:, None])
            waits.append(self._wait(task, near, np.column_stack([near[:, 1:], rows])))
            sequences.append(
                np.stack([np.arcsinh((task.values[near] - line[:, None]) / self._unit), waits[-1]], -1)
            )
        share = task.share_between(before, rows, after)[:, None]
        others, start, end = (self._design(task, at) for at in spots)
        bends = others - start - (end - start) * share
        bends /= 0.25  # The others' steps are small beside their spread.
        angles = [
            2 * np.pi * wave * task.place[rows] / period for period in self._periods for wave in (1, 2, 3)
        ]
        here = [(line - self._mean) / self._spread, share, others, bends, np.isnan(others)]
        here += [*np.sin(angles), *np.cos(angles)]
        parts = np.stack(sequences, 1), np.stack(waits, 1), np.nan_to_num(np.column_stack(here))
        return Inputs(*(part.astype(np.float32) for part in parts))
