"""What is expected of a window beyond its model: users' priors, and deliveries due near its edge."""

from dataclasses import replace

import numpy as np

from dqlab.baselines.online.arrays import padded, places_of
from dqlab.baselines.online.records import Model, stabilized
from dqlab.feeds.monitoring.cycles import ScaleSetting, WindowSpan
from dqlab.feeds.monitoring.measures import Measure
from dqlab.feeds.monitoring.options import EVERY_GROUP, Prior
from dqlab.table.times import DAY, HOUR, MINUTE

_BAND_IN_SPREADS = 4


def model_in(setting: ScaleSetting, model: Model) -> Model:
    """For all the groups that there are now, with the priors in place of models that have no history yet."""
    options, roster, measures, interval = setting.options, setting.roster, setting.measures, setting.interval
    model = model.of_groups(lambda array, axis: padded(array, setting.groups, np.nan, axis))
    if not options.priors:
        return model
    expected, reach, names = model.expected.copy(), model.reach.copy(), [one.name for one in measures]
    # A group's own prior comes before one for every group.
    for prior in sorted(options.priors, key=lambda prior: prior.group == EVERY_GROUP):
        if prior.measure in names:
            at = names.index(prior.measure)
            is_meant = np.array([prior.group in (EVERY_GROUP, group) for group in roster.groups])
            groups = np.flatnonzero(is_meant & np.isnan(reach[-1, 1, at]))
            expected[:, at, groups], spread = _on_scale(prior, measures[at], interval)
            reach[:, :, at, groups] = _BAND_IN_SPREADS * spread / options.sensitivity
    return replace(model, expected=expected, reach=reach)


def _on_scale(prior: Prior, measure: Measure, interval: int) -> tuple[float, float]:
    if not measure.traits.counted:
        middle, high = measure.scale.forward(np.array([prior.expected, prior.expected + prior.spread]))
        return middle, high - middle
    share = interval / prior.per
    expected, spread = prior.expected * share, prior.spread * max(share, np.sqrt(share))
    middle, high = stabilized(np.array([expected, expected + spread]))
    return expected, max(high - middle, 1)


_GRACE = 15 * MINUTE
# Deliveries that come once, twice or four times a day are a multiple of this apart.
_ROUND = 6 * HOUR
# A delivery's two windows have this share of what is expected in five. Steady traffic has 40%.
_ISOLATED, _AROUND = 0.8, (-2, -1, 0, 1, 2)
# Expected counts: of windows that usually hold a delivery, and of one that holds a single event.
_SOME, _ONE = 0.3, 1.5
# Beside a delivery's window, less than this share of it is nothing.
_TRACE = 0.02


def allowing_for_jitter(reading: WindowSpan, model: Model) -> Model:
    """The model with each delivery's expected count in the window that it came in, or is now overdue in.

    One that is due near the edge of a window may fall on either side of it, and is not lost.
    """
    counts, slots = model.expected[:, 0], reading.seen.slots
    usual = counts[-1]
    is_due, is_single = _is_delivery(usual), (usual >= _SOME) & (usual < _ONE)
    if usual.shape[1] < len(_AROUND) and reading.setting.interval > reading.setting.schedule.intervals[0]:
        # Such long windows cannot tell a burst from steady traffic, but the shorter ones see a real loss.
        is_single = usual >= _SOME
    received, width = reading.read("count"), usual.shape[1]
    is_near = is_due | np.roll(is_due, 1, 1) | np.roll(is_due, -1, 1)
    # All other windows keep their expected count. From here on, each array has an entry for each of these.
    groups, windows = places_of(is_near.take(slots, 1) | (is_single.take(slots, 1) & (received == 0)))
    if not len(groups):
        return model
    received, wait = received[groups, windows], reading.read("longest_gap")[groups, windows] * 1e6
    length, grace = (reading.ends - reading.starts)[windows], min(_GRACE, reading.setting.interval / 4)
    slots = slots[windows]
    here, before, after, two_before = (groups * width + (slots + step) % width for step in (0, -1, 1, -2))
    usual, is_due, own = usual.ravel(), is_due.ravel(), counts.reshape(len(counts), -1)

    def was_before_edge(waited: np.ndarray) -> np.ndarray:
        past = waited % length
        return np.asarray((past > 0) & (past <= grace))

    def may_be_late(at: np.ndarray, beside: tuple[np.ndarray, np.ndarray], waited: np.ndarray) -> np.ndarray:
        """Whether the delivery before came at about the end of a window, as this one may."""
        earlier, later = (usual[other] > _TRACE * usual[at] for other in beside)
        is_at_edge = ~earlier & (was_before_edge(waited) | ((-waited % length <= grace) & later))
        is_at_edge |= (waited + grace) % _ROUND <= 2 * grace
        return np.asarray(is_due[at] & (waited >= 2 * length - grace) & is_at_edge)

    is_excused = may_be_late(here, (before, after), wait) | (is_due[here] & (wait <= length + grace))
    is_excused |= is_due[here] & (usual[here] < _ONE) & (wait < 2 * length)
    # Where each window has its one event, only the wait can tell later that one was left out.
    is_after_pause = wait >= (2 * length if reading.setting.interval >= DAY else np.inf)
    is_excused |= is_single.take(here) & was_before_edge(wait) & ((wait < 2 * length) | is_after_pause)
    # Past midnight, only the wait tells that yesterday had a delivery due.
    is_overdue = may_be_late(before, (two_before, here), wait - length)
    is_overdue &= (slots > 0) | (wait <= DAY + length + grace)
    due, due_before, due_after = (own.take(at, 1) for at in (here, before, after))
    when_empty = due * ~is_excused + due_before * is_overdue

    beside = np.maximum(due_before * is_due[before], due_after * is_due[after])
    moved = np.clip(received, due, due + beside * (wait >= 2 * length - grace))
    expected = model.expected.copy()
    expected[:, 0, groups, slots] = np.where(received == 0, when_empty, moved)
    return replace(model, expected=expected)


def _is_delivery(usual: np.ndarray) -> np.ndarray:
    """By group and slot: whether events come in a burst there or just beside it, with none around."""
    if usual.shape[1] < len(_AROUND):
        return np.zeros(usual.shape, dtype=bool)
    pair = usual + np.maximum(np.roll(usual, 1, 1), np.roll(usual, -1, 1))
    around = sum(np.roll(usual, step, 1) for step in _AROUND)
    return np.asarray((pair >= _SOME) & (pair >= _ISOLATED * around))
