"""Altair charts of summaries. Field names are fixed, so users' text is only ever a value."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from dqlab import display
from dqlab.views import theme

Spec = dict[str, Any]

ROW_WIDTH = 840
AXIS_ROOM = 50
_BARS_HEIGHT = 160
_KEY_DIGITS = 6
_LABEL = f"slice(datum.value, {_KEY_DIGITS})"
_LINE = theme.faded("#808080", 0.25)
_INK: Spec = {"labelColor": "currentColor", "titleColor": "currentColor", "titleFontWeight": "normal"}
_SIZES: Spec = {"labelFontSize": theme.SMALL, "titleFontSize": theme.SMALL}
_CONFIG: Spec = {
    "font": theme.FONT,
    "view": {"stroke": None},
    "axis": {**_INK, **_SIZES, "domainColor": _LINE, "tickColor": _LINE, "gridColor": _LINE},
    "legend": {**_INK, **_SIZES, "gradientThickness": 8, "gradientLength": 90},
    "title": {"color": "currentColor", "anchor": "start", "fontSize": theme.SMALL, "fontWeight": 600},
    "text": {"color": "currentColor", "fontSize": theme.SMALL},
}


class Bar(NamedTuple):
    label: str
    value: str
    size: float
    rows: str


class Cell(NamedTuple):
    x: str
    y: str
    shade: float
    text: str
    where: str


def key(order: int, label: str) -> str:
    """A place on an axis. Keys sort in the order given, and equal labels stay apart."""
    return f"{order:0{_KEY_DIGITS}}{label}"


def ticks(values: Sequence[Any]) -> list[str]:
    """Short labels for ordered values; times more than a day apart need only their dates."""
    times = [value for value in values if isinstance(value, pd.Timestamp)]
    if len(times) < 2:
        return list(map(display.cell, values))
    daily = (times[-1].date() - times[0].date()).days >= len(times) - 1
    pattern = "%Y-%m-%d" if daily else "%Y-%m-%d %H:%M"
    return [value.strftime(pattern) if isinstance(value, pd.Timestamp) else "" for value in values]


def side_by_side(parts: Sequence[Spec]) -> Spec:
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "hconcat": list(parts),
        "spacing": 24,
        "background": "transparent",
        "config": _CONFIG,
        "usermeta": {"embedOptions": {"renderer": "svg"}},
    }


def upright_bars(title: str, bars: Sequence[Bar], neighbours: int) -> Spec:
    chart = alt.Chart(title=title, width=ROW_WIDTH // neighbours - 70, height=_BARS_HEIGHT).encode(
        x=alt.X("key:O", title=None, axis=_crowded_axis(), scale=alt.Scale(paddingInner=0.15)),
        y=alt.Y("size:Q", title="rows", axis=alt.Axis(tickCount=4, tickMinStep=1, format="~s")),
        # An outline keeps one row among millions visible.
        strokeWidth=alt.condition("datum.size > 0", alt.value(1), alt.value(0)),
        tooltip=["value:N", "rows:N"],
    )
    return _spec(chart.mark_bar(color=theme.DATA, stroke=theme.DATA), _keyed(bars))


def ranked_bars(title: str, bars: Sequence[Bar], neighbours: int) -> Spec:
    room = ROW_WIDTH // max(2, neighbours)
    axis = alt.Axis(labelExpr=_LABEL, labelLimit=room * 0.4, ticks=False, domain=False, labelPadding=6)
    base = alt.Chart().encode(
        y=alt.Y("key:O", title=None, axis=axis, scale=alt.Scale(paddingInner=0.25)),
        x=alt.X("size:Q", axis=None),
        tooltip=["value:N", "rows:N"],
    )
    layers = base.mark_bar(color=theme.DATA) + base.mark_text(align="left", dx=4).encode(text="rows:N")
    return _spec(layers.properties(title=title, width=room * 0.4, height=18 * len(bars)), _keyed(bars))


def missing_map(cells: Sequence[Cell], places: list[str], x_title: str) -> Spec:
    # A root scale keeps a few missing values visible beside many.
    scale = alt.Scale(type="sqrt", domainMin=0, range=_shades(theme.WARNING), interpolate="rgb")
    chart = alt.Chart(width=ROW_WIDTH - 190, height=18 * len({cell.y for cell in cells})).encode(
        x=alt.X("x:O", title=x_title, axis=_crowded_axis(), scale=alt.Scale(domain=places)),
        y=_names(alt.Y, "y:O"),
        color=alt.Color(
            "shade:Q", title="missing", scale=scale, legend=alt.Legend(format=".2~%", tickCount=2)
        ),
        tooltip=["where:N", alt.Tooltip("text:N", title="missing")],
    )
    return _spec(chart.mark_rect(), [cell._asdict() for cell in cells])


def correlation_map(cells: Sequence[Cell]) -> Spec:
    side = len({cell.y for cell in cells})
    step = min(34, 400 // side)
    shades = [theme.OPPOSITE, *_shades(theme.DATA)]
    scale = alt.Scale(domain=[-1, 0, 1], range=shades, interpolate="rgb")
    base = alt.Chart().encode(
        x=_names(alt.X, "x:O", labelAngle=-45),
        y=_names(alt.Y, "y:O"),
        tooltip=[alt.Tooltip("where:N", title="columns"), alt.Tooltip("text:N", title="correlation")],
    )
    squares = base.mark_rect().encode(color=alt.Color("shade:Q", title="correlation", scale=scale))
    figures = base.mark_text(fontSize=9).encode(text=alt.Text("shade:Q", format=".2f"))
    layers = [squares, figures.transform_filter("abs(datum.shade) >= 0.3")] if step >= 28 else [squares]
    chart = alt.layer(*layers, width=step * len({cell.x for cell in cells}), height=step * side)
    return _spec(chart, [cell._asdict() for cell in cells])


def _shades(colour: str) -> list[str]:
    return [theme.faded(colour, 0.07), colour]


def _names(channel: type[alt.X] | type[alt.Y], field: str, **options: Any) -> Any:
    axis = alt.Axis(labelExpr=_LABEL, labelLimit=120, ticks=False, domain=False, labelPadding=6, **options)
    return channel(field, title=None, axis=axis, scale=alt.Scale(paddingInner=0.06))


def _crowded_axis() -> alt.Axis:
    return alt.Axis(
        labelExpr=_LABEL, labelAngle=0, labelOverlap="greedy", labelSeparation=14, ticks=False, labelPadding=5
    )


def _keyed(bars: Sequence[Bar]) -> list[Spec]:
    return [{"key": key(order, bar.label), **bar._asdict()} for order, bar in enumerate(bars)]


def _spec(chart: Any, rows: list[Spec]) -> Spec:
    # Not at the top level, where the user's own Altair theme would apply.
    spec = chart.to_dict(validate=False, context={"top_level": False})
    for layer in spec.get("layer", []):
        layer.pop("data", None)
    # As one string, the rows pass through Panel and Bokeh untouched, and many times faster.
    return spec | {"data": {"values": json.dumps(rows), "format": {"type": "json"}}}
