"""Making value counts: from a column's rows, and by adding up other counts.

Sorting is the last resort: NumPy's takes ten times as long on some processors as on others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.summaries import ragged
from dqlab.summaries.counts import EXACT_VALUES, Counts
from dqlab.summaries.ragged import Regrouping
from dqlab.table import exact, kinds
from dqlab.table.column import Part, contiguous, present_in, text_buffers
from dqlab.table.hashing import hash_order, hash_text, mix

# Scattered places, as shares of a column's length. Even steps could fall in with a pattern.
_PROBES = np.sort(mix(np.arange(1, 1025, dtype=np.uint64)) >> np.uint64(11)) / 2.0**53
_FEW_ROWS, _FIRST_ROWS = 4096, 64
# Arrow's `mode` is the quickest a row and frees the GIL, but costs more a call and a bin. It sorts if the
# bins are too many.
_ROWS_FOR_ARROW, _ROWS_PER_BIN, _MOST_BINS = 2**16, 64, 2**15
# With so many repeats among the probes, a hash table of the distinct values is quicker than a sort.
_REPEATS = 16
# The stable sort merges runs, which is quicker than the default sort only for a few.
_FEW_RUNS = 4
# With more bins than this for each row, a sort is quicker than looking through them.
_BINS_PER_ROW = 4


def count_part(part: Part, *, is_thinned_next: bool = False) -> Counts:
    """If it `is_thinned_next`, labels too many to keep stay positions, which `Counts.keep` spells out."""
    if part.family not in kinds.TEXTUAL:
        values, counts = _tally_numbers(part.unscaled())
        return Counts.single(stored(values, part), counts)
    if len(part.data) <= _FEW_ROWS or pa.types.is_dictionary(part.data.type):
        return count_distinct_text(*tally_text(part.data))
    text = contiguous(part.data.cast(pa.large_string()))
    probes = _probes(len(text))
    if len(probes) - len((probed := text.take(probes)).unique()) - probed.null_count >= _REPEATS:
        return count_distinct_text(*tally_text(pa.chunked_array([text])))
    # A table of so many values would not fit the processor's cache, and their hashes get sorted anyway.
    hashes = hash_text(text := text.drop_null())
    order = hash_order(hashes)
    hashes, counts = ragged.run_lengths(hashes.take(order, mode="clip"))
    rows = order if len(hashes) == len(order) else order[np.cumsum(counts) - 1]
    if is_thinned_next and len(rows) > EXACT_VALUES:
        return Counts.single(hashes, counts, pa.DictionaryArray.from_arrays(rows, text, safe=False))
    return Counts.single(hashes, counts, text.take(rows))


def tally_text(data: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    is_encoded = pa.types.is_dictionary(data.type)
    if len(data) > _FEW_ROWS and not is_encoded and (fixed := _tally_fixed_width(data)):
        return fixed
    # Chunks of a dictionary column may each have their own dictionary.
    tallied = pc.value_counts(data.cast(pa.large_string()) if is_encoded and data.num_chunks > 1 else data)
    text, counts = tallied.field("values").cast(pa.large_string()), tallied.field("counts").to_numpy()
    return (text.drop_null(), counts[present_in(text)]) if text.null_count else (text, counts)


def _tally_fixed_width(data: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray] | None:
    """Codes of up to four bytes each are counted as integers, which is three times as fast."""
    if data.null_count or not 0 < (width := len(data[0].as_buffer())) <= 4:
        return None
    offsets, used = text_buffers(contiguous(data.cast(pa.large_string())), from_zero=False)
    if len(used) != width * len(data) or np.diff(offsets).max() != width:
        return None
    padded = np.concatenate([used, np.zeros(4, dtype=np.uint8)])
    words = np.ndarray(len(data), "<u4", padded, strides=(width,)) & np.uint32(2 ** (8 * width) - 1)
    tallied = pc.mode(words, len(words)) if width <= 2 else pc.value_counts(words)
    distinct, counts = (field.to_numpy() for field in tallied.flatten())
    spelled = distinct.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
    offsets = np.arange(len(distinct) + 1, dtype=np.int64) * width
    return pa.LargeStringArray.from_buffers(
        len(distinct), pa.py_buffer(offsets), pa.py_buffer(spelled)
    ), counts


def _tally_narrow_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """None unless they are whole numbers, in a range of no more steps than they are many."""
    if values.dtype.kind == "f" and (values[:_FIRST_ROWS] % 1).any():
        return None
    low, high = values.min().item(), values.max().item()
    if values.dtype.kind == "f" and max(-low, high) >= exact.LARGEST_SAFE:
        return None
    step, steps = 1, values
    if high - low > len(values) and values.dtype.kind == "i":
        # Times are often whole hours or days.
        step = max(int(np.gcd.reduce(values[_probes(len(values))])), 1)
        low, high = low // step, high // step
    if high - low > len(values) or (
        step > 1 and not np.array_equal((steps := values // step) * step, values)
    ):
        return None
    largest = int(max(-low, high))
    whole = steps.astype(np.min_scalar_type(-2 * largest - 1) if largest < 2**30 else np.int64, copy=False)
    if values.dtype.kind == "f" and not np.array_equal(whole, values):
        return None
    used, counts = tally_whole(whole, int(high - low) + 1, int(low))
    return (used * step).astype(values.dtype, copy=False), counts


def tally_whole(values: np.ndarray, bins: int, low: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in rising order, and their counts. They lie among `bins` integers from `low` on.

    >>> tally_whole(np.array([4, 2, 4]), 3, 2)
    (array([2, 4]), array([1, 2]))
    """
    if len(values) >= _ROWS_FOR_ARROW and bins <= min(len(values) // _ROWS_PER_BIN, _MOST_BINS):
        return _by_value(pc.mode(values, bins), np.dtype(np.int64))
    if bins > _BINS_PER_ROW * len(values):
        used, counts = ragged.run_lengths(np.sort(values))
        return used.astype(np.int64), counts
    # Unlike those of `bincount`, these bins can be narrow, so that more of them stay in the cache.
    counts = np.zeros(bins, np.min_scalar_type(len(values)))
    np.add.at(counts, values - low if low else values, counts.dtype.type(1))
    used = np.flatnonzero(counts != 0)
    return used + low, counts.take(used).astype(np.int64)


def combined_codes(major: np.ndarray, majors: int, minor: np.ndarray, minors: int) -> np.ndarray:
    """One code for each pair of codes, in the narrowest type that has room for all."""
    codes = np.multiply(major, minors, dtype=np.min_scalar_type(-majors * minors - 1), casting="unsafe")
    return np.asarray(np.add(codes, minor, out=codes, dtype=codes.dtype, casting="unsafe"))


def _by_value(tallied: pa.StructArray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    distinct, counts = (field.to_numpy() for field in tallied.flatten())
    order = np.argsort(distinct)
    return distinct[order].astype(dtype, copy=False), counts[order]


def _tally_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(values) <= _FEW_ROWS or values.dtype.kind == "O":
        return ragged.run_lengths(np.sort(values))
    if all((part[1:] >= part[:-1]).all() for part in (values[:: len(values) // 32], values)):
        return ragged.run_lengths(values)
    if narrow := _tally_narrow_range(values):
        return narrow
    if repeat_often(values):
        return _by_value(pc.value_counts(values + 0.0 if values.dtype.kind == "f" else values), values.dtype)
    return ragged.run_lengths(np.sort(values))


def _probes(length: int) -> np.ndarray:
    places = (_PROBES * length).astype(np.int64)
    return places[ragged.run_starts(places)]


def repeat_often(values: np.ndarray) -> bool:
    """A guess, which only decides the method."""
    probed = values[_probes(len(values))]
    _, counts = ragged.run_lengths(np.sort(probed))
    return bool(np.sum(counts > 1) >= _REPEATS or np.sum(counts == 1) < len(probed) // 4)


def count_floats_per_cell(values: np.ndarray, rows: np.ndarray) -> Counts:
    """The `values` come cell by cell, and infinity stands for none. Short sorts beat one long one."""
    is_row = np.arange(rows.max() + 1) < rows[:, None]
    table = np.full(is_row.shape, np.inf)
    table[is_row] = values
    table.sort(axis=1)
    # Each line ends in infinity, so no run of a value goes on into the next.
    distinct, counts = ragged.run_lengths(table.ravel())
    [known] = (distinct < np.inf).nonzero()
    row_bounds = ragged.bounds_of(np.count_nonzero(table < np.inf, axis=1))
    if len(known) == row_bounds[-1]:
        return Counts(row_bounds, distinct[known] + 0.0, ragged.ones(len(known)))
    counts = counts[known]
    return Counts(ragged.bounds_of(counts).searchsorted(row_bounds), distinct[known] + 0.0, counts)


def count_distinct_text(text: pa.Array, counts: np.ndarray) -> Counts:
    hashes = hash_text(text)
    order = np.argsort(hashes)
    return Counts.single(hashes[order], counts[order], text.take(order))


def ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in rising order, and the position of each row's value among them."""
    if values.dtype.kind == "O" or len(values) <= _FEW_ROWS or not repeat_often(values):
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


def regroup_counts(parts: Sequence[Counts], regrouping: Regrouping) -> Counts:
    """Adds up the counts of source cells, which are the parts' cells end to end."""
    if regrouping.is_total and len(parts) == 2 and _are_plain(*parts):
        return _with_added(*parts)
    if regrouping.is_rising:
        return _end_to_end(parts, regrouping)
    values = exact.concatenate([part.values for part in parts])
    if regrouping.is_total:
        order = np.argsort(values, kind="stable" if len(regrouping.targets) <= _FEW_RUNS else None)
        bounds = np.array([0, len(values)])
    else:
        order, bounds = _order_within_cells(values, parts, regrouping)
    values = values.take(order, mode="clip")
    is_first = ragged.run_starts(values)
    if regrouping.cells > 1:
        is_first[bounds[:-1][bounds[:-1] < len(values)]] = True
    firsts, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    kept = order[firsts]

    def added(name: str) -> np.ndarray | None:
        if (joined := _joined(parts, name)) is None:
            return None
        if len(repeats) > len(firsts):
            return np.add.reduceat(joined[order], firsts)
        # `reduceat` is slow on runs of one, which most are when windows overlap only at their ends.
        sums = joined.take(kept, mode="clip")
        np.add.at(sums, repeats - np.arange(1, len(repeats) + 1), joined[order[repeats]])
        return sums

    labels = [part.labels for part in parts if part.labels is not None]
    counts = added("counts")
    assert counts is not None
    return Counts(
        np.searchsorted(firsts, bounds),
        values[firsts],
        counts,
        pa.concat_arrays(labels).take(kept) if labels else None,
        added("opens"),
        added("closes"),
    )


def _are_plain(held: Counts, added: Counts) -> bool:
    is_exact = held.opens is None and added.opens is None and len(held.bounds) == len(added.bounds) == 2
    return (
        is_exact and held.values.dtype == added.values.dtype and len(held.values) >= max(len(added.values), 1)
    )


def _with_added(held: Counts, added: Counts) -> Counts:
    """What an append comes to: a few counts go into many, with no sort."""
    places = np.searchsorted(held.values, added.values)
    is_new = held.values.take(places, mode="clip") != added.values
    counts = held.counts.copy()
    counts[places[~is_new]] += added.counts[~is_new]
    if not len(new := np.flatnonzero(is_new)):
        return Counts(held.bounds, held.values, counts, held.labels)
    places, labels = places[new], held.labels
    if labels is not None and added.labels is not None:
        order = np.insert(np.arange(len(labels)), places, len(labels) + new)
        labels = pa.concat_arrays([labels, added.labels]).take(order)
    values, counts = (
        np.insert(held.values, places, added.values[new]),
        np.insert(counts, places, added.counts[new]),
    )
    return Counts.single(values, counts, labels)


def _joined(parts: Sequence[Counts], name: str) -> np.ndarray | None:
    arrays = [getattr(part, name) for part in parts]
    if all(array is None for array in arrays):
        return None
    return np.concatenate(
        [np.zeros_like(p.counts) if a is None else a for p, a in zip(parts, arrays, strict=True)]
    )


def _end_to_end(parts: Sequence[Counts], regrouping: Regrouping) -> Counts:
    sizes = np.zeros(regrouping.cells, dtype=np.int64)
    sizes[regrouping.targets] = np.concatenate([ragged.sizes_of(part.bounds) for part in parts])
    bounds = ragged.bounds_of(sizes)
    if len(parts) == 1:
        return replace(parts[0], bounds=bounds)
    values = exact.concatenate([part.values for part in parts])
    labels, counts = (
        [part.labels for part in parts if part.labels is not None],
        np.concatenate([p.counts for p in parts]),
    )
    return Counts(
        bounds,
        values,
        counts,
        pa.concat_arrays(labels) if labels else None,
        _joined(parts, "opens"),
        _joined(parts, "closes"),
    )


def _order_within_cells(
    values: np.ndarray, parts: Sequence[Counts], regrouping: Regrouping
) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.concatenate([ragged.sizes_of(part.bounds) for part in parts])
    order = ragged.ranges(ragged.bounds_of(sizes)[regrouping.sources], sizes[regrouping.sources])
    target_sizes = regrouping.sums(sizes)
    bounds = ragged.bounds_of(target_sizes)
    # A cell with a single source is in order already, and after an append most have just one.
    shared = np.flatnonzero(regrouping.sums(sizes > 0) > 1)
    places = ragged.ranges(bounds[shared], target_sizes[shared])
    entries = order[places]
    if len(entries):
        # One key sorts far quicker than two, and the stable sort finds that it lies in runs.
        distinct, ranks = ranked(values[entries])
        keys = np.repeat(shared * len(distinct), target_sizes[shared]) + ranks
        order[places] = entries[np.argsort(keys, kind="stable")]
    return order, bounds
