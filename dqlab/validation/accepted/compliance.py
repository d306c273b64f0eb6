"""How far the data keeps the accepted rules: the part that they play in the score."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from dqlab.common import errors
from dqlab.detectors.score import ScoredRule
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.state import codec
from dqlab.state.row_results import RuleCounts
from dqlab.state.state import State
from dqlab.summaries.cells import Layout, placement
from dqlab.table.table import Table
from dqlab.validation.accepted.rulebook import book_of, report_on
from dqlab.validation.executor import history
from dqlab.validation.executor.verdicts import tolerated
from dqlab.validation.results.outcome import FAILED, WARNED, Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.rule_files import serialization


def digest_of(rule: Rule) -> str:
    try:
        return codec.digest(serialization.to_plain(rule, grounds=False)) or rule.id
    except errors.Error:  # Its function has no name.
        return rule.id


def _scored(state: State) -> tuple[Rule, ...]:
    """A rule that reads the clock is about today, and would make the score of the same rows change."""
    return tuple(rule for rule in book_of(state).accepted if not rule.reads_clock)


def _counts(outcomes: Iterable[Outcome], table: Table | None, layout: Layout) -> dict[str, RuleCounts]:
    """With no `table`, the windows of the failing rows are not known."""
    counts = {}
    for one in outcomes:
        if table is not None and one.failing and one.rows is not None and len(one.rows) == one.failing:
            places = np.unique(_windows_of(table, one.rows, layout), return_counts=True)
            counts[digest_of(one.rule)] = RuleCounts(one.tested, one.failing, *places)
        elif one.tested:
            counts[digest_of(one.rule)] = RuleCounts(one.tested, one.failing)
        elif one.status in (FAILED, WARNED):  # As when its column is absent.
            counts[digest_of(one.rule)] = RuleCounts(1, 1)
    return counts


def _windows_of(table: Table, rows: np.ndarray, layout: Layout) -> np.ndarray:
    placed = placement(table, layout)
    return np.asarray(placed.cells.windows[placed.cell_of_row[rows]])


def rule_counts(state: State) -> dict[str, RuleCounts]:
    """What each rule tested, and what failed: in the rows or, once they are gone, in those that it saw."""
    if not (rules := _scored(state)) or not state.schema.rows:
        return {}
    if not state.store.has_rows:
        if isinstance(store := state.store, DatabaseCache) and not store.appended.batches:
            return store.remembered((rule_counts, rules, state.options), partial(_in_database, state, store))
        return dict(state.row_results.rules)

    def counted() -> dict[str, RuleCounts]:
        return _counts(
            history.report_on(state, rules, None, None)._outcomes, state.store.rows(), state.layout
        )

    return state.store.remembered((rule_counts, rules, state.options), counted)


def _in_database(state: State, store: DatabaseCache) -> dict[str, RuleCounts]:
    with store.base.version.reading() as table:
        report = report_on(state, _scored(state), table, None, None, is_own=True)
    return _counts(report._outcomes, None, state.layout)


def counts_of_last_batch(state: State, batch: Table) -> dict[str, RuleCounts]:
    report = book_of(state).last_check.report
    return _counts(report._outcomes, batch, state.layout) if report is not None and _scored(state) else {}


def scored_rules(state: State) -> list[ScoredRule]:
    counts, scored = rule_counts(state), []
    for rule in _scored(state):
        own = counts.get(digest_of(rule), RuleCounts(0, 0))
        holds = own.failing <= tolerated(rule, own.tested)
        scored.append(ScoredRule(rule.name, RuleCounts(own.tested, 0) if holds else own))
    return scored
