"""Columns and measurements as plain text, the same way in every part of a view."""

from collections import Counter
from collections.abc import Sequence

from dqlab import display
from dqlab.metrics.measurement import APPROXIMATE, Measurement
from dqlab.tables.labels import ColumnKey

_COUNTS = ("missing_count", "distinct", "unique", "zeros", "negatives", "infinite")


def names(columns: Sequence[ColumnKey]) -> list[str]:
    """Text gets quotes where it is blank or padded, or would look like another label.

    >>> names([ColumnKey(1), ColumnKey("1"), ColumnKey("a "), ColumnKey("b")])
    ['1', '"1"', '"a "', 'b']
    """
    seen = Counter(map(str, columns))
    texts = []
    for column in columns:
        text = str(column)
        is_unclear = seen[text] > 1 or not text or text != text.strip()
        texts.append(display.printable(f'"{text}"' if is_unclear and isinstance(column.label, str) else text))
    return texts


def mark(measurement: Measurement) -> str:
    return display.APPROXIMATE if measurement.status == APPROXIMATE else ""


def figure(metric: str, measurement: Measurement) -> str:
    """A known value, marked if it is an estimate."""
    if metric.endswith("_rate"):
        return mark(measurement) + display.percent(measurement.value)
    if metric in _COUNTS:
        return f"{mark(measurement)}{round(measurement.value):,}"
    return str(measurement)
