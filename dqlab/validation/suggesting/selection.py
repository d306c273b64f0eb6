"""Which candidates are worth offering, and how a whole suite is held to its budget of false alarms."""

from collections import defaultdict

import numpy as np

from dqlab.validation.rule import ERROR, Rule
from dqlab.validation.suggesting.backtest import ALWAYS_WORTH_IT, Backtest
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_MOST_PER_COLUMN = 5


def pruned(study: TrainingHistory, candidates: list[RuleCandidate]) -> list[RuleCandidate]:
    """The first of each subject, without the least useful beyond five a column. Those of the table stay."""
    first = {candidate.rule.id: candidate for candidate in reversed(candidates)}
    candidates = [candidate for candidate in candidates if first[candidate.rule.id] is candidate]
    of_columns = [candidate for candidate in candidates if candidate.rule.columns]
    ranked = sorted(of_columns, key=lambda candidate: -candidate.worth)
    kept = set(map(id, ranked[: _MOST_PER_COLUMN * len(study.state.schema.keys)]))
    return [candidate for candidate in candidates if id(candidate) in kept or not candidate.rule.columns]


def offered(trials: list[Backtest]) -> list[Rule]:
    """The constraints and then the bands, without those that another implies which is still an error."""
    rules = [trial.suggestion() for trial in trials]
    strict = defaultdict(list)
    for rule in (rule for rule in rules if rule.severity == ERROR):
        for label in rule.columns:
            strict[label].append(rule._check)

    def is_implied(rule: Rule) -> bool:
        return any(rule._check.is_implied_by(other) for label in rule.columns[:1] for other in strict[label])

    pairs = zip(rules, trials, strict=True)
    kept = [rule for rule, trial in pairs if trial.worth >= ALWAYS_WORTH_IT or not is_implied(rule)]
    return sorted(kept, key=lambda rule: rule.is_band)


def within_budget(study: TrainingHistory, trials: list[Backtest]) -> str:
    """Relaxes the noisiest rules until few enough clean windows fail any. Says how many do."""
    faulty = np.any([trial.faulty for trial in trials], axis=0) & study.usable & study.is_long
    clean = study.usable & ~faulty
    # Half a standard deviation above its expectation, a count is no evidence against the budget.
    expected = study.false_alarms * clean.sum()
    alarms = np.array([trial.alarms & clean for trial in trials])
    noisy = np.flatnonzero(alarms.any(axis=1))
    alarms = alarms[noisy]
    while (failing := int(alarms.any(axis=0).sum())) > expected + np.sqrt(expected) / 2:
        # A window that only one rule breaks is that rule's alone to answer for.
        blame = (alarms / np.maximum(alarms.sum(axis=0), 1) ** 2).sum(axis=1)
        trial = trials[noisy[worst := int(np.argmax(blame))]]
        trial.relax_bounds()
        alarms[worst] = trial.alarms & clean
    if not study.is_long:
        return "The history is too short to measure false alarms, so the bounds rest on sampling error."
    verdict = f"Of {study.counted(clean.sum())}, {failing:,} would have failed a rule fitted without them."
    return f"{verdict} Left out as faulty: {study.counted(faulty.sum())}." if faulty.any() else verdict
