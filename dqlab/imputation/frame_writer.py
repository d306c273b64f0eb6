"""Writing estimates, and rows for absent stamps, into a new frame."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.imputation.index_levels import level_of
from dqlab.imputation.workspace import Workspace
from dqlab.table import rewriting
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.rewriting import Original


class FrameWriter:
    """The frame to write into: the table's rows from `first` on, and the absent stamps in `added`."""

    def __init__(self, space: Workspace, original: Original, first: int, added: np.ndarray) -> None:
        self._space, self.original, self._added = space, original, added
        frame, rows = original.frame, space.arrangement.rows
        self._unordered = np.where(rows >= 0, rows - first, -1)
        self._unordered[added] = len(frame) + np.arange(len(added))
        # An added row goes next to the row that comes before it in time.
        anchors = self._unordered[
            np.maximum.accumulate(np.where(rows >= 0, np.arange(len(rows)), 0))[added]
        ].clip(-1)
        is_newest_first = len(added) and np.mean(np.diff(rows[rows >= 0]) < 0) > 0.5
        nudges = np.arange(1, len(added) + 1) / (len(added) + 1) * (-1 if is_newest_first else 1)
        self._order = np.argsort(np.append(np.arange(len(frame)), anchors + nudges), kind="stable")
        self.is_added = self._order >= len(frame)
        self.index = frame.index.append(self._new_labels()).take(self._order) if len(added) else frame.index

    def positions(self, places: np.ndarray) -> np.ndarray:
        """In the written frame."""
        return (
            np.argsort(self._order)[self._unordered[places]] if len(self._added) else self._unordered[places]
        )

    def _stamps(self, like: pd.Series | pd.Index) -> pd.Index:
        stamps = self._space.arrangement.labels(self._added)
        example = pd.Series(like).dropna().iloc[0]
        if isinstance(example, str):
            return _spelled_like(example, stamps)
        if isinstance(example, pd.Period):
            return stamps.to_period(example.freq)
        if not hasattr(example, "hour"):
            return stamps.date
        return stamps.tz_convert(example.tzinfo) if example.tzinfo else stamps.tz_localize(None)

    def _new_labels(self) -> pd.Index:
        index, count = self.original.frame.index, len(self._added)
        if self._space.arrangement.layout.time == INDEX and isinstance(index, pd.DatetimeIndex):
            return self._stamps(index).astype(index.dtype).rename(index.name)
        layout = self._space.arrangement.layout
        if levels := {at: key for key in layout.columns if (at := level_of(key)) is not None}:
            arrays = [
                self._new_level(index.get_level_values(at), levels.get(at)) for at in range(index.nlevels)
            ]
            return pd.MultiIndex.from_arrays(arrays, names=index.names) if arrays[1:] else arrays[0]
        if pd.api.types.is_integer_dtype(index.dtype):
            return pd.Index(np.arange(count) + index.max() + 1, name=index.name)
        if isinstance(index, pd.MultiIndex):
            return pd.MultiIndex.from_arrays([[None] * count] * index.nlevels, names=index.names)
        return pd.Index([None] * count, name=index.name).astype(index.dtype)

    def _new_level(self, level: pd.Index, key: ColumnKey | None) -> pd.Index:
        space, added = self._space, self._added
        if key is None:
            return pd.Index([None] * len(added))
        if key == space.arrangement.layout.time:
            return pd.Index(self._stamps(level), name=level.name).astype(level.dtype)
        groups = space.table.column(key).take(space.arrangement.group_rows(added))
        return pd.Index(groups.to_list(), name=level.name).astype(level.dtype)

    def written(
        self, keys: Sequence[ColumnKey], new: dict[ColumnKey, tuple[np.ndarray, pd.Series]]
    ) -> pd.DataFrame:
        """`keys` are the frame's columns. `new` has places and values."""
        frame, space, added, columns = self.original.frame, self._space, self._added, []
        layout = space.arrangement.layout
        for at, key in enumerate(keys):
            series, (places, values) = frame.iloc[:, at], new.get(key, (added[:0], None))
            if len(added) and key == layout.time:
                places, values = added, self._stamps(series)
            elif len(added) and key in layout.by:
                places, values = added, space.cells(key, space.arrangement.group_rows(added))
            try:
                column = rewriting.rewritten(series, len(added), self._unordered[places], values)
            except (TypeError, ValueError) as cause:
                raise errors.BadType(
                    f"The values for {key} do not fit its dtype, {series.dtype}: {cause}"
                ) from cause
            columns.append(column.take(self._order).reset_index(drop=True) if len(added) else column)
        return rewriting.frame_of(columns, frame, self.index)


def _spelled_like(example: str, stamps: pd.DatetimeIndex) -> pd.Index:
    """Text stamps start with the year. They differ in their marks, and in how much of the clock shows."""
    shape = re.fullmatch(r"\d{4}(\D)\d+\D\d+(?:([T ])\d+:\d+(:\d+)?(.*))?", example.strip())
    mark, between, seconds, rest = shape.groups() if shape else ("-", " ", ":00", "")
    days = stamps.strftime(mark.join(["%Y", "%m", "%d"]))
    if not between and (stamps == stamps.normalize()).all():
        return days
    if is_utc := bool(rest and rest.endswith("Z") and stamps.tz):
        stamps = stamps.tz_convert("UTC")
    unit = "auto" if seconds or stamps.second.any() or stamps.microsecond.any() else "minutes"
    clocks = stamps.map(lambda stamp: stamp.isoformat(timespec=unit).partition("T")[2])
    return days + (between or " ") + (clocks.str.replace("+00:00", "Z") if is_utc else clocks)
