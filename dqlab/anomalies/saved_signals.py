"""The watched signals as plain data, for a file that lacks the value counts behind them."""

from dataclasses import replace
from typing import Any

import numpy as np

from dqlab.anomalies.scores import SHOULDER, verdicts
from dqlab.anomalies.signal import Signal, Withheld, scale_of
from dqlab.baselines.retrospective import ScoredSeries
from dqlab.baselines.spread import Noise
from dqlab.engines.cache import SummaryCache
from dqlab.state.state import State
from dqlab.state.withholding import FEWEST_VALUES
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.typed import MOMENTS

Saved = dict[SummaryRequest, tuple[Any, ...]]
_WITHHELD_VALUE = "(withheld)"


def for_app(state: State, summaries: Saved) -> list[object]:
    """With the figures that its pages show."""
    found = verdicts(state)
    windows = {need.columns: held for need, (held,) in summaries.items() if need.scanner.name == "windows"}
    exposed = {columns for columns, held in windows.items() if np.any(held.content.withheld == MOMENTS)}
    listed = {
        need.columns
        for need, (held,) in summaries.items()
        if need.scanner == COLUMN and all(lane.counts is not None for lane in held.lanes.values())
    }
    least = SHOULDER * found.critical(state.weighting.sensitivity)
    signals = []
    for one, judged, scores in zip(found.signals, found.judged, found.scores, strict=True):
        is_shown = scores > least
        if one.metric == "share" and one.columns not in listed and not is_shown.any():
            one = replace(one, detail=_WITHHELD_VALUE)
        if one.columns in exposed and one.metric != "missing_rate" and one.withheld is None:
            is_pooled = bool(state.layout.by) and one.group is None
            one = _only(one, judged, is_shown | (is_pooled & (one.sizes >= FEWEST_VALUES)))
        signals.append(one.saved())
    return [signals, found.watch.notes]


def without_values(state: State, summaries: Saved) -> list[object]:
    """With only the figures that the saved summaries give anyway, and the scores that make the anomalies."""
    found, sensitivity = verdicts(state), state.weighting.sensitivity
    own = state.store
    # The store is kept, and with it its signals and their bands, for the next save.
    store = own.remembered(
        (without_values, state.options),
        lambda: SummaryCache.without_rows(
            state.schema, summaries, has_ranges=own.has_ranges, unbatched=own.unbatched
        ),
    )
    bare = verdicts(replace(state, store=store))
    live = {_name(one): one for one in found.signals}
    # Only a signal with withheld figures needs a band of its own.
    partly = [
        one
        for one in bare.signals
        if _name(one) in live and not np.array_equal(one.has_value, live[_name(one)].has_value)
    ]
    whole = set(map(_name, bare.signals)) - set(map(_name, partly))
    bands = bare.of(partly).judged
    known = {_name(one): (one, band) for one, band in zip(partly, bands, strict=True)}
    least, flagged = SHOULDER * found.critical(sensitivity), found.flagged(sensitivity)
    signals = []
    for one, judged, scores in zip(found.signals, found.judged, found.scores, strict=True):
        shown, band = known.get(_name(one)) or _blank(one, judged)
        if _name(one) not in whole and not np.array_equal(shown.has_value, one.has_value):
            is_scored = shown.has_value | (flagged & (scores > least))
            band = replace(band, scores=np.where(is_scored, judged.scores, 0), is_shift=judged.is_shift)
            one = replace(shown, withheld=Withheld(one.has_value, band))
        signals.append(one.saved())
    return [signals, found.watch.notes]


def _name(one: Signal) -> tuple[object, ...]:
    return one.metric, one.columns, one.group


def _blank(one: Signal, judged: ScoredSeries) -> tuple[Signal, ScoredSeries]:
    """A category, the outliers' bounds and the noise all come from values."""
    nothing = np.full(len(one.observed), np.nan)
    noise, detail = Noise(np.zeros(len(nothing)), 0), _WITHHELD_VALUE if one.metric == "share" else None
    blank = Signal(one.metric, one.columns, nothing, one.sizes, scale_of("plain"), noise, detail, one.group)
    return blank, replace(judged, expected=nothing, down=nothing, up=nothing)


def _only(one: Signal, judged: ScoredSeries, is_shown: np.ndarray) -> Signal:
    """With the figures of only some windows. A score, too, tells a window's value."""
    observed, expected, down, up = (
        np.where(is_shown, own, np.nan) for own in (one.observed, judged.expected, judged.down, judged.up)
    )
    kept = ScoredSeries(expected, down, up, np.where(is_shown, judged.scores, 0), judged.is_shift)
    return replace(one, observed=observed, withheld=Withheld(one.has_value, kept))
