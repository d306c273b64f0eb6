"""The time that each refresh spent against its budget, and predicted against real cost."""

import functools
import itertools
import math
from collections.abc import Sequence

import altair as alt

from dqlab.views import charts, theme, wording
from dqlab.views.charts import Spec
from dqlab.views.refresh.model import MOST_REFRESHES, PastRefresh

_HEIGHT, _MOST_POINTS, _QUICKEST = 130, 200, 1e-5
_SPELLED = "datum.value < 1 ? format(datum.value * 1000, '~f') + ' ms' : format(datum.value, '~f') + ' s'"


def both(refreshes: Sequence[PastRefresh]) -> Spec:
    return charts.side_by_side([_spending(refreshes), _costs(refreshes)])


def _spending(refreshes: Sequence[PastRefresh]) -> Spec:
    rows: list[Spec] = [
        {
            "refresh": past.refresh,
            "seconds": past.spent,
            "plain": max(past.spent - sum(run.seconds for run in past.runs.values() if run.saved_up), 0),
            "limit": past.budget if past.budget < math.inf else None,
            "spent": wording.duration(past.spent),
            "budget": wording.duration(past.budget) if past.budget < math.inf else "no limit",
            "ran": len(past.runs),
            "waiting": past.waiting,
        }
        for past in refreshes
    ]
    first = max(refreshes[-1].refresh - MOST_REFRESHES, 0) + 0.5
    longest = max(max(row["seconds"], row["limit"] or 0) for row in rows)
    top = next(step for step in itertools.count(-9) if _round_time(step) >= longest)
    return _over(charts.filled(_spending_template(top), rows), x=[first, first + MOST_REFRESHES])


def _round_time(step: int) -> float:
    """
    >>> [_round_time(step) for step in range(-1, 4)]
    [0.5, 1.0, 2.0, 5.0, 10.0]
    """
    return float(f"{(1, 2, 5)[step % 3]}e{step // 3}")


def _costs(refreshes: Sequence[PastRefresh]) -> Spec:
    latest = {name: run for past in refreshes for name, run in past.runs.items() if run.predicted >= 0}
    costliest = sorted(latest.items(), key=lambda pair: pair[1].seconds)[-_MOST_POINTS:]
    rows: list[Spec] = [
        {"metric": name, "x": max(run.predicted, _QUICKEST), "y": max(run.seconds, _QUICKEST)}
        | {"predicted": wording.duration(run.predicted), "real": wording.duration(run.seconds)}
        | {"saved": run.saved_up}
        for name, run in costliest
    ]
    powers = [math.log10(row[side]) for row in rows for side in "xy"] or [-3]
    ends = [10.0 ** math.floor(min(powers)), 10.0 ** (math.floor(max(powers)) + 1)]
    return charts.filled(_costs_template(*ends), [*rows, *({"x": end, "y": end} for end in ends)])


def _over(spec: Spec, x: list[float]) -> Spec:
    """The span moves with each refresh, and Altair takes longer than all the rest of a redraw."""
    first, *others = spec["layer"]
    across = first["encoding"]["x"] | {"scale": {"domain": x, "nice": False, "zero": False}}
    return spec | {"layer": [first | {"encoding": first["encoding"] | {"x": across}}, *others]}


def _title(words: str) -> alt.Title:
    return alt.Title(words, fontSize=theme.BODY, offset=8)


@functools.lru_cache(maxsize=16)
def _spending_template(top: int) -> Spec:
    ticks = [0, *(_round_time(top - below) for below in (4, 2, 1, 0))]

    def across(half: float) -> alt.Chart:
        chart = alt.Chart().transform_calculate(
            left=f"datum.refresh - {half}", right=f"datum.refresh + {half}"
        )
        axis = alt.Axis(grid=False, format="d", tickCount=8, labelFlush=False)
        tooltip = ["refresh:Q", "spent:N", "budget:N", "ran:Q", "waiting:Q"]
        return chart.encode(x=alt.X("left:Q", title="refresh", axis=axis), x2="right:Q", tooltip=tooltip)

    def up(field: str) -> alt.Y:
        # A root scale keeps the budget readable beside a long run on saved-up time.
        axis = alt.Axis(values=ticks, labelExpr=_SPELLED, minExtent=48)
        scale = alt.Scale(type="sqrt", domain=[0, ticks[-1]], nice=False)
        return alt.Y(f"{field}:Q", title=None, axis=axis, scale=scale)

    plain = across(0.4).mark_rect(color=theme.DATA).encode(y=up("plain"), y2=alt.Y2Datum(0))
    saved = across(0.4).mark_rect(color=theme.OPPOSITE).encode(y=up("seconds"), y2="plain:Q")
    limit = across(0.5).mark_rule(color="currentColor", strokeWidth=1.5).encode(y=up("limit"))
    title = _title("Time spent against the budget")
    return charts.template(alt.layer(plain, saved, limit, width=500, height=_HEIGHT, title=title))


@functools.lru_cache(maxsize=16)
def _costs_template(low: float, high: float) -> Spec:
    decades = [10.0**power for power in range(round(math.log10(low)), round(math.log10(high)) + 1)]
    scale = alt.Scale(type="log", domain=[low, high], nice=False)
    axis = functools.partial(alt.Axis, values=decades, labelExpr=_SPELLED, labelOverlap=True)
    base = alt.Chart().encode(
        x=alt.X("x:Q", title="predicted", scale=scale, axis=axis(labelSeparation=6)),
        y=alt.Y("y:Q", title="real", scale=scale, axis=axis(minExtent=48)),
    )
    line = base.transform_filter("!isValid(datum.metric)").mark_line(
        color="currentColor", strokeWidth=1, opacity=0.5
    )
    dots = base.transform_filter("isValid(datum.metric)").mark_circle(size=34, opacity=0.75)
    dots = dots.encode(
        color=alt.condition("datum.saved", alt.value(theme.OPPOSITE), alt.value(theme.DATA)),
        tooltip=["metric:N", "predicted:N", "real:N"],
    )
    title = _title("Predicted against real cost")
    return charts.template(alt.layer(line, dots, width=240, height=_HEIGHT, title=title))
