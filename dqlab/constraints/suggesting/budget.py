"""Each candidate is tried on windows that it was not fitted to, and the suite is held to its budget."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.constraints.applicability import per_window
from dqlab.constraints.checks.base import RowCheck
from dqlab.constraints.judging import judge
from dqlab.constraints.rule import ERROR, WARNING, Grounds, Rule
from dqlab.constraints.sheet import NotEvaluated
from dqlab.constraints.spans import WHOLE
from dqlab.constraints.suggesting.study import Candidate, Study
from dqlab.state import ragged

_STRETCH, _MOST_SLACK = 1.25, 1.6
# A window that breaks bounds this many times as wide is taken to be faulty, and so no false alarm.
_FAULT_SLACK, _MOST_FAULTY, _FAULTS_OF_A_HABIT = 2, 0.1, 4
# These speak of all the data at once. On one window of it they would say something else.
_OF_THE_WHOLE = ("schema", "no_leakage", "frequency", "freshness")


@dataclass
class Outcomes:
    """Where a rule was `tested`, and where it was `broken`. `rows` are the failing positions."""

    tested: np.ndarray
    broken: np.ndarray
    rows: np.ndarray | None = None


def _outcomes(study: Study, rule: Rule) -> Outcomes:
    history, windows = study.history, len(study.grid)
    is_of_rows = isinstance(rule._check, RowCheck)
    is_whole = (is_of_rows and study.sheet.source is not None) or rule.kind in _OF_THE_WHOLE
    is_whole |= rule.kind == "row_count" and not rule._per.rows
    try:
        verdict = judge(rule, study.sheet, WHOLE if is_whole else history.spans)
    except (NotEvaluated, errors.RowsUnavailable):
        return Outcomes(*np.zeros((2, windows), dtype=bool))
    if not is_whole:
        places = verdict.parts.window_of(np.arange(verdict.parts.count))
        tested, _, broken = per_window(verdict, places, windows)
        return Outcomes(tested > 0, broken > 0)
    tested = (study.rows > 0) & verdict.tested.any()
    if verdict.rows is None or history.spans.of_row is None:
        return Outcomes(tested, tested & verdict.broken.any())
    return Outcomes(
        tested, np.bincount(history.spans.of_row[verdict.rows], minlength=windows)[:windows] > 0, verdict.rows
    )


class Trial:
    """`own` is how the rule does on the data it came from, and `unseen` on windows left out of its fit."""

    def __init__(self, study: Study, candidate: Candidate) -> None:
        self._study, self.candidate, self.rule = study, candidate, candidate.rule
        self.slack, self.is_demoted = 1.0, False
        self._try()
        self.faulty = self._faulty()

    def _try(self) -> None:
        study, fit = self._study, self.candidate.fit
        self.own = _outcomes(study, self.rule)
        self.unseen = Outcomes(self.own.tested.copy(), self.own.broken.copy())
        for fold in np.unique(study.folds) if fit else ():
            left_out = study.folds == fold
            rule = (
                fit(study.trusted & ~left_out, self.slack)
                if fit and (study.usable & ~left_out).any()
                else None
            )
            if rule is None:
                self.unseen.tested[left_out] = self.unseen.broken[left_out] = False
            elif rule != self.rule:
                found = _outcomes(study, rule)
                self.unseen.tested[left_out], self.unseen.broken[left_out] = (
                    found.tested[left_out],
                    found.broken[left_out],
                )

    def _faulty(self) -> np.ndarray:
        """The windows that break it for good reason. If that is a habit, they count as alarms after all."""
        study, fit, broken = self._study, self.candidate.fit, self.own.broken
        if not broken.any():
            return broken
        if self.candidate.finds_dirt:
            return broken & (not study.is_long or broken[study.usable].mean() <= _MOST_FAULTY)
        wider = (
            fit(study.trusted, _FAULT_SLACK) if fit and not isinstance(self.rule._check, RowCheck) else None
        )
        faulty = _outcomes(study, wider).broken if wider else broken & False
        events = np.count_nonzero(faulty & ragged.run_starts(faulty))
        return faulty & (events < _FAULTS_OF_A_HABIT and faulty.mean() <= _MOST_FAULTY)

    @property
    def alarms(self) -> np.ndarray:
        """A short history is too little to fit on a part of it, so only the fit on all of it counts."""
        broken = self.unseen.broken if self._study.is_long else self.own.broken
        return broken & self._study.usable & (self.rule.severity == ERROR)

    def quieten(self) -> None:
        """Wider bounds if that helps, and else a mere warning."""
        fit, before = self.candidate.fit, self.alarms.sum()
        while fit and self.slack * _STRETCH <= _MOST_SLACK:
            self.slack *= _STRETCH
            self.rule = fit(self._study.trusted, self.slack) or self.rule
            self._try()
            if self.alarms.sum() < before:
                return
        self.slack, self.is_demoted, self.rule = 1.0, True, self.candidate.rule
        self._try()
        self.rule = self.rule.replace(severity=WARNING)

    def suggestion(self) -> Rule:
        study, own, starts = self._study, self.own, self._study.grid.index
        tested, broken = self.unseen.tested, self.unseen.broken
        record = pd.DataFrame(
            {"start": starts, "held": pd.array(np.where(tested, ~broken, None), dtype="boolean")}
        )
        reason, evidence = self.candidate.reason, self.candidate.evidence
        if own.rows is None:
            exceptions = pd.DataFrame(
                {"row": pd.array([None] * own.broken.sum(), "Int64"), "start": starts[own.broken]}
            )
            amount = study.counted(len(exceptions))
        else:
            assert study.history.spans.of_row is not None
            windows = pd.Series(starts).reindex(study.history.spans.of_row[own.rows]).array
            exceptions = pd.DataFrame({"row": pd.array(own.rows, "Int64"), "start": windows})
            amount = display.count(len(exceptions), "row")
        if len(exceptions) and self.rule.kind not in _OF_THE_WHOLE:
            reason += f" It has exceptions, which may be errors: {amount}."
        if self.is_demoted:
            reason += " It breaks too often to stop a batch, so it only warns."
        if tested.sum() > 1:
            unseen = " that it was not fitted to" * bool(self.candidate.fit)
            evidence += (
                f" It held in {int(np.sum(tested & ~broken)):,} of {study.counted(tested.sum())}{unseen}."
            )
        return dataclasses.replace(self.rule, _grounds=Grounds(reason, evidence, record, exceptions))


def within_budget(study: Study, trials: list[Trial]) -> str:
    """Quietens the noisiest rules until few enough clean windows fail any. Says how many do."""
    faulty = np.any([trial.faulty for trial in trials], axis=0) & study.is_long
    clean = study.usable & ~faulty
    # A count this far above its expectation is still no evidence against the budget.
    allowed = int(study.false_alarms * clean.sum() + 0.5 * np.sqrt(study.false_alarms * clean.sum()))
    while True:
        alarms = np.array([trial.alarms & ~trial.faulty & clean for trial in trials])
        if (failing := int(alarms.any(axis=0).sum())) <= allowed:
            break
        # A window that only one rule breaks is that rule's alone to answer for.
        blame = (alarms / np.maximum(alarms.sum(axis=0), 1) ** 2).sum(axis=1)
        trials[int(np.argmax(blame))].quieten()
    if not study.is_long:
        return "The history is too short to measure false alarms, so the bounds rest on sampling error."
    faults = f" Another {study.counted(np.sum(faulty & study.usable))} look faulty." * bool(
        np.any(faulty & study.usable)
    )
    return f"Of {study.counted(clean.sum())}, {failing:,} would have failed a rule that was fitted without them.{faults}"
