"""The charts: the histograms that the user asked for, and those of the job's own running."""

import json
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from dqlab.common import display
from dqlab.views import charts, wording
from dqlab.views.charts import Bar, Spec
from dqlab.views.job.macros import HTML
from dqlab.views.templates import controls, ui
from dqlab.views.wording import plain

PAGE, MOST_LABELS = 4, 10
_FEWEST_BINS, _MOST_TICKS = 6, 4


class _Measure(NamedTuple):
    title: str
    spell: Callable[[float], str]
    counted: str = "batches"


def _rows(edge: float) -> str:
    return f"{edge:,.0f}"


_OF_STEP = {
    "seconds": _Measure("Time per batch", wording.duration),
    "batch_rows": _Measure("Rows per batch", _rows),
    "errors": _Measure("Errors per batch (rows quarantined)", _rows),
}
_OF_JOB = {
    "batch_bytes": _Measure("Size of a batch as read", wording.size),
    "memory_bytes": _Measure("Memory held by Arrow", wording.size),
    "partition_bytes": _Measure("Size of a partition", wording.size, "partitions"),
}


def of_values(bins: pd.DataFrame, page: int) -> dict[str, str]:
    groups = [own for _, own in bins[bins["measure"] == "values"].groupby("step", sort=False)]
    if not groups:
        way = "Add a step such as steps.histogram(column) to count a column's values as they pass."
        return {"body": ui.empty(f"This job has no histogram to show. {way}")}
    page = max(0, min(page, (len(groups) - 1) // PAGE))
    specs = list(map(_values, groups[page * PAGE : (page + 1) * PAGE]))
    return {"chart": _grid(specs, 2), "more": controls.pager("page", page, PAGE, len(groups))}


def _values(bins: pd.DataFrame) -> Spec:
    ranged, labelled = bins.dropna(subset="low"), bins[bins["low"].isna()]
    asides = [f"step {plain(bins['step'].iloc[0])}"]
    if len(ranged):
        bars = [
            Bar("", f"{display.number(low)} to {display.number(high)}", rows, f"{rows:,}")
            for low, high, rows in zip(ranged["low"], ranged["high"], ranged["count"], strict=True)
        ]
        spec = charts.histogram("", bars, [*ranged["low"], float(ranged["high"].iloc[-1])], 2)
        asides += map("{:,} {}".format, labelled["count"], labelled["label"].map(lambda own: own.strip("()")))
    else:
        shown = labelled.nlargest(MOST_LABELS, "count")
        names = [display.cell(label) if label.strip() else display.quoted(label) for label in shown["label"]]
        bars = [Bar(name, name, rows, f"{rows:,}") for name, rows in zip(names, shown["count"], strict=True)]
        spec = charts.ranked_bars("", bars, 2)
        if len(shown) < len(labelled):
            asides.append(f"the {len(shown)} commonest of {len(labelled):,} values")
    return _titled(spec, plain(bins["column"].iloc[0]), ", ".join(asides), 2)


def of_running(bins: pd.DataFrame, steps: pd.DataFrame, chosen: str) -> dict[str, str]:
    own = _doubling_row(bins[bins["step"] == chosen], _OF_STEP, f"step {plain(chosen)}")
    return {
        "body": HTML.timing(steps, chosen, has_batches=bool(own)),
        "chart": _grid([*own, *_doubling_row(bins, _OF_JOB, "the whole job")], 3),
        "more": ui.note("Each bin is twice as wide as the one before." if own else ""),
    }


def _doubling_row(bins: pd.DataFrame, measures: dict[str, _Measure], whose: str) -> list[Spec]:
    chosen = ((bins[bins["measure"] == name], measure) for name, measure in measures.items())
    return [_titled(_doubling(own, measure), measure.title, whose, 3) for own, measure in chosen if len(own)]


def _doubling(bins: pd.DataFrame, measure: _Measure) -> Spec:
    """The bins are drawn equally wide, which makes the scale logarithmic and leaves a place for zero."""
    edges, counts = [*bins["low"], bins["high"].iloc[-1]], bins["count"].tolist()
    while len(counts) < _FEWEST_BINS:  # A lone bar would fill the chart.
        is_before = len(counts) % 2 and edges[0] > (1 if measure.spell is not wording.duration else 0)
        edges = [edges[0] / 2, *edges] if is_before else [*edges, edges[-1] * 2]
        counts = [0, *counts] if is_before else [*counts, 0]
    said = list(map(measure.spell, edges))
    bars = [
        Bar("", f"{said[at]} to under {said[at + 1]}" if edges[at] else "0", count, f"{count:,}")
        for at, count in enumerate(counts)
    ]
    axis = charts.labelled_axis(list(enumerate(said))[:: -(-len(counts) // _MOST_TICKS)], "")
    return charts.histogram("", bars, range(len(edges)), 3, axis=axis, counted=measure.counted)


def _titled(spec: Spec, title: str, aside: str, neighbours: int) -> Spec:
    look = {"subtitleColor": "gray", "offset": 8, "limit": charts.ROW_WIDTH // neighbours - 40}
    return spec | {"title": {"text": title, "subtitle": aside, **look}}


def _grid(specs: list[Spec], columns: int) -> str:
    return json.dumps(charts.stacked([{"concat": specs, "columns": columns, "spacing": 22}])) if specs else ""
