"""The fixed baseline, for batches yet to come: a band for a series."""

import numpy as np

from dqlab.baselines.band import Band
from dqlab.baselines.pattern import Pattern
from dqlab.baselines.spread import FEWEST_WINDOWS, Noise, usual_spread
from dqlab.baselines.tuning import FIXED
from dqlab.summaries import ragged


def ranks_of(values: np.ndarray) -> np.ndarray:
    """How many of the values lie below each."""
    order, ranks = values.argsort(), np.empty(len(values))
    ranks[order] = np.maximum.accumulate(np.arange(len(values)) * ragged.run_starts(values[order]))
    return ranks


def median(values: np.ndarray) -> float:
    """On a few hundred values, `np.median` takes five times as long."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def persistence(values: np.ndarray) -> float:
    """How much each window resembles the one before, from 0 to 1, beyond what chance gives."""
    if len(values) < FEWEST_WINDOWS or not np.ptp(values):
        return 0.0
    ranks = ranks_of(values)
    ranks -= ranks.mean()
    return max(float(ranks[1:] @ ranks[:-1] / (ranks @ ranks)), 0.0)


def wander(means: np.ndarray) -> float:
    """How far a level has moved, if it drifts as a temperature does. It may well move as far again."""
    means = means[~np.isnan(means)]
    return float(np.ptp(means)) if persistence(means) >= FIXED.drifting else 0.0


def band(values: np.ndarray, noise: Noise, chance: float) -> Band[float]:
    """The centre of a series, and how far below and above it a new window lies with this chance.

    NaN marks the windows to leave out. Each side has its own spread, from a high quantile, so the few
    windows beyond that quantile widen nothing. Windows that resemble their neighbours count as fewer.
    """
    from scipy import special

    used = ~np.isnan(values)
    values = values[used]
    centre, count = median(values), len(values)
    residuals = values - centre
    spread = usual_spread(residuals, noise, used)
    if count < FEWEST_WINDOWS:
        # Both this batch and the next have their sampling error.
        spread = max(spread, median(noise.sampling[used]))
        width = -special.ndtri(chance) * spread * np.sqrt(1 + 1 / count)
        width = max(width, FIXED.envelope * float(np.sort(np.abs(residuals))[-1 - (count > 3)]))
        return Band(centre, width, width)
    alike = persistence(values)
    effective = max(count * (1 - alike) / (1 + alike), 2)
    critical = -special.stdtrit(min(max(effective - 1, FIXED.degrees[0]), FIXED.degrees[1]), chance)
    rank = max(round(FIXED.tail_share * count), 2)
    normal = -special.ndtri((rank - 0.4) / count)

    def width_of(distances: np.ndarray) -> float:
        far = float(np.partition(distances, -rank)[-rank])
        own = min(max(far / normal, spread), spread * noise.widest_tail if spread else np.inf)
        return float(max(critical * own * np.sqrt(1 + 1 / effective), FIXED.envelope * far))

    return Band(centre, width_of(-residuals), width_of(residuals))


def least_width(noise: Noise, used: np.ndarray, chance: float) -> float:
    """No `band` on the `used` windows is narrower to either side, whatever their values."""
    from scipy import special

    spread = noise.floor if noise.steady else max(noise.floor, median(noise.sampling[used]))
    return float(-special.ndtri(chance) * spread)


def seasonal_bands(
    values: np.ndarray, noise: Noise, pattern: Pattern, seen: np.ndarray, chance: float
) -> tuple[Band[np.ndarray], np.ndarray]:
    """A band for each season of the week (rows) and of the year (columns), and the `seen` residuals.

    Seasons share one scatter, to which each adds its own sampling error. One that was not seen keeps its
    expected value from all the `values`.
    """
    week, year, own = pattern.week, pattern.year, np.where(seen, values, np.nan)
    weekly, yearly = pattern.effects(own)
    if np.isnan(weekly).any() or np.isnan(yearly).any():
        weekly, yearly = map(np.nan_to_num, pattern.effects(values))
    residuals = own - pattern.level - weekly[week.of_window] - yearly[year.of_window]
    used = ~np.isnan(residuals)
    sampling = np.nan_to_num(week.medians(np.where(np.isnan(values), np.nan, noise.sampling)))
    usual, spread = float(np.median(noise.sampling[used])), usual_spread(residuals[used], noise, used)
    ratios = np.sqrt(1 + np.maximum(sampling**2 - usual**2, 0) / (max(spread, usual) ** 2 or 1))
    pooled = band(residuals / ratios[week.of_window], noise, chance)
    # A season's own median fits its windows better than it will fit new ones.
    fitted = min((len(weekly) + len(yearly)) / used.sum(), 0.5)
    sizes = np.maximum(np.bincount(week.of_window[used], minlength=len(weekly)), 1)
    widths = (ratios * np.sqrt((1 + 1.5 / sizes) / (1 - fitted)))[:, None]
    # A season may come early or late, so its band leans towards its neighbours'.
    steps = np.array([np.roll(yearly, step) - yearly for step in (-1, 0, 1)])
    down, up = (
        width * widths + FIXED.lean * step * (step <= width)
        for width, step in ((pooled.down, -steps.min(axis=0)), (pooled.up, steps.max(axis=0)))
    )
    return Band(weekly[:, None] + yearly + pooled.expected, down, up), residuals
