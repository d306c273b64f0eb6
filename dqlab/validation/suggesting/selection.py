"""Which candidates are worth offering, and how a whole suite is held to its budget of false alarms."""

from collections import defaultdict

import numpy as np

from dqlab.validation.rule import ERROR
from dqlab.validation.suggesting.backtest import Backtest
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_MOST_PER_COLUMN = 5
# From this worth on, a candidate is offered even if another implies it.
_ALWAYS_WORTH_IT = 10


def pruned(study: TrainingHistory, candidates: list[RuleCandidate]) -> list[RuleCandidate]:
    """Without those that others imply, and without the least useful beyond five a column."""
    first = {candidate.rule.id: candidate for candidate in reversed(candidates)}
    candidates = [candidate for candidate in candidates if first[candidate.rule.id] is candidate]
    strict = defaultdict(list)
    for rule in (candidate.rule for candidate in candidates if candidate.rule.severity == ERROR):
        for label in rule.columns:
            strict[label].append(rule._check)

    def is_implied(candidate: RuleCandidate) -> bool:
        others = (other for label in candidate.rule.columns[:1] for other in strict[label])
        return candidate.worth < _ALWAYS_WORTH_IT and any(map(candidate.rule._check.is_implied_by, others))

    candidates = [candidate for candidate in candidates if not is_implied(candidate)]
    ranked = sorted(candidates, key=lambda candidate: -candidate.worth)
    kept = set(map(id, ranked[: _MOST_PER_COLUMN * len(study.state.schema.keys)]))
    return [candidate for candidate in candidates if id(candidate) in kept]


def within_budget(study: TrainingHistory, trials: list[Backtest]) -> str:
    """Relaxes the noisiest rules until few enough clean windows fail any. Says how many do."""
    faulty = np.any([trial.faulty for trial in trials], axis=0) & study.usable & study.is_long
    clean = study.usable & ~faulty
    # Half a standard deviation above its expectation, a count is no evidence against the budget.
    expected = study.false_alarms * clean.sum()
    while True:
        alarms = np.array([trial.alarms & clean for trial in trials])
        if (failing := int(alarms.any(axis=0).sum())) <= expected + np.sqrt(expected) / 2:
            break
        # A window that only one rule breaks is that rule's alone to answer for.
        blame = (alarms / np.maximum(alarms.sum(axis=0), 1) ** 2).sum(axis=1)
        trials[int(np.argmax(blame))].relax_bounds()
    if not study.is_long:
        return "The history is too short to measure false alarms, so the bounds rest on sampling error."
    verdict = f"Of {study.counted(clean.sum())}, {failing:,} would have failed a rule fitted without them."
    return f"{verdict} Left out as faulty: {study.counted(faulty.sum())}." if faulty.any() else verdict
