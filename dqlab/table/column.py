"""A column in the one form that the rest of dqlab reads, whatever dtype or container it came in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dqlab.table import exact, kinds
from dqlab.table.kinds import ColumnType


@dataclass(frozen=True)
class Part:
    """A column's values of one family. `data` has an entry for every row, null where the row has none.

    Times are integers of `scale` nanoseconds. Integers beyond int64 are held as their digits.
    """

    family: str
    data: pa.ChunkedArray
    scale: int = 1

    def present(self) -> np.ndarray:
        masks = [present_in(chunk) for chunk in self.data.chunks]
        return masks[0] if len(masks) == 1 else np.concatenate([np.zeros(0, dtype=bool), *masks])

    def text(self) -> pa.Array:
        """The values that are present, in a textual part."""
        return contiguous(self._without_nulls().cast(pa.large_string()))

    def unscaled(self) -> np.ndarray:
        """The values that are present, in any other part."""
        data = self._without_nulls()
        if pa.types.is_large_string(data.type):
            return np.array([int(digits) for digits in data.to_pylist()], dtype=object)
        dtype = np.float64 if pa.types.is_floating(data.type) else np.int64
        return data.to_numpy().astype(dtype, copy=False)

    def numbers(self) -> np.ndarray:
        return exact.scaled(self.unscaled(), self.scale)

    def _without_nulls(self) -> pa.ChunkedArray:
        return self.data.drop_null() if self.data.null_count else self.data


@dataclass(frozen=True)
class Column:
    """A row is in at most one part; it is missing if it is in none."""

    length: int
    parts: tuple[Part, ...] = ()
    type: ColumnType = ColumnType()  # noqa: RUF009 (frozen)

    def slice(self, start: int, stop: int) -> "Column":
        return self._select(stop - start, lambda data: data.slice(start, stop - start))

    def take(self, positions: np.ndarray | pa.Array) -> "Column":
        return self._select(len(positions), lambda data: data.take(positions))

    def contiguous(self) -> "Column":
        return self._select(self.length, lambda data: pa.chunked_array([contiguous(data)]))

    def _select(self, length: int, pick: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> "Column":
        parts = (Part(part.family, pick(part.data), part.scale) for part in self.parts)
        return Column(length, tuple(part for part in parts if part.data.null_count < length), self.type)

    @property
    def missing_count(self) -> int:
        return self.length - sum(self.length - part.data.null_count for part in self.parts)

    def present(self) -> np.ndarray:
        mask = np.zeros(self.length, dtype=bool)
        for part in self.parts:
            mask |= part.present()
        return mask

    def numbers(self, *families: str) -> tuple[np.ndarray, np.ndarray]:
        """A number for every row, and which of the rows really hold a value of these families."""
        parts = [part for part in self.parts if part.family in families]
        if not parts:
            return np.zeros(self.length, dtype=np.int64), np.zeros(self.length, dtype=bool)
        arrays = exact.same_dtype([part.numbers() for part in parts])
        if len(arrays[0]) == self.length:
            return arrays[0], np.ones(self.length, dtype=bool)
        values, present = np.zeros(self.length, dtype=arrays[0].dtype), np.zeros(self.length, dtype=bool)
        for part, array in zip(parts, arrays, strict=True):
            mask = part.present()
            values[mask] = array
            present |= mask
        return values, present

    def to_list(self) -> list[Any]:
        values: list[object] = [None] * self.length
        for part in self.parts:
            stored = part.text().to_pylist() if part.family in kinds.TEXTUAL else part.numbers()
            for position, value in zip(np.flatnonzero(part.present()), stored, strict=True):
                values[position] = kinds.decode(part.family, value, self.type.zone)
        return values


def column_of(length: int, parts: Sequence[Part], *, boxed: bool = False, zone: str | None = None) -> Column:
    filled = tuple(part for part in parts if part.data.null_count < length)
    families = frozenset(part.family for part in filled)
    return Column(length, filled, ColumnType(families, boxed=boxed or families <= kinds.TEXTUAL, zone=zone))


def as_category(categories: Column, codes: pa.Array) -> Column:
    if [part.family for part in categories.parts] == [kinds.TEXT] and not categories.missing_count:
        # Left encoded, so that text is only spelled out a block at a time.
        encoded = pa.DictionaryArray.from_arrays(codes, categories.parts[0].text())
        parts: Sequence[Part] = [Part(kinds.TEXT, pa.chunked_array([encoded]))]
    else:
        parts = categories.take(codes).parts
    column = column_of(len(codes), parts, boxed=categories.type.boxed, zone=categories.type.zone)
    return replace(column, type=replace(column.type, categorical=True))


def stack_columns(columns: Sequence[Column]) -> Column:
    if alike := _stacked_alike(columns):
        return alike
    chunks: dict[tuple[str, pa.DataType, int], dict[int, list[pa.Array]]] = {}
    merged = ColumnType()
    for position, column in enumerate(columns):
        merged = merged.merge(column.type)
        for part in column.parts:
            chunks.setdefault((part.family, part.data.type, part.scale), {})[position] = part.data.chunks
    parts = []
    for (family, dtype, scale), held in chunks.items():
        pieces = (held.get(at) or [pa.nulls(column.length, dtype)] for at, column in enumerate(columns))
        parts.append(Part(family, pa.chunked_array([c for piece in pieces for c in piece], dtype), scale))
    return Column(sum(column.length for column in columns), tuple(parts), merged)


def _stacked_alike(columns: Sequence[Column]) -> Column | None:
    """The usual case, which is several times as quick: one part each, all of one type."""
    if not columns or any(len(column.parts) != 1 for column in columns):
        return None
    parts = [column.parts[0] for column in columns]
    if len({(column.type, part.family, part.scale) for column, part in zip(columns, parts, strict=True)}) > 1:
        return None
    try:
        data = pa.chunked_array([chunk for part in parts for chunk in part.data.iterchunks()])
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None
    return Column(len(data), (Part(parts[0].family, data, parts[0].scale),), columns[0].type)


def present_in(array: pa.Array) -> np.ndarray:
    if not array.null_count:
        return np.ones(len(array), dtype=bool)
    first, skipped = divmod(array.offset, 8)
    bits = np.frombuffer(array.buffers()[0], np.uint8, offset=first)
    return np.unpackbits(bits, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def contiguous(data: pa.ChunkedArray) -> pa.Array:
    return data.chunk(0) if data.num_chunks == 1 else data.combine_chunks()


def text_buffers(text: pa.Array, *, from_zero: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A large_string array's offsets, and the UTF-8 bytes that they point into."""
    if not len(text):
        return np.zeros(1, dtype=np.int64), np.zeros(0, dtype=np.uint8)
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, text.offset * 8)
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if from_zero else offsets, used
