"""Cutting a frame into blocks of rows, so that a new version of it shares most blocks with the old."""

import itertools

import numpy as np

from dqlab.table.hashing import hash_values
from dqlab.table.table import Table

_BLOCKS, _FEWEST_ROWS, _MOST_ROWS = 16, 2**14, 2**18
_ANCHOR_ROWS = 8
_MOST_RANGES = 100


def block_size(rows: int) -> int:
    return min(max(-(-rows // _BLOCKS), _FEWEST_ROWS), _MOST_ROWS)


def even_cuts(start: int, stop: int, size: int) -> list[int]:
    pieces = max(round((stop - start) / size), 1)
    return [start + (stop - start) * piece // pieces for piece in range(pieces)]


def cuts_like(table: Table, old: Table, old_cuts: list[int]) -> list[int]:
    """Block starts in `table` at the rows that started blocks in `old`. A miss only costs a rescan."""
    size = block_size(table.length)
    starts = [0]
    for cut in _moved_cuts(table, old, old_cuts[1:]):
        if starts[-1] + size // 4 <= cut <= table.length - size // 4:
            starts.append(cut)
    spans = itertools.pairwise([*starts, table.length])
    return [cut for start, stop in spans for cut in even_cuts(start, stop, size)]


def _moved_cuts(table: Table, old: Table, cuts: list[int]) -> list[int]:
    shared = set(table.keys).intersection(old.keys)
    if not cuts or not shared:
        return [old.length]
    rows = (np.array(cuts)[:, None] + np.arange(_ANCHOR_ROWS)).ravel()
    anchors = {key: hash_values(old.column(key).take(rows)) for key in old.keys if key in shared}
    key = max(anchors, key=lambda key: len(np.unique(anchors[key])))
    hashes = hash_values(table.column(key))
    moved, shift = [], 0
    for cut, anchor in zip(cuts, anchors[key].reshape(-1, _ANCHOR_ROWS), strict=True):
        found = np.flatnonzero(hashes[: -_ANCHOR_ROWS + 1] == anchor[0])
        for offset in range(1, _ANCHOR_ROWS):
            found = found[hashes[found + offset] == anchor[offset]]
        if len(found):
            shift = int(found[np.argmin(np.abs(found - cut - shift))]) - cut
        moved.append(cut + shift)
    return [*moved, old.length + shift]


def row_ranges(rows: int) -> np.ndarray:
    """The starts of the windows of a frame with no time column: a round number of rows each."""
    return np.arange(0, rows, range_size(rows))


def range_size(rows: int) -> int:
    sizes = (step * 10**power for power in itertools.count() for step in (1, 2, 5))
    return next(size for size in sizes if size * _MOST_RANGES >= rows)
