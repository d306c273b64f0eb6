"""The retrospective baseline: each window of a series is scored against all its other windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from dqlab.baselines import shifts
from dqlab.baselines.band import Band, score
from dqlab.baselines.expected import CELLS_AT_ONCE, cross_validated, decompose, running_median
from dqlab.baselines.seasonality import Seasons
from dqlab.baselines.spread import FEWEST_WINDOWS, MAD_TO_SD, Noise, least_spreads, spreads
from dqlab.baselines.tuning import RETROSPECTIVE
from dqlab.common import parallel, progress

Result = TypeVar("Result")


@dataclass(frozen=True)
class ScoredSeries(Band[np.ndarray]):
    """A band of one standard deviation, with each window's score; 0 for no value. Saved in this order."""

    scores: np.ndarray
    is_shift: np.ndarray


class _Levels(NamedTuple):
    """What lasting shifts add to each window, where they start, and the excursions that are no baseline."""

    offsets: np.ndarray
    is_shift: np.ndarray
    is_excursion: np.ndarray


def judge(
    series: Sequence[np.ndarray], noises: Sequence[Noise], seasons: Seasons, usable: np.ndarray
) -> list[ScoredSeries]:
    """Windows that are not `usable` are judged, but are no part of any baseline.

    Shifts are taken out first. They would leak into the seasons, and the level would hide them.
    """
    return _in_chunks(lambda table, own: _judged(table, own, seasons, usable), series, noises)


def score_ceilings(
    series: Sequence[np.ndarray], noises: Sequence[Noise], seasons: Seasons, usable: np.ndarray
) -> list[float]:
    """A generous estimate of the highest score that `judge` can give each series, for one fit of its 16.

    Each window is held against the farthest value that the fit takes anywhere, in the narrowest spread.
    So a fault that draws the fit towards itself only raises the ceiling.
    """

    def ceilings(table: np.ndarray, own: Sequence[Noise]) -> list[float]:
        seen = np.where(usable[:, None], table, np.nan)
        fit = np.add(*decompose(seen, seasons))
        distances = np.maximum(table - fit.min(axis=0), fit.max(axis=0) - table)
        highest = np.where(np.isnan(table), 0, distances / least_spreads(seen - fit, own)).max(axis=0)
        known, (least, by_chance) = np.count_nonzero(~np.isnan(seen), axis=0), RETROSPECTIVE.ceiling_margin
        is_sure = (known >= RETROSPECTIVE.fewest_for_ceiling) & ~np.isnan(highest)
        return list(np.where(is_sure, (least + by_chance / np.sqrt(known)) * highest, np.inf))

    if np.count_nonzero(usable) < RETROSPECTIVE.fewest_for_ceiling:
        return [np.inf] * len(series)
    return _in_chunks(ceilings, series, noises)


def _in_chunks(
    work: Callable[[np.ndarray, Sequence[Noise]], list[Result]],
    series: Sequence[np.ndarray],
    noises: Sequence[Noise],
) -> list[Result]:
    """`work` takes a table with a column per series, and gives a result for each."""
    if not series:
        return []
    # Many series are the same, such as the missing rates of complete columns. Each is worked on once.
    names = [
        (
            values.tobytes(),
            noise.sampling.tobytes(),
            noise.floor,
            noise.steady,
            noise.intermittent,
            noise.widest_tail,
        )
        for values, noise in zip(series, noises, strict=True)
    ]
    twins: dict[object, int] = {}
    firsts = [twins.setdefault(name, at) for at, name in enumerate(names)]
    distinct, size = list(twins.values()), max(CELLS_AT_ONCE // max(len(series[0]), 1), 1)
    chunks = [distinct[at : at + size] for at in range(0, len(distinct), size)]

    def of_chunk(chunk: list[int]) -> list[Result]:
        with np.errstate(all="ignore"):
            return work(np.column_stack([series[at] for at in chunk]), [noises[at] for at in chunk])

    results: dict[int, Result] = {}
    finished = parallel.each(of_chunk, chunks, threads=parallel.thread_count())
    for _, (at, found) in zip(progress.steps(chunks), finished, strict=True):
        results.update(zip(chunks[at], found, strict=True))
    return [results[at] for at in firsts]


def _judged(
    table: np.ndarray, noises: Sequence[Noise], seasons: Seasons, usable: np.ndarray
) -> list[ScoredSeries]:
    seen = np.where(usable[:, None], table, np.nan)
    found = shifts.shifts_in(seen, noises, seasons, least_in_spreads=RETROSPECTIVE.shift_in_spreads)
    levels = [_levels(own, len(seen), seasons) for own in found]
    history = seen - np.column_stack([np.where(own.is_excursion, np.nan, own.offsets) for own in levels])
    fits, own_fold = cross_validated(history, seasons), (seasons.folds, np.arange(len(seen)))
    fitted, residuals, judged = fits[own_fold], history - fits, []
    residuals[own_fold] = np.nan
    misses = [running_median(np.abs(of_fold), seasons.span, FEWEST_WINDOWS) for of_fold in residuals]
    nearby = MAD_TO_SD * np.array(misses)[own_fold]
    for at, (values, noise, own) in enumerate(zip(table.T, noises, levels, strict=True)):
        down, up = spreads(residuals[..., at], noise, seasons.folds)
        # Where most windows miss by more, as on a sharp curve, the model is to blame.
        down, up = np.fmax(down, nearby[:, at]), np.fmax(up, nearby[:, at])
        # The first window of a new level is held against the old one, so that the shift is one event.
        expected = fitted[:, at] + np.where(own.is_shift, np.roll(own.offsets, 1), own.offsets)
        scores = np.nan_to_num(score(values - expected, down, up))
        judged.append(ScoredSeries(expected, down, up, scores, own.is_shift))
    return judged


def _levels(found: list[shifts.Shift], windows: int, seasons: Seasons) -> _Levels:
    """A level that is undone again, or is young, is an anomaly for as long as it lasts."""
    levels = _Levels(np.zeros(windows), np.zeros(windows, dtype=bool), np.zeros(windows, dtype=bool))
    waiting, young = list(found), min(seasons.span // 2, windows // 3)
    while waiting:
        shift = waiting.pop(0)
        stop = waiting[0].at if waiting else windows
        is_undone = bool(waiting) and abs(shift.step + waiting[0].step) < abs(shift.step) / 3
        if is_undone and stop - shift.at <= windows / 3:
            levels.is_excursion[shift.at : waiting.pop(0).at] = True
        elif not waiting and stop - shift.at <= young:
            levels.is_excursion[shift.at :] = True
        elif shift is found[0] and shift.at <= young and stop - shift.at > 2 * shift.at:
            levels.is_excursion[: shift.at] = True
        else:
            levels.offsets[shift.at :] += shift.step
            levels.is_shift[shift.at] = True
    return levels
