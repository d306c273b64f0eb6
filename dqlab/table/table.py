"""Rows that do not change, and views of them."""

import builtins
import functools
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dqlab.table.column import Column, stack_columns
from dqlab.table.labels import INDEX, ROW_LABELS, ColumnKey

T = TypeVar("T")
_TEXT_DTYPE = pd.Series(["text"]).dtype
_ONE_BATCH = np.zeros(1, dtype=np.int64)


class Table:
    """Columns by key. A key that the table lacks reads as a column of missing values.

    `starts` has the first row of each batch, which makes a window when there is no time column.
    `original` is the snapshot that these very rows came from, if there is one: see `rewriting`.
    """

    def __init__(
        self,
        keys: tuple[ColumnKey, ...],
        length: int,
        column: Callable[[ColumnKey], Column],
        series: Callable[[ColumnKey], pd.Series | None],
        starts: np.ndarray = _ONE_BATCH,
    ) -> None:
        self.keys, self.length, self.starts = keys, length, starts
        self._column, self._series = column, series
        self.original: Any = None
        self._columns: dict[ColumnKey, Column] = {}
        self._subset_of: tuple[Table, np.ndarray] | None = None
        self._derived: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @classmethod
    def blank(cls, length: int) -> "Table":
        return cls((), length, lambda _: Column(length), lambda _: None)

    def column(self, key: ColumnKey) -> Column:
        if key not in self._columns:
            self._columns[key] = self._column(key)
        return self._columns[key]

    def series(self, key: ColumnKey) -> pd.Series | None:
        """A column in its own dtype, which must not be changed. None if the rows came without it."""
        return self._series(key)

    def derived(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Something computed from these rows once, however many threads ask for it."""
        if name not in self._derived:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._derived:
                    self._derived[name] = compute()
        return self._derived[name]

    def slice(self, start: int, stop: int) -> "Table":
        return self._view(stop - start, lambda column: column.slice(start, stop), slice(start, stop))

    def take(self, positions: np.ndarray) -> "Table":
        return self._view(len(positions), lambda column: column.take(positions), positions)

    def subset(self, positions: np.ndarray) -> "Table":
        """`take`, for rows that stay: a subset of a subset does not keep the one between alive."""
        whole, chosen = self._subset_of or (self, np.arange(self.length))
        chosen = chosen[positions]
        is_run = len(chosen) > 0 and bool(np.all(np.diff(chosen) == 1))
        table = whole.slice(int(chosen[0]), int(chosen[-1]) + 1) if is_run else whole.take(chosen)
        table._subset_of = whole, chosen
        return table if len(chosen) else Table(self.keys, 0, lambda _: Column(0), lambda _: None)

    def completed(self, keys: tuple[ColumnKey, ...], text: Collection[ColumnKey]) -> "Table":
        """With these columns, as a user's function expects them: a blank one of `text` is still text."""

        def series(key: ColumnKey) -> pd.Series | None:
            is_blank = key in text and not self.column(key).parts
            return pd.Series([None] * self.length, dtype=_TEXT_DTYPE) if is_blank else self._series(key)

        if keys == self.keys and all(self.column(key).parts for key in text):
            return self
        table = Table(tuple(dict.fromkeys([*keys, *self.keys])), self.length, self.column, series)
        table.original = self.original
        return table

    def contiguous(self, keys: tuple[ColumnKey, ...]) -> "Table":
        """These columns, each in one piece. Arrow would join the pieces again for every `take`."""
        columns = {key: self.column(key).contiguous() for key in keys}
        return Table(keys, self.length, columns.__getitem__, self._series)

    def remembering(self) -> "Table":
        """The same rows, for cutting into many parts: each Series is put together only once."""
        return Table(self.keys, self.length, self.column, functools.cache(self._series), self.starts)

    def cut(self, starts: np.ndarray) -> "Table":
        table = Table(self.keys, self.length, self.column, self._series, starts)
        table._subset_of, table.original = self._subset_of, self.original
        return table

    def _view(
        self, length: int, pick: Callable[[Column], Column], rows: "builtins.slice | np.ndarray"
    ) -> "Table":
        def series(key: ColumnKey) -> pd.Series | None:
            whole = self._series(key)
            return None if whole is None else whole.iloc[rows]

        return Table(self.keys, length, lambda key: pick(self.column(key)), series)

    def to_series(self, key: ColumnKey) -> pd.Series:
        """A copy of a column in its own dtype, for a user's function."""
        return self._copy_of(key).set_axis(self._index()).rename(key.label)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate(map(self._copy_of, self.keys))), index=pd.RangeIndex(self.length))
        return frame.set_axis([key.label for key in self.keys], axis=1).set_axis(self._index())

    def to_labelled_frame(self) -> pd.DataFrame:
        """With the rows' own index, where they had one."""
        labels = self._series(ROW_LABELS)
        return self.to_frame() if labels is None else self.to_frame().set_axis(pd.Index(labels.tolist()))

    def _copy_of(self, key: ColumnKey) -> pd.Series:
        series = self._series(key)
        if series is None:
            return pd.Series(np.nan, index=pd.RangeIndex(self.length))
        return series.reset_index(drop=True).copy()

    def _index(self) -> pd.Index:
        stamps = self._series(INDEX)
        return pd.RangeIndex(self.length) if stamps is None else pd.Index(stamps)


def _has_values(table: Table, key: ColumnKey, series: pd.Series) -> bool:
    """The column answers at once, but one that cannot be read has no parts either."""
    return (key != ROW_LABELS and bool(table.column(key).parts)) or bool(series.notna().any())


def stack(tables: Sequence[Table]) -> Table:
    """The tables' rows, one after another."""
    if len(tables) == 1:
        return tables[0]
    if not tables:
        return Table.blank(0)
    *offsets, length = np.cumsum([0, *(table.length for table in tables)]).tolist()

    def series(key: ColumnKey) -> pd.Series | None:
        # A batch with no values says nothing about the dtype.
        held = [
            (piece, offset)
            for table, offset in zip(tables, offsets, strict=True)
            if (piece := table.series(key)) is not None and _has_values(table, key, piece)
        ]
        if len(held) == len(tables):
            return pd.concat([piece for piece, _ in held], ignore_index=True, sort=False)
        pieces = [piece.set_axis(pd.RangeIndex(offset, offset + len(piece))) for piece, offset in held]
        return pd.concat(pieces, sort=False).reindex(pd.RangeIndex(length)) if pieces else None

    return Table(
        tuple(dict.fromkeys(key for table in tables for key in table.keys)),
        length,
        lambda key: stack_columns([table.column(key) for table in tables]),
        series,
        np.concatenate([table.starts + offset for table, offset in zip(tables, offsets, strict=True)]),
    )
