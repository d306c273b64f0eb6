"""Rolling retention: the time before which `keep_for` and `keep_windows` let rows expire.

Expiry cannot be undone, and a batch with the wrong date looks just like the first one after a pause. So
retention counts on from the far side of an unusual gap only once the data has gone on there.
"""

from collections.abc import Iterable

import numpy as np

from dqlab.engines.cache import SummaryCache
from dqlab.state.grid import filled_windows, newest_window
from dqlab.state.options import Options
from dqlab.summaries.cells import Layout
from dqlab.summaries.extent import core_of
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.table import Table

# The middle window of each of the latest batches, in the order in which they came.
Arrivals = tuple[int, ...]
_BATCHES_TO_TRUST = 3
_SHORTEST_MONTH, _YEAR = 28 * times.DAY, 365.25 * times.DAY


def _layout_of(options: Options) -> Layout | None:
    """None if nothing expires."""
    layout = options.layout
    return layout if (options.keep_for or options.keep_windows) and layout and layout.width else None


def _or_newest(arrivals: Arrivals, store: SummaryCache, layout: Layout) -> Arrivals:
    if arrivals or not store.schema.rows or (newest := newest_window(store, layout)) is None:
        return arrivals
    return (newest,)


def with_arrival(arrivals: Arrivals, store: SummaryCache, options: Options, batch: Table) -> Arrivals:
    """`store` is still without the batch."""
    if (layout := _layout_of(options)) is None:
        return ()
    if not len(known := layout.known_instants(batch)):
        return arrivals
    middle = layout.windows_of(np.sort(known)[[len(known) // 2]])
    return (*_or_newest(arrivals, store, layout), int(middle[0]))[-_BATCHES_TO_TRUST:]


def merged_arrivals(sides: Iterable[tuple[Arrivals, SummaryCache]], options: Options) -> Arrivals:
    if (layout := _layout_of(options)) is None:
        return ()
    in_order = sorted(filter(None, (_or_newest(*side, layout) for side in sides)), key=min)
    return tuple(window for arrivals in in_order for window in arrivals)[-_BATCHES_TO_TRUST:]


def cutoff(store: SummaryCache, options: Options, arrivals: Arrivals) -> int | None:
    if (layout := _layout_of(options)) is None or (newest := newest_window(store, layout)) is None:
        return None
    assert layout.width is not None
    (windows, rows), step = filled_windows(store, layout), layout.width.shortest
    period = newest + step - _counted_back(newest, options, layout)
    if newest + step - windows[0] < period:
        return None  # Nothing is due, and these first rows may have the wrong date: they must bar no others.
    first = min(windows[core_of(windows, rows, step).start], newest, *arrivals)
    windows = windows[(first <= windows) & (windows <= newest)]
    trusted = _last_trusted(windows, arrivals or (newest,), step, period)
    return _counted_back(trusted, options, layout)


def _last_trusted(windows: np.ndarray, arrivals: Arrivals, step: int, period: int) -> int:
    """The window before the first unusual gap that the latest batches have not borne out; else the last."""
    gaps = np.diff(windows)
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else step
    longest_before = np.maximum.accumulate(np.append(0, gaps))[:-1]
    is_unusual = gaps > np.maximum(3.5 * usual, 2 * longest_before)
    slack = max(3.5 * usual, 7 * times.DAY)
    for at in np.flatnonzero(is_unusual & (gaps >= min(period / 4, _SHORTEST_MONTH))):
        gone_on = arrivals[-1] + step - windows[at + 1]
        # Data that goes on whole years later may just have the wrong year, however long it goes on.
        is_years = gaps[at] > _YEAR / 2 and abs((gaps[at] + _YEAR / 2) % _YEAR - _YEAR / 2) <= slack
        needed = min(period, gaps[at]) if is_years else min(period / 4, gaps[at] / 16)
        if min(arrivals) <= windows[at] or gone_on < needed:
            return int(windows[at])
    return int(windows[-1])


def _counted_back(window: int, options: Options, layout: Layout) -> int:
    width, zone, newest = layout.width, layout.zone, np.array([window])
    assert width is not None
    cutoffs = [width.shifted(newest, 1 - options.keep_windows, zone)] if options.keep_windows else []
    if options.keep_for:
        end = width.shifted(newest, 1, zone)
        cutoffs.append(width.floor(Width.parse(options.keep_for).moved(end, -1, zone), zone))
    return int(np.max(cutoffs))
