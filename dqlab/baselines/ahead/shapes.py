"""The shape of a cycle: what its time of day adds to the level.

All days are averaged, then working days or weekends, then the one weekday. Each refinement is kept as far as
it stands out from the scatter (an analysis of variance, and shrinkage after James and Stein, 1961).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dqlab.baselines.ahead.levels import is_weekend, weekday_of
from dqlab.baselines.ahead.records import REJECTED, Cycle, Plan

# Neighbouring slots are alike, so chance makes larger ratios than it would among independent ones.
_DOUBT = 1.3


@dataclass(frozen=True)
class Pool:
    """Sums over some cycles."""

    departures: np.ndarray
    weights: np.ndarray
    squares: np.ndarray
    windows: np.ndarray

    @classmethod
    def of(cls, plan: Plan, cycles: Sequence[Cycle], history: int, groups: int) -> "Pool":
        """The newest of them has the weight 1."""
        departures, weights = np.zeros((2, len(plan.traits), groups, plan.slots), np.float32)
        squares, windows = np.zeros((2, len(plan.traits), groups))
        for cycle in cycles:
            fading = plan.fading(np.array(cycles[-1].number - cycle.number), history)
            share, own = 1.0 if fading is None else float(fading), np.s_[:, : cycle.level.shape[1]]
            is_kept = cycle.verdict != REJECTED
            shares = (share * is_kept).astype(np.float32)
            departures[own] += (
                cycle.departures if (shares == 1).all() else shares[..., None] * cycle.departures
            )
            weights[own] += cycle.usable * (shares * plan.gain(cycle.level))[..., None]
            squares[own] += shares * cycle.squares[0]
            windows[own] += is_kept * cycle.squares[1]
        return cls(departures, weights, squares, windows)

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
    def fit(self) -> np.ndarray:
        """The squares that the means explain, and how many means there are."""
        return np.array([(self.departures * self.means).sum(-1), np.count_nonzero(self.weights, axis=-1)])

    def refining(self, coarser: "Pool", share: np.ndarray) -> np.ndarray:
        return np.asarray((self.means - coarser.means) * (self.weights > 0) * share[..., None])


Pools = dict[int, tuple[tuple[Cycle, ...], Pool]]


def weekday_pools(plan: Plan, past: Sequence[Cycle], groups: int, known: Pools) -> Pools:
    """From one cycle to the next only one weekday changes, so the others are taken from `known`."""
    pools = {}
    for weekday in {weekday_of(cycle.number, plan) for cycle in past}:
        cycles = tuple(cycle for cycle in past if weekday_of(cycle.number, plan) == weekday)
        before, pool = known.get(weekday, ((), None))
        if pool is None or list(map(id, before)) != list(map(id, cycles)) or pool.squares.shape[1] != groups:
            pool = Pool.of(plan, cycles, plan.histories[-1], groups)
        pools[weekday] = cycles, pool
    return pools


class Shapes:
    def __init__(self, plan: Plan, past: Sequence[Cycle], pools: Pools, number: int, groups: int) -> None:
        self._plan, self._weekdays, self._kinds = plan, dict[int, Pool](), dict[bool, Pool]()
        for weekday, (cycles, pool) in sorted(pools.items()):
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
            own = Pool.of(plan, recent, history, groups)
            change = own.refining(whole, np.ones_like(self._shares[0]))
            share = _share((own.weights * change * change).sum(-1), own.fit[1], scatters[2])
            self._lately.append(change * share[..., None])

    def expected(self, number: int) -> list[np.ndarray]:
        """By history."""
        weekday, shape = weekday_of(number, self._plan), self._daily
        if kind := self._kinds.get(bool(is_weekend(np.array(weekday)))):
            shape = shape + kind.refining(self._all, self._shares[1])
            if own := self._weekdays.get(weekday):
                shape += own.refining(kind, self._shares[2])
        return [*(shape + change for change in self._lately), shape]


def _share(explained: np.ndarray, means: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    share = 1 - _DOUBT * np.maximum(scatter, 0) * means / explained
    return np.where(np.isfinite(scatter) & (explained > 0) & (means > 0), share.clip(0, 1), 0).astype(
        np.float32
    )
