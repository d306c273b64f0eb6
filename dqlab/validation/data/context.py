"""The rows under test, and what the rules that read them share."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeGuard, TypeVar

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.common.types import FilePath, TableLike, TimeLike
from dqlab.engines.cache import SummaryCache
from dqlab.engines.sql.connect import is_database_table
from dqlab.io.databases.postgres import is_instance
from dqlab.metrics import planner
from dqlab.summaries.request import SummaryRequest
from dqlab.table.column import Column
from dqlab.table.frames import to_table
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import INDEX, ColumnKey, as_key
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation.data import where as filters
from dqlab.validation.data.values import respelled, without_strays

if TYPE_CHECKING:
    from dqlab.engines.sql.database import Database
    from dqlab.engines.sql.table import DatabaseTable

T = TypeVar("T")
# Of a table in a database that is searched for keys: about 20 MB.
_MOST_SEARCHED_CELLS = 1_000_000
ROWS_GONE = "This needs the rows, which were let go (past keep_rows, or by save or merge)."


class NotEvaluated(Exception):
    """Raised, with the reason, by a check that has nothing to judge."""


class CannotJudge(NotEvaluated):
    """Raised, with the reason, by a check that has rows and cannot judge them. That is not a pass."""


@dataclass(frozen=True, eq=False)
class ValidationContext:
    """`source` is None once rows are gone. `positions` are those in the whole, if these rows are filtered.

    `earlier` has the earlier batches, if any are remembered. `tables` are those given for foreign keys,
    and `bound` those that the rules were made with. `zone` is that of the stamps that have none of their own.
    If it `has_header` from a file, whose labels are all text, the label 2013 finds the column "2013".
    The rows of a `remote` table are in a database, and only the names of its columns are here.
    """

    source: Table | None
    schema: Schema
    tables: Mapping[str, "ValidationContext"] = field(default_factory=dict)
    now: TimeLike | None = None
    zone: str | None = None
    earlier: SummaryCache | None = None
    positions: np.ndarray | None = None
    bound: Mapping[str, "ValidationContext"] = field(default_factory=dict)
    has_header: bool = False
    remote: "DatabaseTable | None" = None
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: "TableLike | DatabaseTable", *, has_header: bool = False) -> "ValidationContext":
        if is_database_table(data):
            data = data.unread()  # Its columns may have changed, and in SQLite their types with each row.
            types = {as_key(name): ColumnType() for name in data.columns}
            return cls(None, Schema(types=types), has_header=True, remote=data)
        return cls(*to_table(data), has_header=has_header)

    def with_keys(self, labels: Iterable[Hashable]) -> "ValidationContext":
        """With the values of these columns at hand. From a database, each distinct row is fetched once."""
        if self.remote is None:
            return self
        names = [self.remote.column(self.locate(label).label) for label in dict.fromkeys(labels)]
        query = self.remote.select_values([column.name for column in names])
        is_comparable = all(column.family for column in names)
        return self.of(self.remote.to_frame(query.distinct(distinct=is_comparable)), has_header=True)

    def with_own_keys(self) -> "ValidationContext":
        """With a remote table's primary key at hand, or else all of its columns, unless that is too much."""
        if self.remote is None:
            return self
        names = list(self.remote.primary_key or self.remote.columns)
        if self.remote.count() * len(names) > _MOST_SEARCHED_CELLS:
            return self
        rows = self.remote.to_frame(self.remote.select_values(names))
        return replace(self.of(rows, has_header=True), remote=self.remote)

    @property
    def table(self) -> Table:
        if self.source is None:
            raise errors.RowsUnavailable(ROWS_GONE)
        return self.source

    def shared(self, name: Hashable, compute: Callable[[], T]) -> T:
        if name not in self._shared:
            self._shared[name] = compute()
        return self._shared[name]

    def has(self, label: Hashable) -> bool:
        return self.locate(label) in self.schema.types

    def locate(self, label: Hashable) -> ColumnKey:
        """A DatetimeIndex goes by its name, or by "index". A repeated label means its first column."""
        if self.has_header and type(label) is int:
            label = str(label)
        return INDEX if self._is_index(label) else as_key(label)

    def key(self, label: Hashable) -> ColumnKey:
        if (key := self.locate(label)) in self.schema.problems:
            raise errors.BadValue(self.schema.problems[key])
        return key

    def column(self, label: Hashable) -> Column:
        return self.table.column(self.key(label))

    def complete(self, labels: Iterable[Hashable]) -> np.ndarray:
        """Marks the rows that have a value in each of these columns."""
        found = np.ones(self.schema.rows, dtype=bool)
        for label in labels:
            found &= self.column(label).present()
        return found

    def scan(self, needs: Iterable[SummaryRequest]) -> None:
        """Makes the summaries that are still lacking, each once and side by side."""
        lacking = [need for need in dict.fromkeys(needs) if need not in self._shared]
        self._shared.update(planner.scan_all(self.table, lacking))

    def summary(self, need: SummaryRequest) -> Any:
        self.scan([need])
        if isinstance(found := self._shared[need], Exception):
            raise found
        return found

    def filtered(self, where: filters.Where | None) -> "ValidationContext":
        if where is None:
            return self

        def pick() -> ValidationContext:
            tree = filters.tree(where)
            rows = np.flatnonzero(tree.mask(self.respelled(tree.value_labels()).column))
            schema = replace(self.schema, rows=len(rows))
            return replace(self, source=self.table.take(rows), schema=schema, positions=rows, _shared={})

        return self.shared(("where", repr(where)), pick)

    def respelled(self, labels: Sequence[Hashable]) -> "ValidationContext":
        """With the numbers and dates in these columns of text in plain spelling. Mostly it is this one."""
        return self if self.source is None or not labels else self._with_columns(respelled, labels)

    def without_strays(self, labels: Iterable[Hashable]) -> "ValidationContext":
        """With these columns as numbers, dates or booleans, if all but a few of their cells are."""
        return self._with_columns(without_strays, labels)

    def _with_columns(
        self, change: Callable[[Column], Column], labels: Iterable[Hashable]
    ) -> "ValidationContext":
        table, keys = self.table, map(self.key, labels)
        made = {key: self.shared((change, key), partial(change, table.column(key))) for key in keys}
        if not (new := {key: column for key, column in made.items() if column is not table.column(key)}):
            return self

        def build() -> ValidationContext:
            def series(key: ColumnKey) -> pd.Series | None:
                return pd.Series(new[key].to_list()) if key in new else table._series(key)

            source = Table(table.keys, table.length, lambda key: new.get(key) or table.column(key), series)
            types = {**self.schema.types, **{key: column.type for key, column in new.items()}}
            return replace(self, source=source, schema=replace(self.schema, types=types), _shared={})

        return self.shared((change, frozenset(new)), build)

    def __reduce__(self) -> tuple[object, ...]:
        """A foreign key takes its table's values along to another process."""
        if self.remote is not None:
            return self.with_keys(self.remote.columns).__reduce__()
        columns = {key: self.table.column(key) for key in self.schema.types}
        return _of_columns, (columns, self.schema, self.has_header)

    def _is_index(self, label: Hashable) -> bool:
        is_named = isinstance(label, str) and label in ("index", self.schema.index_name)
        return is_named and INDEX in self.schema.types and as_key(label) not in self.schema.types


class ContextOptions(TypedDict, total=False):
    """The fields of a ValidationContext that a caller sets."""

    now: TimeLike | None
    zone: str | None
    earlier: SummaryCache | None


Tables: TypeAlias = "Mapping[str, TableLike | FilePath | DatabaseTable | ValidationContext] | Database | None"


def _of_columns(
    columns: dict[ColumnKey, Column], schema: Schema, has_header: bool = False
) -> ValidationContext:
    table = Table(schema.keys, schema.rows, columns.__getitem__, lambda _: None)
    return ValidationContext(table, schema, has_header=has_header)


def is_database(tables: object) -> "TypeGuard[Database]":
    return is_instance(tables, "dqlab.engines.sql.database.Database")


def contexts_of(tables: Tables, wanted: Iterable[str] | None = None) -> dict[str, ValidationContext]:
    """Of a whole database, only the `wanted` tables are looked up, or else all. Their rows stay there."""
    if is_database(tables):
        database, tables = tables, {}
        for name in database.tables if wanted is None else wanted:
            with contextlib.suppress(errors.UnknownName):  # The rule that needs it will tell.
                tables[name] = database[name]
    if not isinstance(tables, Mapping | None) or not all(isinstance(name, str) for name in tables or ()):
        raise errors.BadType("tables maps names to tables, as in tables={'planes': planes}.")
    return {
        name: data if isinstance(data, ValidationContext) else ValidationContext.of(data)
        for name, data in (tables or {}).items()
    }
