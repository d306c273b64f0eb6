"""The windows and groups that a rule is judged in, and how rows are cut into them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.anomalies.coverage import covered_shares
from dqlab.common import arguments, display, errors
from dqlab.metrics import planner, scoped, series
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.by_cell import summarise_cells
from dqlab.summaries.column import COLUMN
from dqlab.summaries.counting import ranked
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Columns
from dqlab.summaries.windows import Width, core_of
from dqlab.table import times
from dqlab.table.column import Column
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import ColumnKey
from dqlab.validation.arguments import checked_duration, checked_label
from dqlab.validation.data.context import ValidationContext

# A few late rows do not turn one batch into many windows.
_STRAGGLERS = 0.02
# Shares of the rows that a rule expects: below one a batch is small, and from the other it is whole.
SMALL_BATCH, FULL_ENOUGH = 0.3, 0.9
_PARSERS = {
    "time": checked_label,
    "window": checked_duration,
    "tz": lambda value, _: times.zone_name(value),
    "rows": arguments.optional_count,
}


class Per(NamedTuple):
    """The `per` option: windows of a time column, and the rows that one usually has."""

    time: Hashable = None
    window: str | None = None
    tz: str | None = None
    rows: int | None = None

    def __str__(self) -> str:
        size = f"about {display.count(self.rows, 'row')}" if self.rows else ""
        if self.window:
            period = display.period(Width.parse(self.window).length)
            return f"per {period} of {self.time}" + (f" ({size})" if size else "")
        return f"in batches of {size}"


def checked_per(value: object, name: str) -> dict[str, Any] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping) or not value:
        raise errors.BadValue(f"{name} must be like {{'time': 'ts', 'window': '1D', 'rows': 900}}.")
    for key in value.keys() - _PARSERS.keys():
        raise errors.BadValue(str(errors.unknown(f"{name} option", key, _PARSERS)))
    found = {key: parse(value[key], key) for key, parse in _PARSERS.items() if value.get(key) is not None}
    if ("time" in found) != ("window" in found):
        raise errors.BadValue(f"{name} needs both time and window, or neither.")
    if "tz" in found and "time" not in found:
        raise errors.BadValue(f"{name} has a tz, which needs a time and a window.")
    if found.get("rows") == 0:
        del found["rows"]
    return found or None


@dataclass(frozen=True, eq=False)
class Spans:
    """Windows in order. One that is `partial` has data in only a part of it.

    `of_row` has each row's window, or `len(self)` for a row in none. With no `index`, all is one batch.
    """

    index: pd.Index | None = None
    ends: pd.Index | None = None
    of_row: np.ndarray | None = None
    partial: np.ndarray | None = None
    is_fragment: bool = False

    def __len__(self) -> int:
        return 1 if self.index is None else len(self.index)


WHOLE = Spans()
# One batch whose stamps cover only a stretch of a window, such as a morning.
_FRAGMENT = Spans(is_fragment=True)


def spans_in(column: Column, per: Per, counts: np.ndarray | None = None) -> Spans:
    """A frame that is no longer than a window is one batch, even if it lies across the start of one.

    With `counts`, each value stands for so many rows.
    """
    width, zone = Width.parse(per.window), per.tz or times.own_zone(column)
    stamps, codes = ranked(times.instants(column, zone))
    rows, is_known = np.bincount(codes, counts, len(stamps)).astype(np.int64), stamps != times.NO_TIME
    if not is_known.any():
        if column.parts:
            raise errors.BadType(f"{per.time} holds neither timestamps nor ISO 8601 text, which per needs.")
        return WHOLE
    known, before = stamps[is_known], np.cumsum(rows[is_known])
    first, last = known[np.searchsorted(before, before[-1] * np.array([_STRAGGLERS, 1 - _STRAGGLERS]))]
    if last < width.moved(np.array([first]), 1, zone)[0]:
        # Dates with no time of day say nothing of how much of it is covered.
        is_dated = first == last == width.starts(int(first), int(first), zone)[0]
        early, late = known[np.searchsorted(before, before[-1] * np.array([0.25, 0.75]))]
        # The first rows of a day may be its dawn and the end of the night before, which lie far apart.
        is_bunched = np.diff(known[(known >= early) & (known <= late)]).max(initial=0) > (late - early) / 2
        return _FRAGMENT if (late - early < width.shortest / 4 or is_bunched) and not is_dated else WHOLE
    core = known[core_of(known, rows[is_known], width.shortest)]
    starts = width.starts(int(core[0]), int(core[-1]), zone)
    ends = width.shifted(starts, 1, zone)
    places = np.searchsorted(starts, stamps, side="right") - 1
    places[(places < 0) | (stamps >= ends[-1])] = len(starts)
    index, stops = times.as_index(starts, zone), times.as_index(ends, zone)
    return Spans(index, stops, places[codes], covered_shares(core, starts, ends) < 1)


_MOST_PARTS = 5_000_000


class Segments:
    """Part `w * len(groups) + g` is window `w` of group `g`. Rows in no window form a last one.

    `stored` gives summaries of the parts that were made before, and so spares the rows.
    Without the rows, a check allows a short window the most that they could excuse.
    """

    def __init__(
        self,
        context: ValidationContext,
        spans: Spans,
        by: Sequence[Hashable] = (),
        stored: Callable[[Columns], object] | None = None,
    ) -> None:
        self.context, self.spans, self.stored = context, spans, stored
        self.groups: list[object] = [None]
        self._group_of_row: np.ndarray | None = None
        self._summaries: dict[tuple[Columns, bool], object] = {}
        if by:
            self._find_groups(by)
        self.windows = len(spans) + (spans.index is not None)
        self.count = self.windows * len(self.groups)
        if self.count > _MOST_PARTS:
            raise errors.BadValue(
                f"There are {self.count:,} windows by groups; the limit is {_MOST_PARTS:,}."
            )

    def _find_groups(self, by: Sequence[Hashable]) -> None:
        keys = tuple(map(self.context.key, by))
        self._group_of_row = pd.factorize(hash_rows(self.context.table, keys))[0]
        firsts = np.flatnonzero(~pd.Series(self._group_of_row).duplicated().to_numpy())
        values = [self.context.table.column(key).take(firsts).to_list() for key in keys]
        self.groups = (list(zip(*values, strict=True)) if len(keys) > 1 else values[0]) or [None]

    @property
    def is_grouped(self) -> bool:
        return self._group_of_row is not None

    @property
    def can_read_rows(self) -> bool:
        """Whether `values_in` and `with_times` work."""
        return self.context.source is not None

    def values_in(self, chosen: np.ndarray, key: ColumnKey) -> tuple[Column, np.ndarray]:
        """A column's cells in the chosen parts, in the order of the rows, and the part of each."""
        rows = np.flatnonzero(chosen[self.of_row])
        return self.context.table.column(key).take(rows), self.of_row[rows]

    def with_times(self) -> "Segments":
        """The same parts, with at least the first and the last time of each at hand."""
        return self

    @cached_property
    def is_partial(self) -> np.ndarray:
        """The parts in whose window the data starts or stops."""
        if self.spans.partial is None:
            return np.zeros(self.count, dtype=bool)
        return np.append(self.spans.partial, False)[self.window_of(np.arange(self.count))]

    @cached_property
    def is_untimed(self) -> np.ndarray:
        """The parts of the rows that no window holds."""
        return self.window_of(np.arange(self.count)) == len(self.spans)

    @cached_property
    def of_row(self) -> np.ndarray:
        length, windows, positions = self.context.table.length, self.spans.of_row, self.context.positions
        if windows is None:
            windows = np.zeros(length, dtype=np.int64)
        elif positions is not None:
            windows = windows[positions]
        return windows if self._group_of_row is None else windows * len(self.groups) + self._group_of_row

    @property
    def regrouping(self) -> Regrouping:
        return Regrouping(self.of_row, self.count)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.asarray(self.summary(()).rows) if self.stored else self.tally(slice(None))

    def tally(self, rows: np.ndarray | slice) -> np.ndarray:
        """How many of some rows, given as positions or a mask, each part has."""
        if self.count > 1:
            return np.bincount(self.of_row[rows], minlength=self.count)
        if isinstance(rows, slice):
            return np.array([self.context.schema.rows])
        return np.array([np.count_nonzero(rows) if rows.dtype == bool else len(rows)])

    def summary(self, columns: Columns, *, exact: bool = False) -> Any:
        """That of a column or a pair, for every part. Each is made once."""
        stored = None if exact else self.stored
        if (name := (columns, stored is None)) not in self._summaries:
            self._summaries[name] = (stored or self._scanned)(columns)
        return self._summaries[name]

    def _scanned(self, columns: Columns) -> object:
        if self.count == 1 and len(columns) < 2:
            return COLUMN.scan_exactly(self.context.table, columns)
        return summarise_cells(self.context.table, columns, self.of_row, self.rows)

    def measure(self, request: MetricRequest) -> WindowValues:
        schema, need = self.context.schema, request.need
        if need is None or not scoped.is_kept_by_cell(request):
            return series.from_rows(self.context.table, self.of_row, self.count, request, schema)
        found = series.read_cells(request, self.summary(need.columns), schema)
        if planner.calls_for_rows(found, has_rows=self.context.source is not None):
            return series.read_cells(request, self.summary(need.columns, exact=True), schema)
        return found

    def window_of(self, parts: np.ndarray) -> np.ndarray:
        return parts // len(self.groups)

    def group_of(self, parts: np.ndarray) -> list[object]:
        return [self.groups[at] for at in (parts % len(self.groups)).tolist()]

    def starts_of(self, parts: np.ndarray) -> pd.Series:
        if self.spans.index is None:
            return pd.Series([None] * len(parts), dtype=object)
        return pd.Series(self.spans.index).reindex(self.window_of(parts)).reset_index(drop=True)
