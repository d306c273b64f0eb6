"""The scores of the watched signals against their baselines."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from dqlab.anomalies.signal import Signal
from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.watched import Watched, watched
from dqlab.baselines.retrospective import ScoredSeries, judge, score_ceilings
from dqlab.baselines.spread import FEWEST_WINDOWS, critical_score
from dqlab.common import display, progress
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.table.meanings import ENTITIES

SHOULDER = 0.7


@dataclass(frozen=True)
class SignalScores:
    """Signals and their baselines. `usable` marks the windows that baselines were taken from.

    A signal is judged when its scores are first needed. The objects that `of` gives share that work.
    """

    watch: Watched
    signals: list[Signal]
    usable: np.ndarray
    _judged: WeakKeyDictionary[Signal, ScoredSeries] = field(default_factory=WeakKeyDictionary)
    _ceilings: WeakKeyDictionary[Signal, float] = field(default_factory=WeakKeyDictionary)
    _flagged: dict[float, np.ndarray] = field(default_factory=dict, init=False)

    def of(self, signals: list[Signal]) -> "SignalScores":
        return replace(self, signals=signals)

    @cached_property
    def judged(self) -> list[ScoredSeries]:
        new = [one for one in self.signals if one.withheld is None and one not in self._judged]
        with np.errstate(all="ignore"), progress.stage(0.6, 1, "judging the series"):
            partial = np.where(self.watch.covered < 1, np.nan, 0)
            values = [one.scaled + partial if one.metric == "rows" else one.scaled for one in new]
            bands = judge(values, [one.noise for one in new], self.watch.seasons, self.usable)
            for one, band in zip(new, bands, strict=True):
                self._judged[one] = _allowing_for(self.watch.covered, one, band)
        return [one.withheld.judged if one.withheld else self._judged[one] for one in self.signals]

    def suspects(self, sensitivity: float) -> "SignalScores":
        """Without the signals that are too calm for a critical score."""
        new = [
            one
            for one in self.signals
            # A row count is judged in the partial windows by a rule of its own.
            if not (one.withheld or one.metric == "rows" or one in self._judged or one in self._ceilings)
        ]
        with np.errstate(all="ignore"), progress.stage(0.5, 0.6, "judging the series"):
            values, noises = [one.scaled for one in new], [one.noise for one in new]
            ceilings = score_ceilings(values, noises, self.watch.seasons, self.usable)
        self._ceilings.update(zip(new, ceilings, strict=True))
        critical = self.critical(sensitivity)
        return self.of(
            [one for one in self.signals if one in self._judged or self._ceilings.get(one, np.inf) > critical]
        )

    @cached_property
    def history(self) -> int:
        """The windows that have rows and may be used."""
        return int(np.count_nonzero(self.usable & self.watch.filled))

    def has_history(self, one: Signal) -> bool:
        return min(int(np.sum(self.usable & one.has_value)), self.history) >= FEWEST_WINDOWS

    @cached_property
    def scores(self) -> np.ndarray:
        """A row per signal. A short history has none, nor has an empty window whose weight was set to 0."""
        scores = np.zeros((len(self.signals), len(self.watch.grid)))
        for row, one, found in zip(scores, self.signals, self.judged, strict=True):
            row[:] = np.abs(found.scores) * self.has_history(one)
        scores[:, ~self.usable & ~self.watch.filled] = 0
        return scores

    def critical(self, sensitivity: float) -> float:
        return critical_score(len(self.watch.signals), self.history) / sensitivity

    def flagged(self, sensitivity: float) -> np.ndarray:
        """A signal's run of fairly high scores is flagged whole if one of them is critical."""
        if (flagged := self._flagged.get(sensitivity)) is None:
            flagged = _in_critical_runs(self.suspects(sensitivity).scores, self.critical(sensitivity))
            self._flagged.clear()
            self._flagged[sensitivity] = flagged
        return flagged


def _in_critical_runs(scores: np.ndarray, critical: float) -> np.ndarray:
    padded = np.pad(scores[scores.max(axis=1, initial=0) > critical], ((0, 0), (0, 1)))
    flat = padded.ravel()
    starts = np.flatnonzero(ragged.run_starts(flat > SHOULDER * critical))
    peaks = np.repeat(np.maximum.reduceat(flat, starts), np.diff(starts, append=len(flat)))
    return np.asarray((peaks > critical).reshape(padded.shape).any(axis=0))[:-1]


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
        found = SignalScores(watch, watch.signals, usable)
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
