"""The level of a cycle: a median of earlier levels, with what its day of the week adds."""

from collections.abc import Sequence

import numpy as np

from dqlab.baselines.ahead.arrays import known_count, median, padded
from dqlab.baselines.ahead.records import REJECTED, Cycle, Plan
from dqlab.baselines.spread import MAD_TO_SD

_CLEAR = 3.0
_FEWEST_WEEKS = 3


def weekday_of(number: int, plan: Plan) -> int:
    """Cycle 0 is a Monday."""
    return number % plan.week


def is_weekend(weekdays: np.ndarray) -> np.ndarray:
    return weekdays >= 5


class Levels:
    """For the cycles before `number`. Counts are on a log scale here, so that a weekday is a factor."""

    def __init__(self, plan: Plan, past: Sequence[Cycle], number: int, groups: int) -> None:
        self._plan, self._number = plan, number
        length = -(-(number - past[0].number) // plan.week) * plan.week
        levels = np.full((length, len(plan.traits), groups), np.nan)
        for cycle in past:
            level = np.where(cycle.verdict == REJECTED, np.nan, cycle.level)
            levels[cycle.number - number] = padded(level, groups, np.nan)
        self._levels = np.where(plan.counted, np.log(levels + self._half_event), levels)
        weeks = self._levels.reshape(-1, plan.week, *levels.shape[1:])
        self._effects = np.zeros(weeks.shape[1:])
        if plan.week > 1:
            self._effects = _weekday_effects(weeks, is_weekend((number + np.arange(7)) % 7))
        self._plain = (weeks - self._effects).reshape(levels.shape)

    @property
    def _half_event(self) -> float:
        return 0.5 / self._plan.slots

    def expected(self, number: int) -> np.ndarray:
        """By history."""
        found = []
        for history in self._plan.histories:
            recent = self._plain[-history:]
            found.append(median(recent, self._plan.fading(np.arange(len(recent))[::-1], history)))
        # A short history may have nothing to go by, as after a silence.
        level = np.where(np.isnan(found), found[-1], found)
        level += self._effects[(number - self._number) % self._plan.week]
        return np.where(self._plan.counted, np.maximum(np.exp(level) - self._half_event, 0), level)


def _weekday_effects(weeks: np.ndarray, weekend: np.ndarray) -> np.ndarray:
    """Each day against the working days of its own week, so that a lasting shift is no effect."""
    lifts = weeks - median(weeks[:, ~weekend].swapaxes(0, 1))[:, None]
    weekends = lifts[:, weekend].reshape(-1, *lifts.shape[2:])
    steps = np.abs(np.diff(weeks[:, ~weekend].reshape(-1, *lifts.shape[2:]), axis=0))
    noise = MAD_TO_SD * median(steps) / np.sqrt(2)

    def if_clear(values: np.ndarray, fewest: int) -> np.ndarray:
        effect, count = median(values), known_count(values)
        return np.where((count >= fewest) & (np.abs(effect) * np.sqrt(count) > _CLEAR * noise), effect, 0)

    effects = weekend[:, None, None] * if_clear(weekends, 1)
    return np.asarray(effects + if_clear(lifts - effects, _FEWEST_WEEKS))
