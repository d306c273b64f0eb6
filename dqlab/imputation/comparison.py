"""The result of comparing imputers on one column."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.imputation import case as cases
from dqlab.imputation import methods, pattern, scores, spread
from dqlab.imputation.case import Case, ImputeOptions
from dqlab.imputation.evaluation import Evaluation, ImputerRecord, estimates_of
from dqlab.imputation.methods import Methods
from dqlab.imputation.pool.base import Filler
from dqlab.imputation.ranking import (
    COMPARED,
    DROPPED,
    FAILED,
    SHOWN,
    STOPPED_EARLY,
    TOLD_APART,
    TOO_SLOW,
    UNFIT,
    Ranking,
    notes_on_absent,
)
from dqlab.imputation.scores import Attempt
from dqlab.imputation.time_budget import TimeBudget
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table.labels import find_column

# A few huge misses are their own standard error, and would pass for a tie however huge they are.
_MOST_TIMES_THE_RMSE = 3
_STATUSES = (COMPARED, DROPPED, TOO_SLOW, FAILED, UNFIT)
_FIGURES = ("rmse", "mse", "mae", "accuracy", "margin", "p_value", "kl_divergence", "seconds", "persistence")
_ENDINGS = {
    "time": "The time budget ended the comparison early. Raise the time budget for a surer answer.",
    "cancelled": STOPPED_EARLY,
    "interrupted": STOPPED_EARLY,
}


def figures_of(entry: ImputerRecord, leader: ImputerRecord | None) -> dict[str, float]:
    """One that left early is moved by how much easier or harder the leader found its rounds."""
    found = dict.fromkeys(_FIGURES, np.nan)
    if not (attempts := entry.attempts) or leader is None:
        return found
    alike, everything = leader.attempts[: len(attempts)], leader.attempts

    def adjusted(figure: Callable[[Sequence[Attempt]], float]) -> float:
        return max(float(figure(attempts) + (figure(everything) - figure(alike))), 0)

    loss, noise = adjusted(scores.mean_loss), TOLD_APART * scores.standard_error(attempts)
    found |= {"seconds": entry.seconds, "persistence": scores.persistence(attempts)}
    if attempts[0].is_categorical:
        return found | {"accuracy": max(round(1 - loss, 12), 0), "margin": noise}
    rmse, unit = np.sqrt(loss), attempts[0].unit
    return found | {
        "mse": loss * unit * unit,
        "rmse": rmse * unit,
        "mae": adjusted(scores.mean_absolute),
        "margin": noise / (2 * rmse or 1) * unit,
    }


def _likeness(entry: ImputerRecord) -> dict[str, float]:
    return dict(zip(("p_value", "kl_divergence"), scores.likeness(entry.attempts), strict=True))


def _is_tied(entry: ImputerRecord, leader: ImputerRecord | None) -> bool:
    if leader is None or not entry.attempts:
        return False
    alike = leader.attempts[: len(entry.attempts)]
    loss, least = scores.mean_loss(entry.attempts), scores.mean_loss(alike)
    if not alike[0].is_categorical and loss > _MOST_TIMES_THE_RMSE**2 * least:
        return False
    return loss - least <= TOLD_APART * scores.standard_error(entry.attempts, alike)


class Comparison(Ranking):
    """Imputers ranked by their error on hidden values of one column, from `compare_imputers`.

    Attributes
    ----------
    best
        A method for `impute`, or None if none could be verified.
    tied
        The methods that cannot be told apart from the best.
    notes
        What to know before trusting the ranking.
    is_complete
        False if the comparison was cancelled or interrupted.
    """

    def __init__(
        self, name: str, notes: list[str], found: tuple[Workspace, Case, Evaluation] | None = None
    ) -> None:
        self._found = found
        evaluation = found[2] if found else None
        leader, entries = (evaluation.leader, evaluation.entries) if evaluation else (None, [])
        is_shown = bool(evaluation and not evaluation.to_choose)
        rows = [
            {"method": str(entry.imputer), **figures_of(entry, leader), "rounds": len(entry.attempts)}
            | (_likeness(entry) if is_shown and entry.attempts else {})
            | {"online": entry.imputer.online, "tied": _is_tied(entry, leader)}
            | {"status": entry.status, "reason": entry.reason, "leads": entry is not leader}
            for entry in entries
        ]
        frame = pd.DataFrame(
            rows, columns=["method", *_FIGURES, "rounds", "online", "tied", "status", "reason", "leads"]
        )
        frame["order"] = frame["status"].map(_STATUSES.index)
        frame = frame.sort_values(["leads", "rmse", "accuracy", "order"], ascending=[True, True, False, True])
        frame = frame.drop(columns=["leads", "order"]).reset_index(drop=True)
        ending = evaluation.ending if evaluation else ""
        notes = [*notes, _ENDINGS[ending]] if ending else notes
        is_complete = ending not in ("cancelled", "interrupted")
        super().__init__(name, frame, leader.imputer if leader else None, notes, is_complete)

    @property
    def gaps(self) -> pd.DataFrame:
        """The column's gaps, as `missing_pattern` has them, and how many values of each are `to_fill`."""
        space, case, _ = self._require()
        starts, lengths = pattern.gap_runs(space, case.whole)
        wanted = np.append(0, np.cumsum(case.task.wanted))
        return pattern.gaps_in(space, case.key, case.whole).assign(
            to_fill=wanted[starts + lengths] - wanted[starts]
        )

    def preview(self, gap: int | None = None, *, methods: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Show what some methods would put into one gap, beside the `observed` values around it.

        Parameters
        ----------
        gap
            A position among `gaps`. By default, the longest that can be filled.
        methods
            Names of methods that were compared. By default, the best three.

        Examples
        --------
        >>> rising = pd.DataFrame({"temp": [*range(50), None, *range(51, 100)]})
        >>> rising.dq.compare_imputers("temp", methods="linear").preview()["linear"].dropna().tolist()
        [50.0]
        """
        space, case, _ = self._require()
        task = case.whole
        starts, lengths = pattern.gap_runs(space, task)
        if gap is None and len(starts):
            gap = int(np.argmax(lengths * (self.gaps["to_fill"] > 0) + 1 / lengths))
        if isinstance(gap, bool) or not isinstance(gap, int | np.integer) or not 0 <= gap < len(starts):
            raise errors.BadValue(
                f"gap is a position among the {display.count(len(starts), 'gap')}, not {gap!r}."
            )
        fitted = self._fitted()
        names = [m for m in self._frame["method"] if m in fitted][:3] if methods is None else methods
        around, (first, stop) = max(2 * lengths[gap], 12), task.bounds[task.group[starts[gap]] :][:2]
        rows = np.arange(max(starts[gap] - around, first), min(starts[gap] + lengths[gap] + around, stop))
        wanted = np.zeros(len(task), dtype=bool)
        wanted[rows] = ~task.known[rows]
        columns = {"observed": space.decoded(case.key, task.values[rows])}
        for name in [names] if isinstance(names, str) else names:
            found = np.full(len(rows), np.nan)
            with np.errstate(all="ignore"):
                found[wanted[rows]] = estimates_of(self._filler(name), replace(task, wanted=wanted))
            columns[name] = space.decoded(case.key, found)
        return pd.DataFrame(columns).set_axis(space.arrangement.labels(rows))

    @property
    def is_ordered(self) -> bool:
        """Whether neighbouring rows tell of each other. If not, they are separate things."""
        return self._require()[1].whole.is_ordered

    def distribution(self, method: str) -> pd.DataFrame:
        """Count the `observed` values and those that a method would have `filled`, by bin or category.

        Parameters
        ----------
        method
            The name of a method that was compared.

        Returns
        -------
        pandas.DataFrame
            A row for each of 20 bins, of which the outer ones take what lies beyond. Or one for each of the
            8 commonest categories.

        Examples
        --------
        >>> rising = pd.DataFrame({"temp": [*range(50), None, *range(51, 100)]})
        >>> rising.dq.compare_imputers("temp", methods="mean").distribution("mean").sum().tolist()
        [99, 1]
        """
        space, case, _ = self._require()
        with np.errstate(all="ignore"):
            estimates = estimates_of(self._filler(method), case.task)
        observed, filled = (space.decoded(case.key, own) for own in (case.whole.values, estimates))
        return spread.counts(observed, filled, is_categorical=bool(case.task.classes))

    def _fitted(self) -> dict[str, Filler]:
        entries = self._require()[2].entries
        return {str(entry.imputer): entry.filler for entry in entries if entry.filler and entry.attempts}

    def _filler(self, method: str) -> Filler:
        if method not in (fitted := self._fitted()):
            raise errors.unknown("compared method", method, fitted)
        return fitted[method]

    def _require(self) -> tuple[Workspace, Case, Evaluation]:
        if self._found is None:
            raise errors.BadValue(f"Nothing was compared. {' '.join(self.notes)}")
        return self._found

    def _heading(self) -> str:
        if self.best is None:
            return display.printable(f"No imputer could be verified on {self._name}")
        rounds = display.count(int(self._frame["rounds"].max()), "round")
        best = self._frame["method"][0]
        return display.printable(f"The best imputer for {self._name} is {best}, after {rounds}")

    def _measured(self) -> pd.DataFrame:
        return self._frame[self._frame["rounds"] > 0]

    def _table(self) -> pd.DataFrame:
        frame = self._measured().head(SHOWN).dropna(axis=1, how="all")
        frame = frame.drop(columns=["mse", "online", "tied", "reason"], errors="ignore")
        return frame.map(
            lambda value: (
                f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else display.cell(value)
            )
        ).replace("nan", "")

    def _notes(self) -> list[str]:
        return [*super()._notes(), *notes_on_absent(self._found[2].entries if self._found else ())]


def compare(
    state: State, column: Hashable, listed: Methods | None, options: ImputeOptions, timer: TimeBudget
) -> Comparison:
    key = find_column(column, state.schema.keys)
    space = Workspace.of(state, key)
    space.keep_timeless()
    cases.prepare(space, key, named := methods.named_imputers(listed, space, online=options.online))
    if obstacle := cases.why_not(state, space, key):
        return Comparison(str(key), [obstacle])
    case = Case.of(state, space, key, options, named)
    imputers = methods.candidates(listed, case.task, space, case.columns, online=options.online)
    if case.task.known.sum() < cases.FEWEST_TO_COMPARE:
        return Comparison(str(key), [f"{key} has too few observed values to compare imputers on."])
    evaluation = Evaluation(case.task, case.sampler(), imputers, options.seed)
    with timer:
        evaluation.run(timer, max(timer.left, timer.budget / 2))
        timer.report(1, "")
    return Comparison(
        str(key),
        [*space.notes, *case.unfilled, *case.notes, *filter(None, [case.caution])],
        (space, case, evaluation),
    )
