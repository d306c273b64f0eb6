"""Every window of many series, held against the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.baselines import shifts
from dqlab.baselines.expected import decompose, expected_values
from dqlab.baselines.seasons import Seasons
from dqlab.baselines.spread import Noise, spreads

# A shift counts as an anomaly only if one window that far off would be unusual too.
_SHIFT_IN_SPREADS = 4


@dataclass(frozen=True)
class Judged:
    """`scores` are distances from `expected` in the standard deviations `down` and `up`; 0 for no value."""

    expected: np.ndarray
    down: np.ndarray
    up: np.ndarray
    scores: np.ndarray
    is_shift: np.ndarray


def judge(
    series: Sequence[np.ndarray], noises: Sequence[Noise], seasons: Seasons, usable: np.ndarray
) -> list[Judged]:
    """Windows that are not `usable` are judged, but are no part of any baseline."""
    if not series:
        return []
    history = pd.DataFrame(np.where(usable[:, None], np.column_stack(series), np.nan))
    expected, (levels, season) = expected_values(history, seasons), decompose(history, seasons)
    judged = []
    for at, (values, noise) in enumerate(zip(series, noises, strict=True)):
        own, seen = expected[:, at], np.where(usable, values, np.nan)
        down, up = spreads(seen - own, noise, seasons.folds)
        is_shift = _hold_level(own, seen, levels[:, at], season[:, at], np.fmax(down, up), seasons)
        scores = np.nan_to_num((values - own) / np.where(values < own, down, up))
        judged.append(Judged(own, down, up, scores, is_shift))
    return judged


def shortest_shift(seasons: Seasons) -> int:
    return max(shifts.SHORTEST, seasons.period)


def _hold_level(
    expected: np.ndarray,
    values: np.ndarray,
    level: np.ndarray,
    season: np.ndarray,
    spread: np.ndarray,
    seasons: Seasons,
) -> np.ndarray:
    """The running level follows a shift, and would hide it. Marks the shifts, and corrects `expected`.

    A lasting shift is one event. One that is undone again is an anomaly for as long as it lasts.
    """
    is_shift = np.zeros(len(values), dtype=bool)
    if np.isnan(spread).all():
        return is_shift
    usual = float(np.nanmedian(spread))
    if not np.ptp(level) > _SHIFT_IN_SPREADS * usual:
        return is_shift
    found = shifts.find_shifts(values - season, usual / 4, shortest_shift(seasons))
    found = [shift for shift in found if abs(shift.after - shift.before) > _SHIFT_IN_SPREADS * usual]
    near = seasons.span // 2
    while found:
        shift = found.pop(0)
        step, stop = shift.after - shift.before, found[0].at if found else len(values)
        is_undone = bool(found) and abs(found[0].after - shift.before) < abs(step) / 3
        _level_out(expected, season, slice(max(shift.at - near, 0), shift.at), shift.before, step)
        if is_undone and stop - shift.at <= len(values) / 3:
            back = found.pop(0)
            expected[shift.at : stop] = (
                np.linspace(shift.before, back.after, stop - shift.at) + season[shift.at : stop]
            )
            _level_out(expected, season, slice(stop, stop + near), back.after, step)
        elif stop - shift.at > near or stop < len(values):
            _level_out(expected, season, slice(shift.at, min(shift.at + near, stop)), shift.after, step)
            expected[shift.at], is_shift[shift.at] = shift.before + season[shift.at], True
    return is_shift


def _level_out(expected: np.ndarray, season: np.ndarray, windows: slice, level: float, step: float) -> None:
    """Beside a shift, the running median may have taken the other side's level."""
    own = level + season[windows]
    expected[windows] = np.where(np.abs(expected[windows] - own) > abs(step) / 4, own, expected[windows])
