"""The timeline with its strip of weights, and the heat map. Their x is a window's position."""

import functools
import json
from typing import Any

import altair as alt

from dqlab.views import charts, theme
from dqlab.views.axis import Axis, Ticks
from dqlab.views.charts import GUTTER, PLOT_WIDTH, Spec, along, beside, only

_LINE_HEIGHT, _STRIP_HEIGHT, _ROW_HEIGHT = 170, 26, 15


def timeline(rows: list[Spec], weights: list[Spec], axis: Axis, span: range, *, is_rate: bool) -> Spec:
    line, strip = _timeline(span, axis.ticks(span), axis.title, is_rate)
    spec = charts.stacked([charts.filled(line, rows), charts.filled(strip, weights)])
    spec["usermeta"]["span"] = [span.start, span.stop]
    return spec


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
    strip = alt.Chart(width=PLOT_WIDTH, height=_STRIP_HEIGHT).mark_area(
        color=theme.faded(theme.DATA, 0.45), interpolate="step-after"
    )
    side = beside(values=[0, 1], grid=False, labelExpr="datum.value ? 'weight 1' : '0'")
    strip = strip.encode(
        x=along("left", span, charts.labelled_axis(ticks, title)),
        y=alt.Y("weight:Q", title=None, axis=side, scale=alt.Scale(domain={"unionWith": [0, 1]}, nice=False)),
    )
    return charts.template(alt.layer(*marks, width=PLOT_WIDTH, height=_LINE_HEIGHT)), charts.template(strip)


def heat_map(cells: list[Spec], axis: Axis) -> Spec:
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
