"""The timeline with its strip of weights, and the heat map. Their x is a window's position."""

import functools
import json
import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views import charts, fields, theme, wording
from dqlab.views.axis import Axis, Ticks, runs
from dqlab.views.charts import GUTTER, PLOT_WIDTH, Spec, along, beside, only
from dqlab.views.windows.model import MOST_COLUMNS, WindowsFocus, WindowsViewModel

MOST_POINTS = 400
_FEW_POINTS = 40
_GUTTER_LETTERS = 20
_LINE_HEIGHT, _STRIP_HEIGHT, _ROW_HEIGHT = 170, 26, 15


def windows_per_point(visible: range) -> int:
    return -(-len(visible) // MOST_POINTS)


def timeline(view: WindowsViewModel, focus: WindowsFocus, band: pd.DataFrame) -> Spec:
    """`band` is the baseline of the chosen metric."""
    axis, visible, is_rate = view.axis, focus.visible(view.axis), fields.is_rate(focus.metric)
    step, sign = windows_per_point(visible), display.APPROXIMATE if band.attrs.get("error") else ""
    spans = [range(start, min(start + step, visible.stop)) for start in visible[::step]]
    weights = view.weights.iloc[visible.start : visible.stop].groupby(np.arange(len(visible)) // step)
    rows = _points(band.reindex(axis.starts), spans, axis, sign, is_rate)
    for run, is_flagged in runs(weights["anomalous"].any().to_numpy(float)):
        if is_flagged:
            rows.append({"kind": "region", "left": spans[run[0]].start, "right": spans[run[-1]].stop})
    selection = focus.selection(axis)
    if seen := range(max(selection.start, visible.start), min(selection.stop, visible.stop)):
        rows.append({"kind": "selected", "left": seen.start, "right": seen.stop})
    title = focus.subject(view)
    has_unit = focus.metric in ("mean", "median", "std", "min", "max")
    if has_unit and view.dq.metric("kind", focus.columns[0]) == "duration":
        title += ", in seconds"
    line, below = _timeline(visible, axis.ticks(visible), axis.title, is_rate)
    line = line | {"title": {"text": f"{title} ({sign} estimated)" if sign else title, "frame": "group"}}
    spec = charts.stacked(
        [charts.filled(line, rows), charts.filled(below, strip(view.weights["weight"], visible))]
    )
    spec["usermeta"]["span"] = [visible.start, visible.stop]
    return spec


def strip(weights: pd.Series, visible: range) -> list[Spec]:
    """The lowest weight under each point of the timeline."""
    step = windows_per_point(visible)
    under = weights.iloc[visible.start : visible.stop].groupby(np.arange(len(visible)) // step)
    levels = under.min().round(4).tolist()
    return [
        {"left": left, "weight": _plain(level)}
        for left, level in zip([*visible[::step], visible.stop], [*levels, levels[-1]], strict=True)
    ]


def _points(band: pd.DataFrame, spans: list[range], axis: Axis, sign: str, is_rate: bool) -> list[Spec]:
    """A point for each span. Of several windows, the one with the highest score speaks for it."""

    def spelled(value: float) -> str:
        return "" if math.isnan(value) else sign + (display.percent if is_rate else display.number)(value)

    names, step = ["observed", "expected", "low", "high", "score"], len(spans[0])
    table = np.full((len(names), len(spans) * step), np.nan)
    shown = band[names].iloc[spans[0].start : spans[-1].stop].to_numpy(float, na_value=np.nan).T
    table[:, : shown.shape[1]] = np.where(np.isinf(shown), np.nan, shown)
    values, _, lows, highs, scores = table.reshape(len(names), len(spans), step)
    ranks = np.where(np.isnan(values), -1, np.nan_to_num(scores))
    leaders = np.arange(len(spans)) * step + ranks.argmax(axis=1)
    observed, expected, low, high, score = table[:, leaders]
    # A band has no width where the history is constant, so allow for rounding.
    margin, has_value = np.abs(observed) * 1e-9, np.pad(~np.isnan(observed), 1)
    is_outside = ((observed < low - margin) | (observed > high + margin)) & (score > 0)
    drawn = {
        "least": np.fmin.reduce(values, axis=1),
        "most": np.fmax.reduce(values, axis=1),
        "low": np.fmin.reduce(lows, axis=1),
        "high": np.fmax.reduce(highs, axis=1),
        "expected": np.where(step == 1, expected, np.nan),
        # A line cannot show a value with no neighbour.
        "alone": np.where((has_value[:-2] | has_value[2:]) & (len(spans) > _FEW_POINTS), np.nan, observed),
        "outside": np.where(is_outside, observed, np.nan),
    }
    columns = {name: list(map(_plain, own.tolist())) for name, own in drawn.items()} | {
        "when": axis.spelled([range(at, at + 1) for at in (leaders + spans[0].start).tolist()]),
        "observed": [spelled(value) or "no value" for value in observed.tolist()],
        "band": [
            "unknown" if math.isnan(least) else f"{spelled(least)} to {spelled(most)}"
            for least, most in zip(low.tolist(), high.tolist(), strict=True)
        ],
    }
    return [
        {"kind": "point", "left": span.start, "right": span.stop, "middle": (span.start + span.stop) / 2}
        | dict(zip(columns, row, strict=True))
        for span, row in zip(spans, zip(*columns.values(), strict=True), strict=True)
    ]


def _plain(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.12g}")


# Altair takes longer than all the rest of a redraw, and a dragged slider changes only the data.
@functools.lru_cache(maxsize=8)
def _timeline(span: range, ticks: Ticks, title: str, is_rate: bool) -> tuple[Spec, Spec]:
    def y(field: str) -> alt.Y:
        labels = "abs(datum.value) >= 1e7 ? format(datum.value, '.4~s') : datum.label"
        axis = beside(tickCount=4, format="~%") if is_rate else beside(tickCount=4, labelExpr=labels)
        return alt.Y(f"{field}:Q", title=None, axis=axis, scale=alt.Scale(zero=False))

    across: Any = {"x": along("left", span), "x2": "right:Q"}
    points = only("point").encode(x=along("middle", span))
    marks = [
        only("region").mark_rect(color=theme.WARNING, stroke=theme.WARNING, opacity=0.28).encode(**across),
        points.mark_area(color=theme.faded("#808080", 0.22)).encode(y=y("low"), y2="high:Q"),
        only("selected")
        .mark_rect(fill=theme.faded(theme.DATA, 0.12), stroke="currentColor", strokeWidth=0.6)
        .encode(**across),
        points.mark_line(color="#808080", strokeWidth=0.8, strokeDash=[3, 2]).encode(y=y("expected")),
        points.mark_area(
            color=theme.faded(theme.DATA, 0.3), stroke=theme.DATA, strokeWidth=1.2, strokeJoin="round"
        ).encode(y=y("least"), y2="most:Q"),
        points.mark_circle(color=theme.DATA, size=18, opacity=1).encode(y=y("alone")),
        points.mark_circle(color=theme.ERROR, size=30, opacity=1).encode(y=y("outside")),
        # tab.js measures a brush against this layer, which spans the plot.
        only("point")
        .mark_rect(color="transparent")
        .encode(tooltip=["when:N", "observed:N", alt.Tooltip("band:N", title="expected")], **across)
        .properties(name="plot"),
    ]
    below = alt.Chart(width=PLOT_WIDTH, height=_STRIP_HEIGHT).mark_area(
        color=theme.faded(theme.DATA, 0.45), interpolate="step-after"
    )
    side = beside(values=[0, 1], grid=False, labelExpr="datum.value ? 'weight 1' : '0'")
    below = below.encode(
        x=along("left", span, charts.labelled_axis(ticks, title)),
        y=alt.Y("weight:Q", title=None, axis=side, scale=alt.Scale(domain={"unionWith": [0, 1]}, nice=False)),
    )
    return charts.template(alt.layer(*marks, width=PLOT_WIDTH, height=_LINE_HEIGHT)), charts.template(below)


def heat_map(view: WindowsViewModel, scores: pd.DataFrame) -> Spec:
    """Of the columns that moved most."""
    axis, values, names = view.axis, np.nan_to_num(scores.to_numpy(float)), list(view.names.values())
    labels = wording.short_names(view.columns, _GUTTER_LETTERS)
    lefts = axis.starts.searchsorted(scores.index).tolist()
    spans = list(map(range, lefts, [*lefts[1:], len(axis.starts)]))
    times = axis.spelled(spans)
    cells = [
        {"left": span.start, "right": span.stop, "when": when, "score": round(score, 4)}
        | {"y": charts.key(rank, labels[at]), "column": names[at]}
        for rank, at in enumerate(np.argsort(-values.max(axis=0), kind="stable")[:MOST_COLUMNS])
        for span, when, score in zip(spans, times, values[:, at].tolist(), strict=True)
    ]
    rows = len({cell["y"] for cell in cells})
    return charts.filled(_heat_map(axis.everything, axis.ticks(axis.everything), axis.title, rows), cells)


@functools.lru_cache(maxsize=8)
def _heat_map(span: range, ticks: Ticks, title: str, rows: int) -> Spec:
    shades = [theme.faded("#808080", 0.08), theme.faded("#808080", 0.25), theme.WARNING, theme.ERROR]
    words = ["ordinary", "near the limit", "anomalous", "twice the limit or more"]
    chart = alt.Chart(width=PLOT_WIDTH, height=_ROW_HEIGHT * rows).mark_rect()
    chart = chart.transform_calculate(
        level=f"{json.dumps(words)}[datum.score >= 2 ? 3 : datum.score > 1 ? 2 : datum.score > 0.7 ? 1 : 0]"
    ).encode(
        x=along("left", span, charts.labelled_axis(ticks, title)),
        x2="right:Q",
        y=alt.Y(
            "y:O",
            title=None,
            axis=beside(labelExpr=charts.LABEL, labelLimit=GUTTER - 6),
            scale=alt.Scale(paddingInner=0.12),
        ),
        color=alt.Color(
            "level:N",
            title=None,
            scale=alt.Scale(domain=words, range=shades),
            legend=alt.Legend(orient="top", symbolType="square", offset=4),
        ),
        tooltip=["column:N", "when:N", alt.Tooltip("score:Q", title="score ÷ limit", format=".2f")],
    )
    return charts.template(chart)
