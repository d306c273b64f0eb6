"""Suggestions and the user's edits of them: which version of a rule takes the place of which."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from dqlab.common import display, errors
from dqlab.state.state import State
from dqlab.validation.data.context import Tables
from dqlab.validation.executor.applicability import Applicability
from dqlab.validation.results.outcome import PASSED
from dqlab.validation.rule import UNKNOWN_STAMP, Rule, with_own_record


def by_subject(rules: Iterable[Rule]) -> defaultdict[str, list[Rule]]:
    """Only rules with one subject can be versions of each other, which spares comparing all pairs."""
    groups = defaultdict(list)
    for rule in rules:
        groups[rule._subject].append(rule)
    return groups


def is_version_of(held: Rule, new: Rule) -> bool:
    """Whether both began as the same suggestion. An edit may have changed even the filter."""
    if not (held.is_suggested and new.is_suggested) or held.kind != new.kind:
        return False
    return held.id == new.id or (held._subject == new._subject and not held.is_as_suggested)


def replaces(new: Rule, old: Rule) -> bool:
    return new == old or (old.is_as_suggested and new.id == old.id)


def meant_by(rule: Rule, held: Sequence[Rule]) -> Rule | None:
    """The very rule or, failing that, another version of it: first those of the same suggestion."""
    equal = (one for one in held if one == rule)
    versions = (one for one in held if is_version_of(one, rule))
    # A suggestion never stands for a rule that the user wrote.
    alike = (one for one in held if not rule.is_suggested and one.id == rule.id)
    return next((one for found in (equal, versions, alike) for one in found), None)


def merged(held: Sequence[Rule], rules: Sequence[Rule]) -> list[Rule]:
    """`held` with `rules` added. A new suggestion replaces an earlier one, and gives way to an edited one."""
    groups, kept = by_subject(rules), []
    for old in held:
        waiting = groups[old._subject]
        equal = (new for new in waiting if new == old)
        later = (new for new in waiting if _may_update(new, old))
        if new := next(equal, None) or next(later, None):
            waiting.remove(new)
            # Her own rule stays hers, or the next suggestion would replace it. A key has no bounds to lose.
            is_hers = new.is_as_suggested and not old.is_as_suggested
            if old._grounds.stamp == UNKNOWN_STAMP or (new.spans_batches and not old.is_suggested):
                is_hers = False
            old = replace(old if is_hers else new, _table=new._table or old._table)
        kept.append(old)
    edited = by_subject(rule for rule in kept if rule.is_suggested and not rule.is_as_suggested)
    added = [
        new
        for new in rules
        if new in groups[new._subject] and not (new.is_as_suggested and edited[new._subject])
    ]
    return list(dict.fromkeys([*kept, *added]))


def _may_update(new: Rule, old: Rule) -> bool:
    return is_version_of(old, new) and new.id == old.id and (old.is_as_suggested or not new.is_as_suggested)


def with_records(state: State, rules: Sequence[Rule], tables: Tables) -> list[Rule]:
    """A suggestion loses its record when its bounds are edited. Here it gets that of the new ones."""
    return [
        _with_record(state, rule, tables)
        if rule.is_suggested and not rule.evidence and not rule.is_as_suggested and state.schema.rows
        else rule
        for rule in rules
    ]


def _with_record(state: State, rule: Rule, tables: Tables) -> Rule:
    width = state.layout.width
    try:
        windows = Applicability(state, [rule], str(width) if width else None, tables).to_frame()
    except errors.Error:
        return rule
    held = pd.Series(windows["status"] == PASSED, dtype="boolean").where(windows["tested"] > 0)
    if not held.count():
        return rule
    evidence = f"Edited. It held in {held.sum():,} of {display.count(int(held.count()), 'window')}."
    return with_own_record(rule, evidence, pd.DataFrame({"start": windows["start"], "held": held}))
