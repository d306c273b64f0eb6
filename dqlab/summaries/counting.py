"""The scan: from a column's rows to exact counts.

Sorting is the last resort: NumPy's takes ten times as long on some processors as on others.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.table import exact, kinds
from dqlab.table.column import Part, present_in, text_buffers
from dqlab.table.hashing import hash_text, mix

# Scattered places, as shares of a column's length. Even steps could fall in with a pattern.
_PROBES = (mix(np.arange(1, 1025, dtype=np.uint64)) >> np.uint64(11)) / 2.0**53
_FEW_ROWS = 4096


def count_part(part: Part) -> Counts:
    if part.family in kinds.TEXTUAL:
        return count_distinct_text(*tally_text(part.data))
    values, counts = _tally_numbers(part.unscaled())
    return Counts.single(stored(values, part), counts)


def tally_text(data: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    if len(data) > _FEW_ROWS and (fixed := _tally_fixed_width(data)):
        return fixed
    # Chunks of a dictionary column may each have their own dictionary.
    is_mixed = pa.types.is_dictionary(data.type) and data.num_chunks > 1
    tallied = pc.value_counts(data.cast(pa.large_string()) if is_mixed else data)
    text, counts = tallied.field("values").cast(pa.large_string()), tallied.field("counts").to_numpy()
    return (text.drop_null(), counts[present_in(text)]) if text.null_count else (text, counts)


def _tally_fixed_width(data: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray] | None:
    """Codes of up to four bytes each are counted as integers, which is three times as fast."""
    if data.null_count or pa.types.is_dictionary(data.type):
        return None
    width, pieces = len(data[0].as_buffer()), []
    for chunk in data.chunks:
        offsets, used = text_buffers(chunk.cast(pa.large_string()), from_zero=False)
        if not 0 < width <= 4 or len(used) != width * len(chunk) or np.any(np.diff(offsets) != width):
            return None
        pieces.append(used)
    padded = np.concatenate([*pieces, np.zeros(4, dtype=np.uint8)])
    words = np.ndarray(len(data), "<u4", padded, strides=(width,)) & np.uint32(2 ** (8 * width) - 1)
    if width <= 2:
        counts = np.bincount(words)
        distinct, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        distinct, counts = (field.to_numpy() for field in pc.value_counts(words).flatten())
    spelled = distinct.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
    offsets = np.arange(len(distinct) + 1, dtype=np.int64) * width
    return pa.LargeStringArray.from_buffers(
        len(distinct), pa.py_buffer(offsets), pa.py_buffer(spelled)
    ), counts


def _tally_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(values) <= _FEW_ROWS or values.dtype.kind == "O":
        return ragged.run_lengths(np.sort(values))
    if dense := _dense(values):
        possible, codes = dense
        counts = np.bincount(codes)
        return possible[counts > 0], counts[counts > 0]
    if _repeat_often(values):
        tallied = pc.value_counts(values + 0.0 if values.dtype.kind == "f" else values)
        distinct = tallied.field("values").to_numpy()
        order = np.argsort(distinct)
        return distinct[order], tallied.field("counts").to_numpy()[order]
    is_rising = bool(np.all(values[1:] >= values[:-1]))
    return ragged.run_lengths(values if is_rising else np.sort(values))


def _repeat_often(values: np.ndarray) -> bool:
    """A guess, which only decides the method."""
    probed = values[np.unique((_PROBES * len(values)).astype(np.int64))]
    _, counts = ragged.run_lengths(np.sort(probed))
    return bool(np.sum(counts > 1) >= 16 or np.sum(counts == 1) < len(probed) // 4)


def _dense(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For whole numbers in a narrow range: that range, and each value's place in it."""
    if values.dtype.kind == "O" or (values.dtype.kind == "f" and np.any(values[:64] % 1)):
        return None
    low, high = values.min().item(), values.max().item()
    if high - low > len(values) or max(-low, high) >= exact.LARGEST_SAFE:
        return None
    whole = values.astype(np.int64, copy=False)
    if whole is not values and not np.array_equal(whole, values):
        return None
    low = 0 if low >= 0 and high <= len(values) // 16 else int(low)
    return np.arange(low, int(high) + 1).astype(values.dtype), whole - low if low else whole


def count_distinct_text(text: pa.Array, counts: np.ndarray) -> Counts:
    hashes = hash_text(text)
    order = np.argsort(hashes)
    return Counts.single(hashes[order], counts[order], text.take(order))


def ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in rising order, and the position of each row's value among them."""
    if values.dtype.kind == "O" or len(values) <= _FEW_ROWS or not _repeat_often(values):
        return np.unique(values, return_inverse=True)
    encoded = pa.array(values + 0.0 if values.dtype.kind == "f" else values).dictionary_encode()
    distinct, ranks = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return distinct, ranks.astype(np.int32).take(encoded.indices.to_numpy(), mode="clip")


def stored(values: np.ndarray, part: Part) -> np.ndarray:
    if values.dtype.kind == "f":
        return values + 0.0  # -0.0 becomes 0.0
    return exact.scaled(
        values.astype(np.int64, copy=False) if values.dtype.kind == "i" else values, part.scale
    )
