"""A candidate, tried on the data it came from and on windows that it was not fitted to."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.detectors.bounds import outwards
from dqlab.summaries import ragged
from dqlab.validation.data.context import NotEvaluated
from dqlab.validation.data.segments import WHOLE
from dqlab.validation.executor.verdicts import judge, tolerated
from dqlab.validation.rule import ERROR, WARNING, Rationale, Rule, as_suggestion
from dqlab.validation.suggesting import tolerance
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_STRETCH, _MOST_SLACK = 1.25, 2.5
# A window that breaks bounds this many times as wide is taken to be faulty, and so no false alarm.
_FAULT_SLACK, _MOST_FAULTY, _FAULTS_OF_A_HABIT = 2, 0.1, 4
_WINDOWS_OF_A_HABIT = 0.3
# Even a rule that has natural exceptions does not hold if more rows than this break it.
_MOST_TOLERATED = 0.5
# From this worth on, a candidate was asked for. It is offered as it is, even if another implies it.
ALWAYS_WORTH_IT = 10


@dataclass
class Outcomes:
    """The windows where a rule was `tested`, and where it was `broken`.

    A rule of rows has the failing positions, and each window's share of failing rows.
    `counts` are the failing and the tested rows, or for a rule of batches the windows.
    """

    tested: np.ndarray
    broken: np.ndarray
    rows: np.ndarray | None = None
    shares: np.ndarray | None = None
    breaks_untimed: bool = False
    counts: tuple[int, int] = (0, 0)


def _outcomes(study: TrainingHistory, rule: Rule) -> Outcomes:
    history, windows = study.history, len(study.grid)
    is_whole = (rule.marks_rows and study.context.source is not None) or rule._check.is_of_all_rows
    is_whole |= rule._check.bounds_row_count and not rule._per.rows
    is_whole |= not (study.are_batches or rule.marks_rows or rule._per.window)
    try:
        context, spans = history.inputs_for(rule)
        verdict = judge(rule, context, WHOLE if is_whole else spans)
    except (NotEvaluated, errors.RowsUnavailable):
        return Outcomes(*np.zeros((2, windows), dtype=bool))
    failing, tested = int(verdict.failing.sum()), int(verdict.tested.sum())
    if not is_whole:
        judged, broken = (
            own.reshape(verdict.parts.windows, -1)[:windows].sum(axis=1) > 0
            for own in (verdict.tested, verdict.broken)
        )
        breaks_untimed = not rule.marks_rows and verdict.broken[verdict.parts.is_untimed].any()
        return Outcomes(judged, broken, breaks_untimed=breaks_untimed, counts=(failing, tested))
    judged = (study.rows > 0) & bool(tested)
    if verdict.rows is None or history.spans.of_row is None:
        return Outcomes(judged, judged & verdict.broken.any(), counts=(failing, tested))
    by_window = np.bincount(history.spans.of_row[verdict.rows], minlength=windows)[:windows]
    sizes = study.rows * (tested / study.state.schema.rows)
    # What the user has weighted 0 was not learned from, and is not excused.
    counts = failing - int(by_window[~study.trusted & study.grid.by_time].sum()), tested
    broken = by_window > tolerated(rule, sizes)
    return Outcomes(judged, broken, verdict.rows, by_window / np.maximum(sizes, 1), counts=counts)


class Backtest:
    """`own` is how the rule does on the data it came from, and `unseen` on windows left out of its fit."""

    def __init__(self, study: TrainingHistory, candidate: RuleCandidate) -> None:
        self._study, self._candidate, self.rule = study, candidate, candidate.rule
        self.worth = candidate.worth
        self._slack, self._remark, self._is_habit = 1.0, "", False
        self._is_refitted = bool(candidate.fit) and len(study.grid) > 1
        self._try()
        self.faulty = self._faulty()

    def _try(self) -> None:
        study, fit = self._study, self._candidate.fit
        self._own = _outcomes(study, self.rule)
        tested, broken = self._own.tested.copy(), self._own.broken.copy()
        holds = self._candidate.surely_holds if self._slack == 1 else None
        tried = {self.rule: self._own}
        for left_out in study.folds if fit and self._is_refitted else ():
            seen = study.trusted & ~left_out
            has_others = (study.usable & seen).any()
            if has_others and holds and holds(seen, left_out):
                continue
            rule = fit(seen, self._slack) if fit and has_others else None
            if rule is None:
                tested[left_out] = broken[left_out] = False
                continue
            if (found := tried.get(rule)) is None:
                found = tried[rule] = _outcomes(study, rule)
            tested[left_out], broken[left_out] = found.tested[left_out], found.broken[left_out]
        # What the rule itself lists as an exception has not held, though a fit without it may be wider.
        self._unseen = Outcomes(tested | self._own.broken, broken | self._own.broken)

    def _faulty(self) -> np.ndarray:
        """The windows that break it for good reason. If that is a habit, they count as alarms after all."""
        study, fit, broken = self._study, self._candidate.fit, self._own.broken
        if not broken.any():
            return broken
        if self._candidate.finds_dirt:
            return broken & (not study.is_long or broken[study.usable].mean() <= _MOST_FAULTY)
        wider = fit(study.trusted, _FAULT_SLACK) if fit and not self.rule.marks_rows else None
        faulty = _outcomes(study, wider).broken if wider else broken & False
        self._is_habit = int(np.sum(faulty & ragged.run_starts(faulty))) >= _FAULTS_OF_A_HABIT
        return faulty & (not self._is_habit and faulty.mean() <= _MOST_FAULTY)

    @property
    def alarms(self) -> np.ndarray:
        """A short history is too little to fit on a part of it, so only the fit on all of it counts."""
        broken = self._unseen.broken if self._study.is_long else self._own.broken
        return broken & self._study.usable & ~self.faulty & (self.rule.severity == ERROR)

    def relax_bounds(self) -> None:
        """Wider bounds or a tolerance if that helps, and else a mere warning."""
        fit, before = self._candidate.fit, self.alarms.sum()
        while fit and self._slack * _STRETCH <= _MOST_SLACK:
            self._slack *= _STRETCH
            self.rule = fit(self._study.trusted, self._slack) or self.rule
            self._try()
            if self.alarms.sum() < before:
                return
        if share := self._tolerance():
            self.rule, self._remark = self.rule.replace(max_share=share), " So a few are tolerated."
            self._try()
            return
        self._slack, self.rule = 1.0, self._candidate.rule
        self._try()
        self.rule = self.rule.replace(severity=WARNING)
        self._remark = " It breaks too often to stop a batch, so it only warns."

    def _tolerance(self) -> float | None:
        study, shares = self._study, self._own.shares
        if self._remark or shares is None or not self.rule._check.has_natural_exceptions or not study.is_long:
            return None
        worst = float(shares[study.usable].max())
        # Exceptions come in bursts, which sampling error alone does not allow for.
        share = worst + 4 * np.sqrt(worst / study.per["rows"]) + 0.1
        return outwards(share, 1, 0.5) if share <= _MOST_TOLERATED else None

    def _passing(self, rule: Rule) -> tuple[Rule, str]:
        """With the tolerance that it needs to pass on its own data and on more of the same, and why."""
        failing, tested = self._own.counts
        allowed = (rule.has_tolerance and rule.parameters["max_share"]) or 0
        if rule.severity != ERROR:
            return rule, ""
        if not failing:
            is_asked_for = self.worth >= ALWAYS_WORTH_IT
            share = allowed or (tested and not is_asked_for and tolerance.for_chance(self._study, rule))
            if not (share and rule.marks_rows):
                return rule, ""
            why = " These rows cannot rule out a rare exception, so a few only warn."
            return rule.replace(max_share=share, warn_tolerated=True), why
        if not rule.takes_tolerance:
            is_whole_broken = failing == tested or rule._check.is_of_all_rows
            return (rule.replace(severity=WARNING), " So it only warns.") if is_whole_broken else (rule, "")
        if (exact := failing / tested) > _MOST_TOLERATED:
            return rule.replace(severity=WARNING), " So it only warns."
        share = tolerance.for_exceptions(failing, tested) if rule.marks_rows else outwards(exact, 1, exact)
        if share <= allowed:
            return rule, ""
        # Wrong values are as wrong in the next batch. Other exceptions may be natural.
        warns = self._candidate.finds_dirt and rule.marks_rows
        why = " As many are tolerated, so remove max_share once they are mended."
        return rule.replace(max_share=share, warn_tolerated=warns), why

    def suggestion(self) -> Rule:
        study, rule = self._study, self.rule
        tested, broken = self._unseen.tested, self._unseen.broken
        starts, rows = study.history.spans.index, self._own.rows
        windows = np.flatnonzero(self._own.broken) if rows is None else study.history.parts.of_row[rows]
        reason, evidence = self._candidate.reason, self._candidate.evidence
        if len(windows) and not rule._check.is_of_all_rows:
            amount = study.counted(len(windows)) if rows is None else display.count(len(rows), "row")
            reason += f" It has exceptions, which may be errors: {amount}."
        reason += self._remark
        if self._own.breaks_untimed and rule.severity == ERROR:
            rule = rule.replace(severity=WARNING)
            reason += " The rows with no time break it, so it only warns."
        if self._is_habit and rule._per.window and rule.severity == ERROR:
            rule = rule.replace(max_share=_WINDOWS_OF_A_HABIT)
            reason += " Such windows recur, so a frame of many windows may have a few."
        rule, why = self._passing(rule)
        reason += why
        if tested.sum() > 1:
            unseen = " that it was not fitted to" if self._is_refitted else ""
            evidence += (
                f" It held in {int(np.sum(tested & ~broken)):,} of {study.counted(tested.sum())}{unseen}."
            )
        record = partial(_record, starts, tested, broken)
        exceptions = partial(_exceptions, starts, windows, rows)
        return as_suggestion(
            rule, Rationale(reason, evidence, record, exceptions, seen=self._candidate.evidence)
        )


def _record(starts: pd.Index, tested: np.ndarray, broken: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"start": starts, "held": pd.arrays.BooleanArray(~broken, ~tested)})


def _exceptions(starts: pd.Index, windows: np.ndarray, rows: np.ndarray | None) -> pd.DataFrame:
    listed = pd.array([None] * len(windows) if rows is None else rows, "Int64")
    return pd.DataFrame({"row": listed, "start": pd.Series(starts).reindex(windows).array})
