"""The range of a column of numbers or durations: what its meaning allows, and its values make likely."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.baselines.tails import TailFit
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings import names
from dqlab.summaries.counts import quantile_places
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.validation.rule import Rule
from dqlab.validation.suggesting import tolerance
from dqlab.validation.suggesting.sound_values import TAIL_ROWS, TRENDS, SoundValues
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory


@dataclass(frozen=True)
class _RangeTuning:
    # A bound lies so many times as far from the middle as the outermost value: at least the first after one
    # batch, and at most the second, beyond which nobody would sign it.
    least_reach: float = 2
    most_reach: float = 4
    # The least room beyond the outermost value, as a share of the span.
    least_margin: float = 0.25
    # One sample has not shown its tails, and one row beyond a bound fails. So it gets so many times the room,
    # up to as many times the outermost value, and more if it is small.
    room_of_a_sample: float = 2
    room_of_few: float = 4
    # A tail that passes the farthest bound with this chance in a batch has no bound, but one on a quantile.
    unbounded: float = 0.05
    quantile: float = 0.98
    rows_of_a_quantile: int = 3
    # So many rows within this share of 1 or 100 show a limit there. One value may come near it by chance.
    rows_at_a_limit: int = 5
    near_a_limit: float = 0.02
    # Values come up to 0 if the least is under this share of the median.
    near_zero: float = 0.2
    # Where a range lets a row off with a warning, none may be so many times its upper end.
    never: int = 2
    # Zeros up to this share are errors in a weight or a price.
    stray_zeros: float = 0.001
    # A numbering uses this share of the numbers up to its highest, and has this share of rows near the top.
    dense: float = 0.6
    top_quarter: float = 0.12
    # With fewer distinct values, 0 is one of a few levels, and no default that was filled in.
    fewest_distinct: int = 12


_TUNING = _RangeTuning()


class Range:
    """`floor` and `ceiling` are the limits that hold whatever values were seen."""

    def __init__(self, study: TrainingHistory, key: ColumnKey, sound: SoundValues) -> None:
        self._study, self._key, self._sound, self._meaning = study, key, sound, study.meaning(key)
        self._values, self._rows = sound.pooled(study.cells(study.trusted))
        self._total = int(self._rows.sum())
        self._middle = self._quantile(0.5)
        self._zeros = sound.zeros(study.cells(study.trusted))
        self.floor, self.ceiling = self._floor(), self._ceiling()
        self._excludes_zero = self.floor == 0 and self._is_zero_wrong()

    @property
    def _is_known(self) -> bool:
        """Whether it has limits that the name or the user vouches for, and not only the values."""
        meaning = self._meaning
        is_named = names.hint_of(self._key) in (*meanings.QUANTITIES, "percent", "latitude", "longitude")
        return (is_named or meaning.is_given) and meaning.low is not None

    def _quantile(self, q: float) -> float:
        return float(self._values[quantile_places(self._rows, q)])

    def _floor(self) -> float:
        if self._meaning.low is not None and self._is_known:
            return self._meaning.low
        if 0 in self._sound.expected_limits("low"):
            return 0
        may_be_negative = names.hint_of(self._key) == names.DIFFERENCE or self._values[0] < 0
        has_no_sign = self._meaning.low == 0 and not self._study.grid.by_time
        return 0 if not may_be_negative and (has_no_sign or self._stays_positive()) else -np.inf

    def _stays_positive(self) -> bool:
        """A count, a price or rain does. A temperature that has not met a winter only seems to."""
        study, values, rows = self._study, self._values, self._rows
        mean, span = np.average(values, weights=rows), np.ptp(values)
        # At a real limit, zero is about as common as the next value.
        rests_at_zero = self._zeros >= max(0.02 * rows.sum(), 3, rows[1:2].sum() / 2)
        is_skewed = values[-1] - mean > 3 * (mean - values[0])
        is_settled = (study.is_long or not study.grid.by_time) and self._sound.wander(study.usable) < span / 4
        is_count = span > 200 and not np.any(values % 1)
        return bool(rests_at_zero or is_skewed or is_count or is_settled or self._is_duration)

    @property
    def _is_duration(self) -> bool:
        return self._sound.family == kinds.DURATION

    def _ceiling(self) -> float:
        """That of its meaning, or that of a share or a percentage whose values come up to it."""
        if self._meaning.high is not None and self._is_known:
            return self._meaning.high
        for limit in (1, 100) if self._values[0] >= 0 else ():
            near = self._rows[self._values >= (1 - _TUNING.near_a_limit) * limit].sum()
            if self._values[-1] <= limit and near >= _TUNING.rows_at_a_limit:
                return limit
        return np.inf

    def _is_zero_wrong(self) -> bool:
        if self._sound.calls_wrong(0):
            return True
        if self._meaning.name != meanings.AMOUNT:
            return False
        if names.hints_at_a_size(self._key):
            return self._zeros <= _TUNING.stray_zeros * self._total
        # Values that come down to their own step, as rounded ones do, reach 0 sooner or later.
        keeps_away = len(self._values) > 2 and self._values[0] > 5 * np.diff(self._values[:TAIL_ROWS]).mean()
        return bool(keeps_away and tolerance.has_history(self._study))

    def _ends(self, seen: np.ndarray, slack: float) -> tuple[float, float] | None:
        """Each tail is extended as a Pareto tail, which errs wide for lighter ones. It may have no end."""
        study, sound = self._study, self._sound
        tails = {side: sound.outermost(study.cells(seen), side) for side in (-1, 1)}
        if not len(tails[1][0]):
            return None
        span, usable = tails[1][0][0] - tails[-1][0][0], seen & study.usable
        batches = max(int(usable.sum()), 1) if study.are_batches else 1
        # Zeros, such as dry hours, say nothing about how far the other values reach.
        total = max(self._total - self._zeros, 1)
        margin = _TUNING.least_margin * (span or abs(self._middle) or 1) + sound.wander(usable)
        # Few rows, or a short time, have not shown the whole range.
        margin += span * (10 / total + (study.grid.by_time and not study.is_long))

        def end_of(side: int) -> float:
            values, rows = tails[side]
            index = _tail_index(side * (values - self._middle), rows, total)
            is_heavy = _TUNING.most_reach ** (-1 / max(index, 0.01)) > _TUNING.unbounded * batches
            # A finding of values beyond this end shows that it has one.
            is_heavy = is_heavy and not sound.expected_limits("high" if side > 0 else "low")
            if (is_heavy and (side > 0 or self._values[0] < 0)) or (side > 0 and self._numbers_things):
                return side * np.inf
            least = 1 + (_TUNING.least_reach - 1) / batches
            reach = min(max((batches * study.chance) ** -index, least), _TUNING.most_reach)
            beyond = max((reach - 1) * side * (values[0] - self._middle), margin)
            beyond += 2 * span * (side * sound.trend >= TRENDS)
            if not study.are_batches:
                is_unsure = tolerance.is_small(study) and not self._is_known
                room = _TUNING.room_of_few if is_unsure else _TUNING.room_of_a_sample
                beyond = max(beyond, room * min(beyond, abs(values[0])))
            end = values[0] + side * beyond * slack
            return outwards(float(end), side, max(abs(end - self._middle), 10 * self._meaning.is_whole))

        return end_of(-1), end_of(1)

    @cached_property
    def _numbers_things(self) -> bool:
        """Whether it counts from 1 and stops short, as the numbers of schools do, which may grow."""
        values, rows = self._values, self._rows
        if self._is_known or tolerance.has_history(self._study) or not self._meaning.is_whole:
            return False
        is_dense = 0 <= values[0] <= 2 and len(values) >= max(_TUNING.dense * values[-1], 4)
        return bool(is_dense and rows[values > 0.75 * values[-1]].sum() >= _TUNING.top_quarter * rows.sum())

    def _tolerance(self, low: float, high: float) -> float | None:
        """A row or two, if values come right up to a limit that only they suggest: the next may cross it."""
        if self._is_known or names.hints_at_a_size(self._key) or self._study.are_batches:
            return None
        is_low = low == 0 and self._values[0] < _TUNING.near_zero * self._middle
        is_near = (is_low and not self._meaning.is_whole) or high == self.ceiling < np.inf
        return tolerance.odd_rows(self._total) if is_near else None

    def _decoded(self, value: float) -> float | pd.Timedelta | None:
        if not np.isfinite(value):
            return None
        return pd.Timedelta(value).round("ms") if self._is_duration else value

    def fit(self, seen: np.ndarray, slack: float) -> Rule | None:
        if (learned := self._ends(seen, slack)) is None:
            return None
        low, high = self.floor, self.ceiling
        if self._meaning.name != meanings.RATING or high == np.inf:
            low, high = max(learned[0], low), min(learned[1], high)
        if not np.isfinite([low, high]).any() or not low <= high:
            return None
        ends = {"low": self._decoded(low), "high": self._decoded(high)}
        inclusive = "right" if low == 0 < high and self._excludes_zero else None
        return self._study.rule(
            "between", column=self._key, inclusive=inclusive, max_share=self._tolerance(low, high), **ends
        )

    def _surely_holds(self, seen: np.ndarray, judged: np.ndarray) -> bool:
        """After enough batches every tail has an end, which is beyond the values by the least margin."""
        study = self._study
        if (
            self._sound.has_dirt
            or not study.are_batches
            or _TUNING.unbounded * np.sum(seen & study.usable) < 1
        ):
            return False
        low, high = self._sound.span(study.cells(seen))
        least, most = self._sound.span(study.cells(judged))
        margin = _TUNING.least_margin * (high - low)
        return bool(max(low - margin, self.floor) <= least and most <= min(high + margin, self.ceiling))

    def candidates(self) -> Iterator[RuleCandidate]:
        rule = self.fit(self._study.trusted, 1)
        low_end, high_end = map((rule.parameters if rule else {}).get, ("low", "high"))
        if rule:
            low, high = (display.cell(self._decoded(float(end))) for end in self._values[[0, -1]])
            evidence = f"Seen: {low} to {high}"
            evidence += ", without the values that the findings call wrong." if self._sound.has_dirt else "."
            finds_dirt = (
                self._sound.has_dirt or self._values[0] < self.floor or self._values[-1] > self.ceiling
            )
            finds_dirt |= self._excludes_zero and self._zeros > 0
            reason = self._reason(low_end, high_end)
            yield RuleCandidate(rule, reason, evidence, self.fit, 5, bool(finds_dirt), self._surely_holds)
        if rule and rule.has_tolerance and high_end and not (self._is_duration or self._sound.has_dirt):
            yield self._maximum(_TUNING.never * high_end)
        if self._is_duration or len(self._values) < _TUNING.fewest_distinct:
            return
        if high_end is None:
            yield from self._high_quantile()
        admits_zero = low_end is None or low_end < 0 or (low_end == 0 and not self._excludes_zero)
        if admits_zero and (high_end is None or high_end >= 0):
            yield from tolerance.zeros(self._study, self._key, self._zeros, self._total)

    def _reason(self, low: object, high: object) -> str:
        if (low, high) == (self.floor, self.ceiling):
            if not self._is_known:
                return "Its values come up to these limits, and stop there."
            return f"These are the limits of a {self._meaning.detail or self._meaning.name}."
        if low is None or high is None:
            return "Values far beyond those seen cannot be ruled out, so one end is left open."
        return "The bounds leave room for rarer values than were seen, but not for a wrong unit."

    def _maximum(self, high: float) -> RuleCandidate:
        rule = self._study.rule("metric", metric="max", columns=self._key, high=high)
        reason = "One row a little outside its range only warns, but one far above it is an error."
        return RuleCandidate(rule, reason, f"The largest: {display.number(self._values[-1])}.", worth=5)

    def _high_quantile(self) -> Iterator[RuleCandidate]:
        """The order statistic that bounds another sample's quantile, with the room of a range."""
        rows = self._total
        q = min(_TUNING.quantile, (100 - math.ceil(100 * _TUNING.rows_of_a_quantile / rows)) / 100)
        usual = self._quantile(min(q + 2 * np.sqrt(2 * (1 - q) / rows), 1))
        if self._quantile(1 - 2 * (1 - q)) > max(self._middle, 0):
            high = outwards(reach := _TUNING.most_reach * usual, 1, reach)
            rule = self._study.rule(
                "metric",
                metric="quantile",
                columns=self._key,
                high=high,
                arguments={"q": q},
                per=self._study.per_sample,
            )
            reason = "A single value may be very large, but many such values mean a wrong unit."
            yield RuleCandidate(rule, reason, f"The quantile: {display.number(self._quantile(q))}.", worth=4)


def _tail_index(distances: np.ndarray, rows: np.ndarray, total: int) -> float:
    """Hill's estimate, from the outermost distances of one side in falling order, and their rows."""
    outermost = np.repeat(distances[:TAIL_ROWS], np.minimum(rows[:TAIL_ROWS], TAIL_ROWS))
    outermost = outermost[: max(min(total // 10, TAIL_ROWS), 4)]
    outermost = outermost[outermost > 0]
    return TailFit.of(outermost, np.ones(len(outermost))).tail_index() if len(outermost) > 1 else 0.0
