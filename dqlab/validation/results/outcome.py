"""The result of one rule: its status, its counts and a sentence."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from dqlab.common import errors
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import NotEvaluated
from dqlab.validation.rule import WARNING, Rule

FAILED, ERROR, WARNED, NOT_EVALUATED, PASSED = STATUSES = (
    "failed",
    "error",
    "warned",
    "not evaluated",
    "passed",
)
NOTHING_JUDGED = "No rule had any values to judge."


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
    `remark` is the end of the message that does not follow from the counts. `band` has the bounds that
    `observed` was held against, where those are not simply the rule's `low` and `high`.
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
    band: tuple[object, object] | None = None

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


def unjudged(rule: Rule, reason: str) -> Outcome:
    """For a rule that had rows and could not judge them. A warning could not have changed the verdict."""
    return Outcome(rule, NOT_EVALUATED if rule.severity == WARNING else ERROR, reason)


def status_if_tolerated(rule: Rule) -> str:
    return WARNED if rule.warns_of_tolerated else PASSED


def status_if_broken(rule: Rule) -> str:
    return WARNED if rule.severity == WARNING else FAILED


def outcome_of_failure(rule: Rule, cause: Exception) -> Outcome:
    if isinstance(cause, NotEvaluated | errors.RowsUnavailable):
        return Outcome(rule, NOT_EVALUATED, str(cause))
    is_plain = isinstance(cause, errors.Error)
    return Outcome(
        rule, ERROR, str(cause) if is_plain else f"The check failed: {type(cause).__name__}: {cause}"
    )
