"""Lasting shifts of a series' level.

Moving sums (Eichinger and Kirch, 2018) at several widths. Each is measured against its own usual size,
so trends, slow cycles and autocorrelation are not mistaken for shifts.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.baselines.spread import MAD_TO_SD

SHORTEST = 7
_MARGIN = 1.6


class Shift(NamedTuple):
    """`at` is the first window of the new level. `before` and `after` are the levels next to it."""

    at: int
    before: float
    after: float
    score: float


def find_shifts(
    values: np.ndarray, floor: float, shortest: int = SHORTEST, sensitivity: float = 1
) -> list[Shift]:
    """In values that have no season left. A new level must hold for `shortest` windows."""
    places = np.flatnonzero(~np.isnan(values))
    known = values[places]
    if len(known) < 2 * shortest:
        return []
    noise = max(_scatter(np.diff(known)) / np.sqrt(2), floor)
    # A spike, or a run too short to last, is pulled in to the running median.
    running = pd.Series(known).rolling(2 * shortest - 1, center=True, min_periods=1).median().to_numpy()
    calm = np.where(np.abs(known - running) > 3 * noise, running, known)
    needed = (np.sqrt(2 * np.log(len(known))) + _MARGIN) / sensitivity
    found: dict[int, tuple[int, float]] = {}
    widths = (shortest * 2**power for power in itertools.count())
    for width in itertools.takewhile(lambda width: width <= max(len(known) // 5, shortest), widths):
        scores = _scores(calm, width, noise)
        for at in found:
            scores[max(at - width, 0) : at + width + 1] = 0
        while scores.max() > needed:
            at = int(np.argmax(scores))
            found[at] = width, float(scores[at])
            scores[max(at - width, 0) : at + width + 1] = 0
    shifts = []
    cuts = [0, *sorted(found), len(known)]
    for previous, at, following in zip(cuts, cuts[1:], cuts[2:], strict=False):
        reach = max(found[at][0], 4 * shortest)
        before, after = known[max(previous, at - reach) : at], known[at : min(following, at + reach)]
        shifts.append(Shift(int(places[at]), float(np.median(before)), float(np.median(after)), found[at][1]))
    return shifts


def _scatter(values: np.ndarray) -> float:
    """A standard deviation that a few far values do not move, and that ties do not bring to zero."""
    distances = np.abs(values - np.median(values))
    return float(max(MAD_TO_SD * np.median(distances), np.quantile(distances, 0.9) / 1.645))


def _scores(values: np.ndarray, width: int, noise: float) -> np.ndarray:
    sums = np.append(0, np.cumsum(values - values[0]))
    steps = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width
    usual = noise * np.sqrt(2 / width)
    if len(steps) >= 4 * width:
        steps -= np.median(steps)
        # Few independent steps give an unsure measure of the usual one.
        usual = max(usual, MAD_TO_SD * np.median(np.abs(steps)) * (1 + 2 * width / len(steps)))
    else:
        steps -= _drift(values, width) * width
    return np.pad(np.abs(steps) / usual, (width, width - 1))


def _drift(values: np.ndarray, width: int) -> float:
    """The slope of a trend, if it is clear."""
    lag = max(min(width // 2, len(values) // 8), 1)
    changes = (values[lag:] - values[:-lag]) / lag
    low, middle, high = np.quantile(changes, [0.3, 0.5, 0.7])
    return float(middle) if low * high > 0 else 0.0
