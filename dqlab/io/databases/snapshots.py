"""Read-only transactions, which leave a connection as it was, also inside a transaction of the user's."""

import contextlib
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from dqlab.common import errors
from dqlab.io.databases import postgres
from dqlab.io.databases.postgres import is_instance, quietly

if TYPE_CHECKING:
    import duckdb
    import psycopg
    from adbc_driver_manager import dbapi

DUCKDB, POSTGRES, SQLITE = "duckdb", "postgres", "sqlite"
_VENDORS = {"duckdb": DUCKDB, "postgresql": POSTGRES, "sqlite": SQLITE}
_ONE_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
# Each ends with the transaction or savepoint. Backslashes are plain, floats keep all their digits, cursors
# are read through, and each scan starts at the first row.
_POSTGRES_SETTINGS = (
    "SET LOCAL transaction_read_only = on; SET LOCAL standard_conforming_strings = on; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1; "
    "SET LOCAL synchronize_seqscans = off"
)
Execute = Callable[[str], object]


@contextlib.contextmanager
def driver_of(connection: object) -> Iterator[object]:
    """The driver's own connection. That of a SQLAlchemy engine goes back to its pool."""
    with contextlib.ExitStack() as stack:
        if is_instance(connection, "sqlalchemy.Engine", "sqlalchemy.Connection"):
            import sqlalchemy

            if isinstance(connection, sqlalchemy.Engine):
                connection = stack.enter_context(connection.connect())
            assert isinstance(connection, sqlalchemy.Connection)
            connection = connection.connection.driver_connection
        yield connection


def dialect_of(driver: object) -> str:
    """As SQLGlot names it."""
    if isinstance(driver, sqlite3.Connection):
        return SQLITE
    if postgres.is_duckdb(driver):
        return DUCKDB
    if postgres.is_psycopg(driver):
        return POSTGRES
    if postgres.is_adbc(driver):
        with postgres.adbc_transaction(driver):
            vendor = driver.adbc_get_info()["vendor_name"].lower()
        if vendor in _VENDORS:
            return _VENDORS[vendor]
    kind = type(driver)
    raise errors.BadType(
        "dqlab works inside DuckDB, PostgreSQL and SQLite, through duckdb, psycopg, sqlite3 or ADBC, and "
        f"this is a {kind.__module__}.{kind.__name__}. Another database's rows can be streamed with "
        "dqlab.scan(query, connection=...)."
    )


def read_only(driver: object, dialect: str) -> contextlib.AbstractContextManager[None]:
    """All queries within it see the same rows, unless the user's own transaction is of a weaker kind."""
    if isinstance(driver, sqlite3.Connection):
        return _of_sqlite(driver)
    if postgres.is_duckdb(driver):
        return _of_duckdb(driver)
    if postgres.is_psycopg(driver):
        return _of_psycopg(driver)
    assert postgres.is_adbc(driver)
    if dialect == POSTGRES:
        return _of_adbc_postgres(driver)
    return _of_duckdb(driver) if dialect == DUCKDB else _of_sqlite(driver)


def _first_value(connection: "sqlite3.Connection | dbapi.Connection", text: str) -> object:
    with contextlib.closing(connection.cursor()) as cursor:
        cursor.execute(text)
        [row] = cursor.fetchall()
    return next(iter(row.values() if isinstance(row, dict) else row))


def _execute(connection: "sqlite3.Connection | psycopg.Connection | dbapi.Connection", text: str) -> None:
    if postgres.is_adbc(connection):
        for statement in text.split(";"):
            _update(connection, statement)
    else:
        with contextlib.closing(connection.cursor()) as cursor:
            cursor.execute(text)


def _update(connection: "dbapi.Connection", statement: str) -> None:
    """ADBC's `execute` takes each statement for a query, and its `executescript` commits."""
    with connection.cursor() as cursor:
        cursor.adbc_statement.set_sql_query(statement)
        cursor.adbc_statement.execute_update()


@contextlib.contextmanager
def _of_sqlite(connection: "sqlite3.Connection | dbapi.Connection") -> Iterator[None]:
    """Outside a transaction, a savepoint is one."""
    execute, name = partial(_execute, connection), f"dqlab_{uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        if isinstance(connection, sqlite3.Connection):
            stack.callback(setattr, connection, "text_factory", connection.text_factory)
            connection.text_factory = str
        if not _first_value(connection, "PRAGMA query_only"):
            stack.callback(quietly, execute, "PRAGMA query_only = off")
            execute("PRAGMA query_only = on")
        stack.callback(quietly, execute, f"RELEASE {name}")
        execute(f"SAVEPOINT {name}")
        yield


@contextlib.contextmanager
def _of_duckdb(connection: "duckdb.DuckDBPyConnection | dbapi.Connection") -> Iterator[None]:
    def transaction() -> object:
        if postgres.is_adbc(connection):
            return _first_value(connection, "SELECT txid_current()")
        return connection.execute("SELECT txid_current()").fetchall()

    execute = partial(_execute, connection) if postgres.is_adbc(connection) else connection.execute
    with contextlib.ExitStack() as stack:
        # A BEGIN inside the user's transaction would abort it.
        if transaction() != transaction():
            stack.callback(quietly, execute, "ROLLBACK")
            execute("BEGIN TRANSACTION READ ONLY")
        yield


def _of_psycopg(connection: "psycopg.Connection") -> contextlib.AbstractContextManager[None]:
    is_idle = not postgres.is_in_transaction(connection)
    return _of_postgres(partial(_execute, connection), connection.rollback, is_idle, connection.autocommit)


def check_plan(driver: object, literal: Callable[[str], str], text: str) -> None:
    """After an error ADBC cannot go back to a savepoint, so PostgreSQL first only plans the query.

    That finds wrong names, wrong syntax and missing rights without aborting the transaction.
    """
    assert postgres.is_adbc(driver)
    block = (
        f"BEGIN PERFORM set_config('dqlab.problem', '', true); EXECUTE {literal(f'EXPLAIN {text}')}; "
        "EXCEPTION WHEN OTHERS THEN PERFORM set_config('dqlab.problem', SQLERRM, true); END"
    )
    _update(driver, f"DO {literal(block)}")
    if problem := _first_value(driver, "SELECT current_setting('dqlab.problem')"):
        raise ValueError(problem)


def _of_adbc_postgres(connection: "dbapi.Connection") -> contextlib.AbstractContextManager[None]:
    option = connection.adbc_connection.get_option
    is_idle = option("adbc.postgresql.transaction_status") == "idle"
    autocommit = option("adbc.connection.autocommit") == "true"
    return _of_postgres(partial(_execute, connection), connection.rollback, is_idle, autocommit)


@contextlib.contextmanager
def _of_postgres(
    execute: Execute, rollback: Callable[[], object], is_idle: bool, autocommit: bool
) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if not is_idle:
            execute(f"SAVEPOINT {(name := f'dqlab_{uuid.uuid4().hex}')}")
            stack.callback(quietly, execute, f"ROLLBACK TO {name}; RELEASE {name}")
        elif autocommit:
            stack.callback(quietly, execute, "ROLLBACK")
            execute(f"BEGIN; {_ONE_SNAPSHOT}")
        else:
            stack.callback(quietly, rollback)
            execute(_ONE_SNAPSHOT)
        execute(_POSTGRES_SETTINGS)
        yield
