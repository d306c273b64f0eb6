"""Summaries of a table: from grouped counts where those are far fewer than the rows, or else by streaming."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.accumulator import Accumulator
from dqlab.engines.sql import columns, grouping, rows, streaming, tuning
from dqlab.engines.sql.compressed import compressed
from dqlab.engines.sql.grouping import Groups
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.windows import WindowKey, window_key
from dqlab.io.databases.snapshots import DUCKDB
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout, distinct_cells, placement
from dqlab.summaries.column import COLUMN, ColumnSummary, all_missing
from dqlab.summaries.contingency import JOINT, MOST_VALUES
from dqlab.summaries.counts import WHOLE_COLUMN, Resolution
from dqlab.summaries.duplicates import KEYS, TWINS, ColumnFingerprints
from dqlab.summaries.missing import MISSING, MissingSummary
from dqlab.summaries.request import Columns, Summaries, SummaryRequest
from dqlab.summaries.stamps import MOST_STAMPS, StampsAggregator
from dqlab.summaries.text import TEXT
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey, keys_of
from dqlab.table.schema import Schema


class CountedRepeats(NamedTuple):
    """In place of a `KeySet` of whole rows, which would take eight bytes for each."""

    rows: int
    repeats: int

    @property
    def hashes(self) -> np.ndarray:
        raise errors.RowsUnavailable(
            "The database counted its repeated rows, so other rows cannot be compared with them. "
            "Add 'duplicates' to summaries=."
        )


class TableSummaries:
    """Of one version of a table. It is made, and asked, within a snapshot that shows that version.

    The columns' own summaries come first: they give the schema, and tell how many groups a query will have.
    """

    def __init__(self, table: DatabaseTable, count: int) -> None:
        self._table, self._rows = table, count
        self._names = dict(zip(keys_of(list(table.columns)), table.columns, strict=True))
        self._types = dict.fromkeys(self._names, ColumnType())
        self._window_keys: dict[Layout, WindowKey | None] = {}
        self.columns: dict[ColumnKey, ColumnSummary] = self._of_columns() if count else {}
        self.schema = Schema(count, self._types, dict.fromkeys(self._types, count))

    def made(self, needs: Sequence[SummaryRequest], *, with_hashes: bool = False) -> Summaries:
        """Those that are streamed share passes. Whole rows are hashed only if asked `with_hashes`."""
        found: Summaries = {}
        streamed = []
        for need in needs:
            if need == SummaryRequest(KEYS) and not with_hashes:
                found[need] = CountedRepeats(self._rows, rows.repeats(self._table))
            elif way := self.way_to(need):
                found[need] = compressed(way())
            else:
                streamed.append(need)
        is_duckdb = self._table.database.dialect == DUCKDB
        most = tuning.MOST_COUNTS_IN_A_DUCKDB_PASS if is_duckdb else tuning.MOST_COUNTS_IN_A_PASS
        for together in _passes({need: self._most_counts(need) for need in streamed}, most):
            self._release_memory()
            found |= streaming.summaries_of(self._table, self._rows, together)
            found |= {need: compressed(found[need]) for need in together}
            self._release_memory()
        return found

    def _most_counts(self, need: SummaryRequest) -> int:
        """How many value counts a column's summary by window can have. Others count as one."""
        key = self._window_keys.get(layout) if (layout := need.scanner.layout) else None
        if key is None or len(need.columns) != 1:
            return 1
        return min(len(key.keys) * Resolution.for_cells(len(key.keys)).exact_values, self._rows)

    def _release_memory(self) -> None:
        """The database lets go of the columns that it has read, and the allocators of what is free."""
        with self._table.scanning(0):
            pa.default_memory_pool().release_unused()
            pa.system_memory_pool().release_unused()

    def way_to(self, need: SummaryRequest) -> Callable[[], object] | None:
        """How to make a summary without the rows, if there is a way."""
        scanner, keys = need
        if not self._can_group((*keys, *(scanner.layout.columns if scanner.layout else ()))):
            return partial(self.columns.get, *keys) if scanner == COLUMN and keys[0] in self.columns else None
        if scanner == COLUMN:
            return lambda: self.columns[keys[0]] if keys else all_missing(self._rows)
        if scanner == TEXT and self.columns[keys[0]].lane(kinds.TEXT).is_whole:
            return partial(self._of_expanded, need, keys)
        if scanner == MISSING and self._can_group(self._gappy):
            return self._missing
        if scanner == TWINS:
            return self._twins
        if scanner == JOINT:
            is_varied = max(map(self._distinct, keys)) > MOST_VALUES
            return (lambda: None) if is_varied else partial(self._of_expanded, need, keys)
        if isinstance(scanner, StampsAggregator):
            is_varied = self._distinct(keys[0]) > MOST_STAMPS
            return (lambda: None) if is_varied else partial(self._of_expanded, need, keys)
        return self._way_to_cells(scanner.layout, keys) if scanner.layout and len(keys) < 2 else None

    def _way_to_cells(self, layout: Layout, keys: Columns) -> Callable[[], object] | None:
        if layout.rows:
            return None
        key, windows = None, 1
        if layout.time is not None and layout.windowed:
            if layout not in self._window_keys:
                self._window_keys[layout] = window_key(self._table, layout)
            if (key := self._window_keys[layout]) is None:
                return None
            windows = len(key.keys)
        groups = min(windows * math.prod(map(self._distinct, {*layout.by, *keys})), self._rows)
        are_many = groups > tuning.MOST_GROUPS_AT_ONCE
        if are_many and groups * tuning.FEWEST_ROWS_PER_GROUP > self._rows:
            return None
        return partial(self._of_cells, layout, keys, key, are_many)

    def _can_group(self, keys: Columns) -> bool:
        return all(key in self._names and self._table.column(key.label).type != columns.OTHER for key in keys)

    def _distinct(self, key: ColumnKey) -> int:
        return max(sum(int(lane.distinct[0][0]) for lane in self.columns[key].lanes.values()), 1)

    def _grouped(
        self, keys: Iterable[ColumnKey], extra: Sequence[exp.Expression] = (), **how: bool
    ) -> Generator[Groups, None, None]:
        seen = 0
        for groups in grouping.grouped(
            self._table, [self._names[k] for k in dict.fromkeys(keys)], extra, **how
        ):
            seen += int(groups.rows.sum())
            yield groups
        streaming.check_rows(self._table, self._rows, seen)
        self._release_memory()

    def _of_columns(self) -> dict[ColumnKey, ColumnSummary]:
        plain = [key for key in self._names if self._can_group((key,))]
        sizes = dict.fromkeys(plain, float(tuning.MOST_SHARED_GROUPS))
        if plain and self._rows > tuning.MOST_GROUPS_AT_ONCE:
            probed = grouping.distinct_at_start(self._table, [self._names[key] for key in plain])
            sizes = {key: size for key in plain if math.isfinite(size := probed[self._names[key]])}
        totals = {key: Accumulator(SummaryRequest(COLUMN, (key,))) for key in self._names}
        for keys in _sharing(sizes):
            with contextlib.closing(self._grouped(keys)) as found:
                for groups in found:
                    for key in keys:
                        column = self._noted(key, groups.table.column(key))
                        summary = groups.summary(column, np.zeros(column.length, np.int64), 1)
                        totals[key].add(summary.thinned(WHOLE_COLUMN))
        streamed = tuple(key for key in self._names if key not in sizes)
        with contextlib.closing(streaming.blocks_of(self._table, self._rows, streamed)) as blocks:
            for block in blocks if streamed else ():
                for key in streamed:
                    self._noted(key, block.column(key))
                    totals[key].scan(block)
        return {key: own.total() for key, own in totals.items()}

    def _noted(self, key: ColumnKey, column: Column) -> Column:
        self._types[key] = self._types[key].merge(column.type)
        return column

    def _of_cells(self, layout: Layout, keys: Columns, key: WindowKey | None, are_many: bool) -> CellSummary:
        """With no time column the table is one window, since its rows have no order."""
        total = Accumulator(cell_need(layout if key else layout.groups_only, keys))
        how = {"are_many": are_many, "is_ordered": are_many and key is not None}
        cells_in_all = len(key.keys) if key else 1
        with contextlib.closing(self._grouped((*layout.by, *keys), [key.sql] if key else [], **how)) as found:
            for groups in found:
                placed = placement(groups.table, layout.groups_only)
                own = placed.cells.groups[placed.cell_of_row]
                windows = key.windows(groups.extra[0]) if key else np.zeros_like(own)
                cells, codes = distinct_cells(windows, own, placed.cells.labels)
                column = groups.table.column(keys[0]) if keys else Column(len(own))
                piece = CellSummary(cells, groups.summary(column, codes, len(cells)))
                total.add(piece.bounded(max(len(cells), cells_in_all if are_many else 0)))
        found_cells: CellSummary = total.total()
        return found_cells

    def _of_expanded(self, need: SummaryRequest, keys: Columns) -> object:
        """The rows come in the order of the first column, so no stamp is late."""
        total = Accumulator(need)
        with contextlib.closing(self._grouped(keys, is_ordered=True)) as found:
            for block in (block for groups in found for block in groups.expanded()):
                total.scan(block)
        return total.total()

    @property
    def _gappy(self) -> Columns:
        return tuple(key for key, own in self.columns.items() if 0 < own.present[0] < self._rows)

    def _missing(self) -> MissingSummary:
        complete = tuple(key for key, own in self.columns.items() if own.present[0] == self._rows)
        flags = [self._table.column(key.label).value.is_(exp.Null()) for key in self._gappy]
        together, present = np.zeros((len(flags), len(flags))), np.zeros(len(complete) + len(flags) + 1)
        with contextlib.closing(self._grouped((), flags)) as found:
            for groups in found:
                lacks = np.array([one.cast(pa.int8()).to_numpy() for one in groups.extra], float)
                lacks = lacks.reshape(len(flags), len(groups.rows))
                together += (lacks * groups.rows) @ lacks.T
                np.add.at(present, len(present) - 1 - lacks.sum(axis=0).astype(np.int64), groups.rows)
        by_present = np.trim_zeros(present.astype(np.int64), "b")
        return MissingSummary(complete, self._gappy, together.astype(np.int64), by_present)

    def _twins(self) -> object:
        """Only columns whose own summaries are alike can be the same, and those are streamed."""
        traits = {key: _traits(own) for key, own in self.columns.items() if own.lanes}
        counts = Counter(traits.values())
        alike = SummaryRequest(TWINS, tuple(key for key, own in traits.items() if counts[own] > 1))
        classes = (
            streaming.summaries_of(self._table, self._rows, [alike])[alike].classes if alike.columns else {}
        )
        return ColumnFingerprints.of({key: (own, classes.get(key)) for key, own in traits.items()})


def _traits(summary: ColumnSummary) -> Hashable:
    lanes = ((family, lane.counts, int(lane.count[0])) for family, lane in summary.lanes.items())
    return tuple((family, size, *own.values[[0, -1]].tolist()) for family, own, size in lanes if own and size)


def _sharing(sizes: dict[ColumnKey, float]) -> list[list[ColumnKey]]:
    """Columns with few values share a query, and so one pass over the table."""
    queries: list[list[ColumnKey]] = []
    groups = math.inf
    for key in sorted(sizes, key=sizes.__getitem__):
        # The first rows may hold only one day, or one shop, of many.
        groups *= (size := max(sizes[key], 8))
        if groups > tuning.MOST_SHARED_GROUPS:
            queries.append([])
            groups = size
        queries[-1].append(key)
    return queries


def _passes(sizes: dict[SummaryRequest, int], most: int) -> list[list[SummaryRequest]]:
    """As few passes as keep the counts of each within the limit."""
    passes: list[list[SummaryRequest]] = []
    held = math.inf
    for need, size in sizes.items():
        if (held := held + size) > most:
            passes.append([])
            held = size
        passes[-1].append(need)
    return passes
