"""The rows of a database that no load has had. An edited row is none: its stamp has no more rows."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlglot import exp

from dqlab.engines.sql import syntax
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.values import frame_of
from dqlab.io.databases import reader
from dqlab.io.databases.driver_types import FIRST_DAY, LAST_DAY
from dqlab.io.databases.snapshots import SQLITE
from dqlab.project.plan import key_name
from dqlab.project.spool import HashSpool
from dqlab.table.hashing import hash_rows, mix
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.data.context import ValidationContext

# The names of the hashes by which rows that came late are told from those that were seen.
STAMPS, ROWS = "stamps seen", "rows seen"
# So many rows' hashes are looked up at once.
_AT_ONCE = 200_000
# So many stamps are named in a condition. Beyond that, their rows are picked from the stream.
_MOST_NAMED = 1_000
# Marks those of some hashes that no load has stored under a name.
Unknown: TypeAlias = Callable[[str, np.ndarray], np.ndarray]


class Unseen:
    """Making one reads only each stamp and its number of rows.

    Each row of a stamp has a hash of its own, and `stamps` has those that are new.
    """

    def __init__(self, rows: DatabaseTable, time: str, unknown: Unknown) -> None:
        self._rows, self._unknown, self._stamp = rows, unknown, stamp_in(rows, time)
        self.stamps, self._total = HashSpool(), 0
        self._grown, self._named = HashSpool(), list[object]()
        counted = syntax.named(exp.Count(this=exp.Star()), "n")
        query = rows.select(syntax.named(self._stamp, "stamp"), counted).group_by(self._stamp)
        with contextlib.closing(rows.database.batches(query)) as batches:
            for batch in filter(len, batches):
                self._add(batch[0], batch[1].to_numpy())

    @property
    def count(self) -> int:
        return self.stamps.size

    @property
    def is_all(self) -> bool:
        return self.count == self._total

    def _add(self, values: pa.Array, counts: np.ndarray) -> None:
        hashes, ends = _hashed(values), np.cumsum(counts)
        has_grown = np.zeros(len(counts), dtype=bool)
        for start in range(0, ends[-1], _AT_ONCE):
            rows = np.arange(start, min(start + _AT_ONCE, ends[-1]))
            of_row = np.searchsorted(ends, rows, side="right")
            numbered = mix(hashes[of_row]) + (rows - (ends - counts)[of_row]).astype(np.uint64)
            is_new = self._unknown(STAMPS, numbered)
            self.stamps.add(numbered[is_new])
            has_grown[of_row[is_new]] = True
        self._total += int(ends[-1])
        self._grown.add(hashes[has_grown])
        self._named += values.filter(has_grown)[: _MOST_NAMED + 1 - len(self._named)].to_pylist()

    def read(self, keys: Sequence[list[Hashable]]) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows and their hashes. Where a stamp has edited rows beside its new ones, those with a new one
        of the `keys` and then the last are new.
        """
        frame, stamps = self._of_grown_stamps()
        context = ValidationContext.of(frame)
        hashes = row_hashes(context)
        if self.is_all:
            return frame, hashes
        is_new = self._unknown(ROWS, hashes)
        has_new_key = np.zeros(len(frame), dtype=bool)
        if key := next((key for key in keys if all(map(context.has, key))), None):
            has_new_key = self._unknown(key_name(key), joint_hashes(context, key)[0])
        rows = np.lexsort((-np.arange(len(frame)), ~has_new_key, ~is_new))
        is_surplus = np.isin(_numbered(stamps), np.concatenate(list(self.stamps)))
        rows = np.sort(rows[np.isin(_numbered(stamps[rows]), _numbered(stamps[is_surplus]))])
        return frame.take(rows).reset_index(drop=True), hashes[rows]

    def _of_grown_stamps(self) -> tuple[pd.DataFrame, np.ndarray]:
        rows, grown = self._rows, np.concatenate(list(self._grown))
        if not self.is_all and len(self._named) <= _MOST_NAMED and not any(map(_is_endless, self._named)):
            listed = [literal(one) for one in self._named if one is not None]
            tests = [syntax.is_in(self._stamp, listed)] if listed else []
            rows = rows.where(syntax.any_of(tests + [syntax.is_null(self._stamp)] * (None in self._named)))
        rows = with_own_types(rows)
        names, kept, stamps = list(rows.columns), [], []
        query = rows.select_values().select(syntax.named(self._stamp, f"{syntax.free_prefix(names)}0"))
        for batch in rows.batches(query):
            hashes = _hashed(batch[len(names)])
            is_kept = np.isin(hashes, grown)
            kept.append(batch.select(names).filter(is_kept))
            stamps.append(hashes[is_kept])
        return frame_of(reader.joined(kept)), np.concatenate(stamps)


def stamp_in(rows: DatabaseTable, time: str) -> exp.Expression:
    """A column of SQLite's may mix text and numbers."""
    column = syntax.table_column(time)
    return exp.cast(column, "text") if rows.database.dialect == SQLITE else column


def with_own_types(rows: DatabaseTable) -> DatabaseTable:
    """SQLite's types come from the cells. As with a file, only those of the load itself have a say."""
    return DatabaseTable(rows.database, rows.name, exp.Subquery(this=rows.select(exp.Star())))


def literal(value: object) -> exp.Expression:
    """The database reads the text as a value of the column that it stands beside."""
    return exp.Literal.number(value) if isinstance(value, int | float) else syntax.string(str(value))


def _is_endless(value: object) -> bool:
    """The readers make a day of 'infinity', and that day does not find it again."""
    return getattr(value, "year", None) in (FIRST_DAY.year, LAST_DAY.year)


def row_hashes(rows: ValidationContext) -> np.ndarray:
    return _numbered(hash_rows(rows.table, rows.table.keys))


def _hashed(values: pa.Array) -> np.ndarray:
    table = ValidationContext.of(pa.table({"stamp": values})).table
    return hash_rows(table, table.keys)


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """So that the second of two equal values is another than the first."""
    return mix(hashes) + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
