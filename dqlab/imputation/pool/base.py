"""What an imputer is. Its fields are its settings, and a subclass with a `name` joins the pool."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from dqlab.common import arguments
from dqlab.common.registry import Registry
from dqlab.imputation.task import Task

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# An entry for every row of a task. Only the wanted ones are read; NaN says that there is no estimate.
Filler = Callable[[Task], np.ndarray]
POOL: Registry[type["Imputer"]] = Registry("method")
# The rounds of a comparison that one fit may serve. For a batch, it must learn only from `Task.examples`.
FitServes = Literal["round", "batch", "all"]
_FIRST_FIT = 64


@dataclass(frozen=True)
class Imputer:
    """One that is `online` gives each row an estimate that no later row can change.

    One that `uses_order` reads a row's neighbours in time. One that `is_heavy` is seldom missed:
    "auto" tries it only with an ample budget, and no note says that it was left out.
    """

    name: ClassVar[str]
    online: ClassVar[bool] = False
    numbers: ClassVar[bool] = True
    categories: ClassVar[bool] = False
    uses_order: ClassVar[bool] = True
    is_heavy: ClassVar[bool] = False
    is_users: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            POOL.define(cls.name, cls)

    @classmethod
    def variants(cls, task: Task) -> list["Imputer"]:
        """The few settings that are worth trying on this task."""
        return [cls()]

    def obstacle(self, task: Task) -> str:
        """Why it does not apply, if it does not."""
        if not (self.categories if task.classes else self.numbers):
            return f"It does not fill {'categories' if task.classes else 'numbers'}."
        return ""

    def seconds(self, task: Task) -> float:
        """A rough guess at one fit and fill, so that what cannot finish is not started."""
        return len(task) * 1e-7

    def fit_serves(self, task: Task) -> FitServes:
        return "round"

    def can_win(self, task: Task) -> bool:
        """Whether it stands a chance against the whole pool, with the methods that read later rows."""
        return True

    def fit(self, task: Task, seed: int) -> Filler:
        """The filler may be used on this task, and on others that extend it or have its columns."""
        raise NotImplementedError

    def __str__(self) -> str:
        changed = [f"{f.name}={v!r}" for f in fields(self) if (v := getattr(self, f.name)) != f.default]
        return f"{self.name}({', '.join(changed)})" if changed else self.name

    def _require_count(self, setting: str, most: int, least: int = 1) -> None:
        count = arguments.whole_number(getattr(self, setting), f"{self.name}'s {setting}", least, most)
        object.__setattr__(self, setting, count)  # 3.0 is 3


def one_thread() -> AbstractContextManager[object]:
    """For this thread's learners: OpenMP's threads spin as they wait, which ruins a busy machine."""
    return _thread_pools(frozenset(sys.modules.keys() & {"sklearn", "torch"})).limit(
        limits=1, user_api="openmp"
    )


@functools.cache
def _thread_pools(_loaded: frozenset[str]) -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def filled_in_blocks(
    task: Task, rows: np.ndarray, predict: Callable[[slice], np.ndarray], block_rows: int
) -> np.ndarray:
    """`predict` is given a slice of `rows`. Between two slices the work can be stopped."""
    found = task.values.copy()
    for at in range(0, len(rows), block_rows):
        task.check()
        block = slice(at, at + block_rows)
        with one_thread():
            found[rows[block]] = predict(block)
    return found


def each_series(fill: Callable[[Task], np.ndarray]) -> Filler:
    """A filler from one that knows only tasks of a single group."""

    def filler(task: Task) -> np.ndarray:
        if len(task.bounds) == 2:
            return fill(task) if task.series else task.values
        found = np.full(len(task), np.nan)
        for span in task.series:
            task.check()
            parts = {name: getattr(task, name)[span] for name in ("values", "wanted", "times", "others")}
            found[span] = fill(replace(task, bounds=np.array([0, span.stop - span.start]), **parts))
        return found

    return filler


def fitted_on_the_past(fit: Callable[[Task], Filler], task: Task) -> Filler:
    """Makes a learner online. It is fitted anew each time the rows double; each fit fills what follows.

    Its filler must itself read no later row. The first rows, before any fit, get the last known value.
    """
    ordered = np.sort(task.times)
    cuts = [ordered[rows] for power in range(40) if (rows := _FIRST_FIT * 2**power) < len(task)]
    cuts.append(np.nextafter(ordered[-1], np.inf))  # For later batches, all of it is the past.
    fillers: dict[int, Filler | None] = {}

    def filler(new: Task) -> np.ndarray:
        found, era = new.at(new.previous), np.searchsorted(cuts, new.times, side="right") - 1
        for at in np.unique(era[new.wanted & (era >= 0)]).tolist():
            new.check()
            if at not in fillers:
                past = task.take(task.times < cuts[at])
                fillers[at] = fit(past) if past.known.sum() >= _FIRST_FIT // 4 else None
            if (own := fillers[at]) is not None:
                upto = era <= at
                part = new.take(upto)
                part.wanted[era[upto] < at] = False
                found[era == at] = own(part)[era[upto] == at]
        return found

    return filler
