"""The batches that a rule expects, and how a frame is cut into them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.anomalies.coverage import covered_shares
from dqlab.common import arguments, display, errors
from dqlab.summaries.extent import core_of
from dqlab.summaries.windows import Width
from dqlab.table import times
from dqlab.table.column import Column
from dqlab.validation.arguments import checked_duration, checked_label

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
            return f"per {self.window} of {self.time}" + (f" ({size})" if size else "")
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


def spans_in(column: Column, per: Per) -> Spans:
    """A frame that is no longer than a window is one batch, even if it lies across the start of one."""
    width, zone = Width.parse(per.window), per.tz or times.own_zone(column)
    codes, stamps = pd.factorize(times.instants(column, zone), sort=True)
    rows, is_known = np.bincount(codes, minlength=len(stamps)), stamps != times.NO_TIME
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
        return _FRAGMENT if late - early < width.shortest / 4 and not is_dated else WHOLE
    core = known[core_of(known, rows[is_known], width.shortest)]
    starts = width.starts(int(core[0]), int(core[-1]), zone)
    ends = width.shifted(starts, 1, zone)
    places = np.searchsorted(starts, stamps, side="right") - 1
    places[(places < 0) | (stamps >= ends[-1])] = len(starts)
    index, stops = times.as_index(starts, zone), times.as_index(ends, zone)
    return Spans(index, stops, places[codes], covered_shares(core, starts, ends) < 1)
