"""Summaries of two columns, over the rows where both have a value."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np

from dqlab.state.need import Columns, Scanner
from dqlab.tables import exact, kinds
from dqlab.tables.hashing import hash_values
from dqlab.tables.labels import ColumnKey
from dqlab.tables.table import Table

_FINITE = (kinds.NUMBER, kinds.BOOLEAN)
_ORDERED = (*_FINITE, kinds.INFINITE, *kinds.TEMPORAL)


@dataclass(frozen=True)
class CoMoments:
    """A mean is `origin + offset`, which keeps its digits far from zero. The rest are sums of products."""

    count: int = 0
    origin_a: float = 0
    origin_b: float = 0
    offset_a: float = 0.0
    offset_b: float = 0.0
    aa: float = 0.0
    bb: float = 0.0
    ab: float = 0.0

    def flipped(self) -> "CoMoments":
        origins, offsets = (self.origin_b, self.origin_a), (self.offset_b, self.offset_a)
        return CoMoments(self.count, *origins, *offsets, self.bb, self.aa, self.ab)

    def __add__(self, other: "CoMoments") -> "CoMoments":
        """By the formula of Chan, Golub and LeVeque (1979)."""
        if not self.count or not other.count:
            return self if self.count else other
        count = self.count + other.count
        share = other.count / count
        a = _difference(other.origin_a, self.origin_a) + (other.offset_a - self.offset_a)
        b = _difference(other.origin_b, self.origin_b) + (other.offset_b - self.offset_b)
        weight = self.count * share
        return CoMoments(
            count,
            self.origin_a,
            self.origin_b,
            self.offset_a + a * share,
            self.offset_b + b * share,
            self.aa + other.aa + a * a * weight,
            self.bb + other.bb + b * b * weight,
            self.ab + other.ab + a * b * weight,
        )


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


def _difference(value: float, origin: float) -> float:
    return float(
        int(value) - int(origin) if value == int(value) and origin == int(origin) else value - origin
    )


def _numbers(table: Table, key: ColumnKey, families: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray | None]:
    def compute() -> tuple[np.ndarray, np.ndarray | None]:
        values, present = table.column(key).numbers(*families)
        return values, None if present.all() else present

    is_finite = kinds.INFINITE not in table.column(key).type.families
    is_numeric = table.column(key).type.families <= set(_FINITE)
    return table.derived(("numbers", key, None if is_finite and is_numeric else families), compute)


def _both(table: Table, columns: Columns, families: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    (a, in_a), (b, in_b) = (_numbers(table, key, families) for key in columns)
    rows = in_b if in_a is None else in_a if in_b is None else in_a & in_b
    return (a, b) if rows is None else (a[rows], b[rows])


def _centred(values: np.ndarray) -> tuple[float, float, np.ndarray]:
    # Measured from one of its own values, a constant column is exactly zero.
    origin = values[:1].tolist()[0]
    if values.dtype.kind == "f" or exact.magnitude(values) <= exact.LARGEST_SAFE:
        distance = np.subtract(values, origin, dtype=np.float64, casting="unsafe")
    else:
        origin = values.min(keepdims=True).tolist()[0]
        distance = exact.rise(values, values.min(keepdims=True))
    offset = float(distance.mean())
    distance -= offset
    return origin, offset, distance


def _scan_moments(table: Table, columns: Columns) -> CoMoments:
    values = _both(table, columns, _FINITE)
    if not len(values[0]):
        return CoMoments()
    (origin_a, offset_a, a), (origin_b, offset_b, b) = (
        table.derived(("centred", key), partial(_centred, held))
        if len(held) == table.length
        else _centred(held)
        for key, held in zip(columns, values, strict=True)
    )
    # einsum, because the threads of BLAS would fight ours.
    products = (float(np.einsum("i,i", x, y)) for x, y in ((a, a), (b, b), (a, b)))
    return CoMoments(len(a), origin_a, origin_b, offset_a, offset_b, *products)


def _scan_order(table: Table, columns: Columns) -> Order:
    families = {part.family for key in columns for part in table.column(key).parts}
    if not (families <= {*_FINITE, kinds.INFINITE} or (len(families) == 1 and families <= kinds.TEMPORAL)):
        # Values with no common order can still be equal.
        a, b = (row_hashes(table, key) for key in columns)
        both = (a != 0) & (b != 0)
        return Order(int(np.count_nonzero(both)), equal=int(np.count_nonzero(both & (a == b))))
    a, b = exact.same_dtype(_both(table, columns, _ORDERED))
    same_sign = ((a > 0) == (b > 0)) & ((a < 0) == (b < 0))
    return Order(len(a), *(int(np.count_nonzero(flags)) for flags in (a < b, a == b, same_sign)))


def _merge_orders(parts: Sequence[Order]) -> Order:
    return Order(*map(sum, zip(*map(astuple, parts), strict=True)))


MOMENTS = Scanner(
    "comoments", scan=_scan_moments, merge=lambda parts: sum(parts, CoMoments()), blank=lambda _: CoMoments()
)
ORDER = Scanner("order", scan=_scan_order, merge=_merge_orders, blank=lambda _: Order())
