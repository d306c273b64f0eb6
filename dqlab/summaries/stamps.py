"""The summary of the time column: each group's distinct stamps, and those that came out of order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.summaries import ragged
from dqlab.summaries.cells import GroupLabels, Layout, placement
from dqlab.summaries.counting import count_part, regroup_counts
from dqlab.summaries.counts import Counts
from dqlab.summaries.flat import Flat
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Aggregator, Columns, SummaryRequest
from dqlab.table import kinds, times
from dqlab.table.column import Part
from dqlab.table.table import Table

MOST_STAMPS = 1_000_000


@dataclass(frozen=True)
class Stamps:
    """An entry per group. `late` has the stamps that are earlier than that of their group's row before.

    `first` and `last` are those of the first and last rows that have one, for telling that across a merge.
    """

    groups: np.ndarray
    labels: GroupLabels
    missing: np.ndarray
    unparseable: np.ndarray
    first: np.ndarray
    last: np.ndarray
    seen: Counts
    late: Counts

    def since(self, cutoff: int) -> "Stamps":
        return replace(self, seen=_since(self.seen, cutoff), late=_since(self.late, cutoff))


def stamps_need(layout: Layout) -> SummaryRequest:
    return SummaryRequest(StampsAggregator(replace(layout, width=None)), layout.columns)


def _bounded(stamps: Stamps) -> Stamps | None:
    return stamps if len(stamps.seen.values) <= MOST_STAMPS else None


def _of_runs(
    groups: np.ndarray,
    labels: GroupLabels,
    lacking: list[np.ndarray],
    group: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> Stamps:
    """From runs of rows, in order within each group, that go from `starts` to `ends`."""
    size, is_first = len(groups), ragged.run_starts(group)
    first, last = np.full(size, times.NO_TIME), np.full(size, times.NO_TIME)
    first[group[is_first]], last[group[np.roll(is_first, -1)]] = starts[is_first], ends[np.roll(is_first, -1)]
    is_late = (starts < np.roll(ends, 1)) & ~is_first
    seen, late = _tally(starts, group, size), _tally(starts[is_late], group[is_late], size)
    return Stamps(groups, labels, lacking[0], lacking[1], first, last, seen, late)


def _tally(instants: np.ndarray, group: np.ndarray, size: int) -> Counts:
    if not len(instants):
        return Counts(np.zeros(size + 1, dtype=np.int64), instants, instants)
    part = Part(kinds.NUMBER, pa.chunked_array([instants]))
    return count_part(part) if size == 1 else Flat(part).counts_per_cell(group, size)


def _since(counts: Counts, cutoff: int) -> Counts:
    kept = np.flatnonzero(counts.values >= cutoff)
    return Counts(np.searchsorted(kept, counts.bounds), counts.values[kept], counts.counts[kept])


class StampsAggregator(Aggregator):
    name = "stamps"
    variant: Layout
    may_give_up = True

    def __init__(self, layout: Layout) -> None:
        self.variant = layout

    def scan(self, table: Table, columns: Columns) -> Stamps | None:
        return _bounded(self.scan_exactly(table, columns))

    def scan_exactly(self, table: Table, columns: Columns) -> Stamps:
        layout = self.variant
        assert layout.time is not None
        placed, instants = placement(table, layout.groups_only), layout.instants(table)
        size, present = len(placed.cells), table.column(layout.time).present()
        known = instants != times.NO_TIME
        lacking = [
            np.bincount(placed.cell_of_row[rows], minlength=size) for rows in (~present, present & ~known)
        ]
        group, instants = placed.cell_of_row[known], instants[known]
        if size > 1:
            order = np.argsort(group.astype(np.min_scalar_type(size)), kind="stable")
            group, instants = group[order], instants[order]
        return _of_runs(placed.cells.groups, placed.cells.labels, lacking, group, instants, instants)

    def merge(self, parts: Sequence[Stamps]) -> Stamps | None:

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(part, name) for part in parts])

        codes, groups = pd.factorize(joined("groups"), sort=True)
        regrouping, size = Regrouping(codes, len(groups)), len(groups)
        runs = regrouping.only(joined("first") != times.NO_TIME).sources
        labels = {group: label for part in parts for group, label in part.labels.items()}
        lacking = [regrouping.sums(joined(name)) for name in ("missing", "unparseable")]
        across = _of_runs(groups, labels, lacking, codes[runs], joined("first")[runs], joined("last")[runs])
        with_across = Regrouping(np.append(codes, np.arange(size)), size)
        late = regroup_counts([*(part.late for part in parts), across.late], with_across)
        return _bounded(
            replace(across, seen=regroup_counts([part.seen for part in parts], regrouping), late=late)
        )

    def entries(self, summary: Stamps) -> int:
        return len(summary.seen.values)
