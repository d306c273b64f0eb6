"""Gradient boosting, trained on made-up gaps like the real ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dqlab.imputation.pool import gap_features
from dqlab.imputation.pool.base import Filler, FitServes, Imputer, fitted_on_the_past, one_thread
from dqlab.imputation.pool.gap_features import Features, Spots
from dqlab.imputation.task import Task

_FEWEST_KNOWN, _MOST_SPOTS, _MOST_REPEATS = 30, 60_000, 6
_MOST_CLASSES, _MOST_CODES = 30, 254
_BLOCK_ROWS = 2**17
_NOTABLE_AT_ENDS = 0.05


def _varied(matrix: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(matrix, axis=0) > np.fmin.reduce(matrix, axis=0)


@dataclass(frozen=True)
class Boosting(Imputer):
    """Learns the error of a straight line from the gap's edges, other cycles and the other columns."""

    name = "boosting"
    categories = True
    trees: int = 150

    def __post_init__(self) -> None:
        self._require_count("trees", 5000)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        return [cls(), cls(20)] if task.known.sum() < 2000 and not task.classes else [cls()]

    def obstacle(self, task: Task) -> str:
        if task.known.sum() < _FEWEST_KNOWN:
            return f"It takes {_FEWEST_KNOWN} known values."
        return f"It takes at most {_MOST_CLASSES} categories." if task.classes > _MOST_CLASSES else ""

    def seconds(self, task: Task) -> float:
        size = self._spots(task) / _MOST_SPOTS * (1 + task.others.shape[1] / 25)
        return 0.1 + self.trees / 150 * size * (task.classes / 3 if task.classes > 2 else 1.2)

    def fit_serves(self, task: Task) -> FitServes:
        return "batch"

    def fit(self, task: Task, seed: int) -> Filler:
        looks_ahead = not self.online
        spots = gap_features.practice_spots(
            task, self._spots(task), np.random.default_rng(seed), looks_ahead=looks_ahead
        )
        if len(spots.rows) < _FEWEST_KNOWN // 3 or not np.ptp(task.values[spots.rows]):
            return lambda new: new.at(new.previous) if self.online or new.classes else new.interpolated
        with one_thread():
            predict = (self._classifier if task.classes else self._regressor)(task, spots, seed)
        return gap_features.filler_of(predict, looks_ahead=looks_ahead, block_rows=_BLOCK_ROWS)

    def _spots(self, task: Task) -> int:
        known = len(task.examples)
        if task.classes:
            return min(known, _MOST_SPOTS // 3)
        # A row can be practised on again only in a gap of another shape.
        lengths = task.runs(~task.known)[1]
        shapes = int(lengths @ lengths / lengths.sum()) if len(lengths) else 1
        count = min(known * min(shapes, _MOST_REPEATS), _MOST_SPOTS)
        # A fit that is only to be compared does with half, which costs it little.
        return count if task.held_out is None else max(count // 2, min(known, _MOST_SPOTS // 2))

    def _settings(self, task: Task, spots: Spots, seed: int) -> dict[str, object]:
        repeats = max(len(spots.rows) / len(task.examples), 1)
        leaf = int(min(20, max(task.known.sum() // 20, 3)) * repeats)
        return {
            "max_iter": self.trees,
            "min_samples_leaf": leaf,
            "early_stopping": False,
            "random_state": seed,
        }

    def _regressor(self, task: Task, spots: Spots, seed: int) -> Callable[[Task, Spots], np.ndarray]:
        """Trees cannot add up slopes, so a ridge regression goes first and they learn what it misses."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        periods, mean = task.periods, float(task.values[task.known].mean())
        lowest = 0 if task.values[task.known].min() >= 0 else -np.inf

        def features(new: Task, chosen: Spots) -> Features:
            return gap_features.of_numbers(new, chosen, periods, mean, looks_ahead=not self.online)

        seen = features(task, spots)
        misses = task.values[spots.rows] - seen.base
        ridge = _ridge(np.column_stack(seen.linear), misses)

        def inputs(found: Features) -> tuple[np.ndarray, np.ndarray]:
            first = ridge(np.column_stack(found.linear))
            return first, np.column_stack([first, found.base + first, *found.linear, *found.context])

        first, matrix = inputs(seen)
        used, unit = _varied(matrix), float(np.std(misses)) or 1.0
        task.check()
        # A fit that is only to be compared takes half as many steps of twice the size, to much the same end.
        stride = 1 if task.held_out is None else 2
        settings = self._settings(task, spots, seed) | {"max_iter": math.ceil(self.trees / stride)}
        trees = HistGradientBoostingRegressor(
            learning_rate=0.06 * stride, max_features=0.4, max_bins=127, **settings
        )
        trees.fit(matrix[:, used], (misses - first) / unit)

        def predict(new: Task, chosen: Spots) -> np.ndarray:
            first, matrix = inputs(found := features(new, chosen))
            return np.maximum(found.base + first + unit * trees.predict(matrix[:, used]), lowest)

        return predict

    def _classifier(self, task: Task, spots: Spots, seed: int) -> Callable[[Task, Spots], np.ndarray]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        def inputs(new: Task, chosen: Spots) -> tuple[np.ndarray, np.ndarray]:
            matrix, is_code = gap_features.of_categories(new, chosen, looks_ahead=not self.online)
            matrix[:, is_code] = np.minimum(matrix[:, is_code], _MOST_CODES)
            return matrix, np.array(is_code)

        matrix, is_code = inputs(task, spots)
        used = _varied(matrix) | (np.arange(len(is_code)) == 0)
        settings = self._settings(task, spots, seed) | {
            "max_iter": max(self.trees // 3, 1),
            "l2_regularization": 1.0,
        }
        trees = HistGradientBoostingClassifier(
            categorical_features=is_code[used], max_leaf_nodes=15, **settings
        )
        trees.fit(matrix[:, used], task.values[spots.rows].astype(np.int64))
        return lambda new, chosen: trees.predict(inputs(new, chosen)[0][:, used])


@dataclass(frozen=True)
class OnlineBoosting(Boosting):
    """The same from the past alone: it learns the error of the last value."""

    name = "boosting_online"
    online = True

    def seconds(self, task: Task) -> float:
        return 0.5 + 2 * super().seconds(task)

    def can_win(self, task: Task) -> bool:
        """Only where it is the one that has practised: on gaps with nothing after them."""
        return bool((task.wanted & (task.following < 0)).sum() > _NOTABLE_AT_ENDS * task.wanted.sum())

    def fit(self, task: Task, seed: int) -> Filler:
        return fitted_on_the_past(lambda past: Boosting.fit(self, past, seed), task)


def _ridge(matrix: np.ndarray, targets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Inputs are held to the range of the fit, so that one wild value cannot be multiplied."""
    from sklearn.linear_model import RidgeCV

    is_known = ~np.isnan(matrix)
    centre = np.nansum(matrix, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    centred = np.where(is_known, matrix - centre, 0)
    scale = np.where(centred.std(axis=0) > 0, centred.std(axis=0), np.inf)
    low, high = 1.5 * centred.min(axis=0), 1.5 * centred.max(axis=0)
    step = max(len(targets) // 20_000, 1)
    model = RidgeCV(alphas=[0.01, 1, 10, 100, 1000]).fit(centred[::step] / scale, targets[::step])
    return lambda new: model.predict(np.nan_to_num(new - centre).clip(low, high) / scale)
