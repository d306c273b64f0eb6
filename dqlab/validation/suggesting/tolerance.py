"""How many failing rows a suggestion tolerates: its own exceptions, and those that chance may hide."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings import names
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import presence
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory


@dataclass(frozen=True)
class _ToleranceTuning:
    # Of five rare rows in two equal samples, all fall in the second with a chance of 1 in 32.
    unseen_rows: int = 4
    # A table has some dozens of such counts, which share a budget of 2%.
    deviations: float = 3.3
    # From so many rows on, what held in all of them is taken to hold by design. With fewer, about one
    # published table in twenty has an odd row in as many again.
    rows_of_a_design: int = 1000
    # A few rows of a tiny table are too large a share to tolerate in every later one.
    most_by_chance: float = 0.1
    # Rare values come in bursts, so however many rows were seen, a share may grow by half and by a point.
    growth: float = 1.5
    least_room: float = 0.01
    # Up to the first share, a column is meant to have no such value. Beyond the second, it is a habit.
    nearly_never: float = 0.005
    rare: float = 0.15


_TUNING = _ToleranceTuning()


def has_history(study: TrainingHistory) -> bool:
    """Whether it is many times as large as a batch, so that what never came is unlikely in the next."""
    return study.are_batches and study.is_long


def tolerated_share(seen: int, rows: int) -> float:
    """The most that another sample as large is likely to have, of what this one had in `seen` rows.

    The difference of the two counts has a variance of twice their mean.

    >>> tolerated_share(0, 400), tolerated_share(50, 10_000)
    (0.01, 0.009)
    """
    return _rounded_up((seen + _TUNING.deviations * np.sqrt(2 * seen) + _TUNING.unseen_rows) / rows)


def for_exceptions(failing: int, tested: int) -> float:
    """Wrong values come in bursts, so their share may double. Many are given little more room."""
    exact = failing / tested
    return _rounded_up(min(max(tolerated_share(failing, tested), 2 * exact), exact + _TUNING.most_by_chance))


def _rounded_up(share: float) -> float:
    """To one digit below 1%, and to a tenth of a point or a whole one above."""
    return min(outwards(float(share), 1, share * 10 if share < 0.01 else share), 1)


def is_small(study: TrainingHistory) -> bool:
    """Whether it is one sample, of too few rows to rule out an odd one."""
    return study.state.schema.rows < _TUNING.rows_of_a_design and not study.are_batches


def odd_rows(rows: int) -> float | None:
    """The share that one row is of a small sample, and two of a larger one."""
    share = (1 if rows < _TUNING.rows_of_a_design else 2) / rows
    return _rounded_up(share) if share <= _TUNING.most_by_chance else None


def one_row(study: TrainingHistory) -> float | None:
    return odd_rows(study.state.schema.rows) if is_small(study) else None


def for_chance(study: TrainingHistory, rule: Rule) -> float | None:
    """For a rule of rows that has no exception, but may have held by chance."""
    check, rows = rule._check, study.state.schema.rows
    if has_history(study) or (few := tolerated_share(0, rows)) > _TUNING.most_by_chance:
        return None
    if rule.kind in ("not_null", "has_type"):
        return _for_gaps(study, rule.columns[0], few)
    if check.foreign_table:
        return None
    is_composite = len(check.unique_key) > 1 and not study.state.options.key
    return few if check.has_natural_exceptions else one_row(study) if is_composite else None


def _for_gaps(study: TrainingHistory, label: Hashable, few: float) -> float | None:
    """A source that leaves some columns blank does so in others too, or writes a word for it."""
    key = study.context.key(label)
    is_key = study.meaning(key).is_identifier or names.hint_of(key) == meanings.KEY
    if is_key or key == study.state.layout.time:
        return None
    return few if study.context.shared(("has gaps",), lambda: _has_gaps(study)) else one_row(study)


def _has_gaps(study: TrainingHistory) -> bool:
    return any(study.overall(key).present[0] < study.state.schema.rows for key in study.keys)


def _rare_share(
    study: TrainingHistory, key: ColumnKey, seen: int, rows: int, reason: str, **metric: object
) -> Iterator[RuleCandidate]:
    """A band on the share of the rows that have some rare value, where the batches are unknown."""
    least = _rounded_up(_TUNING.growth * seen / rows + _TUNING.least_room)
    if seen <= _TUNING.rare * rows and (high := max(tolerated_share(seen, rows), least)) < 0.5:
        rule = study.rule("metric", columns=key, high=high, per=study.per_sample, **metric)
        yield RuleCandidate(rule, reason, f"Seen in {seen:,} of {display.count(rows, 'row')}.", worth=5)


def zeros(study: TrainingHistory, key: ColumnKey, seen: int, rows: int) -> Iterator[RuleCandidate]:
    if not study.are_batches:
        reason = "Zeros are rare, so many would be a default that was filled in for missing values."
        yield from _rare_share(study, key, seen, rows, reason, metric="share", arguments={"value": 0})


def missing_values(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    rows = study.state.schema.rows
    missing = rows - int(study.overall(key).present[0])
    if study.meaning(key).name == meanings.TICK_BOX:
        return  # A blank is an answer.
    if study.are_batches or not 0 < missing <= _TUNING.rare * rows:
        yield from presence.suggestions(study, key)
        return
    if missing <= _TUNING.nearly_never * rows:
        rule = study.rule("not_null", column=key, severity=WARNING)
        evidence = f"{missing:,} of {display.count(rows, 'row')} lack it."
        yield RuleCandidate(rule, "It was nearly never missing.", evidence, worth=2)
    reason = "A few values are missing, but far more would mean that a source broke."
    yield from _rare_share(study, key, missing, rows, reason, metric="missing_rate")
