"""One feed's part of the view: its switches, the rows of its chart, and the key to them."""

import json
import math
from html import escape

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views import controls, markup
from dqlab.views.axis import Axis
from dqlab.views.charts import Spec
from dqlab.views.feeds import health, plots, words
from dqlab.views.feeds.focus import FeedsFocus, choices
from dqlab.views.feeds.reading import FeedsViewModel

MOST_CODES = 8
_KEYS = {"observed": "observed", "expected": "expected", "band": "usual range", "outlier": "outlier"}


def switches(reading: FeedsViewModel, focus: FeedsFocus) -> str:
    pickers = []
    for switch, offered in choices(reading.monitor).items():
        texts = [
            words.measure(one, reading.noun) if switch == "measure" else words.length(one) for one in offered
        ]
        options = zip(offered, texts, strict=True)
        pickers += [controls.picker(switch, switch.capitalize(), options, getattr(focus, switch))] * bool(
            offered
        )
    heading = markup.heading(reading.feeds["name"][focus.feed], health.facts(reading, focus.feed))
    return heading + controls.row(*pickers)


def parts(reading: FeedsViewModel, focus: FeedsFocus) -> dict[str, str]:
    """The chart as JSON, and its caption."""
    every = focus.models(reading)
    if every.empty:
        return {"caption": markup.empty(_why_no_chart(reading, focus))}
    visible = focus.visible(every["start"])
    models = every.iloc[visible.start : visible.stop]
    axis = Axis(pd.DatetimeIndex(models["start"]), focus.interval)
    incident = reading.incident(focus.picked)
    span = range(0)
    if incident is not None:
        first = int(models["end"].searchsorted(incident["start"], side="right"))
        span = range(first, axis.span(incident["start"], incident["end"]).stop)
    rows = _points(models, axis) + [{"kind": "incident", "left": span.start, "right": span.stop}] * bool(span)
    unit = " in bytes," * (reading.is_of_files and focus.measure in ("size.mean", "size.std"))
    window = words.length(focus.interval).removeprefix("1 ")
    title = f"{words.measure(focus.measure, reading.noun)}{unit} per {window}"
    codes, hidden = _codes(reading, focus, models, axis)
    spec = plots.feed(rows, codes, axis, _extent(models), title)
    notes = [f"{display.count(hidden, 'rarer code')} left out; aggregates() has all."] * bool(hidden)
    if models["expected"].isna().all():
        notes.append("This model was still learning in these windows, so it expected nothing.")
    if incident is not None and incident["end"] <= every["start"].iloc[0]:
        notes.append("The incident is older than the windows kept at this interval. Try a longer interval.")
    caption = _caption(visible, len(every), has_incident=bool(span)) + "".join(map(markup.note, notes))
    return {"chart": json.dumps(spec), "caption": caption}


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


def _caption(visible: range, total: int, *, has_incident: bool) -> str:
    keys = _KEYS | ({"incident": "the incident"} if has_incident else {})
    spans = "".join(f'<span><i class="dq-key-{key}"></i>{escape(text)}</span>' for key, text in keys.items())
    moves = [
        controls.button("move", "Earlier", "earlier", enabled=visible.start > 0),
        controls.button("move", "Later", "later", enabled=visible.stop < total),
        controls.button("move", "Latest", "latest", enabled=visible.stop < total),
    ]
    return controls.row(f'<span class="dq-keys dq-spacer">{spans}</span>', *moves * (len(visible) < total))
