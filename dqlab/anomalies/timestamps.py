"""Checks of the time column."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.anomalies.spacing import ROWS_OF_A_BUSY_STAMP, Spacing, spacing_of
from dqlab.common import display, errors
from dqlab.engines.sql.cache import repeats_in
from dqlab.metrics import planner
from dqlab.metrics.scope import groups_of
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.column import COLUMN
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import SummaryRequest, in_stored_order
from dqlab.summaries.stamps import stamps_need
from dqlab.summaries.windows import Width
from dqlab.table import kinds, times
from dqlab.table.labels import ColumnKey, find_column
from dqlab.table.table import Table

_COUNTS = (
    "rows",
    "missing",
    "unparseable",
    "duplicates",
    "out_of_order",
    "future",
    "strays",
    "uneven",
    "absent",
)
# With more, the rows are events, and some stamps may be absent by chance.
_DUPLICATES_OF_A_SERIES = 0.22
_FEWEST_STAMPS = 10
_MOST_CANDIDATES = 8
_FIRST_PART = 8


@dataclass(frozen=True)
class Line:
    """The stamps of one group."""

    group: int
    counts: dict[str, int]
    spacing: Spacing

    @property
    def stamped(self) -> int:
        return self.counts["rows"] - self.counts["missing"] - self.counts["unparseable"]

    @property
    def is_series(self) -> bool:
        """Whether it looks meant to have one row at each step."""
        is_long = self.spacing.is_regular and len(self.spacing.stamps) >= _FEWEST_STAMPS
        return is_long and self.counts["duplicates"] <= _DUPLICATES_OF_A_SERIES * self.stamped


def lines_of(state: State) -> list[Line]:
    layout = state.layout
    if layout.time is None:
        raise errors.BadValue(
            "There is no time column, or no rows yet. Name one with dq.configure(time=...)."
        )
    for key in layout.columns:
        find_column(key, state.schema.types)
    stamps, now = planner.summary_of(state.store, stamps_need(layout)), pd.Timestamp.now("UTC").value // 1000
    # Stamps with no zone may be from any part of the world.
    now += 0 if layout.zone else 14 * times.HOUR
    lines, late = [], np.diff(stamps.late.row_bounds)
    # A group that has gone silent is overdue for as long as most of the others go on.
    lasts = ragged.reduce(np.maximum, stamps.seen.values, stamps.seen.bounds)[
        ragged.sizes_of(stamps.seen.bounds) > 0
    ]
    until = int(np.quantile(lasts, 0.5, method="higher")) if len(lasts) > 1 else None
    until = until if until is not None and until <= now and np.mean(lasts == until) >= 0.3 else None
    spacings: dict[tuple[bytes, bytes], Spacing] = {}  # Most series of a panel have the same stamps.
    for at, group in enumerate(stamps.groups.tolist()):
        own = slice(*stamps.seen.bounds[at : at + 2])
        seen, rows = stamps.seen.values[own], stamps.seen.counts[own]
        if (content := (seen.tobytes(), rows.tobytes())) not in spacings:
            spacings[content] = spacing_of(seen, rows, layout.zone, until)
        spacing, lacking = spacings[content], (stamps.missing[at], stamps.unparseable[at])
        counts: tuple[int, ...] = (
            rows.sum() + sum(lacking),
            *lacking,
            rows.sum() - len(rows),
            late[at],
            rows[seen > now].sum(),
        )
        counts += (len(spacing.strays), spacing.uneven, spacing.absent)
        if counts[0]:
            lines.append(Line(group, dict(zip(_COUNTS, map(int, counts), strict=True)), spacing))
    return lines


def suggested_by(state: State) -> tuple[ColumnKey, int] | None:
    """A column whose values tell apart the rows that share a stamp, and how many values it has."""
    if (layout := state.layout).by:
        return None
    lines = state.remembered(lines_of)
    duplicates = sum(line.counts["duplicates"] for line in lines)
    stamped = sum(line.stamped for line in lines)
    if duplicates <= _DUPLICATES_OF_A_SERIES * stamped:
        return None
    if state.store.appended.gone.rows:
        return state.roles.series_by
    allowed = (kinds.TEXT, kinds.CATEGORY, kinds.NUMBER, kinds.BOOLEAN)
    keys = [key for key, kind in state.schema.kinds.items() if kind in allowed and key != layout.time]
    summaries, per_stamp = (
        state.store.summaries(SummaryRequest(COLUMN, (key,)) for key in keys),
        stamped / (stamped - duplicates),
    )
    sizes = {
        need.columns[0]: sum(int(lane.distinct[1][0]) for lane in summary.lanes.values())
        for need, summary in summaries.items()
        if not isinstance(summary, Exception)
    }
    fitting = [
        key for key, size in sizes.items() if per_stamp * 0.9 <= size <= min(per_stamp * 4, stamped / 3)
    ]
    fitting.sort(key=lambda key: (sizes[key], state.schema.kinds[key] == kinds.NUMBER))
    # A column that does not tell them apart mostly has too many repeats in the first rows alone.
    held = state.store.rows() if state.store.has_rows else Table.blank(0)
    first, most = held.slice(0, held.length // _FIRST_PART), 0.05 * duplicates
    for key in fitting[:_MOST_CANDIDATES]:
        columns = in_stored_order((*layout.columns, key))
        if KEYS.scan(first, columns).repeats <= most and repeats_in(state.store, columns) <= most:
            return key, sizes[key]
    return None


def expects_every_stamp(state: State, line: Line) -> bool:
    """In a table of sparse events, an absent stamp is no fault."""
    if line.is_series or not line.spacing.is_regular or len(line.spacing.stamps) < _FEWEST_STAMPS:
        return line.is_series
    repeats = line.stamped / len(line.spacing.stamps)
    # Several whole series, or one that was loaded twice, have close to a whole number of rows at each stamp.
    return (
        repeats >= ROWS_OF_A_BUSY_STAMP
        or line.spacing.absent < 0.5 * len(line.spacing.stamps) * math.exp(-repeats)
        or bool(state.remembered(suggested_by))
    )


def coverage_of(state: State, lines: list[Line]) -> float:
    judged = [line.spacing for line in lines if expects_every_stamp(state, line)]
    present = sum(len(spacing.stamps) for spacing in judged)
    return present / (present + sum(int(s.hole_sizes.sum()) for s in judged)) if judged else math.nan


def _frequency(width: Width | None) -> pd.Timedelta | pd.DateOffset:
    if width is None:
        return pd.NaT
    return (
        pd.DateOffset(months=width.months)
        if width.months
        else kinds.decode(kinds.DURATION, width.micros * 1000)
    )


class Timestamps(display.Result):
    """The checks of the time column, summed over the groups, as `dq.timestamps` returns them.

    Attributes
    ----------
    missing, unparseable
        The rows with no timestamp, and those with one that cannot be read.
    duplicates, out_of_order, future
        The rows whose timestamp repeats another, is older than the row before, or lies ahead of the clock.
    strays, uneven
        The timestamps far from all the rest, and the steps that do not fit the frequency.
    absent
        The timestamps that the gaps lack.
    frequency
        The usual step of the longest series, or NaT.
    coverage
        The share of the expected timestamps that are there. NaN for irregular events.
    suggested_by
        A column that tells apart the rows that share a timestamp, or None.

    Examples
    --------
    >>> import dqlab
    >>> hours = pd.date_range("2024-01-01", periods=100, freq="1h").delete([40, 41])
    >>> checks = dqlab.DataQuality(pd.DataFrame({"time": hours})).timestamps()
    >>> checks.absent, checks.coverage
    (2, 0.98)
    """

    missing: int
    unparseable: int
    duplicates: int
    out_of_order: int
    future: int
    strays: int
    uneven: int
    absent: int

    def __init__(self, state: State, group: int | None) -> None:
        self._state, self._groups = state, state.remembered(groups_of)
        self._lines = [line for line in state.remembered(lines_of) if group in (None, line.group)]
        for name in _COUNTS[1:]:
            setattr(self, name, sum(line.counts[name] for line in self._lines))
        longest = max((line.spacing for line in self._lines), key=lambda s: len(s.stamps), default=None)
        self.frequency = _frequency(longest.frequency if longest else None)
        self.coverage = coverage_of(state, self._lines)
        self._offer = state.remembered(suggested_by)
        self.suggested_by = self._offer and self._offer[0].label

    @property
    def gaps(self) -> pd.DataFrame:
        """The gaps, longest first: from the first `absent` timestamp up to the next that is there."""
        zone, lines = self._state.layout.zone, self._lines
        start, end, lacking = (
            np.concatenate([np.zeros(0, dtype=np.int64), *(getattr(line.spacing, name) for line in lines)])
            for name in ("gap_starts", "gap_ends", "lacking")
        )
        groups = [self._groups.get(line.group) for line in lines for _ in line.spacing.lacking]
        table = {
            "start": times.as_index(start, zone),
            "end": times.as_index(end, zone),
            "absent": lacking,
        }
        frame = pd.DataFrame(table | {"group": pd.Series(groups, dtype=object)})
        return frame.iloc[np.lexsort((start, start - end))].reset_index(drop=True)

    def to_frame(self) -> pd.DataFrame:
        """A row for each group, with its counts, `frequency` and `coverage`."""
        rows = [
            {
                "group": self._groups.get(line.group),
                **line.counts,
                "frequency": _frequency(line.spacing.frequency),
                "coverage": coverage_of(self._state, [line]),
            }
            for line in sorted(self._lines, key=lambda line: str(self._groups.get(line.group)))
        ]
        return pd.DataFrame(rows, columns=["group", *_COUNTS, "frequency", "coverage"])

    def _heading(self) -> str:
        return f"Timestamps in {display.printable(str(self._state.layout.time))}"

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame().head(20)
        frame = frame.assign(coverage=frame["coverage"].map(display.percent)).map(display.cell)
        return frame if self._groups else frame.drop(columns="group")

    def _notes(self) -> list[str]:
        notes = [offer(*self._offer)] if self._offer else []
        if len(gaps := self.gaps):
            start, end = map(display.cell, gaps.iloc[0, :2])
            notes.append(f"{display.count(len(gaps), 'gap')}; the longest is from {start} to {end}.")
        return notes + ([f"The first 20 of {len(self._lines):,} groups."] if len(self._lines) > 20 else [])


def offer(key: ColumnKey, size: int) -> str:
    return (
        f"Timestamps repeat because the table holds {size:,} series, one for each {key}. "
        f"Check each on its own with dq.configure(by={key.label!r})."
    )
