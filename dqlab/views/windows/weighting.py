"""The sliders that set weights, beside the figures that they move."""

import math
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from dqlab.common import display, errors
from dqlab.metrics.measurement import is_known
from dqlab.views import controls, markup, wording
from dqlab.views.axis import Axis, runs
from dqlab.views.gate import for_reader
from dqlab.views.windows.reading import WindowsFocus, WindowsViewModel

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

OFF = "off"
_MOST_RANGES = 12
_WEIGHTS = {f"{step / 20:g}": step / 20 for step in range(41)}
ANOMALY_WEIGHTS = {text: weight for text, weight in _WEIGHTS.items() if weight <= 1}
_SENSITIVITIES = {f"{step / 10:g}": step / 10 for step in range(3, 31)}
_DURATIONS = [
    *(f"{amount}{unit}" for unit in ("s", "min") for amount in (1, 2, 5, 10, 30)),
    *(f"{hours}h" for hours in (1, 2, 3, 6, 12)),
    *(f"{days}D" for days in (1, 2, 3, 5, 7, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730, 1825, 3650, 7300)),
]
_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 2000, 5000)


def panel(reading: WindowsViewModel, focus: WindowsFocus) -> str:
    sliders = markup.guarded(lambda: _range(reading, focus) + _sliders(reading) + _by_hand(reading))
    figures = markup.guarded(lambda: compared(metric_rows(reading, focus), *score_rows(reading.dq)))
    return f'<div class="dq-pair"><div>{sliders}</div><div>{figures}</div></div>'


def set_half_life(dq: "DataQuality", stop: str) -> None:
    dq.weights.decay(half_life=None if stop == OFF else int(stop) if stop.isdigit() else stop)


def _range(reading: WindowsViewModel, focus: WindowsFocus) -> str:
    axis = reading.axis
    span = focus.selection(axis)
    zoom_out = controls.button("zoom_out", "Zoom out") * (focus.visible(axis) != axis.everything)
    # Always the same two blocks, so that the sliders below stay the same elements while one is dragged.
    if not span:
        hint = markup.empty("Drag across the timeline, or click a region, to weight a range by hand.")
        return controls.row(markup.heading("Weights"), zoom_out) + f'<div class="dq-range">{hint}</div>'
    weights = reading.weights.iloc[span.start : span.stop]
    level = float(weights["weight"].median())
    text = f"{level:.3g}" if weights["weight"].nunique() == 1 else "varies"
    source = "set by hand" if weights["by_hand"].notna().all() else "drag to set it by hand"
    hint = f"{axis.spelled([span])[0]}: {source}"
    zoom_in = controls.button("zoom_in", "Zoom in") * (len(around(span, axis)) < len(focus.visible(axis)))
    top = controls.row(markup.heading("Weights"), zoom_in, zoom_out, controls.button("deselect", "Deselect"))
    slider = controls.slider("weight", "Selected range", _WEIGHTS, level, text, hint)
    return f'{top}<div class="dq-range">{slider}</div>'


def around(span: range, axis: Axis, least: int = 5) -> range:
    """A span with some of its surroundings."""
    margin = max(len(span) // 4, least)
    return range(max(span.start - margin, 0), min(span.stop + margin, len(axis.starts)))


def _sliders(reading: WindowsViewModel) -> str:
    weights = reading.dq.weights
    keen, factor = weights.sensitivity, weights.anomalous
    flagged = display.count(int(reading.weights["anomalous"].sum()), "window")
    return (
        controls.slider("sensitivity", "Sensitivity", _SENSITIVITIES, keen, f"{keen:g}", f"flags {flagged}")
        + controls.slider(
            "anomalous",
            "Anomaly weight",
            ANOMALY_WEIGHTS,
            factor,
            f"{factor:g}",
            "what a flagged window counts",
        )
        + _half_life(reading)
    )


def _half_life(reading: WindowsViewModel) -> str:
    starts, half_life = reading.axis.starts, reading.dq.weights.half_life
    stops: dict[str, float] = {str(count): count for count in _COUNTS if count <= 2 * len(starts)}
    hint = "the age, in windows, at which one counts half"
    if reading.axis.by_time:
        length = (starts[-1] - starts[0]).total_seconds() or 7 * 86_400
        stops = {text: pd.Timedelta(text).total_seconds() for text in _DURATIONS}
        stops = {text: size for text, size in stops.items() if length / len(starts) <= size <= 2 * length}
        hint = "the age at which a window counts half"
    size = half_life.total_seconds() if isinstance(half_life, pd.Timedelta) else half_life or math.inf
    stops[OFF] = math.inf
    text = next((text for text in stops if stops[text] == size), display.cell(half_life))
    if half_life is None and (reading.weights["decay"] != 1).any():
        text, hint = "other", "another kind of decay is set; dragging replaces it"
    return controls.slider("half_life", "Half-life", stops, size, text, hint)


def _by_hand(reading: WindowsViewModel) -> str:
    if not reading.has_hand_set:
        return ""
    every = list(runs(reading.weights["by_hand"].to_numpy(float)))
    shown = every[:_MOST_RANGES]
    chips = [
        '<span class="dq-chip">'
        + controls.button("select", f"{text} × {weight:g}", f"{span.start} {span.stop}")
        + controls.button("clear", "Clear", f"{span.start} {span.stop}")
        + "</span>"
        for (span, weight), text in zip(shown, reading.axis.spelled([s for s, _ in shown]), strict=True)
    ]
    if len(every) > len(shown):
        chips.append(f'<span class="dq-muted">and {len(every) - len(shown):,} more</span>')
    clear_all = controls.button("clear_all", "Clear all") * (len(every) != 1)
    return f'<div class="dq-by-hand">{controls.row("<span>Set by hand</span>", *chips, clear_all)}</div>'


def compared(of_metric: str, of_score: str, note: str) -> str:
    head = "<thead><tr><td></td><th>Unweighted</th><th>Weighted</th></tr></thead>"
    return f'<table class="dq-compare">{head}<tbody>{of_metric}{of_score}</tbody></table>{note}'


def metric_rows(reading: WindowsViewModel, focus: WindowsFocus) -> str:
    plain, by_rows, by_windows = (_measured(reading.dq, focus, way) for way in (None, "rows", "windows"))
    first = _line("dq-metric", focus.subject(reading), plain + by_rows)
    return first + _line("dq-part", "mean over the windows", "<td></td>" + by_windows)


def score_rows(dq: "DataQuality") -> tuple[str, str]:
    """The rows, or else a note."""
    try:
        scores = [dq.score(weighted=False), dq.score(weighted=True)]
    except errors.RowsUnavailable as error:
        return "", markup.note(for_reader(dq, f"There is no score. {error}"))
    rows = [_line("dq-score", "Quality score", "".join(_share(s, s.approximate) for s in scores))]
    for part, meaning in scores[0].to_frame()["meaning"].items():
        cells = "".join(_share(s.parts[part], s.approximate and part == "validity") for s in scores)
        rows.append(_line("dq-part", part, cells, meaning))
    return "".join(rows), ""


def _line(style: str, title: str, cells: str, meaning: str = "") -> str:
    return f'<tr class="{style}"><th title="{escape(meaning or title)}">{escape(title)}</th>{cells}</tr>'


def _measured(dq: "DataQuality", focus: WindowsFocus, way: str | None) -> str:
    try:
        found = dq.measure(focus.metric, *focus.columns, weighted=way, **focus.in_group, **focus.options)
    except errors.Error as error:
        return _unknown("not evaluated", str(error))
    if not is_known(found):
        return _unknown(found.status, found.reason)
    if focus.is_rate and isinstance(found.value, float):
        return _share(found.value, bool(wording.mark(found)))
    if focus.metric == "rows":
        return f"<td>{found.value:,.0f}</td>"
    return f"<td>{escape(str(found))}</td>"


def _share(share: Any, is_estimate: bool) -> str:
    if math.isnan(share):
        return _unknown("not evaluated", "")
    # A few windows among hundreds move a share by hundredths of a percent.
    text = f"{float(share):.2%}" if 0.0001 <= share <= 0.9999 else display.percent(float(share))
    return f"<td>{display.APPROXIMATE * is_estimate}{escape(text)}</td>"


def _unknown(status: str, reason: str) -> str:
    return f'<td class="dq-muted" title="{escape(reason)}">{status}</td>'
