"""The level of a cycle: a median of earlier levels, with what its day of the week adds."""

from collections.abc import Sequence

import numpy as np

from dqlab.baselines.online.arrays import known_count, median, stacked
from dqlab.baselines.online.records import REJECTED, Cycle, ForecastPlan
from dqlab.baselines.seasonality import is_weekend
from dqlab.baselines.spread import MAD_TO_SD
from dqlab.baselines.tuning import ONLINE


def weekday_of(number: int, plan: ForecastPlan) -> int:
    """Cycle 0 is a Monday."""
    return number % plan.week


class Levels:
    """For the cycles before `number`. Counts are on a log scale here, so that a weekday is a factor."""

    def __init__(self, plan: ForecastPlan, past: Sequence[Cycle], number: int, groups: int) -> None:
        self._plan, self._number = plan, number
        length = -(-(number - past[0].number) // plan.week) * plan.week
        levels = np.full((length, len(plan.traits), groups), np.nan)
        own = stacked([cycle.level for cycle in past], groups)
        own[stacked([cycle.verdict for cycle in past], groups, 0) == REJECTED] = np.nan
        own[:, plan.counted[:, 0]] = np.log(own[:, plan.counted[:, 0]] + self._half_event)
        levels[[cycle.number - number for cycle in past]] = own
        weeks = levels.reshape(-1, plan.week, *levels.shape[1:])
        self._effects = np.zeros(weeks.shape[1:])
        if plan.week > 1:
            varies = np.fmax.reduce(own) > np.fmin.reduce(own)
            weekend = is_weekend((number + np.arange(7)) % 7)
            self._effects[:, varies] = _weekday_effects(weeks[:, :, varies], weekend)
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
    working, is_off = np.concatenate(weeks[:, ~weekend]), np.tile(weekend, len(weeks))
    noise = MAD_TO_SD * median(np.abs(np.diff(working, axis=0))) / np.sqrt(2)
    # A weekend must differ from the working days on both sides, or else a shift fell on it.
    days, places = np.concatenate(weeks[:, weekend]), np.cumsum(~is_off)[is_off]
    neighbours = working.take(places + np.arange(-3, 3)[:, None], axis=0, mode="clip")
    before, after = days - median(neighbours[:3]), days - median(neighbours[3:])
    nearer = np.where(np.abs(after) < np.abs(before), after, before)
    is_shift = np.abs(before - after) > np.maximum(np.abs(nearer), ONLINE.clear_effect * noise)
    weekends = np.where(is_shift, nearer, np.concatenate(lifts[:, weekend]))
    lifts[:, weekend] = weekends.reshape(len(weeks), 2, weeks.shape[-1])

    def if_clear(values: np.ndarray, fewest: int) -> np.ndarray:
        effect, count = median(values), known_count(values)
        return np.where(
            (count >= fewest) & (np.abs(effect) * np.sqrt(count) > ONLINE.clear_effect * noise), effect, 0
        )

    effects = weekend[:, None] * if_clear(weekends, 1)
    return np.asarray(effects + if_clear(lifts - effects, ONLINE.fewest_weeks))
