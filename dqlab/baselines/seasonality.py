"""Seasonality: the cycles that the calendar gives a series, and those that its spectrum shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.baselines.calendar import Calendar
from dqlab.baselines.tuning import RETROSPECTIVE
from dqlab.table.times import DAY, HOUR

FOLDS = 5
_BLOCKS = RETROSPECTIVE.level_blocks


@dataclass(frozen=True)
class _SpectrumTuning:
    # These bound the work.
    most_rows: int = 2**17
    most_periods: int = 3
    peaks: int = 6
    # A peak has so many times the power of the frequencies round it.
    least_power: float = 8
    # A period must repeat so often, with an autocorrelation of `weakest` and of so many standard errors.
    fewest_cycles: int = 3
    weakest: float = 0.12
    standard_errors: float = 3.2
    # Multiples of a period show it too, and a little better by chance. This share of their strength will do.
    divisor_share: float = 0.75
    # A multiple is a cycle of its own if its autocorrelation leads that of the next multiples by this much.
    multiple_lead: float = 0.03


_SPECTRUM = _SpectrumTuning()


def is_weekend(weekdays: np.ndarray) -> np.ndarray:
    """Monday is 0."""
    return weekdays >= 5


@dataclass(frozen=True)
class Season:
    """Each window's place in a cycle. It takes `fewest` values of one place to outvote an anomaly.

    A cycle `of_dates` has very many places with few values each, and is there for the holidays.
    """

    slots: np.ndarray
    fewest: int = 3
    of_dates: bool = False

    @cached_property
    def codes(self) -> np.ndarray:
        return np.asarray(pd.factorize(self.slots)[0])

    @cached_property
    def members(self) -> np.ndarray:
        """A row for each code, with its windows and then -1."""
        sizes, order = np.bincount(self.codes, minlength=1), np.argsort(self.codes, kind="stable")
        members = np.full((len(sizes), max(sizes.max(), 1)), -1)
        members[np.arange(members.shape[1]) < sizes[:, None]] = order
        return members


@dataclass(frozen=True)
class Seasons:
    """`cycles` go from coarse to fine.

    The level is a running median over `blocks` blocks of `block` windows. A lag of `period` keeps the season.
    """

    cycles: tuple[Season, ...]
    folds: np.ndarray
    period: int = 1
    block: int = 1
    blocks: int = _BLOCKS

    @classmethod
    def none(cls, windows: int) -> "Seasons":
        return cls((), np.arange(windows) % FOLDS)

    @classmethod
    def of(cls, starts: pd.DatetimeIndex, micros: int) -> "Seasons":
        """For windows that follow one another, each about `micros` long."""
        wall, order = starts.tz_localize(None), np.arange(len(starts))
        month, weekday, _, day = Calendar.of(starts)
        days = len(starts) * micros / DAY
        # Neighbours in time and in the cycle must fall into different folds.
        if micros >= 28 * DAY:
            return cls((Season(month),) if micros < 300 * DAY else (), order % FOLDS, 12, blocks=25)
        if micros > DAY:
            weeks = wall.isocalendar().week.to_numpy(int)
            return cls(
                (Season(weeks),) if days > 3.5 * 365 else (),
                order % FOLDS,
                blocks=17 if days < 3.5 * 365 else _BLOCKS,
            )
        if micros == DAY:
            yearly = [Season(month), Season(month * 32 + wall.day.to_numpy(), of_dates=True)]
            return cls(
                (Season(is_weekend(weekday), 5), Season(weekday), *(yearly if days > 3.5 * 365 else ())),
                (order + wall.year.to_numpy()) % FOLDS,
                7,
            )
        clock = wall.as_unit("us").asi8 % DAY
        # Quarter hours pool enough values to learn from a few days.
        clock, per_day = clock // max(micros, DAY // 96), max(DAY // micros, 1)
        folds = (order + (day if per_day % FOLDS == 0 else 0)) % FOLDS
        if days < 2.5:
            return cls((), folds, block=max(len(starts) // (8 * _BLOCKS), 1))
        alike = max(per_day // 96, 1)
        cycles = (clock, 3), (clock * 2 + is_weekend(weekday), 5), (clock * 7 + weekday, 3)
        block = max(round(per_day * min(days / 3, 7) / _BLOCKS), 1)
        return cls(tuple(Season(slots, (n - 1) * alike + 1) for slots, n in cycles), folds, per_day, block)

    @cached_property
    def in_blocks(self) -> Season:
        return Season(np.arange(len(self.folds)) // self.block)

    @property
    def span(self) -> int:
        """The windows that the level looks at."""
        return self.block * self.blocks


def periods_of(values: np.ndarray, step: int) -> tuple[int, ...]:
    """Candidates come from the spectrum's peaks and from the calendar. Each has to show in the data.

    The clearest is taken out of the series, and the search goes on among its multiples and the calendar's.
    """
    rest = values[-_SPECTRUM.most_rows :] - values[-_SPECTRUM.most_rows :].mean()
    found: list[int] = []
    calendar = _calendar(step)
    candidates = {*calendar, *_peaks(rest, calendar)} if len(rest) >= 4 * _SPECTRUM.fewest_cycles else set()
    while len(found) < _SPECTRUM.most_periods:
        usable = sorted(p for p in candidates if 2 <= p <= len(rest) / _SPECTRUM.fewest_cycles)
        strengths = {p: s for p in usable if (s := _strength(rest, p)) > _needed(len(rest), p)}
        if not strengths:
            break
        best = max(strengths, key=strengths.__getitem__)
        period = next(
            p
            for p, s in strengths.items()
            if best % p == 0 and s >= _SPECTRUM.divisor_share * strengths[best]
        )
        found.append(period)
        rest = rest - _season(rest, period)
        candidates = {
            p for p in {*candidates, 7 * period} if period % p and (p in calendar or p % period == 0)
        }
        # A season that grows with the level is not gone yet, and would show again at any multiple.
        candidates = {p for p in candidates if p % period or _stands_out(rest, p, period)}
    return tuple(sorted(found))


def _calendar(step: int) -> list[int]:
    if step >= 28 * DAY:
        return [round(365 * DAY / step)] if step > 31 * DAY else [12]
    if not step:
        return []
    yearly = [round(365 * DAY / step)] if step >= DAY else []
    return [length // step for length in (HOUR, DAY, 7 * DAY) if length % step == 0] + yearly


def _peaks(values: np.ndarray, calendar: list[int]) -> list[int]:
    from scipy import ndimage

    size = len(values)
    line = np.polyval(np.polyfit(np.arange(size), values, 1), np.arange(size))
    power = np.abs(np.fft.rfft((values - line) * np.hanning(size))) ** 2
    background = ndimage.median_filter(power, 21, mode="nearest") + 1e-9 * power.max() + 1e-300
    is_peak = (power == ndimage.maximum_filter1d(power, 5)) & (power > _SPECTRUM.least_power * background)
    cycles = np.flatnonzero(is_peak[_SPECTRUM.fewest_cycles :]) + _SPECTRUM.fewest_cycles
    found = []
    for count in cycles[np.argsort(-power[cycles])[: _SPECTRUM.peaks]]:
        # A frequency is only known to the nearest bin.
        near = np.unique(np.rint(size / np.linspace(count - 0.6, count + 0.6, 9)).astype(int)).tolist()
        if not any(near[0] <= period <= near[-1] for period in calendar):
            found.append(max(near, key=lambda period: _strength(values, period)))
    return found


def _detrended(values: np.ndarray, period: int) -> np.ndarray:
    from scipy import ndimage

    return values - ndimage.uniform_filter1d(values, max(period, 4), mode="reflect")


def _correlation(values: np.ndarray, lag: int) -> float:
    a, b = values[lag:], values[:-lag]
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))


def _strength(values: np.ndarray, period: int) -> float:
    return _correlation(_detrended(values, period), period)


def _needed(size: int, period: int) -> float:
    """A smooth series has only a few independent stretches in each cycle."""
    return max(_SPECTRUM.weakest, _SPECTRUM.standard_errors / np.sqrt(size / period * min(period, 4)))


def _stands_out(values: np.ndarray, period: int, shorter: int) -> bool:
    if period + shorter >= len(values) / 2:
        return False
    rest = _detrended(values, period)
    beside = max(_correlation(rest, period + d) for d in (-shorter, shorter))
    return _correlation(rest, period) > beside + _SPECTRUM.multiple_lead


def _season(values: np.ndarray, period: int) -> np.ndarray:
    phase = np.arange(len(values)) % period
    return (np.bincount(phase, _detrended(values, period)) / np.bincount(phase))[phase]
