"""Expected values from a robust split into trend, level and seasons. Each column of a table is a series."""

import itertools

import bottleneck
import numpy as np

from dqlab.baselines.seasonality import FOLDS, Season, Seasons
from dqlab.baselines.spread import MAD_TO_SD
from dqlab.baselines.tuning import RETROSPECTIVE
from dqlab.common import parallel

# Fits run side by side while their tables have fewer cells than this, and so stay in the processor's cache.
CELLS_AT_ONCE = 2**16
_HELD_OUT = list(itertools.combinations_with_replacement(range(FOLDS), 2))


def cross_validated(history: np.ndarray, seasons: Seasons) -> np.ndarray:
    """For each fold, the values expected by fits that saw neither that fold nor the window's own.

    So a fold's table gives its windows' expected values, and residuals elsewhere to which they added nothing.
    """
    expected = np.full((FOLDS, *history.shape), np.nan)
    in_fold = [seasons.folds == fold for fold in range(FOLDS)]
    at_once = max(CELLS_AT_ONCE // max(history.size, 1), 1)

    def fill(pairs: list[tuple[int, int]]) -> None:
        seen = np.hstack([np.where((in_fold[a] | in_fold[b])[:, None], np.nan, history) for a, b in pairs])
        for (a, b), fit in zip(pairs, np.hsplit(np.add(*decompose(seen, seasons)), len(pairs)), strict=True):
            expected[a, in_fold[b]], expected[b, in_fold[a]] = fit[in_fold[b]], fit[in_fold[a]]

    batches = [_HELD_OUT[at : at + at_once] for at in range(0, len(_HELD_OUT), at_once)]
    parallel.mapped(fill, batches, threads=len(batches) > 1)
    return expected


def decompose(history: np.ndarray, seasons: Seasons) -> tuple[np.ndarray, np.ndarray]:
    """The level, with its trend, and the seasonal part. Both are there for missing windows too."""
    lag = min(seasons.span // 4, len(history) // 3)
    lag = max(lag // seasons.period * seasons.period or lag, 1)
    trend = np.arange(len(history))[:, None] * _slope(history, lag)
    rest = history - trend
    season = _seasonal(rest - _median(rest), seasons.cycles[:1])
    if seasons.cycles:
        season = _seasonal(rest - _level(rest - season, seasons), seasons.cycles)
    return trend + _level(rest - season, seasons), season


def running_median(values: np.ndarray, width: int, fewest: int = 1) -> np.ndarray:
    """Centred, along the first axis, of the values that are there."""
    ahead = (width - 1) // 2
    padded = np.full((max(len(values) + ahead, width), *values.shape[1:]), np.nan)
    padded[: len(values)] = values
    return np.asarray(bottleneck.move_median(padded, width, fewest, axis=0))[ahead : ahead + len(values)]


def _median(values: np.ndarray) -> np.ndarray:
    return _of_groups(values, np.arange(max(len(values), 1))[None])[1][0]


def _of_groups(values: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, ...]:
    """The count, median, least and greatest of each group and column. Sorting is NumPy's quickest way."""
    padded = np.full((values.shape[1], len(values) + 1), np.nan)
    padded[:, :-1] = values.T
    groups = padded.take(members, axis=1, mode="wrap")
    groups.sort()
    counts = np.count_nonzero(~np.isnan(groups), axis=-1)
    flat, firsts = groups.ravel(), np.arange(0, groups.size, groups.shape[-1]).reshape(counts.shape)
    last = np.maximum(counts - 1, 0)
    medians = (flat[firsts + (last >> 1)] + flat[firsts + (counts >> 1)]) / 2
    return counts.T, medians.T, groups[..., 0].T, flat[firsts + last].T


def _slope(history: np.ndarray, lag: int) -> np.ndarray:
    """The median change over a lag, which a lasting shift does not tilt."""
    changes = history[lag:] - history[:-lag]
    is_clear = np.count_nonzero(~np.isnan(changes), axis=0) >= RETROSPECTIVE.fewest_for_slope
    return np.where(is_clear, _median(changes) / lag, 0.0)


def _seasonal(rest: np.ndarray, cycles: tuple[Season, ...]) -> np.ndarray:
    season = np.zeros(rest.shape)
    for cycle in cycles:
        counts, effects, least, greatest = _of_groups(rest - season, cycle.members)
        # An anomaly among a few values would echo in the other cycles, so only what all share counts.
        shared = np.where(counts > cycle.fewest // 2, np.clip(0, least, greatest), 0)
        effects = np.where(counts < cycle.fewest, shared, effects)
        if cycle.of_dates:
            effects = np.where(_is_often_far(rest - season), 0, effects)
        season += effects.take(cycle.codes, axis=0)
    return season


def _is_often_far(residuals: np.ndarray) -> np.ndarray:
    """Where far values are common, as downpours are, two fall on the same date by chance."""
    distances = np.abs(residuals)
    far = np.count_nonzero(distances > RETROSPECTIVE.far * MAD_TO_SD * _median(distances), axis=0)
    return np.asarray(far > RETROSPECTIVE.most_holidays * np.count_nonzero(~np.isnan(distances), axis=0))


def _level(rest: np.ndarray, seasons: Seasons) -> np.ndarray:
    blocks = _of_groups(rest, seasons.in_blocks.members)[1] if seasons.block > 1 else rest
    level, half = running_median(blocks, seasons.blocks), seasons.blocks // 2
    is_gap, places = np.isnan(level), np.arange(len(level))
    for at in np.flatnonzero(is_gap.any(axis=0) & ~is_gap.all(axis=0)):
        known = ~is_gap[:, at]
        level[:, at] = np.interp(places, places[known], level[known, at])
    if len(blocks) >= 2 * seasons.blocks:
        # Near an end the median looks mostly one way, and lags behind a local trend.
        behind = np.arange(1, half + 1)[:, None] / 2
        level[-half:] += behind * _slope(blocks[-seasons.blocks :], half // 2)
        level[:half] -= behind[::-1] * _slope(blocks[: seasons.blocks], half // 2)
    return level.take(seasons.in_blocks.codes, axis=0) if seasons.block > 1 else level
