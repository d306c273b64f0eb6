"""A part of the data: a range of time, a group, or both."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.state.state import State
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout
from dqlab.table import times
from dqlab.table.convert import from_objects
from dqlab.table.labels import find_column
from dqlab.table.table import Table


class _AllGroups:
    """The default of `group=`, where None is the group with no value."""

    def __repr__(self) -> str:
        return "<all>"


ALL: Hashable = _AllGroups()
FIRST_MOMENT, LAST_MOMENT = times.NO_TIME + 1, np.iinfo(np.int64).max


@dataclass(frozen=True)
class Scope:
    """`start` and `end` are microseconds, or row numbers if there is no time column."""

    layout: Layout
    start: int | None = None
    end: int | None = None
    group: int | None = None

    @classmethod
    def of(cls, state: State, start: object = None, end: object = None, group: object = ALL) -> "Scope":
        layout = state.layout
        if layout.time is not None and (start is not None or end is not None):
            find_column(layout.time, state.schema.types)
        first, last = (_bound(value, layout, name) for name, value in (("start", start), ("end", end)))
        if first is not None and last is not None and first > last:
            raise errors.BadValue(f"The range ends ({end}) before it starts ({start}). Swap the two.")
        return cls(layout, first, last, None if group is ALL else _find_group(state, group))

    @property
    def is_ranged(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def is_everything(self) -> bool:
        return not self.is_ranged and self.group is None

    @property
    def span(self) -> tuple[int, int]:
        return (
            FIRST_MOMENT if self.start is None else self.start,
            LAST_MOMENT if self.end is None else self.end,
        )

    def holds(self, places: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        inside = np.ones(len(places), dtype=bool) if self.group is None else np.asarray(groups == self.group)
        if self.is_ranged:
            inside &= (places >= self.span[0]) & (places < self.span[1])
        return inside

    def places(self, table: Table) -> np.ndarray:
        if self.layout.time is None:
            return np.arange(table.length)
        return table.derived(("instants", self.layout), lambda: self.layout.instants(table))

    def mask(self, table: Table) -> np.ndarray:
        places = self.places(table) if self.is_ranged else np.arange(table.length)
        return self.holds(places, None if self.group is None else self.layout.groups(table))

    def cuts_a_window(self, whole: CellSummary) -> bool:
        """Whether a bound lies inside a window that has rows."""
        windows, width = whole.cells.windows, self.layout.width
        for bound in (self.start, self.end):
            if bound is None or not (before := int(np.searchsorted(windows, bound, side="right"))):
                continue
            start = windows[before - 1]
            if start == bound or start == times.NO_TIME:
                continue
            if width is None and bound < whole.content.rows.sum():
                return True
            if width is not None and width.floor(np.array([bound]), self.layout.zone)[0] == start:
                return True
        return False


def groups_of(state: State) -> dict[Any, Hashable]:
    """Each group's code and label, the largest first. With several `by` columns, a label is a tuple."""
    by = state.layout.by
    if not by:
        return {}
    for key in by:
        find_column(key, state.schema.keys)
    summary = state.store.summary(cell_need(state.layout.groups_only))
    sizes = dict(zip(summary.cells.groups.tolist(), summary.content.rows.tolist(), strict=True))
    labels = {
        code: summary.cells.labels.get(code) or (f"group {code % 16**6:06x}",) * len(by) for code in sizes
    }
    codes = sorted(
        labels, key=lambda code: (-sizes[code], code not in summary.cells.labels, str(labels[code]))
    )
    return {code: labels[code] if len(by) > 1 else labels[code][0] for code in codes}


def _bound(value: object, layout: Layout, name: str) -> int | None:
    if value is None:
        return None
    if layout.time is not None:
        return times.bound(value, layout.zone, name)
    if not isinstance(value, numbers.Integral) or int(value) < 0:
        raise errors.BadValue(
            f"There is no time column, so {name}= is a row number, not {value!r}. "
            "Name one with dq.configure(time=...)."
        )
    return int(value)


def _find_group(state: State, group: object) -> int:
    if not state.layout.by:
        raise errors.BadValue("group= needs groups. Name their column with dq.configure(by=...).")
    values = tuple(group) if isinstance(group, tuple | list) else (group,)
    values = tuple(None if pd.isna(value) is True else value for value in values)
    wanted, known = values if len(values) != 1 else values[0], state.remembered(groups_of)
    for code, label in known.items():
        if label == wanted:
            return int(code)
    # A state with no values has only the hash of a group's name.
    if len(values) == len(state.layout.by):
        columns = {
            key: from_objects([value], boxed=True) for key, value in zip(state.layout.by, values, strict=True)
        }
        row = Table(state.layout.by, 1, columns.__getitem__, lambda _: None)
        if (code := int(state.layout.groups(row)[0])) in known:
            return code
    raise errors.unknown("group", group, known.values())
