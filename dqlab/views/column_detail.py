"""One column, opened: its findings, its figures and its charts."""

from html import escape
from typing import TYPE_CHECKING, Any

from dqlab import display
from dqlab.errors import RowsUnavailable
from dqlab.views import charts, headline, markup
from dqlab.views.column_table import BINNED_KINDS, is_known, mark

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


def describe(dq: "DataQuality", position: int) -> tuple[str, list[charts.Spec]]:
    column = dq.columns[position]
    kind = dq.metric("kind", column)
    figures = _COUNTS | _FIGURES.get(kind, {})
    drawn = _CHARTS.get(kind, ("top_values",))
    measured, notes = {}, []
    for metric in [*figures, *drawn]:
        try:
            measurement = dq.measure(metric, column)
        except RowsUnavailable as error:
            notes.append(str(error))
            continue
        if is_known(measurement):
            measured[metric] = measurement
        elif measurement.status == "error":
            notes.append(f"Error in {metric}: {measurement.reason}")
    tiles = "".join(_tile(title, name, measured[name]) for name, title in figures.items() if name in measured)
    tables = {name: measured[name] for name in drawn if name in measured and len(measured[name].value)}
    if any(map(mark, measured.values())):
        notes.append(f"{display.APPROXIMATE} marks an estimate: there are too many values to count each one.")
    html = (
        markup.heading(display.printable(str(column)), kind)
        + markup.guarded(lambda: _findings(dq, position))
        + f'<dl class="dq-figures">{tiles}</dl>'
        + "".join(map(markup.note, list(dict.fromkeys(notes))[:3]))
    )
    return html, [_chart(metric, table, len(tables)) for metric, table in tables.items()]


def _findings(dq: "DataQuality", position: int) -> str:
    found = dq.findings().to_frame()
    own = found[found["position"].isin([position])]
    return "".join(
        f'<p class="dq-finding">{headline.badge(severity)} {escape(message)}</p>'
        for severity, message in zip(own["severity"], own["message"], strict=True)
    )


def _tile(title: str, metric: str, measurement: Any) -> str:
    is_share = metric.endswith("_rate")
    text = mark(measurement) + display.percent(measurement.value) if is_share else str(measurement)
    wide = ' class="dq-wide"' if len(text) > _LONGEST_NARROW_FIGURE else ""
    return f"<div{wide}><dt>{title}</dt><dd>{escape(text)}</dd></div>"


def _chart(metric: str, measurement: Any, neighbours: int) -> charts.Spec:
    table, sign = measurement.value, mark(measurement)
    title = _TITLES[metric] + (f" ({sign} estimated)" if sign else "")
    counts = table["count"].tolist()
    errors = table["error"].tolist() if "error" in table else [0] * len(counts)
    amounts = [
        sign + display.number(round(count)) + (f" ± {display.number(error)}" if error else "")
        for count, error in zip(counts, errors, strict=True)
    ]
    values = table.iloc[:, 0].tolist()
    if metric == "histogram":
        spans = map("{} to {}".format, map(display.cell, values), map(display.cell, table["right"].tolist()))
        bars = map(charts.Bar, charts.ticks(values), spans, counts, amounts)
        return charts.upright_bars(title, list(bars), neighbours)
    # Quotes tell 7 from "7", and make padding and blanks visible.
    labels = list(map(display.quoted if metric == "top_values" else display.cell, values))
    draw = charts.upright_bars if metric == "lengths" else charts.ranked_bars
    return draw(title, list(map(charts.Bar, labels, labels, counts, amounts)), neighbours)
