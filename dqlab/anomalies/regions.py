"""Anomalous windows, joined into ranked regions."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dqlab.anomalies import signal
from dqlab.anomalies.scores import SignalScores, scores_of, short_history, verdicts
from dqlab.anomalies.signal import Signal
from dqlab.anomalies.watched import Watched
from dqlab.common import display, errors
from dqlab.common.types import Columns
from dqlab.metrics import series
from dqlab.metrics.reports import label_index
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import Scope, groups_of
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.table.labels import as_key, find_column

OutlierRule = Sequence[float | None] | Callable[[pd.Series], ArrayLike]
OutlierRules = Mapping[Hashable, OutlierRule]
METRICS = ("rows", "missing_rate", "outlier_rate", "mean", "median", "std", "share", "correlation")
_TYPES = {"group": object, "metric": str, "column": object, "observed": float, "expected": float}
_TYPES |= {"score": float, "windows": int, "message": str, "options": object}


def anomalies(
    state: State, columns: Columns, metrics: str | Iterable[str] | None, outliers: OutlierRules | None
) -> pd.DataFrame:
    found = _chosen(state, verdicts(state), columns, metrics, outliers)
    if note := short_history(found):
        errors.warn(note)
    frame = _regions(state, found)
    frame.attrs["notes"] = [note, *found.watch.notes] if note else list(found.watch.notes)
    return frame


def _chosen(
    state: State,
    found: SignalScores,
    columns: Columns,
    metrics: str | Iterable[str] | None,
    outliers: OutlierRules | None,
) -> SignalScores:
    pairs = list(zip(found.signals, found.judged, strict=True))
    if outliers is not None:
        if not isinstance(outliers, Mapping):
            raise errors.BadType(
                "outliers= takes a dict: for each column, a (low, high) range or a function."
            )
        own = scores_of(
            found.watch, [_of_outliers(state, found.watch, *rule) for rule in outliers.items()], found.usable
        )
        replaced = {(one.metric, one.columns) for one in own.signals}
        pairs = [pair for pair in pairs if (pair[0].metric, pair[0].columns) not in replaced]
        pairs += zip(own.signals, own.judged, strict=True)
    if columns is not None:
        is_one = isinstance(columns, tuple) and as_key(columns) in state.schema.kinds
        keys = {
            find_column(label, state.schema.keys) for label in ([columns] if is_one else _listed(columns))
        }
        pairs = [pair for pair in pairs if keys.intersection(pair[0].columns)]
    if metrics is not None:
        # As in `dq.related`.
        names = {"correlation" if name == "related" else name for name in _listed(metrics)}
        for name in names - set(METRICS):
            raise errors.unknown("watched metric", name, METRICS)
        pairs = [pair for pair in pairs if pair[0].metric in names]
    if len(pairs) == len(found.signals) and outliers is None:
        return found
    return replace(found, signals=[pair[0] for pair in pairs], judged=[pair[1] for pair in pairs])


def _listed(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and pd.api.types.is_list_like(given) else [given]


def _of_outliers(state: State, watch: Watched, label: Hashable, rule: OutlierRule) -> Signal:
    def values(metric: str | Callable[[pd.Series], float], **options: object) -> np.ndarray:
        request = request_for(metric, [label], options, state.schema)
        if obstacle := request.obstacle(state.schema):
            raise errors.BadType(obstacle.reason)
        return np.asarray(
            series.per_window(state.store, request, Scope(state.layout), watch.grid).values, float
        )

    def outlier_rate(column: pd.Series) -> float:
        assert callable(rule)
        present = column.dropna()
        return float(np.mean(np.asarray(rule(present), dtype=bool))) if len(present) else np.nan

    if not callable(rule) and not (isinstance(rule, tuple | list) and len(rule) == 2):
        raise errors.BadType(
            f"The outliers of {label!r} are a (low, high) range or a function, not {rule!r}."
        )
    rates = values(outlier_rate) if callable(rule) else values("outlier_rate", low=rule[0], high=rule[1])
    sizes = values("rows") - values("missing_count")
    return signal.of_rate(
        "outlier_rate",
        (find_column(label, state.schema.keys),),
        rates * sizes,
        sizes,
        None if callable(rule) else rule,
    )


def _regions(state: State, found: SignalScores) -> pd.DataFrame:
    grid, flagged = found.watch.grid, found.flagged(state.weighting.sensitivity)
    edges = np.append(np.flatnonzero(ragged.run_starts(flagged)), len(flagged))
    spans = [(start, stop) for start, stop in itertools.pairwise(edges) if flagged[start]]
    spans.sort(key=lambda span: -found.scores[:, slice(*span)].max())
    starts, stops = np.array(spans, dtype=np.int64).reshape(-1, 2).T
    table = {"start": grid.labels(grid.starts[starts]), "end": grid.labels(grid.ends[stops - 1])}
    rows = [_described(state, found, *span) for span in spans]
    return pd.DataFrame(
        table | {name: pd.Series([row[name] for row in rows], dtype=t) for name, t in _TYPES.items()}
    )


def _described(state: State, found: SignalScores, start: int, stop: int) -> dict[str, object]:
    scores, groups = found.scores[:, start:stop], state.remembered(groups_of)
    peaks = scores.max(axis=1)
    critical = np.flatnonzero(peaks > found.critical(state.weighting.sensitivity))
    lead = max(critical, key=lambda at: peaks[at] * found.signals[at].priority)
    at, one, judged = start + int(scores[lead].argmax()), found.signals[lead], found.judged[lead]
    observed, expected = float(one.observed[at]), float(one.scale.back(judged.expected)[at])
    verb = "shifted to" if judged.is_shift[at] else "was"
    when = " at worst" if stop - start > 1 else ""
    message = in_group(one.comparison(observed, expected, verb=verb, when=when), one, groups)
    if others := len({(found.signals[at].metric, found.signals[at].columns) for at in critical}) - 1:
        message += f" {display.count(others, 'other measure')} moved too."
    about = {
        "options": one.options,
        "group": None if one.group is None else groups[one.group],
        "metric": one.metric,
        "column": one.label,
        "message": message,
    }
    return about | {"observed": observed, "expected": expected, "score": peaks.max(), "windows": stop - start}


def in_group(sentence: str, one: Signal, groups: Mapping[int, Hashable]) -> str:
    if one.group is not None:
        sentence = f"in group {display.quoted(groups[one.group])}, {sentence}"
    return display.printable(sentence[0].upper() + sentence[1:])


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
