"""A table's rows in order of group and time, with a place for each stamp that is absent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.anomalies.spacing import recurring, spacing_of
from dqlab.summaries import ragged
from dqlab.summaries.cells import Layout
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.table import Table

_MONTH = round(30.436875 * times.DAY)
_MOST_REPEATED, _MOST_UNEVEN = 0.02, 0.05
# A longer stretch with no rows comes from a stray stamp. As a multiple of the table's rows, and in all.
_LONGEST_ABSENCE, _MOST_ABSENT = 20, 5_000_000


@dataclass(frozen=True)
class Cadence:
    """A series that `is_regular` has one row for each step of its `frequency`."""

    frequency: Width | None = None
    is_regular: bool = True

    @property
    def step(self) -> int:
        return 0 if self.frequency is None else self.frequency.micros or self.frequency.months * _MONTH


@dataclass(frozen=True, eq=False)
class Arrangement:
    """`rows` are positions in the table, or -1 for an absent stamp.

    `moments` are microseconds, or row numbers if there is no time column. Rows with no time are left out,
    unless it `keeps_timeless` ones, which then count as the latest.
    """

    layout: Layout
    clock: Cadence
    rows: np.ndarray
    moments: np.ndarray
    bounds: np.ndarray
    keeps_timeless: bool = False

    def labels(self, chosen: np.ndarray) -> pd.Index:
        moments = self.moments[chosen]
        return pd.Index(moments) if self.layout.time is None else times.as_index(moments, self.layout.zone)

    def group_rows(self, chosen: np.ndarray) -> np.ndarray:
        """For each of some places, a row of the table that is in its group."""
        return self.rows[self.bounds[np.searchsorted(self.bounds, chosen, side="right") - 1]]

    def group_labels(self, table: Table, chosen: np.ndarray) -> list[object]:
        values = [table.column(key).take(self.group_rows(chosen)).to_list() for key in self.layout.by]
        return (
            list(zip(*values, strict=True)) if values[1:] else values[0] if values else [None] * len(chosen)
        )


def arrange(
    table: Table, layout: Layout, clock: Cadence | None = None, *, keeps_timeless: bool = False
) -> Arrangement:
    """Groups are numbered as they first appear, so rows added at the end change no number."""
    moments = np.arange(table.length) if layout.time is None else layout.instants(table)
    if keeps_timeless and (has_time := moments != times.NO_TIME).any():
        moments = np.where(has_time, moments, moments[has_time].max())
    rows = np.flatnonzero(moments != times.NO_TIME)
    groups = pd.factorize(layout.groups(table)[rows])[0]
    if np.any((np.diff(groups) < 0) | ((np.diff(groups) == 0) & (np.diff(moments[rows]) < 0))):
        order = np.lexsort((moments[rows], groups))
        rows, groups = rows[order], groups[order]
    moments, sizes = moments[rows], np.bincount(groups, minlength=1)
    bounds = ragged.bounds_of(sizes)
    if layout.time is None:
        return Arrangement(layout, Cadence(), rows, moments, bounds)
    clock = clock or _clock_of(moments[slice(*bounds[sizes.argmax() :][:2])], layout.zone)
    if clock.is_regular and clock.frequency:
        after, absent = _absent(moments, groups, clock, layout.zone)
        rows, moments = np.insert(rows, after + 1, -1), np.insert(moments, after + 1, absent)
        bounds = ragged.bounds_of(sizes + np.bincount(groups[after], minlength=len(sizes)))
    return Arrangement(layout, clock, rows, moments, bounds, keeps_timeless)


def _clock_of(moments: np.ndarray, zone: str | None) -> Cadence:
    stamps, repeats = ragged.run_lengths(moments)
    spacing = spacing_of(stamps, repeats, zone)
    is_even = spacing.uneven <= _MOST_UNEVEN * len(stamps) and len(stamps) >= (1 - _MOST_REPEATED) * len(
        moments
    )
    return Cadence(spacing.frequency or Width(times.DAY), spacing.is_regular and is_even)


def _absent(
    moments: np.ndarray, groups: np.ndarray, clock: Cadence, zone: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The absent stamps, each with the place it follows. Closed hours and days are not absent."""
    frequency = clock.frequency
    assert frequency is not None
    lacking = np.rint(np.diff(moments) / clock.step).astype(np.int64) - 1
    is_gap = (lacking > 0) & (lacking <= _LONGEST_ABSENCE * len(moments)) & (np.diff(groups) == 0)
    gaps = np.flatnonzero(is_gap)
    gaps = gaps[np.cumsum(lacking[gaps]) <= _MOST_ABSENT]
    after, steps = np.repeat(gaps, lacking[gaps]), ragged.ranges(np.ones_like(gaps), lacking[gaps])
    # Stamps that keep to the wall clock are found on it.
    keeps_to_wall = zone and clock.step > times.HOUR and _is_on_wall(moments, frequency, zone)
    wall = times.to_wall_clock(moments[after], zone) if keeps_to_wall else moments[after]
    if frequency.months:
        start = times.as_index(wall, None)
        month_ends = times.as_index(times.to_wall_clock(moments, zone), None).is_month_end.all()
        move = pd.offsets.MonthEnd if month_ends else lambda n: pd.DateOffset(months=n)
        moved = [stamp + move(int(n) * frequency.months) for stamp, n in zip(start, steps, strict=True)]
        absent = pd.DatetimeIndex(moved).as_unit("us").asi8
    else:
        absent = wall + steps * frequency.micros
    absent = times.from_wall_clock(absent, zone) if keeps_to_wall else absent
    is_due = ~recurring(moments, absent, frequency, zone, is_busy=False)
    return after[is_due], absent[is_due]


def _is_on_wall(moments: np.ndarray, frequency: Width, zone: str) -> bool:
    unit = frequency.micros or times.DAY
    on_wall = np.diff(times.to_wall_clock(moments, zone))
    return bool(np.sum(on_wall % unit == 0) >= np.sum(np.diff(moments) % unit == 0))
