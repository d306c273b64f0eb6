"""A report's timeline and weight slider. Python works out every stop, so the browser only picks one."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from dqlab.common import display
from dqlab.metrics.measurement import is_known
from dqlab.views.axis import Axis, Ticks
from dqlab.views.exported.sections import NOT_SHOWN, Sections
from dqlab.views.templates import ui
from dqlab.views.windows import charts, tab
from dqlab.views.windows.model import WindowsFocus, WindowsViewModel
from dqlab.views.windows.weights import ANOMALY_WEIGHTS
from dqlab.views.wording import title_of

MOST_TIMELINES, _MOST_OF_REGIONS = 12, 5


class Numbered(Axis):
    """Windows by their number, because a window's start is a value of the time column."""

    def __init__(self, starts: pd.Index) -> None:
        super().__init__(starts, None)
        self._numbers = Axis(pd.RangeIndex(1, len(starts) + 1), None)

    @property
    def title(self) -> str:
        return "window"

    def spelled(self, spans: list[range]) -> list[str]:
        return [
            f"windows {s.start + 1:,} to {s.stop:,}" if len(s) > 1 else f"window {s.stop:,}" for s in spans
        ]

    def ticks(self, span: range, fewest: int = 0) -> Ticks:
        return self._numbers.ticks(span)


def drawn(parts: Sections) -> tuple[Markup, dict[str, object] | None]:
    try:
        return _drawn(parts)
    except Exception as error:
        return parts.failure(error), None


def _drawn(parts: Sections) -> tuple[Markup, dict[str, Any] | None]:
    dq = parts.dq
    if not dq.metric("rows") or not dq.columns:
        return ui.empty("There are no values."), None
    view = WindowsViewModel(dq)
    if not view.axis.everything:
        return ui.empty("No row has a time, so there are no windows."), None
    if not parts.values:
        _withhold(view)
    heat_map = parts.charted("Columns by time", lambda: tab.heat_map(view))
    focuses = _focuses(view, parts.values)
    lines = [_line(parts, view, focus) for focus in focuses]
    held = dq.weights.anomalous
    stops = ANOMALY_WEIGHTS | {f"{held:g}": held}
    stops = dict(sorted(stops.items(), key=lambda stop: stop[1]))
    subjects = enumerate(focus.subject(view) for focus in focuses)
    html = tab.HTML.report(view, parts, subjects, stops, heat_map)
    data = {"lines": lines, "stops": _stops(parts, view, focuses, list(stops.values()))}
    dq.weights.anomalous = held
    return html, data


def _withhold(view: WindowsViewModel) -> None:
    view.axis = Numbered(view.axis.starts)
    found = view.regions
    messages = [
        f"{title_of(m).capitalize()}{_of(m, c)} moved."
        for m, c in zip(found["metric"], found["column"], strict=True)
    ]
    view.regions = found[["start", "end", "score"]].assign(message=messages)
    view.regions.attrs["notes"] = [] if view.is_judged else ["There is too little history to judge."]


def _of(metric: str, column: Any) -> str:
    labels = {"rows": (), "correlation": column}.get(metric, (column,))
    return " of " + " and ".join(map(display.cell, labels)) if labels else ""


def _focuses(view: WindowsViewModel, values: bool) -> list[WindowsFocus]:
    kept: list[WindowsFocus] = []
    for focus in _candidates(view, values):
        if focus not in kept:
            kept.append(focus)
        if len(kept) == MOST_TIMELINES:
            break
    return kept


def _candidates(view: WindowsViewModel, values: bool) -> Iterator[WindowsFocus]:
    """What the worst regions are about, then the row count, missing rates and means."""
    for _, region in view.regions.head(_MOST_OF_REGIONS if values else 0).iterrows():
        focus = WindowsFocus()
        focus.turn_to(region)
        yield focus
    yield WindowsFocus()
    profile = view.dq.profile(metrics=["kind", "missing_rate"])
    rates = {key: profile.measure("missing_rate", key) for key in view.columns}
    gappy = sorted(
        (key for key in rates if is_known(rates[key]) and rates[key].value), key=lambda k: -rates[k].value
    )
    numbers = [key for key in view.columns if values and profile.measure("kind", key).value == "number"]
    yield from (
        WindowsFocus("missing_rate", (key,)) for key in gappy[: MOST_TIMELINES // 4 if numbers else None]
    )
    # Those that vary over time say most, and anomalies tell which do.
    moved = view.anomaly_map.max().fillna(0).tolist() if numbers else []
    score = dict(zip(view.columns, moved, strict=False))
    yield from (WindowsFocus("mean", (key,)) for key in sorted(numbers, key=lambda key: -score.get(key, 0)))


def _line(parts: Sections, view: WindowsViewModel, focus: WindowsFocus) -> dict[str, object]:
    try:
        caption, spec = tab.timeline(view, focus, is_live=False)
    except Exception as error:
        caption, spec = parts.failure(error), None
    if not parts.values:
        caption = tab.HTML.keys() if spec else NOT_SHOWN
    return {"caption": caption, "chart": spec}


def _stops(
    parts: Sections, view: WindowsViewModel, focuses: list[WindowsFocus], weights: list[float]
) -> list[dict[str, object]]:
    if view.flagged or view.strays:
        return [_stop(parts, view, focuses, weight) for weight in weights]
    # The slider has no window to move.
    return [_stop(parts, view, focuses, weights[0])] * len(weights)


def _stop(
    parts: Sections, view: WindowsViewModel, focuses: list[WindowsFocus], weight: float
) -> dict[str, object]:
    dq = view.dq
    dq.weights.anomalous = weight
    weights = dq.weights.to_series().reindex(view.axis.starts)
    return {
        "strip": charts.strip(weights, view.axis.everything),
        "metrics": [parts.guarded(partial(tab.HTML.metric_rows, view, focus)) for focus in focuses],
        "score": parts.guarded(partial(tab.HTML.figures, dq)),
    }
