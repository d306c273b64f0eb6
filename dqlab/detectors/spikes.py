"""A sensor's faults: spikes, and runs that stay flat.

The marking functions use pandas and NumPy alone, as their source goes into the code that users copy.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

_FEWEST_STEPS, _FEWEST_ALIKE = 20, 6
# A series is smooth if its usual step is small beside its spread, and it moves more often than not.
_SMOOTH, _VERY_SMOOTH, _MOST_RESTING, _IDLE = 0.8, 0.4, 0.6, 0.25
_MOST_SPIKES, _MOST_FLAT, _SHORTEST_FLAT, _CHANCE = 0.01, 0.25, 6, 1e-3
# The share of the steps that are usual. A spike is so many of them high, less what rounding may take.
_USUAL_STEPS, _LOWEST_SPIKE, _ROUNDED = 0.9, 12, 0.95


def time_order(rows: int, time: pd.Series | None, groups: Sequence[pd.Series]) -> pd.Series:
    """The number of each row's group, by position and in order of group and time."""
    group = np.zeros(rows, dtype=int)
    for labels in groups:
        group = pd.factorize(group * (rows + 1) + pd.factorize(labels)[0] + 1)[0]
    places = pd.DataFrame({"group": group})
    if time is not None:
        is_text = time.dtype.kind not in "Mmiuf"
        places["time"] = (
            pd.to_datetime(time, errors="coerce", format="ISO8601", utc=True) if is_text else time
        ).array
        places = places[places["time"].notna()]
        if places.empty and time.notna().any():
            raise ValueError(f"Times such as {time.dropna().iloc[0]!r} must be parsed as dates first.")
    for name in reversed(list(places)):
        if not places[name].is_monotonic_increasing:
            places = places.sort_values(name, kind="stable")
    return places["group"]


def arranged(values: pd.Series, order: pd.Series) -> np.ndarray:
    """The finite numbers in a `time_order`, with NaN for anything else."""
    values = values if values.dtype == float else pd.to_numeric(values, errors="coerce")
    numbers = values.to_numpy(float, na_value=np.nan)[order.index.to_numpy()]
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def earlier(numbers: np.ndarray, group: np.ndarray, steps: int) -> np.ndarray:
    """The number so many rows before each, in its group. With negative `steps`, after."""
    found, size = np.full(len(numbers), np.nan), abs(steps)
    own, other = (slice(size, None), slice(-size or None))[:: 1 if steps > 0 else -1]
    np.copyto(found[own], numbers[other], where=group[own] == group[other])
    return found


def rows_of(numbers: np.ndarray, order: pd.Series) -> pd.DataFrame:
    group = order.to_numpy()
    columns = {"group": group, "value": numbers, "before": earlier(numbers, group, 1)}
    return pd.DataFrame(columns, order.index, copy=False)


def along_time(values: pd.Series, time: pd.Series | None, groups: Sequence[pd.Series]) -> pd.DataFrame:
    """Each value, in order of group and time, beside the one before it."""
    order = time_order(len(values), time, groups)
    return rows_of(arranged(values, order), order)


def surroundings(rows: pd.DataFrame, chosen: np.ndarray | slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
    """The seven values around each of the `chosen` rows, and their median."""
    numbers, group = rows["value"].to_numpy(), rows["group"].to_numpy()
    around = np.array([earlier(numbers, group, steps)[chosen] for steps in range(3, -4, -1)])
    middle = (np.sum(~np.isnan(around), axis=0) - 1) // 2
    return around, np.sort(around, axis=0)[middle, np.arange(len(middle))]


def spike_heights(rows: pd.DataFrame) -> pd.Series:
    """How far each value lies from that median, if the series is near it both before and after. Else 0."""
    around, median = surroundings(rows)
    apart = np.abs(around - median)
    calm = np.maximum(np.fmin.reduce(apart[:3]), np.fmin.reduce(apart[4:]))
    return pd.Series(np.where(calm <= apart[3] / 4, apart[3], 0), rows.index)


def flat_repeats(rows: pd.DataFrame, longest: int, ignore: Sequence[float]) -> pd.Series:
    """Marks the repeats in each run of one value that is longer than `longest`."""
    numbers = rows["value"].to_numpy()
    repeats = numbers == rows["before"].to_numpy()
    runs = np.cumsum(~repeats)
    return pd.Series(repeats & (np.bincount(runs)[runs] > longest) & ~np.isin(numbers, ignore), rows.index)


def _clipped_mean(sizes: np.ndarray, share: float) -> float:
    """The mean of those that are known, with none above their quantile at `share`."""
    known = np.sort(sizes)[: len(sizes) - np.count_nonzero(np.isnan(sizes))]
    if not len(known):
        return math.nan
    below, part = divmod(share * (len(known) - 1), 1)
    low, high = known[int(below)], known[math.ceil(below + part)]
    return float(np.minimum(known, low + part * (high - low)).mean())


def _step_and_spread(rows: pd.DataFrame) -> tuple[float, float]:
    numbers, groups = rows["value"].to_numpy(), rows["group"]
    middle = rows["value"].groupby(groups).transform("median") if groups.any() else rows["value"].median()
    steps, spread = np.abs(numbers - rows["before"].to_numpy()), np.abs(numbers - np.asarray(middle))
    return _clipped_mean(steps, _USUAL_STEPS), _clipped_mean(spread, 0.95)


def may_have_faults(numbers: np.ndarray, group: np.ndarray) -> tuple[bool, bool]:
    """Whether there may be spikes, and flat runs. This is quick, and rules out most sound series.

    A spike is no higher than the largest difference within three rows.
    """
    steps = np.abs(numbers - earlier(numbers, group, 1))
    repeats, lowest = (
        np.flatnonzero(steps == 0),
        _ROUNDED * _LOWEST_SPIKE * _clipped_mean(steps, _USUAL_STEPS),
    )
    further = (np.abs(numbers - earlier(numbers, group, size)) for size in (2, 3))
    may_spike = np.fmax.reduce(numbers, initial=-np.inf) - np.fmin.reduce(
        numbers, initial=np.inf
    ) > lowest and any(np.any(own > lowest) for own in (steps, *further))
    span = _SHORTEST_FLAT - 1
    return bool(may_spike), bool(np.any(repeats[span:] - repeats[:-span] == span))


def is_jumpy(rows: pd.DataFrame, heights: pd.Series, size: float) -> bool:
    """Traffic and load come in bursts: they are rough, often idle, or have lesser spikes to one side."""
    usual, spread = _step_and_spread(rows)
    lesser = heights.between(max(size / 4, 8 * usual), size).to_numpy()
    are_up = rows["value"].to_numpy()[lesser] > surroundings(rows, lesser)[1]
    is_lopsided = len(are_up) >= 5 and abs(are_up.mean() - 0.5) >= 0.4
    return bool(usual > _VERY_SMOOTH * spread or (rows["value"] == 0).mean() > _IDLE or is_lopsided)


def spike_size(rows: pd.DataFrame, heights: pd.Series) -> float:
    """The height beyond which a spike is far from every step that lasted. Infinite if spikes are usual."""
    steps = (rows["value"] - rows["before"]).abs()
    if steps.count() < _FEWEST_STEPS or (steps == 0).sum() > _MOST_RESTING * steps.count():
        return math.inf
    usual, spread = _step_and_spread(rows)
    if not 0 < usual <= _SMOOTH * spread:
        return math.inf
    is_high = heights > 8 * usual
    lasting = steps[~(is_high | is_high.shift(1, fill_value=False))]
    size = max(2.5 * lasting.quantile(0.999), _LOWEST_SPIKE * usual)
    # Spikes that trail off into the ordinary steps are the series' own.
    count, near = (heights > size).sum(), heights.between(size / 2, size).sum()
    is_usual = count > max(_MOST_SPIKES * len(rows), 3) or near > max(count, 3) * 3
    return math.inf if is_usual else float(f"{size:.2g}")


def flat_limit(rows: pd.DataFrame) -> tuple[int, list[float]] | None:
    """The longest run that chance explains, and the values at which the series rests, such as no rain."""
    numbers = rows["value"].to_numpy()
    is_known = ~np.isnan(numbers)
    starts = np.flatnonzero((numbers != rows["before"].to_numpy())[is_known])
    if len(starts) < _FEWEST_STEPS:
        return None
    values, lengths = numbers[is_known][starts], np.diff(starts, append=(count := int(is_known.sum())))
    rests, owners, times = np.unique(values[lengths > 2], return_inverse=True, return_counts=True)
    is_limit = np.isin(rests, [0, values.min(), values.max()]) & (times >= 3)
    is_common = (times >= 5) & (np.bincount(owners, lengths[lengths > 2]) >= 0.1 * count)
    ignore = rests[is_limit | is_common]
    lengths = lengths[~np.isin(values, ignore)]
    if len(lengths) < _FEWEST_STEPS:
        return None
    # Real runs last longer than independent repeats would, hence the doubling.
    stays = max(1 - 1 / np.minimum(lengths, max(np.quantile(lengths, 0.9), 2)).mean(), 0.01)
    longest = max(math.ceil(2 * math.log(_CHANCE / len(lengths)) / math.log(stays)), _SHORTEST_FLAT)
    # Many long runs of one length are coarser data, such as yearly figures in a monthly series.
    long, alike = np.unique(lengths[lengths > longest], return_counts=True)
    if alike.max(initial=0) >= _FEWEST_ALIKE:
        longest = 3 * int(long[alike == alike.max()].max())
    return None if lengths[lengths > longest].sum() > _MOST_FLAT * count else (longest, ignore.tolist())
