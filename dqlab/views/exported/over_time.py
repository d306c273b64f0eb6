"""A report's timeline and weight slider. Python works out every stop, so the browser only picks one."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dqlab.common import display
from dqlab.metrics.measurement import is_known
from dqlab.views import controls, markup
from dqlab.views.axis import Axis, Ticks
from dqlab.views.exported.sections import NOT_SHOWN, Sections
from dqlab.views.menu import title_of
from dqlab.views.windows import regions, timeline, weighting
from dqlab.views.windows.reading import WindowsFocus, WindowsViewModel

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


def drawn(parts: Sections) -> tuple[str, dict[str, object] | None]:
    try:
        return _drawn(parts)
    except Exception as error:
        return parts.failure(error), None


def _drawn(parts: Sections) -> tuple[str, dict[str, Any] | None]:
    dq = parts.dq
    if not dq.metric("rows") or not dq.columns:
        return markup.empty("There are no values."), None
    reading = WindowsViewModel(dq)
    if not reading.axis.everything:
        return markup.empty("No row has a time, so there are no windows."), None
    if not parts.values:
        _withhold(reading)
    lead = parts.guarded(lambda: regions.lead(reading, is_live=False))
    ranked = parts.guarded(lambda: regions.ranked(reading, None))
    heat_map = parts.charted("Columns by time", lambda: regions.heat_map(reading))
    focuses = _focuses(reading, parts.values)
    lines = [_line(parts, reading, focus) for focus in focuses]
    held = dq.weights.anomalous
    stops = weighting.ANOMALY_WEIGHTS | {f"{held:g}": held}
    stops = dict(sorted(stops.items(), key=lambda stop: stop[1]))
    flagged = display.count(int(reading.weights["anomalous"].sum()), "window")
    slider = controls.slider(
        "anomalous",
        "Anomaly weight",
        stops,
        held,
        f"{held:g}",
        f"what a flagged window counts ({flagged})",
    )
    picker = controls.picker("line", "Metric", enumerate(focus.subject(reading) for focus in focuses), 0)
    html = (
        f'<div class="dq-board" id="windows">{lead}{markup.heading("Timeline")}{controls.row(picker)}'
        '<div class="dq-chart-part"></div><div class="dq-caption-part"></div>'
        f'<div class="dq-pair"><div>{markup.heading("Weights")}{slider}{_other_weights(reading)}</div>'
        f'<div class="dq-figures-part"></div></div>{ranked}</div>{heat_map}'
    )
    data = {"lines": lines, "stops": [_stop(parts, reading, focuses, weight) for weight in stops.values()]}
    dq.weights.anomalous = held
    return html, data


def _withhold(reading: WindowsViewModel) -> None:
    reading.axis = Numbered(reading.axis.starts)
    found = reading.regions
    messages = [
        f"{title_of(m).capitalize()}{_of(m, c)} moved."
        for m, c in zip(found["metric"], found["column"], strict=True)
    ]
    reading.regions = found[["start", "end", "score"]].assign(message=messages)
    reading.regions.attrs["notes"] = (
        [] if regions.is_judged(reading) else ["There is too little history to judge."]
    )


def _of(metric: str, column: Any) -> str:
    labels = {"rows": (), "correlation": column}.get(metric, (column,))
    return " of " * bool(labels) + " and ".join(map(display.cell, labels))


def _focuses(reading: WindowsViewModel, values: bool) -> list[WindowsFocus]:
    kept: list[WindowsFocus] = []
    for focus in _candidates(reading, values):
        if focus not in kept:
            kept.append(focus)
        if len(kept) == MOST_TIMELINES:
            break
    return kept


def _candidates(reading: WindowsViewModel, values: bool) -> Iterator[WindowsFocus]:
    """What the worst regions are about, then the row count, missing rates and means."""
    for _, region in reading.regions.head(_MOST_OF_REGIONS * values).iterrows():
        focus = WindowsFocus()
        focus.turn_to(region)
        yield focus
    yield WindowsFocus()
    profile = reading.dq.profile(metrics=["kind", "missing_rate"])
    rates = {key: profile.measure("missing_rate", key) for key in reading.columns}
    gappy = sorted(
        (key for key in rates if is_known(rates[key]) and rates[key].value), key=lambda k: -rates[k].value
    )
    numbers = [key for key in reading.columns if values and profile.measure("kind", key).value == "number"]
    yield from (
        WindowsFocus("missing_rate", (key,)) for key in gappy[: MOST_TIMELINES // 4 if numbers else None]
    )
    # Those that vary over time say most, and anomalies tell which do.
    moved = reading.dq.anomaly_map().max().fillna(0).tolist() if numbers else []
    score = dict(zip(reading.columns, moved, strict=False))
    yield from (WindowsFocus("mean", (key,)) for key in sorted(numbers, key=lambda key: -score.get(key, 0)))


def _line(parts: Sections, reading: WindowsViewModel, focus: WindowsFocus) -> dict[str, object]:
    try:
        caption, spec = timeline.chart(reading, focus, is_live=False)
    except Exception as error:
        caption, spec = parts.failure(error), None
    if not parts.values:
        caption = timeline.KEYS if spec else NOT_SHOWN
    return {"caption": caption, "chart": spec}


def _stop(
    parts: Sections, reading: WindowsViewModel, focuses: list[WindowsFocus], weight: float
) -> dict[str, object]:
    dq = reading.dq
    dq.weights.anomalous = weight
    weights = dq.weights.to_series().reindex(reading.axis.starts)
    return {
        "strip": timeline.strip(weights, reading.axis.everything),
        "metrics": [parts.guarded(lambda: weighting.metric_rows(reading, focus)) for focus in focuses],  # noqa: B023
        "score": parts.guarded(lambda: weighting.compared("", *weighting.score_rows(dq))),
    }


def _other_weights(reading: WindowsViewModel) -> str:
    weights = reading.weights
    kept = [f"the weights set by hand for {display.count(int(weights['by_hand'].count()), 'window')}"]
    kept = kept * reading.has_hand_set + ["the decay with age"] * bool((weights["decay"].dropna() != 1).any())
    return markup.note(f"The weighted figures also follow {display.listing(kept)}.") * bool(kept)
