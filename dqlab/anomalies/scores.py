"""The scores of the watched signals against their baselines."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dqlab.anomalies.signal import Signal
from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.watched import Watched, watched
from dqlab.baselines.retrospective import ScoredSeries, judge
from dqlab.baselines.spread import FEWEST_WINDOWS, critical_score
from dqlab.common import display, progress
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.table.meanings import ENTITIES

SHOULDER = 0.7


@dataclass(frozen=True)
class SignalScores:
    """Signals and their baselines. `usable` marks the windows that baselines were taken from."""

    watch: Watched
    signals: list[Signal]
    judged: list[ScoredSeries]
    usable: np.ndarray

    @cached_property
    def history(self) -> int:
        """The windows that have rows and may be used."""
        filled = [one.has_value for one in self.watch.signals if one.columns and one.group is None]
        return int(np.count_nonzero(self.usable & np.any(filled, axis=0) if filled else self.usable))

    def has_history(self, one: Signal) -> bool:
        return min(int(np.sum(self.usable & one.has_value)), self.history) >= FEWEST_WINDOWS

    @cached_property
    def scores(self) -> np.ndarray:
        """A row per signal. A series with too short a history has none."""
        scores = np.zeros((len(self.signals), len(self.watch.grid)))
        for row, one, found in zip(scores, self.signals, self.judged, strict=True):
            row[:] = np.abs(found.scores) * self.has_history(one)
        return scores

    def critical(self, sensitivity: float) -> float:
        return critical_score(len(self.watch.signals), self.history) / sensitivity

    def flagged(self, sensitivity: float) -> np.ndarray:
        """A signal's run of fairly high scores is flagged whole if one of them is critical."""
        critical = self.critical(sensitivity)
        scores = self.scores[self.scores.max(axis=1, initial=0) > critical]
        flat = np.pad(scores, ((0, 0), (0, 1))).ravel()
        starts = np.flatnonzero(ragged.run_starts(flat > SHOULDER * critical))
        peaks = np.repeat(np.maximum.reduceat(flat, starts), np.diff(starts, append=len(flat)))
        return np.asarray((peaks > critical).reshape(len(scores), len(self.watch.grid) + 1).any(axis=0))[:-1]


def scores_of(watch: Watched, signals: list[Signal], usable: np.ndarray) -> SignalScores:
    with np.errstate(all="ignore"):
        partial = np.where(watch.covered < 1, np.nan, 0)
        open_ = [one for one in signals if one.withheld is None]
        values = [one.scaled + partial if one.metric == "rows" else one.scaled for one in open_]
        judged = iter(judge(values, [one.noise for one in open_], watch.seasons, usable))
        allowed = [
            one.withheld.judged if one.withheld else _allowing_for(watch.covered, one, next(judged))
            for one in signals
        ]
    return SignalScores(watch, signals, allowed, usable)


def _allowing_for(covered: np.ndarray, one: Signal, found: ScoredSeries) -> ScoredSeries:
    """A window that the data partly covers cannot have too few rows, nor need it be like a whole one."""
    if one.metric == "missing_rate":
        return found
    if one.metric == "rows":
        excess = np.nan_to_num(np.maximum(one.scaled - found.expected, 0) / found.up)
        down = np.where(covered < 1, found.expected, found.down)
        return replace(found, down=down, scores=np.where(covered < 1, excess, found.scores))
    trust = np.maximum(covered, 0.1) ** 1.5
    return replace(found, down=found.down / trust, up=found.up / trust, scores=found.scores * trust)


def verdicts(state: State) -> SignalScores:
    """Only a window's being set to 0 by hand changes them, and even that scans nothing."""
    with progress.stage(0, 0.5, "measuring the windows"):
        watch = state.remembered(watched)
    usable = state.weighting.by_hand(watch.grid.starts, watch.grid.ends, watch.grid.by_time) != 0
    latest: list[SignalScores] = state.store.remembered(("verdicts", state.options), list)
    found = next((held for held in latest if np.array_equal(held.usable, usable)), None)
    if found is None:
        with progress.stage(0.5, 1, "judging the series"):
            found = scores_of(watch, watch.signals, usable)
        latest[:] = [found, *latest[:1]]
    return found


def about_things(state: State) -> str:
    """Separate things differ over the years, and that is no anomaly, unless windows were asked for."""
    options = state.options
    if state.layout.time is None or (options.window != AUTO and options.structure == AUTO):
        return ""
    if (structure := structure_of(state)).kind != ENTITIES:
        return ""
    return (
        f"The rows are separate things, so no stretch of time is anomalous. {structure.reason} "
        "If they are a log, give structure='events'."
    )


def short_history(found: SignalScores) -> str:
    if found.history >= FEWEST_WINDOWS:
        return ""
    if not found.watch.grid.by_time and len(found.watch.grid) == 1:
        return (
            "The history is too short to find anomalies: there is no time column, and the order of the rows "
            "is not taken for time. Name a column with time=, or give window_rows= if the rows are a log."
        )
    return (
        f"The history is too short to find anomalies: {display.count(found.history, 'window')} with rows, "
        f"and it takes {FEWEST_WINDOWS}. Add data, or use shorter windows."
    )
