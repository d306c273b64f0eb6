"""Anomalous windows, joined into ranked regions."""

import itertools
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from dqlab.anomalies.scores import SignalScores, about_things, short_history, verdicts
from dqlab.anomalies.signal import Signal
from dqlab.anomalies.users_signals import check_names, of_metric, of_outliers
from dqlab.anomalies.watched import with_own
from dqlab.common import display, errors
from dqlab.common.types import Columns
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.reports import label_index
from dqlab.metrics.scope import groups_of
from dqlab.state.grid import Grid
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.state.users import DEFINED
from dqlab.state.watching import WatchedMetric, name_of, parse_outliers, watched_metric
from dqlab.summaries import ragged
from dqlab.table.labels import ColumnKey, as_key, find_column

OutlierRules = Mapping[Hashable, object]
METRICS = (
    "rows",
    "missing_rate",
    "outlier_rate",
    "mean",
    "median",
    "std",
    "share",
    "correlation",
    "shape_share",
)
# A group within so many standard deviations had no part in a region.
_ORDINARY = 3
_TYPES = {"group": object, "metric": str, "column": object, "observed": float, "expected": float}
_TYPES |= {"score": float, "windows": int, "message": str, "options": object}


def anomalies(state: State, columns: Columns, metrics: object, outliers: OutlierRules | None) -> pd.DataFrame:
    found = _chosen(state, verdicts(state), columns, metrics, outliers)
    # Whoever names a metric or outliers asks for them to be judged.
    things = about_things(state) if metrics is None and outliers is None else ""
    if note := things or short_history(found):
        errors.warn(note)
    frame = _regions(state, found.of([]) if things else found)
    frame.attrs["notes"] = [note, *found.watch.notes] if note else list(found.watch.notes)
    return frame


def _chosen(
    state: State, found: SignalScores, columns: Columns, metrics: object, outliers: OutlierRules | None
) -> SignalScores:
    if columns is None and metrics is None and outliers is None:
        return found
    grid, signals, keys = found.watch.grid, found.signals, list(state.schema.keys)
    rules = parse_outliers(outliers, "outliers")
    check_names(Options(outliers=rules))
    signals = with_own(signals, [of_outliers(state, grid, *rule) for rule in rules])
    if columns is not None:
        is_one = isinstance(columns, tuple) and as_key(columns) in state.schema.kinds
        keys = [find_column(label, keys) for label in ([columns] if is_one else _listed(columns))]
        signals = [one for one in signals if set(keys).intersection(one.columns)]
    if metrics is not None:
        # As in `dq.related`.
        wanted = [watched_metric("correlation" if one == "related" else one) for one in _listed(metrics)]
        signals = [
            one for metric in dict.fromkeys(wanted) for one in _of_metric(state, grid, metric, keys, signals)
        ]
    return found.of(signals)


def _of_metric(
    state: State, grid: Grid, wanted: WatchedMetric, keys: list[ColumnKey], watched: list[Signal]
) -> list[Signal]:
    """A metric that comes with no columns is tried on each, and on the table if it suits none."""
    if wanted.columns:
        return [of_metric(state, grid, wanted)]
    signals = [one for one in watched if one.metric == name_of(wanted.metric)]
    is_added = any(name_of(one.metric) == name_of(wanted.metric) for one in state.options.watch)
    if wanted.metric in METRICS or (is_added and signals):
        return signals
    if isinstance(wanted.metric, str) and wanted.metric not in (*BUILT_IN, *DEFINED):
        raise errors.unknown("watched metric", wanted.metric, [*BUILT_IN, *DEFINED])
    known, failures = {one.columns for one in signals}, []
    for key in keys:
        try:
            signals += [] if (key,) in known else [of_metric(state, grid, wanted._replace(columns=(key,)))]
        except errors.Error as failure:
            failures.append(failure)
    try:
        return signals or [of_metric(state, grid, wanted)]
    except errors.Error as failure:
        raise next(iter(failures), failure) from None


def _listed(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and pd.api.types.is_list_like(given) else [given]


def _regions(state: State, found: SignalScores) -> pd.DataFrame:
    grid, flagged = found.watch.grid, found.flagged(state.weighting.sensitivity)
    suspects = found.suspects(state.weighting.sensitivity)
    edges = np.append(np.flatnonzero(ragged.run_starts(flagged)), len(flagged))
    spans = [(start, stop) for start, stop in itertools.pairwise(edges) if flagged[start]]
    spans.sort(key=lambda span: -suspects.scores[:, slice(*span)].max())
    starts, stops = np.array(spans, dtype=np.int64).reshape(-1, 2).T
    table = {"start": grid.labels(grid.starts[starts]), "end": grid.labels(grid.ends[stops - 1])}
    rows = [_described(state, found, suspects, slice(*span)) for span in spans]
    return pd.DataFrame(
        table | {name: pd.Series([row[name] for row in rows], dtype=t) for name, t in _TYPES.items()}
    )


def _described(state: State, found: SignalScores, suspects: SignalScores, span: slice) -> dict[str, object]:
    peaks, groups = suspects.scores[:, span].max(axis=1), state.remembered(groups_of)
    critical = np.flatnonzero(peaks > suspects.critical(state.weighting.sensitivity))
    lead = int(max(critical, key=lambda at: peaks[at] * suspects.signals[at].priority))
    one = _only_group(found, suspects.signals[lead], peaks[lead], span) if groups else suspects.signals[lead]
    [judged], windows = found.of([one]).judged, span.stop - span.start
    at = span.start + int(np.abs(judged.scores[span]).argmax())
    observed, expected = float(one.observed[at]), float(one.scale.back(judged.expected)[at])
    verb = "shifted to" if judged.is_shift[at] else "was"
    when = f" at its {'highest' if observed > expected else 'lowest'}" if windows > 1 else ""
    message = in_group(one.comparison(observed, expected, verb=verb, when=when), one, groups)
    if others := len({(suspects.signals[at].metric, suspects.signals[at].columns) for at in critical}) - 1:
        message += f" {display.count(others, 'other measure')} moved too."
    about = {
        "options": one.options,
        "group": None if one.group is None else groups[one.group],
        "metric": one.metric,
        "column": one.label,
        "message": message,
    }
    return about | {"observed": observed, "expected": expected, "score": peaks.max(), "windows": windows}


def _only_group(found: SignalScores, lead: Signal, peak: float, span: slice) -> Signal:
    """The same measure in the one group that moved, if the others did not; else `lead`."""
    alike = [
        one
        for one in found.signals
        if one.group is not None
        and (one.metric, one.columns, one.options) == (lead.metric, lead.columns, lead.options)
    ]
    if lead.group is not None or len(alike) < 2:
        return lead
    peaks = found.of(alike).scores[:, span].max(axis=1)
    is_alone = np.count_nonzero(peaks > _ORDINARY) == 1 and peaks.max() > peak / 2
    return alike[peaks.argmax()] if is_alone else lead


def in_group(sentence: str, one: Signal, groups: Mapping[int, Hashable]) -> str:
    if one.group is not None:
        sentence = f"in group {display.quoted(groups[one.group])}, {sentence}"
    return display.printable(sentence[0].upper() + sentence[1:])


def anomaly_map(state: State, bins: int) -> pd.DataFrame:
    found, keys = verdicts(state), state.schema.keys
    grid, place = found.watch.grid, {key: at for at, key in enumerate(keys)}
    highest = np.zeros((len(grid), len(keys)))
    for one, scores in zip(found.signals, found.scores * (not about_things(state)), strict=True):
        for key in one.columns or state.layout.columns[:1]:
            if key in place:
                np.maximum(highest[:, place[key]], scores, out=highest[:, place[key]])
    firsts = np.arange(0, len(grid), max(-(-len(grid) // bins), 1))
    binned = np.maximum.reduceat(highest, firsts) / found.critical(state.weighting.sensitivity)
    return pd.DataFrame(binned, index=grid.index[firsts], columns=label_index(keys))
