"""The columns as fixes work on them. Each is indexed by the rows' positions in the original."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab import errors
from dqlab.tables.labels import INDEX, ColumnKey, as_key, keys_of

_MISFITS = (TypeError, ValueError, OverflowError, pa.ArrowException)


@dataclass(frozen=True, eq=False)
class Slate:
    """`source` is the frame before any fix, and `rows` are the positions of those that are left."""

    source: pd.DataFrame
    columns: dict[ColumnKey, pd.Series]
    rows: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Slate":
        own = [values.reset_index(drop=True) for _, values in frame.items()]
        return cls(frame, dict(zip(keys_of(frame.columns), own, strict=True)), pd.RangeIndex(len(frame)))

    @property
    def stamps(self) -> list[pd.Series]:
        """A DatetimeIndex carries meaning. Any other index does not."""
        index = self.source.index
        return [pd.Series(index[self.rows], self.rows)] if isinstance(index, pd.DatetimeIndex) else []

    def key(self, label: Any) -> ColumnKey:
        if (key := as_key(label)) not in self.columns:
            raise errors.unknown("column", key.label, [known.label for known in self.columns])
        return key

    def read(self, label: Any) -> pd.Series:
        """A column, or a DatetimeIndex by the name "index"."""
        if as_key(label) not in self.columns and label in (INDEX, INDEX.label) and self.stamps:
            return self.stamps[0]
        return self.columns[self.key(label)]

    def with_values(self, key: ColumnKey, values: pd.Series) -> tuple["Slate", pd.Index]:
        """Also gives the rows that changed."""
        old = self.columns[key]
        if not (changed := differs(old, values)).any():
            return self, self.rows[:0]
        return replace(self, columns=self.columns | {key: _typed(old, changed, values)}), self.rows[changed]

    def without(self, is_dropped: np.ndarray) -> "Slate":
        if not is_dropped.any():
            return self
        return Slate(
            self.source, {key: own[~is_dropped] for key, own in self.columns.items()}, self.rows[~is_dropped]
        )

    def only(self, keys: list[ColumnKey]) -> "Slate":
        """All of it, if labels repeat: a key among fewer columns could then name another one."""
        if self.source.columns.has_duplicates:
            return self
        places = [at for at, key in enumerate(self.columns) if key in keys]
        columns = {key: own for key, own in self.columns.items() if key in keys}
        return Slate(self.source.iloc[:, places], columns, self.rows)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate(self.columns.values())), index=self.rows, copy=True)
        is_whole = len(self.rows) == len(self.source)
        frame.columns = self.source.columns
        frame.index = self.source.index if is_whole else self.source.index[self.rows]
        frame.attrs = dict(self.source.attrs)
        return frame


def objects(values: pd.Series) -> np.ndarray:
    """With None for every missing value."""
    return np.where(values.isna(), np.array(None), values.to_numpy(object))


def differs(old: pd.Series, new: pd.Series) -> np.ndarray:
    a, b = objects(old), objects(new)
    try:
        return np.asarray(a != b, dtype=bool)
    except ValueError:  # Arrays in cells.
        return np.array([x is not y and repr(x) != repr(y) for x, y in zip(a, b, strict=True)], dtype=bool)


def _typed(old: pd.Series, changed: np.ndarray, values: pd.Series) -> pd.Series:
    """In the old dtype if that can hold the new values exactly. Blanked NumPy integers become pandas' own."""
    new = pd.Series(objects(values[changed]), dtype=object)
    merged = pd.Series(np.where(changed, objects(values), old.to_numpy(object)), old.index, dtype=object)
    was_parsed = _has_text(old[changed]) and new.notna().any() and not _has_text(new)
    if not was_parsed and isinstance(old.dtype, pd.CategoricalDtype):
        gone = old[changed].dropna().unique()
        wider = old.cat.add_categories(
            pd.Index(new.dropna().unique().tolist()).difference(old.cat.categories)
        )
        wider[changed] = new.tolist()
        return wider.cat.remove_categories([value for value in gone if not (wider == value).any()])
    if not was_parsed and old.dtype == object:
        return merged
    if not was_parsed and (fitted := _fitted(old, changed, new)) is not None:
        return fitted
    inferred = pd.Series(objects(merged), old.index, dtype=object)
    kind = pd.api.types.infer_dtype(inferred)
    if kind in ("floating", "mixed-integer-float") or (kind == "integer" and inferred.hasnans):
        return inferred.astype(float)
    return inferred.infer_objects()


def _has_text(values: Sequence[Any]) -> bool:
    return any(isinstance(value, str) for value in values)


def _fitted(old: pd.Series, changed: np.ndarray, new: pd.Series) -> pd.Series | None:
    with contextlib.suppress(*_MISFITS):
        needs_blanks = isinstance(old.dtype, np.dtype) and old.dtype.kind in "iub" and new.isna().any()
        fitted = old.convert_dtypes() if needs_blanks else old.copy()
        typed = pd.Series(new.tolist(), dtype=fitted.dtype)
        if old.dtype.kind == "f" or not differs(typed, new).any():
            fitted[changed] = typed.array
            return fitted
    return None
