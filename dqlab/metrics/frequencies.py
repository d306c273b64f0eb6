"""Metrics of how often values occur: the most frequent, and entropy."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dqlab.metrics.definition import (
    NO_VALUES,
    MetricInput,
    MetricValues,
    Weighing,
    built_in,
    checked_size,
    counts_of,
    table_of,
)
from dqlab.metrics.measurement import APPROXIMATE, Measurement, not_evaluated
from dqlab.summaries import kmv, ragged
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.summaries.typed import TypedSummary
from dqlab.table import exact, kinds
from dqlab.table.convert import from_objects
from dqlab.table.hashing import hash_text


class Frequent(NamedTuple):
    """The value occurs `rows` times, and at most `error` more."""

    value: Any
    rows: int
    error: int


def most_frequent(summary: ColumnSummary, k: int, zone: str | None) -> list[Frequent]:
    """Of values that tie, the smaller comes first."""
    found: list[Frequent] = []
    for family, lane in summary.lanes.items():
        counts = counts_of(lane)
        entries = _top_entries(counts, k)
        values = counts.values[entries] if counts.labels is None else counts.labels.take(entries).to_pylist()
        extra = [0] * len(entries) if counts.opens is None else counts.uncounted[entries].tolist()
        decoded = (kinds.decode(family, value, zone) for value in values)
        found += map(Frequent, decoded, counts.counts[entries].tolist(), extra)
    return sorted(found, key=lambda frequent: -frequent.rows)[:k]


def _top_entries(counts: Counts, k: int) -> np.ndarray:
    times = counts.counts
    if not len(times):
        return np.zeros(0, dtype=np.int64)
    least = times.max() if k == 1 else np.partition(times, -min(k, len(times)))[-min(k, len(times))]
    entries = np.flatnonzero(times >= least)
    if counts.labels is not None and len(entries) > 1:
        above, tied = entries[times[entries] > least], entries[times[entries] == least]
        entries = np.append(above, tied[pc.bottom_k_unstable(counts.labels.take(tied), k).to_numpy()])
        entries = entries[pc.sort_indices(counts.labels.take(entries)).to_numpy()]
    return entries[np.argsort(-times[entries], kind="stable")[:k]]


def most_unlisted(summary: ColumnSummary) -> int:
    """How often a value can occur beyond what the counts show."""
    thinned = [counts for lane in summary.lanes.values() if (counts := counts_of(lane)).opens is not None]
    return max((int(max(c.gaps.max(initial=0), c.uncounted.max(initial=0))) for c in thinned), default=0)


def frequent_table(summary: ColumnSummary, k: int, zone: str | None, name: str) -> Measurement:
    found = most_frequent(summary, k, zone)
    values = pd.Series([entry.value for entry in found], dtype=object if len(summary.lanes) > 1 else None)
    counts, errors = (np.array([entry[at] for entry in found], dtype=np.int64) for at in (1, 2))
    table = table_of({name: values, "count": counts, "error": errors})
    # A value that the sketch dropped may belong in the list.
    unlisted = most_unlisted(summary)
    return Measurement(table.value, unlisted, APPROXIMATE) if unlisted else table


@built_in(weighing=Weighing.TOTAL, parsers={"k": checked_size})
def top_values(subject: MetricInput, k: int = 10) -> Measurement:
    return frequent_table(subject.summary, k, subject.zone, "value")


@built_in()
def mode(subject: MetricInput) -> Measurement:
    unlisted = most_unlisted(subject.summary)
    found = most_frequent(subject.summary, 2 if unlisted else 1, subject.zone)
    if not found:
        return not_evaluated(NO_VALUES)
    if unlisted and found[0].rows <= found[-1].rows + unlisted:
        return Measurement(found[0].value, math.nan, APPROXIMATE)
    return Measurement(found[0].value)


@built_in()
def mode_rate(subject: MetricInput) -> MetricValues:
    """The share of the values that are present which equal the commonest."""
    present = subject.summary.present
    fewest = most = present * 0
    for counts in map(counts_of, subject.summary.lanes.values()):
        if len(counts.values):
            filled = ragged.sizes_of(counts.bounds) > 0
            possible = np.maximum(counts.counts + counts.uncounted, counts.gaps)
            fewest = np.maximum(fewest, filled * ragged.reduce(np.maximum, counts.counts, counts.bounds))
            most = np.maximum(most, filled * ragged.reduce(np.maximum, possible, counts.bounds))
    return MetricValues((fewest + most) / 2 / present, present > 0, (most - fewest) / 2 / present)


@built_in(example={"value": "a"})
def share(subject: MetricInput, value: object) -> MetricValues:
    """The share of the values that are present which equal `value`."""
    present = subject.summary.present
    fewest = unsure = present * 0
    for part in from_objects([value], boxed=True).parts:
        counts = counts_of(subject.summary.lane(part.family))
        wanted = hash_text(part.text()) if part.family in kinds.TEXTUAL else part.numbers()
        is_it = (
            np.equal(*exact.same_dtype([counts.values, wanted])) if len(counts.values) else counts.counts > 0
        )
        fewest = ragged.sums(counts.counts * is_it, counts.bounds)
        unlisted = ragged.reduce(np.maximum, counts.gaps, counts.bounds) if len(counts.values) else 0
        unsure = np.where(fewest > 0, ragged.sums(counts.uncounted * is_it, counts.bounds), unlisted)
    return MetricValues((fewest + unsure / 2) / present, present > 0, unsure / 2 / present)


@built_in()
def entropy(subject: MetricInput) -> MetricValues:
    """In nats: log(n) less the mean over rows of the log of their value's count."""
    count = subject.summary.present
    bounds = [_sum_of_log_counts(lane) for lane in subject.summary.lanes.values()]
    least, most = (sum((pair[side] for pair in bounds), start=count * 0.0) / count for side in (0, 1))
    values = np.log(count) - (least + most) / 2
    return MetricValues(np.where(values < 1e-13, 0.0, values), count > 0, (most - least) / 2)


def _times_log(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(np.maximum(counts, 1))


def _sum_of_log_counts(lane: TypedSummary) -> tuple[np.ndarray, np.ndarray]:
    counts = counts_of(lane)
    least = ragged.sums(_times_log(counts.counts), counts.bounds)
    if counts.opens is None:
        return least, least
    repeats = lane.count - lane.distinct[0]
    widest = np.minimum(ragged.reduce(np.maximum, counts.gaps, counts.bounds), repeats + 1)
    possible = counts.counts + np.minimum(counts.uncounted, ragged.spread(repeats, counts.bounds))
    most = ragged.sums(_times_log(possible), counts.bounds) + counts.dropped * np.log(np.maximum(widest, 1))
    if lane.sample is None:
        return least, most
    estimate, margin = _estimated_from_sample(lane, counts, possible, int(widest[0]))
    return np.clip(estimate - margin, least, most), np.clip(estimate + margin, least, most)


def _estimated_from_sample(
    lane: TypedSummary, counts: Counts, possible: np.ndarray, widest: int
) -> tuple[float, float]:
    """Frequent values from the counts, the rest scaled up from the sample (Horvitz and Thompson, 1952)."""
    assert lane.sample is not None
    # A value seen once since the last compaction could hide a whole gap's rows, but is left to the sample.
    frequent = (possible > widest) & (counts.counts > 1)
    widest = max(widest, int(possible[~frequent].max(initial=0)))
    low, high = _times_log(counts.counts[frequent]).sum(), _times_log(possible[frequent]).sum()
    terms = _times_log(lane.sample.counts[~np.isin(lane.sample.hashes, kmv.value_hashes(counts)[frequent])])
    scale = lane.sample.distinct / len(lane.sample.hashes)
    # Five standard errors, and room for five values that are just too rare to be listed and were not drawn.
    margin = 5 * scale * (math.sqrt((terms**2).sum()) + widest * math.log(max(widest, 1)))
    return (low + high) / 2 + scale * terms.sum(), margin + (high - low) / 2
