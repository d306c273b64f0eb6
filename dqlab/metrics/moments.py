"""Extremes and moments of the finite values. They are exact at any size, and defined as pandas does."""

from functools import partial

import numpy as np

from dqlab.metrics.definition import MetricInput, MetricValues, Weighing, built_in
from dqlab.summaries.moments import Moments
from dqlab.summaries.typed import EXTREMES, MOMENTS, SPREAD
from dqlab.table import exact, kinds

of_tally = partial(built_in, reads_values=False, withheld_with=SPREAD)
_TOO_FEW = "It takes {} finite values."


def _tally(subject: MetricInput) -> tuple[Moments, str]:
    lane = subject.summary.ordered
    return lane.tally, lane.family


@of_tally(kinds=kinds.ORDERED, withheld_with=EXTREMES, weighing=Weighing.PRESENCE)
def min_(subject: MetricInput) -> MetricValues:
    tally, family = _tally(subject)
    return MetricValues(tally.low, tally.count > 0, family=family)


@of_tally(kinds=kinds.ORDERED, withheld_with=EXTREMES, weighing=Weighing.PRESENCE)
def max_(subject: MetricInput) -> MetricValues:
    tally, family = _tally(subject)
    return MetricValues(tally.high, tally.count > 0, family=family)


@of_tally(kinds=kinds.NUMERIC | {kinds.DURATION}, withheld_with=MOMENTS, weighing=Weighing.TOTAL)
def sum_(subject: MetricInput) -> MetricValues:
    tally, family = _tally(subject)
    return MetricValues(
        tally.total, tally.count > 0, family=family if family in kinds.TEMPORAL else kinds.NUMBER
    )


@of_tally(kinds=kinds.ORDERED, withheld_with=MOMENTS)
def mean(subject: MetricInput) -> MetricValues:
    tally, family = _tally(subject)
    if family in kinds.TEMPORAL:
        return MetricValues(exact.moved(tally.low, tally.offset), tally.count > 0, family=family)
    average = (tally.total / np.maximum(tally.count, 1)).astype(np.float64)
    # A float sum rounds, which must not put the mean of a constant beside it.
    return MetricValues(
        np.where(tally.low == tally.high, tally.low.astype(np.float64), average), tally.count > 0
    )


@of_tally(kinds=kinds.NUMERIC, weighing=Weighing.VARIANCE)
def variance(subject: MetricInput) -> MetricValues:
    tally, _ = _tally(subject)
    return MetricValues(tally.m2 / (tally.count - 1), tally.count > 1, reason=_TOO_FEW.format(2))


@of_tally(kinds=kinds.ORDERED, weighing=Weighing.DEVIATION)
def std(subject: MetricInput) -> MetricValues:
    spread = variance(subject)
    family = kinds.DURATION if _tally(subject)[1] in kinds.TEMPORAL else kinds.NUMBER
    return spread._replace(values=np.sqrt(spread.values), family=family)


@of_tally(kinds=frozenset({kinds.NUMBER}))
def skewness(subject: MetricInput) -> MetricValues:
    tally, _ = _tally(subject)
    n = tally.count.astype(np.float64)
    adjusted = n * np.sqrt(n - 1) / (n - 2) * tally.m3 / tally.m2**1.5
    return MetricValues(
        adjusted, (n > 2) & (tally.m2 > 0), reason="It takes 3 finite values that are not all equal."
    )


@of_tally(kinds=frozenset({kinds.NUMBER}))
def kurtosis(subject: MetricInput) -> MetricValues:
    tally, _ = _tally(subject)
    n = tally.count.astype(np.float64)
    excess = (n - 1) / ((n - 2) * (n - 3)) * (n * (n + 1) * tally.m4 / tally.m2**2 - 3 * (n - 1))
    return MetricValues(
        excess, (n > 3) & (tally.m2 > 0), reason="It takes 4 finite values that are not all equal."
    )
