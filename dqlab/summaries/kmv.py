"""A sample of a column's distinct values: those with the smallest hashes (Bar-Yossef et al., 2002).

It is the same however the rows were split, and the counts in it are exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.table.hashing import hash_numbers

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
        inside = next(rows for rows in _widening(hashes) if len(rows) >= min(SIZE, len(hashes)))
        return cls(
            hashes[inside],
            ragged.ones(len(inside)) if counts.counts.max(initial=1) == 1 else counts.counts[inside],
        )

    @classmethod
    def merge(cls, samples: Sequence["KmvSketch"]) -> "KmvSketch":
        hashes = np.concatenate([sample.hashes for sample in samples])
        for inside in _widening(hashes):
            ordered = inside[np.argsort(hashes[inside], kind="stable")]
            starts = np.flatnonzero(ragged.run_starts(hashes[ordered]))
            if len(starts) >= SIZE:
                break
        counts = np.concatenate([sample.counts for sample in samples])[ordered]
        return cls(hashes[ordered[starts[:SIZE]]], np.add.reduceat(counts, starts)[:SIZE])

    @property
    def distinct(self) -> float:
        return (len(self.hashes) - 1) * 2.0**64 / float(self.hashes.max())


def value_hashes(counts: Counts) -> np.ndarray:
    return hash_numbers(counts.values) if counts.labels is None else counts.values


def _widening(hashes: np.ndarray) -> Iterator[np.ndarray]:
    """Where the smallest hashes are: first about as many as a sample takes, then more, and at last all."""
    share, largest = 1.03 * SIZE / max(len(hashes), 1), int(hashes.max(initial=0))
    while share < 1:
        yield np.flatnonzero(hashes <= np.uint64(share * largest))
        share *= 2
    yield np.arange(len(hashes))
