"""Whether a load has about as many rows as earlier ones had at such a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dqlab.baselines import limits
from dqlab.baselines.calendar import MINUTES, Calendar
from dqlab.baselines.pattern import pattern_of
from dqlab.baselines.spread import Noise
from dqlab.common import display
from dqlab.project.checks import USUAL_SIZE
from dqlab.project.history.measures import Extent
from dqlab.project.history.tuning import TUNING
from dqlab.project.store import CheckResult
from dqlab.table import times

# On the log scale.
_Ends = tuple[float, float]
# A day's load spans less than a day, and may come a little early.
_ABOUT_A_DAY = 0.75


def of_increment(load: Extent, earlier: Sequence[Extent], *, is_cut_by_runs: bool) -> CheckResult | None:
    """None while there are too few like it. A load that `is_cut_by_runs` is as long as the run was late."""
    alike = [one for one in earlier if _is_alike(load, one, is_cut_by_runs)]
    if load.moment is None:
        latest = [one for one in alike if one.rows][-TUNING.nearest_days :]
        ends = _plain(_logs(latest), latest) if len(latest) >= TUNING.fewest_undated else None
    else:
        ends = _by_calendar(load, [one for one in alike if one.moment is not None])
    return ends and _result(load, ends)


def of_snapshot(load: Extent, earlier: Sequence[Extent]) -> CheckResult | None:
    """A whole table changes from its last version as it did before. At first it may not halve or triple."""
    versions = [one for one in earlier if not one.is_part][-TUNING.nearest_days :]
    if len(versions) < TUNING.fewest_versions:
        return None
    sizes = _logs(versions)
    low, high = _plain(changes := np.diff(sizes), versions[1:])
    if len(versions) < TUNING.fewest_undated:
        low, high = min(low, changes.min(), -np.log(2)), max(high, np.log(3))
    least = TUNING.least_change
    return _result(load, (sizes[-1] + min(low, -least), sizes[-1] + max(high, np.log(2))))


def _result(load: Extent, ends: _Ends) -> CheckResult:
    low = max(int(np.ceil(np.expm1(ends[0]))), 0)
    high = None if ends[1] == np.inf else int(np.expm1(min(ends[1], 40)))
    expected = f"at least {low:,}" if high is None else f"{low:,} to {high:,}"
    message = f"It has {display.count(load.rows, 'row')}, and {expected} were expected."
    is_usual = low <= load.rows and (high is None or load.rows <= high)
    return USUAL_SIZE.result(message, fails=not is_usual, observed=load.rows, band=(low, high))


def _is_alike(load: Extent, other: Extent, is_cut_by_runs: bool) -> bool:
    """Whether the two cover about as much time."""
    if other.is_part:
        if load.first is None or load.last is None or load.first // 1 != load.last // 1:
            return False
        if not load.span and not load.first % 1:
            return True  # Its stamps are dates.
    if other.is_part or is_cut_by_runs:
        return min(load.span, other.span) >= TUNING.like_span * max(load.span, other.span)
    ours, theirs = max(load.span, _ABOUT_A_DAY), max(other.span, _ABOUT_A_DAY)
    return theirs / 4 <= ours <= 2 * theirs


def _logs(loads: Sequence[Extent]) -> np.ndarray:
    return np.log1p([one.rows for one in loads])


def _noise(loads: Sequence[Extent]) -> Noise:
    return Noise(1 / np.sqrt(np.array([one.rows for one in loads]) + 1), 0)


def _plain(values: np.ndarray, loads: Sequence[Extent]) -> _Ends:
    low, high = limits.band(values, _noise(loads), TUNING.chance_undated).edges()
    return low - TUNING.room_below, high + TUNING.room_above


def _by_calendar(load: Extent, earlier: Sequence[Extent]) -> _Ends | None:
    if len(earlier) < TUNING.fewest_for_size:
        return _first_week(load, earlier)
    loads, moments, step = _nearest(load, earlier)
    width = times.DAY if step >= _ABOUT_A_DAY else times.HOUR
    starts = (moments * times.DAY).round().astype(np.int64) // width * width
    calendar, own = Calendar.of(pd.DatetimeIndex(starts.view("M8[us]"))), loads.index(load)
    is_weekless = step > TUNING.weekless_step
    if not (is_peer := _peers(calendar, own, is_weekless)).any():
        return None
    sizes = _logs(loads)
    # A day on which the shop was shut tells nothing of the others.
    values = np.where(sizes > 0, sizes, np.nan)
    values[own] = np.nan
    if np.isnan(values[is_peer]).all():
        return 0, np.inf
    pattern = pattern_of(values, calendar, width, TUNING.least_season, grows=True)
    seasons = pattern.week.of_window
    usual = np.nan_to_num(pattern.week.medians(values))[seasons]
    bands, _ = limits.seasonal_bands(
        values, Noise(np.exp(-usual / 2), 0), pattern, ~np.isnan(values), TUNING.chance
    )
    place = seasons[own], pattern.year.of_window[own]
    expected = bands.expected[place] + pattern.level[own]
    down, up = bands.down[place] + TUNING.room_below, bands.up[place] + TUNING.room_above
    centres, shift = [expected], 0
    if is_peer.sum() < TUNING.settled_season:
        centres += values[is_peer].tolist()
    # What was approved may be a new level, which the medians take weeks to follow. The latest load tells.
    if any(one.is_approved for one in earlier[-TUNING.approved_for :]) and earlier[-1] in loads:
        misses = values - pattern.level - bands.expected[seasons, pattern.year.of_window]
        shift = np.nan_to_num(misses[loads.index(earlier[-1])])
        centres.append(expected + shift)
    slots = pattern.year.of_window if is_weekless else calendar.weekday * MINUTES + calendar.minute
    floor = _floor(values - pattern.level + pattern.level[own], slots, slots[own]) + min(shift, 0)
    low = max(np.nanmin(centres) - down, floor) if sizes[is_peer].all() else 0
    if is_peer.sum() == 1:
        # That one may have been a holiday, or the table's first few rows.
        centres.append(np.nanmedian(values))
    return low, np.nanmax(centres) + up


def _peers(calendar: Calendar, own: int, is_weekless: bool) -> np.ndarray:
    """The loads of its weekday and hour. With no weekdays, those of its month in other years, or else all."""
    is_other = np.arange(len(calendar.day)) != own
    if not is_weekless:
        return (
            is_other & (calendar.weekday == calendar.weekday[own]) & (calendar.minute == calendar.minute[own])
        )
    is_peer = (calendar.month == calendar.month[own]) & (np.abs(calendar.day - calendar.day[own]) > 31)
    return is_peer if is_peer.any() else is_other


def _floor(values: np.ndarray, slots: np.ndarray, own: int) -> float:
    """The size below which a load is short, however wide its band. A slot is a weekday's hour, or a season.

    A band takes the seasons that it cannot yet tell for scatter, and leaves room for long tails. This
    compares a load with those of its own slot alone, by the scatter within all slots.
    """
    from scipy import special

    known = ~np.isnan(values)
    values, slots = values[known], slots[known]
    _, codes, counts = np.unique(slots, return_inverse=True, return_counts=True)
    means = (np.bincount(codes, values) / counts)[codes]
    squares = np.minimum(np.abs(values - means), TUNING.widest_miss) ** 2
    # What is left of the variance without that of counting, which is 1 / rows.
    excess = np.sum(squares - np.exp(-means) * (1 - 1 / counts[codes]))
    scatter, weight = TUNING.prior_scatter
    degrees = len(values) - len(counts) + weight
    variance = (max(excess, 0) + weight * scatter**2) / degrees
    peers = values[slots == own]
    # The variance of counting is known. The rest is estimated, and so has Student's tails.
    counting = special.ndtri(TUNING.chance_floor) ** 2 * np.exp(-peers.mean())
    rest = special.stdtrit(degrees, TUNING.chance_floor) ** 2 * variance
    return float(
        peers.mean() - max(np.sqrt((counting + rest) * (1 + 1 / len(peers))), -np.log(TUNING.least_share))
    )


def _first_week(load: Extent, earlier: Sequence[Extent]) -> _Ends | None:
    """A load is only judged for being short: a working day by the others, a weekend's by its own weekday."""
    moments = np.array([one.moment for one in (*earlier, load)], dtype=float)
    days = (moments // 1).astype(np.int64).view("M8[D]")
    is_working = np.is_busday(days)
    if is_working[-1]:
        is_like, fewest = is_working[:-1], TUNING.fewest_working_days
    else:
        is_like, fewest = (days[-1] - days[:-1]).astype(np.int64) % 7 == 0, 1
    if len(set(days)) < len(days) or is_like.sum() < fewest:
        return None
    least = _logs(earlier)[is_like].min()
    return least + np.log(TUNING.least_share) - np.exp(-least / 2), np.inf


def _nearest(load: Extent, earlier: Sequence[Extent]) -> tuple[list[Extent], np.ndarray, float]:
    """The load and those near it, in the order of their times; those times; and the usual step in days."""
    loads = [*earlier, load]
    spans = [one.span for one in loads]
    moments = np.array([one.moment for one in loads], dtype=float)
    # The middle of a load's stamps may fall on either side of midnight, or of an hour.
    if (step := usual_step(moments, spans)) < _ABOUT_A_DAY:
        moments = np.array([one.first or one.named for one in loads], dtype=float)
    elif all(one.named is not None for one in loads):
        moments = np.array([one.named for one in loads], dtype=float)
    reach = np.inf if step >= TUNING.monthly_step else max(TUNING.nearest_days, TUNING.fewest_undated * step)
    near = np.flatnonzero(np.abs(moments - moments[-1]) <= reach)
    if len(near) <= TUNING.fewest_for_size:
        near = np.argsort(np.abs(moments - moments[-1]), kind="stable")[: TUNING.nearest_days]
        near = np.union1d(near, [len(loads) - 1])
    near = near[np.argsort(moments[near], kind="stable")]
    return [loads[at] for at in near], moments[near], step


def usual_step(moments: np.ndarray, spans: Sequence[float]) -> float:
    """The days from one load to the next. Several loads of one day are one step."""
    steps = np.diff(np.unique(moments))
    return max(float(np.median(steps)) if len(steps) else 1, min(2 * float(np.median(spans)), 1))
