"""Suggestions on missing values: none, a usual rate, or only where another column lacks one."""

from collections.abc import Iterator
from dataclasses import dataclass
from keyword import iskeyword

import numpy as np

from dqlab.anomalies import signal
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory


@dataclass(frozen=True)
class _PresenceTuning:
    # The least room beyond the statistical limit, as an angle. A rate that may be higher guards nothing.
    room_of_rates: float = 0.05
    loosest: float = 0.9
    # Up to this share of missing values, a column is meant to have none.
    nearly_never: float = 0.005
    # With fewer gaps, or fewer batches that have one, one outage could explain that two columns share them.
    fewest_gaps: int = 30
    fewest_windows: int = 20


_TUNING = _PresenceTuning()
# Bytes of the masks that are compared first, which rules out nearly every other column.
_PROBED = 32


def suggestions(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    overall, windows = study.overall(key), study.by_window(key)
    rows, missing = int(overall.rows[0]), int(overall.rows[0] - overall.present[0])
    lacking = (windows.rows - windows.present)[:-1]
    if not missing:
        evidence = f"None of {display.count(rows, 'row')} lacks it."
        yield RuleCandidate(study.rule("not_null", column=key), "It was never missing.", evidence, worth=5)
        return
    reason = "Some values are missing as a matter of course, but far more would mean that a source broke."
    # Gaps that come with a missing time are in no window.
    is_rare = np.mean(lacking[study.usable] > 0) <= study.false_alarms / 2
    is_rare &= missing - lacking.sum() <= _TUNING.nearly_never * rows
    if is_rare or missing <= _TUNING.nearly_never * rows:
        rule = study.rule("not_null", column=key, severity=None if is_rare else WARNING)
        evidence = f"{missing:,} of {display.count(rows, 'row')} lack it."
        yield RuleCandidate(rule, "It was nearly never missing.", evidence, worth=5 if is_rare else 1)
    if is_rare:
        return
    yield from _only_with_another(study, key)
    if not lacking.any():
        high = outwards(rate := 2 * missing / rows + _TUNING.room_of_rates, 1, rate)
        if high <= _TUNING.loosest:
            rule = study.rule("metric", metric="missing_rate", columns=key, high=high)
            evidence = f"{missing:,} of {display.count(rows, 'row')} lack it, all of them rows with no time."
            yield RuleCandidate(rule, reason, evidence, worth=5)
        return
    rates = signal.of_rate("missing_rate", (key,), lacking, study.rows)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        ends = bands.limits_of(study, rates, _TUNING.room_of_rates, seen, slack)
        if ends is None or (high := outwards(ends[1], 1, ends[1])) > _TUNING.loosest:
            return None
        return study.rule("metric", metric="missing_rate", columns=key, high=high, per=study.per)

    if band := fit(study.trusted, 1):
        # A fold's bound may be beyond the loosest if this one is near it.
        is_tight = band.parameters["high"] <= _TUNING.loosest * 2 / 3
        holds = bands.within_least_limits(study, rates, _TUNING.room_of_rates, rates.scaled)
        evidence = f"Missing: {bands.seen_range(study, rates.observed, display.percent)}"
        yield RuleCandidate(band, reason, evidence, fit, 5, surely_holds=holds if is_tight else None)


def _only_with_another(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    """A missing rate that swings hides a few lost values. This rule does not."""
    windows = study.by_window(key)
    lacking = (windows.rows - windows.present)[:-1]
    if not study.are_batches or study.context.source is None:
        return
    if lacking.sum() < _TUNING.fewest_gaps or np.count_nonzero(lacking) < _TUNING.fewest_windows:
        return
    keys, masks = study.context.shared("gap masks", lambda: _masks(study))
    own = np.packbits(~study.context.table.column(key).present())
    probed = np.flatnonzero(own)[:_PROBED]
    for at in np.flatnonzero(~(own[probed] & ~masks[:, probed]).any(axis=1)):
        if (other := keys[at]) != key and not (own & ~masks[at]).any():
            name = str(other.label)
            name = name if name.isidentifier() and not iskeyword(name) else f"`{name}`"
            rule = study.rule("not_null", column=key, where=f"{name} is not None")
            rows = study.state.schema.rows - int(study.overall(key).present[0])
            evidence = f"All {display.count(rows, 'row')} that lack it also lack {other}."
            yield RuleCandidate(rule, f"It was only missing where {other} was.", evidence, worth=4)
            return


def _masks(study: TrainingHistory) -> tuple[list[ColumnKey], np.ndarray]:
    """The columns that have gaps in under half of the rows and can be named in a condition, fewest first."""
    rows = study.state.schema.rows
    gaps = {key: rows - int(study.overall(key).present[0]) for key in study.keys}
    keys = [
        key
        for key in sorted(gaps, key=gaps.__getitem__)
        if _TUNING.fewest_gaps <= gaps[key] < rows / 2 and not key.occurrence and isinstance(key.label, str)
        if key.label and key.label.isprintable() and "`" not in key.label
    ]
    masks = [np.packbits(~study.context.table.column(key).present()) for key in keys]
    return keys, np.array(masks, dtype=np.uint8).reshape(len(keys), -(-rows // 8))
