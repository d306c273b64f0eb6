"""The stops of the sliders that set weights, and the figures that those move."""

import math
from typing import TYPE_CHECKING, NamedTuple, SupportsFloat

import pandas as pd

from dqlab.common import display, errors
from dqlab.metrics.measurement import APPROXIMATE, NOT_EVALUATED, is_known
from dqlab.views import fields
from dqlab.views.axis import runs
from dqlab.views.gate import for_reader
from dqlab.views.windows.model import WindowsFocus, WindowsViewModel

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

OFF = "off"
WEIGHTS = {f"{step / 20:g}": step / 20 for step in range(41)}
ANOMALY_WEIGHTS = {text: weight for text, weight in WEIGHTS.items() if weight <= 1}
SENSITIVITIES = {f"{step / 10:g}": step / 10 for step in range(3, 31)}
_DURATIONS = [
    *(f"{amount}{unit}" for unit in ("s", "min") for amount in (1, 2, 5, 10, 30)),
    *(f"{hours}h" for hours in (1, 2, 3, 6, 12)),
    *(f"{days}D" for days in (1, 2, 3, 5, 7, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730, 1825, 3650, 7300)),
]
_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 2000, 5000)


class WeightedFigure(NamedTuple):
    """One that is not known has its status as `text`, and a `reason`."""

    text: str
    reason: str | None = None


def half_life(view: WindowsViewModel) -> tuple[dict[str, float], float, str, str]:
    """Its slider's stops, value, text and hint."""
    starts, held = view.axis.starts, view.dq.weights.half_life
    stops: dict[str, float] = {str(count): count for count in _COUNTS if count <= 2 * len(starts)}
    hint = "the age, in windows, at which one counts half"
    if view.axis.by_time:
        length = (starts[-1] - starts[0]).total_seconds() or 7 * 86_400
        stops = {text: pd.Timedelta(text).total_seconds() for text in _DURATIONS}
        stops = {text: size for text, size in stops.items() if length / len(starts) <= size <= 2 * length}
        hint = "the age at which a window counts half"
    size = held.total_seconds() if isinstance(held, pd.Timedelta) else held or math.inf
    stops[OFF] = math.inf
    if held is None and (view.weights["decay"] != 1).any():
        return stops, size, "other", "another kind of decay is set; dragging replaces it"
    return stops, size, next((text for text in stops if stops[text] == size), display.cell(held)), hint


def set_half_life(dq: "DataQuality", stop: str) -> None:
    dq.weights.decay(half_life=None if stop == OFF else int(stop) if stop.isdigit() else stop)


def by_hand(view: WindowsViewModel) -> list[tuple[range, float]]:
    return list(runs(view.weights["by_hand"].to_numpy(float)))


def in_words(view: WindowsViewModel) -> str:
    """Everything that makes the weighted figures differ from the others."""
    table, noun = view.weights, "day" if view.dq.options.window == "1D" else "window"
    own, flagged = (
        table["by_hand"].dropna(),
        int((table["anomalous"].eq(True) & table["by_hand"].isna()).sum()),
    )
    reasons = []
    if len(own):
        levels = " to ".join(dict.fromkeys(f"{level:g}" for level in (own.min(), own.max())))
        reasons.append(f"{levels} for {display.count(len(own), noun)} set by hand")
    if flagged and (level := view.dq.weights.anomalous) != 1:
        others = f"other anomalous {noun}" if len(own) else f"anomalous {noun}"
        reasons.append(f"{level:g} for {display.count(flagged, others)}")
    is_decayed = (table["decay"].dropna() != 1).any()
    if not reasons:
        return f"Older {noun}s count less." if is_decayed else f"Every {noun} counts 1."
    rest = ["1 for the rest"] if len(own) + flagged < len(table) else []
    return f"The weights are {display.listing(reasons + rest)}." + (
        f" Older {noun}s count less." if is_decayed else ""
    )


def measured(dq: "DataQuality", focus: WindowsFocus, way: str | None) -> WeightedFigure:
    try:
        found = dq.measure(focus.metric, *focus.columns, weighted=way, **focus.keywords)
    except errors.Error as error:
        return WeightedFigure(NOT_EVALUATED, str(error))
    if not is_known(found):
        return WeightedFigure(found.status, found.reason)
    if fields.is_rate(focus.metric) and isinstance(found.value, float):
        return _share(found.value, found.status == APPROXIMATE)
    is_count = focus.metric == "rows" and way != "windows"
    return WeightedFigure(f"{found.value:,.0f}" if is_count else str(found))


def scores(dq: "DataQuality") -> tuple[list[tuple[str, str, list[WeightedFigure]]], str]:
    """The score and its parts, each with its name, meaning and both figures. Or else why there is none."""
    try:
        both = [dq.score(weighted=False), dq.score(weighted=True)]
    except errors.RowsUnavailable as error:
        return [], f"There is no score. {for_reader(dq, error)}"
    rows = [("Quality score", "", [_share(score, score.approximate) for score in both])]
    for part, meaning in both[0].to_frame()["meaning"].items():
        rows.append(
            (part, meaning, [_share(s.parts[part], s.approximate and part == "validity") for s in both])
        )
    return rows, ""


def _share(amount: SupportsFloat, is_estimate: bool) -> WeightedFigure:
    if math.isnan(share := float(amount)):
        return WeightedFigure(NOT_EVALUATED, "")
    # A few windows among hundreds move a share by hundredths of a percent.
    text = f"{share:.2%}" if 0.0001 <= share <= 0.9999 else display.percent(share)
    return WeightedFigure(display.APPROXIMATE + text if is_estimate else text)
