"""The co-moments of many pairs of columns at once, from products of small matrices.

Each cell's rows are laid out in tiles of one size. A tile holds each column's distances from a value of the
cell, zero where it has none, and the columns' masks: its product with itself has the sums for all pairs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.flat import Flat, flats_of
from dqlab.summaries.request import Columns
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

# Tiles this small are multiplied on the calling thread, and a slab of them fits a processor's cache.
_NARROWEST_TILE, _WIDEST_TILE, _SLAB_ROWS = 8, 128, 2**13
# Taking out the mean may cancel this many leading digits, which leaves eleven.
_MOST_CANCELLED = 1e-5


class Products(NamedTuple):
    """The fields of CoMoments from `count` on, and the cells in which they cannot be trusted."""

    moments: tuple[np.ndarray, ...]
    doubtful: np.ndarray


def products_of(
    table: Table, pairs: Sequence[Columns], cell_of_row: np.ndarray, rows: np.ndarray
) -> dict[Columns, Products]:
    """Of the pairs that can be done this way. Every cell has rows."""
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
    totals = np.zeros((cells, both + size, both))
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
        totals[cell[firsts]] += np.add.reduceat(layers @ layers[:, :both].transpose(0, 2, 1), firsts)
    totals = totals.transpose(1, 2, 0)
    return totals[:both], totals[both:, size:]
