"""A rule's results night by night, in their band. tab.js marks the night that is selected."""

import datetime as dt
import json
import math

import pandas as pd

from dqlab.project.store import CheckResult
from dqlab.validation.results.outcome import ERROR, FAILED, NOT_EVALUATED, WARNED
from dqlab.views import charts, theme
from dqlab.views.charts import Spec
from dqlab.views.status.drawing import HTML
from dqlab.views.status.reading import LEAD_IN, StatusViewModel

_HEIGHT, _WIDTH, _MOST_LABELS = 130, 780, 10
_COLOURS = f"datum.status == '{FAILED}' ? '{theme.ERROR}' : datum.status == '{WARNED}' ? '{theme.WARNING}'"


def parts(reading: StatusViewModel, table: str, result: CheckResult, page: int) -> dict[str, str]:
    """The chart as JSON, and its caption. There is none if the rule was never judged."""
    found = reading.trend(table, result, page)
    found = found[~found["status"].isin([ERROR, NOT_EVALUATED])]
    numbers = pd.DataFrame(
        {name: found[name].map(_number) for name in ("observed", "low", "high")}, dtype=float
    )
    has_band = bool(numbers[["low", "high"]].notna().any(axis=None))
    is_of_rows = bool((found["tested"] > 1).any())
    if numbers["observed"].notna().any() and (has_band or not is_of_rows):
        title = "rows in the load" if result.kind == "usual_size" else "observed value"
    elif len(found):
        title = "failing rows" if is_of_rows else "1 if it failed"
        numbers, has_band = found[["failing"]].set_axis(["observed"], axis=1), False
    else:
        return {}
    points = numbers.assign(night=found["night"].dt.strftime("%Y-%m-%d"), status=found["status"])
    points = points.dropna(subset="observed").drop_duplicates(["night", "status"], keep="last")
    rows = [
        {name: value for name, value in row.items() if pd.notna(value)} for row in points.to_dict("records")
    ]
    spec = charts.filled(_spec(reading.dates(page, LEAD_IN), title, has_band), rows)
    return {"chart": json.dumps(charts.stacked([spec])), "caption": HTML.caption(has_band)}


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else math.nan


def _spec(dates: list[dt.date], title: str, has_band: bool) -> Spec:
    nights, step = [date.isoformat() for date in dates], 7 if len(dates) > _MOST_LABELS else 1
    label = "utcFormat(toDate(datum.value), '%-d %b')"
    axis = {"values": nights[::-step], "labelExpr": label, "labelAngle": 0, "title": None}
    x = {"field": "night", "type": "ordinal", "scale": {"domain": nights}, "axis": axis}
    side: Spec = {"tickCount": 4, "ticks": False, "domain": False, "title": title, "labelPadding": 6}
    if not has_band and title != "observed value":
        side["labelExpr"] = "datum.value % 1 ? '' : datum.label"
    y = {
        "field": "observed",
        "type": "quantitative",
        "axis": side,
        "scale": {"zero": not has_band, "padding": 8},
    }
    told = ["night", "status", "observed", *(["low", "high"] if has_band else [])]
    dots = {
        "name": "results",
        "mark": {"type": "point", "filled": True, "opacity": 1, "size": 44},
        "transform": [
            {"calculate": f"{_COLOURS} : '{theme.DATA}'", "as": "colour"},
            {
                "calculate": f"{{{FAILED}: 'diamond', {WARNED}: 'triangle'}}[datum.status] || 'circle'",
                "as": "shape",
            },
        ],
        "encoding": {
            "y": y,
            "color": {"field": "colour", "scale": None},
            "shape": {"field": "shape", "scale": None},
            "size": {"condition": {"test": "datum.shape != 'circle'", "value": 110}, "value": 32},
            "tooltip": [{"field": name} for name in told],
        },
    }
    selected = {
        "mark": {"type": "rule", "color": "currentColor", "opacity": 0.5, "strokeDash": [3, 2]},
        "transform": [{"filter": "datum.night == selected"}],
    }
    layers = [*([_band(y)] if has_band else []), selected, dots]
    return {"layer": layers, "encoding": {"x": x}, "width": _WIDTH, "height": _HEIGHT}


def _band(y: Spec) -> Spec:
    """A bar for each night, as the band follows the weekday. An open end reaches as far as the values."""
    ends = [{"op": op, "field": "observed", "as": op} for op in ("min", "max")]
    return {
        "name": "band",
        "mark": {"type": "bar", "color": theme.faded("#808080", 0.22)},
        "transform": [
            {"joinaggregate": ends},
            {"filter": "isValid(datum.low) || isValid(datum.high)"},
            {"window": [{"op": "row_number", "as": "place"}], "groupby": ["night"]},
            {"filter": "datum.place == 1"},
            {"calculate": "isValid(datum.low) ? datum.low : min(datum.min, datum.high)", "as": "bottom"},
            {"calculate": "isValid(datum.high) ? datum.high : max(datum.max, datum.low)", "as": "top"},
        ],
        "encoding": {"y": y | {"field": "bottom"}, "y2": {"field": "top"}},
    }
