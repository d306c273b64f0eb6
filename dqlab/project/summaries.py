"""A table's state. Each load saves its own summaries, and they are merged when the state is asked for.

So a run costs the same however long the history is, and a corrected load takes the place of its old rows.
"""

from collections.abc import Sequence

import pandas as pd

from dqlab.common import display, errors
from dqlab.project.config import TableConfig
from dqlab.project.details import Details
from dqlab.project.reading import ReadLoad
from dqlab.project.store import OPEN, Store, TableWriter
from dqlab.quality import DataQuality, load

# So many summaries of one size are merged for good, once as many newer loads stand alone.
MERGED_AT_ONCE = 32
# What is merged a second time keeps so many windows, which is ten years of days.
_MOST_WINDOWS = 3660


def summary_of(load: ReadLoad, config: TableConfig, *, is_snapshot: bool) -> bytes:
    """The loads of a table must have the same windows to merge, so those are not left to "auto"."""
    window = str(config.window) if config.window else "auto" if is_snapshot or not config.time else "1D"
    time, zone = config.time or ("auto" if is_snapshot else None), config.tz
    if time is None:
        window, zone = "auto", None
    if (table := load.arrival.table) is not None:
        return table.dq.configure(time=time, window=window, tz=zone).to_bytes()
    if is_snapshot:
        return DataQuality(load.data, time=time, window=window, tz=zone).to_bytes()
    return DataQuality(time=time, window=window, tz=zone).append(load.data, load.arrival.batch).to_bytes()


def merged(store: Store, table: str) -> DataQuality:
    """If a column has changed its kind, or the windows their width, the newest loads decide."""
    sizes = store.summaries(table)
    if not (groups := _groups(store, list(sizes))):
        return DataQuality()
    numbers, dq = groups[0]
    if left := sum(sizes.values()) - sum(map(sizes.__getitem__, numbers)):
        errors.warn(f"{display.count(left, 'load')} of {table} had other kinds or windows, and are left out.")
    _discount_failed_nights(dq, store, table)
    return dq


def compact(store: Store, writer: TableWriter) -> None:
    sizes = store.summaries(writer.table)
    last_merged = max((number for number, size in sizes.items() if size > 1), default=0)
    alone = [number for number in sizes if number > last_merged]
    once = [number for number, size in sizes.items() if 1 < size <= MERGED_AT_ONCE]
    for numbers in (alone[:-MERGED_AT_ONCE], once):
        for stop in range(MERGED_AT_ONCE, len(numbers) + 1, MERGED_AT_ONCE):
            for own, dq in _groups(store, numbers[stop - MERGED_AT_ONCE : stop]):
                if numbers is once and dq.options.time is not None:
                    dq.configure(keep_windows=_MOST_WINDOWS)
                writer.merge_summaries(own, dq.to_bytes())


def _groups(store: Store, numbers: Sequence[int]) -> list[tuple[list[int], DataQuality]]:
    """The summaries merged as far as they can be. The first group has the newest."""
    groups: list[tuple[list[int], DataQuality]] = []
    for number in reversed(numbers):
        if (saved := store.summary(number)) is None:
            continue
        dq = load(saved)
        for at, (members, later) in enumerate(groups):
            try:
                groups[at] = [number, *members], dq.merge(later)
                break
            except (errors.BadType, errors.BadValue):
                continue
        else:
            groups.append(([number], dq))
    return groups


def _discount_failed_nights(dq: DataQuality, store: Store, table: str) -> None:
    """A night whose load failed or was discarded was not an empty one, so it gets no weight."""
    if dq.options.time is None:
        return
    loads = store.loads(table, statuses=[*OPEN, "replaced"])
    if not (failed := [one for one in loads if one.batch and one.verdict in OPEN]):
        return
    rows = dq.series("rows")
    empty = rows.index[rows == 0]
    days = empty.tz_localize(None).normalize()
    # A load's times may be what is wrong with it, so the night that it is named for counts too.
    is_failed = days.isin([pd.Timestamp(one.night) for one in failed])
    for first, last in filter(None, (Details.of(one).dates for one in failed)):
        is_failed |= (days >= pd.Timestamp(first)) & (days <= pd.Timestamp(last))
    for start in empty[is_failed]:
        dq.weights.set(start, start + pd.Timedelta(microseconds=1), 0)
