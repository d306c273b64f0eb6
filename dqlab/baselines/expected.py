"""Expected values from a robust split into trend, level and seasons. Each column of a frame is a series."""

import numpy as np
import pandas as pd

from dqlab.baselines.seasonality import FOLDS, Season, Seasons
from dqlab.baselines.tuning import RETROSPECTIVE


def expected_values(history: pd.DataFrame, seasons: Seasons) -> np.ndarray:
    """Each window's value comes from a fit that did not see it: the windows take turns in five folds."""
    expected = np.full(history.shape, np.nan)
    for fold in range(FOLDS):
        if (judged := seasons.folds == fold).any():
            seen = history.to_numpy(copy=True)
            seen[judged] = np.nan
            level, season = decompose(pd.DataFrame(seen), seasons)
            expected[judged] = (level + season)[judged]
    return expected


def decompose(history: pd.DataFrame, seasons: Seasons) -> tuple[np.ndarray, np.ndarray]:
    """The level, with its trend, and the seasonal part. Both are there for missing windows too."""
    lag = _whole_periods(min(seasons.span // 4, len(history) // 3), seasons.period)
    trend = np.arange(len(history))[:, None] * _slope(history, lag)
    rest = history - trend
    season = _seasonal(rest - rest.median(), seasons.cycles[:1])
    if seasons.cycles:
        season = _seasonal(rest - _level(rest - season, seasons), seasons.cycles)
    return trend + _level(rest - season, seasons), season


def _whole_periods(windows: int, period: int) -> int:
    return max(windows // period * period or windows, 1)


def _slope(history: pd.DataFrame, lag: int) -> np.ndarray:
    """The median change over a lag, which a lasting shift does not tilt."""
    changes = history.diff(lag)
    return np.where(changes.count() >= RETROSPECTIVE.fewest_for_slope, changes.median() / lag, 0.0)


def _seasonal(rest: pd.DataFrame, cycles: tuple[Season, ...]) -> np.ndarray:
    season = np.zeros(rest.shape)
    for slots, fewest in cycles:
        codes = pd.factorize(slots)[0]
        grouped = (rest - season).groupby(codes)
        counts, effects = grouped.count().to_numpy(), grouped.median().to_numpy()
        if (is_few := counts < fewest).any():
            # An anomaly among a few values would echo in the other cycles, so only what all share counts.
            shared = np.clip(0, grouped.min().to_numpy(), grouped.max().to_numpy())
            effects = np.where(is_few, np.where(counts > fewest // 2, shared, 0), effects)
        season += effects[codes]
    return season


def _level(rest: pd.DataFrame, seasons: Seasons) -> np.ndarray:
    order = np.arange(len(rest))
    blocks = rest.groupby(order // seasons.block).median() if seasons.block > 1 else rest
    level = blocks.rolling(seasons.blocks, center=True, min_periods=1).median()
    if level.isna().to_numpy().any():
        level = level.interpolate(limit_direction="both")
    values, half = level.to_numpy(copy=True), seasons.blocks // 2
    if len(blocks) >= 2 * seasons.blocks:
        # Near an end the median looks mostly one way, and lags behind a local trend.
        behind = np.arange(1, half + 1)[:, None] / 2
        values[-half:] += behind * _slope(blocks.iloc[-seasons.blocks :], half // 2)
        values[:half] -= behind[::-1] * _slope(blocks.iloc[: seasons.blocks], half // 2)
    return values[order // seasons.block]
