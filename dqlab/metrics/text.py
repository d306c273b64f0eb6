"""Metrics of a column's text values."""

from collections.abc import Callable
from functools import partial

from dqlab.common import errors
from dqlab.metrics import moments
from dqlab.metrics.definition import (
    MetricInput,
    MetricValues,
    Weighing,
    built_in,
    checked_size,
    counts_of,
    table_of,
)
from dqlab.metrics.frequencies import frequent_table, share
from dqlab.metrics.measurement import Measurement, not_evaluated
from dqlab.summaries.text import TEXT
from dqlab.table import kinds

of_text = partial(built_in, scanner=TEXT, kinds=frozenset({kinds.TEXT, kinds.CATEGORY, kinds.MIXED}))


def _of_lengths(subject: MetricInput, read: Callable[[MetricInput], MetricValues]) -> Measurement:
    return read(subject._replace(summary=subject.summary.lengths)).at(0, None)


def _share(subject: MetricInput, trait: str) -> Measurement:
    text = subject.summary
    return (
        Measurement(text.traits.get(trait, 0) / text.count)
        if text.count
        else not_evaluated("There is no text.")
    )


@of_text(weighing=Weighing.PRESENCE)
def min_length(subject: MetricInput) -> Measurement:
    return _of_lengths(subject, moments.min_)


@of_text()
def mean_length(subject: MetricInput) -> Measurement:
    return _of_lengths(subject, moments.mean)


@of_text(weighing=Weighing.PRESENCE)
def max_length(subject: MetricInput) -> Measurement:
    return _of_lengths(subject, moments.max_)


@of_text()
def lengths(subject: MetricInput) -> Measurement:
    counts = counts_of(subject.summary.lengths.ordered)
    return table_of({"length": counts.values, "count": counts.counts})


@of_text(parsers={"k": checked_size})
def shapes(subject: MetricInput, k: int = 10) -> Measurement:
    return frequent_table(subject.summary.shapes, k, None, "shape")


@of_text(example={"value": "Aa"})
def shape_share(subject: MetricInput, value: object) -> Measurement:
    if not isinstance(value, str):
        raise errors.BadType("shape_share needs a shape as value=, such as 'AA-9'. See the metric shapes.")
    if not subject.summary.count:
        return not_evaluated("There is no text.")
    return share(subject._replace(summary=subject.summary.shapes), value).at(0, None)


@of_text()
def number_rate(subject: MetricInput) -> Measurement:
    return _share(subject, "number")


@of_text()
def date_rate(subject: MetricInput) -> Measurement:
    return _share(subject, "date")


@of_text()
def boolean_rate(subject: MetricInput) -> Measurement:
    return _share(subject, "boolean")
