"""The accepted and rejected rules and the last check, as a saved state holds them."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dqlab.validation.accepted.last_check import LastCheck, report_from_plain, report_to_plain
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule, make
from dqlab.validation.rule_files import serialization

# The arguments that may quote cells.
_QUOTING = {"values", "groups", "reference", "pattern", "arguments", "ignore", "where", "name"}


def to_plain(
    accepted: Sequence[Rule],
    rejected: Sequence[Rule],
    withheld: frozenset[str],
    last: LastCheck,
    *,
    values: bool,
) -> dict[str, object]:
    """An accepted rule is saved whole, or it would check something else. No other rule is worth a leak."""
    listed = [rule for rule in rejected if may_be_saved(rule, values)]
    saved = {
        "accepted": [serialization.to_plain(rule, grounds=values) for rule in accepted],
        "rejected": [serialization.to_plain(rule, grounds=values) for rule in listed],
        "withheld": sorted(withheld | {rule.id for rule in rejected if not may_be_saved(rule, values)}),
    }
    if last.report is None:
        return saved
    report = report_to_plain(_saveable(last.report, accepted, values), values=values)
    return saved | {"last_check": report, "last_batch_id": last.batch_id if values else None}


def from_plain(
    saved: Mapping[str, Any],
) -> tuple[tuple[Rule, ...], tuple[Rule, ...], frozenset[str], LastCheck]:
    """Before format version 3 there were only the two lists."""
    accepted, rejected = (
        tuple(map(serialization.from_plain, saved[name])) for name in ("accepted", "rejected")
    )
    report = report_from_plain(saved["last_check"]) if "last_check" in saved else None
    return (
        accepted,
        rejected,
        frozenset(saved.get("withheld", ())),
        LastCheck(report, saved.get("last_batch_id")),
    )


def may_be_saved(rule: Rule, values: bool) -> bool:
    given = rule._check.given | rule._options
    return not any(map(callable, given.values())) and (values or not given.keys() & _QUOTING)


def _saveable(report: Report, accepted: Sequence[Rule], values: bool) -> Report:
    """A rule that was removed since the check keeps its outcome, if need be under a mere description."""
    report, known = copy.copy(report), set(accepted)
    report._outcomes = [
        one
        if one.rule in known or may_be_saved(one.rule, values)
        else replace(one, rule=_described(one.rule))
        for one in report._outcomes
    ]
    return report


def _described(rule: Rule) -> Rule:
    name = " of ".join([f"a removed {rule.kind} rule", *map(str, rule.columns[:1])])
    given = {"function": "removed", "columns": list(rule.columns), "severity": rule.severity, "name": name}
    return make("satisfies", given)
