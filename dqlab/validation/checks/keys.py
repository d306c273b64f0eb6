"""Checks of keys. Rows are compared by 64-bit hashes of their values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.engines.appended import Appended
from dqlab.engines.cache import SummaryCache
from dqlab.summaries import ragged
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import SummaryRequest, in_stored_order
from dqlab.table.hashing import mix
from dqlab.validation import arguments
from dqlab.validation.checks.base import Marks, RowCheck, argument, named
from dqlab.validation.checks.key_hashes import hashes_beside, joint_hashes, stored_hashes
from dqlab.validation.context import NotEvaluated, ValidationContext
from dqlab.validation.segments import Segments


def _within(parts: Segments, hashes: np.ndarray) -> np.ndarray:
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

    def marks(self, parts: Segments) -> Marks:
        hashes, complete = joint_hashes(parts.sheet, self.columns, alone=True)
        hashes = hashes if self.across_batches else _within(parts, hashes)
        repeats = pd.Series(hashes, copy=False).duplicated().to_numpy() & complete
        if not self.across_batches:
            return Marks(np.flatnonzero(repeats), complete)
        is_old = self._seen_before(parts.sheet) & complete
        remark = (
            f"An earlier batch has the key of {display.count(int(is_old.sum()), 'row')}."
            if is_old.any()
            else ""
        )
        return Marks(np.flatnonzero(repeats | is_old), complete, remark)

    def marks_by_kept_rows(self, parts: Segments) -> Marks:
        """For when the keys of some earlier batches are gone."""
        earlier = (parts.sheet.earlier or SummaryCache()).appended
        schema = replace(earlier.schema, rows=earlier.schema.rows - earlier.gone.rows)
        kept = SummaryCache(None, Appended(schema, earlier.kept))
        marks = self.marks(Segments(replace(parts.sheet, earlier=kept), parts.spans))
        gone = "The keys of earlier rows that were let go are not known, so it was not held against those."
        return marks._replace(remark=f"{marks.remark} {gone}".strip())

    def _seen_before(self, sheet: ValidationContext) -> np.ndarray:
        if (store := sheet.earlier) is None:
            raise errors.RowsUnavailable(
                "Only a DataQuality remembers the keys of earlier batches. Accept the rule on one and "
                "append the batch there, or leave out across_batches."
            )
        if not store.schema.rows:
            return np.zeros(sheet.schema.rows, dtype=bool)
        keys = in_stored_order(tuple(map(sheet.key, self.columns)))
        try:
            earlier = store.summary(SummaryRequest(KEYS, keys)).hashes
        except errors.RowsUnavailable:
            raise errors.RowsUnavailable(
                "The keys of earlier batches are gone: their rows were let go before the rule was accepted, "
                "or they were saved with values=False. Give the data again with dq.sync(data), or put "
                "rule.replace(across_batches=False) in the rule's place."
            ) from None
        return np.any(
            [_listed(form, earlier) for form in stored_hashes(sheet.table, keys, store.schema)], axis=0
        )


@dataclass(frozen=True)
class PrimaryKey(Unique):
    kind = "primary_key"

    def sentence(self) -> str:
        return f"{named(self.columns)} must be present and unique{' across batches' * self.across_batches}"

    def marks(self, parts: Segments) -> Marks:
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

    def marks(self, parts: Segments) -> Marks:
        return self.orphans(parts, None)

    def orphans(self, parts: Segments, own: ValidationContext | None) -> Marks:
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
        hashes, complete = hashes_beside(parts.sheet, self.columns, other, self.theirs)
        theirs = hashes_beside(other, self.theirs, parts.sheet, self.columns)[0]
        is_known = pd.Series(hashes, copy=False).isin(theirs).to_numpy()
        return Marks(
            np.flatnonzero(complete & ~is_known), complete, "" if is_known[complete].any() else remark
        )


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

    def marks(self, parts: Segments) -> Marks:
        causes, has_cause = joint_hashes(parts.sheet, self.columns, alone=True)
        effects, has_effect = joint_hashes(parts.sheet, [self.dependent], alone=True)
        if not len(rows := np.flatnonzero(tested := has_cause & has_effect)):
            raise NotEvaluated("No row has all of these values.")
        return Marks(rows[minority(_within(parts, causes)[rows], effects[rows])], tested)
