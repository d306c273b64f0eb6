"""A rule's state on one block of rows: how it is made, how it merges, and the outcome that it gives.

Files, Dask and pipelines only decide where the blocks come from. A rule whose scope is wider than a row or a
key has no such state, and is checked on its summaries or its gathered columns, as in memory.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqlab.common import display
from dqlab.table.schema import Schema
from dqlab.validation import outcome, validation
from dqlab.validation.checks.base import CheckScope, RowCheck
from dqlab.validation.context import ValidationContext
from dqlab.validation.data.values import holds_values
from dqlab.validation.executor import messages
from dqlab.validation.executor.verdicts import tolerated, verdict_of_rows
from dqlab.validation.outcome import Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.segments import Segments
from dqlab.validation.spans import WHOLE

COUNTS = ("chosen", "tested", "failing", "errors")
_NO_ROWS = np.zeros(0, dtype=np.int64)


class RuleState(NamedTuple):
    """The `COUNTS` add up. `chosen` rows met the where filter, and `errors` counts blocks.

    `note` is the first remark or, for a rule of batches, the first message of a failure. `rows` are the
    failing positions, and `keys` has each block's `key_hashes`.
    """

    chosen: int = 0
    tested: int = 0
    failing: int = 0
    errors: int = 0
    note: str = ""
    rows: np.ndarray = _NO_ROWS
    keys: tuple[np.ndarray, ...] = ()


def of_block(rule: Rule, block: ValidationContext) -> RuleState:
    if rule._scope is not CheckScope.KEY:
        return of_outcome(validation.outcome(rule, block))
    chosen = block.filtered(rule._options.get("where"))
    keys = own = _row_check(rule).key_hashes(chosen)
    if chosen.positions is not None:
        keys = np.zeros((len(own), block.schema.rows), dtype=np.uint64)
        keys[:, chosen.positions] = own
    return of_keys(keys, chosen.schema.rows)


def of_keys(keys: np.ndarray, chosen: int) -> RuleState:
    return RuleState(chosen, int(np.count_nonzero(keys[0])), keys=(keys,))


def of_outcome(found: Outcome) -> RuleState:
    is_error = found.status == outcome.ERROR
    has_message = is_error or (found.failing and not found.rule.marks_rows)
    note, rows = found.message if has_message else found.remark, found.rows
    counts = found.chosen, found.tested, found.failing, int(is_error)
    return RuleState(*counts, note, _NO_ROWS if rows is None else rows)


def merged(states: Sequence[RuleState], starts: np.ndarray) -> RuleState:
    """`starts` has the position of each block's first row."""
    return RuleState(
        sum(state.chosen for state in states),
        sum(state.tested for state in states),
        sum(state.failing for state in states),
        sum(state.errors for state in states),
        next((state.note for state in states if state.note), ""),
        np.concatenate([state.rows + start for state, start in zip(states, starts, strict=True)]),
        tuple(keys for state in states for keys in state.keys),
    )


def outcome_of(rule: Rule, state: RuleState, length: int) -> Outcome:
    """The outcome on all of the `length` rows."""
    if not rule.marks_rows:
        return _outcome_of_batches(rule, state)
    rows, failing = state.rows, state.failing
    if state.keys:
        failing = len(rows := _row_check(rule).failing_by_keys(state.keys))
    sheet = ValidationContext(None, Schema(rows=length))
    if "where" in rule._options:
        sheet = ValidationContext(None, Schema(rows=state.chosen), positions=rows)
    counts = np.array([state.tested]), np.array([failing])
    return messages.outcome_of(rule, verdict_of_rows(rule, Segments(sheet, WHOLE), *counts, rows, state.note))


def _outcome_of_batches(rule: Rule, state: RuleState) -> Outcome:
    """Each block was judged as a batch of its own."""
    tested, failing, message = state.tested, state.failing, state.note
    if rule._scope is CheckScope.SCHEMA:
        tested, failing = min(tested, 1), min(failing, 1)
        message = message or "The columns are as expected."
    if failing > tolerated(rule, tested):
        status = outcome.status_if_broken(rule)
    elif state.errors:
        status = outcome.ERROR
    else:
        status = outcome.PASSED if tested else outcome.NOT_EVALUATED
    message = message or f"It breaks in {failing:,} of {display.count(tested, 'batch')} tested."
    return Outcome(rule, status, message, tested, failing)


def needs_whole_columns(rule: Rule, block: ValidationContext) -> bool:
    """One block cannot tell whether text such as "1.200" or "01/02/2024" is a value, or which."""
    compared = rule._check.condition.pairs() if rule._check.condition else []
    if tree := rule._filter:
        compared = [*compared, *tree.pairs()]
        if block.respelled(tree.value_labels()) is not block:
            return True
    are_text_values = (all(holds_values(block.column(label)) for label in pair) for pair in compared)
    return rule._check.view_of(block) is not block or any(are_text_values)


def _row_check(rule: Rule) -> RowCheck:
    assert isinstance(rule._check, RowCheck)
    return rule._check
