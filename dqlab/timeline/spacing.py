"""The rhythm of one series of stamps: its frequency, and what is absent from it."""

from dataclasses import dataclass

import numpy as np

from dqlab.state import ragged
from dqlab.state.windows import Width, core_of
from dqlab.tables import times

_HOUR, _DAY = 3_600 * 10**6, 86_400 * 10**6
_JITTER, _REGULAR_SHARE = 0.1, 0.4
_MOST_LISTED = 2_000_000


@dataclass(frozen=True)
class Spacing:
    """`stamps` are distinct, less the `strays`. Gap i follows `stamps[gaps[i]]` and lacks `lacking[i]`.

    `holes` and `hole_sizes` place the absent stamps, but for those that recur, such as nights and weekends.
    """

    stamps: np.ndarray
    strays: np.ndarray
    frequency: Width | None
    is_regular: bool
    uneven: int
    absent: int
    gaps: np.ndarray
    lacking: np.ndarray
    holes: np.ndarray
    hole_sizes: np.ndarray


def spacing_of(stamps: np.ndarray, rows: np.ndarray, zone: str | None) -> Spacing:
    nothing = np.zeros(0, dtype=np.int64)
    if len(stamps) < 2:
        return Spacing(stamps, nothing, None, False, 0, 0, nothing, nothing, nothing, nothing)
    core = core_of(stamps, rows, float(np.median(np.diff(stamps))))
    stamps, strays = stamps[core], np.repeat(np.delete(stamps, core), np.delete(rows, core))
    if len(stamps) < 2:
        return Spacing(stamps, strays, None, False, 0, 0, nothing, nothing, nothing, nothing)
    frequency, steps = _rhythm(stamps, zone)
    whole = np.rint(steps)
    is_even = (np.abs(steps - whole) <= _JITTER) & (whole > 0)
    uneven = int(np.count_nonzero(~is_even))
    if np.mean(is_even & (whole == 1)) < _REGULAR_SHARE:
        # Of events that come at random, a wait this long happens about once in a thousand series.
        gaps = np.flatnonzero(steps > np.median(steps) / np.log(2) * (np.log(len(steps)) + 7))
        return Spacing(stamps, strays, frequency, False, uneven, 0, gaps, gaps * 0, nothing, nothing)
    gaps = np.flatnonzero(whole > 1)
    lacking = whole[gaps].astype(np.int64) - 1
    absent = int(lacking.sum())
    if absent > _MOST_LISTED:
        middles = stamps[gaps] + (stamps[gaps + 1] - stamps[gaps]) // 2
        return Spacing(stamps, strays, frequency, True, uneven, absent, gaps, lacking, middles, lacking)
    owners = np.repeat(gaps, lacking)
    share = ragged.ranges(np.ones_like(lacking), lacking) / whole[owners]
    holes = stamps[owners] + np.rint((stamps[owners + 1] - stamps[owners]) * share).astype(np.int64)
    counted = ~_recurring(stamps, holes, frequency, zone)
    is_real = np.isin(gaps, owners[counted])
    sizes = ragged.ones(int(counted.sum()))
    return Spacing(
        stamps,
        strays,
        frequency,
        True,
        uneven,
        absent,
        gaps[is_real],
        lacking[is_real],
        holes[counted],
        sizes,
    )


def _usual(steps: np.ndarray) -> int:
    """The commonest step or, if the clock jitters, the median."""
    values, counts = np.unique(steps, return_counts=True)
    return int(
        values[counts.argmax()]
        if counts.max() >= 0.25 * len(steps) and counts.max() > 1
        else np.quantile(steps, 0.5, method="lower")
    )


def _rhythm(stamps: np.ndarray, zone: str | None) -> tuple[Width, np.ndarray]:
    """The frequency, and each step in its units."""
    steps = np.diff(stamps)
    usual = _usual(steps)
    if usual >= 28 * _DAY:
        dates = times.as_index(stamps, zone)
        months = np.diff(dates.year * 12 + dates.month)
        if (dates.day.nunique() == 1 or dates.is_month_end.all()) and (step := _usual(months)):
            return Width(months=step), months / step
    if usual > _HOUR and zone:
        # Stamps that keep to the wall clock are even across a change of the clock.
        on_wall = np.diff(times.to_wall_clock(stamps, zone))
        if (step := _usual(on_wall)) > 0 and np.sum(on_wall % step == 0) > np.sum(steps % usual == 0):
            return Width(step), on_wall / step
    return Width(usual), steps / usual


def _recurring(stamps: np.ndarray, holes: np.ndarray, frequency: Width, zone: str | None) -> np.ndarray:
    """Holes at an hour of the day, or on a day of the week, that is far more often absent than the others."""
    recurs = np.zeros(len(holes), dtype=bool)
    if not len(holes) or not 0 < frequency.micros <= _DAY:
        return recurs
    wall = times.to_wall_clock(np.concatenate([holes, stamps]), zone) + (
        _HOUR if frequency.micros == _DAY else 0
    )
    for unit, slots in ((_DAY, 7), (_HOUR, 24)) if frequency.micros < _DAY else ((_DAY, 7),):
        # Each occurrence of a slot counts once, so that one long gap is not taken for a habit.
        periods, codes = np.unique(wall // unit, return_inverse=True)
        is_open = np.bincount(codes[len(holes) :], minlength=len(periods)) > 0
        is_due = is_open | (np.bincount(codes[: len(holes)][~recurs], minlength=len(periods)) > 0)
        due, opened = (np.bincount(periods[chosen] % slots, minlength=slots) for chosen in (is_due, is_open))
        rates = opened / np.maximum(due, 1)
        usual = float(np.quantile(rates[due > 0], 0.75))
        error = np.sqrt(max(usual * (1 - usual), 0.05) / np.maximum(due, 1))
        is_closed = (due >= 2) & (rates < 0.8 * usual) & (usual - rates > 4 * error)
        recurs |= is_closed[periods[codes[: len(holes)]] % slots]
    return recurs
