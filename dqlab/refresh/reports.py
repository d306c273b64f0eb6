"""What users see of tracked metrics and their refreshes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.refresh import policies
from dqlab.refresh.entry import PENDING, TrackedMetric, snapshot, stale_rows
from dqlab.refresh.jobs import column_of
from dqlab.refresh.scheduler import RefreshOutcome, candidates_in
from dqlab.refresh.tracker import Tracker

_NAMING = {"name": str, "metric": str, "column": object}
_TRACKED = _NAMING | {"value": object, "status": str, "age": float, "stale_rows": int, "refreshes": int}
_TRACKED |= {"importance": float, "cost": float, "change": float, "rating": float, "reason": str}
_VERSIONS = {"version": int, "time": float, "rows": int} | _NAMING | {"value": object, "status": str}
_RUNS = {"refresh": int, "time": float, "budget": float, "spent": float, "waiting": int, "name": object}
_RUNS |= {"predicted": float, "seconds": float, "moved": float, "saved_up": bool, "status": object}
_RUNS |= {"note": str, "policy_failed": bool}
_NO_RUN = (None, None, None, None, False, None)
_SHOWN = 15
_IS_RATING = ContextVar("is_rating", default=False)


def _frame(rows: Sequence[Sequence[object]], types: Mapping[str, type]) -> pd.DataFrame:
    """A value may itself be a frame or a list, which pandas would unpack."""
    columns = {
        name: pd.Series(
            np.fromiter((row[at] for row in rows), dtype=object, count=len(rows)), dtype=object
        ).astype(kind)
        for at, (name, kind) in enumerate(types.items())
    }
    if "time" in columns:
        columns["time"] = pd.to_datetime((columns["time"] * 1e6).astype(np.int64), unit="us", utc=True)
    return pd.DataFrame(columns)


def _naming(entry: TrackedMetric) -> tuple[str, str, object]:
    return entry.name, entry.job.metric, column_of(entry.job)


def _ratings(tracker: Tracker, candidates: Sequence[policies.RefreshCandidate]) -> list[float]:
    """A user's policy may itself read `tracked()`."""
    unknown = [math.nan] * len(candidates)
    if not candidates or _IS_RATING.get():
        return unknown
    token = _IS_RATING.set(True)
    try:
        return policies.policy_for(tracker.policy, tracker.rating).ratings(candidates)
    except Exception:  # The next refresh will say why.
        return unknown
    finally:
        _IS_RATING.reset(token)


def tracked(tracker: Tracker) -> pd.DataFrame:
    state, entries, now = tracker.holder.current(), tracker.entries, tracker.scheduler.clock.now()
    candidates, rows = candidates_in(tracker.prices(state), state), []
    ratings = _ratings(tracker, candidates)
    figures = {c.entry: (c.price.seconds, c.change, r) for c, r in zip(candidates, ratings, strict=True)}
    for entry in entries:
        latest = entry.latest
        found, age = (latest.found, max(now - latest.time, 0)) if latest else (PENDING, math.nan)
        stale = stale_rows(latest, state.schema.rows, state.turnover, entry.is_outdated)
        shown = snapshot(found.value), found.status, age, stale, entry.refreshes, entry.importance
        rows.append((*_naming(entry), *shown, *figures.get(entry, [math.nan] * 3), found.reason))
    frame = _frame(rows, _TRACKED)
    return frame.assign(age=pd.to_timedelta(frame["age"], unit="s").dt.round("ms"))


def versions(tracker: Tracker) -> pd.DataFrame:
    rows = [
        (version, time, size, *_naming(one), snapshot(found.value), found.status)
        for one in tracker.entries
        for found, time, version, size, _ in one.readings
    ]
    return _frame(sorted(rows, key=lambda row: row[0]), _VERSIONS)


def runs_of(outcomes: Iterable[RefreshOutcome]) -> pd.DataFrame:
    rows: list[tuple[object, ...]] = []
    for one in outcomes:
        whole = one.number, one.time, one.budget, one.seconds, one.waiting
        runs: list[tuple[object, ...]] = [
            (name, run.predicted_seconds, run.wall_seconds, run.moved, run.saved_up, run.status)
            for name, run in one.turns
        ]
        rows += [(*whole, *run, " ".join(one.notes), one.policy_failed) for run in runs or [_NO_RUN]]
    return _frame(rows, _RUNS)


class Refresh(display.Result):
    """The result of `DataQuality.refresh`.

    Attributes
    ----------
    seconds, budget
        The time that it took, and the time that it had.
    waiting
        How many metrics are still stale.
    notes
        What went wrong, in sentences.

    Examples
    --------
    >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price")
    >>> dq.refresh().to_frame()["name"].tolist()
    ['mean(price)']
    """

    def __init__(self, outcome: RefreshOutcome) -> None:
        self._outcome, self.notes = outcome, tuple(outcome.notes)
        self.seconds, self.budget, self.waiting = outcome.seconds, outcome.budget, outcome.waiting

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric that ran, in order."""
        frame = runs_of([self._outcome]).head(len(self._outcome.turns))
        return frame[["name", "predicted", "seconds", "moved", "saved_up", "status"]]

    def _heading(self) -> str:
        budget = f" of {self.budget:.3g} s" if self.budget < math.inf else ""
        waiting = f"; {self.waiting:,} still stale" if self.waiting else ""
        ran = display.count(len(self._outcome.turns), "metric")
        return f"Refreshed {ran} in {self.seconds:.2g} s{budget}{waiting}"

    def _table(self) -> pd.DataFrame:
        frame = self.to_frame().head(_SHOWN)
        frame = frame if frame["saved_up"].any() else frame.drop(columns="saved_up")
        return frame.map(
            lambda v: f"{v:.2g}" if isinstance(v, float) and not math.isnan(v) else display.cell(v)
        )

    def _notes(self) -> list[str]:
        more = len(self._outcome.turns) - _SHOWN
        return [*self.notes, f"And {more:,} more; .to_frame() has all."] if more > 0 else [*self.notes]
