"""The charted parts of the overview: an opened column, missing values and correlations.

The charts are imported where they are drawn, so that a column's figures need not wait for Altair.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup

from dqlab.common import display
from dqlab.common.errors import RowsUnavailable
from dqlab.metrics.measurement import ERROR, Measurement, is_known
from dqlab.views import wording
from dqlab.views.findings import Found, quick
from dqlab.views.gate import for_owner, for_reader
from dqlab.views.snapshot import BINNED_KINDS
from dqlab.views.templates import Macros, ui
from dqlab.views.wording import mark

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.views.charts import Spec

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
_MOST_LENGTHS, MOST_MAPPED = 50, 25
_WEAKEST_NAMED = 0.1

HTML = Macros("overview/tab.html", MOST_MAPPED=MOST_MAPPED, WEAKEST_NAMED=_WEAKEST_NAMED)
Charted = tuple[Markup, list["Spec"]]


def column(
    dq: "DataQuality",
    position: int,
    found: Callable[[], Found] | None = None,
    *,
    values: bool = True,
    is_charted: bool = True,
) -> Charted:
    """Without `values` there are only counts, and no reasons, which may quote a cell."""
    key = dq.columns[position]
    kind = dq.metric("kind", key)
    figures = _COUNTS | _FIGURES.get(kind, {}) if values else _COUNTS
    drawn = _CHARTS.get(kind, ("top_values",)) if values and is_charted else ()
    measured, notes = {}, []
    for metric in [*figures, *drawn]:
        try:
            measurement = dq.measure(metric, key)
        except RowsUnavailable as error:
            notes.append(for_reader(dq, error))
            continue
        if is_known(measurement):
            measured[metric] = measurement
        elif measurement.status == ERROR and values:
            notes.append(measurement.reason)
    texts = {figures[name]: wording.figure(name, measured[name]) for name in figures if name in measured}
    tables = {name: measured[name] for name in drawn if name in measured and len(measured[name].value)}
    if tables.keys() >= {"histogram", "top_values"} and tables["top_values"].value["count"].max() == 1:
        del tables["top_values"]  # Ten bars of one row each say nothing.
    if any(map(mark, measured.values())):
        notes.append(f"{display.APPROXIMATE} marks an estimate: there are too many values to count each one.")

    def findings() -> pd.DataFrame:
        every = (found() if found else quick(dq)).findings.by_column().to_frame()
        return every[every["position"].isin([position])]

    html = HTML.column(wording.names(dq.columns)[position], kind, findings, texts, notes)
    return html, [_chart(metric, table, len(tables)) for metric, table in tables.items()]


def _fit_an_axis(edges: list[Any]) -> bool:
    """Whether a browser's floats can tell the edges apart, and write them briefly."""
    if not all(isinstance(edge, int | float) for edge in edges):
        return False
    size = max(abs(edges[0]), abs(edges[-1]))
    return 1e-4 < size < 1e15 and edges[-1] - edges[0] > size * 1e-6


def _chart(metric: str, measurement: Measurement, neighbours: int) -> "Spec":
    from dqlab.views import charts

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


def missing(dq: "DataQuality", *, values: bool = True) -> Charted:
    """Without `values`, stretches of time are numbered."""
    from dqlab.views import charts

    columns = dq.columns
    if not columns or not dq.metric("rows"):
        return ui.empty("There is nothing to map yet."), []
    profile = dq.profile(metrics=["missing_rate"])
    overall = pd.Series([profile.measure("missing_rate", column).value for column in columns], dtype=float)
    gappy = overall[overall > 0].sort_values(ascending=False, kind="stable").index
    if gappy.empty:
        return ui.empty("No value is missing."), []
    rates = dq.missing_map()
    by_time = rates.index.name == "start"
    starts = [label or "no time" for label in charts.ticks(rates.index.tolist())]
    if by_time and not values:
        starts = [f"stretch {at + 1}" for at in range(len(starts))]
    names, cells = wording.names(columns), []
    for rank, position in enumerate(gappy[:MOST_MAPPED]):
        name = display.cell(names[position])
        for order, (start, rate) in enumerate(zip(starts, rates.iloc[:, position].tolist(), strict=True)):
            if pd.notna(rate):
                where = f"{name}, from {'' if by_time else 'row '}{start}"
                x, y = charts.key(order, start), charts.key(rank, name)
                cells.append(charts.Cell(x, y, rate, display.percent(rate), where))
    places = [charts.key(order, start) for order, start in enumerate(starts)]
    return HTML.missing(len(gappy), len(columns)), [
        charts.missing_map(cells, places, "time" if by_time else "row")
    ]


def correlations(dq: "DataQuality", *, values: bool = True) -> Charted:
    from dqlab.views import charts

    pairs = dq.pairs(metrics=["correlation"])
    every = pairs.to_frame()
    table = every.dropna(subset="correlation")
    table = table.sort_values("correlation", key=abs, ascending=False, kind="stable")
    ranked = list(zip(table["a_position"], table["b_position"], table["correlation"], strict=True))
    cap = Markup()
    if pairs.capped:
        cap = ui.note(
            f"The cap was hit: only {len(pairs):,} of {pairs.possible:,} pairs were compared. "
            + for_owner(dq, "dq.configure(max_pairs=...) raises the cap.")
        )
    if not ranked:
        why = "It takes two columns of numbers that vary."
        if len(every) and values:
            a, b = (dq.columns[every[side].iloc[0]] for side in ("a_position", "b_position"))
            why = pairs.measure("correlation", a, b).reason
        return ui.empty(f"There is no correlation to show. {why}") + cap, []
    names = list(map(display.cell, wording.names(dq.columns)))
    involved = list(dict.fromkeys(position for a, b, _ in ranked for position in (a, b)))
    shown = set(involved[:MOST_MAPPED])
    cells = [
        charts.Cell(
            charts.key(x, names[x]), charts.key(y, names[y]), r, f"{r:.3f}", f"{names[x]} and {names[y]}"
        )
        for a, b, r in ranked
        if a in shown and b in shown
        for x, y in [sorted((a, b))]
    ]
    strongest = [f"{names[a]} with {names[b]} ({r:.2f})" for a, b, r in ranked[:3] if abs(r) > _WEAKEST_NAMED]
    return HTML.correlations(strongest, len(involved)) + cap, [charts.correlation_map(cells)]
