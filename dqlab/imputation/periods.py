"""Finding the cycles of a series."""

import numpy as np

from dqlab.table.times import DAY, HOUR

_CALENDAR = (HOUR, DAY, 7 * DAY)
_MOST_ROWS, _MOST_PERIODS, _PEAKS = 2**17, 3, 6
_FEWEST_CYCLES, _WEAKEST = 3, 0.12


def periods_of(values: np.ndarray, step: int) -> tuple[int, ...]:
    """Candidates come from the spectrum's peaks and from the calendar. Each has to show in the data.

    The clearest is taken out of the series, and the search goes on among its multiples and the calendar's.
    """
    rest = values[-_MOST_ROWS:] - values[-_MOST_ROWS:].mean()
    found: list[int] = []
    calendar = _calendar(step)
    candidates = {*calendar, *_peaks(rest, calendar)} if len(rest) >= 4 * _FEWEST_CYCLES else set()
    while len(found) < _MOST_PERIODS:
        usable = sorted(p for p in candidates if 2 <= p <= len(rest) / _FEWEST_CYCLES)
        strengths = {p: s for p in usable if (s := _strength(rest, p)) > _needed(len(rest), p)}
        if not strengths:
            break
        # Multiples of a period show it too, and a little better by chance.
        best = max(strengths, key=strengths.__getitem__)
        period = next(p for p, s in strengths.items() if best % p == 0 and s >= 0.75 * strengths[best])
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
    return [length // step for length in _CALENDAR if length % step == 0] + yearly


def _peaks(values: np.ndarray, calendar: list[int]) -> list[int]:
    from scipy import ndimage

    size = len(values)
    line = np.polyval(np.polyfit(np.arange(size), values, 1), np.arange(size))
    power = np.abs(np.fft.rfft((values - line) * np.hanning(size))) ** 2
    background = ndimage.median_filter(power, 21, mode="nearest") + 1e-9 * power.max() + 1e-300
    is_peak = (power == ndimage.maximum_filter1d(power, 5)) & (power > 8 * background)
    cycles = np.flatnonzero(is_peak[_FEWEST_CYCLES:]) + _FEWEST_CYCLES
    found = []
    for count in cycles[np.argsort(-power[cycles])[:_PEAKS]]:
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
    return max(_WEAKEST, 3.2 / np.sqrt(size / period * min(period, 4)))


def _stands_out(values: np.ndarray, period: int, shorter: int) -> bool:
    if period + shorter >= len(values) / 2:
        return False
    rest = _detrended(values, period)
    return (
        _correlation(rest, period) > max(_correlation(rest, period + d) for d in (-shorter, shorter)) + 0.03
    )


def _season(values: np.ndarray, period: int) -> np.ndarray:
    phase = np.arange(len(values)) % period
    return (np.bincount(phase, _detrended(values, period)) / np.bincount(phase))[phase]
