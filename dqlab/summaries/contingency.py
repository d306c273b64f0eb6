"""How often each combination of two columns' values occurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.summaries.counting import combined_codes, tally_whole
from dqlab.summaries.flat import flats_of
from dqlab.summaries.order import row_hashes
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table.column import Column, Part
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

MOST_VALUES = 128


@dataclass(frozen=True)
class ContingencyTable:
    """`a` and `b` are the values' hashes. Combination `i * len(b) + j` is of `a[i]` with `b[j]`."""

    a: np.ndarray
    b: np.ndarray
    combinations: np.ndarray
    counts: np.ndarray

    def flipped(self) -> "ContingencyTable":
        i, j = self.places
        return ContingencyTable(self.b, self.a, j * len(self.a) + i, self.counts)

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.combinations, max(len(self.b), 1))


def _codes(table: Table, key: ColumnKey) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the hashes, which rise from 0, the hash of a missing value."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        flats = flats_of(table, key)
        if len(flats) != 1 or flats[0].coded.values.dtype.kind == "O":
            codes, hashes = pd.factorize(np.append(row_hashes(table, key), np.uint64(0)), sort=True)
            return codes[:-1].astype(np.int32), hashes
        # Each value is hashed only once.
        [flat], (values, ranks, labels) = flats, flats[0].coded
        held = flat.counts.values
        distinct = Part(flat.family, pa.chunked_array([held if labels is None else labels]))
        hashes = np.zeros(len(values) + 1, dtype=np.uint64)
        hashes[np.searchsorted(values, held)] = hash_values(Column(len(held), (distinct,)))
        hashes, codes = np.unique(hashes, return_inverse=True)
        return codes.astype(np.min_scalar_type(len(hashes))).take(ranks, mode="clip"), hashes

    return table.derived(("codes", key), compute)


def _is_varied(table: Table, key: ColumnKey) -> bool:
    flats = flats_of(table, key)
    return (len(flats[0].counts.values) if len(flats) == 1 else len(_codes(table, key)[1]) - 1) > MOST_VALUES


class ContingencyAggregator(Aggregator):
    name = "joint"
    may_give_up = True

    def scan(self, table: Table, columns: Columns) -> ContingencyTable | None:
        """None if either column has too many values for the counts to be kept."""
        return None if any(_is_varied(table, key) for key in columns) else self.scan_exactly(table, columns)

    def scan_exactly(self, table: Table, columns: Columns) -> ContingencyTable:
        (i, a), (j, b) = (_codes(table, key) for key in columns)
        combinations, counts = tally_whole(combined_codes(i, len(a), j, len(b)), len(a) * len(b))
        i, j = np.divmod(combinations, len(b))
        both = (i > 0) & (j > 0)
        return ContingencyTable(a[1:], b[1:], (i[both] - 1) * (len(b) - 1) + j[both] - 1, counts[both])

    def merge(self, parts: Sequence[ContingencyTable]) -> ContingencyTable | None:
        a, b = (np.unique(np.concatenate([getattr(part, side) for part in parts])) for side in "ab")
        if max(len(a), len(b)) > MOST_VALUES:
            return None
        tallied = np.zeros(len(a) * len(b), dtype=np.int64)
        for part in parts:
            i, j = part.places
            tallied[np.searchsorted(a, part.a)[i] * len(b) + np.searchsorted(b, part.b)[j]] += part.counts
        combinations = np.flatnonzero(tallied)
        return ContingencyTable(a, b, combinations, tallied[combinations])

    def blank(self, rows: int, columns: Columns) -> ContingencyTable:
        hashes, numbers = np.zeros(0, dtype=np.uint64), np.zeros(0, dtype=np.int64)
        return ContingencyTable(hashes, hashes, numbers, numbers)

    def entries(self, summary: ContingencyTable) -> int:
        return len(summary.counts)


JOINT = ContingencyAggregator()
