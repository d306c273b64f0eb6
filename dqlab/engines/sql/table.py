"""A table, a view or a query in a database."""

import contextlib
from collections.abc import Generator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.sql import catalogue, syntax, tuning, users_sql
from dqlab.engines.sql.columns import DatabaseColumn, columns_of
from dqlab.engines.sql.session import DatabaseSession
from dqlab.engines.sql.syntax import ALIAS
from dqlab.engines.sql.values import frame_of, in_memory
from dqlab.io.databases import reader
from dqlab.io.databases.snapshots import POSTGRES

if TYPE_CHECKING:
    from dqlab.engines.sql.engine import SqlEngine
    from dqlab.quality import DataQuality


class DatabaseTable:
    """Rows that stay in the database: `db["orders"]` or `db.query(...)`.

    It learns its columns and keys once. Call `refresh` after they change.

    Examples
    --------
    >>> import duckdb
    >>> numbers = dqlab.connect(duckdb.connect()).query("select range as n from range(5)")
    >>> numbers.where("n > 2").to_frame()["n"].tolist()
    [3, 4]
    """

    def __init__(
        self,
        database: DatabaseSession,
        name: str,
        source: exp.Table | exp.Subquery,
        entry: catalogue.Entry | None = None,
        narrowed: "tuple[DatabaseTable, exp.Expression] | None" = None,
    ) -> None:
        self.database, self.name = database, name
        self._source, self._entry, self._narrowed = source, entry, narrowed

    @cached_property
    def columns(self) -> dict[str, DatabaseColumn]:
        """The columns by their names, in order."""
        return self._narrowed[0].columns if self._narrowed else columns_of(self.database, self.select())

    def column(self, name: object) -> DatabaseColumn:
        """One column, or an error that names the nearest."""
        if not isinstance(name, str) or name not in self.columns:
            raise errors.unknown("column", name, self.columns)
        return self.columns[name]

    @cached_property
    def _keys(self) -> catalogue.Keys:
        return catalogue.keys_of(self.database, self._entry) if self._entry else catalogue.Keys()

    @property
    def primary_key(self) -> tuple[str, ...]:
        """The columns of the declared primary key. A view or a query has none."""
        return self._keys.primary

    @property
    def foreign_keys(self) -> tuple[catalogue.DeclaredForeignKey, ...]:
        """The declared foreign keys."""
        return self._keys.foreign

    @cached_property
    def row_id(self) -> list[exp.Expression]:
        """What tells the stored rows apart, within one snapshot. A view or a query has nothing."""
        if self._entry is None or not self._entry.has_row_ids:
            return []
        names = ["tableoid", "ctid"] if self.database.dialect == POSTGRES else ["rowid"]
        is_hidden = any(name.lower() in names for name in self.columns)
        return [] if is_hidden else [syntax.table_column(name) for name in names]

    def scanning(self, columns: int | None = None) -> contextlib.AbstractContextManager[None]:
        """Round a query that only passes over so many columns. A view may join or sort, and needs room."""
        is_stored = self._entry is not None and self._entry.has_row_ids and not self._narrowed
        width = len(self.columns) if columns is None else columns
        return self.database.in_little_memory(width) if is_stored else contextlib.nullcontext()

    def spilling(self) -> contextlib.AbstractContextManager[None]:
        """Round a query that groups, joins or sorts. What does not fit in memory goes to temporary files."""
        return self.scanning(tuning.COLUMNS_OF_A_SPILLING_QUERY)

    def where(self, condition: str | exp.Expression) -> "DatabaseTable":
        """The rows that meet a condition, in the database's own SQL."""
        if not isinstance(condition, exp.Expression):
            condition = users_sql.condition(condition, self.database.dialect)
        return DatabaseTable(self.database, self.name, self._source, self._entry, (self, condition))

    @cached_property
    def engine(self) -> "SqlEngine":
        """What `dq` reads through."""
        from dqlab.engines.sql.engine import SqlEngine

        return SqlEngine(self)

    @cached_property
    def dq(self) -> "DataQuality":
        """The table's DataQuality, which has the database do the counting.

        It keeps what it has read. It reads again after `refresh`, and when a call needs something new and
        finds that the table has changed.
        """
        from dqlab.quality import following

        return following(self.engine)

    def refresh(self) -> "DatabaseTable":
        """Forget what was read, so that the next call sees the table as it is now. Options and rules stay."""
        for name in ("columns", "_keys", "row_id"):
            vars(self).pop(name, None)
        if self._narrowed:
            self._narrowed = self._narrowed[0].unread(), self._narrowed[1]
        self.engine.forget()
        return self

    def unread(self) -> "DatabaseTable":
        """The same table as another object, which has yet to learn its columns."""
        narrowed = self._narrowed and (self._narrowed[0].unread(), self._narrowed[1])
        return DatabaseTable(self.database, self.name, self._source, self._entry, narrowed)

    def select(self, *expressions: exp.Expression) -> exp.Select:
        """A SQLGlot query on these rows, in which the table is called `t`."""
        if self._narrowed:
            return self._narrowed[0].select(*expressions).where(self._narrowed[1].copy(), copy=False)
        source = self._source.copy()
        source.set("alias", exp.TableAlias(this=exp.to_identifier(ALIAS)))
        return exp.Select(expressions=[one.copy() for one in expressions]).from_(source, copy=False)

    def count(self) -> int:
        """The number of rows now."""
        return int(self.database.fetch(self.select(exp.Count(this=exp.Star())))[0][0].as_py())

    def select_values(self, names: Sequence[str] | None = None) -> exp.Select:
        """The query for some columns, or all. Add an order or a limit, and pass it to `batches`."""
        columns = self.columns.values() if names is None else map(self.column, names)
        return self.select(*(syntax.named(one.value, one.name) for one in columns))

    def batches(self, query: exp.Select | None = None) -> Generator[pa.RecordBatch, None, None]:
        """The rows, or those of a query. A result named as a column gets that column's type in memory."""
        columns = self.columns
        with contextlib.closing(self.database.batches(query or self.select_values())) as found:
            for batch in found:
                names = batch.schema.names
                arrays = [
                    in_memory(values, columns[name]) if name in columns else values
                    for name, values in zip(names, batch.columns, strict=True)
                ]
                yield pa.record_batch(arrays, names)

    def to_frame(self, query: exp.Select | None = None) -> pd.DataFrame:
        """Fetch all rows into a pandas frame, or those of a query made with `select_values`."""
        return frame_of(reader.joined(list(self.batches(query))))

    def __repr__(self) -> str:
        return f"<DatabaseTable: {self.name} in {self.database.name}>"
