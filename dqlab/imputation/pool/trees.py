"""Gradient boosting on the other columns of a row, for tables whose rows are in no order."""

from dataclasses import dataclass

import numpy as np

from dqlab.imputation.pool.base import Filler, FitServes, Imputer, one_thread
from dqlab.imputation.pool.tabular import Tabular, row_by_row, sample
from dqlab.imputation.task import Task

_MOST_ROWS, _MOST_CLASSES, _MOST_CODES = 50_000, 30, 254


@dataclass(frozen=True)
class Trees(Tabular):
    """Boosted trees on the row's other columns, its group and its date."""

    name = "trees"
    trees: int = 100

    def __post_init__(self) -> None:
        self._require_count("trees", 5000)

    @classmethod
    def variants(cls, task: Task) -> list[Imputer]:
        """In a series, `boosting` reads all this and the neighbours too."""
        return [] if task.is_ordered else [cls(), cls(25)]

    def obstacle(self, task: Task) -> str:
        if task.classes > _MOST_CLASSES:
            return f"It takes at most {_MOST_CLASSES} categories."
        return super().obstacle(task)

    def seconds(self, task: Task) -> float:
        size = min(len(task), _MOST_ROWS) * (1 + task.others.shape[1])
        return self.trees * max(task.classes, 1) * (5e-4 + size * 1e-8)

    def fit_serves(self, task: Task) -> FitServes:
        return "batch"

    def fit(self, task: Task, seed: int) -> Filler:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rows = sample(task.examples, _MOST_ROWS, seed)
        is_code, truth = np.array([True, False, *map(bool, task.other_classes)]), task.values[rows]

        def inputs(new: Task, chosen: np.ndarray) -> np.ndarray:
            dates = new.times[chosen] if new.step else np.zeros(len(chosen))
            matrix = np.column_stack([new.group[chosen], dates, new.others[chosen]])
            return np.where(is_code, np.minimum(matrix, _MOST_CODES), matrix)

        matrix = inputs(task, rows)
        used = ~np.isnan(matrix).all(axis=0)
        # The trees' sums are single floats, so the truth is brought to the scale of 1.
        centre, unit = (0, 1) if task.classes else (truth.mean(), truth.std() or 1)
        model = (HistGradientBoostingClassifier if task.classes else HistGradientBoostingRegressor)(
            max_iter=self.trees,
            min_samples_leaf=int(np.clip(len(rows) // 20, 3, 20)),
            l2_regularization=1.0,
            categorical_features=is_code[used],
            early_stopping=False,
            random_state=seed,
        )
        with one_thread():
            model.fit(matrix[:, used], (truth - centre) / unit)
        return row_by_row(
            lambda new, asked: np.clip(
                centre + unit * model.predict(inputs(new, asked)[:, used]), truth.min(), truth.max()
            )
        )
