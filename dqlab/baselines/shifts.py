"""Lasting shifts of a series' level.

Moving sums (Eichinger and Kirch, 2018) at several widths. Each is measured against its own usual size,
so trends, slow cycles and autocorrelation are not mistaken for shifts.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqlab.baselines.expected import decompose, running_median
from dqlab.baselines.seasonality import Seasons
from dqlab.baselines.spread import MAD_TO_SD, Noise
from dqlab.baselines.tuning import RETROSPECTIVE


class Shift(NamedTuple):
    """`at` is the first window of the new level. `before` and `after` are the levels there."""

    at: int
    before: float
    after: float
    score: float

    @property
    def step(self) -> float:
        return self.after - self.before


def shortest(seasons: Seasons) -> int:
    """The windows for which a new level must hold."""
    return max(RETROSPECTIVE.shortest_shift, seasons.period)


def shifts_in(
    table: np.ndarray,
    noises: Sequence[Noise],
    seasons: Seasons,
    *,
    least_in_spreads: float = 0,
    sensitivity: float = 1,
) -> list[list[Shift]]:
    """For each column, the shifts that are at least so many times its scatter from window to window."""
    season, hold = decompose(table, seasons)[1], shortest(seasons)
    adjusted = table - season + season.mean(axis=0)
    # In a short history a shift can pass for a season. A real season leaves the series smoother.
    levels = np.where(_roughness(adjusted) < _roughness(table), adjusted, table)
    running = running_median(levels, 2 * hold - 1)
    largest = np.fmax.reduce(np.abs(running[hold:] - running[:-hold]), initial=np.nan)
    found: list[list[Shift]] = []
    for at, noise in enumerate(noises):
        places = np.flatnonzero(~np.isnan(table[:, at]))
        if len(places) < 2 * hold:
            found.append([])
            continue
        known = levels[places, at]
        floor = max(noise.floor, 0 if noise.steady else float(np.median(noise.sampling[places])) / 2)
        if largest[at] < least_in_spreads * floor:
            found.append([])
            continue
        scatter = max(_scatter(np.diff(known)) / np.sqrt(2), floor)
        least = least_in_spreads * scatter
        own = [] if largest[at] < least else _search(known, running[places, at], scatter, hold, sensitivity)
        found.append(
            [shift._replace(at=int(places[shift.at])) for shift in own if abs(shift.step) > max(least, floor)]
        )
    return found


def _roughness(table: np.ndarray) -> np.ndarray:
    return np.asarray(np.nansum(np.abs(np.diff(table, axis=0)), axis=0))


def _search(
    known: np.ndarray, running: np.ndarray, noise: float, hold: int, sensitivity: float
) -> list[Shift]:
    # A spike, or a run too short to last, is pulled in to the running median. A steep trend's ends are not.
    slopes = running_median(np.diff(known, prepend=np.nan), 2 * hold - 1)
    calm = np.where(np.abs(known - running) > 3 * noise + hold * np.abs(slopes), running, known)
    needed = (np.sqrt(2 * np.log(len(known))) + RETROSPECTIVE.shift_margin) / sensitivity
    found: dict[int, tuple[int, float]] = {}
    widths = (hold * 2**power for power in itertools.count())
    for width in itertools.takewhile(lambda width: width <= max(len(known) // 5, hold), widths):
        scores = _scores(calm, width, noise)
        for at in found:
            scores[max(at - width, 0) : at + width + 1] = 0
        while scores.max() > needed:
            at = int(np.argmax(scores))
            if _is_a_step(calm[at - width : at + width]):
                found[at] = width, float(scores[at])
            scores[max(at - width + 1, 0) : at + width] = 0
    shifts, cuts = [], [0, *sorted(found), len(known)]
    for previous, at, following in zip(cuts, cuts[1:], cuts[2:], strict=False):
        reach = max(found[at][0], 3 * hold)
        places = np.arange(max(previous, at - reach), min(following, at + reach))
        level = known[places] - _slope(known[places]) * (places - at)
        shifts.append(
            Shift(
                at, float(np.median(level[places < at])), float(np.median(level[places >= at])), found[at][1]
            )
        )
    return shifts


def _scatter(values: np.ndarray) -> float:
    """A standard deviation that a few far values do not move, and that ties do not bring to zero."""
    distances = np.abs(values - np.median(values))
    middle, high = np.quantile(distances, [0.5, 0.8])
    return float(max(MAD_TO_SD * middle, high / 1.282))


def _scores(values: np.ndarray, width: int, noise: float) -> np.ndarray:
    sums = np.append(0, np.cumsum(values - values[0]))
    steps = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width
    usual = noise * np.sqrt(2 / width)
    if len(steps) >= 4 * width:
        steps -= np.median(steps)
        # Few independent steps give an unsure measure of the usual one.
        usual = max(usual, MAD_TO_SD * np.median(np.abs(steps)) * (1 + 2 * width / len(steps)))
    else:
        steps -= _slope(values) * width
    return np.pad(np.abs(steps) / usual, (width, width - 1))


def _is_a_step(values: np.ndarray) -> bool:
    """Whether the two halves differ by more than their slope accounts for."""
    width = len(values) // 2
    step = values[width:].mean() - values[:width].mean()
    return bool(abs(step - _slope(values) * width) >= 0.6 * abs(step))


def _slope(values: np.ndarray) -> float:
    """That of a trend, if it is clear."""
    lag = max(len(values) // 8, 1)
    low, middle, high = np.quantile((values[lag:] - values[:-lag]) / lag, [0.2, 0.5, 0.8])
    return float(middle) if low * high > 0 else 0.0
