"""The summary of a finished cycle that later models are fitted to."""

import numpy as np

from dqlab.baselines.online.arrays import count_of, mean_where, padded, sum_of_products
from dqlab.baselines.online.records import (
    Cycle,
    ForecastPlan,
    Model,
    Observations,
    agreed,
    certainty,
    residuals,
)
from dqlab.baselines.tuning import ONLINE


def remembered(
    plan: ForecastPlan,
    number: int,
    seen: Observations,
    model: Model,
    judged: tuple[np.ndarray, np.ndarray],
    before: Cycle | None,
    verdict: np.ndarray,
    errors: dict[int, np.ndarray],
) -> Cycle:
    """`judged` are the windows' misses and sides. Alarms are left out of the seasons and the usual miss."""
    values, (missed, sides) = seen.values, judged
    groups, known = values.shape[1], ~np.isnan(values)
    count = count_of(known)
    age = (count > 0) + (0 if before is None else padded(before.age, groups, 0))
    was_away = np.zeros(missed.shape[:-1], np.int8) if before is None else padded(before.away, groups, 0)

    alarmed = agreed(sides) != 0
    alarms = count_of(alarmed)
    is_set_aside = (age > ONLINE.young) & (verdict <= 0)
    usable = known & ~(alarmed & is_set_aside[..., None])
    level = mean_where(values, known)
    if len((few := np.nonzero(is_set_aside & (alarms > 0) & (2 * alarms < count)))[0]):
        # Only a change that takes most of a cycle moves the level.
        mended = np.where(alarmed[few], model.expected[0][few][:, seen.slots], values[few])
        level[few] = mean_where(mended, known[few])
    for at in np.flatnonzero(plan.peaked):
        level[at], usable[at] = np.fmax.reduce(values[at], -1), False
    size = np.array(
        [
            np.ones(groups) if n is None else mean_where(n, own)
            for n, own in zip(seen.sizes, known, strict=True)
        ]
    )

    flat = np.broadcast_to(level.astype(np.float32)[None, ..., None], (1, *level.shape, plan.slots))
    if (is_new := np.isnan(model.expected[..., 0]) & (count > 0)).any():
        missed = np.where(is_new[..., None], residuals(plan, flat, size, seen), missed)
    away = _away(plan, sides, count)
    if len((lasting := np.nonzero((was_away != 0) & (away == was_away) & (verdict <= 0)))[0]):
        # A change that lasts is one surprise. From its second cycle on, only the scatter about it counts.
        missed, sides = missed.copy(), sides.copy()
        own = missed[lasting]
        own -= mean_where(own, ~np.isnan(own))[:, None]
        is_enough = (count[lasting[1:]] >= ONLINE.fewest_to_recentre) & ~plan.peaked[lasting[1], 0]
        missed[lasting], sides[lasting] = np.where(is_enough[:, None], own, np.nan), 0
    peaks, miss, windows = summary_of_residuals(plan, missed, sides)
    if plan.slots == 1 or plan.peaked.any():
        # One value is no distance from itself.
        is_unknown = is_new & ((count == 1) | plan.peaked)
        peaks, windows = np.where(is_unknown[:, None], np.nan, peaks), windows * ~is_unknown

    departures = np.where(usable, values - flat[0, ..., :1], 0)
    for at in np.flatnonzero(plan.of_measures("ranged")):
        # One spike must not come back as a season, and make its absence an outlier.
        most = ONLINE.largest_departure * mean_where(np.abs(departures[at]), usable[at])[:, None]
        np.clip(departures[at], -most, most, out=departures[at], where=most > 0)
    if not np.array_equal(seen.slots, np.arange(plan.slots)):
        departures, usable = (_by_slot(array, seen.slots, plan.slots) for array in (departures, usable))
    squares = np.array(
        [sum_of_products(departures, departures) / np.maximum(plan.gain(level), 1e-20), count_of(usable)]
    )
    squares[1] *= plan.gain(level) > 0
    if before is not None:
        # A verdict holds for as long as its incident lasts.
        inherited = padded(before.verdict, groups, 0) * ((was_away[0] != 0) & (alarms > 0))
        verdict = np.where(verdict == 0, inherited, verdict).astype(np.int8)
    extremes = np.array([np.fmin.reduce(values, -1), np.fmax.reduce(values, -1)])
    error_of_mean = np.full(level.shape, np.nan, np.float32)
    for place, error in errors.items():
        if (sizes := seen.sizes[place]) is not None:
            error_of_mean[place] = mean_where(
                error * certainty(sizes, size[place]), known[place] & ~np.isnan(error)
            )
    covered = np.broadcast_to(count[0], count.shape).copy()
    return Cycle(
        number,
        level,
        {int(at): departures[at].copy() for at in np.flatnonzero(squares[1].any(-1))},
        usable,
        squares,
        size,
        error_of_mean,
        extremes,
        peaks,
        miss,
        windows,
        away,
        age,
        covered,
        verdict,
    )


def summary_of_residuals(plan: ForecastPlan, missed: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, ...]:
    """The peaks down and up, and the mean miss of the windows inside the band, with their number."""
    peaks = np.stack([-np.fmin.reduce(missed, -1), np.fmax.reduce(missed, -1)], 1)
    distances = np.abs(missed)
    inside = (distances >= 0) & (sides == 0)
    windows = count_of(inside)
    miss = sum_of_products(np.fmax(distances, 0, out=distances), inside) / windows
    for at in np.flatnonzero(plan.peaked):
        miss[:, at], windows[:, at] = np.abs(peaks[:, 1, at]), (windows[:, at] > 0) & ~sides[:, at].any(-1)
    return np.maximum(peaks, 0), miss.astype(np.float32), windows.astype(np.float32)


def _away(plan: ForecastPlan, sides: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The side on which a series was for a good part of the cycle."""
    balance = np.einsum("...i->...", sides, dtype=np.int32)
    return np.asarray(np.sign(balance) * (np.abs(balance) >= np.where(plan.peaked, 1, count / 8)), np.int8)


def _by_slot(array: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
    """A clock change skips some slots, or shows some twice."""
    placed = np.zeros((*array.shape[:-1], size), array.dtype)
    placed[..., slots] = array
    return placed


def in_sample_residuals(
    plan: ForecastPlan, cycle: Cycle, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cycle's peaks and mean miss by a later model, which knows the seasons that a young one did not."""
    values = np.where(cycle.usable, cycle.level.astype(np.float32)[..., None], np.nan)
    for at, departures in cycle.departures.items():
        values[at] += departures
    values = np.where(plan.counted[..., None], np.maximum(values, 0), values)
    seen = Observations(np.arange(plan.slots), values, [None] * len(values))
    missed = ONLINE.in_sample_margin * residuals(plan, expected[:, :, : values.shape[1]], cycle.size, seen)
    peaks, miss, _ = summary_of_residuals(plan, missed, np.zeros(missed.shape, np.int8))
    return peaks, miss
