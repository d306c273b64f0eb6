"""A trial of a slow imputer on a stretch of a large task, which shows whether the whole is worth its time."""

from dataclasses import replace

import numpy as np

from dqlab.imputation import scores
from dqlab.imputation.pool import Imputer
from dqlab.imputation.scores import Attempt
from dqlab.imputation.task import Task

# A trial is to take about so many seconds, and to save at least two thirds of the rows.
_SECONDS, _LARGEST_SHARE = 0.1, 1 / 3
# It takes this much to show an imputer at its best, and to judge it.
_FEWEST_ROWS, _FEWEST_CYCLES, _FEWEST_HOLES = 5000, 12, 20


class Screening:
    """`task` is the stretch. The `leader`'s attempt is cut to the holes in it."""

    def __init__(self, task: Task, leader: Attempt) -> None:
        self.task, self._leader = task, leader

    @classmethod
    def of(cls, imputer: Imputer, task: Task, leader: Attempt) -> "Screening | None":
        """On the shortest stretch that will do, where the holes are densest. None if it would save little."""
        size = int(len(task) * _SECONDS / imputer.seconds(task))
        size = max(size, _FEWEST_ROWS, _FEWEST_CYCLES * max(task.periods, default=0))
        rows, ordered = leader.holes.rows, np.sort(leader.holes.rows)
        while size <= _LARGEST_SHARE * len(task):
            first = ordered[np.argmax(np.searchsorted(ordered, ordered + size) - np.arange(len(ordered)))]
            inside = np.zeros(len(task) + 1, dtype=bool)
            inside[first : first + size] = inside[-1] = True  # The last stands for an edge that is not there.
            is_whole = inside[rows] & inside[task.previous[rows]] & inside[task.following[rows]]
            if (own := leader.without(~is_whole)).holes.effective >= _FEWEST_HOLES:
                wanted = np.zeros(len(task), dtype=bool)
                wanted[own.holes.rows] = True
                stretch = replace(task, wanted=wanted).take(inside[:-1])
                return None if imputer.obstacle(stretch) else cls(stretch, own)
            size *= 2
        return None

    def is_behind(self, estimates: np.ndarray) -> bool:
        """By over a standard error. With some of the estimates missing, it cannot be told."""
        leader = [self._leader]
        own = [replace(self._leader, estimates=self._leader.holes.ordered(estimates))]
        return scores.mean_loss(own) - scores.mean_loss(leader) > scores.standard_error(own, leader)
