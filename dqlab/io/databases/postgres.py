"""A query on PostgreSQL: a part of its rows at a time, and the connection's transaction as it was.

psycopg holds a whole result in memory, unless it comes from a cursor on the server. Such a cursor lives in a
transaction. Inside the user's own, a savepoint keeps a failed query from aborting it.
"""

import contextlib
import datetime as dt
import functools
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

import pyarrow as pa

from dqlab.common import errors
from dqlab.io.databases import driver_types
from dqlab.io.types import widening

if TYPE_CHECKING:
    import duckdb
    import psycopg
    from adbc_driver_manager import dbapi

Rows = Sequence[Sequence[object] | Mapping[str, object]]


class DbApiCursor(Protocol):
    """What is used of a cursor of PEP 249."""

    @property
    def description(self) -> Sequence[Sequence[object]] | None: ...
    def execute(self, text: str, /) -> object: ...
    def fetchall(self) -> Sequence[Sequence[object]]: ...


_IDLE, _NUMERIC = 0, 1700
# By the number that PostgreSQL gives each type. Python's values are of the widest of their kind.
_TYPES = {
    16: pa.bool_(),
    **dict.fromkeys((20, 21, 23), pa.int64()),
    **dict.fromkeys((25, 1042, 1043, 2950), pa.string()),
    **dict.fromkeys((700, 701), pa.float64()),
    1082: pa.date32(),
    1114: pa.timestamp("us"),
    1184: pa.timestamp("us", "UTC"),
    1186: pa.duration("us"),
}


def is_in_transaction(connection: "psycopg.Connection") -> bool:
    return bool(connection.info.transaction_status != _IDLE)


def is_instance(value: object, *classes: str) -> bool:
    """Of classes such as "duckdb.DuckDBPyConnection". A library that is not imported has made no object."""
    places = (name.rpartition(".") for name in classes)
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, _, name in places)


def is_duckdb(connection: object) -> TypeGuard["duckdb.DuckDBPyConnection"]:
    return is_instance(connection, "duckdb.DuckDBPyConnection")


def is_adbc(connection: object) -> TypeGuard["dbapi.Connection"]:
    return is_instance(connection, "adbc_driver_manager.dbapi.Connection")


def is_psycopg(connection: Any) -> TypeGuard["psycopg.Connection"]:
    """Redshift, which has no savepoints, calls itself version 8."""
    is_driver = is_instance(connection, "psycopg.Connection", "psycopg2.extensions.connection")
    return is_driver and connection.info.server_version >= 9_00_00


@contextlib.contextmanager
def psycopg_rows(
    connection: "psycopg.Connection", text: str, *, is_small: bool = False
) -> Iterator[tuple[Sequence["psycopg.Column"], Callable[[int], Rows]]]:
    """Gives the description of the columns, and a function that fetches so many rows.

    A result that `is_small` needs no cursor, and the caller then sees to the transaction.
    """
    is_idle, is_version_3 = not is_in_transaction(connection), is_instance(connection, "psycopg.Connection")
    with connection.cursor() as cursor, contextlib.ExitStack() as stack:
        if is_version_3:
            from psycopg.rows import tuple_row

            cursor.row_factory = tuple_row
        if is_small:
            cursor.execute(text)
            yield cursor.description or (), cursor.fetchmany
            return
        if is_idle and connection.autocommit:
            cursor.execute("BEGIN")
            stack.callback(quietly, cursor.execute, "COMMIT")
        elif is_idle:
            stack.callback(quietly, _end_transaction, connection)
        name = stack.enter_context(_savepoint(cursor.execute))
        try:
            cursor.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {text}")
        except connection.DatabaseError:
            # Such as SHOW, which a cursor cannot hold. A faulty query fails again, in its own words.
            cursor.execute(f"ROLLBACK TO {name}")
            cursor.execute(text)
            yield cursor.description or (), cursor.fetchmany
            return

        def fetch(rows: int) -> Rows:
            # psycopg would prepare a statement that recurs, and leave it on the connection.
            cursor.execute(f"FETCH FORWARD {rows} FROM {name} -- {uuid.uuid4().hex}")
            try:
                return cursor.fetchall()
            except connection.DataError:
                if not is_version_3:
                    raise
                return _with_infinities(cursor)

        fetch(0)
        yield cursor.description or (), fetch
        cursor.execute(f"CLOSE {name}")


def declared(column: "psycopg.Column") -> pa.DataType | None:
    """The type of a column in psycopg's description."""
    if column.type_code != _NUMERIC:
        return _TYPES.get(column.type_code)
    precision, scale = column.precision, column.scale or 0
    return widening.decimal(precision, scale) if precision and 0 <= scale <= precision else None


@contextlib.contextmanager
def adbc_transaction(connection: Any) -> Iterator[None]:
    """ADBC begins a transaction at the first query. After an error it refuses to go back to a savepoint."""
    option, is_ours = connection.adbc_connection.get_option, False
    with contextlib.suppress(connection.Error):  # Other databases have no such option.
        is_idle = option("adbc.postgresql.transaction_status") == "idle"
        is_ours = is_idle and option("adbc.connection.autocommit") != "true"
    try:
        yield
    finally:
        if is_ours:
            quietly(_end_transaction, connection)


def check_money(cursor: DbApiCursor) -> None:
    """The server's currency sets the number of decimals. It cannot be asked while rows are coming."""
    cursor.execute("SELECT scale(0::money::numeric)")
    if (scale := cursor.fetchall()[0][0]) != driver_types.MONEY_SCALE:
        raise errors.BadValue(
            f"its money has {scale} decimals, which ADBC does not tell. Cast it to numeric."
        )


def _end_transaction(connection: Any) -> None:
    """One in which the query wrote something is the user's to commit or roll back."""
    has_written = False
    with contextlib.suppress(connection.Error), connection.cursor() as cursor:
        cursor.execute("SELECT 1 WHERE txid_current_if_assigned() IS NOT NULL")
        has_written = bool(cursor.fetchall())
    if not has_written:
        connection.rollback()


@contextlib.contextmanager
def _savepoint(execute: Callable[[str], object]) -> Iterator[str]:
    execute(f"SAVEPOINT {(name := f'dqlab_{uuid.uuid4().hex}')}")
    try:
        yield name
    except BaseException:
        quietly(execute, f"ROLLBACK TO {name}")
        raise
    finally:
        quietly(execute, f"RELEASE {name}")


def quietly(call: Callable[..., object], *arguments: object) -> None:
    """On a broken connection, the error that broke it is the one to report."""
    with contextlib.suppress(Exception):
        call(*arguments)


def _with_infinities(cursor: "psycopg.Cursor") -> Rows:
    """psycopg 3 refuses the date 'infinity'. Loaders that take it are slow, so they come only when needed."""
    from psycopg.adapt import Transformer

    for kind in ("date", "timestamp", "timestamptz"):
        cursor.adapters.register_loader(kind, _finite_loader(kind))
    assert cursor.pgresult is not None
    loading = Transformer(cursor)
    loading.set_pgresult(cursor.pgresult)
    return loading.load_rows(0, cursor.pgresult.ntuples, tuple)


@functools.cache
def _finite_loader(kind: str) -> type:
    import psycopg

    own: Any = psycopg.adapters.get_loader(psycopg.adapters.types[kind].oid, psycopg.pq.Format.TEXT)
    ends: dict[bytes, dt.date] = {b"infinity": driver_types.LAST_DAY, b"-infinity": driver_types.FIRST_DAY}
    if kind != "date":
        zone = dt.UTC if kind == "timestamptz" else None
        ends = {word: dt.datetime.combine(day, dt.time(), zone) for word, day in ends.items()}

    class FiniteLoader(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: psycopg.abc.AdaptContext | None = None) -> None:
            super().__init__(oid, context)
            self._load = own(oid, context).load

        def load(self, data: psycopg.abc.Buffer) -> object:
            return ends.get(bytes(data)) or self._load(data)

    return FiniteLoader
