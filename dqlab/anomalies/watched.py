"""Which series are watched for anomalies. All are read from the state of the windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from dqlab.anomalies import signal
from dqlab.anomalies.closures import has_closed_days
from dqlab.anomalies.coverage import covered_shares, stamps_in
from dqlab.anomalies.joint_gaps import beyond_companions
from dqlab.anomalies.signal import Signal, typical
from dqlab.anomalies.sorted_text import is_sorted
from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.text_signals import of_text
from dqlab.anomalies.users_signals import OUTLIER_RATE, users_signals
from dqlab.baselines import tails
from dqlab.baselines.seasonality import Seasons
from dqlab.common import display, progress
from dqlab.meanings.inference import meaning_of
from dqlab.meanings.timing import tells_the_time
from dqlab.metrics.definition import MetricInput
from dqlab.metrics.pairs import correlation
from dqlab.metrics.ranks import lane_quantile, rows_outside
from dqlab.metrics.scope import groups_of
from dqlab.metrics.scoped import by_cell_or_failure
from dqlab.state.grid import Grid
from dqlab.state.retention import windowed_pairs
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.request import Columns
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import EVENTS

MOST_GROUPS = 20
WATCHED, COVERED = "watched", "covered"
_MOST_CATEGORIES, _LEAST_CATEGORY = 8, 0.01
# With more values that fill a window for a while, such as the names of storms, that is the column's way.
_MOST_SURGES = 24
_FEWEST_FOR_SPREAD, _FEWEST_FOR_CORRELATION = 5, 10
# A few values among zeros, as of rain in a short history, show no scale. Rarer ones are news.
_FEWEST_FOR_SCALE, _RARE = 20, 0.02
# Most windows miss a heavy tail, so its kurtosis is read at this quantile of them.
_HEAVY_WINDOWS = 0.8
# Where one value makes about this share of each column's variance, their correlation is that value's.
_ONE_VALUE = 0.4
_ONLY_FOR_MISSING = (kinds.TIMESTAMP, kinds.NESTED)


@dataclass(frozen=True)
class Watched:
    """`grid` has the windows that follow one another. `clocks` are columns that only tell the time."""

    grid: Grid
    seasons: Seasons
    signals: list[Signal]
    clocks: frozenset[ColumnKey]
    covered: np.ndarray
    notes: list[str]

    @cached_property
    def filled(self) -> np.ndarray:
        """The windows that have rows."""
        known = [one.has_value for one in self.signals if one.columns and one.group is None]
        return np.asarray(np.any(known, axis=0)) if known else np.ones(len(self.grid), dtype=bool)


def seasons_of(grid: Grid) -> Seasons:
    width = grid.layout.width
    return Seasons.of(grid.index, width.shortest) if width else Seasons.none(len(grid))


def watched(state: State) -> Watched:
    whole = state.grid
    grid, schema, layout = whole.cut(whole.core), state.schema, state.layout
    if not len(grid):
        return Watched(grid, seasons_of(grid), [], frozenset(), np.ones(0), [])
    saved, notes = state.store.recorded.get(WATCHED, ((), []))
    signals = list(map(Signal.loaded, saved))
    # Saved signals no longer fit once a weight has turned ranges of rows into windows, or back.
    if signals and len(signals[0].observed) == len(grid):
        return Watched(grid, seasons_of(grid), signals, state.roles.clocks, covered_of(state, grid), notes)
    keys = [key for key in schema.keys if key not in schema.problems and key != layout.time]
    subjects = [(), *((key,) for key in keys), *windowed_pairs(schema, state.options)]
    summaries = dict(zip(subjects, by_cell_or_failure(state.store, layout, subjects), strict=True))
    lacking = [columns for columns, summary in summaries.items() if isinstance(summary, Exception)]
    names = display.listing([" with ".join(map(str, columns)) for columns in lacking])
    notes = [f"Not watched, because their windows were not kept: {names}."] if lacking else []
    groups = list(state.remembered(groups_of))
    if len(groups) > MOST_GROUPS:
        notes.append(f"Only the {MOST_GROUPS} largest of {len(groups):,} groups are watched one by one.")
    cells = summaries[()].cells
    signals, clocks = [], set(state.roles.clocks)
    if shared := [str(key) for key in keys if _lacks_counts(summaries[key,])]:
        notes.append(
            "The state was saved with no values, so medians, outliers, categories and small windows are "
            f"not watched in {display.listing(shared, 6)}."
        )
    with np.errstate(all="ignore"):
        for group in progress.steps((None, *(groups[:MOST_GROUPS] if len(groups) > 1 else ()))):
            targets = np.where(group is None or cells.groups == group, grid.place(cells.windows), -1)
            lopsided: dict[ColumnKey, np.ndarray] = {}
            for columns, summary in progress.steps(summaries.items()):
                if columns in lacking or (group is not None and set(columns) & set(layout.by)):
                    continue
                content = summary.regrouped(targets, len(grid))
                if group is None and len(columns) == 1 and _is_clock(state, grid, columns[0], content):
                    clocks.update(columns)
                if len(columns) == 1 and state.schema.kinds[columns[0]] in kinds.NUMERIC:
                    lopsided[columns[0]] = _is_lopsided(content.ordered)
                if len(columns) == 2:
                    is_chance = np.all(
                        [lopsided.get(key, np.zeros(len(grid), bool)) for key in columns], axis=0
                    )
                    found = _of_pair(state, columns, content, is_chance | bool(clocks & set(columns)))
                else:
                    found = _signals(state, grid, columns, content, is_clock=bool(clocks & set(columns)))
                if group is None and len(columns) == 1 and columns[0] not in clocks:
                    found = chain(found, of_text(columns, content.lane(kinds.TEXT)))
                signals += (replace(one, group=group) for one in found if not np.isnan(one.observed).all())
    if plain := [str(key) for key in keys if key in clocks or schema.kinds[key] in _ONLY_FOR_MISSING]:
        notes.append(f"Only missing values are watched in {display.listing(plain, 6)}.")
    signals += list(beyond_companions(signals))
    own, lacking_own = users_signals(state, grid)
    return Watched(
        grid,
        seasons_of(grid),
        with_own(signals, own),
        frozenset(clocks),
        covered_of(state, grid),
        notes + lacking_own,
    )


def with_own(signals: list[Signal], own: list[Signal]) -> list[Signal]:
    """A user's outliers replace the usual ones. A metric of hers that is watched anyway is not added."""
    replaced = {one.columns for one in own if one.metric == OUTLIER_RATE}
    kept = [one for one in signals if one.metric != OUTLIER_RATE or one.columns not in replaced]
    known = [(one.metric, one.columns, one.options) for one in kept] if own else []
    return kept + [one for one in own if (one.metric, one.columns, one.options) not in known]


def _is_clock(state: State, grid: Grid, key: ColumnKey, content: ColumnSummary) -> bool:
    """In ranges of rows, a column by which the rows are sorted tells their place as a date would."""
    return tells_the_time(meaning_of(state, key), content, grid) or (
        bool(state.layout.rows) and is_sorted(content.lane(kinds.TEXT))
    )


def _lacks_counts(summary: CellSummary | Exception) -> bool:
    return isinstance(summary, CellSummary) and any(
        lane.counts is None for lane in summary.content.lanes.values()
    )


def _is_lopsided(lane: TypedSummary) -> np.ndarray:
    tally = lane.tally
    return np.zeros(len(lane.count), dtype=bool) if tally is None else ~(tally.m4 <= _ONE_VALUE * tally.m2**2)


def _of_pair(state: State, columns: Columns, content: CoMoments, left_out: np.ndarray) -> Iterator[Signal]:
    reading = correlation(MetricInput(content, columns, state.schema))
    usable = reading.known & ((content.count >= _FEWEST_FOR_CORRELATION) & ~left_out)
    yield signal.of_correlation(columns, np.where(usable, reading.values, np.nan), content.count)


def _signals(state: State, grid: Grid, columns: Columns, content: Any, *, is_clock: bool) -> Iterator[Signal]:
    if not columns:
        # Ranges of rows are as long as dqlab cut them.
        if grid.by_time or not (state.store.has_ranges or state.layout.rows):
            lengths = (
                (grid.ends - grid.starts) / np.median(grid.ends - grid.starts)
                if grid.by_time
                else np.ones(len(grid))
            )
            is_closed = (content.rows == 0) & state.remembered(has_closed_days)
            yield signal.of_rows(
                np.where(is_closed, np.nan, content.rows),
                lengths,
                are_events=structure_of(state).kind == EVENTS,
            )
    else:
        yield signal.of_rate("missing_rate", columns, content.rows - content.present, content.rows)
        kind, lane = state.schema.kinds[columns[0]], content.ordered
        if is_clock or kind in _ONLY_FOR_MISSING:
            return
        is_numeric = lane.family in (kinds.NUMBER, kinds.DURATION) and kind != kinds.CATEGORY
        if is_numeric:
            yield from _of_numbers(columns, lane, 1e9 if lane.family == kinds.DURATION else 1)
        # Beside numbers, these are infinities and stray text.
        others = [other for other in content.lanes.values() if not (is_numeric and other is lane)]
        yield from _of_categories(columns, others, content.present)


def _of_numbers(columns: Columns, lane: TypedSummary, unit: float) -> Iterator[Signal]:
    """Durations are watched in seconds."""
    tally, n = lane.tally, lane.count
    assert tally is not None
    if not n.any():
        return
    means = np.where(n > 0, tally.low.astype(float) + tally.offset, np.nan) / unit
    if np.isin(np.append(tally.low[n > 0], tally.high[n > 0]), (0, 1)).all() and np.all(
        (tally.total + tally.zeros == n) | np.isnan(means)
    ):
        yield replace(signal.of_rate("mean", columns, tally.total, n), observed=means)
        return
    others = np.sum(n - tally.zeros)
    if typical(n[n > 0]) > 1 and _RARE * n.sum() <= others <= min(_FEWEST_FOR_SCALE, n.sum() / 2):
        return
    spreads = np.sqrt(tally.m2 / np.where(n > 1, n - 1, np.nan)) / unit
    # Most windows of a column that is mostly zero have no spread, so the few that do must speak.
    within = typical(spreads, 0.7) or float(np.sort(np.append([0, 0], spreads[spreads > 0]))[-2])
    is_positive = typical(np.where(n > 0, tally.low.astype(float), np.nan), 0.1) >= 0
    is_skewed = is_positive and (within > typical(means) / 2 or signal.is_skewed(means))
    margins = np.where(n > 0, signal.errors_of_means(within, n, tally.m2, tally.m3), np.inf)
    yield signal.of_level("mean", columns, means, n, margins, within, is_skewed)
    if typical(n[n > 0]) < _FEWEST_FOR_SPREAD:
        return
    spreads = np.where(n >= _FEWEST_FOR_SPREAD, spreads, np.nan)
    if typical(spreads) > 0:
        yield signal.of_spread(columns, spreads, n, typical(n * tally.m4 / tally.m2**2, _HEAVY_WINDOWS))
    if lane.counts is None:
        return
    # The ranks three standard errors either way show when a median sits in a gap between values.
    reach = 1.5 / np.sqrt(np.maximum(n, 1))
    shares = np.clip(np.broadcast_arrays(0.25, 0.5 - reach, 0.5, 0.5 + reach, 0.75), 0, 1)
    quantiles = np.where(n > 0, lane_quantile(lane, shares).values.astype(float), np.nan) / unit
    lower, below, medians, above, upper = quantiles
    margins = np.fmax((above - below) / 3, margins)
    # Among many zeros a median may be 0 by chance, which a logarithm would put far off.
    is_skewed = is_skewed and tally.zeros.sum() < n.sum() / 4
    yield signal.of_level("median", columns, medians, n, margins, within, is_skewed)
    low, high = typical(lower, 0.25), typical(upper, 0.75)
    if high > low and unit == 1:
        yield _of_outliers(columns, lane, *tails.fences(low, high))


def _of_outliers(columns: Columns, lane: TypedSummary, low: float, high: float) -> Signal:
    return signal.of_rate("outlier_rate", columns, rows_outside(lane, low, high)[0], lane.count, (low, high))


def _of_categories(columns: Columns, lanes: list[TypedSummary], present: np.ndarray) -> Iterator[Signal]:
    """The common values, and those that are rare overall but fill much of some window."""
    for lane in lanes:
        if (counts := lane.counts) is None or not len(counts.values):
            continue
        # A sketch may lose a value that has less of a window than this.
        least = _LEAST_CATEGORY if lane.is_whole else 5 * _LEAST_CATEGORY
        windows, (codes, _) = ragged.owners(counts.bounds), pd.factorize(counts.values)
        shares = np.bincount(codes, counts.counts) / max(present.sum(), 1)
        common = [
            code for code in np.argsort(-shares, kind="stable")[:_MOST_CATEGORIES] if shares[code] >= least
        ]
        surges = np.flatnonzero(
            (counts.counts >= 10) & (counts.counts >= present[windows] / 10) & (shares[codes] < least)
        )
        if len(pd.unique(codes[surges])) > _MOST_SURGES:
            surges = surges[:0]
        chosen = [*common, *pd.unique(codes[surges[np.argsort(-counts.counts[surges])]])[:_MOST_CATEGORIES]]
        for code in chosen[:1] if len(shares) == 2 and np.array_equal(lane.count, present) else chosen:
            entries = np.flatnonzero(codes == code)
            hits = np.bincount(windows[entries], counts.counts[entries], minlength=len(present))
            value = counts.values[entries[0]] if counts.labels is None else counts.labels[entries[0]].as_py()
            yield signal.of_rate("share", columns, hits, present, kinds.decode(lane.family, value))


def covered_of(state: State, grid: Grid) -> np.ndarray:
    """The share of each window that lies within the data: the first and the last may be partial."""
    if (recorded := state.store.recorded.get(COVERED)) is not None:
        return np.asarray(recorded)
    if not grid.by_time:
        return np.ones(len(grid))
    return covered_shares(stamps_in(state, grid), grid.starts, grid.ends)
