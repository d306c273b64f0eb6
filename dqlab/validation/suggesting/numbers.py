"""Suggestions for a column of numbers or durations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.baselines import limits
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands, sets
from dqlab.validation.suggesting.training_history import MOST_CODES, RuleCandidate, TrainingHistory

_LEAST_MARGIN = 0.25
_WINDOWS_TO_SETTLE, _CREEPS = 30, 0.3
_TRENDS = 0.8
_ROWS_PER_CODE = 20


class Sound:
    """A column's values in each window, less those that the findings call wrong."""

    def __init__(self, study: TrainingHistory, key: ColumnKey) -> None:
        lane = study.by_window(key).ordered
        counts, self.family = counts_of(lane), lane.family
        values, is_wrong = counts.values, np.zeros(len(counts.values), dtype=bool)
        for found in study.findings(key):
            is_wrong |= found.marks(values)
        owners = ragged.owners(counts.bounds)
        self.has_dirt = bool(is_wrong.any())
        self.is_clean = np.bincount(owners[is_wrong], minlength=len(lane.count))[:-1] == 0
        self.values, self.rows, self.owners = (
            values[~is_wrong].astype(float),
            counts.counts[~is_wrong],
            owners[~is_wrong],
        )
        sums, sizes = (
            np.bincount(self.owners, w, len(lane.count))[:-1] for w in (self.values * self.rows, self.rows)
        )
        self.means = sums / np.where(sizes > 0, sizes, np.nan)

        # Each window's values are in order, so only the few at its ends can be among the outermost.
        bounds = np.searchsorted(self.owners, np.arange(len(lane.count) + 1))
        sizes = np.minimum(ragged.sizes_of(bounds), limits.TAIL_ROWS)
        self._ends = {}
        for side, starts in ((-1, bounds[:-1]), (1, bounds[1:] - sizes)):
            ends = ragged.ranges(starts, sizes)
            self._ends[side] = ends[np.argsort(-side * self.values[ends], kind="stable")]

    def outermost(self, cells: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The values of some windows from one end inwards, and their rows."""
        chosen = self._ends[side][cells[self.owners[self._ends[side]]]]
        return self.values[chosen], self.rows[chosen]


def suggestions(study: TrainingHistory, key: ColumnKey, meaning: Meaning) -> Iterator[RuleCandidate]:
    if meaning.is_calendar and meaning.detail:
        rule = study.rule("between", column=key, low=meaning.low, high=meaning.high)
        reason = f"It is a part of the date or time ({meaning.detail}), so its bounds are the calendar's."
        yield RuleCandidate(rule, reason, f"Seen: {_seen(study, key)}.", worth=5, finds_dirt=True)
    # Unlike the date, the time of day has a distribution in each window.
    is_of_the_day = meaning.detail in ("hour", "minute") and np.median(distinct_in(study.in_windows(key))) > 5
    if meaning.is_calendar and not is_of_the_day:
        return
    sound = Sound(study, key)
    if not len(sound.values):
        return
    if study.holds_ids(key):
        yield from _of_an_id(study, key, sound)
        return
    if distinct_in(study.overall(key))[0] == 1:
        yield from sets.constant(study, key)
        return
    is_code = (
        meaning.is_whole
        and not (meaning.is_calendar or meaning.name == meanings.COUNT)
        and _has_few_values(study, key)
    )
    listed = [c for c in sets.closed(study, key) if c.rule.severity != WARNING] if is_code else []
    yield from listed
    is_positive = _stays_positive(study, sound)
    if not listed and not meaning.is_calendar:
        yield from _range(study, key, meaning, sound, is_positive)
    if sound.family == kinds.NUMBER and abs(_trend(study, sound)) < _TRENDS:
        steady = list(bands.distribution(study, key, sound.is_clean))
        level = (
            [] if listed and steady else bands.level(study, key, sound.is_clean, 0 if is_positive else None)
        )
        if _may_move(study, sound):
            yield from (
                one.as_warning("The history is too short to know how far its level moves") for one in level
            )
        else:
            yield from [*level, *steady]
            if steady:
                return
    yield from bands.variety(study, key)


def _may_move(study: TrainingHistory, sound: Sound) -> bool:
    """Batches differ by more than sampling error, and a level that creeps takes weeks to show its reach."""
    means = sound.means[study.usable & ~np.isnan(sound.means)]
    creeps = len(means) < _WINDOWS_TO_SETTLE and limits.persistence(means) >= _CREEPS
    return (study.are_batches or study.grid.by_time) and (creeps or not study.is_long)


def _ceiling(highest: float, lowest: float) -> float:
    """Shares and percentages that come up to their natural limit."""
    return next((limit for limit in (1, 100) if lowest >= 0 and 0.995 * limit <= highest <= limit), np.inf)


def _has_few_values(study: TrainingHistory, key: ColumnKey) -> bool:
    overall = study.overall(key)
    return bool(distinct_in(overall)[0] <= min(MOST_CODES, overall.present[0] / _ROWS_PER_CODE))


def _seen(study: TrainingHistory, key: ColumnKey) -> str:
    lane = study.overall(key).ordered
    assert lane.tally is not None
    return " to ".join(
        display.cell(kinds.decode(lane.family, end[0])) for end in (lane.tally.low, lane.tally.high)
    )


def _of_an_id(study: TrainingHistory, key: ColumnKey, sound: Sound) -> Iterator[RuleCandidate]:
    means = sound.means[~np.isnan(sound.means)]
    if (
        sound.values.min() >= 0
        and (len(means) < 2 or means[-1] >= means[0] / 2)
        and _trend(study, sound) > -_TRENDS
    ):
        reason = "It is an id, or it only ever rises, so its one bound is that it is not negative."
        rule = study.rule("between", column=key, low=0)
        yield RuleCandidate(rule, reason, f"Seen: {_seen(study, key)}.", worth=2, finds_dirt=sound.has_dirt)
    yield from bands.variety(study, key)


def _trend(study: TrainingHistory, sound: Sound) -> float:
    """The rank correlation of the windows' means with time, if there are enough of them to tell."""
    means = sound.means[study.usable & ~np.isnan(sound.means)]
    if len(means) < 8 or not np.ptp(means):
        return 0.0
    return float(np.corrcoef(pd.Series(means).rank(), np.arange(len(means)))[0, 1])


def _stays_positive(study: TrainingHistory, sound: Sound) -> bool:
    """A count, a price or rain does. A temperature that has not met a winter only seems to."""
    chosen = study.cells(study.trusted)[sound.owners]
    values, rows = sound.values[chosen], sound.rows[chosen]
    if not len(values) or values.min() < 0:
        return False
    mean, span = np.average(values, weights=rows), np.ptp(values)
    rests_at_zero = rows[values == 0].sum() >= max(0.02 * rows.sum(), 3) and _rows_near_zero(values, rows)
    is_skewed = values.max() - mean > 3 * (mean - values.min())
    is_settled = (study.is_long or not study.grid.by_time) and limits.wander(
        sound.means[study.usable]
    ) < span / 4
    is_count = span > 200 and not np.any(values % 1)
    return bool(rests_at_zero or is_skewed or is_count or is_settled or sound.family == kinds.DURATION)


def _rows_near_zero(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether zero is at least as common as the next value, as it is at a real limit."""
    above = values[values > 0]
    return not len(above) or bool(rows[values == 0].sum() >= rows[values == above.min()].sum() / 2)


def _range(
    study: TrainingHistory, key: ColumnKey, meaning: Meaning, sound: Sound, is_positive: bool
) -> Iterator[RuleCandidate]:
    middle = (
        float(np.nanmedian(sound.means))
        if not np.isnan(sound.means).all()
        else float(np.median(sound.values))
    )
    trend = _trend(study, sound)
    # Zeros, such as dry hours, say nothing about how far the other values reach.
    telling = sound.rows * (sound.values != 0)

    def decoded(value: float) -> float | pd.Timedelta:
        return value if sound.family == kinds.NUMBER else pd.Timedelta(value).round("ms")

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        sides = [sound.outermost(study.cells(seen), side) for side in (-1, 1)]
        if not len(sides[0][0]):
            return None
        span = sides[1][0][0] - sides[0][0][0]
        windows = max(int((seen & study.usable).sum()), 1)
        total = max(int(telling @ study.cells(seen)[sound.owners]), 1)
        margin = _LEAST_MARGIN * (span or abs(middle) or 1) + limits.wander(sound.means[seen & study.usable])
        # Few rows, or a short time, have not shown the whole range.
        margin += span * (10 / total + (study.grid.by_time and not study.is_long))
        ends: list[float] = []
        for side, (values, rows) in zip((-1, 1), sides, strict=True):
            reach = limits.farthest(side * (values - middle), rows, total, windows, study.chance)
            beyond = max(reach - side * (values[0] - middle), margin)
            beyond += 2 * span * (side * trend >= _TRENDS)
            end = values[0] + side * beyond * slack
            ends.append(outwards(end, side, max(abs(end - middle), 10 * meaning.is_whole)))
        ceiling = _ceiling(sides[1][0][0], sides[0][0][0])
        if is_positive or ceiling < np.inf:
            ends = [max(ends[0], 0), min(ends[1], ceiling)]
        if not np.isfinite(np.array(ends, dtype=float)).all():
            return None
        return study.rule("between", column=key, low=decoded(ends[0]), high=decoded(ends[1]))

    if rule := fit(study.trusted, 1):
        low, high = (sound.outermost(study.cells(study.trusted), side)[0][0] for side in (-1, 1))
        evidence = f"Seen: {display.cell(decoded(low))} to {display.cell(decoded(high))}"
        evidence += ", without the values that the findings call wrong." if sound.has_dirt else "."
        reason = "The bounds leave room for rarer values than were seen, but not for a wrong unit."
        yield RuleCandidate(rule, reason, evidence, fit, 5, sound.has_dirt)
