"""Choice by task: imputers ranked by the cross-validated score of a model."""

import numbers
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.imputation import methods
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.evaluation import COMPARED, FAILED, TOO_SLOW, UNFIT
from dqlab.imputation.folds import Fold, splits, stand_in
from dqlab.imputation.judge import Judge, model_features
from dqlab.imputation.methods import DEFINED, UserImputer
from dqlab.imputation.pool import POOL, Imputer
from dqlab.imputation.task import Task
from dqlab.imputation.time_budget import Cancelled, OutOfTime, TimeBudget
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, find_column

_TOLD_APART, _SHOWN = 2, 12
# The share of the budget after which one imputer is given up, unless the model itself is that slow.
_LONGEST_RUN = 0.4


@dataclass(eq=False)
class CrossValidation:
    imputer: Imputer
    status: str = TOO_SLOW
    reason: str = "The comparison ended before it was done."
    scores: np.ndarray = field(default_factory=lambda: np.full(2, np.nan))
    seconds: float = np.nan
    obstacles: dict[ColumnKey, str] = field(default_factory=dict)


def _margin(scores: np.ndarray) -> float:
    return float(_TOLD_APART * scores.std(ddof=1) / np.sqrt(len(scores)))


def _is_tied(scores: np.ndarray, best: np.ndarray) -> bool:
    """Folds differ far more than imputers do, so scores are compared fold by fold."""
    behind = best - scores
    # One ruined fold is its own standard error, and would pass for a tie however bad it is.
    return bool(behind.mean() <= min(_margin(behind), 2 * np.abs(best).mean()))


class TaskComparison(display.Result):
    """`best` is a method for `impute`, or None if none could be scored."""

    def __init__(
        self, name: str, trials: list[CrossValidation], notes: list[str], *, is_complete: bool = True
    ) -> None:
        self._name, self.is_complete = name, is_complete
        scored = sorted((t for t in trials if t.status == COMPARED), key=lambda t: -t.scores.mean())
        tied = [t for t in scored if _is_tied(t.scores, scored[0].scores)]
        rows = [
            (str(t.imputer), t.scores.mean(), _margin(t.scores), t.seconds, t in tied, t.status, t.reason)
            for t in [*scored, *(t for t in trials if t.status != COMPARED)]
        ]
        names = ["method", "score", "margin", "seconds", "tied", "status", "reason"]
        self._frame = pd.DataFrame(rows, columns=names)
        self.best = methods.as_method(scored[0].imputer) if scored else None
        self.tied = tuple(str(t.imputer) for t in tied)
        ties = [f"The leaders cannot be told apart: {display.listing(self.tied, 5)}."] * (len(tied) > 1)
        partly = [f"{t.imputer}: {t.reason}" for t in scored[:1] if t.reason]
        failures: dict[str, list[str]] = {}
        for trial in trials:
            if trial.status == FAILED:
                failures.setdefault(trial.reason, []).append(str(trial.imputer))
        failed = [f"{display.listing(own)} failed: {why}" for why, own in failures.items()]
        self.notes = (*ties, *partly, *notes, *failed)

    def to_frame(self) -> pd.DataFrame:
        """A row per method, best first. `margin` is two standard errors of the folds' mean `score`."""
        return self._frame.copy()

    def _heading(self) -> str:
        if self.best is None:
            return display.printable(f"No imputer could be scored on predicting {self._name}")
        return display.printable(f"The best imputer for predicting {self._name} is {self.tied[0]}")

    def _table(self) -> pd.DataFrame:
        frame = self._frame[self._frame["status"] == COMPARED].head(_SHOWN)
        return frame[["method", "score", "margin", "seconds"]].round({"seconds": 2}).map(display.cell)

    def _notes(self) -> list[str]:
        more = int((self._frame["status"] == COMPARED).sum()) > _SHOWN
        return [*self.notes, *[f"The best {_SHOWN} are shown; .to_frame() has all."] * more]


class Trials:
    """Takes each imputer through all the folds, the quickest first."""

    def __init__(self, judge: Judge, folds: list[Fold], terms: ImputeOptions, pace: TimeBudget) -> None:
        self._judge, self._folds, self._terms, self._pace = judge, folds, terms, pace

    def run(self, trials: list[CrossValidation]) -> None:
        pace, largest = self._pace, self._folds[-1]
        # Unlike a call of `seconds` for every column, one task stands for them all.
        task = largest.training_task(largest.gappy[0])
        runs = len(largest.gappy) * sum(len(fold.train) for fold in self._folds) / len(largest.train)
        guesses = {trial: trial.imputer.seconds(task) * runs for trial in trials}
        longest = pace.budget
        for at, trial in enumerate(sorted(trials, key=guesses.__getitem__)):
            pace.stage = (at / len(trials), (at + 1) / len(trials))
            if at and guesses[trial] > pace.left > 0:
                trial.reason = f"It would take about {guesses[trial]:.2g} s. Raise budget= to try it."
            elif pace.left > 0 or not at:
                is_last = at == len(trials) - 1
                self._try(trial, min(pace.left, pace.budget if is_last else longest) if at else pace.budget)
            if not at:
                longest = max(_LONGEST_RUN * pace.budget, 2 * np.nan_to_num(trial.seconds))

    def _try(self, trial: CrossValidation, limit: float) -> None:
        start, scores = time.monotonic(), []
        try:
            for at, fold in enumerate(self._folds):
                self._pace.report(at / len(self._folds), str(trial.imputer))
                scores.append(self._run(trial, fold, limit - (time.monotonic() - start)))
        except OutOfTime:
            trial.reason = f"It was given up on after {limit:.2g} s. Raise budget= to try it."
            return
        except _Failed as failure:
            trial.status, trial.reason = FAILED, str(failure)
            return
        if all(unfit for _, unfit in scores):
            trial.status, trial.reason = UNFIT, next(iter(trial.obstacles.values()))
            return
        trial.scores, trial.seconds = np.array([score for score, _ in scores]), time.monotonic() - start
        space, online = self._folds[0].space, self._terms.online
        others = [f"{stand_in(space.encoded(key).classes, online)} filled {key}" for key in trial.obstacles]
        trial.status = COMPARED
        trial.reason = f"Where it does not apply, {display.listing(others)}." if others else ""

    def _run(self, trial: CrossValidation, fold: Fold, limit: float) -> tuple[float, bool]:
        """The score, and whether the imputer applied to none of the columns."""

        def work(signal: Task) -> tuple[float, bool]:
            try:
                filled = fold.filled(trial.imputer, self._terms.seed, signal.stop, online=self._terms.online)
                signal.check()
                score = self._judge.score(fold, filled)
            except Exception as cause:  # Users' imputers and models can raise anything.
                kind = "" if isinstance(cause, errors.Error) else f"{type(cause).__name__}: "
                raise _Failed(kind + str(cause).strip().partition("\n")[0]) from cause
            trial.obstacles |= filled.obstacles
            return score, bool(trial.obstacles) and len(filled.obstacles) == len(fold.gappy)

        return self._pace.run(work, Task.of_series(np.zeros(0)), limit)


class _Failed(Exception):
    """Keeps a failure of the imputer or the model apart from one of the user's `progress`."""


def _trials(listed: Any, space: Workspace, online: bool) -> list[CrossValidation]:
    if listed is not None:
        return [
            CrossValidation(imputer) for imputer in methods.listed_imputers(listed, space, [], online=online)
        ]
    pool = [methods.imputer_for(name, space, []) for name in (*POOL, *DEFINED)]
    trials = [CrossValidation(imputer) for imputer in pool if imputer.online or not online]
    for trial in trials if space.arrangement.layout.time is None else []:
        # In a table that is sorted by its target, a row's neighbours give the label away.
        if trial.imputer.uses_order and not isinstance(trial.imputer, UserImputer):
            trial.status, trial.reason = UNFIT, "It reads neighbouring rows, and there is no time column."
    return trials


def compare_for(
    state: State,
    model: Any,
    target: Any,
    columns: Any,
    listed: Any,
    scoring: Any,
    count: Any,
    terms: ImputeOptions,
    pace: TimeBudget,
) -> TaskComparison:
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or int(count) < 2:
        raise errors.BadValue(f"folds is a whole number, 2 or more, not {count!r}.")
    key = find_column(target, state.schema.keys)
    space = Workspace.of(state, key)
    judge, features = (
        Judge(model, scoring, space, key, terms.seed),
        model_features(state, space, key, columns),
    )
    trials, notes = _trials(listed, space, terms.online), space.notes
    parts = splits(space, judge.labels, int(count), terms.seed, stratified=judge.is_classifier)
    folds = [Fold(space, features, train, test) for train, test in parts]
    if left_out := space.table.length - len(folds[-1].places):
        lack = "label" if space.arrangement.layout.time is None else "label or no time"
        notes.append(f"Left out {display.count(left_out, 'row')} with no {lack}.")
    if not folds[-1].gappy:
        return TaskComparison(str(key), [], [*notes, "No feature has a missing value in a labelled row."])
    with pace:
        try:
            Trials(judge, folds, terms, pace).run([trial for trial in trials if trial.status != UNFIT])
        except (Cancelled, KeyboardInterrupt):
            notes.append("The comparison was stopped early.")
            return TaskComparison(str(key), trials, notes, is_complete=False)
        pace.report(1, "")
    if slow := [str(trial.imputer) for trial in trials if trial.status == TOO_SLOW]:
        notes.append(f"Too slow for the budget: {display.listing(slow, 6)}.")
    return TaskComparison(str(key), trials, notes)
