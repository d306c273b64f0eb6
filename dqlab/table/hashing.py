"""64-bit hashes of values. Saved states hold them, so they must never change."""

import numpy as np
import pyarrow as pa
import xxhash

from dqlab.table import exact, kinds
from dqlab.table.column import Column, text_buffers
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_LONG_TEXT = 64
_WORD_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], dtype=np.uint64)


def mix(words: np.ndarray) -> np.ndarray:
    """The finalizer of SplitMix64 (Steele, Lea and Flood, 2014): one to one, and well spread."""
    mixed = words >> np.uint64(30)
    mixed ^= words
    mixed *= np.uint64(_FACTORS[0])
    mixed ^= (shifted := mixed >> np.uint64(27))
    mixed *= np.uint64(_FACTORS[1])
    mixed ^= np.right_shift(mixed, np.uint64(31), out=shifted)
    return mixed


def _unmix(words: np.ndarray) -> np.ndarray:
    for shift, factor in ((31, _FACTORS[1]), (27, _FACTORS[0]), (30, 1)):
        words = words ^ (words >> np.uint64(shift)) ^ (words >> np.uint64(2 * shift))
        words *= np.uint64(pow(factor, -1, 2**64))
    return words


def in_number_order(hashes: np.ndarray) -> np.ndarray:
    """An int64 for each hash, one to one. Those of positive numbers from `hash_values` sort as the numbers.

    It undoes the hashing of a number, which leaves the bits of its float.
    """
    return (_unmix(_unmix(hashes) ^ _seed(kinds.NUMBER)) - _ODD).view(np.int64)


def _seed(name: str) -> np.uint64:
    return np.uint64(xxhash.xxh3_64_intdigest(name.encode(errors="backslashreplace")))


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """Equal numbers get equal hashes, whatever their dtype: the nearest float, and what it rounds away."""
    nearest = np.add(values, 0.0, dtype=np.float64, casting="unsafe")  # -0.0 becomes 0.0
    words = nearest.view(np.uint64)
    if values.dtype.kind == "O":
        rest = [(v - int(float(v))) % 2**64 if isinstance(v, int) else 0 for v in values]
        remainders = np.array(rest, dtype=np.uint64)
    elif values.dtype.kind == "i" and exact.magnitude(values) > exact.LARGEST_SAFE:
        # Halving avoids an overflow at 2**63, and is exact wherever a float has to round.
        rounded = (nearest / 2).astype(np.int64) * 2
        remainders = np.where(np.abs(nearest) >= exact.LARGEST_SAFE, values - rounded, 0).view(np.uint64)
    else:
        return mix(np.add(words, _ODD, out=words))
    return mix(words + _ODD + mix(remainders))


def hash_text(text: pa.Array) -> np.ndarray:
    """Short text is hashed eight bytes at a time, all values in step; long text by XXH3."""
    offsets, data = text_buffers(text)
    starts, lengths = offsets[:-1], np.diff(offsets)
    is_long = lengths > _LONG_TEXT
    if is_long.any():
        hashes = np.empty(len(text), dtype=np.uint64)
        hashes[~is_long] = hash_text(text.filter(~is_long))
        spans = map(slice, starts[is_long].tolist(), offsets[1:][is_long].tolist())
        hashes[is_long] = np.fromiter(
            map(xxhash.xxh3_64_intdigest, map(data.data.__getitem__, spans)), np.uint64
        )
        return hashes
    padded = np.concatenate([data, np.zeros(8, dtype=np.uint8)])
    hashes = mix(((lengths.view(np.uint64) + np.uint64(1)) * _ODD) ^ _words_at(padded, starts, lengths))
    for done in range(8, lengths.max(initial=0), 8):
        rows = slice(None) if lengths.min() > done else np.flatnonzero(lengths > done)
        hashes[rows] = mix(hashes[rows] ^ _words_at(padded[done:], starts[rows], lengths[rows] - done))
    return hashes


def _words_at(padded: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Up to eight bytes from each start, as an integer. Eight more bytes must follow the last text."""
    # As raw bytes, since NumPy is slow to pick integers that are not aligned.
    words = np.ndarray(len(padded) - 7, "V8", padded, strides=(1,))[starts].view("<u8")
    words &= _WORD_MASKS.take(lengths, mode="clip")
    return words


def hash_order(hashes: np.ndarray) -> np.ndarray:
    """As `argsort`, in half the time: each position rides in the low bits of its hash."""
    low_bits = np.uint64(2 ** len(hashes).bit_length() - 1)
    keys = hashes & ~low_bits
    keys |= np.arange(len(hashes), dtype=np.uint64)
    keys.sort()
    has_ties = bool(((keys[1:] ^ keys[:-1]) <= low_bits).any())
    order = np.bitwise_and(keys, low_bits, out=keys).view(np.int64)
    return order[np.argsort(hashes[order], kind="stable")] if has_ties else order


def hash_values(column: Column, salt: str = "") -> np.ndarray:
    """A hash for each row; 0 for a missing value."""
    hashes = np.zeros(column.length, dtype=np.uint64)
    for part in column.parts:
        found = hash_text(part.text()) if part.family in kinds.TEXTUAL else hash_numbers(part.numbers())
        found ^= _seed(part.family + salt)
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
