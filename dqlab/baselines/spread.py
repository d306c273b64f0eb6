"""The standard deviation of a series' residuals, and the critical score."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.baselines.tuning import RETROSPECTIVE

MAD_TO_SD = 1.4826
FEWEST_WINDOWS = 8


@dataclass(frozen=True)
class Noise:
    """What is known of a series' scatter before looking at it.

    `sampling` is each window's standard error, and `floor` the least spread that counts. A series that is
    `steady` may scatter less than sampling would make it, as a sensor's row count does. An `intermittent`
    one may rest at one value and leave it now and then, as rain does.
    """

    sampling: np.ndarray
    floor: float
    steady: bool = False
    intermittent: bool = False
    widest_tail: float = np.inf


def spreads(residuals: np.ndarray, noise: Noise, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's standard deviation downwards and upwards, from its fold's row of `residuals`."""
    down, up = np.full((2, len(folds)), np.nan)
    for fold, of_fold in enumerate(residuals):
        judged = folds == fold
        if (others := ~np.isnan(of_fold)).any():
            spread = _spread(of_fold[others], noise, others)
            scaled = of_fold[others] / spread[others]
            down[judged], up[judged] = (
                spread[judged] * min(_tail(side * scaled), noise.widest_tail) for side in (-1, 1)
            )
    return down, up


def least_spreads(residuals: np.ndarray, noises: Sequence[Noise]) -> np.ndarray:
    """What `spreads` gives at the least, for a column per series: with no tails, and lower quantiles."""
    sampling = np.stack([noise.sampling for noise in noises]) ** 2
    used = ~np.isnan(residuals.T)
    counts, each = np.count_nonzero(used, axis=1), np.arange(len(noises))
    distances, ordered = np.sort(np.abs(residuals.T)), np.sort(np.where(used, sampling, np.nan))
    middle, most = (distances[each, (counts * q).astype(int)] for q in RETROSPECTIVE.ceiling_quantiles)
    usual = ordered[each, counts // 2]
    is_steady = np.array([noise.steady for noise in noises]) & (most**2 < usual)
    shares = np.where(is_steady, most**2 / usual, 1)
    variances = shares[:, None] * sampling + np.maximum((MAD_TO_SD * middle) ** 2 - usual, 0)[:, None]
    return np.asarray(np.maximum(np.sqrt(variances.T), [noise.floor for noise in noises]))


def usual_spread(residuals: np.ndarray, noise: Noise, used: np.ndarray) -> float:
    """The standard deviation of a window of the usual size, from the residuals of the `used` windows."""
    return float(np.median(_spread(residuals, noise, used)[used]))


def critical_score(series: int, windows: int) -> float:
    """Student's t, for heavy tails and short histories, with Bonferroni's allowance for many series."""
    from scipy import special

    return float(
        -special.stdtrit(min(max(windows, 4) / 2, 30), RETROSPECTIVE.false_alarms / 2 / max(series, 1))
    )


def _quantile(values: np.ndarray, q: float) -> np.float64:
    rank = int(len(values) * q)
    return np.float64(np.partition(values, rank)[rank])


def _spread(residuals: np.ndarray, noise: Noise, used: np.ndarray) -> np.ndarray:
    distances, sampling, floor = np.abs(residuals), noise.sampling**2, noise.floor
    seen, usual = (MAD_TO_SD * _quantile(distances, 0.5)) ** 2, _quantile(sampling[used], 0.5)
    if noise.steady and (most := _quantile(distances, 0.85) ** 2) < usual / 2:
        # Only in windows of the usual size: a small one keeps the noise that it has beyond theirs.
        share = max(most / usual, RETROSPECTIVE.steadiest**2)
        sampling = share * sampling + (1 - share) * np.maximum(sampling - usual, 0)
    if noise.intermittent and _quantile(distances, 0.3) <= floor / 100:
        departures = _peaks(distances, distances > floor)
        departures = departures[departures > floor]
        if len(departures) >= np.clip(len(distances) / 50, *RETROSPECTIVE.fewest_departures):
            floor = max(floor, _quantile(departures, 0.75) / RETROSPECTIVE.departure_in_spreads)
    return np.sqrt(np.maximum(sampling + max(seen - usual, 0), np.square(floor)))


def _peaks(values: np.ndarray, is_far: np.ndarray) -> np.ndarray:
    """The values, with each run of far ones as its highest: a fault that lasts is still one event."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = ~(is_far[1:] & is_far[:-1])
    return np.maximum.reduceat(values, starts.nonzero()[0])


def _tail(scaled: np.ndarray) -> float:
    """How much wider than a normal one this side's tail is."""
    is_far = scaled > RETROSPECTIVE.far
    far_count = np.count_nonzero(is_far)
    peaks = np.sort(_peaks(scaled, is_far) if far_count > 1 else scaled)[::-1]
    rank = max(int(RETROSPECTIVE.tail_share * len(peaks)), RETROSPECTIVE.fewest_runs)
    # A tail trails off. Windows that lie apart from all others, however many, are no part of it.
    far = [peak for peak in peaks[:far_count].tolist() if peak > RETROSPECTIVE.far]
    pairs = enumerate(itertools.pairwise([*far, RETROSPECTIVE.far]))
    apart = [at for at, (peak, following) in pairs if peak >= RETROSPECTIVE.apart * following]
    rank += apart[-1] + 1 if apart and apart[-1] < len(peaks) / 4 else 0
    return max(float(peaks[rank - 1]) / RETROSPECTIVE.tail_quantile, 1.0) if len(peaks) >= rank else 1.0
