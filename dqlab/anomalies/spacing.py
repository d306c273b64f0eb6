"""The rhythm of one series of stamps: its frequency, and what is absent from it."""

from dataclasses import dataclass, field, replace

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.windows import Width, core_of
from dqlab.table import times
from dqlab.table.times import DAY, HOUR

_JITTER, _REGULAR_SHARE = 0.1, 0.4
_OVERDUE_STEPS = 3
ROWS_OF_A_BUSY_STAMP = 10
_MOST_LISTED = 2_000_000


def _none() -> np.ndarray:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class Spacing:
    """`stamps` are distinct, less the `strays`. Each gap has a start, an end and its `lacking` stamps.

    `holes` and `hole_sizes` place the absent stamps, but for those that recur, such as nights and weekends.
    """

    stamps: np.ndarray
    strays: np.ndarray
    frequency: Width | None = None
    is_regular: bool = False
    uneven: int = 0
    absent: int = 0
    gap_starts: np.ndarray = field(default_factory=_none)
    gap_ends: np.ndarray = field(default_factory=_none)
    lacking: np.ndarray = field(default_factory=_none)
    holes: np.ndarray = field(default_factory=_none)
    hole_sizes: np.ndarray = field(default_factory=_none)


def spacing_of(stamps: np.ndarray, rows: np.ndarray, zone: str | None, until: int | None = None) -> Spacing:
    """A regular series is due to go on `until` that time."""
    core = core_of(stamps, rows, float(np.median(np.diff(stamps))) if len(stamps) > 1 else 0)
    found = Spacing(stamps[core], np.repeat(np.delete(stamps, core), np.delete(rows, core)))
    stamps, repeats = found.stamps, float(rows[core].mean()) if len(stamps) else 1
    if len(stamps) < 2:
        return found
    frequency, steps = rhythm(stamps, zone)
    is_even = (np.abs(steps - np.rint(steps)) <= _JITTER) & (steps > 0.5)
    found = replace(found, frequency=frequency, uneven=int(np.count_nonzero(~is_even)))
    if not _is_regular(steps, is_even, repeats):
        # Of events that come at random, a wait this long happens about once in a thousand series.
        gaps = np.flatnonzero(steps > np.median(steps) / np.log(2) * (np.log(len(steps)) + 7))
        return replace(found, gap_starts=stamps[gaps], gap_ends=stamps[gaps + 1], lacking=gaps * 0)
    if until is not None and (overdue := (until - stamps[-1]) / frequency.shortest) >= _OVERDUE_STEPS:
        stamps, steps = (
            np.append(stamps, frequency.moved(np.array([until]), 1, zone)),
            np.append(steps, overdue + 1),
        )
    gaps = np.flatnonzero(np.rint(steps) > 1)
    lacking, lengths = np.rint(steps[gaps]).astype(np.int64) - 1, stamps[gaps + 1] - stamps[gaps]
    found = replace(found, is_regular=True, absent=int(lacking.sum()))
    holes, sizes = stamps[gaps] + lengths // 2, lacking
    if found.absent <= _MOST_LISTED:
        owners = np.repeat(np.arange(len(gaps)), lacking)
        shares = ragged.ranges(np.ones_like(lacking), lacking) / (lacking[owners] + 1)
        holes = stamps[gaps[owners]] + np.rint(lengths[owners] * shares).astype(np.int64)
        counted = ~recurring(found.stamps, holes, frequency, zone, is_busy=repeats >= ROWS_OF_A_BUSY_STAMP)
        holes, sizes, real = holes[counted], ragged.ones(int(counted.sum())), np.unique(owners[counted])
        gaps, lacking = gaps[real], lacking[real]
    starts, ends = frequency.moved(stamps[gaps], 1, zone), stamps[gaps + 1]
    return replace(found, gap_starts=starts, gap_ends=ends, lacking=lacking, holes=holes, hole_sizes=sizes)


def _is_regular(steps: np.ndarray, is_even: np.ndarray, repeats: float) -> bool:
    """Much of a series may be lost. Unlike sparse events on a coarse clock, it still repeats no stamp."""
    single = np.mean(is_even & (steps < 1.5))
    by_chance = single / 2
    has_no_repeats = repeats - 1 <= by_chance / 4 and by_chance * len(steps) >= 10
    return bool(single >= _REGULAR_SHARE or (is_even.mean() >= 0.95 and single >= 0.1 and has_no_repeats))


def _usual(steps: np.ndarray) -> int:
    return usual_step(*ragged.run_lengths(np.sort(steps)))


def usual_step(values: np.ndarray, counts: np.ndarray) -> int:
    """Of distinct steps in rising order, the commonest or, if the clock jitters, the median."""
    commonest, total = values[counts.argmax()], int(counts.sum())
    if counts.max() > 1 and (counts.max() >= total / 4 or (commonest and not np.any(values % commonest))):
        return int(commonest)
    return int(values[np.searchsorted(np.cumsum(counts), (total - 1) // 2, side="right")])


def rhythm(stamps: np.ndarray, zone: str | None) -> tuple[Width, np.ndarray]:
    """The frequency, and each step in its units."""
    steps = np.diff(stamps)
    usual = _usual(steps)
    if usual >= 28 * DAY:
        dates = times.as_index(stamps, zone)
        months = np.diff(dates.year * 12 + dates.month)
        if (dates.day.nunique() == 1 or dates.is_month_end.all()) and (step := _usual(months)):
            return Width(months=step), months / step
    if usual > HOUR and zone:
        # Stamps that keep to the wall clock are even across a change of the clock.
        on_wall = np.diff(times.to_wall_clock(stamps, zone))
        if (step := _usual(on_wall)) > 0 and np.sum(on_wall % step == 0) > np.sum(steps % usual == 0):
            return Width(step), on_wall / step
    return Width(usual), steps / usual


def recurring(
    stamps: np.ndarray, holes: np.ndarray, frequency: Width, zone: str | None, *, is_busy: bool
) -> np.ndarray:
    """Holes at an hour of the day, or on a day of the week, that is nearly always absent.

    In a busy table of events, the hours around opening time come and go, so it takes less.
    """
    recurs = np.zeros(len(holes), dtype=bool)
    if not len(holes) or not 0 < frequency.micros <= DAY:
        return recurs
    wall = times.to_wall_clock(np.concatenate([holes, stamps]), zone) + (
        HOUR if frequency.micros == DAY else 0
    )
    for unit, slots in ((DAY, 7), (HOUR, 24)) if frequency.micros < DAY else ((DAY, 7),):
        # Each occurrence of a slot counts once, so that one long gap is not taken for a habit.
        periods, codes = np.unique(wall // unit, return_inverse=True)
        is_open = np.bincount(codes[len(holes) :], minlength=len(periods)) > 0
        is_due = is_open | (np.bincount(codes[: len(holes)][~recurs], minlength=len(periods)) > 0)
        due, opened = (np.bincount(periods[chosen] % slots, minlength=slots) for chosen in (is_due, is_open))
        rates = opened / np.maximum(due, 1)
        usual = float(np.quantile(rates[due > 0], 0.75))
        error = np.sqrt(max(usual * (1 - usual), 0.05) / np.maximum(due, 1))
        is_closed = (due >= 2) & (rates < (0.8 if is_busy else 0.15) * usual) & (usual - rates > 4 * error)
        recurs |= is_closed[periods[codes[: len(holes)]] % slots]
    return recurs
