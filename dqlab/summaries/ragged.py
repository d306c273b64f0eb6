"""Ragged arrays: cell `i` owns the entries from `bounds[i]` up to `bounds[i + 1]`.

A summary describes many cells at once: one for a whole column, or one per window and group.
"""

import numpy as np


def bounds_of(sizes: np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=bounds[1:])
    return bounds


def sizes_of(bounds: np.ndarray) -> np.ndarray:
    return bounds[1:] - bounds[:-1]


def reduce(operation: np.ufunc, entries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """One result for each cell; 0 for an empty cell."""
    if len(bounds) == 2 and len(entries):
        return operation.reduce(entries, keepdims=True)
    filled = bounds[1:] > bounds[:-1]
    reduced = operation.reduceat(entries, bounds[:-1][filled])
    result = np.zeros(len(filled), dtype=reduced.dtype)
    result[filled] = reduced
    return result


def sums(entries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.add.reduce(entries, keepdims=True) if len(bounds) == 2 else reduce(np.add, entries, bounds)


def spread(per_cell: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each cell's value for each of its entries, or something that broadcasts to that."""
    return per_cell if len(per_cell) == 1 else np.repeat(per_cell, sizes_of(bounds))


def owners(bounds: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(bounds) - 1), sizes_of(bounds))


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Runs of consecutive integers, end to end.

    >>> ranges(np.array([10, 5]), np.array([2, 3]))
    array([10, 11,  5,  6,  7])
    """
    bounds = bounds_of(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """Marks the entries that differ from the one before."""
    starts = np.empty(len(ordered), dtype=bool)
    starts[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def run_lengths(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a sorted array, and how often each occurs."""
    is_start = run_starts(ordered)
    if is_start.all():
        return ordered, ones(len(ordered))
    [starts] = is_start.nonzero()
    return ordered[starts], sizes_of(np.concatenate((starts, [len(ordered)])))


def ones(length: int) -> np.ndarray:
    """Ones that take no memory."""
    return np.broadcast_to(np.int64(1), length)


def is_ones(counts: np.ndarray) -> bool:
    """Whether they came from `ones`."""
    return counts.strides == (0,) and (not len(counts) or bool(counts[0] == 1))


class Regrouping:
    """Sends each source cell to one of `cells` target cells, or nowhere if its target is -1."""

    def __init__(self, targets: np.ndarray, cells: int) -> None:
        used = np.flatnonzero(targets >= 0)
        self.targets, self.cells = targets, cells
        self.sources = used[np.argsort(targets[used], kind="stable")]
        self.bounds = bounds_of(np.bincount(targets[used], minlength=cells))
        # No source is dropped, moved past another, or merged with one.
        self.is_rising = len(used) == len(targets) and bool((targets[1:] > targets[:-1]).all())
        self.is_total = cells == 1 and len(used) == len(targets)

    def only(self, wanted: np.ndarray) -> "Regrouping":
        return self if wanted.all() else Regrouping(np.where(wanted, self.targets, -1), self.cells)

    def reduce(self, operation: np.ufunc, per_source: np.ndarray) -> np.ndarray:
        return reduce(operation, per_source[self.sources], self.bounds)

    def sums(self, per_source: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, per_source)
