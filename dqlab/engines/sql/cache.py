"""A table in a database as the base of a DataQuality, to which batches can be appended as to a frame."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dqlab.common import errors
from dqlab.common.errors import Note
from dqlab.engines.appended import Appended
from dqlab.engines.base import Base
from dqlab.engines.cache import SummaryCache
from dqlab.engines.sql import tuning
from dqlab.engines.windowing import SAMPLED_ROWS
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.missing import MISSING
from dqlab.summaries.request import Columns, Summaries, SummaryRequest
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.column import Column, Part
from dqlab.table.frames import to_table
from dqlab.table.table import Table

if TYPE_CHECKING:
    from dqlab.engines.sql.engine import TableVersion
    from dqlab.engines.sql.table import DatabaseTable


class DatabaseBase(Base):
    """The rows of a small table are fetched when they are first needed, and those of a large one never."""

    def __init__(self, version: "TableVersion", keep_rows: int | None, *, with_hashes: bool) -> None:
        self.version, self._with_hashes, schema = version, with_hashes, version.schema
        most = min(
            tuning.MOST_FETCHED_ROWS,
            tuning.MOST_FETCHED_CELLS // max(len(schema.keys), 1),
            tuning.MOST_FETCHED_BYTES // max(version.row_bytes(), 1),
            schema.rows if keep_rows is None else keep_rows,
        )
        self.has_rows = schema.rows <= most
        self._fetched: list[Table] = []
        self._known: Summaries = {SummaryRequest(COLUMN, (k,)): own for k, own in version.columns.items()}
        table = Table(
            schema.keys, schema.rows, lambda key: self.rows().column(key), lambda key: self.rows().series(key)
        )
        super().__init__(table, schema)

    def rows(self) -> Table:
        if not self.has_rows:
            raise self.rows_unavailable()
        if not self._fetched:
            self._fetched.append(to_table(self.version.all_rows())[0])
        return self._fetched[0]

    def rows_unavailable(self) -> errors.RowsUnavailable:
        name = self.version.table.name
        fact = f"This needs the rows, and the {self.schema.rows:,} of {name} stay in the database"
        remedy = "Narrow the table with .where(...), or fetch it with .to_frame()."
        return errors.RowsUnavailable(Note(f"{fact}. {remedy}", fact=f"{fact}."))

    def pieces(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, list[object]]:
        new = [need for need in needs if need not in self._known]
        local = [need for need in new if self._fetched or (self.has_rows and not _is_counted(need))]
        if asked := [need for need in new if need not in local]:
            made = self.version.summaries(asked, with_hashes=self._with_hashes)
            self._known.update(made)
        if local:
            self.rows()  # Here, since the connection may belong to this thread.
        found = super().pieces(local) if local else {}
        found |= {need: [self._known[need]] for need in needs if need not in found}
        for need in [need for need in asked if isinstance(self._known[need], Exception)]:
            del self._known[need]
        return found

    @cached_property
    def spread_values(self) -> Table:
        """Not rows: each column's values at even ranks, by which "auto" chooses the zone and the windows."""
        summaries, types = self.version.columns, self.schema.types
        return Table(
            self.schema.keys,
            SAMPLED_ROWS,
            lambda key: _spread(summaries[key], types[key]) if key in summaries else Column(0),
            lambda _: None,
        )


def _is_counted(need: SummaryRequest) -> bool:
    """Whether grouped counts give what the rows would, whatever their order."""
    if (layout := need.scanner.layout) is None:
        return need.scanner in (COLUMN, TEXT, MISSING)
    return len(need.columns) < 2 and (layout.time is not None or not layout.windowed)


def _spread(summary: ColumnSummary, held: kinds.ColumnType) -> Column:
    lane = max(summary.lanes.values(), key=lambda lane: int(lane.count[0]), default=None)
    if lane is None or (counts := lane.counts) is None:
        return Column(0, type=held)
    rows = int(lane.count[0])
    entries = counts.entries_at(np.linspace(0, rows - 1, min(rows, SAMPLED_ROWS)).astype(np.int64))
    if counts.labels is not None:
        part = Part(lane.family, pa.chunked_array([counts.labels.take(entries)]))
    elif lane.family in kinds.TEMPORAL:
        part = Part(lane.family, pa.chunked_array([(counts.values[entries] // 1000).astype(np.int64)]), 1000)
    else:
        part = Part(lane.family, pa.chunked_array([counts.values[entries].astype(float)]))
    return Column(len(entries), (part,), held)


class DatabaseCache(SummaryCache):
    base: DatabaseBase

    @property
    def has_rows(self) -> bool:
        return self.base.has_rows and super().has_rows

    def tables(self) -> list[Table]:
        found = super().tables()
        self.base.rows()  # Here, since the connection may belong to this thread.
        return found

    def rows_unavailable(self, need: SummaryRequest | None = None) -> errors.RowsUnavailable:
        return super().rows_unavailable(need) if self.base.has_rows else self.base.rows_unavailable()

    def in_ranges(self, size: int | None) -> "DatabaseCache":
        store = super().in_ranges(size)
        return DatabaseCache(store.base, store.appended)

    def _with_appended(self, appended: Appended) -> "DatabaseCache":
        return DatabaseCache(self.base, appended)


def table_behind(store: SummaryCache) -> "DatabaseTable | None":
    """The table in a database that a store's base is."""
    return store.base.version.table if isinstance(store, DatabaseCache) else None


def repeats_in(store: SummaryCache, keys: Columns) -> int:
    """The rows that repeat an earlier one in these columns. A database counts them without any hashes."""
    if isinstance(store, DatabaseCache) and not store.has_rows and not store.appended.batches:
        return store.remembered((repeats_in, keys), partial(store.base.version.repeats, keys))
    return int(store.summary(SummaryRequest(KEYS, keys)).repeats)
