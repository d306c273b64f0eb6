"""A sample of a column's distinct values: those with the smallest hashes (Bar-Yossef et al., 2002).

It is the same however the rows were split, and the counts in it are exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dqlab.state import ragged
from dqlab.state.counts import Counts
from dqlab.tables.hashing import hash_numbers

SIZE = 2**16
# Five standard errors of 1 / sqrt(SIZE).
RELATIVE_ERROR = 0.02


@dataclass(frozen=True)
class Sample:
    hashes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, counts: Counts) -> "Sample":
        return _smallest(value_hashes(counts), counts.counts)

    @classmethod
    def merge(cls, samples: Sequence["Sample"]) -> "Sample":
        hashes = np.concatenate([sample.hashes for sample in samples])
        return _smallest(hashes, np.concatenate([sample.counts for sample in samples]))

    @property
    def distinct(self) -> float:
        return (len(self.hashes) - 1) * 2.0**64 / float(self.hashes[-1])


def value_hashes(counts: Counts) -> np.ndarray:
    return hash_numbers(counts.values) if counts.labels is None else counts.values


def _smallest(hashes: np.ndarray, counts: np.ndarray) -> Sample:
    ordered, _ = ragged.run_lengths(np.sort(hashes))
    kept = ordered[:SIZE].copy()
    if len(ordered) == len(hashes) and counts.max(initial=1) == 1:
        return Sample(kept, ragged.ones(len(kept)))
    inside = np.flatnonzero(hashes <= kept[-1])
    inside = inside[np.argsort(hashes[inside])]
    return Sample(kept, np.add.reduceat(counts[inside], np.flatnonzero(ragged.run_starts(hashes[inside]))))
