"""A rule's state on one block of rows: how it is made, how it merges, and the outcome that it gives.

Files, Dask and pipelines only decide where the blocks come from. A rule whose scope is wider than a row or a
key has no such state, and is checked on its summaries or its gathered columns, as in memory.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.common import display
from dqlab.summaries.order import row_hashes
from dqlab.table.hashing import mix
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation.checks.base import CheckScope, RowCheck
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import WHOLE, Segments
from dqlab.validation.data.values import holds_values
from dqlab.validation.executor import in_memory, messages
from dqlab.validation.executor.verdicts import tolerated, verdict_of_rows
from dqlab.validation.results import outcome
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule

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
        return of_outcome(in_memory.outcome(rule, block))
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
    context = ValidationContext(None, Schema(rows=length))
    if "where" in rule._options:
        context = ValidationContext(None, Schema(rows=state.chosen), positions=rows)
    counts = np.array([state.tested]), np.array([failing])
    return messages.outcome_of(
        rule, verdict_of_rows(rule, Segments(context, WHOLE), *counts, rows, state.note)
    )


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


def labels_read(rule: Rule) -> list[Hashable] | None:
    """None stands for all columns."""
    return None if rule._check.reads_all_columns else rule._labels_needed


def identities(
    context: ValidationContext, labels: Sequence[Hashable] | None, rows: np.ndarray | None = None
) -> np.ndarray:
    """A hash of each row, or of some. To a rule that reads these columns, rows with one hash are alike."""
    table = context.table if rows is None else context.table.take(rows)
    hashes = np.zeros(table.length, dtype=np.uint64)
    for key in context.schema.keys if labels is None else map(context.locate, labels):
        hashes = mix(hashes) + row_hashes(table, key)
    return hashes


class Marked(NamedTuple):
    """If rows may reorder, `hashes` has each block's `identities`: of failing rows, or with keys of all."""

    state: RuleState
    hashes: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class BlockRule:
    """`tables`, `bound` and `has_header` are for each block's ValidationContext."""

    rule: Rule
    tables: Mapping[str, ValidationContext]
    bound: Mapping[str, ValidationContext]
    has_header: bool
    may_reorder: bool

    def of_block(self, table: Table, schema: Schema) -> Marked | None:
        """A failure gives None. It comes again, and is told, when the rule meets its gathered columns."""
        rule, context = self.rule, table.derived("context", lambda: self._context(table, schema))
        if in_memory.absent_from(context, rule) or needs_whole_columns(rule, context):
            return None
        if (state := of_block(rule, context)).errors:
            return None
        rows = None if state.keys else state.rows
        return Marked(state, (identities(context, labels_read(rule), rows),) if self.may_reorder else ())

    def _context(self, table: Table, schema: Schema) -> ValidationContext:
        # A view, because a table that held its own context would wait for the garbage collector.
        view = table.cut(table.starts)
        return ValidationContext(
            view, schema, tables=self.tables, bound=self.bound, has_header=self.has_header
        )

    def merge(self, states: Sequence[Marked], starts: np.ndarray) -> Marked:
        state = merged([one.state for one in states], starts)
        return Marked(state, tuple(hashes for one in states for hashes in one.hashes))
