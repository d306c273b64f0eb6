"""The scan: from a column's rows to exact counts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.state import ragged
from dqlab.state.counts import Counts
from dqlab.tables import exact, kinds
from dqlab.tables.column import Part
from dqlab.tables.hashing import hash_text


def count_part(part: Part) -> Counts:
    if part.family in kinds.TEXTUAL:
        tallied = pc.value_counts(part.text())
        return count_distinct_text(tallied.field("values"), tallied.field("counts").to_numpy())
    values, counts = ragged.run_lengths(_sorted(part.unscaled()))
    return Counts.single(_stored(values, part), counts)


def count_distinct_text(text: pa.Array, counts: np.ndarray) -> Counts:
    hashes = hash_text(text)
    order = np.argsort(hashes)
    return Counts.single(hashes[order], counts[order], text.take(order))


def count_part_per_cell(part: Part, cell_of_row: np.ndarray, cells: int) -> Counts:
    """Sorts one integer a row, made of its cell and the rank of its value."""
    labels = None
    if part.family in kinds.TEXTUAL:
        encoded = part.text().dictionary_encode()
        hashes = hash_text(encoded.dictionary)
        order = np.argsort(hashes)
        values, labels = hashes[order], encoded.dictionary.take(order)
        codes = np.argsort(order)[encoded.indices.to_numpy()]
    else:
        values, codes = _ranked(part.unscaled())
        values = _stored(values, part)
    bits = len(values).bit_length()
    dtype: Any = np.int32 if cells << bits < 2**31 else np.int64
    keys = (cell_of_row[part.present()] if part.data.null_count else cell_of_row).astype(dtype)
    keys <<= bits
    np.bitwise_or(keys, codes, out=keys, casting="unsafe")
    keys.sort()
    keys, counts = ragged.run_lengths(keys)
    bounds = np.searchsorted(keys, np.arange(cells + 1, dtype=dtype) << bits)
    codes = keys & ((1 << bits) - 1)
    return Counts(bounds, values[codes], counts, None if labels is None else labels.take(codes))


def _sorted(values: np.ndarray) -> np.ndarray:
    # Narrow integers sort several times as fast.
    if values.dtype.kind == "i" and exact.magnitude(values) < 2**31:
        values = values.astype(np.int32)
        values.sort()
        return values
    return np.sort(values)


def _ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values, and the position of each row's value among them."""
    if values.dtype.kind != "O":
        low, high = values.min().item(), values.max().item()
        if high - low <= len(values) and max(-low, high) < exact.LARGEST_SAFE:
            whole = values.astype(np.int64, copy=False)
            if whole is values or np.array_equal(whole, values):
                return np.arange(int(low), int(high) + 1).astype(values.dtype), whole - int(low)
    return np.unique(values, return_inverse=True)


def _stored(values: np.ndarray, part: Part) -> np.ndarray:
    if values.dtype.kind == "f":
        return values + 0.0  # -0.0 becomes 0.0
    return exact.scaled(
        values.astype(np.int64, copy=False) if values.dtype.kind == "i" else values, part.scale
    )
