"""Metrics of two columns, a and b, over the rows where both have a value."""

import math
from collections.abc import Callable

import numpy as np

from dqlab.metrics.definition import ORDERED, Subject, built_in
from dqlab.metrics.measurement import Measurement, not_evaluated
from dqlab.state.joint import JOINT
from dqlab.state.pairs import MOMENTS, ORDER, CoMoments
from dqlab.state.retention import NUMERIC, are_comparable
from dqlab.tables import kinds

of_moments = built_in(scanner=MOMENTS, arities=(2,), kinds=frozenset(NUMERIC))
of_order = built_in(scanner=ORDER, arities=(2,), kinds=ORDERED)
_NO_ROWS = not_evaluated("No row has a value in both columns.")
_ROWS_TO_JUDGE_VARIETY = 100


def _fitted(subject: Subject, read: Callable[[CoMoments], float], *, b_varies: bool = False) -> Measurement:
    moments = subject.summary
    if not moments.aa > 0 or (b_varies and not moments.bb > 0):
        constant = subject.columns[0 if not moments.aa > 0 else 1]
        return not_evaluated(f"{constant} does not vary.") if moments.count else _NO_ROWS
    return Measurement(read(moments))


def _pearson(moments: CoMoments) -> float:
    return float(np.clip(moments.ab / (math.sqrt(moments.aa) * math.sqrt(moments.bb)), -1, 1))


@of_moments
def correlation(subject: Subject) -> Measurement:
    return _fitted(subject, _pearson, b_varies=True)


@of_moments
def covariance(subject: Subject) -> Measurement:
    moments = subject.summary
    if moments.count < 2:
        return not_evaluated("It takes 2 rows with a value in both columns.")
    return Measurement(moments.ab / (moments.count - 1))


@of_moments
def slope(subject: Subject) -> Measurement:
    """Of the least-squares line b = intercept + slope × a."""
    return _fitted(subject, lambda m: m.ab / m.aa)


@of_moments
def intercept(subject: Subject) -> Measurement:
    return _fitted(subject, lambda m: m.origin_b + m.offset_b - m.ab / m.aa * (m.origin_a + m.offset_a))


@of_moments
def r_squared(subject: Subject) -> Measurement:
    return _fitted(subject, lambda moments: _pearson(moments) ** 2, b_varies=True)


def _share(subject: Subject, rows: int) -> Measurement:
    if not are_comparable(subject.schema, subject.columns):
        return not_evaluated(
            "{} and {} hold kinds of value that cannot be compared.".format(*subject.columns)
        )
    return Measurement(rows / subject.summary.count) if subject.summary.count else _NO_ROWS


@of_order
def less_rate(subject: Subject) -> Measurement:
    return _share(subject, subject.summary.less)


@built_in(scanner=ORDER, arities=(2,))
def equal_rate(subject: Subject) -> Measurement:
    order = subject.summary
    return Measurement(order.equal / order.count) if order.count else _NO_ROWS


@built_in(scanner=ORDER, arities=(2,), kinds=frozenset({kinds.NUMBER, kinds.DURATION}))
def same_sign_rate(subject: Subject) -> Measurement:
    return _share(subject, subject.summary.same_sign)


@built_in(scanner=JOINT, arities=(2,))
def mutual_information(subject: Subject) -> Measurement:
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
