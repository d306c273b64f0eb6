"""A sample of a column's distinct values: those with the smallest hashes (Bar-Yossef et al., 2002).

It is the same however the rows were split, and the counts in it are exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.table.hashing import hash_numbers, hash_order

SIZE = 2**16
# Five standard errors of 1 / sqrt(SIZE).
RELATIVE_ERROR = 0.02


@dataclass(frozen=True)
class KmvSketch:
    """Every value whose hash is at most the largest here, in any order: at least SIZE, or else all."""

    hashes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, counts: Counts) -> "KmvSketch":
        hashes = value_hashes(counts)
        for cut in _widening_cuts([hashes]):
            if len(inside := np.flatnonzero(hashes <= cut)) >= SIZE:
                break
        return cls(hashes.take(inside, mode="clip"), _counts_at(counts.counts, inside))

    @classmethod
    def merge(cls, samples: Sequence["KmvSketch"]) -> "KmvSketch":
        for cut in _widening_cuts([sample.hashes for sample in samples]):
            inside = [(sample, np.flatnonzero(sample.hashes <= cut)) for sample in samples]
            hashes = np.concatenate([sample.hashes[rows] for sample, rows in inside])
            hashes = hashes[order := hash_order(hashes)]
            if len(starts := np.flatnonzero(ragged.run_starts(hashes))) >= SIZE:
                break
        counts = np.concatenate([sample.counts[rows] for sample, rows in inside])[order]
        return cls(hashes[starts[:SIZE]], np.add.reduceat(counts, starts)[:SIZE])

    @property
    def distinct(self) -> float:
        return (len(self.hashes) - 1) * 2.0**64 / float(self.hashes.max())


def value_hashes(counts: Counts) -> np.ndarray:
    return hash_numbers(counts.values) if counts.labels is None else counts.values


def _counts_at(counts: np.ndarray, entries: np.ndarray) -> np.ndarray:
    is_ones = ragged.is_ones(counts) or counts.max(initial=1) == 1
    return ragged.ones(len(entries)) if is_ones else counts[entries]


def _widening_cuts(parts: Sequence[np.ndarray]) -> Iterator[np.uint64]:
    """Limits on the hashes: they let in about as many as a sample takes, then more, and at last all."""
    share = 1.03 * SIZE / max(sum(map(len, parts)), 1)
    largest = max(hashes.max(initial=0) for hashes in parts)
    while share < 1:
        yield np.uint64(share * int(largest))
        share *= 2
    yield largest
