"""How far from its expected value a window may lie, by how far the windows of earlier cycles did."""

import functools
from collections.abc import Sequence

import numpy as np

from dqlab.baselines.ahead.arrays import at_rank, known_count, stacked
from dqlab.baselines.ahead.records import ACCEPTED, REJECTED, Cycle, Plan
from dqlab.baselines.spread import critical_score

_MEAN_MISS_TO_SD = np.sqrt(np.pi / 2)
_FEWEST_WINDOWS, _FEWEST_PEAKS = 6, 3
_SERIES_OF_A_GROUP = 3
_QUANTILE, _QUANTILE_OF_FAULTS, _CONFIDENCE = 0.85, 0.6, 0.6
_MARGIN, _TAIL, _ACCEPTED_MARGIN = 1.3, 0.5, 1.25
_LEAST = 1e-9
_LEAST_SHARE, _RANGE_MARGIN, _BOTH, _VQ = 0.8, 0.05, 0.3, 1.0


def reach(plan: Plan, past: Sequence[Cycle], number: int, level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The larger of two limits: Student's t on the usual miss, and a bootstrap of the cycles' peaks."""
    groups = level.shape[-1]
    ages = number - np.array([cycle.number for cycle in past])
    verdicts = stacked([cycle.verdict for cycle in past], groups, 0)
    peaks = stacked([cycle.peaks for cycle in past], groups)
    peaks = np.where(verdicts[:, None, None] == REJECTED, np.nan, peaks)
    miss = stacked([cycle.miss for cycle in past], groups)
    windows = stacked([cycle.windows for cycle in past], groups, 0) * (verdicts[:, None] != REJECTED)
    known = windows[:, -1].sum(0)
    critical = np.where(
        plan.peaked,
        _critical_scores(_SERIES_OF_A_GROUP).take(2 * known, mode="clip"),
        _critical_scores(_SERIES_OF_A_GROUP * plan.slots).take(known, mode="clip"),
    )
    extremes = stacked([cycle.extremes for cycle in past], groups)
    extremes = np.where(verdicts[:, None] == REJECTED, np.nan, extremes)
    found, least, ends = np.empty((3, len(plan.histories), 2, *known.shape))
    for at, history in enumerate(plan.histories):
        own = ages <= history
        fading = plan.fading(ages[own], history)
        weights = windows[own, at] * (1 if fading is None else fading[:, None, None])
        spread = _MEAN_MISS_TO_SD * (np.nan_to_num(miss[own, at]) * weights).sum(0) / weights.sum(0)
        least[at] = _LEAST_SHARE * critical * spread
        found[at] = np.fmax(critical * spread, _beyond_peaks(plan, peaks[own, at]))
        ends[at] = _beyond_extremes(extremes[own], plan.sensitivity)
        if at < len(plan.histories) - 1:
            found[at, :, weights.sum(0) < _FEWEST_PEAKS] = np.nan
    floors = plan.of_measures("floors").transpose(2, 0, 1)
    floors = np.maximum(floors, plan.of_measures("least_share") * np.abs(level)[:, None] + _LEAST)
    accepted = np.fmax.reduce(np.where(verdicts[:, None, None] == ACCEPTED, peaks, 0))
    has_a_cycle = stacked([cycle.covered for cycle in past], groups, 0).sum(0) >= plan.slots
    is_ready = has_a_cycle & (known >= np.where(plan.peaked, _FEWEST_PEAKS, _FEWEST_WINDOWS))

    def settled(distances: np.ndarray) -> np.ndarray:
        distances = np.maximum(np.where(np.isnan(found), distances[-1], distances), floors)
        distances = with_precedent(distances / plan.sensitivity, accepted)
        return np.where(is_ready & ~np.isnan(level[:, None]), distances, np.nan).astype(np.float32)

    return settled(found), settled(least), ends.astype(np.float32)


def _beyond_extremes(extremes: np.ndarray, sensitivity: float) -> np.ndarray:
    low, high = np.fmin.reduce(extremes[:, 0]), np.fmax.reduce(extremes[:, 1])
    margin = _RANGE_MARGIN * (high - low) / sensitivity
    return np.array([low - margin, high + margin])


def with_precedent(found: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Wide enough for what a user called expected."""
    return np.maximum(found, _ACCEPTED_MARGIN * np.nan_to_num(peaks))


def _beyond_peaks(plan: Plan, peaks: np.ndarray) -> np.ndarray:
    ordered, count = np.sort(peaks, axis=0), known_count(peaks)
    ranks = bootstrap_ranks(len(peaks), _QUANTILE)[count]
    of_faults = bootstrap_ranks(len(peaks), _QUANTILE_OF_FAULTS)[count[0]]
    ranks[0] = np.where(plan.of_measures("drops_are_faults"), of_faults, ranks[0])
    ranks = np.where(plan.of_measures("ranged"), bootstrap_ranks(len(peaks), _VQ)[count], ranks)
    high, middle = at_rank(ordered, ranks), at_rank(ordered, (count - 1) // 2)
    return np.asarray(_MARGIN * high + _TAIL * (high - middle) + _BOTH * plan.of_measures("ranged") * high.mean(0))


@functools.lru_cache(maxsize=512)
def bootstrap_ranks(most: int, quantile: float) -> np.ndarray:
    """For each number of cycles, the rank of the peak that is the bootstrap's upper bound on a quantile.

    Whole cycles are resampled, since neighbouring windows are alike. No draws are needed: the m-th smallest
    of a resample is at most the k-th smallest of n if m or more draws are, each with the chance k / n.
    """
    from scipy import special

    ranks = [0]
    for count in range(1, most + 1):
        wanted = max(round(quantile * count), 1)
        chances = special.bdtrc(wanted - 1, count, np.arange(1, count + 1) / count)
        ranks.append(int(np.searchsorted(chances, _CONFIDENCE)))
    return np.array(ranks)


@functools.lru_cache(maxsize=64)
def _critical_scores(series: int) -> np.ndarray:
    return np.array([critical_score(series, windows) for windows in range(61)])
