"""Vega-Lite charts of summaries. Field names are fixed, so users' text is only ever a value.

Those of a table and its columns are plain dicts: a report has dozens, and Altair takes 40 ms for each.
"""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from dqlab.common import display
from dqlab.views import theme

Spec = dict[str, Any]

ROW_WIDTH = 840
# The same room for labels keeps the windows of stacked charts above one another.
GUTTER = 120
PLOT_WIDTH = ROW_WIDTH - GUTTER
_BARS_HEIGHT = 160
_KEY_DIGITS = 6
# A bar apart is as wide as the others, or as one of this many.
_FEWEST_STEPS = 10
# A layer of this colour gives each bar a target for the pointer, however short the bar.
_UNSEEN = "transparent"
LABEL = f"slice(datum.value, {_KEY_DIGITS})"
_LINE, _WASH = theme.faded("#808080", 0.25), theme.faded("#808080", 0.08)
_INK: Spec = {"labelColor": "currentColor", "titleColor": "currentColor", "titleFontWeight": "normal"}
_SIZES: Spec = {"labelFontSize": theme.SMALL, "titleFontSize": theme.SMALL}
_NAMES_AXIS: Spec = {"labelExpr": LABEL, "ticks": False, "domain": False, "labelPadding": 6}
_CROWDED_AXIS: Spec = {"labelExpr": LABEL, "ticks": False, "labelAngle": 0, "labelPadding": 5}
_CROWDED_AXIS |= {"labelOverlap": "greedy", "labelSeparation": 14}
_CONFIG: Spec = {
    "font": theme.FONT,
    "view": {"stroke": None},
    "axis": {**_INK, **_SIZES, "domainColor": _LINE, "tickColor": _LINE, "gridColor": _LINE},
    "legend": {**_INK, **_SIZES, "gradientThickness": 8, "gradientLength": 90},
    "title": {"color": "currentColor", "anchor": "start", "fontSize": theme.SMALL, "fontWeight": 600},
    "text": {"color": "currentColor", "fontSize": theme.SMALL},
}


class Bar(NamedTuple):
    """A view leads to the rows of a bar that has a `link`. One that is `apart` holds far outliers."""

    label: str
    value: str
    size: float
    rows: str
    link: str = ""
    apart: bool = False


class Cell(NamedTuple):
    x: str
    y: str
    shade: float
    text: str
    where: str


def key(order: int, label: str) -> str:
    """A place on an axis. Keys sort in the order given, and equal labels stay apart."""
    return f"{order:0{_KEY_DIGITS}}{label}"


def ticks(values: Sequence[object]) -> list[str]:
    """Short labels for ordered values; times more than a day apart need only their dates."""
    times = [value for value in values if isinstance(value, pd.Timestamp)]
    if len(times) < 2:
        return list(map(display.cell, values))
    daily = (times[-1].date() - times[0].date()).days >= len(times) - 1
    pattern = "%Y-%m-%d" if daily else "%Y-%m-%d %H:%M"
    return [value.strftime(pattern) if isinstance(value, pd.Timestamp) else "" for value in values]


def side_by_side(parts: Sequence[Spec]) -> Spec:
    return _whole(sum(part.get("width", 0) for part in parts), hconcat=list(parts), spacing=24)


def stacked(parts: Sequence[Spec]) -> Spec:
    return _whole(max(part.get("width", 0) for part in parts), vconcat=list(parts), spacing=10)


def _whole(plots: float, **layout: object) -> Spec:
    """`plots` is the width of the plots without their labels. chart.js fits that to the room there is."""
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        **layout,
        "background": "transparent",
        "config": _CONFIG,
        "usermeta": {"embedOptions": {"renderer": "svg"}, "plots": plots if plots > ROW_WIDTH / 2 else 0},
    }


def upright_bars(title: str, bars: Sequence[Bar], neighbours: int) -> Spec:
    x = _field("key", "ordinal", title=None, axis=_CROWDED_AXIS, scale={"paddingInner": 0.15})
    return filled(_upright(title, neighbours, bars, {"x": x}, x), _keyed(bars))


def histogram(
    title: str,
    bars: Sequence[Bar],
    edges: Sequence[float],
    neighbours: int,
    *,
    axis: alt.Axis | None = None,
    counted: str = "rows",
) -> Spec:
    """`edges` are those of the bars that are not apart. The others stand beside the axis, off its scale."""
    low, high = edges[0], edges[-1]
    step, spans = (high - low) / max(len(edges) - 1, _FEWEST_STEPS), list(pairwise(edges))
    spans = [(low - 2.5 * step, low - 1.5 * step)] * bars[0].apart + spans
    spans += [(high + 1.5 * step, high + 2.5 * step)] * bars[-1].apart
    labels = f"datum.value < {low} || datum.value > {high} ? '' : datum.label"
    plain = {"tickCount": 6, "grid": False, "ticks": False, "labelExpr": labels, "labelFlush": False}
    plain |= {"labelPadding": 5, "labelOverlap": True, "labelSeparation": 10}
    scale = {"domain": [float(spans[0][0]), float(spans[-1][1])], "nice": False, "zero": False}
    x = _field("left", "quantitative", bin="binned", title=None, scale=scale)
    base = {"x": x | {"axis": axis.to_dict(validate=False) if axis else plain}, "x2": {"field": "right"}}
    middle = _field("middle", "quantitative", scale=scale)
    rows = [
        {"left": left, "right": right, "middle": (left + right) / 2, **bar._asdict()}
        for (left, right), bar in zip(spans, bars, strict=True)
    ]
    return filled(_upright(title, neighbours, bars, base, middle, counted, binSpacing=3), rows)


def ranked_bars(title: str, bars: Sequence[Bar], neighbours: int, full: float = 0) -> Spec:
    """`full` is the size that fills the width, unless a bar is longer."""
    room = ROW_WIDTH // max(2, neighbours)
    axis = _NAMES_AXIS | {"labelLimit": room * 0.4}
    base = {
        "y": _field("key", "ordinal", title=None, axis=axis, scale={"paddingInner": 0.25}),
        "x": _field("size", "quantitative", axis=None, scale={"domain": {"unionWith": [0, float(full)]}}),
        "tooltip": [_field("value"), _field("rows")],
    }
    layers = [
        _mark("rect", base | {"x": {"value": 0}, "x2": {"value": "width"}}, color=_UNSEEN),
        _mark("bar", base, color=theme.DATA),
        _mark("text", base | {"text": _field("rows")}, align="left", dx=4),
    ]
    chart = {"layer": layers, "title": title, "width": room * 0.45, "height": 18 * len(bars)}
    return filled(chart, _keyed(bars))


def missing_map(cells: Sequence[Cell], places: list[str], x_title: str) -> Spec:
    # A root scale keeps a few missing values visible beside many.
    shades = [theme.faded(theme.WARNING, 0.2), theme.WARNING]
    scale = {"type": "sqrt", "domainMin": 0, "range": shades, "interpolate": "rgb"}
    legend, across = {"format": ".2~p", "tickCount": 2}, {"domain": places, "paddingInner": 0.06}
    shade = _field("shade", "quantitative", title="missing", scale=scale, legend=legend)
    encoding = {
        "x": _field("x", "ordinal", title=x_title, axis=_CROWDED_AXIS, scale=across),
        "y": _names("y"),
        "color": {"condition": {"test": "datum.shade > 0", **shade}, "value": _WASH},
        "tooltip": [_field("where"), _field("text", title="missing")],
    }
    size = {"width": ROW_WIDTH - 200, "height": 18 * len({cell.y for cell in cells})}
    return filled(_mark("rect", encoding) | size, [cell._asdict() for cell in cells])


def correlation_map(cells: Sequence[Cell]) -> Spec:
    side = len({cell.y for cell in cells})
    step = min(34, 420 // side)
    shades = [theme.OPPOSITE, theme.faded(theme.DATA, 0.07), theme.DATA]
    scale = {"domain": [-1, 0, 1], "range": shades, "interpolate": "rgb"}
    tooltip = [_field("where", title="columns"), _field("text", title="correlation")]
    base = {"x": _names("x", labelAngle=-45), "y": _names("y"), "tooltip": tooltip}
    shade = _field("shade", "quantitative")
    layers = [_mark("rect", base | {"color": shade | {"title": "correlation", "scale": scale}})]
    if step >= 28:
        figures = _mark("text", base | {"text": shade | {"format": ".2f"}}, fontSize=9)
        layers.append(figures | {"transform": [{"filter": "abs(datum.shade) >= 0.3"}]})
    chart = {"layer": layers, "width": step * len({cell.x for cell in cells}), "height": step * side}
    return filled(chart, [cell._asdict() for cell in cells])


def _upright(
    title: str,
    neighbours: int,
    bars: Sequence[Bar],
    base: Spec,
    middle: Spec,
    counted: str = "rows",
    **look: object,
) -> Spec:
    axis = {"tickCount": 4, "tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : format(datum.value, '~s')"}
    y, foot = _field("size", "quantitative", title=counted, axis=axis), {"value": _BARS_HEIGHT}
    base = base | {"tooltip": [_field("value"), _field("rows", title=counted)]}
    colour = {"condition": {"test": "datum.apart", "value": theme.WARNING}, "value": theme.DATA}
    # An outline keeps one row among millions visible.
    outline = {"condition": {"test": "datum.size > 0", "value": 1}, "value": 0}
    layers = [
        _mark("rect", base | {"y": {"value": 0}, "y2": foot}, color=_UNSEEN),
        _mark("bar", base | {"y": y, "fill": colour, "stroke": colour, "strokeWidth": outline}, **look),
    ]
    if any(bar.apart for bar in bars):
        # Upright, so that the words have only their own bar below them.
        upright = {"angle": 270, "align": "left", "baseline": "middle", "dx": 6, "limit": _BARS_HEIGHT - 6}
        words = _mark("text", {"x": middle, "y": foot, "text": _field("label")}, **upright)
        layers.append(words | {"transform": [{"filter": "datum.apart"}]})
    width = ROW_WIDTH // max(2, neighbours) - 70
    return {"layer": layers, "title": title, "width": width, "height": _BARS_HEIGHT}


def _field(name: str, kind: str = "nominal", **options: object) -> Spec:
    return {"field": name, "type": kind, **options}


def _mark(kind: str, encoding: Spec, **look: object) -> Spec:
    return {"mark": {"type": kind, **look}, "encoding": encoding}


def _names(field: str, **options: object) -> Spec:
    axis = _NAMES_AXIS | {"labelLimit": 240, **options}
    return _field(field, "ordinal", title=None, axis=axis, scale={"paddingInner": 0.06})


def labelled_axis(places: Sequence[tuple[int, str]], title: str) -> alt.Axis:
    """Labels written in Python, so that the browser's own time zone cannot matter."""
    labels = json.dumps({str(place): label for place, label in places})
    values = [place for place, _ in places]
    return alt.Axis(
        labelOverlap=True,
        labelSeparation=8,
        title=title,
        values=values,
        labelExpr=f"{labels}[datum.value]",
        grid=False,
        labelFlush=False,
    )


def along(field: str, span: range, axis: alt.Axis | None = None) -> alt.X:
    scale = alt.Scale(domain=[span.start, span.stop], nice=False, zero=False)
    return alt.X(f"{field}:Q", scale=scale, axis=axis)


def beside(**options: Any) -> alt.Axis:
    return alt.Axis(minExtent=GUTTER, maxExtent=GUTTER, ticks=False, domain=False, labelPadding=6, **options)


def only(kind: str) -> alt.Chart:
    """A layer of the rows of one `kind`."""
    return alt.Chart().transform_filter(f"datum.kind == '{kind}'")


def _keyed(bars: Sequence[Bar]) -> list[Spec]:
    return [
        {"key": key(order, "" if bar.apart else bar.label), **bar._asdict()} for order, bar in enumerate(bars)
    ]


def template(chart: Any) -> Spec:
    # Not at the top level, where the user's own Altair theme would apply.
    spec = chart.to_dict(validate=False, context={"top_level": False})
    for layer in spec.get("layer", []):
        layer.pop("data", None)
    return dict(spec)


def filled(spec: Spec, rows: list[Spec]) -> Spec:
    # As one string, the rows are compared and swapped whole in the browser, with no new compilation.
    return spec | {"data": {"values": json.dumps(rows), "format": {"type": "json"}}}
