"""The measures that a user has watched: any metric, and outliers by her own range or function."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.anomalies import signal
from dqlab.anomalies.signal import Signal
from dqlab.common import errors
from dqlab.metrics import series
from dqlab.metrics.request import find_metric, request_for
from dqlab.metrics.scope import Scope
from dqlab.state.grid import Grid
from dqlab.state.options import Options
from dqlab.state.row_results import WindowFigures
from dqlab.state.state import State
from dqlab.state.users import DEFINED
from dqlab.state.watching import Named, OutlierRule, WatchedMetric, name_of
from dqlab.table.labels import find_column

OUTLIER_RATE = "outlier_rate"


def check_names(options: Options) -> None:
    """A mistake is refused when it is made, and not at every later score."""
    for one in options.watch:
        find_metric(one.metric, len(one.columns), dict(one.options))
    for label, rule in options.outliers:
        if isinstance(rule, str) and rule not in DEFINED:
            raise errors.BadType(
                f"The outliers of {label!r} are a (low, high) range or a function, not {rule!r}."
            )


def users_signals(state: State, grid: Grid) -> tuple[list[Signal], list[str]]:
    """With a note on each that can no longer be worked out."""
    signals: list[Signal] = []
    notes: list[str] = []
    values: np.ndarray | None
    for name, wanted, rule in _wanted(state.options):
        try:
            values = _values(state, grid, wanted)
        except (errors.RowsUnavailable, errors.UnknownName) as cause:
            values = state.row_results.values(name, grid.starts, _rows(state, grid))
            if values is None:
                notes.append(f"{name_of(wanted.metric)} is not watched. {cause}")
                continue
        signals.append(_signal(state, grid, wanted, values, rule))
    return signals, notes


def users_series(state: State) -> dict[Hashable, WindowFigures]:
    """What `users_signals` will need once the rows are gone."""
    found = {}
    for name, wanted, _ in _wanted(state.options):
        if state.store.has_rows and state.schema.rows:
            grid = state.grid.cut(state.grid.core)
            try:
                found[name] = grid.starts, _values(state, grid, wanted), _rows(state, grid)
            except errors.Error:  # The live object cannot watch it either, and says so.
                continue
        elif name in state.row_results.series:
            found[name] = state.row_results.series[name]
    return found


def of_metric(state: State, grid: Grid, wanted: WatchedMetric) -> Signal:
    return _signal(state, grid, wanted, _values(state, grid, wanted), None)


def of_outliers(state: State, grid: Grid, label: Hashable, rule: OutlierRule) -> Signal:
    wanted = _as_metric(label, rule)
    return _signal(state, grid, wanted, _values(state, grid, wanted), rule)


def _wanted(options: Options) -> Iterator[tuple[Hashable, WatchedMetric, OutlierRule | None]]:
    """Each with the name under which its values are kept."""
    for one in options.watch:
        yield one.saved(), one, None
    for label, rule in options.outliers:
        wanted = _as_metric(label, rule)
        yield (OUTLIER_RATE, *wanted.saved()), wanted, rule


def _as_metric(label: Hashable, rule: OutlierRule) -> WatchedMetric:
    if isinstance(rule, tuple):
        return WatchedMetric(OUTLIER_RATE, (label,), (("low", rule[0]), ("high", rule[1])))
    marks: Named = DEFINED.get(rule, rule) if isinstance(rule, str) else rule
    if isinstance(marks, str):
        return WatchedMetric(marks, (label,))  # Asking for it says that no such function is defined.

    def share(column: pd.Series) -> float:
        present = column.dropna()
        return float(np.mean(np.asarray(marks(present), dtype=bool))) if len(present) else np.nan

    share.__name__ = name_of(marks)
    return WatchedMetric(share, (label,))


def _values(state: State, grid: Grid, wanted: WatchedMetric) -> np.ndarray:
    request = request_for(wanted.metric, wanted.columns, dict(wanted.options), state.schema)
    if obstacle := request.obstacle(state.schema):
        raise errors.BadType(obstacle.reason)
    found = series.per_window(state.store, request, Scope(state.layout), grid)
    return signal.as_numbers(request.metric.name, pd.Series(found.values))


def _rows(state: State, grid: Grid) -> np.ndarray:
    return _values(state, grid, WatchedMetric("rows"))


def _signal(
    state: State, grid: Grid, wanted: WatchedMetric, values: np.ndarray, rule: OutlierRule | None
) -> Signal:
    keys, sizes = tuple(find_column(label, state.schema.keys) for label in wanted.columns), _rows(state, grid)
    if rule is None:
        one = signal.of_series(name_of(wanted.metric), keys, np.where(sizes > 0, values, np.nan), sizes)
        return replace(one, detail=dict(wanted.options))
    sizes = sizes - _values(state, grid, WatchedMetric("missing_count", keys))
    return signal.of_rate(
        OUTLIER_RATE, keys, values * sizes, sizes, rule if isinstance(rule, tuple) else None
    )
