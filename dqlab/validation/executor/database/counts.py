"""A rule's counts of rows in each group, as a query or the blocks of a stream give them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.table.hashing import hash_rows
from dqlab.table.schema import Schema
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import WHOLE, Segments
from dqlab.validation.executor import messages
from dqlab.validation.executor.rule_state import needs_whole_columns
from dqlab.validation.executor.verdicts import Verdict, judge, verdict_of_rows
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule

# So many pieces wait before they are summed.
_MOST_PIECES = 16


class _Groups(Segments):
    """Groups that are known by their values alone."""

    def __init__(self, context: ValidationContext, groups: Sequence[object]) -> None:
        super().__init__(context, WHOLE)
        self.groups, self.count = list(groups), len(groups)

    @property
    def is_grouped(self) -> bool:
        return True


class GroupCounts:
    """The rows that a rule chose, tested and found failing. It holds an entry for each group, and no row."""

    def __init__(self, rule: Rule) -> None:
        self._rule, self._by, self.remark = rule, rule._options.get("by", []), ""
        self._hashes, self._groups = [np.zeros(0, dtype=np.uint64)], [np.zeros(0, dtype=object)]
        self._counts = [np.zeros((3, 0), dtype=np.int64)]

    def add(self, rows: ValidationContext, counts: np.ndarray) -> None:
        """`rows` have the columns of the groups, and `counts` the three counts for each of them."""
        groups: Sequence[object]
        if not self._by:
            hashes, groups, counts = np.zeros(1, dtype=np.uint64), [None], counts.sum(axis=1, keepdims=True)
        else:
            chosen = np.flatnonzero(counts[0])
            keys, table = tuple(map(rows.key, self._by)), rows.table.take(chosen)
            hashes, firsts, counts = _summed(hash_rows(table, keys), counts[:, chosen])
            values = [table.column(key).take(firsts).to_list() for key in keys]
            groups = list(zip(*values, strict=True)) if len(keys) > 1 else values[0]
        self._hashes.append(hashes)
        self._groups.append(np.fromiter(groups, dtype=object))
        self._counts.append(counts)
        if len(self._hashes) > _MOST_PIECES:
            self._merge()

    def add_block(self, block: ValidationContext) -> Verdict | None:
        """None if it cannot be judged alone. A failure comes again, and is told, on the whole columns."""
        try:
            if needs_whole_columns(self._rule, block):
                return None
            verdict = judge(self._rule, block, WHOLE)
        except Exception:
            return None
        parts = verdict.parts
        # One row stands for each group.
        firsts = (
            np.unique(parts.of_row, return_index=True)[1] if parts.is_grouped else np.zeros(1, dtype=np.int64)
        )
        if parts.context.schema.rows:
            groups = replace(parts.context, source=parts.context.table.take(firsts))
            self.add(groups, np.array([parts.rows, verdict.tested, verdict.failing]))
        self.remark = self.remark or verdict.remark
        return verdict

    def _merge(self) -> None:
        hashes, firsts, counts = _summed(np.concatenate(self._hashes), np.concatenate(self._counts, axis=1))
        self._hashes, self._groups, self._counts = [hashes], [np.concatenate(self._groups)[firsts]], [counts]

    def outcome(self) -> Outcome:
        self._merge()
        rule, (chosen, tested, failing) = self._rule, self._counts[0]
        positions = np.zeros(0, dtype=np.int64) if rule._filter else None
        context = ValidationContext(None, Schema(rows=int(chosen.sum())), positions=positions)
        parts = _Groups(context, self._groups[0].tolist()) if self._by else Segments(context, WHOLE)
        return messages.outcome_of(rule, verdict_of_rows(rule, parts, tested, failing, None, self.remark))


def _summed(hashes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct hashes, where each comes first, and its counts."""
    codes, distinct = pd.factorize(hashes)
    sums = np.array([np.bincount(codes, line, len(distinct)) for line in counts], dtype=np.int64)
    return distinct, np.flatnonzero(~pd.Series(codes).duplicated().to_numpy()), sums
