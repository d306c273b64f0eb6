"""Adding up value counts."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dqlab.summaries import counting, ragged
from dqlab.summaries.counts import Counts
from dqlab.summaries.ragged import Regrouping
from dqlab.table import exact


def regroup_counts(parts: Sequence[Counts], regrouping: Regrouping) -> Counts:
    """Adds up the counts of source cells, which are the parts' cells end to end."""
    if regrouping.is_total and len(parts) == 2 and _are_plain(*parts):
        return _with_added(*parts)
    values = exact.concatenate([part.values for part in parts])
    if regrouping.is_identity:
        return _end_to_end(parts, values)
    if regrouping.is_total:
        order = np.argsort(values, kind="stable")
        bounds = np.array([0, len(values)])
    else:
        order, bounds = _order_within_cells(values, parts, regrouping)
    values = values[order]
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
        sums = joined[kept]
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


def _end_to_end(parts: Sequence[Counts], values: np.ndarray) -> Counts:
    bounds = ragged.bounds_of(np.concatenate([ragged.sizes_of(part.bounds) for part in parts]))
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
        distinct, ranks = counting.ranked(values[entries])
        keys = np.repeat(shared * len(distinct), target_sizes[shared]) + ranks
        order[places] = entries[np.argsort(keys, kind="stable")]
    return order, bounds
