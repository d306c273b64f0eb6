"""The co-moments of two numeric columns, over the rows where both are finite."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from dqlab.summaries import ragged, typed
from dqlab.summaries.column import all_into_one
from dqlab.summaries.products import products_of
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table import exact, kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table


@dataclass(frozen=True)
class CoMoments:
    """An entry per cell. A mean is `origin + offset`; `aa`, `bb` and `ab` are sums of products around it.

    The origin is one of the values, so a constant has exactly no spread and large numbers keep their digits.
    """

    rows: np.ndarray
    count: np.ndarray
    origin_a: np.ndarray
    origin_b: np.ndarray
    offset_a: np.ndarray
    offset_b: np.ndarray
    aa: np.ndarray
    bb: np.ndarray
    ab: np.ndarray

    @property
    def withheld(self) -> np.ndarray:
        """As for a column. A withheld cell has no origin."""
        return np.isnan(self.origin_a.astype(float)) * typed.MOMENTS

    @classmethod
    def blank(cls, rows: np.ndarray) -> "CoMoments":
        return cls(rows, *[rows * 0] * 3, *[rows * 0.0] * 5)

    @classmethod
    def per_cell(
        cls, table: Table, columns: Columns, cell_of_row: np.ndarray, rows: np.ndarray
    ) -> "CoMoments":
        (a, in_a), (b, in_b) = (_finite(table, key) for key in columns)
        cell, both = cell_of_row.astype(np.intp), in_a & in_b
        if not both.all():
            a, b, cell = a[both], b[both], cell[both]
        add_up = partial(np.bincount, cell, minlength=len(rows))
        count = add_up()

        def centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            origin = np.zeros(len(rows), dtype=values.dtype)
            origin[cell] = values
            distance = exact.difference(values, origin[cell])
            offset = add_up(distance) / np.maximum(count, 1)
            return origin, offset, distance - offset[cell]

        (origin_a, offset_a, a), (origin_b, offset_b, b) = centred(a), centred(b)
        products = (add_up(x * y).astype(np.float64) for x, y in ((a, a), (b, b), (a, b)))
        return cls(rows, count, origin_a, origin_b, offset_a, offset_b, *products)

    @classmethod
    def of_pairs(
        cls, table: Table, pairs: Sequence[Columns], cell_of_row: np.ndarray, rows: np.ndarray
    ) -> list["CoMoments"]:
        """`per_cell` for many pairs, which is left only the cells that the quick way is in doubt about."""
        quick = products_of(table, pairs, cell_of_row, rows)

        def of_pair(pair: Columns) -> CoMoments:
            if pair not in quick:
                return cls.per_cell(table, pair, cell_of_row, rows)
            moments, doubtful = quick[pair]
            if doubtful.any():
                again = np.flatnonzero(doubtful[cell_of_row])
                sure = cls.per_cell(table.take(again), pair, cell_of_row[again], rows)
                redone = (getattr(sure, field.name) for field in fields(cls)[1:])
                moments = tuple(np.where(doubtful, *both) for both in zip(redone, moments, strict=True))
            return cls(rows, *moments)

        return list(map(of_pair, pairs))

    @classmethod
    def regroup(cls, parts: Sequence["CoMoments"], regrouping: Regrouping) -> "CoMoments":
        """By the formula of Chan, Golub and LeVeque (1979), for any number of parts at once."""
        rows, *rest = (exact.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        filled = regrouping.only(rest[0] > 0)
        source, bounds = cls(*(array[filled.sources] for array in (rows, *rest))), filled.bounds
        n, count = source.count, ragged.sums(source.count, bounds)

        def pooled(origins: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            origin = ragged.reduce(np.minimum, origins, bounds)
            shift = exact.rise(origins, ragged.spread(origin, bounds)) + offsets
            offset = ragged.sums(n * shift, bounds) / np.maximum(count, 1)
            return origin, offset, shift - ragged.spread(offset, bounds)

        origin_a, offset_a, a = pooled(source.origin_a, source.offset_a)
        origin_b, offset_b, b = pooled(source.origin_b, source.offset_b)
        within = ((source.aa, a * a), (source.bb, b * b), (source.ab, a * b))
        products = (ragged.sums(own + n * between, bounds) for own, between in within)
        return cls(regrouping.sums(rows), count, origin_a, origin_b, offset_a, offset_b, *products)

    def flipped(self) -> "CoMoments":
        origins, offsets = (self.origin_b, self.origin_a), (self.offset_b, self.offset_a)
        return CoMoments(self.rows, self.count, *origins, *offsets, self.bb, self.aa, self.ab)

    def repeated(self, times: np.ndarray) -> "CoMoments":
        return replace(
            self, **{name: getattr(self, name) * times for name in ("rows", "count", "aa", "bb", "ab")}
        )


def _finite(table: Table, key: ColumnKey) -> tuple[np.ndarray, np.ndarray]:
    return table.column(key).numbers(kinds.NUMBER, kinds.BOOLEAN)


def _centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distance = exact.difference(values, values[:1])
    offset = distance.mean(keepdims=True)
    return values[:1].copy(), offset, np.subtract(distance, offset, out=distance)


class CoMomentsAggregator(Aggregator):
    name = "comoments"

    def scan(self, table: Table, columns: Columns) -> CoMoments:
        """`per_cell` for one cell, where a complete column is centred once for all of its pairs."""
        rows = np.array([table.length])
        (a, in_a), (b, in_b) = (
            table.derived(("finite", key), partial(_finite, table, key)) for key in columns
        )
        both = in_a & in_b
        if not both.any():
            return CoMoments.blank(rows)
        (origin_a, offset_a, a), (origin_b, offset_b, b) = (
            table.derived(("centred", key), partial(_centred, values))
            if both.all()
            else _centred(values[both])
            for key, values in zip(columns, (a, b), strict=True)
        )
        # einsum, because the threads of BLAS would fight ours.
        products = (np.einsum("i,i", x, y).reshape(1) for x, y in ((a, a), (b, b), (a, b)))
        return CoMoments(rows, np.array([len(a)]), origin_a, origin_b, offset_a, offset_b, *products)

    def scan_many(self, table: Table, wanted: Sequence[Columns]) -> list[CoMoments]:
        return CoMoments.of_pairs(
            table, wanted, np.zeros(table.length, dtype=np.int8), np.array([table.length])
        )

    def merge(self, parts: Sequence[CoMoments]) -> CoMoments:
        return CoMoments.regroup(parts, all_into_one(len(parts)))

    def blank(self, rows: int, columns: Columns) -> CoMoments:
        return CoMoments.blank(np.array([rows]))


MOMENTS = CoMomentsAggregator()
