"""Metrics of two columns, a and b, over the rows where both have a value."""

from functools import partial

import numpy as np

from dqlab.metrics.definition import MetricInput, MetricValues, Weighing, built_in
from dqlab.metrics.measurement import Measurement, not_evaluated
from dqlab.state.retention import are_comparable
from dqlab.summaries import typed
from dqlab.summaries.comoments import MOMENTS, CoMoments
from dqlab.summaries.contingency import JOINT
from dqlab.summaries.order import ORDER
from dqlab.table import kinds

of_moments = partial(
    built_in, scanner=MOMENTS, withheld_with=typed.MOMENTS, arities=(2,), kinds=kinds.NUMERIC
)
_NO_ROWS = not_evaluated("No row has a value in both columns.")
_ROWS_TO_JUDGE_VARIETY = 20


def _fitted(subject: MetricInput, values: np.ndarray, *, b_varies: bool = False) -> MetricValues:
    moments = subject.summary
    varying = " and ".join(map(str, subject.columns if b_varies else subject.columns[:1]))
    known = (moments.aa > 0) & ((moments.bb > 0) | (not b_varies))
    return MetricValues(
        values, known, reason=f"It takes rows with both values, in which {varying} must vary."
    )


def _pearson(moments: CoMoments) -> np.ndarray:
    return np.clip(moments.ab / (np.sqrt(moments.aa) * np.sqrt(moments.bb)), -1, 1)


@of_moments()
def correlation(subject: MetricInput) -> MetricValues:
    return _fitted(subject, _pearson(subject.summary), b_varies=True)


@of_moments(weighing=Weighing.VARIANCE)
def covariance(subject: MetricInput) -> MetricValues:
    moments = subject.summary
    return MetricValues(
        moments.ab / (moments.count - 1), moments.count > 1, reason="It takes 2 rows with both values."
    )


@of_moments()
def slope(subject: MetricInput) -> MetricValues:
    """Of the least-squares line b = intercept + slope × a."""
    return _fitted(subject, subject.summary.ab / subject.summary.aa)


@of_moments()
def intercept(subject: MetricInput) -> MetricValues:
    m = subject.summary
    mean_a, mean_b = m.origin_a.astype(float) + m.offset_a, m.origin_b.astype(float) + m.offset_b
    return _fitted(subject, mean_b - m.ab / m.aa * mean_a)


@of_moments()
def r_squared(subject: MetricInput) -> MetricValues:
    return _fitted(subject, _pearson(subject.summary) ** 2, b_varies=True)


def _share(subject: MetricInput, rows: int) -> Measurement:
    if not are_comparable(subject.schema, subject.columns):
        return not_evaluated(
            "{} and {} hold kinds of value that cannot be compared.".format(*subject.columns)
        )
    return Measurement(rows / subject.summary.count) if subject.summary.count else _NO_ROWS


@built_in(scanner=ORDER, arities=(2,), kinds=kinds.ORDERED)
def less_rate(subject: MetricInput) -> Measurement:
    return _share(subject, subject.summary.less)


@built_in(scanner=ORDER, arities=(2,))
def equal_rate(subject: MetricInput) -> Measurement:
    order = subject.summary
    return Measurement(order.equal / order.count) if order.count else _NO_ROWS


@built_in(scanner=ORDER, arities=(2,), kinds=frozenset({kinds.NUMBER, kinds.DURATION}))
def same_sign_rate(subject: MetricInput) -> Measurement:
    return _share(subject, subject.summary.same_sign)


@built_in(scanner=JOINT, arities=(2,))
def mutual_information(subject: MetricInput) -> Measurement:
    """In nats, with each distinct value as a category."""
    joint = subject.summary
    counts, total = joint.counts.astype(np.float64), int(joint.counts.sum())
    if not total:
        return _NO_ROWS
    expected = np.ones(len(counts))
    for key, places in zip(subject.columns, joint.places, strict=True):
        margin = np.bincount(places, counts)
        if total >= _ROWS_TO_JUDGE_VARIETY and np.count_nonzero(margin) > 0.9 * total:
            return not_evaluated(
                f"Nearly every value of {key} is different, so it would seem to predict anything. "
                "Bin it first, for example with pandas.qcut."
            )
        expected *= margin[places]
    return Measurement(max(float(np.sum(counts * np.log(counts * total / expected))) / total, 0.0))
