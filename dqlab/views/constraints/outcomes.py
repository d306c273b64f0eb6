"""How rules fared: their record over time, the last check, and the rows that break one."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.rules import Rule
from dqlab.validation.results.outcome import NOTHING_JUDGED
from dqlab.views.axis import Axis, runs

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.validation.results.report import Report

MOST_ROWS, MOST_COLUMNS, MOST_OUTCOMES = 20, 20, 100
LOOKS = {"failed": "error", "error": "error", "warned": "warning", "not evaluated": "info", "passed": "info"}
# Beyond this, a mark stands for several windows and shows the worst, so that one bad day stays visible.
MOST_MARKS = 120
_UNJUDGED, _HELD, _BROKEN = range(3)
_LEVELS = {"passed": _HELD, "failed": _BROKEN, "warned": _BROKEN}
_MOST_KEPT = 1000


class Strip(NamedTuple):
    """A rule's record over the windows of `span`. Each mark has a look, a width and a label."""

    words: str
    span: str = ""
    marks: tuple[tuple[str, int, str], ...] = ()

    @property
    def is_broken(self) -> bool:
        return any(look in ("failed", "warned") for look, *_ in self.marks)


class FailingSample(NamedTuple):
    """The first rows that break a rule or, for a rule of batches, windows and groups. `cuts` tell how few."""

    status: str
    message: str
    is_without_rows: bool
    table: pd.DataFrame
    cuts: list[str]
    is_broken: bool


class Checked(NamedTuple):
    key: str
    rule: Rule
    status: str
    message: str
    is_broken: bool
    has_more: bool


class Records:
    """How rules fare on one version of the data. Each is worked out once, so that a tick costs no check."""

    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._judged: dict[Rule, Strip] = {}
        self._recorded: dict[Rule, tuple[Rule, Strip | None]] = {}
        self.failures = functools.lru_cache(maxsize=1)(lambda rule: failures(dq.validate(rules=rule), rule))

    def strips(self, rules: Iterable[Rule], *, as_suggested: bool = False) -> list[Strip]:
        """A suggestion shows its own record, from windows that it was not fitted to, until it is edited."""
        if len(self._judged) > _MOST_KEPT:
            self._judged.clear()
        own = [(rule, self._record(rule) if as_suggested else None) for rule in rules]
        wanted = dict.fromkeys(rule for rule, strip in own if not strip)
        if unknown := [rule for rule in wanted if rule not in self._judged]:
            self._judged.update(zip(unknown, self._judge(unknown), strict=True))
        return [strip or self._judged[rule] for rule, strip in own]

    def _record(self, rule: Rule) -> Strip | None:
        # An equal rule that was learned anew may have another record.
        if self._recorded.get(rule, (None,))[0] is not rule:
            record, strip = rule.record, None
            if (known := record["held"].notna().to_numpy()).any():
                levels = np.full(len(record), _UNJUDGED)
                levels[known] = np.where(record["held"][known].astype(bool), _HELD, _BROKEN)
                strip = self._strip(rule, record["start"], levels)
            self._recorded[rule] = rule, strip
        return self._recorded[rule][1]

    def _judge(self, rules: list[Rule]) -> list[Strip]:
        try:
            frame = self._dq.applicability(rules, every=self._dq.options.window).to_frame()
        except Exception as error:
            return [Strip(f"No record. {error}")] * len(rules)
        strips = [Strip("No record: there are no windows yet.")] * len(rules)
        for at, own in frame.groupby("position"):
            levels = own["status"].map(_LEVELS).fillna(_UNJUDGED).to_numpy(int)
            if levels.any():
                strips[at] = self._strip(rules[at], own["start"], levels)
            else:
                strips[at] = Strip(f"{own['status'].iloc[0].capitalize()}. {own['message'].iloc[0]}")
        return strips

    def _strip(self, rule: Rule, starts: pd.Series, levels: np.ndarray) -> Strip:
        axis = Axis(pd.Index(starts.infer_objects()), self._dq.options.window)
        edges = np.unique(np.linspace(0, len(levels), MOST_MARKS + 1).astype(int))
        stretches = list(runs(np.maximum.reduceat(levels, edges[:-1])))
        looks = ("unjudged", "held", "warned" if rule.severity == "warning" else "failed")
        spans = []
        for run, level in stretches:
            inside = edges[run.start] + np.flatnonzero(levels[edges[run.start] : edges[run.stop]] == level)
            spans.append(range(inside[0], inside[-1] + 1))
        *labels, whole = axis.spelled([*spans, axis.everything])
        marks = ((looks[int(level)], len(run), labels[at]) for at, (run, level) in enumerate(stretches))
        judged = display.count(int(np.count_nonzero(levels)), "window")
        return Strip(f"Held in {(levels == _HELD).sum():,} of {judged}", whole, tuple(marks))


def title(rule: Rule) -> tuple[str, str]:
    """Its name, cut where the words about its windows begin: many rules repeat those."""
    name = display.printable(rule.name)
    at = name.rfind(", per ") if rule.parameters["per"] else -1
    return (name, "") if at < 0 else (name[:at], name[at:])


def verdict(report: "Report", check: str = "The last check") -> str:
    counts = report.to_frame()["status"].value_counts()
    words = {"error": "could not be checked"}
    tally = ", ".join(f"{counts[one]:,} {words.get(one, one)}" for one in LOOKS if one in counts)
    said = f"{check} {'passed' if report.passed else 'did not pass'}: {tally}."
    return f"{said} {NOTHING_JUDGED}" if report.judged_nothing else said


def worst_first(report: "Report") -> list[Checked]:
    frame, rules = report.to_frame(), report.rules
    ranks = frame["status"].map({status: at for at, status in enumerate(LOOKS)})
    ids, found = [rule.id for rule in rules], []
    for at in ranks.sort_values(kind="stable").index[:MOST_OUTCOMES]:
        row, rule = frame.loc[at], rules[at]
        # Not by position, which may be another rule's in the next report.
        key = f"checked-{rule.id}-{ids[:at].count(rule.id)}"
        # The message has all there is to say of one batch.
        has_more = bool(row["failing"]) and (rule.marks_rows or int(row["tested"]) > 1)
        found.append(Checked(key, rule, row["status"], row["message"], bool(row["failing"]), has_more))
    return found


def failures(report: "Report", rule: Rule) -> FailingSample:
    outcome = report.to_frame().iloc[report.rules.index(rule)]
    try:
        rows, is_without_rows = report.failing_rows(rule, limit=MOST_ROWS).iloc[:, :-1], False
    except errors.RowsUnavailable:
        rows, is_without_rows = pd.DataFrame(), rule.marks_rows
    if len(rows):
        own = [getattr(label, "label", label) for label in rule.columns]
        kept = sorted(range(rows.shape[1]), key=lambda at: rows.columns[at] not in own)[:MOST_COLUMNS]
        table = rows.iloc[:, kept].set_axis([rows.columns[at] for at in kept], axis=1)
        table.insert(0, "row", list(rows.index), allow_duplicates=True)
        cuts = _first(len(rows), int(outcome["failing"]), "row")
        if len(kept) < rows.shape[1]:
            cuts.append(f"{len(kept)} of {rows.shape[1]:,} columns")
    else:
        segments = report.segments()
        segments = segments[segments["rule"] == rule.name][["start", "group", "observed"]]
        table = segments.head(MOST_ROWS).dropna(axis=1, how="all")
        cuts = _first(len(table), len(segments), "group" if "group" in table else "window")
    return FailingSample(
        outcome["status"], outcome["message"], is_without_rows, table, cuts, bool(outcome["failing"])
    )


def _first(shown: int, total: int, noun: str) -> list[str]:
    return [f"the first {shown} of {display.count(total, noun)}"] if shown < total else []
