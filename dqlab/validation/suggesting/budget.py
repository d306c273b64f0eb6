"""Holding a whole suite to its budget of false alarms."""

import numpy as np

from dqlab.validation.suggesting.backtest import Backtest
from dqlab.validation.suggesting.training_history import TrainingHistory


def within_budget(study: TrainingHistory, trials: list[Backtest]) -> str:
    """Quietens the noisiest rules until few enough clean windows fail any. Says how many do."""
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
