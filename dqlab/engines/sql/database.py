"""What `dqlab.connect` gives."""

from collections.abc import Iterator
from typing import Self

from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.sql import catalogue, users_sql
from dqlab.engines.sql.session import DatabaseSession
from dqlab.engines.sql.table import DatabaseTable


class Database(DatabaseSession):
    """The tables of a database. `dqlab.connect` makes one, and a `with` block closes it.

    Examples
    --------
    >>> import duckdb
    >>> with dqlab.connect(duckdb.connect()) as db:
    ...     db.query("select * from range(5)").count()
    5
    """

    @property
    def tables(self) -> list[str]:
        """The names of the tables and views. One outside the current schema is "schema.table"."""
        return sorted(entry.label for entry in catalogue.entries(self))

    def __getitem__(self, name: str | tuple[str, ...]) -> DatabaseTable:
        """A table or a view, by "table", "schema.table" or ("schema", "table"). Names need no quotes."""
        if not all(isinstance(part, str) for part in (name if isinstance(name, tuple) else [name])):
            raise errors.BadType(f"A table's name is text, or a pair of schema and name, not {name!r}.")
        entry = catalogue.find(self, name)
        return DatabaseTable(self, entry.label, entry.table, entry)

    def query(self, sql: str) -> DatabaseTable:
        """The result of a SELECT, as a table. It runs when something is asked of it.

        Raises
        ------
        dqlab.Error
            If it is not one statement that only reads.
        """
        return DatabaseTable(self, "query", exp.Subquery(this=users_sql.query(sql, self.dialect)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def _ipython_key_completions_(self) -> list[str]:
        return self.tables

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Database: {self.name} ({self.dialect})>"
