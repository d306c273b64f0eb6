"""The columns as fixes work on them. Each is indexed by the rows' positions in the original."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.detectors.remedies.merging import differs, typed
from dqlab.table.labels import INDEX, ColumnKey, as_key, keys_of


@dataclass(frozen=True, eq=False)
class WorkingFrame:
    """`source` is the frame before any fix, and `rows` are the positions of those that are left."""

    source: pd.DataFrame
    columns: dict[ColumnKey, pd.Series]
    rows: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "WorkingFrame":
        own = [values for _, values in frame.reset_index(drop=True).items()]
        return cls(frame, dict(zip(keys_of(frame.columns), own, strict=True)), pd.RangeIndex(len(frame)))

    @property
    def stamps(self) -> list[pd.Series]:
        """A DatetimeIndex carries meaning. Other indexes do not."""
        index = self.source.index
        return [pd.Series(index[self.rows], self.rows)] if isinstance(index, pd.DatetimeIndex) else []

    def key(self, label: Hashable) -> ColumnKey:
        if (key := as_key(label)) not in self.columns:
            raise errors.unknown("column", key.label, [known.label for known in self.columns])
        return key

    def read(self, label: Hashable) -> pd.Series:
        """A column, or a DatetimeIndex by the name "index"."""
        if as_key(label) not in self.columns and label in (INDEX, INDEX.label) and self.stamps:
            return self.stamps[0]
        return self.columns[self.key(label)]

    def with_column(self, key: ColumnKey, values: pd.Series) -> "WorkingFrame":
        return self if values is self.columns[key] else replace(self, columns=self.columns | {key: values})

    def with_values(self, key: ColumnKey, values: pd.Series) -> tuple["WorkingFrame", pd.Series, pd.Series]:
        """With the values in the dtype that suits them; and the old and new values of the changed cells."""
        changed = differs(old := self.columns[key], values)
        new = typed(old, values, changed)
        return self.with_column(key, new), old[changed], new[changed]

    def given(self, key: ColumnKey) -> pd.Series:
        """A column before any fix, in the rows that are left."""
        values = self.source.iloc[:, list(self.columns).index(key)]
        return (values if len(values) == len(self.rows) else values.iloc[self.rows]).set_axis(self.rows)

    def without(self, is_dropped: np.ndarray) -> "WorkingFrame":
        if not is_dropped.any():
            return self
        return WorkingFrame(
            self.source, {key: own[~is_dropped] for key, own in self.columns.items()}, self.rows[~is_dropped]
        )

    def only(self, keys: list[ColumnKey]) -> "WorkingFrame":
        """All of it, if labels repeat: a key among fewer columns could then name another one."""
        if self.source.columns.has_duplicates:
            return self
        wanted = set(keys)
        places = [at for at, key in enumerate(self.columns) if key in wanted]
        columns = {key: own for key, own in self.columns.items() if key in wanted}
        return WorkingFrame(self.source.iloc[:, places], columns, self.rows)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate(self.columns.values())), index=self.rows, copy=True)
        is_whole = len(self.rows) == len(self.source)
        frame.columns = self.source.columns
        frame.index = self.source.index if is_whole else self.source.index[self.rows]
        frame.attrs = dict(self.source.attrs)
        return frame
