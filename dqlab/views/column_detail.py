"""One column, opened: its findings, its figures and its charts."""

from collections.abc import Callable
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from dqlab.common import display
from dqlab.common.errors import RowsUnavailable
from dqlab.metrics.measurement import ERROR, Measurement, is_known
from dqlab.views import charts, headline, markup, wording
from dqlab.views.column_table import BINNED_KINDS
from dqlab.views.gate import for_reader
from dqlab.views.searching import Found, quick
from dqlab.views.wording import mark

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_COUNTS = {"missing_count": "Missing", "distinct": "Distinct", "unique": "Seen once"}
_RANGE = {"min": "Min", "median": "Median", "mean": "Mean", "max": "Max", "std": "Std deviation"}
_SIGNS = {"zeros": "Zeros", "negatives": "Negatives", "infinite": "Infinite"}
_SHAPE = {"skewness": "Skewness", "kurtosis": "Kurtosis"}
_TEXT = {
    "min_length": "Shortest",
    "mean_length": "Mean length",
    "max_length": "Longest",
    "number_rate": "Reads as number",
    "date_rate": "Reads as date",
    "boolean_rate": "Reads as boolean",
}
_FIGURES = {"number": _RANGE | _SIGNS | _SHAPE, "timestamp": _RANGE, "duration": _RANGE, "text": _TEXT}

_TITLES = {
    "histogram": "Distribution",
    "top_values": "Most frequent values",
    "lengths": "Length in characters",
    "shapes": "Shapes (A letter, 9 digit)",
    "types": "Types",
}
_CHARTS = {
    **dict.fromkeys(BINNED_KINDS, ("histogram", "top_values")),
    "text": ("top_values", "shapes", "lengths"),
    "mixed": ("top_values", "types"),
    "empty": (),
}
_LONGEST_NARROW_FIGURE = 14
_MOST_LENGTHS = 50


def describe(
    dq: "DataQuality",
    position: int,
    found: Callable[[], Found] | None = None,
    *,
    values: bool = True,
    is_charted: bool = True,
) -> tuple[str, list[charts.Spec]]:
    """Without `values` there are only counts, and no reasons, which may quote a cell."""
    columns = dq.columns
    column = columns[position]
    kind = dq.metric("kind", column)
    figures = _COUNTS | _FIGURES.get(kind, {}) if values else _COUNTS
    drawn = _CHARTS.get(kind, ("top_values",)) if values and is_charted else ()
    measured, notes = {}, []
    for metric in [*figures, *drawn]:
        try:
            measurement = dq.measure(metric, column)
        except RowsUnavailable as error:
            notes.append(for_reader(dq, str(error)))
            continue
        if is_known(measurement):
            measured[metric] = measurement
        elif measurement.status == ERROR and values:
            notes.append(measurement.reason)
    tiles = "".join(_tile(title, name, measured[name]) for name, title in figures.items() if name in measured)
    tables = {name: measured[name] for name in drawn if name in measured and len(measured[name].value)}
    if tables.keys() >= {"histogram", "top_values"} and tables["top_values"].value["count"].max() == 1:
        del tables["top_values"]  # Ten bars of one row each say nothing.
    if any(map(mark, measured.values())):
        notes.append(f"{display.APPROXIMATE} marks an estimate: there are too many values to count each one.")
    html = (
        markup.heading(wording.names(columns)[position], kind)
        + markup.guarded(lambda: _findings(found() if found else quick(dq), position))
        + f'<dl class="dq-figures">{tiles}</dl>'
        + "".join(map(markup.note, list(dict.fromkeys(notes))[:3]))
    )
    return html, [_chart(metric, table, len(tables)) for metric, table in tables.items()]


def _findings(reading: Found, position: int) -> str:
    found = reading.findings.to_frame()
    own = found[found["position"].isin([position])]
    return "".join(
        f'<p class="dq-finding">{headline.badge(severity)} {escape(message)}</p>'
        for severity, message in zip(own["severity"], own["message"], strict=True)
    )


def _tile(title: str, metric: str, measurement: Measurement) -> str:
    text = wording.figure(metric, measurement)
    wide = ' class="dq-wide"' if len(text) > _LONGEST_NARROW_FIGURE else ""
    return f"<div{wide}><dt>{title}</dt><dd>{escape(text)}</dd></div>"


def _fit_an_axis(edges: list[Any]) -> bool:
    """Whether a browser's floats can tell the edges apart, and write them briefly."""
    if not all(isinstance(edge, int | float) for edge in edges):
        return False
    size = max(abs(edges[0]), abs(edges[-1]))
    return 1e-4 < size < 1e15 and edges[-1] - edges[0] > size * 1e-6


def _chart(metric: str, measurement: Measurement, neighbours: int) -> charts.Spec:
    table, sign = measurement.value, mark(measurement)
    title = _TITLES[metric] + (f" ({sign} estimated)" if sign else "")
    if metric == "lengths" and len(table) > _MOST_LENGTHS:
        table = table.nlargest(_MOST_LENGTHS, "count").sort_index()
        title = f"The {_MOST_LENGTHS} most frequent lengths"
    counts = table["count"].tolist()
    errors = table["error"].tolist() if "error" in table else [0] * len(counts)
    amounts = [
        f"{sign}{round(count):,}" + (f" ± {round(error):,}" if error else "")
        for count, error in zip(counts, errors, strict=True)
    ]
    values = table.iloc[:, 0].tolist()
    if metric == "histogram":
        edges = [*values, *table["right"].tolist()[-1:]]
        spans = [f"{display.cell(left)} to {display.cell(right)}" for left, right in pairwise(edges)]
        if all(isinstance(left, int) and right == left + 1 for left, right in pairwise(edges)):
            spans = list(map(display.cell, values))
        elif _fit_an_axis(edges):
            return charts.histogram(
                title, list(map(charts.Bar, spans, spans, counts, amounts)), edges, neighbours
            )
        bars = map(charts.Bar, charts.ticks(values), spans, counts, amounts)
        return charts.upright_bars(title, list(bars), neighbours)
    # Quotes tell 7 from "7", and make padding and blanks visible.
    labels = list(map(display.quoted if metric == "top_values" else display.cell, values))
    draw = charts.upright_bars if metric == "lengths" else charts.ranked_bars
    return draw(title, list(map(charts.Bar, labels, labels, counts, amounts)), neighbours)
