"""A rule as a request to an engine: its state on a block of rows, which merges with that of the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation import rule_state, validation
from dqlab.validation.context import ValidationContext
from dqlab.validation.identities import identities, labels_read
from dqlab.validation.rule import Rule
from dqlab.validation.rule_state import RuleState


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
        rule, sheet = self.rule, table.derived("context", lambda: self._context(table, schema))
        if validation.absent_from(sheet, rule) or rule_state.needs_whole_columns(rule, sheet):
            return None
        if (state := rule_state.of_block(rule, sheet)).errors:
            return None
        rows = None if state.keys else state.rows
        return Marked(state, (identities(sheet, labels_read(rule), rows),) if self.may_reorder else ())

    def _context(self, table: Table, schema: Schema) -> ValidationContext:
        # A view, because a table that held its own context would wait for the garbage collector.
        view = table.cut(table.starts)
        return ValidationContext(
            view, schema, tables=self.tables, bound=self.bound, has_header=self.has_header
        )

    def merge(self, states: Sequence[Marked], starts: np.ndarray) -> Marked:
        state = rule_state.merged([one.state for one in states], starts)
        return Marked(state, tuple(hashes for one in states for hashes in one.hashes))
