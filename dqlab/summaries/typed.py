"""The summary of one family of values in a column: exact counts, and sketches once those grow too many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dqlab.summaries import ragged
from dqlab.summaries.counting import regroup_counts
from dqlab.summaries.counts import Counts, Resolution, thin
from dqlab.summaries.kmv import RELATIVE_ERROR, KmvSketch
from dqlab.summaries.moments import Moments
from dqlab.summaries.ragged import Regrouping
from dqlab.table import kinds

# What a shared state withholds of a cell: its extremes; its higher moments too; or its sum and mean as well.
EXTREMES, SPREAD, MOMENTS = 1, 2, 3


@dataclass(frozen=True)
class ExactTotals:
    """What exact counts would tell, kept because they are gone. Distinct values are known within bounds."""

    count: np.ndarray
    fewest_distinct: np.ndarray
    most_distinct: np.ndarray
    tally: Moments | None
    withheld: np.ndarray | None = None


@dataclass(frozen=True)
class TypedSummary:
    """While the counts are exact, everything is read from them and there is no digest."""

    family: str
    counts: Counts | None
    digest: ExactTotals | None = None
    sample: KmvSketch | None = None

    @classmethod
    def empty(cls, family: str, cells: int) -> "TypedSummary":
        nothing = np.zeros(0, dtype=np.int64)
        labels = pa.array([], pa.large_string()) if family in kinds.TEXTUAL else None
        return cls(family, Counts(np.zeros(cells + 1, dtype=np.int64), nothing, nothing, labels))

    @cached_property
    def count(self) -> np.ndarray:
        return self.digest.count if self.digest else ragged.sizes_of(self._exact.row_bounds)

    @cached_property
    def tally(self) -> Moments | None:
        if self.digest:
            return self.digest.tally
        if self.family in kinds.TEXTUAL or self.family == kinds.INFINITE:
            return None
        return Moments.of(self._exact, summed=self.family not in (kinds.TIMESTAMP, kinds.INSTANT))

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and the most distinct values that each cell can have."""
        if self.digest:
            return self.digest.fewest_distinct, self.digest.most_distinct
        sizes = ragged.sizes_of(self._exact.bounds)
        return sizes, sizes

    @property
    def withheld(self) -> np.ndarray:
        """For each cell: 0, EXTREMES, SPREAD or MOMENTS."""
        levels = self.digest.withheld if self.digest else None
        return np.zeros(len(self.count), np.int64) if levels is None else levels

    @property
    def is_whole(self) -> bool:
        """Whether the counts have every value."""
        return self.counts is not None and not self.counts.dropped.any()

    @property
    def _exact(self) -> Counts:
        assert self.counts is not None
        return self.counts

    def digested(self) -> ExactTotals:
        return self.digest or ExactTotals(self.count, *self.distinct, self.tally)

    def without_values(self) -> "TypedSummary":
        return TypedSummary(self.family, None, self.digested())

    def repeated(self, times: np.ndarray) -> "TypedSummary":
        counts, digest = self.counts, self.digested()
        if counts is not None:
            per_entry = ragged.spread(times, counts.bounds)
            held = {name: getattr(counts, name) for name in ("counts", "opens", "closes")}
            counts = replace(counts, **{name: n * per_entry for name, n in held.items() if n is not None})
        tally = digest.tally and digest.tally.repeated(times)
        return TypedSummary(self.family, counts, replace(digest, count=digest.count * times, tally=tally))

    def thinned(self, resolution: Resolution) -> "TypedSummary":
        if self.counts is None or len(self.counts.values) <= resolution.points:
            return self
        crowded = resolution.crowded(self.counts)
        if not crowded.any():
            return self
        kept = self.sample or (
            KmvSketch.of(self.counts) if resolution.whole_column and self.is_whole else None
        )
        return TypedSummary(self.family, thin(self.counts, resolution, crowded), self.digested(), kept)


def regroup_lanes(lanes: Sequence[TypedSummary], regrouping: Regrouping) -> TypedSummary:
    family = lanes[0].family
    held = [lane.counts for lane in lanes if lane.counts is not None]
    counts = regroup_counts(held, regrouping) if len(held) == len(lanes) else None
    if not any(lane.digest for lane in lanes):
        return TypedSummary(family, counts)

    digests = [lane.digested() for lane in lanes]
    tallies = [digest.tally for digest in digests if digest.tally]
    digest = ExactTotals(
        regrouping.sums(np.concatenate([digest.count for digest in digests])),
        regrouping.reduce(np.maximum, np.concatenate([digest.fewest_distinct for digest in digests])),
        regrouping.sums(np.concatenate([digest.most_distinct for digest in digests])),
        Moments.regroup(tallies, regrouping) if tallies else None,
    )
    if any(own.withheld is not None for own in digests):
        levels = np.concatenate([lane.withheld for lane in lanes])
        digest = replace(digest, withheld=regrouping.reduce(np.maximum, levels))
    if counts is None:
        return TypedSummary(family, None, digest)
    if any(lane.sample for lane in lanes) and all(lane.sample or lane.is_whole for lane in lanes):
        merged = KmvSketch.merge([lane.sample or KmvSketch.of(lane._exact) for lane in lanes])
        return TypedSummary(family, counts, _narrowed_by_sample(digest, merged), merged)
    sizes = ragged.sizes_of(counts.bounds)
    fewest, most = np.maximum(digest.fewest_distinct, sizes), sizes + counts.dropped
    digest = replace(digest, fewest_distinct=fewest, most_distinct=np.minimum(digest.most_distinct, most))
    return TypedSummary(family, counts, digest)


def _narrowed_by_sample(digest: ExactTotals, merged: KmvSketch) -> ExactTotals:
    estimate = np.clip(round(merged.distinct), digest.fewest_distinct, digest.count)
    margin = (estimate * RELATIVE_ERROR).astype(np.int64)
    # The bounds are centred on the estimate, which is what a reader takes from them.
    return replace(digest, fewest_distinct=estimate - margin, most_distinct=estimate + margin)
