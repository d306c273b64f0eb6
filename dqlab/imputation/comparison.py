"""The result of comparing imputers on one column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.imputation import case as cases
from dqlab.imputation import methods, pattern, scores
from dqlab.imputation.case import Case, ImputeOptions
from dqlab.imputation.evaluation import (
    COMPARED,
    DROPPED,
    FAILED,
    TOO_SLOW,
    UNFIT,
    Evaluation,
    ImputerRecord,
    estimates_of,
)
from dqlab.imputation.time_budget import TimeBudget
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table.labels import find_column

_TOLD_APART = 2
# A few huge misses are their own standard error, and would pass for a tie however huge they are.
_MOST_TIMES_THE_RMSE = 3
_SHOWN = 12
_STATUSES = (COMPARED, DROPPED, TOO_SLOW, FAILED, UNFIT)
_FIGURES = ("rmse", "mse", "mae", "accuracy", "margin", "p_value", "kl_divergence", "seconds", "persistence")
_ENDINGS = {
    "time": "The time budget ended the comparison early. Raise budget= for a surer answer.",
    "cancelled": "The comparison was stopped early.",
    "interrupted": "The comparison was stopped early.",
}


def figures_of(entry: ImputerRecord, leader: ImputerRecord | None) -> dict[str, float]:
    """One that left early is moved by how much easier or harder the leader found its rounds."""
    found = dict.fromkeys(_FIGURES, np.nan)
    if not (attempts := entry.attempts) or leader is None:
        return found
    alike, everything = leader.attempts[: len(attempts)], leader.attempts

    def adjusted(figure: Any) -> float:
        return max(float(figure(attempts) + (figure(everything) - figure(alike))), 0)

    loss, noise = adjusted(scores.mean_loss), _TOLD_APART * scores.standard_error(attempts)
    found |= dict(zip(("p_value", "kl_divergence"), scores.likeness(attempts), strict=True))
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


def _is_tied(entry: ImputerRecord, leader: ImputerRecord | None) -> bool:
    if leader is None or not entry.attempts:
        return False
    alike = leader.attempts[: len(entry.attempts)]
    loss, least = scores.mean_loss(entry.attempts), scores.mean_loss(alike)
    if not alike[0].is_categorical and loss > _MOST_TIMES_THE_RMSE**2 * least:
        return False
    return loss - least <= _TOLD_APART * scores.standard_error(entry.attempts, alike)


class Comparison(display.Result):
    """`best` is a method for `impute`, or None if none could be verified."""

    def __init__(
        self, name: str, notes: list[str], found: tuple[Workspace, Case, Evaluation] | None = None
    ) -> None:
        self._name, self._found = name, found
        race = found[2] if found else None
        leader, entries = (race.leader, race.entries) if race else (None, [])
        rows = [
            {"method": str(entry.imputer), **figures_of(entry, leader), "rounds": len(entry.attempts)}
            | {"online": entry.imputer.online, "tied": _is_tied(entry, leader)}
            | {"status": entry.status, "reason": entry.reason, "leads": entry is not leader}
            for entry in entries
        ]
        frame = pd.DataFrame(
            rows, columns=["method", *_FIGURES, "rounds", "online", "tied", "status", "reason", "leads"]
        )
        frame["order"] = frame["status"].map(_STATUSES.index)
        frame = frame.sort_values(["leads", "rmse", "accuracy", "order"], ascending=[True, True, False, True])
        self._frame = frame.drop(columns=["leads", "order"]).reset_index(drop=True)
        self.best = None if leader is None else methods.as_method(leader.imputer)
        self.tied = tuple(self._frame["method"][self._frame["tied"].astype(bool)])
        self.is_complete = race is None or race.ending not in ("cancelled", "interrupted")
        if len(self.tied) > 1:
            notes = [f"The leaders cannot be told apart: {display.listing(self.tied, 5)}.", *notes]
        self.notes = (*notes, *([_ENDINGS[race.ending]] if race and race.ending else []))

    def to_frame(self) -> pd.DataFrame:
        """A row per method, best first. `margin` is two standard errors of the RMSE, or of the accuracy."""
        return self._frame.copy()

    @property
    def gaps(self) -> pd.DataFrame:
        """The column's gaps, as `missing_pattern` has them, and how many values of each are `to_fill`."""
        space, case, _ = self._require()
        starts, lengths = pattern.gap_runs(space, case.whole)
        wanted = np.append(0, np.cumsum(case.task.wanted))
        return pattern.gaps_in(space, case.key, case.whole).assign(
            to_fill=wanted[starts + lengths] - wanted[starts]
        )

    def preview(self, gap: int | None = None, *, methods: Any = None) -> pd.DataFrame:
        """What some methods would put into one of `gaps`, beside the `observed` values around it.

        The defaults are the longest gap that can be filled, and the best three methods.
        """
        space, case, race = self._require()
        task = case.whole
        starts, lengths = pattern.gap_runs(space, task)
        if gap is None and len(starts):
            gap = int(np.argmax(lengths * (self.gaps["to_fill"] > 0) + 1 / lengths))
        if isinstance(gap, bool) or not isinstance(gap, int | np.integer) or not 0 <= gap < len(starts):
            raise errors.BadValue(
                f"gap is a position among the {display.count(len(starts), 'gap')}, not {gap!r}."
            )
        fitted = {
            str(entry.imputer): entry.filler for entry in race.entries if entry.filler and entry.attempts
        }
        names = [m for m in self._frame["method"] if m in fitted][:3] if methods is None else methods
        around, (first, stop) = max(2 * lengths[gap], 12), task.bounds[task.group[starts[gap]] :][:2]
        rows = np.arange(max(starts[gap] - around, first), min(starts[gap] + lengths[gap] + around, stop))
        wanted = np.zeros(len(task), dtype=bool)
        wanted[rows] = ~task.known[rows]
        columns = {"observed": space.decoded(case.key, task.values[rows])}
        for name in [names] if isinstance(names, str) else names:
            if name not in fitted:
                raise errors.unknown("compared method", name, fitted)
            found = np.full(len(rows), np.nan)
            with np.errstate(all="ignore"):
                found[wanted[rows]] = estimates_of(fitted[name], replace(task, wanted=wanted))
            columns[name] = space.decoded(case.key, found)
        return pd.DataFrame(columns).set_axis(space.arrangement.labels(rows))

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

    def _table(self) -> pd.DataFrame:
        frame = self._frame[self._frame["rounds"] > 0].head(_SHOWN).dropna(axis=1, how="all")
        frame = frame.drop(columns=["mse", "online", "tied", "reason"], errors="ignore")
        return frame.map(
            lambda value: (
                f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else display.cell(value)
            )
        ).replace("nan", "")

    def _notes(self) -> list[str]:
        frame = self._frame
        failures = [
            f"{method} failed: {why}"
            for method, why in frame.loc[frame["status"] == FAILED, ["method", "reason"]].to_numpy()
        ]
        slow = frame["method"][frame["status"] == TOO_SLOW].tolist()
        more = [f"The best {_SHOWN} are shown; .to_frame() has all."] * (
            int(np.sum(frame["rounds"] > 0)) > _SHOWN
        )
        return [
            *self.notes,
            *failures,
            *[f"Too slow for the budget: {display.listing(slow, 6)}."] * bool(slow),
            *more,
        ]


def compare(state: State, column: Any, listed: Any, terms: ImputeOptions, pace: TimeBudget) -> Comparison:
    key = find_column(column, state.schema.keys)
    space = Workspace.of(state, key)
    if obstacle := cases.why_not(state, space, key):
        return Comparison(str(key), [obstacle])
    case = Case.of(state, space, key, terms)
    imputers = methods.candidates(listed, case.task, space, case.columns, online=terms.online)
    if case.task.known.sum() < cases.FEWEST_TO_COMPARE:
        return Comparison(str(key), [f"{key} has too few observed values to compare imputers on."])
    race = Evaluation(case.task, case.digger(), imputers, terms.seed)
    with pace:
        race.run(pace, max(pace.left, pace.budget / 2), reserve=False)
        pace.report(1, "")
    return Comparison(
        str(key), [*space.notes, *case.notes, *filter(None, [case.caution])], (space, case, race)
    )
