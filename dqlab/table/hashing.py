"""64-bit hashes of values. Saved states hold them, so they must never change."""

import numpy as np
import pyarrow as pa
import xxhash

from dqlab.table import exact, kinds
from dqlab.table.column import Column, text_buffers
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LONG_TEXT = 64
_WORD_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], dtype=np.uint64)


def mix(words: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64 (Steele, Lea and Flood, 2014): one to one, and well spread."""
    mixed = words >> np.uint64(30)
    mixed ^= words
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """Equal numbers get equal hashes, whatever their dtype: the nearest float, and what it rounds away."""
    nearest = values.astype(np.float64)
    nearest += 0.0  # -0.0 becomes 0.0
    if values.dtype.kind == "O":
        rest = [(v - int(float(v))) % 2**64 if isinstance(v, int) else 0 for v in values]
        remainders = np.array(rest, dtype=np.uint64)
    elif values.dtype.kind == "i" and exact.magnitude(values) > exact.LARGEST_SAFE:
        # Halving avoids an overflow at 2**63, and is exact wherever a float has to round.
        rounded = (nearest / 2).astype(np.int64) * 2
        remainders = np.where(np.abs(nearest) >= exact.LARGEST_SAFE, values - rounded, 0).view(np.uint64)
    else:
        return mix(nearest.view(np.uint64) + _ODD)
    return mix(nearest.view(np.uint64) + _ODD + mix(remainders))


def hash_text(text: pa.Array) -> np.ndarray:
    """Short text is hashed eight bytes at a time, all values in step; long text by XXH3."""
    offsets, data = text_buffers(text)
    starts, lengths = offsets[:-1], np.diff(offsets)
    padded = np.concatenate([data, np.zeros(8, dtype=np.uint8)])
    words: np.ndarray = np.ndarray(len(data) + 1, dtype="<u8", buffer=padded, strides=(1,))
    hashes = mix(((lengths.view(np.uint64) + np.uint64(1)) * _ODD) ^ _word(words, starts, lengths))
    rows = np.flatnonzero(lengths > 8)
    is_long = lengths[rows] > _LONG_TEXT
    long, rows = rows[is_long], rows[~is_long]
    done = 8
    while len(rows):
        left = lengths[rows] - done
        hashes[rows] = mix(hashes[rows] ^ _word(words, starts[rows] + done, left))
        rows, done = rows[left > 8], done + 8
    view = padded.data
    spans = zip(starts[long].tolist(), offsets[long + 1].tolist(), strict=True)
    hashes[long] = np.fromiter((xxhash.xxh3_64_intdigest(view[a:b]) for a, b in spans), np.uint64, len(long))
    return hashes


def _word(words: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return words[starts] & _WORD_MASKS[np.minimum(lengths, 8)]


def hash_values(column: Column, salt: str = "") -> np.ndarray:
    """A hash for each row; 0 for a missing value."""
    hashes = np.zeros(column.length, dtype=np.uint64)
    for part in column.parts:
        found = hash_text(part.text()) if part.family in kinds.TEXTUAL else hash_numbers(part.numbers())
        found ^= np.uint64(xxhash.xxh3_64_intdigest((part.family + salt).encode(errors="backslashreplace")))
        if len(found) == column.length:
            return mix(found)
        hashes[part.present()] = mix(found)
    return hashes


def hash_rows(table: Table, keys: tuple[ColumnKey, ...]) -> np.ndarray:
    """The order of the columns does not matter, and an absent column is the same as an empty one."""
    hashes = np.zeros(table.length, dtype=np.uint64)
    for key in keys:
        hashes += hash_values(table.column(key), salt=repr(tuple(key)))
    return hashes


def fingerprint(column: Column) -> int:
    """A quick digest of a column's buffers. If it has not changed, nor have the values."""
    digest, lengths = xxhash.xxh3_128(f"{column.length} {column.type.zone}".encode()), xxhash.xxh3_128()
    for part in column.parts:
        dtype = part.data.type
        digest.update(f"{part.family} {dtype} {part.scale}".encode())
        if part.data.null_count:
            digest.update(part.present().data)
        if pa.types.is_boolean(dtype):
            digest.update(part.unscaled().data)
            continue
        for chunk in part.data.chunks:
            if pa.types.is_primitive(dtype):
                width = dtype.byte_width
                digest.update(
                    chunk.buffers()[1].slice(chunk.offset * width, len(chunk) * width) if chunk else b""
                )
            else:
                offsets, data = text_buffers(chunk.cast(pa.large_string()), from_zero=False)
                lengths.update(np.diff(offsets).data)
                digest.update(data.data)
    digest.update(lengths.digest())
    return digest.intdigest()
