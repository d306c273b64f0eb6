"""The other columns as a matrix, for learners that measure distances or add things up."""

import numpy as np

from dqlab.imputation.task import Task

_MOST_CODES, _FARTHEST = 12, 6


class Design:
    """Numbers are standardised and NaN where missing. Each common category or group is a 0/1 column."""

    def __init__(self, task: Task, rows: np.ndarray) -> None:
        self._numbers: list[tuple[int, float, float]] = []
        self._codes: list[tuple[int, np.ndarray]] = []
        for at, classes in enumerate((*task.other_classes, 1)):
            column = self._column(task, rows, at)
            if not len(column := column[~np.isnan(column)]):
                continue
            if classes:
                codes, counts = np.unique(column, return_counts=True)
                self._codes.append((at, codes[np.argsort(-counts, kind="stable")[:_MOST_CODES]]))
            else:
                # A wild value must not shrink all the others to nothing.
                tamed = column.clip(*np.quantile(column, [0.005, 0.995]))
                self._numbers.append((at, tamed.mean(), tamed.std() or column.std() or np.inf))

    @staticmethod
    def _column(task: Task, rows: np.ndarray, at: int) -> np.ndarray:
        return task.others[rows, at] if at < task.others.shape[1] else task.group[rows].astype(float)

    def __call__(self, task: Task, rows: np.ndarray) -> np.ndarray:
        numbers = [(task.others[rows, at] - centre) / unit for at, centre, unit in self._numbers]
        codes = [self._column(task, rows, at)[:, None] == common for at, common in self._codes]
        return np.column_stack([*numbers, *codes]).astype(float).clip(-_FARTHEST, _FARTHEST)
