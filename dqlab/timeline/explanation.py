"""Why a range of time differs from the rest: what moved, in which segments, and some of its rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.metrics.scope import Scope, groups_of
from dqlab.state.state import State
from dqlab.tables import kinds
from dqlab.timeline import anomalies, segments
from dqlab.timeline.anomalies import Verdicts
from dqlab.timeline.signal import Signal

_LEAST_SCORE = 3.5
_MOST_MOVES, _MOVES_TRACED, _SAMPLE_ROWS = 20, 5, 10
_MOST_REFERENCE_ROWS = 200_000
_WHAT_CHANGED = {"missing_rate": "missing values", "outlier_rate": "outliers", "rows": "rows"}


class Move(NamedTuple):
    """`at` is a window, if the measure moved only there and the figures are that window's."""

    signal: Signal
    observed: float
    expected: float
    score: float
    at: int | None


class Explanation(display.Result):
    """`to_frame()` has what moved, most telling first; `segments` who accounts for it; `rows` a sample."""

    def __init__(self, state: State, scope: Scope) -> None:
        found = anomalies.verdicts(state)
        grid = found.watch.grid
        inside = (grid.ends > scope.span[0]) & (grid.starts < scope.span[1])
        if not inside.any() or inside.all():
            held = " to ".join(map(display.cell, grid.labels(np.append(grid.starts[:1], grid.ends[-1:]))))
            problem = "leaves no other window to compare with" if inside.any() else "holds no window"
            raise errors.BadValue(f"That range {problem}." + (f" The data runs from {held}." if held else ""))
        self._span = " to ".join(
            map(display.cell, grid.labels(np.array([grid.starts[inside][0], grid.ends[inside][-1]])))
        )
        flagged = found.flagged(state.weighting.sensitivity)
        if not flagged[inside].all() and inside.sum() > 1:
            # A long range would be a part of its own baseline.
            found = anomalies.verdicts_on(found.watch, found.signals, found.usable & ~inside)
        self._groups, self._starts = state.remembered(groups_of), grid.index
        with np.errstate(all="ignore"):
            self._moves = _moves(found, inside, scope.group, found.critical(state.weighting.sensitivity))
            self._notes_held = [note] if (note := anomalies.short_history(found)) else []
            self._segments: list[tuple[Move, segments.Segment]] = []
            self.rows = pd.DataFrame()
            if state.store.has_rows:
                self._trace(state, scope, found, inside, ~flagged & found.usable & ~inside)
            else:
                self._notes_held.append("Segments and sample rows need the rows, which were let go.")

    def _trace(
        self, state: State, scope: Scope, found: Verdicts, inside: np.ndarray, ordinary: np.ndarray
    ) -> None:
        everything, grid = state.store.rows(), found.watch.grid
        distance = np.abs(np.arange(len(grid)) - np.flatnonzero(inside).mean())
        nearest = np.flatnonzero(ordinary)[np.argsort(distance[ordinary])][
            : max(found.watch.seasons.span, inside.sum())
        ]
        places, in_scope = grid.place(scope.places(everything)), scope.mask(everything)
        reference = np.flatnonzero(
            np.isin(places, nearest) & Scope(scope.layout, group=scope.group).mask(everything)
        )
        reference = reference[:: max(len(reference) // _MOST_REFERENCE_ROWS, 1)]
        chosen = np.append(np.flatnonzero(in_scope), reference)
        table = everything.take(chosen)
        is_inside = np.arange(table.length) < in_scope.sum()
        allowed = (kinds.TEXT, kinds.CATEGORY, kinds.BOOLEAN, kinds.NUMBER)
        keys = [
            k for k, kind in state.schema.kinds.items() if kind in allowed and k not in found.watch.clocks
        ]
        moved = {key for move in self._moves if move.signal.metric != "share" for key in move.signal.columns}
        telling = np.zeros(table.length)
        for move in reversed(self._moves[:_MOVES_TRACED]):
            one = move.signal
            added, expected_rows = segments.contributions(one, table, is_inside), None
            if one.metric == "rows":
                expected_rows = move.expected
            if move.at is not None:
                added = np.where(is_inside & (places[chosen] != move.at), np.nan, added)
            if one.group != scope.group:
                added = np.where(scope.layout.groups(table) == one.group, added, np.nan)
            # A column that moved too is a symptom, and says nothing of where.
            others = [
                key
                for key in keys
                if key not in one.columns and key not in moved and key != scope.layout.time
            ]
            traced = segments.segments(table, others, added, is_inside, expected_rows)[:2]
            self._segments[:0] = [(move, segment) for segment in traced]
            direction = 1 if move.observed > move.expected or one.metric == "related" else -1
            telling = pd.Series(added * direction).rank(pct=True).fillna(0).to_numpy() + (
                traced[0].rows if traced else 0
            )
        chosen = np.argsort(-telling[is_inside], kind="stable")[:_SAMPLE_ROWS]
        self.rows = everything.take(np.flatnonzero(in_scope)[np.sort(chosen)]).to_labelled_frame()

    def to_frame(self) -> pd.DataFrame:
        names = ["group", "metric", "column", "observed", "expected", "score", "message"]
        rows = [(*self._about(move.signal), *move[1:4], self._sentence(move)) for move in self._moves]
        return pd.DataFrame(rows, columns=names, dtype=object).astype(dict.fromkeys(names[3:6], float))

    @property
    def segments(self) -> pd.DataFrame:
        """The rows where `segment` is `value` hold `share` of the change, and `size` of the rows."""
        names = ["group", "metric", "column", "segment", "value", "share", "size", "message"]
        rows = [
            (
                *self._about(move.signal),
                part.column.label,
                part.value,
                part.share,
                part.size,
                _segment_sentence(move, part),
            )
            for move, part in self._segments
        ]
        return pd.DataFrame(rows, columns=names, dtype=object).astype({"share": float, "size": float})

    @property
    def notes(self) -> list[str]:
        """What could not be looked at."""
        return list(self._notes_held)

    def _about(self, one: Signal) -> tuple[Any, str, Any]:
        return self._groups.get(one.group), one.metric, one.label

    def _sentence(self, move: Move) -> str:
        one, when = move.signal, "" if move.at is None else f" at {display.cell(self._starts[move.at])}"
        sentence = f"{one.subject} was {one.spelled(move.observed)}{when}; about {one.spelled(move.expected)} was expected."
        return display.printable(anomalies.in_group(sentence, one, self._groups))

    def _heading(self) -> str:
        return f"From {self._span}, " + (
            f"{display.count(len(self._moves), 'measure')} moved" if self._moves else "nothing stands out"
        )

    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"what moved, and where": self._lines()})

    def _lines(self) -> list[str]:
        lines = []
        for move in self._moves[: 2 * _MOVES_TRACED]:
            lines += [
                self._sentence(move),
                *("  " + _segment_sentence(m, part) for m, part in self._segments if m is move),
            ]
        return lines

    def _notes(self) -> list[str]:
        return self.notes

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *self._lines(), *self.notes])


def _moves(found: Verdicts, inside: np.ndarray, group: int | None, critical: float) -> list[Move]:
    """Of each measure, the group in which it moved most."""
    best: dict[tuple[Any, ...], Move] = {}
    for one, judged in zip(found.signals, found.judged, strict=True):
        expected = one.scale.back(judged.expected)
        used = inside & ~np.isnan(one.observed) & ~np.isnan(expected)
        if not used.any() or group not in (None, one.group):
            continue
        scores = np.where(used, judged.scores, 0)
        # Neighbouring windows move together, so their evidence adds up more slowly than independent ones'.
        score, peak, at = abs(scores.sum()) / used.sum() ** 0.75, int(np.abs(scores).argmax()), None
        if abs(scores[peak]) > max(critical, 1.2 * score):
            score, used, at = (
                abs(scores[peak]),
                np.arange(len(used)) == peak,
                peak if inside.sum() > 1 else None,
            )
        shares = np.ones(used.sum()) if one.metric == "rows" else one.sizes[used] / one.sizes[used].sum()
        name = (one.metric, one.columns)
        if score >= _LEAST_SCORE and (
            name not in best or score > best[name].score * (1 if one.group is None else 1.5)
        ):
            best[name] = Move(
                one, float(shares @ one.observed[used]), float(shares @ expected[used]), float(score), at
            )
    return sorted(best.values(), key=lambda move: -move.score * move.signal.plainness)[:_MOST_MOVES]


def _segment_sentence(move: Move, part: segments.Segment) -> str:
    one, is_more = move.signal, move.observed > move.expected
    what = f"the change in {one.subject}"
    if one.metric in _WHAT_CHANGED:
        noun = _WHAT_CHANGED[one.metric] + (f" in {one.columns[0]}" if one.columns else "")
        what = f"the extra {noun}" if is_more else f"the drop in {noun}"
    segment = (
        f"{part.column} = {display.cell(part.value)}"
        if part.value is not None
        else f"A missing {part.column}"
    )
    share = "all" if part.share >= 0.995 else f"{part.share:.0%}"
    return display.printable(
        f"{segment} holds {share} of {what}, and {part.size:.0%} of the {'usual ' * (one.metric == 'rows')}rows."
    )
