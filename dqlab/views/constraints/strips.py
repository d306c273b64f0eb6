"""A rule's record over time, as a strip with a sentence under it."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.rules import Rule
from dqlab.views.axis import Axis, runs

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

# Beyond this, a mark stands for several windows and shows the worst, so that one bad day stays visible.
MOST_MARKS = 120
_UNJUDGED, _HELD, _BROKEN = range(3)
_LEVELS = {"passed": _HELD, "failed": _BROKEN, "warned": _BROKEN}
_MOST_KEPT = 1000

KEYS = (
    '<div class="dq-keys"><span>Windows, oldest first:</span>'
    '<span><i class="dq-held"></i>held</span><span><i class="dq-failed"></i>failed</span>'
    '<span><i class="dq-warned"></i>warned</span><span><i class="dq-unjudged"></i>not judged</span></div>'
)


class Strips:
    """The strips for one version of the data. Each is drawn once."""

    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._judged: dict[Rule, str] = {}
        self._recorded: dict[Rule, tuple[Rule, str]] = {}

    def of(self, rules: Iterable[Rule], *, as_suggested: bool = False) -> list[str]:
        """A suggestion shows its own record, from windows that it was not fitted to, until it is edited."""
        rules = list(rules)
        if len(self._judged) > _MOST_KEPT:
            self._judged.clear()
        own = [self._record(rule) if as_suggested else "" for rule in rules]
        wanted = (rule for rule, strip in zip(rules, own, strict=True) if not strip)
        if unknown := [rule for rule in dict.fromkeys(wanted) if rule not in self._judged]:
            self._judged.update(zip(unknown, self._judge(unknown), strict=True))
        return [strip or self._judged[rule] for rule, strip in zip(rules, own, strict=True)]

    def _record(self, rule: Rule) -> str:
        # An equal rule that was learned anew may have another record.
        if self._recorded.get(rule, (None,))[0] is not rule:
            record, strip = rule.record, ""
            if (known := record["held"].notna().to_numpy()).any():
                levels = np.full(len(record), _UNJUDGED)
                levels[known] = np.where(record["held"][known].astype(bool), _HELD, _BROKEN)
                strip = self._strip(rule, record["start"], levels)
            self._recorded[rule] = rule, strip
        return self._recorded[rule][1]

    def _judge(self, rules: list[Rule]) -> list[str]:
        try:
            frame = self._dq.applicability(rules, every=self._dq.options.window).to_frame()
        except Exception as error:
            return [_blank(f"No record. {error}")] * len(rules)
        strips = [_blank("No record: there are no windows yet.")] * len(rules)
        for at, own in frame.groupby("position"):
            levels = own["status"].map(_LEVELS).fillna(_UNJUDGED).to_numpy(int)
            if levels.any():
                strips[at] = self._strip(rules[at], own["start"], levels)
            else:
                strips[at] = _blank(f"{own['status'].iloc[0].capitalize()}. {own['message'].iloc[0]}")
        return strips

    def _strip(self, rule: Rule, starts: pd.Series, levels: np.ndarray) -> str:
        axis = Axis(pd.Index(starts.infer_objects()), self._dq.options.window)
        edges = np.unique(np.linspace(0, len(levels), MOST_MARKS + 1).astype(int))
        stretches = list(runs(np.maximum.reduceat(levels, edges[:-1])))
        looks = ("unjudged", "held", "warned" if rule.severity == "warning" else "failed")
        spans = []
        for marks, level in stretches:
            inside = edges[marks.start] + np.flatnonzero(
                levels[edges[marks.start] : edges[marks.stop]] == level
            )
            spans.append(range(inside[0], inside[-1] + 1))
        *labels, whole = axis.spelled([*spans, axis.everything])
        marks_html = "".join(
            f'<i class="dq-{looks[int(level)]}" style="flex:{len(marks)}" title="{escape(label)}"></i>'
            for (marks, level), label in zip(stretches, labels, strict=True)
        )
        judged = display.count(int(np.count_nonzero(levels)), "window")
        words = f"Held in {(levels == _HELD).sum():,} of {judged}"
        return (
            f'<div class="dq-strip" role="img" aria-label="{escape(f"{words}, {whole}")}">{marks_html}</div>'
            f'<p class="dq-tally" title="{escape(whole)}">{words}</p>'
        )


def _blank(words: str) -> str:
    return f'<div class="dq-strip"></div><p class="dq-tally">{escape(display.printable(words))}</p>'
