"""A delivery that is due near the edge of a window may fall on either side of it, and is not lost."""

from dataclasses import replace

import numpy as np

from dqlab.baselines.ahead.records import Model
from dqlab.feeds.monitoring.bursts import EDGE_BURST, GRACE
from dqlab.feeds.monitoring.pages import Reading
from dqlab.tables.times import DAY, HOUR

# Deliveries that come once, twice or four times a day are a multiple of this apart.
_ROUND = 6 * HOUR
# A delivery's two windows have this share of what is expected in five. Steady traffic has 40%.
_ISOLATED = 0.8
# Expected counts: of windows that usually hold a delivery, and of one that holds a single event.
_SOME, _ONE = 0.3, 1.5
# Beside a delivery's window, less than this share of it is nothing.
_TRACE = 0.02


def allowing_for_jitter(reading: Reading, model: Model) -> Model:
    """The model with each delivery's expected count in the window that it came in, or is now overdue in."""
    if reading.setting.interval < GRACE and reading.setting.interval < reading.setting.schedule.intervals[-1]:
        return _left_to_longer_windows(reading, model)
    return _with_bursts_moved(reading, _with_deliveries_moved(reading, model), model.expected[:, 0])


def _expecting(reading: Reading, model: Model, groups: np.ndarray, counts: np.ndarray) -> Model:
    expected = model.expected.copy()
    expected[:, 0, groups[:, None], reading.seen.slots] = counts
    return replace(model, expected=expected)


def _left_to_longer_windows(reading: Reading, model: Model) -> Model:
    """In windows shorter than the grace, a delivery may be in any that is near its time."""
    counts, reach = model.expected[:, 0], GRACE // reading.setting.interval
    is_due = _is_delivery(counts[-1]) | _is_delivery(counts[-1], reach)
    if not len(groups := np.flatnonzero(is_due.any(1))):
        return model
    slots, own = reading.seen.slots, counts[:, groups]
    near = _sum_within(own * is_due[groups], reach)[..., slots]
    received = reading.read("count")[groups]
    excused = np.clip(
        received, own[..., slots] * ~is_due[groups][:, slots], np.maximum(near, own[..., slots])
    )
    return _expecting(reading, model, groups, excused)


def _with_bursts_moved(reading: Reading, model: Model, usual: np.ndarray) -> Model:
    """A window may lack, or have beside its own, a burst that is due at one of its edges."""
    burst = np.nan_to_num(reading.read(EDGE_BURST), posinf=np.inf)
    if not len(groups := np.flatnonzero((burst > 1).any(1))):
        return model
    slots, usual, burst = reading.seen.slots, usual[:, groups], burst[groups]
    own, received = model.expected[:, 0, groups[:, None], slots], reading.read("count")[groups]
    burst = np.where(burst > 1, burst, 0)
    # A window's only burst may be a delivery that lacks some events, or that came twice.
    fewest = own - np.where((burst == received) & (own < _ONE * burst), 0, burst)
    beside = np.maximum(np.roll(usual, 1, -1), np.roll(usual, -1, -1))[..., slots] * (usual.shape[-1] > 1)
    return _expecting(
        reading, model, groups, np.clip(received, fewest, own + np.where(burst < received, burst, beside))
    )


def _with_deliveries_moved(reading: Reading, model: Model) -> Model:
    counts, slots = model.expected[:, 0], reading.seen.slots
    usual = counts[-1]
    is_due, is_single = _is_delivery(usual), (usual >= _SOME) & (usual < _ONE)
    # Whether every other window has a delivery.
    is_crowded = np.zeros((len(usual), 1), dtype=bool)
    if reading.setting.interval > reading.setting.schedule.intervals[0]:
        # Long windows cannot tell a burst from steady traffic, but the shorter ones see a real loss.
        if 2 * reading.setting.interval == _ROUND:
            even, odd = usual[:, ::2].sum(1, keepdims=True), usual[:, 1::2].sum(1, keepdims=True)
            is_crowded = np.maximum(even, odd) > 2 * np.minimum(even, odd)
            is_crowded &= (_sum_within(usual, 1) >= _SOME).all(1, keepdims=True)
        is_single |= (usual >= _SOME) & (is_crowded | (usual.shape[1] < 5))
    if not len(groups := np.flatnonzero((is_due | is_single).any(1))):
        return model
    usual, is_due, own = usual[groups], is_due[groups], counts[:, groups]
    received, wait = reading.read("count")[groups], reading.read("longest_gap")[groups] * 1e6
    length, grace = reading.ends - reading.starts, min(GRACE, reading.setting.interval / 4)
    before, after = (slots - 1) % usual.shape[1], (slots + 1) % usual.shape[1]

    def was_before_edge(waited: np.ndarray) -> np.ndarray:
        return np.asarray((waited % length > 0) & (waited % length <= grace))

    def may_be_late(at: np.ndarray, waited: np.ndarray) -> np.ndarray:
        """Whether the delivery before came at about the end of a window, as this one may."""
        earlier, later = (np.roll(usual, step, 1)[:, at] > _TRACE * usual[:, at] for step in (1, -1))
        is_at_edge = ~earlier & (was_before_edge(waited) | ((-waited % length <= grace) & later))
        is_at_edge |= (waited + grace) % _ROUND <= 2 * grace
        return np.asarray(is_due[:, at] & (waited >= 2 * length - grace) & is_at_edge)

    is_excused = may_be_late(slots, wait) | (is_due[:, slots] & (wait <= length + grace))
    is_excused |= is_due[:, slots] & (usual[:, slots] < _ONE) & (wait < 2 * length)
    # Where each window has its one event, only the wait can tell later that one was left out.
    is_after_pause = wait >= (2 * length if reading.setting.interval >= DAY else np.inf)
    is_excused |= is_single[groups][:, slots] & was_before_edge(wait) & ((wait < 2 * length) | is_after_pause)
    is_excused |= is_crowded[groups] & (np.abs(wait - 2 * length) <= grace)
    # Past midnight, only the wait tells that yesterday had a delivery due.
    is_overdue = may_be_late(before, wait - length) & ((slots > 0) | (wait <= DAY + length + grace))
    when_empty = own[..., slots] * ~is_excused + own[..., before] * is_overdue

    beside = np.maximum(own[..., before] * is_due[:, before], own[..., after] * is_due[:, after])
    moved = np.clip(received, own[..., slots], own[..., slots] + beside * (wait >= 2 * length - grace))
    return _expecting(reading, model, groups, np.where(received == 0, when_empty, moved))


def _is_delivery(usual: np.ndarray, spread: int = 1) -> np.ndarray:
    """By group and slot: whether events come in a burst within `spread` more slots, with none around."""
    if usual.shape[1] <= 4 * spread:
        return np.zeros(usual.shape, dtype=bool)
    from_here = sum(np.roll(usual, -step, 1) for step in range(spread + 1))
    burst = np.max([np.roll(from_here, step, 1) for step in range(spread + 1)], axis=0)
    return np.asarray((burst >= _SOME) & (burst >= _ISOLATED * _sum_within(usual, 2 * spread)))


def _sum_within(counts: np.ndarray, slots: int) -> np.ndarray:
    return np.asarray(sum(np.roll(counts, step, -1) for step in range(-slots, slots + 1)))
