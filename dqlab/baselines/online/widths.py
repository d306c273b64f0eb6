"""The width of an online band, from the residuals of earlier cycles."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqlab.baselines.online.arrays import at_rank, known_count, median, stacked
from dqlab.baselines.online.records import ACCEPTED, REJECTED, Cycle, ForecastPlan
from dqlab.baselines.seasonality import is_weekend
from dqlab.baselines.spread import critical_score
from dqlab.baselines.tuning import ONLINE

_MEAN_DISTANCE_TO_SD = np.sqrt(np.pi / 2)
_LEAST = 1e-30


class Limits(NamedTuple):
    """As in a Model."""

    width: np.ndarray
    least: np.ndarray
    ends: np.ndarray


class _Past:
    """The cycles' figures, stacked along a first axis, with what users called a real fault left out."""

    def __init__(self, cycles: Sequence[Cycle], number: int, groups: int) -> None:
        def of(name: str, fill: float = np.nan) -> np.ndarray:
            return stacked([getattr(cycle, name) for cycle in cycles], groups, fill)

        self.ages = number - np.array([cycle.number for cycle in cycles])
        self.verdicts, self.covered, self.miss = of("verdict", 0), of("covered", 0), of("miss")
        self.peaks, self.extremes, self.windows = of("peaks"), of("extremes"), of("windows", 0)
        if self.verdicts.any():
            cycle, measure, group = np.nonzero(self.verdicts == REJECTED)
            self.peaks[cycle, :, :, measure, group] = self.extremes[cycle, :, measure, group] = np.nan
            self.windows[cycle, :, measure, group] = 0
        errors = of("luck")
        self.errors, told = np.zeros(errors.shape[1:]), known_count(errors)
        for at in np.flatnonzero(told.any(-1)):
            own, is_told = errors[:, at], 2 * told[at] > known_count(self.miss[:, -1, at])
            self.errors[at] = latest = np.where(is_told, median(own[-ONLINE.latest_cycles :]), 0)
            # When values have grown, as files do that come fewer and larger, earlier misses are too small.
            growth = latest / own
            growth = np.where((latest > ONLINE.grown * own) & np.isfinite(growth), growth, 1)
            self.miss[:, :, at] *= growth[:, None]
            self.peaks[:, :, :, at] *= growth[:, None, None]

    def accepted_peaks(self) -> np.ndarray:
        some = np.flatnonzero((self.verdicts == ACCEPTED).any((1, 2)))
        peaks = np.where(self.verdicts[some, None, None] == ACCEPTED, self.peaks[some], 0)
        return np.asarray(np.fmax.reduce(peaks, initial=0))


def limits(
    plan: ForecastPlan, cycles: Sequence[Cycle], number: int, level: np.ndarray, size: np.ndarray
) -> Limits:
    """The width is the larger of Student's t on the usual miss, and a bootstrap of the cycles' peaks."""
    past = _Past(cycles, number, level.shape[-1])
    known = past.windows[:, -1].sum(0).astype(np.int64)
    critical = np.where(
        plan.peaked,
        _critical_scores(ONLINE.series_of_a_group).take(2 * known, mode="clip"),
        _critical_scores(ONLINE.series_of_a_group * plan.slots).take(known, mode="clip"),
    )
    width, least, ends = np.empty((3, len(plan.histories), 2, *known.shape))
    for at, history in enumerate(plan.histories):
        own = slice(int(np.count_nonzero(past.ages > history)), None)
        fading = plan.fading(past.ages[own], history)
        weights = past.windows[own, at] if fading is None else past.windows[own, at] * fading[:, None, None]
        weight = weights.sum(0)
        spread = _MEAN_DISTANCE_TO_SD * np.fmax(past.miss[own, at] * weights, 0).sum(0) / weight
        width[at] = np.fmax(critical * spread, _beyond_peaks(plan, past.peaks[own, at]))
        # Where sampling explains the scatter, as with file sizes, a record is chance and no news.
        is_sampling = spread < ONLINE.explained * past.errors
        least[at] = np.where(is_sampling, np.inf, ONLINE.novel_share * critical * spread)
        # One large value carries a spread, or the mean of a few, a long way up.
        width[at, 1] *= 1 + np.where(
            is_sampling, ONLINE.few_values / size, ONLINE.skew * plan.of_measures("skewed")
        )
        ends[at] = _beyond_extremes(past.extremes[own], plan.sensitivity)
        if at < len(plan.histories) - 1:
            width[at, :, weight < ONLINE.fewest_peaks] = np.nan
    if plan.week > 1:
        is_alike = is_weekend((number - past.ages) % 7) == is_weekend(np.array(number % 7))
        width *= np.where(plan.counted & ~past.covered[is_alike].any(0), ONLINE.first_weekend, 1)

    floors = plan.of_measures("floors").transpose(2, 0, 1)
    floors = np.maximum(floors, plan.of_measures("least_share") * np.abs(level)[:, None] + _LEAST)
    accepted = past.accepted_peaks()
    is_ready = known >= np.where(plan.peaked, ONLINE.fewest_peaks, ONLINE.fewest_windows)
    is_ready = is_ready & (past.covered.sum(0) >= plan.slots) & ~np.isnan(level[:, None])

    def settled(distances: np.ndarray) -> np.ndarray:
        # A short history with too little in it goes by the longest.
        distances = np.maximum(np.where(np.isnan(width), distances[-1], distances), floors)
        distances = holding_accepted(distances / plan.sensitivity, accepted)
        return np.where(is_ready, distances, np.nan).astype(np.float32)

    return Limits(settled(width), settled(least), ends.astype(np.float32))


def holding_accepted(distances: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Wide enough for what a user called expected."""
    return np.asarray(np.maximum(distances, ONLINE.accepted_margin * np.fmax(peaks, 0)))


def _beyond_extremes(extremes: np.ndarray, sensitivity: float) -> np.ndarray:
    low, high = np.fmin.reduce(extremes[:, 0]), np.fmax.reduce(extremes[:, 1])
    margin = ONLINE.range_margin * (high - low) / sensitivity
    return np.array([low - margin, high + margin])


def _beyond_peaks(plan: ForecastPlan, peaks: np.ndarray) -> np.ndarray:
    ordered, count = np.sort(peaks, axis=0), known_count(peaks)
    of_counts, of_drops, of_others = (
        bootstrap_ranks(len(peaks), quantile)[count] for quantile in ONLINE.peak_quantiles
    )
    is_level = ~plan.counted & ~plan.peaked
    ranks = np.where(is_level, of_others, of_counts)
    ranks[0] = np.where(plan.of_measures("drops_are_faults"), of_drops[0], ranks[0])
    apart = np.where(is_level, ONLINE.apart_levels, ONLINE.apart)
    for faults in range(1, ONLINE.most_apart + 1):
        # A tail trails off. Peaks that lie apart from the rest were faults, and must not hide the next.
        rest = count - faults
        is_apart = (rest >= ONLINE.fewest_peaks) & (
            at_rank(ordered, rest) > apart * at_rank(ordered, rest - 1)
        )
        ranks = np.where(is_apart, np.minimum(ranks, rest - 1), ranks)
    high, middle = at_rank(ordered, ranks), at_rank(ordered, (count - 1) // 2)
    return np.asarray(
        ONLINE.peak_margin * high
        + ONLINE.tail_margin * (high - middle)
        + ONLINE.both_sides_margin * is_level * high.mean(0)
    )


@functools.lru_cache(maxsize=1024)
def bootstrap_ranks(most: int, quantile: float) -> np.ndarray:
    """For each number of cycles, the rank of the peak that is the bootstrap's upper bound on a quantile.

    Whole cycles are resampled, since neighbouring windows are alike. No draws are needed: the m-th smallest
    of a resample is at most the k-th smallest of n if m or more draws are, each with the chance k / n.
    """
    return np.array([0, *(_bootstrap_rank(count, quantile) for count in range(1, most + 1))])


@functools.lru_cache(maxsize=16_384)
def _bootstrap_rank(count: int, quantile: float) -> int:
    from scipy import special

    chances = special.bdtrc(max(round(quantile * count), 1) - 1, count, np.arange(1, count + 1) / count)
    return int(np.searchsorted(chances, ONLINE.confidence))


@functools.lru_cache(maxsize=64)
def _critical_scores(series: int) -> np.ndarray:
    return np.array([critical_score(series, windows) for windows in range(61)])
