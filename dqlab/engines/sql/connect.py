"""`dqlab.connect`, which can be imported without the `sql` extra."""

import importlib.util
import os
import sys
from typing import TYPE_CHECKING, TypeGuard

from dqlab.common import errors

if TYPE_CHECKING:
    from dqlab.engines.sql.database import Database
    from dqlab.engines.sql.engine import SqlEngine
    from dqlab.engines.sql.table import DatabaseTable


def connect(database: str | os.PathLike[str] | object) -> "Database":
    """Connect to DuckDB, PostgreSQL or SQLite, to check its tables without fetching their rows.

    dqlab only reads. It closes only a connection that it opened, and leaves yours as it was.

    Parameters
    ----------
    database
        A URL such as "postgresql://ann@host/shop", the path of a DuckDB or SQLite file, or an open
        connection: of sqlite3, DuckDB, psycopg or ADBC, or a SQLAlchemy engine or connection.

    Examples
    --------
    >>> import sqlite3
    >>> shop = sqlite3.connect(":memory:")
    >>> _ = shop.executescript("create table orders (net real); insert into orders values (2), (4)")
    >>> dqlab.connect(shop).tables
    ['orders']
    >>> shop.close()
    """
    if importlib.util.find_spec("sqlglot") is None:
        raise errors.MissingExtra("Working inside a database needs SQLGlot: pip install 'dqlab[sql]'.")
    from dqlab.engines.sql.database import Database

    return Database(database)


def is_sql_engine(source: object) -> TypeGuard["SqlEngine"]:
    """Without importing SQLGlot."""
    return isinstance(source, getattr(sys.modules.get("dqlab.engines.sql.engine"), "SqlEngine", ()))


def is_database_table(data: object) -> TypeGuard["DatabaseTable"]:
    """Without importing SQLGlot."""
    return isinstance(data, getattr(sys.modules.get("dqlab.engines.sql.table"), "DatabaseTable", ()))
