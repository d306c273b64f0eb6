"""A column's gaps, the error of each method against its run time, and the candidates over a gap."""

import functools
import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.imputation.spread import as_numbers
from dqlab.table.labels import as_key
from dqlab.views import charts, theme, wording
from dqlab.views.axis import Axis, Ticks, offsets
from dqlab.views.charts import Spec
from dqlab.views.impute.leaderboard import Leaderboard, error
from dqlab.views.impute.model import Gaps

_GREY = "#909090"
_MOST_POINTS, _MOST_DOTS = 1200, 120
_DASHES = ([1, 0], [1, 0], [6, 3], [2, 3])
_QUICKEST = 0.001
_MOST_BARS = 5
_SHORTEST = (1, 2, 4, 11, 101)


def pattern(gaps: Gaps) -> Spec | None:
    """Among separate things, the places and lengths of the gaps mean nothing."""
    if not len(gaps.table):
        return None
    if gaps.is_of_things:
        return charts.side_by_side([_together(gaps.together, 2)]) if len(gaps.together) else None
    others = [_lengths(gaps.table), *([_together(gaps.together, 4)] if len(gaps.together) else [])]
    size = {"width": charts.ROW_WIDTH - 230 * len(others)}
    return charts.side_by_side([_where(gaps.table, gaps.stretches) | size, *others])


def _where(gaps: pd.DataFrame, starts: pd.Index) -> charts.Spec:
    """The values of a gap that spans several stretches are taken to be evenly spaced."""
    lengths = gaps["length"].to_numpy()
    edges, first, last = (
        offsets(pd.Index(places), starts[0]) for places in (starts, gaps["first"], gaps["last"])
    )
    steps = np.maximum((last - first) / np.maximum(lengths - 1, 1), 1e-3)
    earlier = [np.ceil((edge - first) / steps).clip(0, lengths).sum() for edge in edges[1:]]
    sizes = np.diff([0, *earlier, lengths.sum()])
    prefix = "from " if isinstance(starts, pd.DatetimeIndex) else "from row "
    bars = [
        charts.Bar(label, prefix + label, size, f"{size:,.0f}")
        for label, size in zip(charts.ticks(starts.tolist()), sizes.tolist(), strict=True)
    ]
    return charts.upright_bars("Where the gaps lie", bars, 2)


def _lengths(gaps: pd.DataFrame) -> charts.Spec:
    bars = []
    for _, lengths in gaps["length"].groupby(np.digitize(gaps["length"], _SHORTEST)):
        low, high = lengths.min(), lengths.max()
        label = display.count(low, "value") if low == high else f"{low:,} to {high:,}"
        bars.append(charts.Bar(label, label, len(lengths), display.count(len(lengths), "gap")))
    return charts.ranked_bars("How long they are", bars, 4)


def _together(shares: pd.DataFrame, neighbours: int) -> charts.Spec:
    names = wording.names([as_key(other) for other in shares["other"].head(_MOST_BARS)])
    bars = [
        charts.Bar(name, name, share, display.percent(share))
        for name, share in zip(names, shares["share"], strict=False)
    ]
    return charts.ranked_bars("Missing in the same rows", bars, neighbours, full=1)


def tradeoff(board: Leaderboard) -> Spec:
    ranked = board.ranked
    rows = [
        {"method": name, "seconds": max(figures["seconds"], _QUICKEST), "figure": figures[board.figure]}
        | {"error": error(figures), "time": wording.duration(figures["seconds"])}
        | {"tied": bool(figures["tied"]), "picked": name == board.picked}
        for name, figures in ranked.iterrows()
    ]
    is_wide = not board.is_categorical and 0 < 5 * ranked["rmse"].min() < ranked["rmse"].max()
    times, errors = _powers(ranked["seconds"].clip(_QUICKEST)), _powers(ranked["rmse"]) if is_wide else None
    return charts.stacked([charts.filled(_tradeoff(times, errors, board.is_categorical), rows)])


def _powers(values: pd.Series) -> range:
    """The powers of ten that enclose them."""
    return range(math.floor(math.log10(values.min())), math.floor(math.log10(values.max())) + 2)


# Altair takes longer than all the rest of a redraw, and a click changes only the data.
@functools.lru_cache(maxsize=8)
def _tradeoff(times: range, errors: range | None, is_categorical: bool) -> Spec:
    """With `errors`, their scale is logarithmic."""
    decades = [10.0**power for power in times]
    spelled = "datum.value < 1 ? datum.value * 1000 + ' ms' : datum.value + ' s'"
    x = alt.X(
        "seconds:Q",
        title="time for one fit and fill",
        scale=alt.Scale(type="log", domain=[decades[0] / 1.4, decades[-1]], nice=False),
        axis=alt.Axis(values=decades, labelExpr=spelled, labelOverlap=True),
    )
    ticks: Any = {"tickCount": 5}
    if errors:
        ticks = {"tickCount": 40, "values": [step * 10.0**power for power in errors for step in (1, 3)]}
    spelling = "~%" if is_categorical else ",~g"
    y = alt.Y(
        "figure:Q",
        title="accuracy" if is_categorical else "RMSE (log scale)" if errors else "RMSE",
        scale=alt.Scale(type="log" if errors else "linear", zero=False, nice=False, padding=22),
        axis=alt.Axis(labelExpr=f"format(datum.value, '{spelling}')", labelOverlap=True, **ticks),
    )
    base = alt.Chart().encode(x=x, y=y, tooltip=["method:N", "error:N", "time:N"])
    dots = base.mark_circle(size=46, opacity=0.85).encode(
        color=alt.condition("datum.tied", alt.value(theme.DATA), alt.value(_GREY))
    )
    picked = base.transform_filter("datum.picked").transform_calculate(short="split(datum.method, '(')[0]")
    inwards = alt.ExprRef(f"datum.seconds > {math.sqrt(decades[0] * decades[-1])} ? 'right' : 'left'")
    label = picked.mark_text(align=inwards, dy=-14 if is_categorical else 14, limit=170, fontWeight=600)
    ring = picked.mark_point(size=130, color="currentColor", strokeWidth=1.2, opacity=1)
    words = f"{'Accuracy' if is_categorical else 'Error'} against run time"
    title = alt.Title(words, fontSize=theme.BODY, offset=8)
    return charts.template(
        alt.layer(dots, ring, label.encode(text="short:N"), width=260, height=210, title=title)
    )


def candidates(values: pd.DataFrame, gap: range, name: str) -> Spec:
    """`values` has the observed ones first, and then the picked method's."""
    axis = Axis(values.index, None)
    places = offsets(values.index, values.index[0])
    before, after = max(gap.start - 1, 0), min(gap.stop, len(values) - 1)
    edges = {before, gap.start, gap.stop - 1, after}
    kept = sorted({*axis.everything[:: -(-len(values) // _MOST_POINTS)], *edges})
    observed, *estimates = (as_numbers(values.iloc[:, at]) for at in range(values.shape[1]))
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
    ticks = tuple((int(places[at]), label) for at, label in axis.ticks(axis.everything))
    title = f"{name} (s)" if values.dtypes.iloc[0].kind == "m" else name
    chart = _lines(ticks, axis.title, title, values.shape[1], len(kept) > _MOST_DOTS)
    return charts.stacked([charts.filled(chart, rows)])


def distribution(counts: pd.DataFrame, method: str) -> Spec:
    """The observed values beside those that a method would fill in."""
    panels = []
    for side, title in (("observed", "Observed"), ("filled", f"Filled by {method}")):
        own, total = counts[side], max(counts[side].sum(), 1)
        if isinstance(bins := counts.index, pd.IntervalIndex):
            spans = [f"{display.cell(one.left)} to {display.cell(one.right)}" for one in bins]
            bars = [charts.Bar(span, span, n, f"{n:,}") for span, n in zip(spans, own.tolist(), strict=True)]
            panels.append(charts.histogram(title, bars, [*bins.left, bins.right[-1]], 2))
        else:
            shares = zip(map(display.cell, bins), (own / total).tolist(), strict=True)
            bars = [charts.Bar(name, name, share, display.percent(share)) for name, share in shares]
            panels.append(charts.ranked_bars(title, bars, 2, full=1))
    return charts.side_by_side(panels)


@functools.lru_cache(maxsize=8)
def _lines(ticks: Ticks, x_title: str, title: str, count: int, is_crowded: bool) -> Spec:
    legend = alt.Legend(orient="top", labelExpr=charts.LABEL, labelLimit=240, offset=6, symbolSize=400)
    colours = alt.Scale(range=["currentColor", theme.DATA, _GREY, _GREY][:count])
    across = alt.Scale(nice=False, zero=False)
    base = alt.Chart().encode(
        x=alt.X("x:Q", axis=charts.labelled_axis(ticks, x_title), scale=across),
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
    dots = base.mark_circle(size=6 if is_crowded else 22, opacity=1).encode(
        fill=alt.Fill("key:N", scale=colours, legend=None), tooltip=["method:N", "when:N", "value:N"]
    )
    chart = alt.layer(
        shade.transform_filter("isValid(datum.left)"),
        lines.transform_filter("isValid(datum.key)"),
        dots.transform_filter("datum.value && datum.order <= 1"),
        width=charts.ROW_WIDTH - 10,
        height=150,
    )
    return charts.template(chart)
