"""How two columns compare, over the rows where both have a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dqlab.summaries.flat import Flat, flats_of, ones_in, packed
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table import exact, kinds
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

_NUMERIC = frozenset({kinds.NUMBER, kinds.BOOLEAN, kinds.INFINITE})


@dataclass(frozen=True)
class Order:
    count: int = 0
    less: int = 0
    equal: int = 0
    same_sign: int = 0

    def flipped(self) -> "Order":
        return Order(self.count, self.count - self.less - self.equal, self.equal, self.same_sign)


def row_hashes(table: Table, key: ColumnKey) -> np.ndarray:
    return table.derived(("hashes", key), lambda: hash_values(table.column(key)))


def _numbers(table: Table, key: ColumnKey) -> tuple[np.ndarray, np.ndarray]:
    return table.derived(("ordered", key), lambda: table.column(key).numbers(*_NUMERIC, *kinds.TEMPORAL))


def _equal_text(a: Flat, b: Flat) -> int:
    ours, theirs = a.coded.values, b.coded.values
    places = np.searchsorted(theirs, ours)
    if not (is_shared := theirs.take(places, mode="clip") == ours).any():
        return 0
    in_theirs = np.append(np.where(is_shared, places, -1), -1).astype(np.int32)
    return int(np.count_nonzero(in_theirs.take(a.coded.codes, mode="clip") == b.coded.codes))


class OrderAggregator(Aggregator):
    name = "order"

    def scan(self, table: Table, columns: Columns) -> Order:
        families = {part.family for key in columns for part in table.column(key).parts}
        if not (families <= _NUMERIC or (len(families) == 1 and families <= kinds.TEMPORAL)):
            # Values with no common order can still be equal.
            a, b = (row_hashes(table, key) for key in columns)
            both, equal = (a != 0) & (b != 0), a == b
            if {kinds.BOOLEAN, kinds.NUMBER} <= families:  # False equals 0, whatever else these rows hold.
                (a, in_a), (b, in_b) = (table.column(key).numbers(*_NUMERIC) for key in columns)
                equal |= in_a & in_b & np.equal(*exact.same_dtype([a, b]))
            return Order(int(np.count_nonzero(both)), equal=int(np.count_nonzero(both & equal)))
        (a, in_a), (b, in_b) = (_numbers(table, key) for key in columns)
        (a, b), both = exact.same_dtype([a, b]), in_a & in_b
        same_sign = ((a > 0) == (b > 0)) & ((a < 0) == (b < 0))
        return Order(*(int(np.count_nonzero(flags & both)) for flags in (both, a < b, a == b, same_sign)))

    def scan_many(self, table: Table, pairs: Sequence[Columns]) -> list[Order]:
        """Columns of one family are compared in their narrowest type, and counted 64 rows at a time."""
        signs = cache(lambda flat: (packed(flat.numbers > 0), packed(flat.numbers < 0)))

        def of_pair(pair: Columns) -> Order:
            if any(len(flats_of(table, key)) != 1 for key in pair):
                return self.scan(table, pair)
            [a], [b] = (flats_of(table, key) for key in pair)
            both, families = a.present_bits & b.present_bits, {a.family, b.family}
            if families <= kinds.NUMERIC and a.fits_floats and b.fits_floats:
                (a_up, a_down), (b_up, b_down) = signs(a), signs(b)
                less, equal = packed(a.numbers < b.numbers), packed(a.numbers == b.numbers)
                same_sign = ~((a_up ^ b_up) | (a_down ^ b_down))
                return Order(*(ones_in(flags & both) for flags in (both, less, equal, same_sign)))
            if families == {kinds.TEXT}:
                return Order(ones_in(both), equal=_equal_text(a, b))
            return (
                self.scan(table, pair) if len(families) == 1 or families <= _NUMERIC else Order(ones_in(both))
            )

        return list(map(of_pair, pairs))

    def merge(self, parts: Sequence[Order]) -> Order:
        return Order(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))

    def blank(self, rows: int, columns: Columns) -> Order:
        return Order()


ORDER = OrderAggregator()
