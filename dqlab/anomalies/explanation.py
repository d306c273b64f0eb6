"""Why a range of time differs from the rest: what moved, in which segments, and some of its rows."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.anomalies import segments
from dqlab.anomalies.regions import in_group
from dqlab.anomalies.scores import SignalScores, short_history, verdicts
from dqlab.anomalies.segments import Segment
from dqlab.anomalies.signal import Signal
from dqlab.anomalies.watched import Watched
from dqlab.common import display, errors
from dqlab.metrics.scope import Scope, groups_of
from dqlab.state.grid import Grid
from dqlab.state.state import State
from dqlab.summaries.request import Columns
from dqlab.table import kinds

_LEAST_SCORE = 3.5
_MOST_MOVES, _MOVES_TRACED, _SAMPLE_ROWS = 20, 10, 10
_MOST_REFERENCE_ROWS = 200_000
_SEGMENTING = (kinds.TEXT, kinds.CATEGORY, kinds.BOOLEAN, kinds.NUMBER)
_MOVES_SHOWN = 10
_WHAT_CHANGED = {"missing_rate": "missing values", "outlier_rate": "outliers", "rows": "rows"}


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
        if (added := segments.contributions(one, table, inside)) is None:
            continue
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


class Explanation(display.Result):
    """Why a range of time differs from the rest, as `dq.explain` returns it.

    Attributes
    ----------
    rows
        Up to ten rows of the range that best show the first change.
    notes
        What could not be looked at.

    Examples
    --------
    >>> import dqlab
    >>> hours = pd.date_range("2024-01-01", periods=60 * 24, freq="1h")
    >>> sales = pd.DataFrame({"price": np.random.default_rng(0).normal(20, 2, len(hours))}, hours)
    >>> sales.loc["2024-02-01", "price"] = np.nan
    >>> why = dqlab.DataQuality(sales, window="1D").explain("2024-02-01", "2024-02-02")
    >>> why.to_frame().loc[0, ["metric", "column"]].tolist()
    ['missing_rate', 'price']
    """

    def __init__(self, state: State, scope: Scope) -> None:
        state = state if state.layout.time else state.showing_ranges(True)  # A range of rows is asked for.
        found, sensitivity = verdicts(state), state.weighting.sensitivity
        grid, flagged = found.watch.grid, found.flagged(sensitivity)
        inside = (grid.ends > scope.span[0]) & (grid.starts < scope.span[1])
        if not inside.any() or inside.all():
            problem = "leaves no other window to compare with" if inside.any() else "holds no window"
            extent = f" The data runs from {_span(grid, slice(None))}." if len(grid) else ""
            raise errors.BadValue(f"That range {problem}.{extent}")
        if not flagged[inside].all() and inside.sum() > 1:
            # A long range would be a part of its own baseline.
            found = SignalScores(found.watch, found.signals, found.usable & ~inside)
        self._span, self._starts, self._groups = _span(grid, inside), grid.index, state.remembered(groups_of)
        self.notes = [note] if (note := short_history(found)) else []
        pairs = zip(found.signals, found.scores, strict=True)
        if any(np.isnan(one.observed[inside & flagged & (scores > 0)]).any() for one, scores in pairs):
            self.notes.append("Some figures of this range were not saved, so more may have moved.")
        self._segments: list[tuple[Move, Segment]] = []
        self.rows = pd.DataFrame()
        with np.errstate(all="ignore"):
            self._moves = moves_in(found, inside, scope.group, found.critical(sensitivity))
            if not state.store.has_rows:
                self.notes.append("Segments and sample rows need the rows, which were let go.")
                return
            ordinary = np.flatnonzero(~flagged & found.usable & ~inside)
            nearest = ordinary[np.argsort(np.abs(ordinary - np.flatnonzero(inside).mean()))]
            reference = nearest[: max(found.watch.seasons.span, int(inside.sum()))]
            self._segments, self.rows = trace(state, scope, found.watch, self._moves, reference)

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric that moved, most telling first: `observed`, `expected` and `score`."""
        names = ["group", "metric", "column", "observed", "expected", "score", "message"]
        rows = [(*self._about(move), *move[1:4], self._sentence(move)) for move in self._moves]
        return pd.DataFrame(rows, columns=names, dtype=object).astype(dict.fromkeys(names[3:6], float))

    @property
    def segments(self) -> pd.DataFrame:
        """The rows where `segment` is `value` hold `share` of the change, and `size` of the rows."""
        names = ["group", "metric", "column", "segment", "value", "share", "size", "message"]
        rows = [
            (*self._about(m), s.column.label, *s[1:4], _segment_sentence(m, s)) for m, s in self._segments
        ]
        return pd.DataFrame(rows, columns=names, dtype=object).astype({"share": float, "size": float})

    def _about(self, move: Move) -> tuple[Hashable, str, Hashable]:
        return self._groups.get(move.signal.group), move.signal.metric, move.signal.label

    def _sentence(self, move: Move) -> str:
        when = "" if move.at is None else f" at {display.cell(self._starts[move.at])}"
        return in_group(
            move.signal.comparison(move.observed, move.expected, when=when), move.signal, self._groups
        )

    def _heading(self) -> str:
        what = f"{display.count(len(self._moves), 'measure')} moved" if self._moves else "nothing stands out"
        return f"From {self._span}, {what}"

    def _lines(self) -> list[str]:
        lines = []
        for move in self._moves[:_MOVES_SHOWN]:
            lines.append(self._sentence(move))
            lines += ["  " + _segment_sentence(move, part) for own, part in self._segments if own is move]
        return lines

    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"what moved, and where": self._lines()})

    def _notes(self) -> list[str]:
        return self.notes

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *self._lines(), *self.notes])


def _span(grid: Grid, windows: slice | np.ndarray) -> str:
    return " to ".join(
        map(display.cell, grid.labels(np.array([grid.starts[windows][0], grid.ends[windows][-1]])))
    )


def _segment_sentence(move: Move, part: Segment) -> str:
    one, what = move.signal, f"the change in {move.signal.subject}"
    if one.metric in _WHAT_CHANGED:
        noun = _WHAT_CHANGED[one.metric] + (f" in {one.columns[0]}" if one.columns else "")
        what = f"the extra {noun}" if move.observed > move.expected else f"the drop in {noun}"
    value = "nothing" if part.value is None else display.cell(part.value)
    share, rows = (
        "all" if part.share >= 0.995 else f"{part.share:.0%}",
        "rows" if one.columns else "usual rows",
    )
    size = display.percent(part.size) if part.size < 0.01 else f"{part.size:.0%}"
    return display.printable(f"{part.column} = {value} holds {share} of {what}, and {size} of the {rows}.")
