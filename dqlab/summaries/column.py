"""The summary of a column: a lane for each family of value in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from dqlab.summaries.counting import count_part
from dqlab.summaries.counts import WHOLE_COLUMN, Counts, Resolution
from dqlab.summaries.flat import flat_of
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Aggregator, Columns
from dqlab.summaries.typed import TypedSummary, regroup_lanes
from dqlab.table import kinds
from dqlab.table.column import Column, Part
from dqlab.table.table import Table


@dataclass(frozen=True)
class ColumnSummary:
    """`rows` has an entry for each cell, and so has everything read from the lanes."""

    rows: np.ndarray
    lanes: dict[str, TypedSummary]

    @classmethod
    def of(cls, column: Column, rows: np.ndarray, count: Callable[[Part], Counts]) -> "ColumnSummary":
        lanes: dict[str, TypedSummary] = {}
        for part in column.parts:
            lane = TypedSummary(part.family, count(part))
            if part.family in lanes:
                both = Regrouping(np.tile(np.arange(len(rows)), 2), len(rows))
                lane = regroup_lanes([lanes[part.family], lane], both)
            lanes[part.family] = lane
        return cls(rows, {family: lanes[family] for family in kinds.FAMILIES if family in lanes})

    @classmethod
    def regroup(cls, summaries: Sequence["ColumnSummary"], regrouping: Regrouping) -> "ColumnSummary":
        """The one operation behind merging, ranges of time, coarser windows and groups."""
        lanes = {
            family: regroup_lanes([summary.lane(family) for summary in summaries], regrouping)
            for family in kinds.FAMILIES
            if any(family in summary.lanes for summary in summaries)
        }
        return cls(regrouping.sums(np.concatenate([summary.rows for summary in summaries])), lanes)

    def lane(self, family: str) -> TypedSummary:
        return self.lanes.get(family) or TypedSummary.empty(family, len(self.rows))

    @cached_property
    def present(self) -> np.ndarray:
        return sum((lane.count for lane in self.lanes.values()), start=self.rows * 0)

    @cached_property
    def ordered(self) -> TypedSummary:
        """The finite values of a column of numbers, booleans, timestamps or durations."""
        return next((lane for lane in self.lanes.values() if lane.tally), None) or self.lane(kinds.NUMBER)

    @cached_property
    def withheld(self) -> np.ndarray:
        return self.ordered.withheld

    def thinned(self, resolution: Resolution) -> "ColumnSummary":
        return ColumnSummary(self.rows, {name: lane.thinned(resolution) for name, lane in self.lanes.items()})

    def repeated(self, times: np.ndarray) -> "ColumnSummary":
        """As if each cell's rows were there so many times."""
        return ColumnSummary(
            self.rows * times, {name: lane.repeated(times) for name, lane in self.lanes.items()}
        )

    def without_values(self) -> "ColumnSummary":
        return ColumnSummary(self.rows, {name: lane.without_values() for name, lane in self.lanes.items()})


@lru_cache(maxsize=32)
def all_into_one(sources: int) -> Regrouping:
    return Regrouping(np.zeros(sources, dtype=np.int64), 1)


def _count_shared(table: Table, columns: Columns) -> ColumnSummary:
    [key], rows = columns, np.array([table.length])
    return ColumnSummary.of(table.column(key), rows, lambda part: flat_of(table, key, part).counts)


def all_missing(rows: int) -> ColumnSummary:
    return ColumnSummary(np.array([rows]), {})


class ColumnAggregator(Aggregator):
    name = "column"

    def scan(self, table: Table, columns: Columns) -> ColumnSummary:
        column = table.column(columns[0]) if columns else Column(table.length)
        count = partial(count_part, is_thinned_next=len(column.parts) == 1)
        return ColumnSummary.of(column, np.array([table.length]), count).thinned(WHOLE_COLUMN)

    def scan_exactly(self, table: Table, columns: Columns) -> ColumnSummary:
        column = table.column(columns[0]) if columns else Column(table.length)
        return ColumnSummary.of(column, np.array([table.length]), count_part)

    def scan_many(self, table: Table, wanted: Sequence[Columns]) -> list[ColumnSummary]:
        return [_count_shared(table, columns).thinned(WHOLE_COLUMN) for columns in wanted]

    def merge(self, summaries: Sequence[ColumnSummary]) -> ColumnSummary:
        return ColumnSummary.regroup(summaries, all_into_one(len(summaries))).thinned(WHOLE_COLUMN)

    def blank(self, rows: int, columns: Columns) -> ColumnSummary:
        return all_missing(rows)

    def entries(self, summary: ColumnSummary) -> int:
        return sum(len(lane.counts.values) for lane in summary.lanes.values() if lane.counts)


COLUMN = ColumnAggregator()
