"""Bands on a batch's metrics: mean, variety and distribution."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dqlab.anomalies import signal
from dqlab.anomalies.signal import Signal
from dqlab.baselines import distances, limits, scales
from dqlab.baselines.band import Band
from dqlab.baselines.spread import Noise
from dqlab.baselines.tuning import FIXED
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.ragged import Regrouping
from dqlab.table import kinds, times
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.drift_reference import binned, reference_of
from dqlab.validation.rule import Rule
from dqlab.validation.suggesting import seasonal
from dqlab.validation.suggesting.training_history import Fit, Holds, RuleCandidate, TrainingHistory


@dataclass(frozen=True)
class _BandTuning:
    # The least room beyond the statistical limit, as no history shows every season. Without it, a quarter of
    # clean batches fail. It is a share of the values' spread for means, and a distance.
    room_of_means: float = 0.25
    room_of_drift: float = 0.06
    # One sample has not shown how batches differ. This lets a mean move by a third of a standard deviation.
    room_of_a_sample: float = 0.13
    # The mean of fewer values, or a drift rule that allows more, would catch next to nothing.
    fewest_values: int = 10
    loosest_drift: float = 0.4
    # The commonest value's share is bounded in batches of so many values, with room as an angle, up to this.
    fewest_for_mode: int = 100
    room_of_mode: float = 0.02
    loosest_mode: float = 0.12
    # This ratio of moments is 1 if one value makes a batch's whole spread. Its mean is then that value's.
    one_value: float = 0.7
    # Means that scatter by so many standard errors may have seasons.
    beyond_sampling: float = 1.5


_TUNING = _BandTuning()


def limits_of(
    study: TrainingHistory, one: Signal, room: float, seen: np.ndarray, slack: float
) -> tuple[float, float] | None:
    values = np.where(seen & study.usable, one.scaled, np.nan)
    if np.isnan(values).all():
        return None
    band = limits.band(values, one.noise, study.chance)
    ends = Band(band.expected, band.down + room, band.up + room).edges(slack)
    low, high = (limits.median(np.ravel(one.scale.back(np.asarray(end)))) for end in ends)
    return low, high


def within_least_limits(study: TrainingHistory, one: Signal, room: float, scaled: np.ndarray) -> Holds:
    """Whether the `scaled` values of some windows lie within the narrowest that `limits_of` could give."""
    values = one.scaled
    known = study.usable & ~np.isnan(values)

    def holds(seen: np.ndarray, judged: np.ndarray) -> bool:
        if not (used := seen & known).any():
            return False
        width = limits.least_width(one.noise, used, study.chance) + room
        return not (np.abs(scaled[judged] - limits.median(values[used])) >= width).any()

    return holds


def seen_range(
    study: TrainingHistory, values: np.ndarray, spell: Callable[[float], str] = display.number
) -> str:
    known = values[study.usable & ~np.isnan(values)]
    if len(known) == 1:
        return f"{spell(known[0])} in the one {study.noun} seen, so the bounds come from sampling error."
    low, middle, high = map(spell, np.sort(known)[[0, (len(known) - 1) // 2, -1]])
    span = f"{low} to {high}, and usually {middle}," if low != high else low
    return f"{span} in {study.counted(len(known))}."


def fitted(
    study: TrainingHistory,
    fit: Fit,
    reason: str,
    evidence: Callable[[], str],
    worth: float,
) -> Iterator[RuleCandidate]:
    if rule := fit(study.trusted, 1):
        yield RuleCandidate(rule, reason, evidence(), fit, worth)


def _if_bunched(values: np.ndarray, low: float | None, high: float) -> Holds | None:
    """Values closer to each other than their median is to a bound pass in any fold."""
    known = values[~np.isnan(values)]
    middle = limits.median(known)
    if np.ptp(known) > min(high - middle, np.inf if low is None else middle - low):
        return None
    return lambda _seen, _judged: True


def level(
    study: TrainingHistory, key: ColumnKey, is_clean: np.ndarray, floor: float | None
) -> Iterator[RuleCandidate]:
    """`is_clean` marks the windows with no wrong value. Values are known not to go below `floor`."""
    tally = study.by_window(key).ordered.tally
    sizes = tally.count[:-1]
    known = (sizes > 0) & is_clean & study.usable
    if known.sum() < study.usable.sum() / 2 or limits.median(sizes[known]) < _TUNING.fewest_values:
        return
    all_means = np.where(sizes > 0, (tally.low.astype(float) + tally.offset)[:-1], np.nan)
    means = np.where(known, all_means, np.nan)
    within = signal.typical(np.sqrt(tally.m2[:-1] / np.maximum(sizes - 1, 1))[known], 0.7)
    if not 0 < within < np.inf:
        return
    if signal.typical(np.abs(tally.m3 / tally.m2**1.5)[:-1][known]) > _TUNING.one_value:
        return
    margins = signal.errors_of_means(within, sizes, np.where(known, tally.m2[:-1], np.nan), tally.m3[:-1])
    one = signal.of_level("mean", (key,), means, sizes, margins, within, False)
    # A short history in time has not shown how the level moves from day to day.
    room = within * (_TUNING.room_of_means + 0.5 / known.sum() * study.grid.by_time)
    has_every_season = (
        study.grid.by_time and study.grid.ends[-1] - study.grid.starts[0] >= FIXED.nearly_a_year * times.DAY
    )
    values = np.where(known, one.scaled, np.nan)
    # Where sampling error explains the scatter, there is no season to look for.
    is_scattered = values[known].std() > _TUNING.beyond_sampling * limits.median(margins[known])
    pattern = seasonal.pattern_in(study, values, 2 * room, grows=False) if is_scattered else None

    def rounded(low: float, high: float, _windows: np.ndarray | None = None) -> list[float | None]:
        least = outwards(low, -1, high - low)
        return [None if floor is not None and least <= floor else least, outwards(high, 1, high - low)]

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        if not (seen & known).any():
            return None
        if pattern:
            band, rest = limits.seasonal_bands(values, one.noise, pattern, seen, study.chance)
            more = room + (0 if has_every_season else limits.wander(rest))
            band = Band(band.expected, band.down + more, band.up + more)
            bounds = seasonal.bounds_by_season(one, pattern, band, slack, rounded)
        else:
            more = room + (0 if has_every_season else limits.wander(means[seen]))
            ends = limits_of(study, one, more, seen, slack)
            assert ends is not None
            bounds = dict(zip(("low", "high"), rounded(*ends), strict=True))
        return study.rule("metric", metric="mean", columns=key, **bounds, per=study.per)

    reason = "A mean far from its usual level points to another unit, a default value or a swapped column."
    if rule := fit(study.trusted, 1):
        ends = rule.parameters
        holds = None if pattern else _if_bunched(values, ends["low"], ends["high"])
        holds = holds or (None if pattern else within_least_limits(study, one, room, all_means))
        yield RuleCandidate(rule, reason, f"The mean: {seen_range(study, means)}", fit, 3, surely_holds=holds)


def variety(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    """The least is a quarter of the usual, as the rule also judges batches of a third of the usual size."""
    windows = study.by_window(key)
    counted = distinct_in(windows)
    if study.context.source is None:
        # Merged from thinned groups, a count can be several times too high, and no row can correct it.
        found = study.history.parts.measure(MetricRequest(BUILT_IN["distinct"], (key,)))
        counted = np.minimum(counted, np.asarray(found.values, float) - np.nan_to_num(found.errors))
    distinct = np.where(windows.present > 0, counted, np.nan)[:-1]

    @functools.cache
    def at_least(low: int) -> Rule:
        return study.rule("metric", metric="distinct", columns=key, low=low, per=study.per)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        known = np.sort(distinct[seen & study.usable & ~np.isnan(distinct)])
        if not len(known) or (few := known[int(0.05 * (len(known) - 1))]) < (4 if study.is_long else 8):
            return None
        return at_least(max(int(outwards(few / 4 / slack**2, -1, few)), 2))

    reason = "Far fewer distinct values than usual mean that it is stuck, or filled with a default."
    yield from fitted(study, fit, reason, lambda: f"Distinct values: {seen_range(study, distinct)}", 4)
    if study.stored_kind(key) != kinds.TIMESTAMP:
        yield from _commonest(study, key)


def _commonest(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    """A default in a tenth of the rows moves no other band, but stands out where no value is common."""
    windows = study.by_window(key)
    sizes = windows.present[:-1]
    if not all(lane.counts is not None for lane in windows.lanes.values()):
        return
    if (
        not (study.are_batches and study.is_long)
        or limits.median(sizes[study.usable]) < _TUNING.fewest_for_mode
    ):
        return
    found = (
        study.history.parts.measure(MetricRequest(BUILT_IN["mode_rate"], (key,))).values[:-1].astype(float)
    )
    if not np.nanmedian(found[study.usable]) <= _TUNING.loosest_mode / 2:
        return
    rates = signal.of_rate("mode_rate", (key,), found * sizes, sizes)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        ends = limits_of(study, rates, _TUNING.room_of_mode, seen, slack)
        high = ends and min(outwards(ends[1], 1, ends[1]), 1)
        return (
            study.rule("metric", metric="mode_rate", columns=key, high=high, per=study.per) if high else None
        )

    rule = fit(study.trusted, 1)
    if rule and rule.parameters["high"] <= _TUNING.loosest_mode:
        reason = "No value is common, so one that fills many rows is a default, or is stuck."
        evidence = f"That share: {seen_range(study, found, display.percent)}"
        holds = _if_bunched(found[study.usable], None, rule.parameters["high"])
        yield RuleCandidate(rule, reason, evidence, fit, 3.5, surely_holds=holds)


def distribution(
    study: TrainingHistory, key: ColumnKey, is_clean: np.ndarray | bool = True
) -> Iterator[RuleCandidate]:
    """Only for a column whose distribution hardly changes from batch to batch."""
    windows, held = study.by_window(key), study.state.schema.types[key]
    sizes = windows.present[:-1]
    known = study.usable & is_clean & (sizes > 0)
    is_known = all(lane.counts is not None for lane in windows.lanes.values())
    if not is_known or known.sum() < study.usable.sum() / 2 or (study.grid.by_time and not study.is_long):
        return
    if study.context.source is None and not all(lane.is_whole for lane in windows.lanes.values()):
        return
    room = _TUNING.room_of_drift if study.are_batches else _TUNING.room_of_a_sample

    def noise_of(bins: int) -> Noise:
        return Noise((0.4 + 0.05 * np.sqrt(bins)) / np.sqrt(np.maximum(sizes, 1)), 0)

    if limits.least_width(noise_of(1), known, study.chance) + room > _TUNING.loosest_drift:
        return
    pooled = study.overall(key)
    if not np.all(is_clean & study.trusted):
        pooled = windows.regroup([windows], Regrouping(np.append(known, False) - 1, 1))
    bins = reference_of(pooled, held.kind, held.zone)
    table = binned(study.history.parts, key, bins)[:-1]

    def measured(seen: np.ndarray) -> tuple[dict[str, object], np.ndarray]:
        counts = table[seen & known].sum(axis=0).astype(np.int64)
        apart, _ = distances.from_reference(table, counts, is_ordered="up_to" in bins)
        return bins | {"counts": counts.tolist()}, apart

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        if not (seen & known).any():
            return None
        reference, apart = measured(seen)
        noise = noise_of(1 if "up_to" in bins else table.shape[1])
        one = Signal("drift", (key,), np.where(known, apart, np.nan), sizes, scales.PLAIN, noise)
        ends = limits_of(study, one, room, seen, slack)
        most = min(outwards(ends[1], 1, 0.1), 1) if ends else 1
        return study.rule("drift", column=key, reference=reference, max_distance=most, per=study.per)

    rule = fit(study.trusted, 1)
    if rule and (most := rule.parameters["max_distance"]) <= _TUNING.loosest_drift:
        seen = np.where(known, measured(study.trusted)[1], np.nan)
        apart = seen_range(study, seen, "{:.2f}".format)
        grounds = (
            "Its distribution hardly changes" if study.are_batches else "More rows should look like these"
        )
        reason = f"{grounds}, so a change means stuck, swapped or lost values."
        evidence = f"Distance from all the data: {apart}"
        yield RuleCandidate(rule, reason, evidence, fit, 4, surely_holds=_if_bunched(seen, None, most))
        yield from _commonest(study, key)
