"""With `--connection`, FILE is a query or the name of a table, and the work is done in the database."""

import contextlib
import importlib.util
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dqlab.common import errors
from dqlab.io.databases.connecting import OpenedDatabase
from dqlab.io.options import ReadKeywords

if TYPE_CHECKING:
    from dqlab.engines.sql.database import Database
    from dqlab.engines.sql.table import DatabaseTable
    from dqlab.validation.rule import Rule

CONNECTION, URL = "dqlab.connection", "dqlab.connection's URL"
_DATABASE, _TABLE = "dqlab.database", "dqlab.table"
_BARE_NAME = re.compile(r"[\w$]+(\.[\w$]+){0,2}")


def connection() -> OpenedDatabase | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(CONNECTION) if context else None


def as_query(file: str) -> str:
    """A table's name becomes the query for its rows, for the commands that stream them."""
    opened, database = connection(), _database()
    assert opened is not None
    is_bare = bool(_BARE_NAME.fullmatch(file))
    if database is None:
        return f"SELECT * FROM {'.'.join(map(opened.quoted, file.split('.')))}" if is_bare else file
    from sqlglot import exp

    if not is_bare and file not in database.tables:
        return file
    table = click.get_current_context().meta[_TABLE] = database[file]
    return database.sql(table.select(exp.Star()))


def table_of(file: str, reading: ReadKeywords) -> "DatabaseTable | None":
    """None where the rows are streamed, as they are for options such as `--schema`, which change them."""
    if "connection" not in reading or reading.keys() - {"connection", "encoding"}:
        return None
    if (named := click.get_current_context().meta.get(_TABLE)) is not None:
        return named
    if (database := _database()) is None or _may_vary(file, database.dialect):
        return None
    # Not all that can be read is a table: SHOW is none, nor is a query that repeats a column's name.
    with contextlib.suppress(errors.Error):
        if (table := database.query(file)).columns:
            return table
    return None


def name_of(file: str) -> str:
    """The table's name, by which a file with the rules of several tables is read."""
    named = click.get_current_context().meta.get(_TABLE)
    return str(named.name).rpartition(".")[2] if named else Path(file).stem


def with_parents(tables: Mapping[str, str], rules: Iterable["Rule"]) -> "dict[str, str | DatabaseTable]":
    """The tables of foreign keys: those that were given, and else those of these names in the database."""
    found: dict[str, str | DatabaseTable] = dict(tables)
    if (database := _database()) is not None:
        from dqlab.validation.executor.stored_keys import foreign_table_of

        for name in {one.name for rule in rules if (one := foreign_table_of(rule))} - found.keys():
            with contextlib.suppress(errors.UnknownName):
                found[name] = database[name]
    return found


def _database() -> "Database | None":
    """None without the `sql` extra, or for a database that dqlab does not work in."""
    meta = click.get_current_context().meta
    if _DATABASE not in meta and connection() is not None and importlib.util.find_spec("sqlglot"):
        from dqlab.engines.sql.database import Database

        meta[_DATABASE] = None
        with contextlib.suppress(errors.BadType):
            meta[_DATABASE] = click.get_current_context().with_resource(Database(meta[URL]))
    return meta.get(_DATABASE)


def _may_vary(query: str, dialect: str) -> bool:
    """Whether it may give other rows each time. Then it must run only once."""
    import sqlglot
    from sqlglot import exp

    try:
        return bool(sqlglot.parse_one(query, dialect).find(exp.Rand, exp.Uuid, exp.TableSample, exp.Limit))
    except sqlglot.errors.SqlglotError:
        return True
