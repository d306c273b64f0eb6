"""The cycles of the longest history, and the model that they give for the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.baselines.online import learning
from dqlab.baselines.online.arrays import median, stacked
from dqlab.baselines.online.records import Cycle, ForecastPlan, Model
from dqlab.baselines.online.shapes import Levels, Pools, Shapes
from dqlab.baselines.online.widths import limits
from dqlab.baselines.tuning import ONLINE


@dataclass(frozen=True)
class Forecaster:
    plan: ForecastPlan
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
        size = median(stacked([cycle.size for cycle in self.past[-max(plan.histories[0], 3) :]], groups))
        return Model(
            self._expected(level, shapes, number), *limits(plan, self.past, number, level, size), size
        )

    def _fitted(self, number: int, groups: int) -> tuple[Levels, Shapes | None]:
        levels = Levels(self.plan, self.past, number, groups)
        if self.plan.slots == 1 or not any(cycle.departures for cycle in self.past):
            return levels, None
        return levels, Shapes(self.plan, self.past, self._pools, number, groups)

    def _expected(self, level: np.ndarray, shapes: Shapes | None, number: int) -> np.ndarray:
        expected = np.repeat(level.astype(np.float32)[..., None], self.plan.slots, -1)
        if shapes:
            gain = self.plan.gain(level)
            for at, shape in zip(shapes.measures, shapes.expected(number).swapaxes(0, 1), strict=True):
                expected[:, at] += gain[:, at, :, None] * shape
                if self.plan.traits[at].counted:
                    np.maximum(expected[:, at], 0, out=expected[:, at])
        return expected

    @np.errstate(all="ignore")
    def after(self, cycle: Cycle) -> "Forecaster":
        past = tuple(old for old in self.past if old.number > cycle.number - self.plan.histories[-1])
        learned = Forecaster(self.plan, (*past, cycle), dict(self._pools))
        due = np.flatnonzero(np.isin(cycle.age[0], ONLINE.review_ages) & ~np.isnan(cycle.level[0]))
        return learned._reviewed(due) if len(due) else learned

    def _reviewed(self, groups: np.ndarray) -> "Forecaster":
        """A young model missed by the seasons that it had yet to learn. That must not set the band."""
        theirs = Forecaster(self.plan, tuple(cycle.of_groups(groups) for cycle in self.past))
        levels, shapes = theirs._fitted(self.past[-1].number + 1, len(groups))

        def review(cycle: Cycle, part: Cycle) -> Cycle:
            chosen = (part.age > 0) & (part.age[0] <= ONLINE.young) & ~self.plan.peaked
            if not chosen.any():
                return cycle
            expected = self._expected(levels.expected(cycle.number), shapes, cycle.number)
            found = [cycle.peaks.copy(), cycle.miss.copy()]
            own = groups[: chosen.shape[1]]
            for old, new in zip(found, learning.in_sample_residuals(self.plan, part, expected), strict=True):
                old[..., own] = np.where(chosen & (new < old[..., own]), new, old[..., own])
            return replace(cycle, peaks=found[0], miss=found[1])

        return replace(self, past=tuple(map(review, self.past, theirs.past)))

    def with_verdict(self, numbers: range, measures: list[int], group: int, verdict: int) -> "Forecaster":
        """Rejected cycles are no part of any later baseline. Accepted ones widen the band."""

        def ruled(cycle: Cycle) -> Cycle:
            if cycle.number not in numbers or group >= cycle.level.shape[1]:
                return cycle
            verdicts = cycle.verdict.copy()
            verdicts[measures, group] = verdict
            return replace(cycle, verdict=verdicts)

        return Forecaster(self.plan, tuple(map(ruled, self.past)), dict(self._pools))
