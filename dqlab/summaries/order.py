"""How two columns compare, over the rows where both have a value."""

from collections.abc import Callable, Sequence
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


def _lone_numbers(table: Table, key: ColumnKey) -> Flat | None:
    flats = flats_of(table, key)
    return flats[0] if len(flats) == 1 and flats[0].family in kinds.NUMERIC and flats[0].fits_floats else None


def _marks(flat: Flat) -> np.ndarray:
    """The bits of the rows that have a value, a positive one and a negative one."""
    return np.array([flat.present_bits, packed(flat.numbers > 0), packed(flat.numbers < 0)])


def _against(flat: Flat, others: Sequence[Flat], marks: Callable[[Flat], np.ndarray]) -> list[Order]:
    present, up, down = marks(flat)
    theirs = np.array([marks(other) for other in others])
    words = np.zeros((4, len(others), len(present)), np.uint64)
    less, equal = words[1:3].view(np.uint8)[..., : -(-flat.length // 8)]
    for at, other in enumerate(others):
        less[at], equal[at] = (
            np.packbits(flat.numbers < other.numbers),
            np.packbits(flat.numbers == other.numbers),
        )
    words[0], words[3] = theirs[:, 0] & present, ~((theirs[:, 1] ^ up) | (theirs[:, 2] ^ down))
    words[1:] &= words[0]
    return [Order(*counts) for counts in ones_in(words).T.tolist()]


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
        numbers = {key: flat for key in set().union(*pairs) if (flat := _lone_numbers(table, key))}
        partners: dict[ColumnKey, list[ColumnKey]] = {}
        for first, second in pairs:
            if first in numbers and second in numbers:
                partners.setdefault(first, []).append(second)
        marks = cache(_marks)
        found: dict[Columns, Order] = {}
        for key, others in partners.items():
            orders = _against(numbers[key], [numbers[other] for other in others], marks)
            found.update(zip([(key, other) for other in others], orders, strict=True))

        def of_pair(pair: Columns) -> Order:
            if any(len(flats_of(table, key)) != 1 for key in pair):
                return self.scan(table, pair)
            [a], [b] = (flats_of(table, key) for key in pair)
            both, families = int(ones_in(a.present_bits & b.present_bits)), {a.family, b.family}
            if families == {kinds.TEXT}:
                return Order(both, equal=_equal_text(a, b))
            return self.scan(table, pair) if len(families) == 1 or families <= _NUMERIC else Order(both)

        return [found.get(pair) or of_pair(pair) for pair in pairs]

    def merge(self, parts: Sequence[Order]) -> Order:
        return Order(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))

    def blank(self, rows: int, columns: Columns) -> Order:
        return Order()


ORDER = OrderAggregator()
