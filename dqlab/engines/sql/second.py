"""A second connection beside the user's own, for the threads of a view.

sqlite3 refuses other threads. With DuckDB and psycopg, the user's statements would land in the read-only
transaction of a query that runs meanwhile.
"""

import sqlite3
import threading
import weakref
from pathlib import Path

from dqlab.io.databases import postgres

# What decides which table a name means, which rows are seen, and how times are read.
_DUCKDB_SETTINGS, _POSTGRES_SETTINGS = ("search_path", "TimeZone"), ("search_path", "TimeZone", "role")
SQLITE_CHANGES = """SELECT data_version || ' ' || schema_version || ' ' || total_changes()
    FROM pragma_data_version, pragma_schema_version"""


class SecondConnection:
    """It is made in the thread that owns the first. Every other thread uses its `driver`."""

    def __init__(self, driver: object) -> None:
        self.driver, self._owner = driver, threading.current_thread()
        self.close = weakref.finalize(self, postgres.quietly, getattr(driver, "close"))  # noqa: B009

    @property
    def is_needed(self) -> bool:
        return threading.current_thread() is not self._owner

    def following(self, first: object) -> "SecondConnection":
        """Itself, or one that sees what the first connection has changed since."""
        return self


class SecondSqlite(SecondConnection):
    """It opens the same files. A database in memory is copied, and again when it has changed."""

    driver: sqlite3.Connection

    def __init__(self, first: sqlite3.Connection) -> None:
        super().__init__(_twin(first))
        self._first_changes, self._own_changes = _changes(first), _changes(self.driver)

    def following(self, first: object) -> "SecondSqlite":
        """A copy is never loaded into a connection that has run queries, as SQLite may crash on that."""
        assert isinstance(first, sqlite3.Connection)
        if _changes(first) == self._first_changes:
            return self
        self.close()
        return SecondSqlite(first)

    def changes(self) -> str:
        """Each connection counts for itself. This is the first one's count for as long as that holds."""
        own = _changes(self.driver)
        return self._first_changes if own == self._own_changes else f"{self._first_changes} {own}"


def beside(first: object) -> SecondConnection | None:
    """None for ADBC."""
    if isinstance(first, sqlite3.Connection):
        return SecondSqlite(first)
    if postgres.is_duckdb(first):
        cursor = first.cursor()
        for name in _DUCKDB_SETTINGS:
            [(value,)] = first.execute("SELECT current_setting(?)", [name]).fetchall()
            cursor.execute(f"SET SESSION {name} = ?", [value])
        return SecondConnection(cursor)
    if postgres.is_psycopg(first):
        import psycopg

        second = psycopg.connect(first.info.dsn, password=first.info.password or None, autocommit=True)
        with first.cursor(row_factory=psycopg.rows.tuple_row) as asking:
            for name in _POSTGRES_SETTINGS:
                [(value,)] = asking.execute(f"SHOW {name}").fetchall()
                second.execute("SELECT set_config(%s, %s, false)", (name, value))
        return SecondConnection(second)
    return None


def _twin(first: sqlite3.Connection) -> sqlite3.Connection:
    files = {name: file for _, name, file in _rows(first, "PRAGMA database_list") if name != "temp"}
    places = {name: f"{Path(file).as_uri()}?mode=ro" if file else ":memory:" for name, file in files.items()}
    twin = sqlite3.connect(places.pop("main"), uri=True, check_same_thread=False)
    for name, place in places.items():
        twin.execute("ATTACH ? AS ?", (place, name))
    for name in (name for name, file in files.items() if not file):
        if _rows(
            first, "SELECT 1 FROM pragma_table_list WHERE schema = ? AND name NOT GLOB 'sqlite_*'", name
        ):
            twin.deserialize(first.serialize(name=name), name=name)
    return twin


def _changes(connection: sqlite3.Connection) -> str:
    return _rows(connection, SQLITE_CHANGES)[0][0]


def _rows(connection: sqlite3.Connection, text: str, *values: str) -> list[tuple[str, ...]]:
    cursor = connection.cursor()
    cursor.row_factory = None
    return cursor.execute(text, values).fetchall()
