"""A part of the data: a range of time, a group, or both."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.state.by_cell import CellSummary, cell_scanner
from dqlab.state.cells import Cells, Layout
from dqlab.state.need import Need
from dqlab.state.state import State
from dqlab.tables import times
from dqlab.tables.labels import find_column
from dqlab.tables.table import Table

ALL: Any = type("All", (), {"__repr__": lambda _: "<all>"})()
_END_OF_TIME = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Scope:
    """`start` and `end` are microseconds, or row numbers if there is no time column."""

    layout: Layout
    start: int | None = None
    end: int | None = None
    group: int | None = None

    @classmethod
    def of(cls, state: State, start: Any, end: Any, group: Any, *, windowed: bool = False) -> "Scope":
        layout = state.layout
        if layout.time is not None and (windowed or start is not None or end is not None):
            find_column(layout.time, state.schema.types)
        first, last = (_bound(value, layout, name) for name, value in (("start", start), ("end", end)))
        if first is not None and last is not None and first > last:
            raise errors.BadValue(f"start ({start}) is after end ({end}).")
        return cls(layout, first, last, None if group is ALL else _find_group(state, group))

    @property
    def is_ranged(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def is_everything(self) -> bool:
        return not self.is_ranged and self.group is None

    def holds(self, places: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        inside = np.ones(len(places), dtype=bool) if self.group is None else np.asarray(groups == self.group)
        if self.is_ranged:
            inside &= places >= (times.NO_TIME + 1 if self.start is None else self.start)
            inside &= places < (_END_OF_TIME if self.end is None else self.end)
        return inside

    def places(self, table: Table) -> np.ndarray:
        return np.arange(table.length) if self.layout.time is None else self.layout.instants(table)

    def rows_of(self, table: Table) -> np.ndarray:
        places = self.places(table) if self.is_ranged else np.arange(table.length)
        return np.flatnonzero(self.holds(places, None if self.group is None else self.layout.groups(table)))

    def cuts_a_window(self, whole: CellSummary) -> bool:
        """Whether a bound lies inside a window that has rows."""
        bounds = np.array([bound for bound in (self.start, self.end) if bound is not None], dtype=np.int64)
        if self.layout.width is None:
            inner = bounds[(bounds > 0) & (bounds < whole.column.rows.sum())]
            return not np.isin(inner, whole.cells.windows).all()
        starts = self.layout.width.floor(bounds, self.layout.zone)
        return bool(np.isin(starts[starts != bounds], whole.cells.windows).any())


def _bound(value: Any, layout: Layout, name: str) -> int | None:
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


def _find_group(state: State, group: Any) -> int:
    by = state.layout.by
    if not by:
        raise errors.BadValue("group= needs groups. Name their column with dq.configure(by=...).")
    for key in by:
        find_column(key, state.schema.keys)
    cells: Cells = state.store.summary(Need(cell_scanner(state.layout.groups_only))).cells
    wanted = tuple(group) if isinstance(group, tuple | list) else (group,)
    wanted = tuple(None if pd.isna(value) is True else value for value in wanted)
    known = {code: cells.labels[code] for code in cells.groups.tolist()}
    for code, label in known.items():
        if label == wanted:
            return int(code)
    raise errors.unknown("group", group, (label if len(by) > 1 else label[0] for label in known.values()))
