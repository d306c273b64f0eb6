"""A column's values as plain arrays with an entry for every row, which many summaries can share.

Missing values are written over instead of being filtered out: it is quicker, and the rows stay in line.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dqlab.summaries import counting, ragged
from dqlab.summaries.counts import Counts
from dqlab.table import exact, kinds
from dqlab.table.column import Part, contiguous
from dqlab.table.hashing import hash_text
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

T = TypeVar("T")
# Padded to the size of the largest, the cells may hold so many times the rows.
_MOST_PADDING = 2


class _once(Generic[T]):
    """As `cached_property`, without the lock that in Python 3.11 is shared by all objects of a class."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, holder: object, _owner: type) -> T:
        return vars(holder).setdefault(self._compute.__name__, self._compute(holder))


class Coded(NamedTuple):
    """Each row's place among rising `values`, not all of which need occur. Missing is `len(values)`."""

    values: np.ndarray
    codes: np.ndarray
    labels: pa.Array | None = None


class Flat:
    """Of a part that has a value."""

    def __init__(self, part: Part) -> None:
        self.part, self.family, self.length = part, part.family, len(part.data)

    @_once
    def present(self) -> np.ndarray:
        return self.part.present()

    @_once
    def absent(self) -> np.ndarray:
        return np.flatnonzero(~self.present) if self.part.data.null_count else np.zeros(0, dtype=np.intp)

    @_once
    def present_bits(self) -> np.ndarray:
        return packed(self.present)

    @property
    def is_float(self) -> bool:
        return bool(pa.types.is_floating(self.part.data.type))

    @_once
    def _numbers(self) -> tuple[np.ndarray, int | float, int | float]:
        values = self._filled()
        low, high = (
            end.item() if isinstance(end, np.generic) else end for end in (values.min(), values.max())
        )
        if max(-low, high) < 2**30 and not (self.is_float and np.any(values[:64] % 1)):
            # Whole numbers take the narrowest type in which their differences fit too.
            whole = values.astype(np.int16 if max(-low, high) < 2**14 else np.int32)
            if not self.is_float or np.array_equal(whole, values):
                return whole, int(low), int(high)
        return values, low, high

    @property
    def numbers(self) -> np.ndarray:
        """Unscaled. A row that has none repeats another row's."""
        return self._numbers[0]

    @property
    def fits_floats(self) -> bool:
        return self.is_float or max(-self._numbers[1], self._numbers[2]) <= exact.LARGEST_SAFE

    def widened(self, numbers: np.ndarray) -> np.ndarray:
        """Some of `numbers`, in the type that summaries hold."""
        if numbers.dtype.kind == "O":
            return numbers
        return numbers.astype(np.float64 if self.is_float else np.int64, copy=False)

    def _filled(self) -> np.ndarray:
        dtype = self.part.data.type
        if pa.types.is_integer(dtype) or self.is_float:
            array, kind = contiguous(self.part.data), np.dtype(dtype.to_pandas_dtype())
            values = np.frombuffer(array.buffers()[1], kind, len(array), array.offset * kind.itemsize)
            values = values.astype(np.float64 if self.is_float else np.int64, copy=bool(array.null_count))
        else:
            known = self.part.unscaled()
            values = np.zeros(self.length, dtype=known.dtype)
            values[self.present] = known
        if len(self.absent):
            values[self.absent] = values[np.argmax(self.present)]
        return values

    @_once
    def coded(self) -> Coded:
        if self.family in kinds.TEXTUAL:
            return self._coded_text()
        numbers, low, high = self._numbers
        if numbers.dtype.kind == "i" and high - low < self.length:
            values, codes = np.arange(low, high + 1, dtype=np.int64), numbers - numbers.dtype.type(low)
        else:
            values, codes = counting.ranked(self.widened(numbers))
        codes[self.absent] = len(values)
        return Coded(counting.stored(self.widened(values), self.part), codes)

    def _coded_text(self) -> Coded:
        data = self.part.data
        encoded = contiguous(data.cast(pa.large_string()) if pa.types.is_dictionary(data.type) else data)
        encoded = encoded.dictionary_encode()
        text = encoded.dictionary.cast(pa.large_string())
        hashes = hash_text(text)
        order = np.argsort(hashes)
        places = np.empty(len(order), dtype=np.int32)
        places[order] = np.arange(len(order))
        indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, self.length)
        codes = places.take(indices, mode="clip")
        codes[self.absent] = len(order)
        return Coded(hashes[order], codes, text.take(order))

    @_once
    def counts(self) -> Counts:
        values, codes, labels = self.coded
        used, counts = counting.tally_whole(codes, len(values) + 1)
        known = slice(np.searchsorted(used, len(values)))
        return Counts.single(values[used[known]], counts[known], labels)  # Every label occurs.

    def _by_cell(self, cell_of_row: np.ndarray, cells: int) -> np.ndarray:
        values = self.numbers.copy()
        values[self.absent] = np.inf
        if (cell_of_row[1:] >= cell_of_row[:-1]).all():
            return values
        return values[np.argsort(cell_of_row.astype(np.min_scalar_type(cells)), kind="stable")]

    def counts_per_cell(self, cell_of_row: np.ndarray, cells: int) -> Counts:
        """Values that repeat are counted as one integer a row, made of its cell and the value's rank."""
        if self.family == kinds.NUMBER and self.numbers.dtype.kind == "f":
            rows = np.bincount(cell_of_row, minlength=cells)
            if rows.max() * cells <= _MOST_PADDING * self.length and not counting.repeat_often(self.numbers):
                return counting.count_floats_per_cell(self._by_cell(cell_of_row, cells), rows)
        values, codes, labels = self.coded
        size = len(values) + 1
        keys, counts = counting.tally_whole(
            counting.combined_codes(cell_of_row, cells, codes, size), cells * size
        )
        firsts = np.arange(cells + 1) * size
        bounds = np.searchsorted(keys, firsts)
        codes = keys - np.repeat(firsts[:-1], ragged.sizes_of(bounds))
        if len(self.absent):
            known = np.flatnonzero(codes < len(values))
            bounds, codes, counts = np.searchsorted(known, bounds), codes.take(known), counts.take(known)
        return Counts(bounds, values[codes], counts, None if labels is None else labels.take(codes))


def flats_of(table: Table, key: ColumnKey) -> list[Flat]:
    """One for each part of a column. They stay for as long as the table does."""
    return table.derived(("flats", key), lambda: list(map(Flat, table.column(key).parts)))


def flat_of(table: Table, key: ColumnKey, part: Part) -> Flat:
    return next(flat for flat in flats_of(table, key) if flat.part is part)


def packed(flags: np.ndarray) -> np.ndarray:
    """As words of 64 flags."""
    words = np.zeros(-(-len(flags) // 64), dtype=np.uint64)
    words.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags)
    return words


def ones_in(words: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.asarray(np.bitwise_count(words).sum(-1, np.min_scalar_type(64 * words.shape[-1])))
