"""Counts that add up over batches and partitions, and the histograms of a job's own running."""

import math
from collections import Counter
from typing import Any

from dqlab.pipelines.records import HistogramRecord

# Counts by step, topic and key. All is in one Counter, so that merging is adding.
Tally = Counter[tuple[str, str, str | int]]
ROWS, COUNTS, REASONS, SECONDS = "rows", "counts", "reasons", "time"
MEASURES = ("seconds", "batch_rows", "batch_bytes", "partition_bytes", "memory_bytes", "errors")
# By column of the source: its cells that are not missing, those that do not fit, and of these the codes.
CELLS, STRAYS, CODES = OF_CELLS = "cells", "strays", "codes"
_ZERO = -100


def observe(tally: Tally, step: str, measure: str, value: float) -> None:
    """The bins are the powers of two, so those of any two jobs line up."""
    tally[step, measure, max(math.frexp(value)[1], _ZERO + 1) if value > 0 else _ZERO] += 1


def topic(tally: Tally, step: str, name: str) -> Counter[Any]:
    return Counter({key: count for (owner, own, key), count in tally.items() if (owner, own) == (step, name)})


def histograms(tally: Tally, step: str) -> list[HistogramRecord]:
    found: list[HistogramRecord] = []
    for measure in MEASURES:
        if counts := topic(tally, step, measure):
            zeros = counts.pop(_ZERO, 0)
            powers = range(min(counts, default=1), max(counts, default=0) + 1)
            edges = [2.0 ** (power - 1) for power in range(powers.start, max(powers.stop, powers.start) + 1)]
            heights = [counts[power] for power in powers]
            if zeros:
                edges, heights = [0.0, *edges], [zeros, *heights]
            found.append({"step": step, "measure": measure, "edges": edges, "counts": heights})
    return found


def to_plain(tally: Tally) -> list[tuple[str, str, str | int, int]]:
    return [(*key, count) for key, count in tally.items() if count]


def from_plain(held: list[tuple[str, str, str | int, int]]) -> Tally:
    return Counter({(step, name, key): count for step, name, key, count in held})
