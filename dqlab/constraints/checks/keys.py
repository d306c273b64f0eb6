"""Checks of keys. Rows are compared by 64-bit hashes of their values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.constraints import arguments
from dqlab.constraints.checks.base import Marks, RowCheck, argument, named
from dqlab.constraints.parts import Parts
from dqlab.constraints.sheet import NotEvaluated, Sheet
from dqlab.state import ragged
from dqlab.state.need import in_stored_order
from dqlab.state.order import row_hashes
from dqlab.tables.hashing import hash_rows, mix


def joint_hashes(sheet: Sheet, labels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each row's values, whatever the columns are called, and the rows that have them all."""
    first, *others = (row_hashes(sheet.table, sheet.key(label)) for label in labels)
    hashes, complete = first, first != 0
    for own in others:
        hashes, complete = mix(hashes) + own, complete & (own != 0)
    return hashes, complete


def _within(parts: Parts, hashes: np.ndarray) -> np.ndarray:
    return hashes if parts.count == 1 else mix(hashes) + parts.of_row.astype(np.uint64)


def _listed(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(hashes), dtype=bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes)


@dataclass(frozen=True)
class Unique(RowCheck):
    """The first row with a key is good, and those that repeat it are not."""

    kind = "unique"
    positional = ("columns",)
    columns: list[Any] = argument(arguments.some_labels)
    across_batches: bool = argument(arguments.flag, False)

    def sentence(self) -> str:
        return f"{named(self.columns)} must be unique{' across batches' * self.across_batches}"

    def check_options(self, options: dict[str, Any]) -> None:
        if self.across_batches:
            why = "across_batches remembers the keys of all rows. Add a group's columns to the key instead."
            self.refuse(options, ("where", "by", "per"), why)
        super().check_options(options)

    def marks(self, parts: Parts) -> Marks:
        sheet, remark = parts.sheet, ""
        hashes, complete = joint_hashes(sheet, self.columns)
        hashes = hashes if self.across_batches else _within(parts, hashes)
        repeats = pd.Series(hashes, copy=False).duplicated().to_numpy()
        if self.across_batches and sheet.earlier:
            keys = in_stored_order(tuple(map(sheet.key, self.columns)))
            repeats = repeats | _listed(hash_rows(sheet.table, keys), sheet.earlier(keys))
        elif self.across_batches:
            remark = "There are no earlier batches to compare with."
        return Marks(np.flatnonzero(repeats & complete), complete, remark)


@dataclass(frozen=True)
class PrimaryKey(Unique):
    kind = "primary_key"

    def sentence(self) -> str:
        return f"{named(self.columns)} must be present and unique{' across batches' * self.across_batches}"

    def marks(self, parts: Parts) -> Marks:
        repeats, complete, remark = super().marks(parts)
        assert complete is not None
        failing = ~complete
        failing[repeats] = True
        return Marks(np.flatnonzero(failing), None, remark)


@dataclass(frozen=True)
class ForeignKey(RowCheck):
    """As in SQL, a row that lacks a part of the key is not tested."""

    kind = "foreign_key"
    positional = ("columns", "table")
    is_row_local = True
    columns: list[Any] = argument(arguments.some_labels)
    table: str = argument(arguments.text)
    references: list[Any] | None = argument(arguments.some_labels, None)

    def __post_init__(self) -> None:
        if len(self.theirs) != len(self.columns):
            raise errors.BadValue(f"references needs a column for each of {named(self.columns)}.")

    @property
    def theirs(self) -> list[Any]:
        return self.references or self.columns

    @property
    def topic(self) -> Any:
        return self.table

    def sentence(self) -> str:
        return f"{named(self.columns)} must be in {self.table}.{named(self.theirs)}"

    def marks(self, parts: Parts) -> Marks:
        return self.orphans(parts, None)

    def orphans(self, parts: Parts, own: Sheet | None) -> Marks:
        """A table given for this check comes first, then the rule's `own`, then another rule's."""
        other = parts.sheet.tables.get(self.table) or own or parts.sheet.bound.get(self.table)
        if other is None:
            raise errors.BadValue(
                f"The table {self.table!r} was not given. Pass tables={{{self.table!r}: ...}}, "
                f"or on the command line --table {self.table}=FILE."
            )
        remark = ""
        for ours, theirs in zip(self.columns, self.theirs, strict=True):
            if not other.has(theirs):
                raise errors.unknown(f"{self.table} column", theirs, (key.label for key in other.schema.keys))
            a, b = parts.sheet.column(ours).type, other.column(theirs).type
            if a.families and b.families and not a.comparable & b.comparable:
                remark = f"{ours} is of kind {a.kind}, but {self.table}.{theirs} is of kind {b.kind}."
        hashes, complete = joint_hashes(parts.sheet, self.columns)
        is_known = pd.Series(hashes, copy=False).isin(joint_hashes(other, self.theirs)[0]).to_numpy()
        return Marks(np.flatnonzero(complete & ~is_known), complete, remark)


def minority(causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Marks the rows whose effect is not the commonest for their cause. Of two that tie, the first wins."""
    cause_codes, pair_codes = pd.factorize(causes)[0], pd.factorize(mix(causes) + effects)[0]
    sizes = np.bincount(pair_codes)
    cause_of_pair = np.zeros(len(sizes), dtype=np.int64)
    cause_of_pair[pair_codes] = cause_codes
    order = np.lexsort((-sizes, cause_of_pair))
    is_minor = np.ones(len(sizes), dtype=bool)
    is_minor[order[ragged.run_starts(cause_of_pair[order])]] = False
    return is_minor[pair_codes]


@dataclass(frozen=True)
class Determines(RowCheck):
    kind = "determines"
    positional = ("columns", "dependent")
    columns: list[Any] = argument(arguments.some_labels)
    dependent: Any = argument(arguments.label)

    def sentence(self) -> str:
        causes = named(self.columns) if len(self.columns) <= 4 else f"{len(self.columns)} columns"
        return f"rows that agree in {causes} must agree in {self.dependent}"

    def marks(self, parts: Parts) -> Marks:
        causes, has_cause = joint_hashes(parts.sheet, self.columns)
        effects, has_effect = joint_hashes(parts.sheet, [self.dependent])
        if not len(rows := np.flatnonzero(tested := has_cause & has_effect)):
            raise NotEvaluated("No row has all of these values.")
        return Marks(rows[minority(_within(parts, causes)[rows], effects[rows])], tested)
