"""The co-moments of two numeric columns, over the rows where both are finite."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dqlab.summaries import ragged, typed
from dqlab.summaries.column import all_into_one
from dqlab.summaries.flat import Flat, flats_of
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table import exact, kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

# Tiles this small are multiplied on the calling thread, and a slab of them fits a processor's cache.
_NARROWEST_TILE, _WIDEST_TILE, _SLAB_ROWS = 8, 128, 2**13
# Taking out the mean may cancel this many leading digits, which leaves eleven.
_MOST_CANCELLED = 1e-5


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


class Products(NamedTuple):
    """The fields of CoMoments from `count` on, and the cells in which they cannot be trusted."""

    moments: tuple[np.ndarray, ...]
    doubtful: np.ndarray


def products_of(
    table: Table, pairs: Sequence[Columns], cell_of_row: np.ndarray, rows: np.ndarray
) -> dict[Columns, Products]:
    """Many pairs at once, from products of small matrices, where that can be done. Every cell has rows.

    Each cell's rows are laid out in tiles of one size. A tile holds each column's distances from a value of
    the cell, zero where it has none, and the columns' masks: its product with itself has all pairs' sums.
    """
    keys = dict.fromkeys(key for pair in pairs for key in pair)
    flats = {key: flat for key in keys if (flat := _plain_numbers(table, key))}
    pairs = [pair for pair in pairs if all(key in flats for key in pair)]
    if len(pairs) < 2 or table.length < _NARROWEST_TILE * len(rows):
        return {}
    tiles = _Tiles(cell_of_row, rows)
    columns = [tiles.laid_out(flat) for flat in flats.values()]
    sums, squares = _sums(tiles, columns)

    gappy = np.array([column.present is not None for column in columns])
    mask_of = np.cumsum(gappy) * gappy  # The first mask is that of all rows.
    place = {key: at for at, key in enumerate(flats)}
    a, b = np.array([[place[key] for key in pair] for pair in pairs]).T
    in_a, in_b = mask_of[a], mask_of[b]
    count = sums[len(columns) + in_a, len(columns) + in_b]
    sum_a, sum_b = sums[a, len(columns) + in_b], sums[b, len(columns) + in_a]
    offset_a, offset_b = sum_a / np.maximum(count, 1), sum_b / np.maximum(count, 1)
    raw_a, raw_b = squares[a, in_b], squares[b, in_a]
    aa, bb, ab = raw_a - sum_a * offset_a, raw_b - sum_b * offset_b, sums[a, b] - sum_a * offset_b
    is_sound = (aa >= _MOST_CANCELLED * raw_a) & (bb >= _MOST_CANCELLED * raw_b) & np.isfinite(aa + bb + ab)
    count, floats = count.astype(np.int64), (offset_a, offset_b, aa, bb, ab)
    return {
        pair: Products(
            (count[at], columns[a[at]].origins, columns[b[at]].origins, *(held[at] for held in floats)),
            ~is_sound[at],
        )
        for at, pair in enumerate(pairs)
    }


def _plain_numbers(table: Table, key: ColumnKey) -> Flat | None:
    flats = [flat for flat in flats_of(table, key) if flat.family in kinds.NUMERIC]
    return flats[0] if len(flats) == 1 and flats[0].fits_floats else None


class _TiledColumn(NamedTuple):
    """`numbers` and `present` have a row for each tile, and `origins` an entry for each cell."""

    numbers: np.ndarray
    present: np.ndarray | None
    origins: np.ndarray


class _Tiles:
    def __init__(self, cell_of_row: np.ndarray, rows: np.ndarray) -> None:
        self.width = int(np.clip(len(cell_of_row) // len(rows) // 32 * 8, _NARROWEST_TILE, _WIDEST_TILE))
        tiles = -(-rows // self.width)
        self.cell_of_tile = np.repeat(np.arange(len(rows)), tiles)
        self._starts = ragged.bounds_of(tiles)[:-1] * self.width
        order = np.argsort(cell_of_row.astype(np.min_scalar_type(len(rows))), kind="stable")
        # A cell's last tile is filled up with its first row, which is at no distance from the origin.
        self._sources = np.repeat(order[ragged.bounds_of(rows)[:-1]], tiles * self.width)
        is_row = np.repeat(
            np.tile([True, False], len(rows)), np.column_stack([rows, -rows % self.width]).ravel()
        )
        self._sources[is_row] = order
        self.is_row = is_row.reshape(-1, self.width)

    def laid_out(self, flat: Flat) -> _TiledColumn:
        numbers, present, firsts = flat.numbers.take(self._sources, mode="clip"), None, self._starts
        if len(flat.absent):
            present = flat.present.take(self._sources, mode="clip").reshape(self.is_row.shape) & self.is_row
            if not present.ravel()[firsts].all():
                known = np.flatnonzero(present)
                firsts = known.take(np.searchsorted(known, firsts), mode="clip")
        return _TiledColumn(numbers.reshape(self.is_row.shape), present, flat.widened(numbers[firsts]))


def _sums(tiles: _Tiles, columns: Sequence[_TiledColumn]) -> tuple[np.ndarray, np.ndarray]:
    """With the cell as the last index: the products of distances and masks, and of squares with masks."""
    masks = [tiles.is_row, *(column.present for column in columns if column.present is not None)]
    size, step = len(columns), max(_SLAB_ROWS // tiles.width, 1)
    both, cells = size + len(masks), len(columns[0].origins)
    origins = [c.origins.astype(c.numbers.dtype)[tiles.cell_of_tile, None] for c in columns]
    slab = np.empty((step, both + size, tiles.width))
    sums, squares = np.zeros((cells, both, both)), np.zeros((cells, size, len(masks)))
    for start in range(0, len(tiles.cell_of_tile), step):
        own = slice(start, start + step)
        cell = tiles.cell_of_tile[own]
        layers = slab[: len(cell)]
        for at, column in enumerate(columns):
            distances = column.numbers[own] - origins[at][own]
            layers[:, at] = distances if column.present is None else distances * column.present[own]
        for at, mask in enumerate(masks, size):
            layers[:, at] = mask[own]
        np.square(layers[:, :size], out=layers[:, both:])
        firsts = np.flatnonzero(ragged.run_starts(cell))
        met, across = slice(cell[0], cell[-1] + 1), layers.transpose(0, 2, 1)
        sums[met] += np.add.reduceat(layers[:, :both] @ across[..., :both], firsts)
        squares[met] += np.add.reduceat(layers[:, both:] @ across[..., size:both], firsts)
    return sums.transpose(1, 2, 0), squares.transpose(1, 2, 0)
