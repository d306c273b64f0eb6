"""A feed's model and observations, above bars for each status code. Their x is a window's position."""

import functools
import json
import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views import charts, theme
from dqlab.views.axis import Axis, Ticks
from dqlab.views.charts import Spec
from dqlab.views.feeds import words
from dqlab.views.feeds.focus import FeedsFocus
from dqlab.views.feeds.macros import HTML
from dqlab.views.feeds.reading import FeedsViewModel
from dqlab.views.templates import ui

MOST_CODES = 8
_HEIGHT, _CODE_HEIGHT = 190, 20
# Each code has its own scale, so that rare ones show. This keeps a lone stray from filling its row.
_LEAST_PEAK = 4
_GREY = "#808080"
_CODE_COLOURS = {r"^4\d\d$": theme.WARNING, r"^5\d\d$": theme.ERROR}


def parts(reading: FeedsViewModel, focus: FeedsFocus) -> dict[str, str]:
    """The chart as JSON, and its caption."""
    every = focus.models(reading)
    if every.empty:
        return {"caption": ui.empty(_why_no_chart(reading, focus))}
    visible = focus.visible(every["start"])
    models = every.iloc[visible.start : visible.stop]
    axis = Axis(pd.DatetimeIndex(models["start"]), focus.interval)
    incident = reading.incident(focus.picked)
    rows, span = _points(models, axis), range(0)
    if incident is not None:
        first = int(models["end"].searchsorted(incident["start"], side="right"))
        if span := range(first, axis.span(incident["start"], incident["end"]).stop):
            rows.append({"kind": "incident", "left": span.start, "right": span.stop})
    unit = " in bytes," if reading.is_of_files and focus.measure in ("size.mean", "size.std") else ""
    window = words.length(focus.interval).removeprefix("1 ")
    title = f"{words.measure(focus.measure, reading.noun)}{unit} per {window}"
    codes, hidden = _codes(reading, focus, models, axis)
    spec = _spec(rows, codes, axis, _extent(models), title)
    notes = [f"{display.count(hidden, 'rarer code')} left out; aggregates() has all."] if hidden else []
    if models["expected"].isna().all():
        notes.append("This model was still learning in these windows, so it expected nothing.")
    if incident is not None and incident["end"] <= every["start"].iloc[0]:
        notes.append("The incident is older than the windows kept at this interval. Try a longer interval.")
    return {"chart": json.dumps(spec), "caption": HTML.caption(visible, len(every), bool(span), notes)}


def _why_no_chart(reading: FeedsViewModel, focus: FeedsFocus) -> str:
    if not reading.is_known(focus.feed):
        return "No file of this feed has been seen."
    if (scales := focus.tested(reading)) is not None:
        interval, delay = map(words.length, scales)
        return f"This measure has no tests at these settings. Try interval {interval}, delay {delay}."
    return "The chart starts when the first window has closed and its delay has passed."


def _points(models: pd.DataFrame, axis: Axis) -> list[Spec]:
    rows = []
    for at, (one, when) in enumerate(
        zip(models.itertuples(), axis.labels(list(axis.everything)), strict=True)
    ):
        numbers = {name: float(getattr(one, name)) for name in ("observed", "expected", "low", "high")}
        said = {name: words.amount(value) for name, value in numbers.items()}
        usual = f"{said['expected']} ({said['low']} to {said['high']})"
        rows.append(
            {"kind": "point", "left": at, "middle": at + 0.5, "right": at + 1, "outlier": bool(one.outlier)}
            | {name: value if math.isfinite(value) else None for name, value in numbers.items()}
            | {"when": when, "seen": said["observed"]}
            | {"usual": "still learning" if math.isnan(one.expected) else usual}
        )
    return rows


def _extent(models: pd.DataFrame) -> tuple[float, float]:
    """All dots and the line, and the band as far as it does not squash them: a young model's is very wide."""
    inner, outer = (models[pair].to_numpy("float64") for pair in (["observed", "expected"], ["low", "high"]))
    inner, outer = inner[np.isfinite(inner)], outer[np.isfinite(outer)]
    if not len(inner):
        return 0, 1
    least, most = float(inner.min()), float(inner.max())
    room = most - least or abs(most) or 1
    low = max(min(least, outer.min(initial=least)), least - room)
    high = min(max(most, outer.max(initial=most)), most + room)
    return (float(low), float(high)) if low < high else (min(least, 0), max(most, 0) + room / 2)


def _codes(
    reading: FeedsViewModel, focus: FeedsFocus, models: pd.DataFrame, axis: Axis
) -> tuple[list[Spec], int]:
    """Bars for the commonest status codes of these windows, and the number of other codes."""
    if (status := reading.status) is None:
        return [], 0
    counts = reading.monitor.aggregates(
        group=reading.group(focus.feed),
        interval=focus.interval,
        delay=focus.delay,
        start=models["start"].iloc[0],
        end=models["end"].iloc[-1],
    )
    prefix = f"{status}."
    counts = counts.set_index("start").reindex(axis.starts)
    counts = counts[
        [name for name in counts if name.startswith(prefix) and name != f"{prefix}unusual"]
    ].fillna(0)
    totals = counts.sum()
    seen = totals[totals > 0].sort_values(ascending=False, kind="stable").index
    whens, rows = axis.labels(list(axis.everything)), []
    for order, name in enumerate(sorted(seen[:MOST_CODES])):
        code, values = display.cell(name.removeprefix(prefix)), counts[name].to_numpy()
        common = {"code": code, "row": order, "peak": int(values.max())}
        rows += [
            common | {"left": at, "right": at + 1, "count": int(values[at]), "when": whens[at]}
            for at in np.flatnonzero(values).tolist()
        ]
    return rows, max(0, len(seen) - MOST_CODES)


def _spec(rows: list[Spec], codes: list[Spec], axis: Axis, extent: tuple[float, float], title: str) -> Spec:
    span, below = axis.everything, (axis.ticks(axis.everything, fewest=3), axis.title)
    parts = [charts.filled(_model(span, None if codes else below, extent, title), rows)]
    if codes:
        peaks = tuple(dict.fromkeys((row["code"], row["peak"]) for row in codes))
        parts.append(charts.filled(_code_bars(span, below, peaks), codes))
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
def _code_bars(span: range, below: tuple[Ticks, str], peaks: tuple[tuple[str, int], ...]) -> Spec:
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
