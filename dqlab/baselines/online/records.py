"""The online baseline's plan, history and model, and the residuals and bands that a model gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dqlab.baselines.band import Band
from dqlab.baselines.scales import COUNT

# Anscombe's (1948) offset evens out the scatter of small counts.
_ANSCOMBE = 0.375
ACCEPTED, REJECTED = 1, -1
SIDES = (-1, 1)


@dataclass(frozen=True)
class Traits:
    """A `counted` measure's seasons scale with its level. Of a `peaked` one only a cycle's highest matters.

    `floors` are the least distances down and up that count, and `least_share` is one more, as a share of the
    level. If `drops_are_faults`, drops do not become usual by happening now and then. A `ranged` one is
    also held to the range that its history has seen. A `skewed` one strays further up than down.
    """

    counted: bool = False
    peaked: bool = False
    floors: tuple[float, float] = (0.0, 0.0)
    least_share: float = 0.0
    drops_are_faults: bool = False
    ranged: bool = False
    skewed: bool = False


@dataclass(frozen=True)
class ForecastPlan:
    """`histories` rise, in cycles. There are `week` cycles in a week, or it is 1. A cycle has `slots`."""

    traits: tuple[Traits, ...]
    slots: int
    histories: tuple[int, ...]
    week: int = 7
    decayed: bool = False
    sensitivity: float = 1.0

    def of_measures(self, trait: str) -> np.ndarray:
        """A column that broadcasts over groups."""
        return np.array([getattr(traits, trait) for traits in self.traits])[:, None]

    @cached_property
    def counted(self) -> np.ndarray:
        return self.of_measures("counted")

    @cached_property
    def peaked(self) -> np.ndarray:
        return self.of_measures("peaked")

    def gain(self, level: np.ndarray) -> np.ndarray:
        """What a season's shape is multiplied by."""
        return np.where(self.counted, np.fmax(level, 0), 1).astype(np.float32)

    def fading(self, ages: np.ndarray, history: int) -> np.ndarray | None:
        """A decayed model halves a cycle's weight three times over the history."""
        return 0.5 ** (3 * ages / history) if self.decayed else None


@dataclass(frozen=True)
class Cycle:
    """A finished cycle. `departures` are from its `level`, and count in the slots that are `usable`.
    They are kept by measure, and not for one that was nil all through, as most counts of bad events are.

    `luck` is the standard error of a mean, and a miss is a residual: the fields' names are the saved format.
    By history: `peaks` are the largest misses down and up, `miss` the mean miss of so many `windows`, and
    `away` is the side on which the cycle ended outside the band. `age` counts the cycles with data so far.
    """

    number: int
    level: np.ndarray
    departures: dict[int, np.ndarray]
    usable: np.ndarray
    squares: np.ndarray
    size: np.ndarray
    luck: np.ndarray
    extremes: np.ndarray
    peaks: np.ndarray
    miss: np.ndarray
    windows: np.ndarray
    away: np.ndarray
    age: np.ndarray
    covered: np.ndarray
    verdict: np.ndarray

    def of_groups(self, groups: np.ndarray) -> "Cycle":
        """`groups` rise. Those that came after this cycle are left out."""
        own = groups[groups < self.level.shape[1]]
        departures = {at: grid[own] for at, grid in self.departures.items()}
        figures = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        figures = {name: value.take(own, 1 if name == "usable" else -1) for name, value in figures.items()}
        return Cycle(self.number, departures=departures, **figures)


@dataclass(frozen=True)
class Model:
    """`expected` has every slot. `reach` is the band's width down and up; NaN if a series is not ready.

    A value beyond the `ends` of all that the history has seen is an outlier sooner: at the `least` distance.
    A window of less than the usual `size` has a wider band.
    """

    expected: np.ndarray
    reach: np.ndarray
    least: np.ndarray
    ends: np.ndarray
    size: np.ndarray

    def of_groups(self, pick: Callable[[np.ndarray, int], np.ndarray]) -> "Model":
        """`pick` gets each array, with its axis of groups."""
        others = (pick(array, -1) for array in (self.reach, self.least, self.ends, self.size))
        return Model(pick(self.expected, -2), *others)


@dataclass(frozen=True)
class Observations:
    """Windows of one cycle. `sizes` has, for a measure that is an average, the values behind each."""

    slots: np.ndarray
    values: np.ndarray
    sizes: list[np.ndarray | None]


def stabilized(count: np.ndarray) -> np.ndarray:
    """Poisson counts have a standard deviation of about 1 on this scale."""
    return np.asarray(2 * COUNT.forward(count + _ANSCOMBE))


def unstabilized(value: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(COUNT.back(value / 2) - _ANSCOMBE, 0))


def certainty(sizes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.fmin(sizes / usual[:, None], 1), dtype=np.float32))


def _in_slots(expected: np.ndarray, slots: np.ndarray) -> np.ndarray:
    return expected if np.array_equal(slots, np.arange(expected.shape[-1])) else expected[..., slots]


def residuals(
    plan: ForecastPlan, expected: np.ndarray, usual_size: np.ndarray, seen: Observations
) -> np.ndarray:
    """How far each window is from what each history expects, on the scale of the band."""
    expected = _in_slots(expected, seen.slots)
    found = np.empty(expected.shape, np.float32)
    for at, (traits, values, sizes) in enumerate(zip(plan.traits, seen.values, seen.sizes, strict=True)):
        if traits.counted:
            np.subtract(stabilized(values), stabilized(expected[:, at]), out=found[:, at])
        else:
            np.subtract(values, expected[:, at], out=found[:, at])
        if sizes is not None:
            found[:, at] *= certainty(sizes, usual_size[at])
    return found


def sides_of(plan: ForecastPlan, model: Model, seen: Observations, missed: np.ndarray) -> np.ndarray:
    """-1 below the band, 1 above it, and 0 inside or with no band."""
    above, below = missed > model.reach[:, 1, ..., None], missed < -model.reach[:, 0, ..., None]
    for at in np.flatnonzero(plan.of_measures("ranged")):
        own, least, ends = missed[:, at], model.least[:, :, at, :, None], model.ends[:, :, at, :, None]
        below[:, at] |= (own < -least[:, 0]) & (seen.values[at] < ends[:, 0])
        above[:, at] |= (own > least[:, 1]) & (seen.values[at] > ends[:, 1])
    return above.view(np.int8) - below.view(np.int8)


def agreed(sides: np.ndarray) -> np.ndarray:
    """The side on which every history has a window. What one of them finds usual is no alarm."""
    return np.asarray(sides[0] * (sides[1:] == sides[0]).all(0))


def expected_of(model: Model, slots: np.ndarray) -> np.ndarray:
    """NaN for a series that is not ready."""
    return np.where(np.isnan(model.reach[:, 1, ..., None]), np.nan, _in_slots(model.expected, slots))


def band_of(
    traits: Traits, model: Model, at: int, expected: np.ndarray, sizes: np.ndarray | None
) -> Band[np.ndarray]:
    """Of the measure at this place, out to its outliers. That of a count is on the stabilized scale."""
    sure = 1 if sizes is None else certainty(np.where(sizes > 0, sizes, np.inf), model.size[at])
    widths = []
    for end, sign in enumerate(SIDES):
        width, least, farthest = (own[:, end, at, :, None] for own in (model.reach, model.least, model.ends))
        width = width / sure
        if traits.ranged:
            width = np.fmin(width, np.maximum(least / sure, sign * (farthest - expected)))
        widths.append(width)
    return Band(stabilized(expected) if traits.counted else expected, *widths)
