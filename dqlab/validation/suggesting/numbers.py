"""Suggestions for a column of numbers or durations, by what it means."""

from collections.abc import Iterator

import numpy as np

from dqlab.baselines import limits
from dqlab.common import display
from dqlab.meanings.sample import distinct_in
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.rule import WARNING
from dqlab.validation.suggesting import bands, sets, tolerance
from dqlab.validation.suggesting.ranges import Range
from dqlab.validation.suggesting.sound_values import TRENDS, SoundValues
from dqlab.validation.suggesting.training_history import MOST_CODES, RuleCandidate, TrainingHistory

_WINDOWS_TO_SETTLE, _CREEPS = 30, 0.3
_ROWS_PER_CODE = 20


def suggestions(study: TrainingHistory, key: ColumnKey, meaning: Meaning) -> Iterator[RuleCandidate]:
    if meaning.is_calendar and meaning.detail:
        rule = study.rule("between", column=key, low=meaning.low, high=meaning.high)
        reason = f"It is a part of the date or time ({meaning.detail}), so its bounds are the calendar's."
        yield RuleCandidate(rule, reason, f"Seen: {_seen(study, key)}.", worth=5, finds_dirt=True)
    # Unlike the date, the time of day has a distribution in each window.
    if meaning.is_calendar and (
        meaning.detail not in ("hour", "minute") or np.median(distinct_in(study.by_window(key))[:-1]) <= 5
    ):
        return
    sound = SoundValues(study, key)
    if not sound.has_values(study.cells(study.trusted)):
        return
    if study.holds_ids(key):
        yield from _of_an_id(study, key, sound)
        return
    if meaning.name == meanings.FLAG:
        rule = study.rule("one_of", column=key, values=[0, 1])
        listed = [RuleCandidate(rule, "It is a flag.", f"Seen: {_seen(study, key)}.", None, 5, True)]
    elif distinct_in(study.overall(key))[0] == 1:
        yield from sets.constant(study, key)
        return
    else:
        listed = _codes(study, key, meaning)
    yield from listed
    span = Range(study, key, sound)
    if not listed and not meaning.is_calendar:
        yield from span.candidates()
    floor = 0 if span.floor == 0 else None
    if study.are_batches:
        yield from _bands(study, key, sound, floor, is_listed=bool(listed))
    elif study.is_a_sample and sound.family == kinds.NUMBER and meaning.name != meanings.CODE:
        yield from bands.distribution(study, key)


def _codes(study: TrainingHistory, key: ColumnKey, meaning: Meaning) -> list[RuleCandidate]:
    """A list of a few whole numbers, if it is sure. Else a range says more."""
    overall = study.overall(key)
    is_few = distinct_in(overall)[0] <= min(MOST_CODES, overall.present[0] / _ROWS_PER_CODE)
    if not (meaning.is_whole and is_few) or meaning.is_calendar or meaning.name == meanings.COUNT:
        return []
    return [c for c in sets.closed(study, key) if c.rule.severity != WARNING and not c.rule.has_tolerance]


def _bands(
    study: TrainingHistory, key: ColumnKey, sound: SoundValues, floor: float | None, *, is_listed: bool
) -> Iterator[RuleCandidate]:
    if sound.family == kinds.NUMBER and abs(sound.trend) < TRENDS:
        steady = [] if _may_move(study, sound) else list(bands.distribution(study, key, sound.is_clean))
        if not (is_listed and steady) and study.meaning(key).name != meanings.CODE:
            yield from _level(study, key, sound, floor)
        if steady:
            yield from steady
            return
    yield from bands.variety(study, key)


def _level(
    study: TrainingHistory, key: ColumnKey, sound: SoundValues, floor: float | None
) -> Iterator[RuleCandidate]:
    why = "The history is too short to know how far its level moves"
    for one in bands.level(study, key, sound.is_clean, floor):
        yield one.as_warning(why) if _may_move(study, sound) else one


def _may_move(study: TrainingHistory, sound: SoundValues) -> bool:
    """Batches differ by more than sampling error, and a level that creeps takes weeks to show its reach."""
    means = sound.means[study.usable & ~np.isnan(sound.means)]
    creeps = len(means) < _WINDOWS_TO_SETTLE and limits.persistence(means) >= _CREEPS
    return (study.are_batches or study.grid.by_time) and (creeps or not study.is_long)


def _seen(study: TrainingHistory, key: ColumnKey) -> str:
    lane = study.overall(key).ordered
    assert lane.tally is not None
    return " to ".join(
        display.cell(kinds.decode(lane.family, end[0])) for end in (lane.tally.low, lane.tally.high)
    )


def _of_an_id(study: TrainingHistory, key: ColumnKey, sound: SoundValues) -> Iterator[RuleCandidate]:
    means = sound.means[~np.isnan(sound.means)]
    counts_down = study.are_batches and len(means) > 1 and means[-1] < means[0] / 2
    overall = study.overall(key)
    # Among ids that each have many rows, an id of 0 would have turned up.
    starts_at_one = sound.values.min() == 1 and overall.present[0] >= _ROWS_PER_CODE * distinct_in(overall)[0]
    if sound.values.min() >= 0 and not counts_down and sound.trend > -TRENDS:
        sign = "above 0" if starts_at_one else "not negative"
        reason = f"It is an id, or it only ever rises, so its one bound is that it is {sign}."
        rule = study.rule("between", column=key, low=int(starts_at_one))
        yield RuleCandidate(rule, reason, f"Seen: {_seen(study, key)}.", worth=2, finds_dirt=sound.has_dirt)
    if study.are_batches:
        yield from bands.variety(study, key)
    if not (study.meaning(key).is_unique or starts_at_one):
        yield from tolerance.zeros(
            study, key, sound.zeros(study.cells(study.trusted)), int(overall.present[0])
        )
