"""How far from its expected value an ordinary window may lie."""

from dataclasses import dataclass

import numpy as np

from dqlab.baselines.seasons import FOLDS

MAD_TO_SD = 1.4826
FEWEST_WINDOWS = 8
_FALSE_ALARMS = 0.002
_STEADIEST = 0.1
_TAIL_SHARE, _TAIL_QUANTILE = 0.05, 1.645
_FEWEST_RUNS = 4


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


def spreads(residuals: np.ndarray, noise: Noise, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's standard deviation downwards and upwards, from the residuals of the other folds."""
    down, up = np.full((2, len(residuals)), np.nan)
    known = ~np.isnan(residuals)
    for fold in range(FOLDS):
        judged = folds == fold
        if (others := known & ~judged).any():
            spread = _spread(residuals[others], noise, others)
            scaled = residuals[others] / spread[others]
            down[judged], up[judged] = (spread[judged] * _tail(side * scaled, noise) for side in (-1, 1))
    return down, up


def critical_score(series: int, windows: int) -> float:
    """Student's t, for heavy tails and short histories, with Bonferroni's allowance for the number of series."""
    from scipy import special

    return float(-special.stdtrit(min(max(windows, 4) / 2, 20), _FALSE_ALARMS / 2 / max(series, 1)))


def _middle(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _spread(residuals: np.ndarray, noise: Noise, used: np.ndarray) -> np.ndarray:
    seen, usual = (MAD_TO_SD * _middle(np.abs(residuals))) ** 2, _middle(noise.sampling[used]) ** 2
    sampling = noise.sampling**2
    if noise.steady and seen < usual:
        # Only in windows of the usual size: a small one keeps the noise that it has beyond theirs.
        share = max(seen / usual, _STEADIEST**2)
        sampling = share * sampling + (1 - share) * np.maximum(sampling - usual, 0)
    return np.sqrt(np.maximum(sampling + max(seen - usual, 0), noise.floor**2))


def _tail(scaled: np.ndarray, noise: Noise) -> float:
    """How much wider than a normal one this side's tail is. A run of far windows counts once."""
    far = scaled > 3
    starts = np.flatnonzero(~(far & np.append(False, far[:-1])))
    peaks = np.maximum.reduceat(scaled, starts)
    rank = max(int(_TAIL_SHARE * len(peaks)), _FEWEST_RUNS)
    if len(peaks) < rank:
        return 1.0
    top = -np.partition(-peaks, [_FEWEST_RUNS - 1, rank - 1])
    rests = noise.intermittent and np.count_nonzero(np.abs(scaled) < 1e-6) > len(scaled) / 2
    return max(float(top[rank - 1]) / _TAIL_QUANTILE, float(top[_FEWEST_RUNS - 1]) / 2 if rests else 0, 1.0)
