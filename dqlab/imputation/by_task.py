"""Choice by task: imputers ranked by the cross-validated score of a model."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dqlab.common import arguments, display
from dqlab.common.types import Columns
from dqlab.imputation import methods
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.folds import Fold, Judge, model_features, splits, stand_in
from dqlab.imputation.methods import DEFINED, Estimator, Methods
from dqlab.imputation.pool import POOL
from dqlab.imputation.ranking import (
    COMPARED,
    FAILED,
    LONGEST_RUN,
    SHOWN,
    STOPPED_EARLY,
    TOLD_APART,
    TOO_SLOW,
    UNFIT,
    ImputerStatus,
    Ranking,
    notes_on_absent,
)
from dqlab.imputation.task import Task
from dqlab.imputation.time_budget import Cancelled, OutOfTime, TimeBudget
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, find_column


@dataclass(eq=False)
class CrossValidation(ImputerStatus):
    """An imputer's scores, one for each fold."""

    status: str = TOO_SLOW
    reason: str = "The comparison ended before it was done."
    scores: np.ndarray = field(default_factory=lambda: np.full(2, np.nan))
    seconds: float = np.nan
    obstacles: dict[ColumnKey, str] = field(default_factory=dict)


def _margin(scores: np.ndarray) -> float:
    return float(TOLD_APART * scores.std(ddof=1) / np.sqrt(len(scores)))


def _is_tied(scores: np.ndarray, best: np.ndarray) -> bool:
    """Folds differ far more than imputers do, so scores are compared fold by fold."""
    behind = best - scores
    # One ruined fold is its own standard error, and would pass for a tie however bad it is.
    return bool(behind.mean() <= min(_margin(behind), 2 * np.abs(best).mean()))


class TaskComparison(Ranking):
    """Imputers ranked by a model's cross-validated `score`, from `compare_imputers_for`.

    Attributes
    ----------
    best
        A method for `impute`, or None if none could be scored.
    tied
        The methods that cannot be told apart from the best, fold by fold.
    notes
        What was left out or failed.
    is_complete
        False if the comparison was cancelled or interrupted.
    """

    def __init__(
        self, name: str, trials: list[CrossValidation], notes: list[str], *, is_complete: bool = True
    ) -> None:
        scored = sorted((t for t in trials if t.status == COMPARED), key=lambda t: -t.scores.mean())
        tied = [t for t in scored if _is_tied(t.scores, scored[0].scores)]
        rows = [
            (str(t.imputer), t.scores.mean(), _margin(t.scores), t.seconds, t in tied, t.status, t.reason)
            for t in [*scored, *(t for t in trials if t.status != COMPARED)]
        ]
        frame = pd.DataFrame(
            rows, columns=["method", "score", "margin", "seconds", "tied", "status", "reason"]
        )
        partly = [f"{t.imputer}: {t.reason}" for t in scored[:1] if t.reason]
        # After a stop, those whose turn never came were not too slow.
        absent = notes_on_absent(t for t in trials if is_complete or t.status == FAILED)
        super().__init__(
            name, frame, scored[0].imputer if scored else None, [*partly, *notes, *absent], is_complete
        )

    def _heading(self) -> str:
        if self.best is None:
            return display.printable(f"No imputer could be scored on predicting {self._name}")
        return display.printable(f"The best imputer for predicting {self._name} is {self.tied[0]}")

    def _measured(self) -> pd.DataFrame:
        return self._frame[self._frame["status"] == COMPARED]

    def _table(self) -> pd.DataFrame:
        frame = self._measured().head(SHOWN)
        return frame[["method", "score", "margin", "seconds"]].round({"seconds": 2}).map(display.cell)


class Trials:
    """Takes each imputer through all the folds, the quickest first."""

    def __init__(self, judge: Judge, folds: list[Fold], options: ImputeOptions, timer: TimeBudget) -> None:
        self._judge, self._folds, self._options, self._timer = judge, folds, options, timer

    def run(self, trials: list[CrossValidation]) -> None:
        timer, largest = self._timer, self._folds[-1]
        # Unlike a call of `seconds` for every column, one task stands for them all.
        task = largest.training_task(largest.gappy[0])
        runs = len(largest.gappy) * sum(len(fold.train) for fold in self._folds) / len(largest.train)
        guesses = {trial: trial.imputer.seconds(task) * runs for trial in trials}
        longest = timer.budget
        for at, trial in enumerate(sorted(trials, key=guesses.__getitem__)):
            timer.stage = (at / len(trials), (at + 1) / len(trials))
            if at and guesses[trial] > timer.left > 0:
                trial.skip(guesses[trial])
            elif timer.left > 0 or not at:
                is_last = at == len(trials) - 1
                self._try(
                    trial, min(timer.left, timer.budget if is_last else longest) if at else timer.budget
                )
            if not at:  # A model that is slow itself earns every imputer more time.
                longest = max(LONGEST_RUN * timer.budget, 2 * np.nan_to_num(trial.seconds))

    def _try(self, trial: CrossValidation, limit: float) -> None:
        start, scores = time.monotonic(), []
        for at, fold in enumerate(self._folds):
            self._timer.report(at / len(self._folds), str(trial.imputer))
            try:
                scores.append(self._run(trial, fold, limit - (time.monotonic() - start)))
            except OutOfTime:
                return trial.give_up(limit)
            except Cancelled:
                raise
            except Exception as cause:  # Users' imputers and models can raise anything.
                return trial.fail(cause)
        if all(unfit for _, unfit in scores):
            return trial.leave(UNFIT, next(iter(trial.obstacles.values())))
        trial.scores, trial.seconds = np.array([score for score, _ in scores]), time.monotonic() - start
        space, online = self._folds[0].space, self._options.online
        others = [f"{stand_in(space.encoded(key).classes, online)} filled {key}" for key in trial.obstacles]
        trial.status = COMPARED
        trial.reason = f"Where it does not apply, {display.listing(others)}." if others else ""

    def _run(self, trial: CrossValidation, fold: Fold, limit: float) -> tuple[float, bool]:
        """The score, and whether the imputer applied to none of the columns."""

        def work(signal: Task) -> tuple[float, bool]:
            filled = fold.filled(trial.imputer, self._options.seed, signal.stop, online=self._options.online)
            signal.check()
            score = self._judge.score(fold, filled)
            trial.obstacles |= filled.obstacles
            return score, bool(trial.obstacles) and len(filled.obstacles) == len(fold.gappy)

        return self._timer.run(work, Task.of_series(np.zeros(0)), limit)


def _trials(listed: Methods | None, space: Workspace, online: bool) -> list[CrossValidation]:
    if listed is not None:
        return [
            CrossValidation(imputer) for imputer in methods.listed_imputers(listed, space, [], online=online)
        ]
    pool = [methods.imputer_for(name, space, []) for name in (*POOL, *DEFINED)]
    trials = [CrossValidation(imputer) for imputer in pool if imputer.online or not online]
    for trial in trials if space.arrangement.layout.time is None else []:
        # In a table that is sorted by its target, a row's neighbours give the label away.
        if trial.imputer.uses_order and not trial.imputer.is_users:
            trial.leave(UNFIT, "It reads neighbouring rows, and there is no time column.")
    return trials


def compare_for(
    state: State,
    model: Estimator,
    target: Hashable,
    columns: Columns | None,
    listed: Methods | None,
    scoring: str | Callable[..., float] | None,
    count: int,
    options: ImputeOptions,
    timer: TimeBudget,
) -> TaskComparison:
    count = arguments.whole_number(count, "folds", least=2)
    key = find_column(target, state.schema.keys)
    space = Workspace.of(state, key)
    judge, features = (
        Judge(model, scoring, space, key, options.seed),
        model_features(state, space, key, columns),
    )
    trials, notes = _trials(listed, space, options.online), space.notes
    parts = splits(space, judge.labels, count, options.seed, stratified=judge.is_classifier)
    folds = [Fold(space, features, train, test) for train, test in parts]
    if left_out := space.table.length - len(folds[-1].places):
        lack = "label" if space.arrangement.layout.time is None else "label or no time"
        notes.append(f"Left out {display.count(left_out, 'row')} with no {lack}.")
    if not folds[-1].gappy:
        return TaskComparison(str(key), [], [*notes, "No feature has a missing value in a labelled row."])
    with timer:
        try:
            Trials(judge, folds, options, timer).run([trial for trial in trials if trial.status != UNFIT])
        except (Cancelled, KeyboardInterrupt):
            notes.append(STOPPED_EARLY)
            return TaskComparison(str(key), trials, notes, is_complete=False)
        timer.report(1, "")
    return TaskComparison(str(key), trials, notes)
