"""Anomalous windows, joined into ranked regions."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.baselines.judge import Judged, judge
from dqlab.baselines.spread import FEWEST_WINDOWS, critical_score
from dqlab.metrics import series
from dqlab.metrics.reports import label_index
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import Scope, groups_of
from dqlab.state import ragged
from dqlab.state.state import State
from dqlab.tables.labels import find_column
from dqlab.timeline import signal
from dqlab.timeline.signal import Signal
from dqlab.timeline.watching import Watched, watched

_SHOULDER = 0.7
METRICS = ("rows", "missing_rate", "outlier_rate", "mean", "median", "std", "share", "related")


@dataclass(frozen=True)
class Verdicts:
    """Signals and their baselines. `usable` marks the windows that baselines were taken from."""

    watch: Watched
    signals: list[Signal]
    judged: list[Judged]
    usable: np.ndarray

    @cached_property
    def history(self) -> int:
        """The windows that have rows and may be used."""
        filled = [~np.isnan(one.observed) for one in self.watch.signals if one.columns and one.group is None]
        return int(np.count_nonzero(self.usable & np.any(filled, axis=0) if filled else self.usable))

    @cached_property
    def scores(self) -> np.ndarray:
        """A row per signal. A series with too short a history has none."""
        scores = np.zeros((len(self.signals), len(self.watch.grid)))
        for row, one, found in zip(scores, self.signals, self.judged, strict=True):
            if min(np.count_nonzero(self.usable & ~np.isnan(one.observed)), self.history) >= FEWEST_WINDOWS:
                row[:] = np.abs(found.scores)
        return scores

    def critical(self, sensitivity: float) -> float:
        return critical_score(len(self.watch.signals), self.history) / sensitivity

    def flagged(self, sensitivity: float) -> np.ndarray:
        """A signal's run of fairly high scores is flagged whole if one of them is critical."""
        critical = self.critical(sensitivity)
        scores = self.scores[self.scores.max(axis=1, initial=0) > critical]
        flat = np.pad(scores, ((0, 0), (0, 1))).ravel()
        starts = np.flatnonzero(ragged.run_starts(flat > _SHOULDER * critical))
        peaks = np.repeat(np.maximum.reduceat(flat, starts), np.diff(starts, append=len(flat)))
        return np.asarray((peaks > critical).reshape(len(scores), len(self.watch.grid) + 1).any(axis=0)[:-1])


def verdicts_on(watch: Watched, signals: list[Signal], usable: np.ndarray) -> Verdicts:
    is_partial = watch.covered < 1
    with np.errstate(all="ignore"):
        values = [
            np.where(is_partial, np.nan, one.scaled) if one.metric == "rows" else one.scaled
            for one in signals
        ]
        judged = judge(values, [one.noise for one in signals], watch.seasons, usable)
        for one, found in zip(signals, judged, strict=True):
            if one.metric == "rows":
                # A window that the data only partly covers can have too many rows, but not too few.
                found.scores[is_partial] = np.nan_to_num(
                    np.maximum(one.scaled - found.expected, 0) / found.up
                )[is_partial]
            elif one.metric != "missing_rate":
                # Nor need an evening be like a whole day.
                for spread in (found.down, found.up):
                    spread /= np.maximum(watch.covered, 0.1) ** 1.5
                found.scores[:] *= np.maximum(watch.covered, 0.1) ** 1.5
    return Verdicts(watch, signals, judged, usable)


def verdicts(state: State) -> Verdicts:
    """Only a window's being set to 0 by hand changes them, and even that scans nothing."""
    watch = state.remembered(watched)
    usable = state.weighting.by_hand(watch.grid.starts, watch.grid.ends, watch.grid.by_time) != 0
    name = ("verdicts", state.options, usable.tobytes())
    return state.store.remembered(name, lambda: verdicts_on(watch, watch.signals, usable))


def short_history(found: Verdicts) -> str:
    if found.history >= FEWEST_WINDOWS:
        return ""
    return (
        f"The history is too short to find anomalies: {display.count(found.history, 'window')} with rows, "
        f"and it takes {FEWEST_WINDOWS}. Add data, or use shorter windows."
    )


def anomalies(state: State, columns: Any, metrics: Any, outliers: Any) -> pd.DataFrame:
    found = _chosen(state, verdicts(state), columns, metrics, outliers)
    if note := short_history(found):
        warnings.warn(note, stacklevel=3)
    frame = _regions(state, found)
    frame.attrs["notes"] = [note, *found.watch.notes] if note else list(found.watch.notes)
    return frame


def _chosen(state: State, found: Verdicts, columns: Any, metrics: Any, outliers: Any) -> Verdicts:
    pairs = list(zip(found.signals, found.judged, strict=True))
    if outliers is not None:
        if not isinstance(outliers, Mapping):
            raise errors.BadType(
                "outliers= takes a dict: for each column, a (low, high) range or a function."
            )
        own = verdicts_on(
            found.watch, [_of_outliers(state, found.watch, *rule) for rule in outliers.items()], found.usable
        )
        replaced = {(one.metric, one.columns) for one in own.signals}
        pairs = [pair for pair in pairs if (pair[0].metric, pair[0].columns) not in replaced]
        pairs += zip(own.signals, own.judged, strict=True)
    if columns is not None:
        keys = {find_column(label, state.schema.keys) for label in _listed(columns)}
        pairs = [pair for pair in pairs if keys.intersection(pair[0].columns)]
    if metrics is not None:
        for name in set(_listed(metrics)) - set(METRICS):
            raise errors.unknown("watched metric", name, METRICS)
        pairs = [pair for pair in pairs if pair[0].metric in _listed(metrics)]
    if len(pairs) == len(found.signals) and outliers is None:
        return found
    return replace(found, signals=[pair[0] for pair in pairs], judged=[pair[1] for pair in pairs])


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _of_outliers(state: State, watch: Watched, label: Any, rule: Any) -> Signal:
    def values(metric: Any, **options: Any) -> np.ndarray:
        request = request_for(metric, [label], options, state.schema)
        if obstacle := request.obstacle(state.schema):
            raise errors.BadType(obstacle.reason)
        return np.asarray(
            series.per_window(state.store, request, Scope(state.layout), watch.grid).values, float
        )

    def outlier_rate(column: pd.Series) -> float:
        present = column.dropna()
        return float(np.mean(np.asarray(rule(present), dtype=bool))) if len(present) else np.nan

    if not callable(rule) and not (isinstance(rule, tuple | list) and len(rule) == 2):
        raise errors.BadType(
            f"The outliers of {label!r} are a (low, high) range or a function, not {rule!r}."
        )
    rates = values(outlier_rate) if callable(rule) else values("outlier_rate", low=rule[0], high=rule[1])
    sizes = values("rows") - values("missing_count")
    return signal.of_rate("outlier_rate", (find_column(label, state.schema.keys),), rates * sizes, sizes)


def _regions(state: State, found: Verdicts) -> pd.DataFrame:
    grid, scores = found.watch.grid, found.scores
    critical, flagged = (
        found.critical(state.weighting.sensitivity),
        found.flagged(state.weighting.sensitivity),
    )
    edges = np.append(np.flatnonzero(ragged.run_starts(flagged)), len(flagged))
    spans = [(start, stop) for start, stop in zip(edges, edges[1:], strict=False) if flagged[start]]
    spans.sort(key=lambda span: -scores[:, slice(*span)].max())
    groups, rows = state.remembered(groups_of), []
    plainness = np.array([one.plainness for one in found.signals])
    for start, stop in spans:
        inside = scores[:, start:stop]
        lead = int(np.argmax(np.where(inside.max(axis=1) > critical, inside.max(axis=1) * plainness, 0)))
        at, one, judged = start + int(inside[lead].argmax()), found.signals[lead], found.judged[lead]
        observed, expected = float(one.observed[at]), float(one.scale.back(judged.expected)[at])
        verb = "shifted to" if judged.is_shift[at] else "was"
        sentence = (
            f"{one.subject} {verb} {one.spelled(observed)}; about {one.spelled(expected)} was expected."
        )
        others = {
            (s.metric, s.columns)
            for s, top in zip(found.signals, inside.max(axis=1), strict=True)
            if top > critical
        }
        more = f" {display.count(len(others) - 1, 'other measure')} moved too." if len(others) > 1 else ""
        message = display.printable(in_group(sentence, one, groups) + more)
        rows.append(
            (
                groups.get(one.group),
                one.metric,
                one.label,
                observed,
                expected,
                inside.max(),
                stop - start,
                message,
            )
        )
    types = {"group": object, "metric": str, "column": object, "observed": float, "expected": float}
    types |= {"score": float, "windows": int, "message": str}
    bounds = np.array(spans, dtype=np.int64).reshape(-1, 2)
    table = {"start": grid.labels(grid.starts[bounds[:, 0]]), "end": grid.labels(grid.ends[bounds[:, 1] - 1])}
    return pd.DataFrame(
        table
        | {name: pd.Series([row[at] for row in rows], dtype=t) for at, (name, t) in enumerate(types.items())}
    )


def in_group(sentence: str, one: Signal, groups: Mapping[Any, Any]) -> str:
    if one.group is None:
        return sentence[0].upper() + sentence[1:]
    return f"In group {display.quoted(groups[one.group])}, {sentence}"


def anomaly_map(state: State, bins: int) -> pd.DataFrame:
    found, keys = verdicts(state), state.schema.keys
    grid, place = found.watch.grid, {key: at for at, key in enumerate(keys)}
    highest = np.zeros((len(grid), len(keys)))
    for one, scores in zip(found.signals, found.scores, strict=True):
        for key in one.columns or state.layout.columns[:1]:
            if key in place:
                np.maximum(highest[:, place[key]], scores, out=highest[:, place[key]])
    firsts = np.arange(0, len(grid), max(-(-len(grid) // bins), 1))
    binned = np.maximum.reduceat(highest, firsts) / found.critical(state.weighting.sensitivity)
    return pd.DataFrame(binned, index=grid.index[firsts], columns=label_index(keys))
