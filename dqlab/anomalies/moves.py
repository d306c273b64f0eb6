"""What moved in a range of windows, and where in its rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.anomalies import segments
from dqlab.anomalies.scores import SignalScores
from dqlab.anomalies.segments import Segment
from dqlab.anomalies.signal import Signal
from dqlab.anomalies.signals import Watched
from dqlab.metrics.scope import Scope
from dqlab.state.state import State
from dqlab.summaries.request import Columns
from dqlab.table import kinds

_LEAST_SCORE = 3.5
_MOST_MOVES, _MOVES_TRACED, _SAMPLE_ROWS = 20, 10, 10
_MOST_REFERENCE_ROWS = 200_000
_SEGMENTING = (kinds.TEXT, kinds.CATEGORY, kinds.BOOLEAN, kinds.NUMBER)


class Move(NamedTuple):
    """`at` is a window, if the measure moved only there and the figures are that window's."""

    signal: Signal
    observed: float
    expected: float
    score: float
    at: int | None


def moves_in(found: SignalScores, inside: np.ndarray, group: int | None, critical: float) -> list[Move]:
    """Of each measure, the move overall, or else that of the group which moved clearly more."""
    best: dict[tuple[str, Columns], Move] = {}
    for one, judged in zip(found.signals, found.judged, strict=True):
        expected = one.scale.back(judged.expected)
        used = inside & ~np.isnan(one.observed) & ~np.isnan(expected)
        if not used.any() or group not in (None, one.group):
            continue
        scores = np.where(used, judged.scores, 0)
        # Neighbouring windows move together, so their evidence adds up more slowly than independent ones'.
        score, peak, at = abs(scores.sum()) / used.sum() ** 0.75, int(np.abs(scores).argmax()), None
        if abs(scores[peak]) > max(critical, 1.2 * score):
            score, used, at = abs(scores[peak]), np.arange(len(used)) == peak, peak
        shares = np.ones(used.sum()) if one.metric == "rows" else one.sizes[used] / one.sizes[used].sum()
        held = best.get((one.metric, one.columns))
        if score >= (
            _LEAST_SCORE if held is None else held.score * (1.5 if held.signal.group is None else 1)
        ):
            figures = float(shares @ one.observed[used]), float(shares @ expected[used])
            best[one.metric, one.columns] = Move(one, *figures, float(score), at)
    return sorted(best.values(), key=lambda move: -move.score * move.signal.priority)[:_MOST_MOVES]


def trace(
    state: State, scope: Scope, watch: Watched, moves: list[Move], reference: np.ndarray
) -> tuple[list[tuple[Move, Segment]], pd.DataFrame]:
    """The segments behind the first moves, and the rows that show the very first best."""
    everything = state.store.rows()
    places, in_scope = watch.grid.place(scope.places(everything)), np.flatnonzero(scope.mask(everything))
    others = np.flatnonzero(
        np.isin(places, reference) & Scope(scope.layout, group=scope.group).mask(everything)
    )
    chosen = np.append(in_scope, others[:: max(len(others) // _MOST_REFERENCE_ROWS, 1)])
    table, inside = everything.take(chosen), np.arange(len(chosen)) < len(in_scope)
    # A column that moved too is a symptom, and says nothing of where.
    moved = {key for move in moves if move.signal.metric != "share" for key in move.signal.columns}
    keys = [key for key, kind in state.schema.kinds.items() if kind in _SEGMENTING]
    keys = [key for key in keys if key not in moved | watch.clocks | {scope.layout.time}]
    traced, telling = [], np.zeros(table.length)
    for move in moves[:_MOVES_TRACED]:
        one = move.signal
        added = segments.contributions(one, table, inside)
        if move.at is not None:
            added = np.where(inside & (places[chosen] != move.at), np.nan, added)
        if one.group != scope.group:
            added = np.where(scope.layout.groups(table) == one.group, added, np.nan)
        candidates, expected_rows = (
            [k for k in keys if k not in one.columns],
            move.expected if not one.columns else None,
        )
        found = segments.segments(table, candidates, added, inside, expected_rows)[:2]
        traced += [(move, segment) for segment in found]
        if move is moves[0]:
            is_rise = move.observed > move.expected or one.metric == "correlation"
            telling = pd.Series(added).rank(ascending=is_rise, pct=True).fillna(0).to_numpy()
            telling = telling + found[0].rows if found else telling
    sample = np.sort(np.argsort(-telling[inside], kind="stable")[:_SAMPLE_ROWS])
    return traced, everything.take(in_scope[sample]).to_labelled_frame()
