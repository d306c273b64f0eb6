"""Metrics that count rows and distinct values."""

import numpy as np

from dqlab.metrics.definition import MetricInput, MetricValues, Weighing, built_in, counts_of, table_of
from dqlab.metrics.measurement import Measurement
from dqlab.summaries import kmv, ragged
from dqlab.summaries.typed import SPREAD, TypedSummary
from dqlab.table import kinds

_SIGNED = frozenset({kinds.NUMBER, kinds.DURATION})


@built_in(scanner=None, weighing=Weighing.PRESENCE)
def kind(subject: MetricInput) -> Measurement:
    return Measurement(subject.schema.kinds[subject.columns[0]])


@built_in(arities=(0, 1), reads_values=False, weighing=Weighing.TOTAL)
def rows(subject: MetricInput) -> MetricValues:
    return MetricValues(subject.summary.rows)


@built_in(reads_values=False, weighing=Weighing.TOTAL)
def missing_count(subject: MetricInput) -> MetricValues:
    return MetricValues(subject.summary.rows - subject.summary.present)


@built_in(reads_values=False)
def missing_rate(subject: MetricInput) -> MetricValues:
    count = subject.summary.rows
    return MetricValues((count - subject.summary.present) / count, count > 0, reason="There are no rows.")


@built_in(weighing=Weighing.PRESENCE)
def distinct(subject: MetricInput) -> MetricValues:
    return _between(subject, [lane.distinct for lane in subject.summary.lanes.values()])


@built_in(weighing=Weighing.PRESENCE)
def unique(subject: MetricInput) -> MetricValues:
    return _between(subject, [_unique(lane) for lane in subject.summary.lanes.values()])


def _between(subject: MetricInput, bounds: list[tuple[np.ndarray, np.ndarray]]) -> MetricValues:
    if len(bounds) == 1 and bounds[0][0] is bounds[0][1]:
        return MetricValues(bounds[0][0])
    nothing = np.zeros_like(subject.summary.rows)
    fewest, most = (sum((pair[side] for pair in bounds), start=nothing) for side in (0, 1))
    middle = (fewest + most) // 2
    return MetricValues(middle, errors=most - middle)


def _unique(lane: TypedSummary) -> tuple[np.ndarray, np.ndarray]:
    counts = counts_of(lane)
    if counts.opens is None:
        once = ragged.sums((counts.counts == 1).astype(np.int64), counts.bounds)
        return once, once
    fewest, most = lane.distinct
    if lane.sample and not fewest[0] == most[0] == lane.count[0]:
        estimate = np.rint((fewest + most) / 2 * np.mean(lane.sample.counts == 1)).astype(np.int64)
        margin = (most * kmv.RELATIVE_ERROR).astype(np.int64)
        return estimate - margin, estimate + margin
    repeated = ragged.sums((counts.counts > 1).astype(np.int64), counts.bounds)
    certain = ragged.sums((counts.counts + counts.uncounted == 1).astype(np.int64), counts.bounds)
    return np.maximum(certain, 2 * fewest - lane.count), most - repeated


@built_in(kinds=_SIGNED, reads_values=False, withheld_with=SPREAD, weighing=Weighing.TOTAL)
def zeros(subject: MetricInput) -> MetricValues:
    return MetricValues(subject.summary.ordered.tally.zeros)


@built_in(kinds=_SIGNED, reads_values=False, withheld_with=SPREAD, weighing=Weighing.TOTAL)
def negatives(subject: MetricInput) -> MetricValues:
    return MetricValues(subject.summary.ordered.tally.negatives)


@built_in(kinds=frozenset({kinds.NUMBER, kinds.MIXED}), reads_values=False, weighing=Weighing.TOTAL)
def infinite(subject: MetricInput) -> MetricValues:
    lane = subject.summary.lanes.get(kinds.INFINITE)
    return MetricValues(lane.count if lane else np.zeros_like(subject.summary.rows))


@built_in(reads_values=False, weighing=Weighing.TOTAL)
def types(subject: MetricInput) -> Measurement:
    found: dict[str, int] = {}
    for family, lane in subject.summary.lanes.items():
        name = "timestamp with zone" if family == kinds.INSTANT else kinds.kind_of_family(family)
        found[name] = found.get(name, 0) + int(lane.count[0])
    ranked = sorted((name for name in found if found[name]), key=lambda name: -found[name])
    return table_of({"type": ranked, "count": np.array([found[name] for name in ranked], dtype=np.int64)})
