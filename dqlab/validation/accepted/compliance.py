"""How far the data keeps the accepted rules: the part that they play in the score."""

from collections.abc import Iterable

from dqlab.common import errors
from dqlab.detectors.score import RuleShare
from dqlab.state import codec
from dqlab.state.state import State
from dqlab.validation.accepted.rulebook import book_of
from dqlab.validation.executor import history
from dqlab.validation.executor.verdicts import tolerated
from dqlab.validation.results.outcome import FAILED, WARNED, Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import serialization

RuleCounts = dict[str, tuple[int, int]]


def digest_of(rule: Rule) -> str:
    try:
        return codec.digest(serialization.to_plain(rule, grounds=False)) or rule.id
    except errors.Error:  # Its function has no name.
        return rule.id


def _scored(state: State) -> tuple[Rule, ...]:
    """A rule that reads the clock is about today, and would make the score of the same rows change."""
    return tuple(rule for rule in book_of(state).accepted if not rule.reads_clock)


def _counts(outcomes: Iterable[Outcome]) -> RuleCounts:
    """A rule can fail with nothing tested, as when its column is absent."""
    return {
        digest_of(one.rule): (one.tested, one.failing) if one.tested else (1, 1)
        for one in outcomes
        if one.tested or one.status in (FAILED, WARNED)
    }


def rule_counts(state: State) -> RuleCounts:
    """What each rule tested, and what failed: in the rows or, once they are gone, in those that it saw."""
    if not (rules := _scored(state)) or not state.schema.rows:
        return {}
    if not state.store.has_rows:
        return dict(state.row_results.rules)
    return state.store.remembered(
        (rule_counts, rules, state.options),
        lambda: _counts(history.report_on(state, rules, None, None)._outcomes),
    )


def counts_of_last_batch(state: State) -> RuleCounts:
    report = book_of(state).last_check.report
    return _counts(report._outcomes) if report is not None and _scored(state) else {}


def rule_shares(state: State) -> list[RuleShare]:
    counts, shares = rule_counts(state), []
    for rule in _scored(state):
        tested, failing = counts.get(digest_of(rule), (0, 0))
        failing = failing if failing > tolerated(rule, tested) else 0
        shares.append(RuleShare(rule.name, tested, failing, rule.marks_rows))
    return shares
