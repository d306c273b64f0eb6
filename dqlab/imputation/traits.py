"""A few cheap figures that say what a series and its gaps are like."""

import numpy as np

from dqlab.imputation.task import Task

# For each trait, the difference that counts as one unit of distance.
SCALES = {
    "length": 6.0,
    "roughness": 1.5,
    "momentum": 0.35,
    "season": 0.25,
    "spikes": 1.0,
    "share": 4.0,
    "gap": 1.5,
    "gap_in_periods": 0.7,
}
_MOST_ROWS = 2**15


def traits_of(task: Task) -> dict[str, float]:
    """None depends on the values' unit. Sizes and ratios are base 2 logarithms.

    `roughness` is the variance of the steps over that of the values, `momentum` how a step goes with the one
    before, `season` how changes go with those a cycle earlier, and `spikes` how heavy the steps' tails are.
    """
    span = task.longest_series
    values = task.values[span][-_MOST_ROWS:]
    values = values / (np.abs(_known(values)).max(initial=0) or 1)
    steps = np.diff(values)
    if len(known_steps := _known(steps)) < 3:
        known_steps = np.diff(_known(values))
    size, spread = np.abs(known_steps), np.var(_known(values)) if len(known_steps) else 0
    lengths = task.runs(task.wanted)[1]
    # The gap that a typical missing value is in.
    gap = float(lengths @ np.log2(lengths) / lengths.sum()) if len(lengths) else 0.0
    seasons = {period: _season(values, period, 2**gap) for period in task.periods}
    period = max(seasons, key=seasons.__getitem__, default=0)
    return {
        "length": float(np.log2(max(span.stop - span.start, 1))),
        "roughness": float(np.log2(max(np.mean(size**2) / spread, 2**-10))) if spread else -10.0,
        "momentum": _correlation(steps, 1),
        "season": seasons.get(period, 0.0),
        "spikes": float(np.log2(np.sqrt(np.mean(size**2)) / size.mean())) if size.any() else 0.0,
        "share": float(np.log2(max(task.wanted.mean(), 0.01))),
        "gap": gap,
        "gap_in_periods": min(2**gap / period, 1.0) if period else 0.0,
    }


def distances(traits: dict[str, float], others: np.ndarray) -> np.ndarray:
    """To each row of `others`, whose columns are in the order of `SCALES`."""
    own = np.array([traits[name] for name in SCALES])
    return np.sqrt((((others - own) / np.array(list(SCALES.values()))) ** 2).sum(axis=1))


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _season(values: np.ndarray, period: int, gap: float) -> float:
    """Over a stretch like the gaps, as a slow cycle does not help with a single missing value."""
    reach = int(np.clip(gap, 1, max(period // 2, 1)))
    return max(_correlation(values[reach:] - values[:-reach], period), 0.0)


def _correlation(values: np.ndarray, lag: int) -> float:
    both = ~np.isnan(values[lag:] + values[:-lag])
    if both.sum() < 3:
        return 0.0
    a, b = (part[both] - part[both].mean() for part in (values[lag:], values[:-lag]))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))
