"""The explorer with no kernel behind it: the table's size, its findings and its columns.

It is the first paint, and what saved notebooks and terminals show. The Overview tab and the report reuse its
parts. Nothing here loads a charting library.
"""

import contextlib
import math
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
from markupsafe import Markup

from dqlab.common import display
from dqlab.common.errors import RowsUnavailable
from dqlab.metrics.measurement import ERROR, Measurement, is_known
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey
from dqlab.views import findings, gate, theme, wording
from dqlab.views.overview import bars
from dqlab.views.templates import Macros

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_FINDINGS, MOST_COLUMNS = 20, 40
BINNED_KINDS = ("number", "timestamp", "duration")
_FIGURES = ("distinct", "min", "mean", "max")
_SPARK_WIDTH, _SPARK_HEIGHT = 100, 20
_NAME_LETTERS = 72
_NOT_AVERAGED = (meanings.KEY, meanings.RUNNING_NUMBER, meanings.CODE)


class Figure(NamedTuple):
    """A cell of the table of columns. The browser sorts by `number`."""

    text: str
    tooltip: str
    number: numbers.Real | str = ""


class Sparkline(NamedTuple):
    """`apart` is the path of the bars that hold far outliers."""

    path: str
    apart: str
    bar_width: float
    mark: str


def as_html(dq: "DataQuality") -> Markup:
    return HTML.picture(dq, MOST_FINDINGS, MOST_COLUMNS)


def as_text(dq: "DataQuality") -> str:
    try:
        found = dq.findings(cells=False).to_frame()
        lines = [f"{_size(dq)}; {_tally(found) or 'no findings'}"]
        shown = found.head(MOST_FINDINGS)
        lines += map("{}: {}".format, shown["severity"], shown["message"])
    except Exception as error:
        lines = [f"The findings could not be read. {type(error).__name__}: {error}"]
    return "\n".join(map(display.printable, lines))


def _size(dq: "DataQuality") -> str:
    return f"{display.count(int(dq.metric('rows')), 'row')} × {display.count(len(dq.columns), 'column')}"


def _tally(found: pd.DataFrame) -> str:
    amounts = found["severity"].astype(str).value_counts()
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    return ", ".join(display.count(amounts[level], nouns[level]) for level in nouns if level in amounts)


def column_table(dq: "DataQuality", most: int | None = None, *, values: bool = True) -> Markup:
    """Without `values`, no figure or reason shows that could be a cell's."""
    columns = dq.columns
    profile = dq.profile(metrics=["kind", "missing_rate", "top_values", *_FIGURES])
    kinds = [str(profile.measure("kind", column)) for column in columns[:most]]
    names = wording.names(columns), wording.short_names(columns, _NAME_LETTERS)
    # Columns of text have no range to show, and long names need its room.
    is_wordy = 2 * sum(len(name) > _NAME_LETTERS // 2 for name in names[0]) > len(columns)
    has_ranges = values and not is_wordy and not set(kinds).isdisjoint((*BINNED_KINDS, "boolean"))
    metrics = _FIGURES if has_ranges else ("distinct",)

    def spread(column: ColumnKey, kind: str) -> Measurement:
        if kind in BINNED_KINDS:
            with contextlib.suppress(RowsUnavailable):  # The values were withheld, the frequent ones too.
                return bars.measured(dq, "histogram", column)
        return profile.measure("top_values", column)

    def rows() -> Iterator[tuple[str, str, str, str, Sparkline | None, list[Figure]]]:
        for column, whole, name, kind, meaning in zip(
            columns, *names, kinds, wording.meanings(dq), strict=False
        ):
            figures = [
                _figure(one, profile.measure(one, column), values) for one in ("missing_rate", *metrics)
            ]
            if meaning in _NOT_AVERAGED and "mean" in metrics:
                figures[1 + metrics.index("mean")] = Figure("", "")
            yield whole, name, kind, meaning, _sparkline(spread(column, kind)), figures

    return HTML.column_table(rows(), metrics, most, len(columns))


def _figure(metric: str, measurement: Measurement, values: bool) -> Figure:
    if not is_known(measurement):
        return Figure("error" if measurement.status == ERROR else "", measurement.reason if values else "")
    value, text = measurement.value, wording.figure(metric, measurement)
    if isinstance(value, pd.Timestamp):  # A cell has room for the date alone.
        return Figure(wording.mark(measurement) + str(value.date()), text)
    return Figure(
        text, text, value if isinstance(value, numbers.Real) and not isinstance(value, bool) else ""
    )


def _sparkline(distribution: Measurement) -> Sparkline | None:
    if not is_known(distribution) or not any(counts := distribution.value["count"].tolist()):
        return None
    step, tallest = min(10, (_SPARK_WIDTH - 10) / len(counts)), max(counts)
    # Heights round up, so that a lone extreme value shows.
    paths = {False: "", True: ""}
    outlying = distribution.value.get("outlying", [False] * len(counts))
    for index, (count, is_apart) in enumerate(zip(counts, outlying, strict=True)):
        if count > 0:
            height = max(math.ceil(count / tallest * (_SPARK_HEIGHT - 1)), 3 if is_apart else 1)
            paths[is_apart] += f"M{(index + 0.5) * step:.1f} {_SPARK_HEIGHT}v-{height}"
    return Sparkline(paths[False], paths[True], round(step * 0.8, 1), wording.mark(distribution))


HTML = Macros(
    "snapshot.html",
    size=_size,
    tally=_tally,
    columns_of=column_table,
    quick=findings.quick,
    gate=gate,
    theme=theme,
    SPARK=(_SPARK_WIDTH, _SPARK_HEIGHT),
)
