"""Checks of keys. Rows are compared by 64-bit hashes of their values."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.types import Columns, TableLike
from dqlab.engines.appended import Appended
from dqlab.engines.cache import SummaryCache
from dqlab.engines.sql.connect import is_database_table
from dqlab.summaries import ragged
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import SummaryRequest, in_stored_order
from dqlab.table.hashing import mix
from dqlab.validation.arguments import checked_label, checked_labels, required_labels
from dqlab.validation.checks.base import CheckScope, ForeignTable, Marks, RowCheck, argument, named
from dqlab.validation.checks.factory import rule_function, rule_of, spread
from dqlab.validation.checks.key_hashes import hashes_beside, joint_hashes, repeats_in, stored_hashes
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

# In place of a hash, for a row that is tested and lacks a part of its key.
_INCOMPLETE = np.uint64(1)


def _within(parts: Segments, hashes: np.ndarray) -> np.ndarray:
    return hashes if parts.count == 1 else mix(hashes) + parts.of_row.astype(np.uint64)


def _lines_of_hashes(context: ValidationContext, *sides: list[Hashable]) -> np.ndarray:
    hashes, complete = zip(*(joint_hashes(context, labels) for labels in sides), strict=True)
    return np.array(hashes) * np.logical_and.reduce(complete)


def _listed(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(hashes), dtype=bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes)


@rule_function
def unique(
    *columns: Columns, across_batches: bool | Literal["once accepted"] = False, **options: Unpack[RuleOptions]
) -> Rule:
    """No row repeats the key of an earlier one.

    Parameters
    ----------
    *columns
        The labels of the key's columns, one after another or as a list.
    across_batches
        Whether a key also must not repeat one that the DataQuality has seen in an earlier batch.
        With "once accepted", as in a suggestion, that holds only on a DataQuality that has accepted the
        rule. Anywhere else, as in `Suite.validate`, the key is compared within the batch alone.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": [7, 7, None]})
    >>> rule = dqlab.rules.unique("id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(Unique, options, columns=spread(columns), across_batches=across_batches)


@dataclass(frozen=True)
class Unique(RowCheck):
    """The first row with a key is good, and those that repeat it are not."""

    kind = "unique"
    title = "Unique"
    suits_pandera = True
    scope = CheckScope.KEY
    demand: ClassVar[str] = "unique"
    columns: list[Hashable] = argument(required_labels)
    across_batches: bool = argument(arguments.flag, False, title="also across batches")

    def sentence(self) -> str:
        words = f"{named(self.columns)} must be {self.demand}"
        return f"{words} across batches" if self.across_batches else words

    @property
    def unique_key(self) -> list[Hashable]:
        return self.columns

    @property
    def remembered_key(self) -> list[Hashable]:
        return self.columns if self.across_batches else []

    def over_all_batches(self) -> Self | None:
        return None if self.across_batches else replace(self, across_batches=True)

    def check_options(self, options: Mapping[str, object]) -> None:
        if self.across_batches:
            why = "across_batches remembers the keys of all rows. Add a group's columns to the key instead."
            self.refuse(options, ("where", "by", "per"), why)
        super().check_options(options)

    def marks(self, parts: Segments) -> Marks:
        hashes, complete = joint_hashes(parts.context, self.columns, alone=True)
        hashes = hashes if self.across_batches else _within(parts, hashes)
        repeats = repeats_in(hashes)
        repeats = repeats[complete[repeats]]
        if not self.across_batches:
            return Marks(repeats, complete)
        is_old = self._seen_before(parts.context) & complete
        remark = (
            f"An earlier batch has the key of {display.count(int(is_old.sum()), 'row')}."
            if is_old.any()
            else ""
        )
        is_old[repeats] = True
        return Marks(np.flatnonzero(is_old), complete, remark)

    def key_hashes(self, context: ValidationContext) -> np.ndarray:
        return _lines_of_hashes(context, self.columns)

    def failing_by_keys(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """Sorting first takes less memory than a hash table of all keys."""
        keys = [block[0] for block in blocks]
        ordered = np.concatenate(keys)
        ordered.sort()
        is_repeat = (ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)
        suspicious = pd.Index(np.union1d(ordered[1:][is_repeat], [_INCOMPLETE]))
        del ordered
        flags = [suspicious.get_indexer(own) >= 0 for own in keys]
        suspects = np.concatenate([own[flag] for own, flag in zip(keys, flags, strict=True)])
        is_failing = pd.Series(suspects).duplicated().to_numpy() | (suspects == _INCOMPLETE)
        return np.flatnonzero(np.concatenate(flags))[is_failing]

    def marks_by_kept_rows(self, parts: Segments) -> Marks:
        earlier = (parts.context.earlier or SummaryCache()).appended
        schema = replace(earlier.schema, rows=earlier.schema.rows - earlier.gone.rows)
        kept = SummaryCache(None, Appended(schema, earlier.kept))
        marks = self.marks(Segments(replace(parts.context, earlier=kept), parts.spans))
        gone = "The keys of earlier rows that were let go are not known, so it was not held against those."
        return marks._replace(remark=f"{marks.remark} {gone}".strip())

    def _seen_before(self, context: ValidationContext) -> np.ndarray:
        if (store := context.earlier) is None:
            raise errors.RowsUnavailable(
                "Only a DataQuality remembers the keys of earlier batches. Accept the rule on one and "
                "append the batch there, or leave out across_batches."
            )
        if not store.schema.rows:
            return np.zeros(context.schema.rows, dtype=bool)
        keys = in_stored_order(tuple(map(context.key, self.columns)))
        try:
            earlier = store.summary(SummaryRequest(KEYS, keys)).hashes
        except errors.RowsUnavailable:
            raise errors.RowsUnavailable(
                "The keys of earlier batches are gone: their rows were let go before the rule was accepted, "
                "or they were saved with values=False. Give the data again with dq.sync(data), or put "
                "rule.replace(across_batches=False) in the rule's place."
            ) from None
        return np.any(
            [_listed(form, earlier) for form in stored_hashes(context.table, keys, store.schema)], axis=0
        )


@rule_function
def primary_key(
    *columns: Columns, across_batches: bool | Literal["once accepted"] = False, **options: Unpack[RuleOptions]
) -> Rule:
    """Each row has a whole key, and does not repeat that of an earlier row.

    Parameters
    ----------
    *columns
        The labels of the key's columns, one after another or as a list.
    across_batches
        Whether a key also must not repeat one that the DataQuality has seen in an earlier batch.
        With "once accepted", as in a suggestion, that holds only on a DataQuality that has accepted the
        rule. Anywhere else, as in `Suite.validate`, the key is compared within the batch alone.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": [7, 7, None]})
    >>> rule = dqlab.rules.primary_key("id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1, 2]
    """
    return rule_of(PrimaryKey, options, columns=spread(columns), across_batches=across_batches)


@dataclass(frozen=True)
class PrimaryKey(Unique):
    kind = "primary_key"
    title = "Primary key"
    demand = "present and unique"

    @property
    def required_labels(self) -> list[Hashable]:
        return self.columns

    def key_hashes(self, context: ValidationContext) -> np.ndarray:
        return np.maximum(super().key_hashes(context), _INCOMPLETE)

    def marks(self, parts: Segments) -> Marks:
        repeats, complete, remark = super().marks(parts)
        assert complete is not None
        failing = ~complete
        failing[repeats] = True
        return Marks(np.flatnonzero(failing), None, remark)


@rule_function
def foreign_key(
    columns: Columns,
    table: str | TableLike | Mapping[str, TableLike],
    references: Columns | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """Each row's key is that of a row in another table.

    Parameters
    ----------
    columns
        The label of the key's column, or a list of labels.
    table
        A frame or a database's table, or `{name: frame}`, or a name for `validate(data, tables=...)`.
    references
        The other table's columns, if they have other labels.

    Examples
    --------
    >>> frame = pd.DataFrame({"shop": [2, 3]})
    >>> rule = dqlab.rules.foreign_key("shop", pd.DataFrame({"id": [1, 2]}), "id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    data = None
    if isinstance(table, Mapping) and len(table) == 1:
        [(table, data)] = table.items()
    elif is_database_table(table):
        table, data = table.name, table
    elif not isinstance(table, str):
        theirs = checked_labels(columns if references is None else references, "references")
        table, data = "_".join([*map(str, theirs), "table"]), table
    rule = rule_of(ForeignKey, options, columns=columns, table=table, references=references)
    return rule if data is None else replace(rule, _table=ValidationContext.of(data))


@dataclass(frozen=True)
class ForeignKey(RowCheck):
    """As in SQL, a row that lacks a part of the key is not tested."""

    kind = "foreign_key"
    title = "Foreign key"
    has_natural_exceptions = True
    scope = CheckScope.ROW
    columns: list[Hashable] = argument(required_labels)
    table: str = argument(arguments.text, title="Other table", holds="table")
    references: list[Hashable] | None = argument(required_labels, None, holds="references")

    def __post_init__(self) -> None:
        if len(self.theirs) != len(self.columns):
            raise errors.BadValue(f"references needs a column for each of {named(self.columns)}.")

    @property
    def theirs(self) -> list[Hashable]:
        return self.references or self.columns

    @property
    def topic(self) -> str:
        return self.table

    def sentence(self) -> str:
        return f"{named(self.columns)} must be in {self.table}.{named(self.theirs)}"

    @property
    def foreign_table(self) -> ForeignTable:
        return ForeignTable(self.table, list(zip(self.columns, self.theirs, strict=True)))

    @property
    def outside_needs(self) -> list[str]:
        return [f"the table {self.table!r} (dq.accept's tables=)"]

    def marks(self, parts: Segments) -> Marks:
        other = parts.context.tables.get(self.table) or parts.context.bound.get(self.table)
        if other is None:
            raise errors.BadValue(
                f"The table {self.table!r} was not given. Pass tables={{{self.table!r}: ...}}, "
                f"or on the command line --table {self.table}=FILE."
            )
        other, remark = other.with_keys(self.theirs), ""
        for ours, theirs in zip(self.columns, self.theirs, strict=True):
            if not other.has(theirs):
                raise errors.unknown(f"{self.table} column", theirs, (key.label for key in other.schema.keys))
            a, b = parts.context.column(ours).type, other.column(theirs).type
            if a.families and b.families and not a.comparable & b.comparable:
                remark = f"{ours} is of kind {a.kind}, but {self.table}.{theirs} is of kind {b.kind}."
        hashes, complete = hashes_beside(parts.context, self.columns, other, self.theirs)
        known = hashes_beside(other, self.theirs, parts.context, self.columns)[0]
        is_known = pd.Series(hashes, copy=False).isin(known).to_numpy()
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


@rule_function
def determines(columns: Columns, dependent: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """A functional dependency: rows that agree in some columns agree in another. The minority fails.

    Parameters
    ----------
    columns
        The label of the column that decides, or a list of labels.
    dependent
        The label of the column that follows from them.

    Examples
    --------
    >>> frame = pd.DataFrame({"zip": [1, 1, 1], "city": ["Olso", "Oslo", "Oslo"]})
    >>> rule = dqlab.rules.determines("zip", "city")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [0]
    """
    return rule_of(Determines, options, columns=columns, dependent=dependent)


@dataclass(frozen=True)
class Determines(RowCheck):
    kind = "determines"
    title = "Determines a column"
    has_natural_exceptions = True
    scope = CheckScope.KEY
    columns: list[Hashable] = argument(required_labels)
    dependent: Hashable = argument(checked_label, title="Other column")

    def sentence(self) -> str:
        causes = named(self.columns) if len(self.columns) <= 4 else f"{len(self.columns)} columns"
        return f"rows that agree in {causes} must agree in {self.dependent}"

    @property
    def dependency(self) -> tuple[list[Hashable], Hashable]:
        return self.columns, self.dependent

    def marks(self, parts: Segments) -> Marks:
        causes, has_cause = joint_hashes(parts.context, self.columns, alone=True)
        effects, has_effect = joint_hashes(parts.context, [self.dependent], alone=True)
        if not len(rows := np.flatnonzero(tested := has_cause & has_effect)):
            return Marks(rows, tested)
        return Marks(rows[minority(_within(parts, causes)[rows], effects[rows])], tested)

    def key_hashes(self, context: ValidationContext) -> np.ndarray:
        return _lines_of_hashes(context, self.columns, [self.dependent])

    def failing_by_keys(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        causes, effects = np.concatenate(blocks, axis=1)
        rows = np.flatnonzero(causes)
        return rows[minority(causes[rows], effects[rows])] if len(rows) else rows
