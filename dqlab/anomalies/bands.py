"""One metric's series with what was expected of it, and its lasting shifts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.anomalies import signal
from dqlab.anomalies.scores import SignalScores, short_history, verdicts
from dqlab.baselines import shifts
from dqlab.common import display, errors
from dqlab.metrics import series
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import Scope
from dqlab.state.state import State
from dqlab.summaries.text import TEXT


def _scored(state: State, request: MetricRequest, scope: Scope) -> tuple[SignalScores, float]:
    """On this metric alone, as `anomalies` has it if it watches the metric; and the series' error."""
    found = verdicts(state)
    name = request.metric.name
    columns = set() if name == "rows" else set(request.columns)
    wanted = name, columns, scope.group, request.options
    watched = [
        found.of([one])
        for one in found.signals
        if (one.metric, set(one.columns), one.group, one.options) == wanted
    ]
    try:
        values = series.per_window(state.store, request, scope, found.watch.grid)
    except errors.RowsUnavailable:
        # An app has the watched series, and not the value counts behind them.
        if not watched or np.isnan(watched[0].signals[0].observed).all():
            raise
        return watched[0], 0.0
    observed, error = signal.as_numbers(name, pd.Series(values.values)), float(values.errors.max(initial=0))
    # Lengths and shapes are watched in a sample of a crowded window's values, and the rows tell them exactly.
    if watched and (
        request.metric.scanner != TEXT or not np.any(abs(watched[0].signals[0].observed - observed) > 1e-9)
    ):
        return watched[0], error
    rows = series.per_window(state.store, MetricRequest(BUILT_IN["rows"]), scope, found.watch.grid).values
    one = signal.of_series(name, request.columns, observed, np.asarray(rows, float))
    one = replace(one, detail=request.options)
    return found.of([one]), error


def baseline(state: State, request: MetricRequest, scope: Scope) -> pd.DataFrame:
    names = ["observed", "expected", "low", "high", "score"]
    grid = verdicts(state).watch.grid
    if not len(grid):
        return pd.DataFrame(columns=names, index=grid.index, dtype=float)
    found, error = _scored(state, request, scope)
    [one], [judged], critical = found.signals, found.judged, found.critical(state.weighting.sensitivity)
    bands = [judged.expected, *judged.edges(critical)]
    is_long = found.has_history(one)
    with np.errstate(all="ignore"):
        held = [
            *(one.scale.back(band) for band in bands),
            np.where(np.isnan(one.observed), np.nan, found.scores[0]),
        ]
    frame = pd.DataFrame(
        dict(zip(names, [one.observed, *(v if is_long else np.nan for v in held)], strict=True)),
        index=grid.index,
    )
    frame.attrs["error"] = error
    frame.attrs["notes"] = (
        [] if is_long else [short_history(found) or "Too few windows have a value for a baseline."]
    )
    return frame


def change_points(state: State, request: MetricRequest, scope: Scope) -> pd.DataFrame:
    found, rows, known = verdicts(state), [], 0
    watch = found.watch
    if len(watch.grid):
        [one] = _scored(state, request, scope)[0].signals
        with np.errstate(all="ignore"):
            values = np.where(found.usable & (watch.covered == 1), one.scaled, np.nan)
            [own] = shifts.shifts_in(
                values[:, None], [one.noise], watch.seasons, sensitivity=state.weighting.sensitivity
            )
        known = int(np.count_nonzero(~np.isnan(values)))
        for shift in own:
            before, after = (
                float(np.median(one.scale.back(np.full(len(values), level)))) for level in shift[1:3]
            )
            sentence = f"{one.subject} shifted from about {one.spelled(before)} to {one.spelled(after)}."
            rows.append(
                (shift.at, before, after, shift.score, display.printable(sentence[0].upper() + sentence[1:]))
            )
    if known < (needed := 2 * shifts.shortest(watch.seasons)):
        errors.warn(f"The history is too short to find shifts: it takes {needed} windows with a value.")
    types = {"start": int, "before": float, "after": float, "score": float, "message": str}
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    return frame.assign(start=watch.grid.index[frame["start"]])
