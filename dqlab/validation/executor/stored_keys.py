"""Keys that hold across batches, and foreign keys, checked against hashes that are looked up and not held."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from dqlab.common import display
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import as_key
from dqlab.table.schema import Schema
from dqlab.validation.checks.base import ForeignTable, Marks, RowCheck
from dqlab.validation.checks.key_hashes import hashes_beside, joint_hashes
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.executor import in_memory
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule

# Marks those of some hashes that are stored.
Lookup: TypeAlias = Callable[[np.ndarray], np.ndarray]


class ForeignKeys(NamedTuple):
    """Another table's keys, and the families of values in each of their columns."""

    has: Lookup
    families: Sequence[frozenset[str]]


def key_of(rule: Rule) -> list[Hashable]:
    """The columns of a key that can hold across batches: one of all rows, with no groups or windows."""
    return [] if rule._options.keys() & {"where", "by", "per"} else rule._check.unique_key


def foreign_table_of(rule: Rule) -> ForeignTable | None:
    return rule._check.foreign_table


def hashes_of(context: ValidationContext, labels: Sequence[Hashable]) -> np.ndarray:
    """What to store of a batch: the distinct hashes of its whole keys."""
    hashes, complete = joint_hashes(context, labels)
    return np.unique(hashes[complete])


def hashes_for(
    context: ValidationContext, labels: Sequence[Hashable], families: Sequence[frozenset[str]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's hash as another table stores it, whose columns hold these families; and the whole keys."""
    types = {as_key(at): ColumnType(own) for at, own in enumerate(families)}
    return hashes_beside(context, labels, ValidationContext(None, Schema(types=types)), range(len(types)))


def across_batches(rule: Rule, context: ValidationContext, earlier: Lookup) -> Outcome:
    """The outcome of a rule that has a `key_of`, if the `earlier` keys may not come again."""
    within = rule.replace(across_batches=False)._check
    assert isinstance(within, RowCheck)
    return _outcome(rule, _NewKey(within, earlier), context)


def against_stored(rule: Rule, context: ValidationContext, other: ForeignKeys) -> Outcome:
    """The outcome of a foreign key."""
    assert isinstance(rule._check, RowCheck)
    return _outcome(rule, _StoredForeignKey(rule._check, other), context)


def _outcome(rule: Rule, check: RowCheck, context: ValidationContext) -> Outcome:
    return replace(in_memory.outcome(Rule(check, rule._options), context), rule=rule)


@dataclass(frozen=True)
class _OfStoredKeys(RowCheck):
    written: RowCheck

    @property
    def labels(self) -> list[Hashable]:
        return self.written.labels


@dataclass(frozen=True)
class _NewKey(_OfStoredKeys):
    earlier: Lookup

    def marks(self, parts: Segments) -> Marks:
        hashes, complete = joint_hashes(parts.context, self.labels)
        rows, marks = np.flatnonzero(complete), self.written.marks(parts)
        if not len(old := rows[self.earlier(hashes[rows])]):
            return marks
        remark = f"An earlier load has the key of {display.count(len(old), 'row')}."
        return Marks(np.union1d(marks.failing, old), marks.tested, remark)


@dataclass(frozen=True)
class _StoredForeignKey(_OfStoredKeys):
    other: ForeignKeys

    def marks(self, parts: Segments) -> Marks:
        hashes, complete = hashes_for(parts.context, self.labels, self.other.families)
        rows = np.flatnonzero(complete)
        return Marks(rows[~self.other.has(hashes[rows])], complete)
