"""Metrics of the whole table."""

import numpy as np
import pandas as pd

from dqlab.metrics.definition import MetricInput, built_in, table_of
from dqlab.metrics.measurement import Measurement
from dqlab.summaries.duplicates import KEYS, TWINS, ColumnFingerprints
from dqlab.summaries.missing import MISSING
from dqlab.summaries.request import Columns
from dqlab.table.labels import ColumnKey


def labels_of(keys: Columns | list[ColumnKey]) -> pd.Series:
    return pd.Series([key.label for key in keys], dtype=object)


@built_in(scanner=KEYS, arities=())
def duplicate_rows(subject: MetricInput) -> Measurement:
    """The rows that repeat an earlier one, in the given columns or else in all."""
    return Measurement(subject.summary.repeats if subject.schema.keys else 0)


def originals(twins: ColumnFingerprints, keys: Columns) -> dict[ColumnKey, ColumnKey]:
    """Each column that repeats an earlier one, and that one."""
    first: dict[int, ColumnKey] = {}
    found = {key: first.setdefault(twins.classes[key], key) for key in keys if key in twins.classes}
    return {key: original for key, original in found.items() if key is not original}


@built_in(scanner=TWINS, arities=(0,))
def duplicate_columns(subject: MetricInput) -> Measurement:
    found = originals(subject.summary, subject.schema.keys)
    return table_of({"column": labels_of(list(found)), "same_as": labels_of(list(found.values()))})


@built_in(scanner=MISSING, arities=(0,))
def missing_per_row(subject: MetricInput) -> Measurement:
    by_present = subject.summary.by_present
    present = np.flatnonzero(by_present)[::-1]
    return table_of({"missing": len(subject.schema.keys) - present, "rows": by_present[present]})


@built_in(scanner=MISSING, arities=(0,))
def missing_together(subject: MetricInput) -> Measurement:
    """`overlap` is the share of the rows that lack either column which lack both."""
    complete = set(subject.summary.complete)
    keys = tuple(key for key in subject.schema.keys if key not in complete)
    together = subject.summary.among(keys)
    a, b = np.nonzero(np.triu(together, 1))
    both = together[a, b]
    overlap = both / (together[a, a] + together[b, b] - both)
    order, labels = np.lexsort((-both, -overlap)), labels_of(keys).to_numpy()
    sides = {name: pd.Series(labels[side[order]], dtype=object) for name, side in (("a", a), ("b", b))}
    return table_of({**sides, "rows": both[order], "overlap": overlap[order]})
