"""Suggestions for data that a model is trained on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.anomalies import signal
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings.sample import distinct_in
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.checks.keys import minority
from dqlab.validation.checks.leakage import MOST_CLASSES, strengths
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands, sets
from dqlab.validation.suggesting.backtest import ALWAYS_WORTH_IT
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_LEAK = 0.9
_ROOM, _MOST_WATCHED, _IMBALANCED = 0.04, 4, 0.1
_MOST_REPEATS = 0.5


def suggestions(
    study: TrainingHistory, target: ColumnKey, known: dict[ColumnKey, Meaning]
) -> Iterator[RuleCandidate]:
    overall = study.overall(target)
    rows = int(overall.rows[0])
    evidence = f"{rows - int(overall.present[0]):,} of {display.count(rows, 'row')} lack it."
    yield RuleCandidate(
        study.rule("not_null", column=target),
        "A row with no label cannot be trained on.",
        evidence,
        worth=ALWAYS_WORTH_IT,
    )
    if target in known:
        yield from _balance(study, target, known[target])
    if target in known and study.context.source is not None:
        leaks = strengths(study.context, target, np.arange(study.state.schema.rows), [])
        yield from _leakage(study, target, leaks)
        yield from _conflicts(
            study, target, {key: meaning for key, meaning in known.items() if leaks.get(key, 0) <= _LEAK}
        )


def _balance(study: TrainingHistory, target: ColumnKey, meaning: Meaning) -> Iterator[RuleCandidate]:
    table = sets.tallied(study, target)
    if (
        table is None
        or not 1 < table.shape[1] <= MOST_CLASSES
        or not (study.holds_labels(target) or meaning.is_whole)
    ):
        return
    totals = table.sum().sort_values(kind="stable")
    shares = display.listing(
        [f"{display.quoted(v)} {display.percent(n / totals.sum())}" for v, n in totals.items()], 6
    )
    is_skewed = totals.iloc[0] < _IMBALANCED * totals.iloc[-1]
    reason = "A change in the balance of the classes changes what a model learns."
    if is_skewed:
        reason += " They are imbalanced, so accuracy will flatter."
    for value in totals.index[: min(len(totals) - 1, _MOST_WATCHED)]:
        if sets.has_padding([value]):
            continue
        hits = table.iloc[:-1, table.columns.get_loc(value)].to_numpy()
        rates = signal.of_rate("share", (target,), hits, table.sum(axis=1).to_numpy()[:-1])

        def fit(
            seen: np.ndarray, slack: float, rates: signal.Signal = rates, value: object = value
        ) -> Rule | None:
            if (ends := bands.limits_of(study, rates, _ROOM, seen, slack)) is None:
                return None
            low, high = (
                outwards(end, side, ends[1] - ends[0]) for end, side in zip(ends, (-1, 1), strict=True)
            )
            options = {"arguments": {"value": value}, "per": study.per}
            return study.rule("metric", metric="share", columns=target, low=low, high=min(high, 1), **options)

        yield from bands.fitted(study, fit, reason, f"The classes: {shares}.".__str__, ALWAYS_WORTH_IT)


def _leakage(
    study: TrainingHistory, target: ColumnKey, found: dict[ColumnKey, float]
) -> Iterator[RuleCandidate]:
    if not found:
        return
    ranked = sorted(found, key=lambda key: -found[key])
    leaks = [key for key in ranked if found[key] > _LEAK]
    listed = display.listing(
        [f"{key} explains {display.percent(found[key])}" for key in leaks or ranked[:1]], 6
    )
    reason = "A column that gives the target away is leakage: it is unlikely to be known when predicting."
    reason += f" Drop {display.listing(list(map(str, leaks)), 6)}, or list it under ignore." if leaks else ""
    # A column that is close to the limit now would cross it by chance.
    most = _LEAK if leaks else max(_LEAK, round((1 + found[ranked[0]]) / 2, 2))
    rule = study.rule("no_leakage", target=target, max_strength=most, severity=WARNING if leaks else None)
    yield RuleCandidate(rule, reason, f"On rows not fitted to, {listed} of {target}.", worth=ALWAYS_WORTH_IT)


def _conflicts(
    study: TrainingHistory, target: ColumnKey, known: dict[ColumnKey, Meaning]
) -> Iterator[RuleCandidate]:
    """Ids and times are no features: they would make every row distinct."""
    rows = study.state.schema.rows
    features = [
        key
        for key in known
        if key != target
        and not (study.stored_kind(key) == kinds.TIMESTAMP or study.holds_ids(key))
        and not (study.holds_labels(key) and distinct_in(study.overall(key))[0] > 0.9 * rows > 20)
    ]
    if not features:
        return
    (causes, complete), (labels, is_labelled) = (
        joint_hashes(study.context, features),
        joint_hashes(study.context, [target]),
    )
    causes, labels = causes[complete & is_labelled], labels[complete & is_labelled]
    repeats = len(causes) - len(pd.unique(causes))
    conflicts = int(minority(causes, labels).sum()) if len(causes) else 0
    if len(causes) and (repeats <= _MOST_REPEATS * len(causes) or conflicts <= 0.05 * repeats):
        rule = study.rule("determines", columns=features, dependent=target)
        reason = (
            "Duplicates with conflicting labels teach a model nothing, and one of the labels may be wrong."
        )
        evidence = (
            f"{display.count(repeats, 'row')} repeat another's features, {conflicts:,} with another label."
        )
        yield RuleCandidate(rule, reason, evidence, worth=ALWAYS_WORTH_IT)
