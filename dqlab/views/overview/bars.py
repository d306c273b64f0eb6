"""A column's bar charts, and the rows behind each bar."""

import contextlib
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display
from dqlab.common.errors import RowsUnavailable
from dqlab.metrics.measurement import Measurement
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.views.wording import mark

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.views.charts import Bar, Spec
    from dqlab.views.rows.link import Subject

_TITLES = {
    "histogram": "Distribution",
    "top_values": "Most frequent values",
    "lengths": "Length in characters",
    "shapes": "Shapes (A letter, 9 digit)",
    "types": "Types",
}
_MOST_LENGTHS = 50

# The characters that fit above a bar of outliers. Its tooltip has the range in any case.
_LONGEST_LABEL = 26


def measured(dq: "DataQuality", metric: str, column: ColumnKey) -> Measurement:
    if metric == "histogram":
        # A state saved for an app may hold only the plain histogram.
        with contextlib.suppress(RowsUnavailable):
            return dq.measure(metric, column, outliers_apart=True)
    return dq.measure(metric, column)


def rows_behind(dq: "DataQuality", link: str) -> tuple["Subject", ColumnKey]:
    """`link` is a bar's: its column's position, its metric, and its place in that metric's table."""
    from dqlab.browsing.filters import AmongValues, InRange
    from dqlab.table.expressions.tree import as_name

    position, metric, place = link.split()
    column, at = dq.columns[int(position)], int(place)
    table = measured(dq, metric, column).value
    values = table.iloc[:, 0].tolist()
    if metric == "histogram":
        right = table["right"].tolist()[at]
        return InRange(column, values[at], right, includes_high=values[at + 1 : at + 2] != [right]), column
    if metric == "lengths":
        return f"len({as_name(str(column))}) == {values[at]}", column
    is_mixed = dq.metric("kind", column) == kinds.MIXED or len({isinstance(one, str) for one in values}) > 1
    return AmongValues(column, (values[at],), stored_as=type(values[at]) if is_mixed else None), column


def _has_rows_behind(metric: str, column: ColumnKey) -> bool:
    """A length is picked by an expression, which cannot name every column."""
    is_named = isinstance(column.label, str) and "`" not in column.label and not column.occurrence
    return metric in ("histogram", "top_values") or (metric == "lengths" and is_named)


def chart(metric: str, measurement: Measurement, column: ColumnKey, position: int, neighbours: int) -> "Spec":
    from dqlab.views import charts

    table, sign = measurement.value, mark(measurement)
    title = _TITLES[metric] + (f" ({sign} estimated)" if sign else "")
    if metric == "lengths" and len(table) > _MOST_LENGTHS:
        table = table.nlargest(_MOST_LENGTHS, "count").sort_index()
        title = f"The {_MOST_LENGTHS} most frequent lengths"
    # Quotes tell 7 from "7", and make padding and blanks visible.
    labels = list(map(display.quoted if metric == "top_values" else display.cell, table.iloc[:, 0].tolist()))
    errors = table["error"].tolist() if "error" in table else [0] * len(table)
    bars = []
    for at, label, count, error in zip(table.index, labels, table["count"].tolist(), errors, strict=True):
        amount = f"{sign}{round(count):,}" + (f" ± {round(error):,}" if error else "")
        link = f"{position} {metric} {at}" if count and _has_rows_behind(metric, column) else ""
        bars.append(charts.Bar(label, label, count, amount, link))
    if metric == "histogram":
        return _histogram(title, table, bars, neighbours)
    return (charts.upright_bars if metric == "lengths" else charts.ranked_bars)(title, bars, neighbours)


def _histogram(title: str, table: pd.DataFrame, counted: list["Bar"], neighbours: int) -> "Spec":
    from dqlab.views import charts

    table = table.assign(outlying=table.get("outlying", False))
    bulk = table[~table["outlying"]]
    edges = [*bulk["left"].tolist(), bulk["right"].tolist()[-1]]
    is_single = all(isinstance(left, int) and right == left + 1 for left, right in pairwise(edges))
    ticks, bars = iter(charts.ticks(edges[:-1])), []
    for bar, right, is_apart in zip(counted, table["right"].tolist(), table["outlying"], strict=True):
        span = " to ".join(dict.fromkeys([bar.value, display.cell(right)]))
        if is_apart:
            label = f"{bar.rows} far out: {span}"
            label = label if len(label) <= _LONGEST_LABEL else f"{bar.rows} far out"
            bars.append(bar._replace(label=label, value=span, apart=True))
        else:
            bars.append(bar._replace(label=next(ticks), value=bar.value if is_single else span))
    if is_single or not _fit_an_axis(edges):
        return charts.upright_bars(title, bars, neighbours)
    return charts.histogram(title, bars, edges, neighbours)


def _fit_an_axis(edges: list[float]) -> bool:
    """Whether a browser's floats can tell the edges apart, and write them briefly."""
    if not all(isinstance(edge, int | float) for edge in edges):
        return False
    size = max(abs(edges[0]), abs(edges[-1]))
    return 1e-4 < size < 1e15 and edges[-1] - edges[0] > size * 1e-6
