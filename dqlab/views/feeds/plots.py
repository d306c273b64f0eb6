"""A feed's model and observations, above bars for each status code. Their x is a window's position."""

import functools
import json
from typing import Any

import altair as alt

from dqlab.views import charts, theme
from dqlab.views.axis import Axis, Ticks
from dqlab.views.charts import Spec

_HEIGHT, _CODE_HEIGHT = 190, 20
# Each code has its own scale, so that rare ones show. This keeps a lone stray from filling its row.
_LEAST_PEAK = 4
_GREY = "#808080"
_CODE_COLOURS = {r"^4\d\d$": theme.WARNING, r"^5\d\d$": theme.ERROR}


def feed(rows: list[Spec], codes: list[Spec], axis: Axis, extent: tuple[float, float], title: str) -> Spec:
    span, below = axis.everything, (axis.ticks(axis.everything, fewest=3), axis.title)
    parts = [charts.filled(_model(span, None if codes else below, extent, title), rows)]
    if codes:
        peaks = tuple(dict.fromkeys((row["code"], row["peak"]) for row in codes))
        parts.append(charts.filled(_codes(span, below, peaks), codes))
    return charts.stacked(parts)


# Altair takes longer than all the rest of a redraw.
@functools.lru_cache(maxsize=8)
def _model(span: range, below: tuple[Ticks, str] | None, extent: tuple[float, float], title: str) -> Spec:
    def y(field: str) -> alt.Y:
        labels = "abs(datum.value) >= 1e4 ? format(datum.value, '.4~s') : datum.label"
        axis = charts.beside(tickCount=4, labelExpr=labels)
        return alt.Y(
            f"{field}:Q", title=None, axis=axis, scale=alt.Scale(domain=extent, nice=True, zero=False)
        )

    def x(field: str) -> alt.X:
        return charts.along(field, span, charts.labelled_axis(*below) if below else None)

    across: Any = {"x": x("left"), "x2": "right:Q"}
    points = charts.only("point").encode(x=x("middle"))
    outliers = points.transform_filter("datum.outlier")
    tooltip = ["when:N", alt.Tooltip("seen:N", title="observed"), alt.Tooltip("usual:N", title="expected")]
    marks = [
        charts.only("incident").mark_rect(color=theme.faded(theme.WARNING, 0.2)).encode(**across),
        points.mark_area(color=theme.faded(_GREY, 0.22), clip=True).encode(y=y("low"), y2="high:Q"),
        points.mark_line(color="currentColor", opacity=0.6, strokeWidth=1, strokeDash=[3, 2])
        .encode(y=y("expected"))
        .properties(name="expected"),
        outliers.mark_rule(color=theme.ERROR)
        .encode(y=y("observed"), y2="expected:Q")
        .properties(name="ties"),
        points.transform_filter("!datum.outlier")
        .mark_circle(color=theme.DATA, size=16, opacity=1)
        .encode(y=y("observed"))
        .properties(name="observed"),
        outliers.mark_circle(color=theme.ERROR, size=26, opacity=1)
        .encode(y=y("observed"))
        .properties(name="outliers"),
        charts.only("point").mark_rect(color="transparent").encode(tooltip=tooltip, **across),
    ]
    heading = alt.Title(title, fontWeight="normal", offset=8, frame="group", limit=charts.PLOT_WIDTH)
    return charts.template(alt.layer(*marks, width=charts.PLOT_WIDTH, height=_HEIGHT, title=heading))


@functools.lru_cache(maxsize=8)
def _codes(span: range, below: tuple[Ticks, str], peaks: tuple[tuple[str, int], ...]) -> Spec:
    rows = len(peaks)
    labels = json.dumps([f"{code} (≤{peak:,})" for code, peak in peaks])
    side = charts.beside(
        values=[at + 0.7 for at in range(rows)],
        labelExpr=f"{labels}[floor(datum.value)]",
        labelLimit=charts.GUTTER - 6,
        grid=False,
    )
    scale = alt.Scale(domain=[0, rows], reverse=True, nice=False)
    tests = (f"test(/{pattern}/, datum.code) ? '{colour}' : " for pattern, colour in _CODE_COLOURS.items())
    bars = alt.Chart(width=charts.PLOT_WIDTH, height=_CODE_HEIGHT * rows).mark_rect()
    bars = bars.transform_calculate(
        bottom="datum.row + 1",
        top=f"datum.row + 1 - max(0.08, 0.85 * datum.count / max(datum.peak, {_LEAST_PEAK}))",
        colour="".join(tests) + f"'{theme.faded(theme.DATA, 0.6)}'",
    ).encode(
        x=charts.along("left", span, charts.labelled_axis(*below)),
        x2="right:Q",
        y=alt.Y("top:Q", title=None, axis=side, scale=scale),
        y2="bottom:Q",
        color=alt.Color("colour:N", scale=None),
        tooltip=["when:N", "code:N", "count:Q"],
    )
    title = alt.Title("status codes", fontWeight="normal", offset=0, frame="group")
    return charts.template(bars.properties(name="codes", title=title))
