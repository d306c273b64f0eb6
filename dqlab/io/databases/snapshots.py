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
    import sqlalchemy
    from adbc_driver_manager import dbapi

DUCKDB, POSTGRES, SQLITE = "duckdb", "postgres", "sqlite"
_VENDORS = {"duckdb": DUCKDB, "postgresql": POSTGRES, "sqlite": SQLITE}
_ONE_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
# Each ends with the transaction or savepoint. Backslashes are plain, floats keep all their digits, cursors
# are read through, each scan starts at the first row, and times are spelled as psycopg reads them.
_POSTGRES_SETTINGS = (
    "SET LOCAL transaction_read_only = on; SET LOCAL standard_conforming_strings = on; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1; "
    "SET LOCAL synchronize_seqscans = off; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres"
)
_DUCKDB_TRANSACTION = "SELECT txid_current()"


@contextlib.contextmanager
def driver_of(connection: object) -> Iterator[object]:
    """The driver's own connection. That of a SQLAlchemy engine goes back to its pool."""
    with contextlib.ExitStack() as stack:
        if is_instance(connection, "sqlalchemy.Engine", "sqlalchemy.Connection"):
            import sqlalchemy

            if isinstance(connection, sqlalchemy.Engine):
                connection = stack.enter_context(connection.connect())
            assert isinstance(connection, sqlalchemy.Connection)
            stack.callback(_forget_if_lost, connection, driver := connection.connection.driver_connection)
            connection = driver
        yield connection


def is_lost(driver: object) -> bool:
    """Only psycopg tells."""
    return bool(getattr(driver, "closed", False))


def _forget_if_lost(connection: "sqlalchemy.Connection", driver: object) -> None:
    """As SQLAlchemy does for its own queries. It then connects anew, and logs no failed rollback."""
    if is_lost(driver):
        connection.invalidate()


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


def read_only(driver: object, dialect: str) -> contextlib.AbstractContextManager[bool]:
    """All queries within it see the same rows, unless the user's own transaction is of a weaker kind.

    It gives whether a query that fails or is cancelled would abort a transaction of the user's.
    """
    if isinstance(driver, sqlite3.Connection):
        return _of_sqlite(driver)
    if postgres.is_duckdb(driver):
        return _of_duckdb(driver)
    if postgres.is_psycopg(driver):
        return _of_postgres(driver)
    assert postgres.is_adbc(driver)
    if dialect == POSTGRES:
        return _of_postgres(driver)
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
def _of_sqlite(connection: "sqlite3.Connection | dbapi.Connection") -> Iterator[bool]:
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
        yield False


@contextlib.contextmanager
def _of_duckdb(connection: "duckdb.DuckDBPyConnection | dbapi.Connection") -> Iterator[bool]:
    def value(text: str) -> object:
        if postgres.is_adbc(connection):
            return _first_value(connection, text)
        return connection.execute(text).fetchall()[0][0]

    execute = partial(_execute, connection) if postgres.is_adbc(connection) else connection.execute
    with contextlib.ExitStack() as stack:
        if value("SELECT current_setting('enable_progress_bar')"):  # It would print for each slow query.
            stack.callback(quietly, execute, "SET enable_progress_bar = true")
            execute("SET enable_progress_bar = false")
        # A BEGIN inside the user's transaction would abort it.
        if not (is_users := value(_DUCKDB_TRANSACTION) == value(_DUCKDB_TRANSACTION)):
            stack.callback(quietly, execute, "ROLLBACK")
            execute("BEGIN TRANSACTION READ ONLY")
        yield is_users


def rehearse(driver: object, literal: Callable[[str], str], text: str) -> None:
    """ADBC cannot go back to a savepoint, so PostgreSQL first runs the query where it can catch a failure."""
    assert postgres.is_adbc(driver)
    block = (
        f"BEGIN PERFORM set_config('dqlab.problem', '', true); "
        f"EXECUTE {literal(f'EXPLAIN (ANALYZE, TIMING OFF) {text}')}; "
        "EXCEPTION WHEN OTHERS OR query_canceled THEN "
        "PERFORM set_config('dqlab.problem', SQLERRM, true); END"
    )
    _update(driver, f"DO {literal(block)}")
    if problem := _first_value(driver, "SELECT current_setting('dqlab.problem')"):
        raise ValueError(problem)


@contextlib.contextmanager
def _of_postgres(connection: "psycopg.Connection | dbapi.Connection") -> Iterator[bool]:
    if postgres.is_adbc(connection):
        option = connection.adbc_connection.get_option
        is_idle = option("adbc.postgresql.transaction_status") == "idle"
        autocommit = option("adbc.connection.autocommit") == "true"
    else:
        assert postgres.is_psycopg(connection)
        is_idle, autocommit = not postgres.is_in_transaction(connection), connection.autocommit
    execute = partial(_execute, connection)
    with contextlib.ExitStack() as stack:
        if not is_idle:
            execute(f"SAVEPOINT {(name := f'dqlab_{uuid.uuid4().hex}')}")
            stack.callback(quietly, execute, f"ROLLBACK TO {name}; RELEASE {name}")
        elif autocommit:
            stack.callback(quietly, execute, "ROLLBACK")
            execute(f"BEGIN; {_ONE_SNAPSHOT}")
        else:
            stack.callback(quietly, connection.rollback)
            execute(_ONE_SNAPSHOT)
        execute(_POSTGRES_SETTINGS)
        yield not is_idle and postgres.is_adbc(connection)
