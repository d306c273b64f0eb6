"""Array helpers that pass over NaN, and are quicker at it than NumPy's."""

from collections.abc import Sequence

import numpy as np

_SHORT, _MANY = 5, 500


def padded(array: np.ndarray, groups: int, fill: float, axis: int = -1) -> np.ndarray:
    """With room for groups that came later."""
    if (lacking := groups - array.shape[axis]) == 0:
        return array
    shape = list(array.shape)
    shape[axis] = lacking
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis)


def stacked(arrays: Sequence[np.ndarray], groups: int, fill: float = np.nan) -> np.ndarray:
    """Oldest first. Groups are only ever added, so the oldest tells if any lacks some."""
    if arrays[0].shape[-1] < groups:
        arrays = [padded(array, groups, fill) for array in arrays]
    # `concatenate` gives up the interpreter's lock for each array, and on threads must then wait for it.
    dtype = np.result_type(*{array.dtype for array in arrays})
    joined = bytearray().join([np.ascontiguousarray(array, dtype).data for array in arrays])
    return np.frombuffer(joined, dtype).reshape(len(arrays), *arrays[0].shape)


def places_of(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `np.nonzero`, which is slow with more than one axis."""
    return np.unravel_index(np.flatnonzero(values.astype(bool, copy=False)), values.shape)


def count_of(flags: np.ndarray, axis: int = -1) -> np.ndarray:
    """Added up in the narrowest type that holds the count, which is several times as quick."""
    narrow = np.min_scalar_type(flags.shape[axis])
    return np.asarray(np.add.reduce(flags.view(np.uint8), axis, narrow), np.int64)


def known_count(values: np.ndarray) -> np.ndarray:
    return len(values) - count_of(np.isnan(values), 0)


def sum_of_products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the last axis, with no array of the products."""
    return np.asarray(np.einsum("...i,...i->...", values, weights))


def at_rank(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """From each series, which is sorted along the first axis, the value at its own rank."""
    places = np.maximum(ranks, 0, dtype=np.intp).ravel() * ranks.size + np.arange(ranks.size)
    return ordered.take(places).reshape(ranks.shape)


def _sorted(values: np.ndarray) -> np.ndarray:
    """Along the first axis, NaN last. For many short series, swapping whole rows beats a sort of each."""
    if not 1 < len(values) <= _SHORT or values[0].size < _MANY:
        return np.sort(values, axis=0)
    rows = list(values)
    for new in range(1, len(rows)):
        for at in range(new, 0, -1):
            rows[at - 1 : at + 1] = np.fmin(rows[at - 1], rows[at]), np.maximum(rows[at - 1], rows[at])
    return np.array(rows)


def median(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Along the first axis. NaN where there is no value.

    >>> median(np.array([[1.0], [np.nan], [2.0], [9.0]]), np.array([1, 1, 1, 3]))
    array([9.])
    """
    if weights is None:
        ordered, count = _sorted(values), known_count(values)
        return (at_rank(ordered, (count - 1) // 2) + at_rank(ordered, count // 2)) / 2
    order = np.argsort(values, axis=0, kind="stable")
    ordered = np.take_along_axis(values, order, 0)
    so_far = np.cumsum(np.where(np.isnan(ordered), 0, weights[order]), 0)
    return at_rank(ordered, (so_far < so_far[-1] / 2).sum(0))


def mean_where(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.where(chosen, values, 0).sum(-1) / count_of(chosen)
