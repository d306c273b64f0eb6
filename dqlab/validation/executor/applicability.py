"""In which past windows a rule held, at several time scales."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import DurationLike
from dqlab.engines.cache import SummaryCache
from dqlab.state.state import State
from dqlab.summaries.windows import Width
from dqlab.validation.data.context import NotEvaluated, Tables
from dqlab.validation.data.segments import Spans
from dqlab.validation.executor import in_memory
from dqlab.validation.executor.history import WindowHistory, context_of
from dqlab.validation.executor.verdicts import Verdict, judge, tolerated
from dqlab.validation.results.outcome import (
    NOT_EVALUATED,
    PASSED,
    outcome_of_failure,
    status_if_broken,
    status_if_tolerated,
)
from dqlab.validation.rule import Rule

_SCALES = ("1min", "1h", "1D", "7D", "1MS", "3MS", "1YS")
_COLUMNS = ["position", "rule", "scale", "start", "end", "status", "tested", "failing", "message"]


def per_window(verdict: Verdict, places: np.ndarray, windows: int) -> tuple[np.ndarray, ...]:
    """The tested, failing and broken counts in each window, where `places` has the window of each part."""
    inside = (places >= 0) & (places < windows)
    held = (verdict.tested, verdict.failing, verdict.broken)
    return tuple(np.bincount(places[inside], counts[inside], windows).astype(np.int64) for counts in held)


class _Windows(NamedTuple):
    """How one rule did in each window of one scale."""

    status: np.ndarray
    tested: np.ndarray
    failing: np.ndarray
    message: np.ndarray


class Applicability(display.Result):
    """The past windows in which each rule held, at several time scales. `dq.applicability` makes it.

    A rule with windows of its own is judged in those, and a longer window holds if all of them do. Every
    other rule is judged afresh at each scale: a key may be unique in every day but not in a month.

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=3), "a": [1, None, 3]})
    >>> dq = dqlab.DataQuality(frame, time="at", window="1D")
    >>> dq.applicability(dqlab.rules.not_null("a"), every="1D").to_frame()["status"].tolist()
    ['passed', 'failed', 'passed']
    """

    def __init__(
        self,
        state: State,
        rules: Sequence[Rule],
        every: DurationLike | Sequence[DurationLike] | None,
        tables: Tables,
    ) -> None:
        self._state, self._context = (
            state,
            in_memory.prepared(context_of(state), rules, tables, earlier=SummaryCache()),
        )
        self._histories: dict[str | None, WindowHistory] = {}
        scales = _scales(state, every) if state.schema.rows else []
        in_memory.share_scans(rules, self._context)
        found = []
        for rule in rules:
            # A rule with windows of its own has the same verdict at every scale.
            verdicts = functools.cache(functools.partial(judge, rule, self._context))
            found += [self._judged(rule, scale, verdicts) for scale in scales]
        self._frame = self._joined(rules, scales, found) if found else pd.DataFrame(columns=_COLUMNS)
        del self._state, self._context, self._histories

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, scale and window. `position` is the rule's place among those given."""
        return self._frame.copy()

    def _history(self, scale: str | None) -> WindowHistory:
        if scale not in self._histories:
            self._histories[scale] = WindowHistory.of(self._state, self._context, scale)
        return self._histories[scale]

    def _own_spans(self, rule: Rule, history: WindowHistory) -> Spans:
        per, layout, context = rule._per, self._state.layout, self._context
        if per.window is None or not context.has(per.time):
            return history.spans
        if context.key(per.time) == layout.time and (per.tz or layout.zone) == layout.zone:
            return self._history(per.window).spans
        if layout.time is None or context.key(per.time) != layout.time:
            raise NotEvaluated(f"The rule's windows are by {per.time}, and those of the data are not.")
        spans = in_memory.spans_for(rule, context)
        return history.spans if spans.index is None else spans

    def _joined(self, rules: Sequence[Rule], scales: list[str | None], found: list[_Windows]) -> pd.DataFrame:
        """One frame is made, as one for each rule and scale would take longer than judging them."""
        spans = [self._history(scale).spans for scale in scales]
        sizes = list(map(len, spans))
        position, window = np.divmod(np.arange(len(rules) * sum(sizes)), max(sum(sizes), 1))
        windows = pd.concat(
            pd.DataFrame({"scale": scale or "batch", "start": own.index, "end": own.ends})
            for scale, own in zip(scales, spans, strict=True)
        )
        outcomes = dict(zip(_Windows._fields, map(np.concatenate, zip(*found, strict=True)), strict=True))
        names = pd.Series([rule.name for rule in rules]).array.take(position)
        frame = windows.take(window).reset_index(drop=True)
        return frame.assign(rule=names, position=position, **outcomes)[_COLUMNS]

    def _judged(self, rule: Rule, scale: str | None, verdicts: Callable[[Spans], Verdict]) -> _Windows:
        history = self._history(scale)
        grid = history.grid
        try:
            if absent := in_memory.absent_from(self._context, rule):
                raise NotEvaluated(f"There is no column {absent[0]!r}.")
            spans = self._own_spans(rule, history)
            verdict = verdicts(spans)
        except Exception as cause:
            found = outcome_of_failure(rule, cause)
            status, messages = (
                np.full(len(grid), text, dtype=object) for text in (found.status, found.message)
            )
            none = np.zeros(len(grid), dtype=np.int64)
            return _Windows(status, none, none, messages)
        places = verdict.parts.window_of(np.arange(verdict.parts.count))
        if spans is not history.spans:
            assert spans.index is not None
            # The first week may start before the first day, or month.
            starts = np.maximum(spans.index.as_unit("us").asi8, grid.starts[0])
            places = np.append(grid.place(starts), -1)[places]
        tested, failing, broken = per_window(verdict, places, len(grid))
        is_broken = broken > (0 if rule.marks_rows else tolerated(rule, tested))
        messages = np.full(len(grid), "", dtype=object)
        for at in np.flatnonzero(verdict.failing)[::-1]:
            if 0 <= places[at] < len(grid):
                messages[places[at]] = verdict.told(at)
        words = np.array(
            [NOT_EVALUATED, status_if_broken(rule), status_if_tolerated(rule), PASSED], dtype=object
        )
        status = words[np.select([tested == 0, is_broken, failing > 0], [0, 1, 2], 3)]
        return _Windows(status, tested, failing, messages)

    def _heading(self) -> str:
        return (
            "The windows in which each rule held" if len(self._frame) else "There are no windows or no rules."
        )

    def _table(self) -> pd.DataFrame:
        rows: dict[int, dict[str, str]] = {}
        for (position, scale), own in self._frame.groupby(["position", "scale"], sort=False):
            judged = own["status"][own["tested"] > 0]
            held = (
                f"{(judged == PASSED).sum():,} of {len(judged):,}" if len(judged) else own["status"].iloc[0]
            )
            rows.setdefault(position, {"rule": display.printable(own["rule"].iloc[0])})[scale] = held
        return pd.DataFrame(list(rows.values()))


def _scales(state: State, every: DurationLike | Sequence[DurationLike] | None) -> list[str | None]:
    width = state.layout.width
    if width is None:
        if every is not None:
            raise errors.BadValue("every= needs a time column. Name one with dq.configure(time=...).")
        return [None]
    if every is not None:
        given = every if isinstance(every, list | tuple) else [every]
        return list(dict.fromkeys(str(Width.parse(one, "every")) for one in given))
    longer = [scale for scale in _SCALES if Width.parse(scale).shortest >= 2 * width.shortest]
    if not state.store.has_rows and width.micros:
        # Weeks, say, do not add up to months.
        longer = [s for s in longer if not (Width.parse(s).micros or Width.parse("1D").micros) % width.micros]
    return [str(width), *longer[:2]]
