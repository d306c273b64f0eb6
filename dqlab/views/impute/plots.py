"""The error of each method against its run time, and the candidates over a gap."""

import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dqlab import display
from dqlab.views import charts, theme
from dqlab.views.axis import Axis
from dqlab.views.charts import Spec
from dqlab.views.impute import leaderboard
from dqlab.views.impute.trial import Trial

_GREY = "#909090"
_MOST_POINTS, _MOST_DOTS = 600, 120
_DASHES = ([1, 0], [1, 0], [6, 3], [2, 3])
_QUICKEST = 0.001


def tradeoff(trial: Trial) -> Spec:
    ranked = trial.ranked
    rows = [
        {"method": name, "seconds": max(figures["seconds"], _QUICKEST), "figure": figures[trial.figure]}
        | {"error": leaderboard.error(figures), "time": leaderboard.duration(figures["seconds"])}
        | {"tied": bool(figures["tied"]), "picked": name == trial.picked}
        for name, figures in ranked.iterrows()
    ]
    powers = np.log10(ranked["seconds"].clip(_QUICKEST))
    decades = [10.0**power for power in range(math.floor(powers.min()), math.floor(powers.max()) + 2)]
    ends = [decades[0] / 1.4, decades[-1]]
    spelled = "datum.value < 1 ? datum.value * 1000 + ' ms' : datum.value + ' s'"
    x = alt.X(
        "seconds:Q",
        title="time for one fit and fill",
        scale=alt.Scale(type="log", domain=ends, nice=False),
        axis=alt.Axis(values=decades, labelExpr=spelled),
    )
    is_wide = not trial.is_categorical and 0 < 5 * ranked["rmse"].min() < ranked["rmse"].max()
    steps: Any = alt.Undefined
    if is_wide:
        low, high = (math.floor(math.log10(end)) for end in (ranked["rmse"].min(), ranked["rmse"].max()))
        steps = [step * 10.0**power for power in range(low, high + 1) for step in (1, 3)]
    y = alt.Y(
        "figure:Q",
        title="accuracy" if trial.is_categorical else "RMSE" + " (log scale)" * bool(is_wide),
        scale=alt.Scale(type="log" if is_wide else "linear", zero=False, nice=False, padding=18),
        axis=alt.Axis(
            tickCount=40 if is_wide else 5,
            values=steps,
            format="~%" if trial.is_categorical else ",~g",
            labelOverlap=True,
        ),
    )
    base = alt.Chart().encode(x=x, y=y, tooltip=["method:N", "error:N", "time:N"])
    dots = base.mark_circle(size=46, opacity=0.85).encode(
        color=alt.condition("datum.tied", alt.value(theme.DATA), alt.value(_GREY))
    )
    picked = base.transform_filter("datum.picked")
    side = f"datum.seconds > {math.sqrt(ends[0] * ends[1])}"
    label = (
        picked.mark_text(
            align=alt.ExprRef(f"{side} ? 'right' : 'left'"),
            dy=-12 if trial.is_categorical else 13,
            limit=150,
            fontWeight=600,
        )
        .transform_calculate(short="split(datum.method, '(')[0]")
        .encode(text="short:N")
    )
    ring = picked.mark_point(size=130, color="currentColor", strokeWidth=1.2, opacity=1)
    words = f"{'Accuracy' if trial.is_categorical else 'Error'} against run time"
    title = alt.Title(words, fontSize=theme.BODY, offset=8)
    chart = alt.layer(dots, ring, label, width=260, height=210, title=title)
    return charts.stacked([charts.filled(charts.template(chart), rows)])


def candidates(values: pd.DataFrame, gap: range, name: str) -> Spec:
    """`values` has the observed ones first, and then the picked method's."""
    axis = Axis(values.index, None)
    offsets = values.index - values.index[0]
    places = np.asarray(offsets // pd.Timedelta(1, "us") if axis.by_time else offsets)
    before, after = max(gap.start - 1, 0), min(gap.stop, len(values) - 1)
    edges = {before, gap.start, gap.stop - 1, after}
    kept = sorted({*axis.everything[:: -(-len(values) // _MOST_POINTS)], *edges})
    observed, *estimates = (_numbers(values.iloc[:, at]) for at in range(values.shape[1]))
    rows: list[Spec] = [{"left": int(places[before]), "right": int(places[after])}]
    for order, numbers in enumerate([observed, *estimates]):
        # A candidate's line sets out from the observed values on either side.
        line = np.where(np.isnan(numbers), observed, numbers)
        rows += [
            {"x": int(places[at]), "y": None if np.isnan(line[at]) else float(line[at]), "when": when}
            | {"key": charts.key(order, values.columns[order]), "method": values.columns[order]}
            | {"value": display.cell(float(numbers[at])), "order": order}
            for at, when in zip(kept, axis.labels(kept), strict=True)
            if not order or before <= at <= after
        ]
    ticks = [(int(places[at]), label) for at, label in axis.ticks(axis.everything)]
    is_duration = values.dtypes.iloc[0].kind == "m"
    chart = _lines(
        charts.labelled_axis(ticks, axis.title), name + " (s)" * is_duration, values.shape[1], len(kept)
    )
    return charts.stacked([charts.filled(charts.template(chart), rows)])


def _numbers(values: pd.Series) -> np.ndarray:
    numbers = (values.dt.total_seconds() if values.dtype.kind == "m" else values).to_numpy(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _lines(below: alt.Axis, title: str, count: int, points: int) -> Any:
    legend = alt.Legend(orient="top", labelExpr=charts.LABEL, labelLimit=240, offset=6, symbolSize=400)
    colours = alt.Scale(range=["currentColor", theme.DATA, _GREY, _GREY][:count])
    across = alt.Scale(nice=False, zero=False)
    base = alt.Chart().encode(
        x=alt.X("x:Q", axis=below, scale=across),
        y=alt.Y("y:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4)),
    )
    shade = alt.Chart().mark_rect(color=theme.faded(theme.WARNING, 0.12)).encode(x="left:Q", x2="right:Q")
    lines = base.mark_line(strokeJoin="round").encode(
        stroke=alt.Stroke("key:N", title=None, scale=colours, legend=legend),
        strokeDash=alt.StrokeDash(
            "key:N", title=None, scale=alt.Scale(range=list(_DASHES[:count])), legend=legend
        ),
        strokeWidth=alt.condition("datum.order == 1", alt.value(2.5), alt.value(1.3)),
    )
    # Without dots, a value between two gaps would not show.
    dots = base.mark_circle(size=22 if points <= _MOST_DOTS else 6, opacity=1).encode(
        fill=alt.Fill("key:N", scale=colours, legend=None), tooltip=["method:N", "when:N", "value:N"]
    )
    return alt.layer(
        shade.transform_filter("isValid(datum.left)"),
        lines.transform_filter("isValid(datum.key)"),
        dots.transform_filter("datum.value && datum.order <= 1"),
        width=charts.ROW_WIDTH - 10,
        height=150,
    )
