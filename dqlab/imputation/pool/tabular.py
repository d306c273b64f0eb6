"""Imputers that read only the other columns of a row, on scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dqlab.imputation.pool.base import Filler, FitServes, Imputer, filled_in_blocks
from dqlab.imputation.pool.design import Design
from dqlab.imputation.task import Task

_FEWEST_KNOWN, _MOST_CLASSES = 8, 250
_MOST_NEIGHBOURS, _MOST_CHAINED, _SWEEPS = 20_000, 5000, 4
_BLOCK_ROWS = 2**14


def sample(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    return (
        rows if len(rows) <= most else np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
    )


def row_by_row(predict: Callable[[Task, np.ndarray], np.ndarray]) -> Filler:
    def filler(task: Task) -> np.ndarray:
        rows = np.flatnonzero(task.wanted)
        return filled_in_blocks(task, rows, lambda block: predict(task, rows[block]), _BLOCK_ROWS)

    return filler


@dataclass(frozen=True)
class Tabular(Imputer):
    uses_order, categories = False, True

    def obstacle(self, task: Task) -> str:
        if np.isnan(task.others).all():
            return "It needs other columns."
        if task.known.sum() < _FEWEST_KNOWN:
            return f"It takes {_FEWEST_KNOWN} known values."
        return f"It takes at most {_MOST_CLASSES} categories." if task.classes > _MOST_CLASSES else ""


@dataclass(frozen=True)
class Knn(Tabular):
    """The `k` rows that are most alike in the other columns, of which the more telling count more."""

    name = "knn"
    k: int = 5

    def __post_init__(self) -> None:
        self._require_count("k", 1000)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        return [cls(), cls(20)]

    def seconds(self, task: Task) -> float:
        asked = max(task.wanted.sum(), 0.01 * len(task))
        return 0.02 + min(len(task), _MOST_NEIGHBOURS) * (
            2e-6 + asked * (2e-9 + 1e-10 * task.others.shape[1])
        )

    def fit(self, task: Task, seed: int) -> Filler:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        rows = sample(np.flatnonzero(task.known), _MOST_NEIGHBOURS, seed)
        design = Design(task, rows)
        matrix, truth = np.nan_to_num(design(task, rows)), task.values[rows]
        weights = _relevance(matrix, truth, is_code=bool(task.classes))
        kind = KNeighborsClassifier if task.classes else KNeighborsRegressor
        model = kind(min(self.k, len(rows)), weights="distance", algorithm="brute")
        model.fit(matrix * weights, truth.astype(np.int64) if task.classes else truth)
        return row_by_row(lambda new, asked: model.predict(np.nan_to_num(design(new, asked)) * weights))


def _relevance(matrix: np.ndarray, truth: np.ndarray, *, is_code: bool) -> np.ndarray:
    """The correlation ratio of each column over the truth's classes or deciles, which sees curves too."""
    classes = truth if is_code else np.searchsorted(np.quantile(truth, np.arange(1, 10) / 10), truth)
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    centred = matrix - matrix.mean(axis=0)
    between = np.array([np.sum(np.bincount(classes, column) ** 2 / sizes) for column in centred.T])
    return np.sqrt(between / np.maximum((centred**2).sum(axis=0), 1e-12)) + 0.01


@dataclass(frozen=True)
class Chained(Tabular):
    """Chained equations: each column is regressed on the others in turn. It also offers `draws`."""

    name = "chained"
    draws: int = 5

    def __post_init__(self) -> None:
        self._require_count("draws", 200)

    def seconds(self, task: Task) -> float:
        lacking = 1 + np.isnan(task.others[:: max(len(task) // _MOST_CHAINED, 1)]).any(axis=0).sum()
        width = sum(min(classes, 6) or 1 for classes in task.other_classes)
        return (
            _SWEEPS * lacking * (0.004 + min(len(task), _MOST_CHAINED) * width * 1e-7) + 0.01 * task.classes
        )

    def fit_serves(self, task: Task) -> FitServes:
        return "batch"

    def fit(self, task: Task, seed: int) -> Filler:
        return _Chains(task, seed, self.draws)


class _Chains:
    """Its estimate is the expected value. Each draw comes from a chain of its own, on a bootstrap sample."""

    def __init__(self, task: Task, seed: int, count: int) -> None:
        self._task, self._seed, self._count = task, seed, count
        self._rows = sample(task.examples, _MOST_CHAINED, seed)
        self._design = Design(task, self._rows)
        truth = task.values[self._rows]
        self._centre, self._unit = truth.mean(), truth.std() or 1.0
        self._expected = self._chain(self._rows, None)

    def __call__(self, task: Task) -> np.ndarray:
        return self._expected(task)

    def draws(self, task: Task) -> np.ndarray:
        randoms = np.random.default_rng(self._seed).spawn(self._count)
        return np.array([self._chain(r.choice(self._rows, len(self._rows)), r)(task) for r in randoms])

    def _matrix(self, task: Task, rows: np.ndarray) -> np.ndarray:
        """A number is the chain's first column. A category is predicted from the completed columns."""
        own = np.zeros(len(rows)) if task.classes else (task.values[rows] - self._centre) / self._unit
        return np.column_stack([own, self._design(task, rows)])

    def _chain(self, rows: np.ndarray, random: np.random.Generator | None) -> Filler:
        try:
            from sklearn.impute import IterativeImputer
        except ImportError:  # Before scikit-learn 1.10. Since then, enabling it gives a warning.
            from sklearn.experimental import enable_iterative_imputer  # noqa: F401
            from sklearn.impute import IterativeImputer

        task, seed = self._task, self._seed if random is None else int(random.integers(2**32))
        chain = IterativeImputer(
            sample_posterior=True,
            max_iter=_SWEEPS,
            skip_complete=True,
            keep_empty_features=True,
            random_state=seed,
        ).set_output(transform="default")
        matrix = self._matrix(task, rows)
        # Only a column that lacks a value gets an equation.
        completed = chain.fit_transform(np.vstack([matrix, np.append(np.nan, matrix[0, 1:])]))[:-1]
        chain.sample_posterior = random is not None
        task.check()
        decide = self._classifier(completed, task.values[rows], random) if task.classes else self._numbers
        return row_by_row(lambda new, asked: decide(chain.transform(self._matrix(new, asked))))

    def _numbers(self, completed: np.ndarray) -> np.ndarray:
        return completed[:, 0] * self._unit + self._centre

    def _classifier(
        self, matrix: np.ndarray, truth: np.ndarray, random: np.random.Generator | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        from sklearn.linear_model import LogisticRegression

        if not np.ptp(truth):
            return lambda completed: np.full(len(completed), truth[0])
        model = LogisticRegression(max_iter=1000, tol=1e-3).fit(matrix, truth.astype(np.int64))
        if random is None:
            return model.predict
        return lambda completed: model.classes_[
            random.multinomial(1, model.predict_proba(completed)).argmax(axis=1)
        ]
