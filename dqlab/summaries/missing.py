"""The summary of which values are missing together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.summaries.flat import packed
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table.table import Table


@dataclass(frozen=True)
class MissingSummary:
    """`together[i, j]` counts the rows that lack both `gappy[i]` and `gappy[j]`.

    `by_present[k]` counts the rows with k values: unlike the number missing, a new column leaves it alone.
    A column that is neither complete nor gappy has no values.
    """

    complete: Columns
    gappy: Columns
    together: np.ndarray
    by_present: np.ndarray

    def among(self, keys: Columns) -> np.ndarray:
        """`together`, for any columns."""
        size, alone = len(self.gappy), self.together.diagonal()
        extended = np.zeros((size + 2, size + 2), dtype=np.int64)
        extended[:size, :size] = self.together
        extended[size, :size] = extended[:size, size] = alone
        extended[size, size] = self.by_present.sum()
        place = dict.fromkeys(self.complete, size + 1) | {key: at for at, key in enumerate(self.gappy)}
        places = np.array([place.get(key, size) for key in keys], dtype=np.int64)
        return extended[np.ix_(places, places)]


class MissingAggregator(Aggregator):
    name = "missing"

    def scan(self, table: Table, columns: Columns) -> MissingSummary:
        lacking = {key: table.column(key).missing_count for key in table.keys}
        complete = tuple(key for key, count in lacking.items() if not count)
        gappy = tuple(key for key, count in lacking.items() if 0 < count < table.length)
        present = np.full(table.length, len(complete), dtype=np.int32)
        words = np.zeros((len(gappy), -(-table.length // 64)), dtype=np.uint64)
        for row, key in zip(words, gappy, strict=True):
            mask = table.column(key).present()
            present += mask
            row[:] = packed(~mask)
        together = np.zeros((len(gappy), len(gappy)), dtype=np.int64)
        for at in range(len(gappy)):
            together[at, at:] = together[at:, at] = np.bitwise_count(words[at:] & words[at]).sum(axis=1)
        return MissingSummary(complete, gappy, together, np.bincount(present))

    def merge(self, summaries: Sequence[MissingSummary]) -> MissingSummary:
        everywhere = set.intersection(*(set(summary.complete) for summary in summaries))
        seen = dict.fromkeys(key for summary in summaries for key in (*summary.complete, *summary.gappy))
        gappy = tuple(key for key in seen if key not in everywhere)
        by_present = np.zeros(max(len(summary.by_present) for summary in summaries), dtype=np.int64)
        for summary in summaries:
            by_present[: len(summary.by_present)] += summary.by_present
        together = np.sum([summary.among(gappy) for summary in summaries], axis=0)
        return MissingSummary(tuple(key for key in seen if key in everywhere), gappy, together, by_present)


MISSING = MissingAggregator()
