"""The charted parts of the overview: an opened column, missing values and correlations.

The charts are imported where they are drawn, so that a column's figures need not wait for Altair.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

from dqlab.common import display
from dqlab.common.errors import RowsUnavailable
from dqlab.metrics.measurement import ERROR, is_known
from dqlab.table import meanings
from dqlab.views import wording
from dqlab.views.findings import Found, quick
from dqlab.views.gate import for_owner, for_reader
from dqlab.views.overview import bars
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
    "number_rate": "Plain numbers",
    "date_rate": "Reads as date",
    "boolean_rate": "Reads as boolean",
}
_FIGURES = {"number": _RANGE | _SIGNS | _SHAPE, "timestamp": _RANGE, "duration": _RANGE, "text": _TEXT}

_CHARTS = {
    **dict.fromkeys(BINNED_KINDS, ("histogram", "top_values")),
    "text": ("top_values", "shapes", "lengths"),
    "mixed": ("top_values", "types"),
    "empty": (),
}
MOST_MAPPED, _MAPPED_LETTERS = 25, 34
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
            measurement = bars.measured(dq, metric, key)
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

    about = f"{wording.meanings(dq)[position]}, stored as {kind}"
    html = HTML.column(wording.names(dq.columns)[position], about, findings, texts, notes)
    return html, [bars.chart(metric, table, key, position, len(tables)) for metric, table in tables.items()]


def missing(dq: "DataQuality", *, values: bool = True) -> Charted:
    """Without `values`, stretches of time are numbered."""
    from dqlab.views import charts

    columns = dq.columns
    if not columns or not dq.metric("rows"):
        return ui.empty("There is nothing to map yet."), []
    profile = dq.profile(metrics=["missing_rate"])
    overall = pd.Series([profile.measure("missing_rate", column).value for column in columns], dtype=float)
    # A blank tick box is an answer.
    is_blank_box = (overall > 0) & (dq.meanings()["meaning"] == meanings.TICK_BOX).to_numpy()
    boxes = HTML.tick_boxes(int(is_blank_box.sum()))
    gappy = overall[(overall > 0) & ~is_blank_box].sort_values(ascending=False, kind="stable").index
    if gappy.empty:
        return ui.empty("No value is missing.") + boxes, []
    rates = dq.missing_map()
    by_time = rates.index.name == "start"
    starts = [label or "no time" for label in charts.ticks(rates.index.tolist())]
    if by_time and not values:
        starts = [f"stretch {at + 1}" for at in range(len(starts))]
    names, cells = wording.short_names(columns, _MAPPED_LETTERS), []
    for rank, position in enumerate(gappy[:MOST_MAPPED]):
        name = names[position]
        for order, (start, rate) in enumerate(zip(starts, rates.iloc[:, position].tolist(), strict=True)):
            if pd.notna(rate):
                where = f"{name}, from {'' if by_time else 'row '}{start}"
                x, y = charts.key(order, start), charts.key(rank, name)
                cells.append(charts.Cell(x, y, rate, display.percent(rate), where))
    places = [charts.key(order, start) for order, start in enumerate(starts)]
    return HTML.missing(len(gappy), len(columns)) + boxes, [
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
        is_number = [dq.metric("kind", key) == "number" for key in dq.columns]
        compared = zip(every["a_position"], every["b_position"], strict=True)
        if values and (pair := next(((a, b) for a, b in compared if is_number[a] and is_number[b]), None)):
            a, b = (dq.columns[at] for at in pair)
            why = pairs.measure("correlation", a, b).reason
        return ui.empty(f"There is no correlation to show. {why}") + cap, []
    names = wording.short_names(dq.columns, _MAPPED_LETTERS)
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
