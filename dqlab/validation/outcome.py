"""The result of one rule: its status, its counts and a sentence."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import CheckScope, as_listed
from dqlab.validation.context import NotEvaluated
from dqlab.validation.judging import Verdict, tolerated
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.segments import Segments

FAILED, ERROR, WARNED, NOT_EVALUATED, PASSED = STATUSES = (
    "failed",
    "error",
    "warned",
    "not evaluated",
    "passed",
)
NOTHING_JUDGED = "No rule had any values to judge."
_NAMED_PARTS = 3


class ResultRow(TypedDict):
    """A rule's outcome as plain data. Reports, their JSON and the checks of a job are all made from it."""

    rule: str
    kind: str
    columns: tuple[Hashable, ...]
    severity: str
    status: str
    tested: int
    failing: int
    share: float | None
    observed: object
    message: str


@dataclass(frozen=True, eq=False)
class Outcome:
    """`tested` and `failing` count rows, or for a rule of batches the windows and groups.

    `segments` has those that have failures, as columns. `chosen` rows met the where filter, and the
    `remark` is the end of the message that does not follow from the counts.
    """

    rule: Rule
    status: str
    message: str
    tested: int = 0
    failing: int = 0
    observed: object = None
    rows: np.ndarray | None = None
    segments: dict[str, list[object]] = field(default_factory=dict)
    chosen: int = 0
    remark: str = ""

    def to_row(self) -> ResultRow:
        return ResultRow(
            rule=self.rule.name,
            kind=self.rule.kind,
            columns=self.rule.columns,
            severity=self.rule.severity,
            status=self.status,
            tested=self.tested,
            failing=self.failing,
            share=self.failing / self.tested if self.tested else None,
            observed=self.observed,
            message=self.message,
        )


def deciding(outcomes: Iterable[tuple[str, str]]) -> set[str]:
    """The statuses that decide a verdict, from each rule's kind and status.

    A schema holds for an empty load too. So beside other rules, it does not show that any data was judged.
    """
    found = set(outcomes)
    of_no_rows = {(kind, PASSED) for kind, check in KINDS.items() if check.scope is CheckScope.SCHEMA}
    return {status for _, status in found - of_no_rows or found}


def has_passed(statuses: Iterable[str]) -> bool:
    """The one verdict on a set of rules: none failed or had an error, and not all had nothing to judge."""
    found = set(statuses)
    return not found & {FAILED, ERROR} and found != {NOT_EVALUATED}


def exit_status(statuses: Iterable[str]) -> int:
    """0 passed, 1 failed, or 2 could not be judged."""
    found = set(statuses)
    return 0 if has_passed(found) else 1 if FAILED in found else 2


def unjudged(rule: Rule, reason: str) -> Outcome:
    """For a rule that had rows and could not judge them. A warning could not have changed the verdict."""
    return Outcome(rule, NOT_EVALUATED if rule.severity == WARNING else ERROR, reason)


def status_if_broken(rule: Rule) -> str:
    return WARNED if rule.severity == WARNING else FAILED


def outcome_of_failure(rule: Rule, cause: Exception) -> Outcome:
    if isinstance(cause, NotEvaluated | errors.RowsUnavailable):
        return Outcome(rule, NOT_EVALUATED, str(cause))
    is_plain = isinstance(cause, errors.Error)
    return Outcome(
        rule, ERROR, str(cause) if is_plain else f"The check failed: {type(cause).__name__}: {cause}"
    )


def outcome_of(rule: Rule, verdict: Verdict) -> Outcome:
    tested, failing, parts = int(verdict.tested.sum()), int(verdict.failing.sum()), verdict.parts
    if not tested:
        return Outcome(rule, NOT_EVALUATED, _why_untested(rule, parts), chosen=parts.sheet.schema.rows)
    if rule.marks_rows:
        is_broken, message = bool(verdict.broken.any()), _of_rows(verdict, tested, failing)
    else:
        is_broken, message = bool(failing > tolerated(rule, tested)), _of_batches(verdict, tested, failing)
    message += "." if is_broken or not failing else ", which is tolerated."
    shown = np.flatnonzero(verdict.failing if failing else verdict.tested)
    observed = (
        verdict.observed[shown[0]] if verdict.observed is not None and (failing or tested == 1) else None
    )
    return Outcome(
        rule,
        status_if_broken(rule) if is_broken else PASSED,
        re.sub("^the ", "The ", f"{message} {verdict.remark}".strip()),
        tested,
        failing,
        _plain(observed),
        verdict.rows,
        _segments(verdict, shown) if failing and (parts.count > 1 or parts.is_grouped) else {},
        parts.sheet.schema.rows,
        verdict.remark,
    )


def _plain(value: object) -> object:
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def _why_untested(rule: Rule, parts: Segments) -> str:
    if not parts.sheet.schema.rows:
        return "There are no rows." if parts.sheet.positions is None else "No row meets the where filter."
    if rule.marks_rows:
        return "No row has the values to test."
    return "There are too few values." if parts.count == 1 else "No whole window or group has enough values."


def _places(parts: Segments, chosen: np.ndarray) -> list[str]:
    groups = [as_listed(group) or "no group" for group in parts.group_of(chosen)]
    starts = [display.cell(start) or "the rows with no time" for start in parts.starts_of(chosen)]
    if parts.spans.index is None:
        return groups
    return [f"{g} from {s}" for g, s in zip(groups, starts, strict=True)] if parts.is_grouped else starts


def _of_rows(verdict: Verdict, tested: int, failing: int) -> str:
    if not failing:
        return f"It holds in {'the 1 row' if tested == 1 else f'all {tested:,} rows'} tested"
    share = display.percent(failing / tested)
    message = (
        f"{failing:,} of {display.count(tested, 'row')} ({share}) {'breaks' if failing == 1 else 'break'} it"
    )
    broken = np.flatnonzero(verdict.broken)
    if not len(broken) or (verdict.parts.count == 1 and not verdict.parts.is_grouped):
        return message
    worst = broken[np.argsort(-verdict.failing[broken], kind="stable")[:_NAMED_PARTS]]
    named = [
        f"{verdict.told(at)} in {place}"
        for at, place in zip(worst, _places(verdict.parts, worst), strict=True)
    ]
    if more := len(broken) - len(worst):
        named.append(f"and in {more:,} more")
    return f"{message}: {', '.join(named)}"


def _of_batches(verdict: Verdict, tested: int, failing: int) -> str:
    parts = verdict.parts
    if parts.count == 1 and not parts.is_grouped:
        return verdict.told(0)
    noun = "window" if not parts.is_grouped else "group" if parts.spans.index is None else "group window"
    if not failing:
        return f"It holds in {'the 1 ' + noun if tested == 1 else f'all {tested:,} {noun}s'} tested"
    first = np.flatnonzero(verdict.failing)[:1]
    return (
        f"It breaks in {failing:,} of {display.count(tested, noun)}. "
        f"In {_places(parts, first)[0]}, {verdict.told(first[0])}"
    )


def _segments(verdict: Verdict, chosen: np.ndarray) -> dict[str, list[object]]:
    observed = (
        [None] * len(chosen) if verdict.observed is None else list(map(_plain, verdict.observed[chosen]))
    )
    return {
        "start": verdict.parts.starts_of(chosen).tolist(),
        "group": verdict.parts.group_of(chosen),
        "tested": verdict.tested[chosen].tolist(),
        "failing": verdict.failing[chosen].tolist(),
        "observed": observed,
        "broken": verdict.broken[chosen].tolist(),
    }
