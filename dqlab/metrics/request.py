"""A user's call for a metric, checked."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dqlab.common import display, errors
from dqlab.common.registry import function_name
from dqlab.metrics import users
from dqlab.metrics.definition import BUILT_IN, NO_VALUES, Metric, MetricInput, MetricValues, without_withheld
from dqlab.metrics.measurement import Measurement, failed, not_evaluated
from dqlab.summaries.request import Columns, SummaryRequest, in_stored_order
from dqlab.table import kinds
from dqlab.table.labels import find_column
from dqlab.table.schema import Schema

# The nearest spelling of these would be another metric.
_KNOWN_ELSEWHERE = {"nunique": "distinct", "n_unique": "distinct", "count": "rows", "size": "rows"}
_KNOWN_ELSEWHERE |= {"var": "variance", "null_count": "missing_count", "corr": "correlation", "avg": "mean"}


@dataclass(frozen=True)
class MetricRequest:
    metric: Metric
    columns: Columns = ()
    options: dict[str, object] = field(default_factory=dict)

    @property
    def need(self) -> SummaryRequest | None:
        scanner = self.metric.scanner
        if scanner is None:
            return None
        is_ordered = scanner.is_users or len(self.columns) < 2
        return SummaryRequest(scanner, self.columns if is_ordered else in_stored_order(self.columns))

    def obstacle(self, schema: Schema) -> Measurement | None:
        """What stands in for the value if the schema alone shows that there is none."""
        reads_all = not self.columns and self.metric.name != "rows"
        for key in schema.problems if reads_all else self.columns:
            if key in schema.problems:
                return Measurement(float("nan"), float("nan"), "error", schema.problems[key])
            if (kind := schema.kinds[key]) not in self.metric.kinds:
                mismatch = f"{self.metric.name} does not apply to {key}, whose kind is {kind}."
                return not_evaluated(NO_VALUES if kind == kinds.EMPTY else mismatch)
        return None

    def read_cells(self, summary: Any, schema: Schema) -> Measurement | MetricValues:
        if isinstance(summary, Exception):
            return failed(self.metric.name, summary)
        if self.metric.arities == (2,) and in_stored_order(self.columns) != self.columns:
            summary = summary.flipped()
        try:
            found = self.metric.read(MetricInput(summary, self.columns, schema), **self.options)
            level = self.metric.withheld_with
            if level and isinstance(found, MetricValues) and np.count_nonzero(summary.withheld):
                return without_withheld(found, summary.withheld >= level)
            return found
        except Exception as cause:
            return failed(self.metric.name, cause)

    def read(self, summary: object, schema: Schema) -> Measurement:
        found = self.read_cells(summary, schema)
        return found.at(0, self.zone(schema)) if isinstance(found, MetricValues) else found

    def zone(self, schema: Schema) -> str | None:
        return schema.types[self.columns[0]].zone if self.columns else None


def find_metric(given: object, columns: int, options: dict[str, object]) -> tuple[Metric, dict[str, object]]:
    """The metric that a name or function stands for, and the options left for reading it."""
    if isinstance(given, str) and given in BUILT_IN:
        metric = BUILT_IN[given]
        if metric.arities and columns not in metric.arities:
            takes = {0: "no column", 1: "one column", 2: "two columns"}[metric.arities[-1]]
            raise errors.BadType(f"{given} takes {takes}, but got {display.count(columns, 'column')}.")
        return metric, metric.checked(options)
    if isinstance(given, str) and given in _KNOWN_ELSEWHERE and given not in users.DEFINED:
        raise errors.UnknownName(f"There is no metric {given!r}. Did you mean {_KNOWN_ELSEWHERE[given]!r}?")
    if isinstance(given, str) and given not in users.DEFINED:
        raise errors.unknown("metric", given, [*BUILT_IN, *users.DEFINED])
    defined = users.DEFINED[given] if isinstance(given, str) else given
    if not callable(defined):
        raise errors.BadType(
            f"A metric is a name, such as 'mean', or a function; not {type(given).__name__}."
        )
    if not isinstance(defined, users.UsersMetric):
        defined = users.UsersMetric(defined, function_name(defined))
    return users.as_metric(defined, columns, options), {}


def request_for(
    given: object, labels: Sequence[Hashable], options: dict[str, object], schema: Schema
) -> MetricRequest:
    metric, options = find_metric(given, len(labels), options)
    return MetricRequest(metric, tuple(find_column(label, schema.kinds) for label in labels), options)
