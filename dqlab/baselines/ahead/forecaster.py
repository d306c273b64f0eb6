"""The cycles of the longest history, and the model that they give for the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.baselines.ahead import learning
from dqlab.baselines.ahead.arrays import median, padded, stacked
from dqlab.baselines.ahead.levels import Levels
from dqlab.baselines.ahead.reach import limits
from dqlab.baselines.ahead.records import Cycle, Model, Plan
from dqlab.baselines.ahead.shapes import Pools, Shapes, weekday_pools

_REVIEW_AGES = (2, 4, 8, 15)


@dataclass(frozen=True)
class Forecaster:
    plan: Plan
    past: tuple[Cycle, ...] = ()
    _pools: Pools = field(default_factory=dict)

    @np.errstate(all="ignore")
    def model(self, number: int, groups: int) -> Model:
        plan, shape = self.plan, (len(self.plan.traits), groups)
        if not self.past:
            histories = len(plan.histories)
            expected = np.full((histories, *shape, plan.slots), np.nan, np.float32)
            reach, least, ends = np.full((3, histories, 2, *shape), np.nan, np.float32)
            return Model(expected, reach, least, ends, np.full(shape, np.nan))
        levels, shapes = self._fitted(number, groups)
        level = levels.expected(number)
        sizes = stacked([cycle.size for cycle in self.past[-max(plan.histories[0], 3) :]], groups)
        return Model(
            self._expected(level, shapes, number), *limits(plan, self.past, number, level), median(sizes)
        )

    def _fitted(self, number: int, groups: int) -> tuple[Levels, Shapes | None]:
        levels = Levels(self.plan, self.past, number, groups)
        if self.plan.slots == 1:
            return levels, None
        pools = weekday_pools(self.plan, self.past, groups, self._pools)
        self._pools.update(pools)
        return levels, Shapes(self.plan, self.past, pools, number, groups)

    def _expected(self, level: np.ndarray, shapes: Shapes | None, number: int) -> np.ndarray:
        expected = level.astype(np.float32)[..., None]
        if shapes:
            expected = expected + self.plan.gain(level)[..., None] * np.array(shapes.expected(number))
        for at in np.flatnonzero(self.plan.counted):
            np.maximum(expected[:, at], 0, out=expected[:, at])
        return expected

    @np.errstate(all="ignore")
    def after(self, cycle: Cycle) -> "Forecaster":
        past = tuple(old for old in self.past if old.number > cycle.number - self.plan.histories[-1])
        learned = Forecaster(self.plan, (*past, cycle), dict(self._pools))
        is_due = np.isin(cycle.age, _REVIEW_AGES) & ~np.isnan(cycle.level)
        return learned._reviewed(is_due) if is_due.any() else learned

    def _reviewed(self, is_due: np.ndarray) -> "Forecaster":
        groups = is_due.shape[1]
        levels, shapes = self._fitted(self.past[-1].number + 1, groups)

        def review(cycle: Cycle) -> Cycle:
            age = padded(cycle.age, groups, 0)
            if not (chosen := is_due & (age > 0) & (age <= learning.YOUNG)).any():
                return cycle
            expected = self._expected(levels.expected(cycle.number), shapes, cycle.number)
            return learning.reviewed(self.plan, cycle, expected, chosen)

        return replace(self, past=tuple(map(review, self.past)))

    def with_verdict(self, numbers: range, measures: list[int], group: int, verdict: int) -> "Forecaster":
        """Rejected cycles are no part of any later baseline. Accepted ones widen the band."""

        def ruled(cycle: Cycle) -> Cycle:
            if cycle.number not in numbers or group >= cycle.level.shape[1]:
                return cycle
            verdicts = cycle.verdict.copy()
            verdicts[measures, group] = verdict
            return replace(cycle, verdict=verdicts)

        return Forecaster(self.plan, tuple(map(ruled, self.past)), dict(self._pools))
