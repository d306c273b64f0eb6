"""The level of a cycle, with what its weekday adds, and its shape: what its time of day adds to that.

All days are averaged, then working days or weekends, then the one weekday. Each refinement is kept as far as
it stands out from the scatter (an analysis of variance, and shrinkage after James and Stein, 1961).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dqlab.baselines.online.arrays import count_of, known_count, median, stacked, sum_of_products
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


@dataclass(frozen=True)
class Pool:
    """Sums over some cycles."""

    departures: np.ndarray
    weights: np.ndarray
    squares: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(
        cls, plan: ForecastPlan, cycles: Sequence[Cycle], history: int, measures: list[int], groups: int
    ) -> "Pool":
        """The newest of them has the weight 1."""
        departures, weights = np.zeros((2, len(measures), groups, plan.slots), np.float32)
        if not cycles:
            return cls(departures, weights, *np.zeros((2, len(measures), groups)))
        fading = plan.fading(cycles[-1].number - np.array([cycle.number for cycle in cycles]), history)
        is_kept = stacked([cycle.verdict for cycle in cycles], groups, 0) != REJECTED
        shares = (is_kept if fading is None else is_kept * fading[:, None, None]).astype(np.float32)
        gains = shares * plan.gain(stacked([cycle.level for cycle in cycles], groups))
        for cycle, share, gain, is_whole in zip(
            cycles, shares, gains, (shares == 1).all((1, 2)), strict=True
        ):
            own = slice(cycle.level.shape[1])
            for at, grid in cycle.departures.items():
                place = measures.index(at)
                departures[place, own] += grid if is_whole else share[at, own, None] * grid
                weights[place, own] += cycle.usable[at] * gain[at, own, None]
        sums = stacked([cycle.squares for cycle in cycles], groups, 0)
        squares, windows = (shares * sums[:, 0]).sum(0), (is_kept * sums[:, 1]).sum(0)
        return cls(departures, weights, squares[measures], windows[measures])

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(
            self.departures + other.departures,
            self.weights + other.weights,
            self.squares + other.squares,
            self.windows + other.windows,
        )

    def faded(self, share: float) -> "Pool":
        return Pool(self.departures * share, self.weights * share, self.squares * share, self.windows)

    @cached_property
    def means(self) -> np.ndarray:
        return np.asarray(self.departures / np.maximum(self.weights, np.float32(1e-20)))

    @cached_property
    def filled(self) -> np.ndarray:
        """How many means there are."""
        return count_of(self.weights != 0)

    @cached_property
    def fit(self) -> np.ndarray:
        """The squares that the means explain, and how many means there are."""
        return np.array([sum_of_products(self.departures, self.means), self.filled])

    def change_from(self, coarser: "Pool") -> np.ndarray:
        return np.asarray((self.means - coarser.means) * (self.weights > 0))


Pools = dict[int, tuple[tuple[Cycle, ...], object, Pool]]


def _renew(pools: Pools, plan: ForecastPlan, past: Sequence[Cycle], measures: list[int], groups: int) -> None:
    """From one cycle to the next only one weekday changes, so the others' pools are kept."""
    for weekday in range(plan.week):
        cycles = tuple(cycle for cycle in past if weekday_of(cycle.number, plan) == weekday)
        key = list(map(id, cycles)), measures, groups
        if not cycles:
            pools.pop(weekday, None)
        elif weekday not in pools or pools[weekday][1] != key:
            pools[weekday] = cycles, key, Pool.of(plan, cycles, plan.histories[-1], measures, groups)


class Shapes:
    """Of those `measures` that have any. `pools` is a cache, which is brought up to date."""

    def __init__(
        self, plan: ForecastPlan, past: Sequence[Cycle], pools: Pools, number: int, groups: int
    ) -> None:
        self.measures = sorted({at for cycle in past for at in cycle.departures})
        _renew(pools, plan, past, self.measures, groups)
        self._plan, self._weekdays, self._kinds = plan, dict[int, Pool](), dict[bool, Pool]()
        for weekday, (cycles, _, pool) in sorted(pools.items()):
            fading = plan.fading(np.array(past[-1].number - cycles[-1].number), plan.histories[-1])
            self._weekdays[weekday] = own = pool if fading is None else pool.faded(float(fading))
            kind = bool(is_weekend(np.array(weekday)))
            self._kinds[kind] = self._kinds[kind] + own if kind in self._kinds else own
        first, *others = self._kinds.values()
        self._all = whole = first + others[0] if others else first
        fits = [np.zeros_like(whole.fit), whole.fit]
        fits += [np.sum([pool.fit for pool in own.values()], 0) for own in (self._kinds, self._weekdays)]
        scatters = [(whole.squares - fit[0]) / (whole.windows - fit[1]) for fit in fits]
        # Until a weekday comes again, nothing tells its own scatter.
        gains = np.diff(fits, axis=0)
        self._shares = [_share(gain[0], gain[1], scatters[at + 1]) for at, gain in enumerate(gains)]
        self._daily = whole.means * self._shares[0][..., None]
        self._lately = []
        for history in plan.histories[:-1]:
            recent = [cycle for cycle in past if cycle.number >= number - history]
            own = Pool.of(plan, recent, history, self.measures, groups)
            change = own.change_from(whole)
            share = _share(sum_of_products(own.weights * change, change), own.filled, scatters[2])
            self._lately.append(change * share[..., None])

    def expected(self, number: int) -> np.ndarray:
        """By history."""
        weekday, shape = weekday_of(number, self._plan), self._daily
        if kind := self._kinds.get(bool(is_weekend(np.array(weekday)))):
            shape = shape + kind.change_from(self._all) * self._shares[1][..., None]
            if own := self._weekdays.get(weekday):
                shape += own.change_from(kind) * self._shares[2][..., None]
        return np.array([*(shape + change for change in self._lately), shape])


def _share(explained: np.ndarray, means: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    share = 1 - ONLINE.shape_shrinkage * np.maximum(scatter, 0) * means / explained
    return np.where(np.isfinite(scatter) & (explained > 0) & (means > 0), share.clip(0, 1), 0).astype(
        np.float32
    )
