"""Quantiles and histograms of the finite values."""

import math
from itertools import pairwise

import numpy as np

from dqlab.common import arguments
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
from dqlab.metrics.measurement import Measurement, not_evaluated
from dqlab.summaries import ragged
from dqlab.summaries.counts import Counts
from dqlab.summaries.typed import TypedSummary
from dqlab.table import exact, kinds

_CONTINUOUS = kinds.ORDERED - {kinds.BOOLEAN}
_SECOND = 10**9
# The bulk of a column reaches this many times the span of its middle 80% past that middle.
_BULK_SPANS, _TAIL = 3, 0.1
# Values beyond the bulk are set apart only if they would squeeze it into a third of the range or less.
_FAR_BULKS = 2


@built_in(kinds=_CONTINUOUS, parsers={"q": arguments.share}, example={"q": 0.3})
def quantile(subject: MetricInput, q: float) -> MetricValues:
    return lane_quantile(subject.summary.ordered, q)


@built_in(kinds=_CONTINUOUS)
def median(subject: MetricInput) -> MetricValues:
    return lane_quantile(subject.summary.ordered, 0.5)


def lane_quantile(lane: TypedSummary, q: float) -> MetricValues:
    """Between two ranks it interpolates linearly, as pandas does."""
    counts, known = counts_of(lane), lane.count > 0
    if not len(counts.values):
        return MetricValues(lane.count, known)
    position = q * np.maximum(lane.count - 1, 0)
    first = position.astype(np.int64)
    share = position - first
    ranks = np.minimum(counts.row_bounds[:-1] + first, counts.row_bounds[-1] - 1)
    below = counts.order_statistics(ranks)
    above = counts.order_statistics(ranks + (share > 0)) if share.any() else below
    is_whole = lane.family in kinds.TEMPORAL or (
        counts.values.dtype.kind != "f" and np.abs(below[0].astype(np.float64)).max() > exact.LARGEST_SAFE
    )

    def between(side: int) -> np.ndarray:
        distance = exact.rise(above[side], below[side]) * share
        return exact.moved(below[side], distance) if is_whole else below[side].astype(np.float64) + distance

    guess = between(0)
    if counts.opens is None:
        return MetricValues(guess, known, family=lane.family)
    lowest, guess, highest = exact.same_dtype([between(1), guess, between(2)])
    return MetricValues(
        guess, known, np.maximum(exact.rise(guess, lowest), exact.rise(highest, guess)), lane.family
    )


@built_in(
    kinds=frozenset({kinds.NUMBER}),
    parsers={"low": arguments.optional_number, "high": arguments.optional_number},
    example={"low": 0, "high": 3},
)
def outlier_rate(subject: MetricInput, low: float | None = None, high: float | None = None) -> MetricValues:
    """The share of the finite values that are below `low` or above `high`."""
    lane = subject.summary.ordered
    if low is None and high is None:
        return MetricValues(lane.count, lane.count < 0, reason="outlier_rate needs low=, high= or both.")
    fewest, most = rows_outside(lane, low, high)
    return MetricValues((fewest + most) / 2 / lane.count, lane.count > 0, (most - fewest) / 2 / lane.count)


def rows_outside(lane: TypedSummary, low: float | None, high: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The fewest and the most rows of each cell that can lie outside these bounds."""
    counts = counts_of(lane)
    first, fewest, most = counts.bounds[:-1], lane.count * 0, lane.count * 0
    at_most, below = np.append(0, counts.at_most), np.append(counts.below, counts.row_bounds[-1])
    if low is not None:
        following = first + ragged.sums((counts.values < low).astype(np.int64), counts.bounds)
        fewest, most = at_most[following] - counts.row_bounds[:-1], below[following] - counts.row_bounds[:-1]
    if high is not None:
        following = first + ragged.sums((counts.values <= high).astype(np.int64), counts.bounds)
        fewest = fewest + counts.row_bounds[1:] - below[following]
        most = most + counts.row_bounds[1:] - at_most[following]
    return np.minimum(fewest, lane.count), np.minimum(most, lane.count)


@built_in(
    kinds=_CONTINUOUS,
    weighing=Weighing.TOTAL,
    parsers={"bins": checked_size, "outliers_apart": arguments.flag},
)
def histogram(subject: MetricInput, bins: int = 20, outliers_apart: bool = False) -> Measurement:
    """Bins of equal width, from `left` up to but not including `right`. The last includes the maximum.

    With `outliers_apart`, the bins cover the bulk, and the far values at either end are one more bin, which
    is `outlying`. A bin then includes `right` unless the next one starts there.
    """
    lane = subject.summary.ordered
    counts = counts_of(lane)
    if not len(values := counts.values):
        return not_evaluated(NO_VALUES)
    first, stop = _bulk(counts) if outliers_apart else (0, len(values))
    edges = _edges(values[first:stop], bins, _SECOND if lane.family in kinds.TEMPORAL else 1)
    spans, cuts = list(pairwise(edges)), edges
    if first:
        spans, cuts = [(values[0], values[first - 1]), *spans], _joined(values[:1], cuts)
    if is_high := stop < len(values):
        held, last = exact.same_dtype([values, edges[-1:]])
        stop = max(stop, int(np.searchsorted(held, last[0])))  # A whole bin may reach past the bulk.
        spans.append((values[stop], values[-1]))
        cuts = _joined(cuts[:-1], values[[stop, -1]])
    fewest, most = counts.rows_below(cuts)
    fewest[-1] = most[-1] = lane.count[0]
    least_inside, most_inside = np.maximum(fewest[1:] - most[:-1], 0), most[1:] - fewest[:-1]
    inside = np.diff((fewest + most) // 2)
    left, right = ([kinds.decode(lane.family, span[end], subject.zone) for span in spans] for end in (0, 1))
    error = np.maximum(inside - least_inside, most_inside - inside)
    table: dict[str, object] = {"left": left, "right": right, "count": inside, "error": error}
    if outliers_apart:
        table["outlying"] = [True] * (first > 0) + [False] * (len(edges) - 1) + [True] * is_high
    return table_of(table)


def _joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate(exact.same_dtype(list(parts)))


def _bulk(counts: Counts) -> tuple[int, int]:
    """The places of the first distinct value that is not far from the rest, and of the one past the last."""
    # Scaled, so that no span overflows; or as distances, since floats cannot tell large whole numbers apart.
    values, middle = counts.values, counts.values[[len(counts.values) // 2]]
    values = values / 16 if values.dtype.kind == "f" else exact.difference(values, middle)
    size, last_rank = len(values), counts.at_most[-1] - 1
    ranks = [math.ceil(_TAIL * last_rank), math.floor((1 - _TAIL) * last_rank)]
    low, high = counts.entries_at(np.array(ranks))
    if low == high:  # Nearly all rows hold one value, so the middle is that of the distinct values.
        low, high = min(low, math.ceil(_TAIL * (size - 1))), max(high, math.floor((1 - _TAIL) * (size - 1)))
    if not (reach := _BULK_SPANS * (values[high] - values[low])) > 0:
        return 0, size
    first = int(np.searchsorted(values, values[low] - reach))
    stop = int(np.searchsorted(values, values[high] + reach, side="right"))
    far = _FAR_BULKS * (values[stop - 1] - values[first])
    return first if values[first] - values[0] > far else 0, stop if values[-1] - values[
        stop - 1
    ] > far else size


def _edges(values: np.ndarray, bins: int, unit: int) -> np.ndarray:
    """Whole numbers get bins that each span as many of them, or else the bars would alternate in height."""
    low, high = values[[0, -1]].tolist()
    is_small = max(-low, high) < exact.LARGEST_SAFE
    if values.dtype.kind != "i" and not (is_small and np.all(values % 1 == 0)):
        shares = np.linspace(0, 1, bins + 1 if high > low else 2)
        return np.maximum.accumulate(np.clip(float(low) * (1 - shares) + float(high) * shares, low, high))
    low, high = int(low), int(high)
    unit = unit if high - low >= bins * unit else 1
    width = -(-(high - low + 1) // (bins * unit)) * unit
    edges: list[float] = [low + step * width for step in range((high - low) // width + 2)]
    return np.array(edges, dtype=np.int64 if max(-low, edges[-1]) < exact.INT64_LIMIT else object)
