"""The chosen metric over time: its pickers, its chart and the words beneath it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views import controls, markup
from dqlab.views.axis import Axis, runs
from dqlab.views.charts import Spec
from dqlab.views.menu import title_of
from dqlab.views.windows import plots
from dqlab.views.windows.reading import WindowsFocus, WindowsViewModel

MOST_POINTS = 400
_MOST_GROUPS = 300
_FEW_POINTS = 40
_KEYS = {
    "observed": "observed",
    "band": "expected range",
    "outside": "outside it",
    "region": "anomalous region",
}
KEYS = '<p class="dq-keys">{}</p>'.format(
    "".join(f'<span><i class="dq-key-{name}"></i>{text}</span>' for name, text in _KEYS.items())
)


def pickers(reading: WindowsViewModel, focus: WindowsFocus) -> str:
    names = list(enumerate(reading.names.values()))
    chosen = [reading.columns.index(column) for column in focus.columns] or [-1]
    metrics = dict.fromkeys([*reading.metrics_for(focus.columns), focus.metric])
    parts = [
        controls.picker("column", "Column", [(-1, "(whole table)"), *names], chosen[0]),
        controls.picker("metric", "Metric", ((name, title_of(name)) for name in metrics), focus.metric),
    ]
    if len(chosen) > 1:
        parts.append(controls.picker("partner", "With", names, chosen[1]))
    if groups := reading.groups:
        at = groups.index(focus.group[0]) if focus.group else -1
        listed = [
            (place, display.cell(group) or "(missing)")
            for place, group in enumerate(groups)
            if place < _MOST_GROUPS or place == at
        ]
        every = "(all)" if len(groups) <= _MOST_GROUPS else f"(all; the {_MOST_GROUPS} largest follow)"
        parts.append(controls.picker("group", "Group", [(-1, every), *listed], at))
    options, size = reading.dq.options, display.count(len(reading.axis.starts), "window")
    kind = f"{options.window} by {display.cell(options.time)}" if reading.axis.by_time else "rows"
    return markup.heading("Timeline", f"{size} of {kind}") + controls.row(*parts)


def chart(reading: WindowsViewModel, focus: WindowsFocus, *, is_live: bool = True) -> tuple[str, Spec | None]:
    dq, axis = reading.dq, reading.axis
    band = dq.baseline(focus.metric, *focus.columns, **focus.in_group, **focus.options)
    if band["observed"].isna().all():
        why = dq.measure(focus.metric, *focus.columns, **focus.in_group, **focus.options).reason
        return markup.empty(f"No window has a value for this metric. {why}"), None
    visible, sign = focus.visible(axis), display.APPROXIMATE * bool(band.attrs.get("error"))
    step = -(-len(visible) // MOST_POINTS)
    spans = [range(start, min(start + step, visible.stop)) for start in visible[::step]]
    is_rate = focus.is_rate
    weights = reading.weights.iloc[visible.start : visible.stop].groupby(np.arange(len(visible)) // step)
    rows = _points(band.reindex(axis.starts), spans, axis, sign, is_rate)
    for run, is_flagged in runs(weights["anomalous"].any().to_numpy(float)):
        if is_flagged:
            rows.append({"kind": "region", "left": spans[run[0]].start, "right": spans[run[-1]].stop})
    selection = focus.selection(axis)
    if seen := range(max(selection.start, visible.start), min(selection.stop, visible.stop)):
        rows.append({"kind": "selected", "left": seen.start, "right": seen.stop})
    spec = plots.timeline(rows, strip(reading.weights["weight"], visible), axis, visible, is_rate=is_rate)
    in_seconds = focus.metric in ("mean", "median", "std", "min", "max") and (
        dq.metric("kind", focus.columns[0]) == "duration"
    )
    title = focus.subject(reading) + ", in seconds" * in_seconds + (f" ({sign} estimated)" if sign else "")
    spec["vconcat"][0]["title"] = {"text": title, "frame": "group"}
    notes = [note for note in band.attrs.get("notes", []) if note not in reading.regions.attrs["notes"]]
    if step > 1:
        notes.append(
            f"Each point spans {step:,} windows, from their lowest value to their highest, and shows "
            "their lowest weight." + " Select a range and zoom in to see single ones." * is_live
        )
    if focus.metric == "entropy":
        notes.append("Entropy falls when a few values take a larger share of the rows.")
    if reading.strays:
        notes.append(
            f"Not drawn: {display.count(reading.strays, 'window')} of stray stamps, far from the rest."
        )
    return KEYS + "".join(map(markup.note, notes)), spec


def strip(weights: pd.Series, visible: range) -> list[Spec]:
    """The lowest weight under each point of the timeline."""
    step = -(-len(visible) // MOST_POINTS)
    under = weights.iloc[visible.start : visible.stop].groupby(np.arange(len(visible)) // step)
    levels = under.min().round(4).tolist()
    return [
        {"left": left, "weight": _plain(level)}
        for left, level in zip([*visible[::step], visible.stop], [*levels, levels[-1]], strict=True)
    ]


def _points(band: pd.DataFrame, spans: list[range], axis: Axis, sign: str, is_rate: bool) -> list[Spec]:
    """A point for each span. Of several windows, the one with the highest score speaks for it."""

    def spelled(value: float) -> str:
        return "" if math.isnan(value) else sign + (display.percent if is_rate else display.number)(value)

    band = band.iloc[spans[0].start : spans[-1].stop].astype(float).replace([np.inf, -np.inf], np.nan)
    band, bins = band.reset_index(drop=True), np.arange(len(band)) // len(spans[0])
    # A band has no width where the history is constant, so allow for rounding.
    margin = band["observed"].abs() * 1e-9
    is_outside = (band["observed"] < band["low"] - margin) | (band["observed"] > band["high"] + margin)
    rank = band["score"].fillna(0).where(band["observed"].notna(), -1)
    leaders = rank.groupby(bins).idxmax().to_numpy()
    grouped, lead = band.groupby(bins), band.iloc[leaders].reset_index(drop=True)
    has_value = lead["observed"].notna()
    is_joined = has_value.shift(1, fill_value=False) | has_value.shift(-1, fill_value=False)
    drawn = {
        "least": grouped["observed"].min(),
        "most": grouped["observed"].max(),
        "low": grouped["low"].min(),
        "high": grouped["high"].max(),
        "expected": lead["expected"] if len(spans[0]) == 1 else np.nan,
        # A line cannot show a value with no neighbour.
        "alone": lead["observed"].where(~is_joined | (len(spans) <= _FEW_POINTS)),
        "outside": lead["observed"].where(is_outside.to_numpy()[leaders] & (lead["score"] > 0)),
    }
    times = axis.spelled([range(at, at + 1) for at in leaders + spans[0].start])
    return [
        {"kind": "point", "left": span.start, "right": span.stop, "middle": (span.start + span.stop) / 2}
        | {name: _plain(value) for name, value in values.items()}
        | {
            "when": when,
            "observed": spelled(one.observed) or "no value",
            "band": "unknown" if math.isnan(one.low) else f"{spelled(one.low)} to {spelled(one.high)}",
        }
        for span, when, values, one in zip(
            spans, times, pd.DataFrame(drawn).to_dict("records"), lead.itertuples(), strict=True
        )
    ]


def _plain(value: float) -> Any:
    return None if math.isnan(value) else float(f"{value:.12g}")
