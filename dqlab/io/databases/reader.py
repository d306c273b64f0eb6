"""The result of a query as Arrow batches, through each kind of connection."""

import contextlib
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dqlab.common import errors
from dqlab.io import limits
from dqlab.io.databases import driver_types, postgres
from dqlab.io.databases.postgres import is_instance
from dqlab.io.sources.stored import brief
from dqlab.io.types import cells
from dqlab.io.types.plan import Raw, ReadRequest

if TYPE_CHECKING:
    import duckdb
    import sqlalchemy
    from adbc_driver_manager import dbapi

_ROWS, _CELLS = 20_000, 1_000_000
# In Arrow, DuckDB drops the zone of the first, wraps the second round, and gives the others as bytes.
_SPELLED_BY_DUCKDB = ("TIME WITH TIME ZONE", "UHUGEINT", "BIT", "BIGNUM", "VARINT")
_MOST_IN_MEMORY = 32 << 20


class QuerySource:
    """It runs at each `read`, until its rows are kept by `fetch`."""

    name, size, secrets, partition = "query", None, (), ()

    def __init__(self, text: object, connection: object) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"With a connection, the source is SQL text, not a {type(text).__name__}.")
        is_sqlalchemy = is_instance(connection, "sqlalchemy.Engine", "sqlalchemy.Connection")
        # DB-API has no base class.
        if not (is_sqlalchemy or hasattr(connection, "cursor")):
            raise errors.BadType(
                "The connection option takes an open DB-API, ADBC or SQLAlchemy connection, "
                f"not a {type(connection).__name__}."
            )
        self._text, self._connection = text, connection
        self._kept: _Spool | None = None

    def digest(self) -> None:
        return None

    def unpacked_size(self, enough: int) -> int:
        """Nothing is stored."""
        return 0

    def fetch(self) -> bool:
        """Keeps the rows, and says whether all batches have the same types.

        A second run may be slow, or give other rows in another order, and a cursor that waits holds locks.
        """
        kept, schemas = _Spool(), set()
        with contextlib.closing(self._run()) as batches:
            for batch in batches:
                kept.append(batch)
                schemas.add(tuple(batch.schema.types))
        self._kept = kept
        return len(schemas) == 1

    def read(self, _request: ReadRequest) -> Iterator[Raw]:
        with contextlib.closing(self._run() if self._kept is None else self._kept.batches()) as found:
            batch = next(found)
            for following in found:
                yield Raw(batch)
                batch = following
        yield Raw(batch, is_last=True)

    def _run(self) -> Generator[pa.RecordBatch, None, None]:
        rows = 0
        try:
            with contextlib.closing(batches(self._connection, self._text)) as found:
                for batch in found:
                    yield batch
                    rows += batch.num_rows
        except errors.Error:
            raise
        except Exception as cause:  # Each driver has exceptions of its own.
            place = f" after row {rows:,}" if rows else ""
            raise errors.BadValue(f"it failed{place} ({type(cause).__name__}: {brief(cause)}).") from cause


class _Spool:
    """Batches, each with a schema of its own. Those past the first few go to a private temporary file."""

    def __init__(self) -> None:
        self._first: list[pa.RecordBatch] = []
        self._size = 0
        # It reaches the disk at its first write.
        self._file = tempfile.SpooledTemporaryFile(1)  # noqa: SIM115 (closed by the finalizer)
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []
        self._lock = threading.Lock()

    def append(self, batch: pa.RecordBatch) -> None:
        self._size += batch.nbytes
        if self._size <= _MOST_IN_MEMORY:
            self._first.append(batch)
            return
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        try:
            self._places.append((self._file.tell(), self._file.write(sink.getvalue())))
        except OSError as cause:
            raise errors.FileProblem(
                f"Cannot keep the rows of the query in {tempfile.gettempdir()}: {cause.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from cause

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        yield from self._first
        for start, size in self._places:
            with self._lock:
                self._file.seek(start)
                content = self._file.read(size)
            yield pa.ipc.open_stream(content).read_next_batch()


def batches(connection: Any, text: str) -> Generator[pa.RecordBatch, None, None]:
    """At least one. When they end, or the generator is closed, the connection is as it was."""
    if is_instance(connection, "sqlalchemy.Engine"):
        with connection.connect() as own:
            yield from _of_sqlalchemy(own, text)
    elif is_instance(connection, "sqlalchemy.Connection"):
        yield from _of_sqlalchemy(connection, text)
    elif postgres.is_duckdb(connection):
        yield from _of_duckdb(connection, text)
    elif postgres.is_adbc(connection):
        yield from _of_adbc(connection, text)
    elif postgres.is_psycopg(connection):
        with postgres.psycopg_rows(connection, text) as (columns, fetch):
            yield from _of_rows([one.name for one in columns], fetch, list(map(postgres.declared, columns)))
    else:
        with contextlib.closing(connection.cursor()) as cursor:
            yield from _of_rows(_executed(cursor, text), cursor.fetchmany)


def typed_batches(driver: object, text: str) -> Generator[pa.RecordBatch, None, None]:
    """As `batches`. Where SQLite mixes numbers, text and bytes, each value keeps its type in a union."""
    if not isinstance(driver, sqlite3.Connection):
        yield from batches(driver, text)
        return
    with contextlib.closing(driver.cursor()) as cursor:
        cursor.row_factory = None
        _check_names(names := _executed(cursor, text))
        rows = cursor.fetchmany(size := _batch_rows(names))
        while True:
            columns = zip(*rows, strict=True) if rows else [()] * len(names)
            yield pa.record_batch(list(map(driver_types.loosely_typed, columns)), names)
            if not (rows := cursor.fetchmany(size)):
                return


def whole(driver: object, text: str) -> pa.Table:
    """A small result, within a transaction that the caller ends."""
    if postgres.is_psycopg(driver):
        with postgres.psycopg_rows(driver, text, is_small=True) as (columns, fetch):
            found = list(
                _of_rows([one.name for one in columns], fetch, list(map(postgres.declared, columns)))
            )
    else:
        found = list(typed_batches(driver, text))
    return joined(found)


def joined(found: Sequence[pa.RecordBatch]) -> pa.Table:
    """Batches of Python's values can differ in their types, as JSON does from row to row."""
    arrays = []
    for at, name in enumerate(names := found[0].schema.names):
        parts = [batch.column(at) for batch in found]
        if len(types := {part.type for part in parts}) > 1:
            values = [value for part in parts for value in part.to_pylist()]
            is_loose = types <= driver_types.LOOSE_TYPES
            parts = [driver_types.loosely_typed(values) if is_loose else cells.array_of(values, name)]
        arrays.append(pa.chunked_array(parts))
    return pa.table(arrays, names)


def _of_sqlalchemy(connection: "sqlalchemy.Connection", text: str) -> Iterator[pa.RecordBatch]:
    driver = connection.connection.driver_connection
    with contextlib.ExitStack() as stack:
        if not connection.in_transaction():
            stack.callback(_end_transaction, connection.begin(), driver)
        if postgres.is_psycopg(driver):
            yield from batches(driver, text)
            return
        # A cursor on the server needs a transaction.
        options = {"stream_results": getattr(driver, "autocommit", None) is not True, "no_parameters": True}
        result = stack.enter_context(connection.exec_driver_sql(text, execution_options=options))
        yield from _of_rows(list(result.keys()) if result.returns_rows else [], result.fetchmany)


def _end_transaction(transaction: "sqlalchemy.Transaction", driver: object) -> None:
    """SQLAlchemy would leave it open. That is right only if the query wrote something."""
    if postgres.is_psycopg(driver):
        has_written = postgres.is_in_transaction(driver)
    else:
        has_written = isinstance(driver, sqlite3.Connection) and driver.in_transaction
    if not has_written:
        transaction.rollback()


def _of_duckdb(connection: "duckdb.DuckDBPyConnection", text: str) -> Iterator[pa.RecordBatch]:
    # DuckDB's cursors do not see temporary tables.
    relation = connection.sql(text)
    _check_names(names := [] if relation is None else relation.columns)
    casts = ["::VARCHAR" if str(kind) in _SPELLED_BY_DUCKDB else "" for kind in relation.types]
    if any(casts):
        relation = relation.project(", ".join(f"#{at}{cast}" for at, cast in enumerate(casts, 1)))
    # DuckDB has renamed it, and its version is the user's choice.
    fetch = getattr(relation, "to_arrow_reader", None) or relation.fetch_record_batch
    yield from _of_reader(fetch(_batch_rows(names) * 2), names)


def _of_adbc(connection: "dbapi.Connection", text: str) -> Iterator[pa.RecordBatch]:
    with postgres.adbc_transaction(connection), connection.cursor() as cursor:
        _check_names(names := _executed(cursor, text))
        has_money = any(map(driver_types.is_money, (reader := cursor.fetch_record_batch()).schema))
        yield from _of_reader(reader, names)
        if has_money:
            postgres.check_money(cursor)


def _executed(cursor: postgres.DbApiCursor, text: str) -> list[str]:
    """Runs the query, and gives the names of its columns."""
    cursor.execute(text)
    return [str(column[0]) for column in cursor.description or ()]


def _of_reader(reader: pa.RecordBatchReader, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    with reader:
        batch = next(iter(reader), None)
        if batch is None:
            batch = pa.record_batch([pa.nulls(0, kind) for kind in reader.schema.types], names)
        while batch is not None:
            yield pa.record_batch(list(map(driver_types.plain, batch.columns, reader.schema)), names)
            batch = next(iter(reader), None)


def _of_rows(
    names: Sequence[str], fetch: Callable[[int], postgres.Rows], declared: Sequence[pa.DataType | None] = ()
) -> Iterator[pa.RecordBatch]:
    _check_names(names)
    rows = fetch(size := _batch_rows(names))
    while True:
        columns = zip(*(row.values() if isinstance(row, dict) else row for row in rows), strict=True)
        batch = cells.batch_of(columns if rows else [()] * len(names), names)
        if declared:
            batch = pa.record_batch(list(map(driver_types.as_declared, batch.columns, declared)), names)
        yield batch
        if not (rows := fetch(size)):
            return


def _batch_rows(names: Sequence[str]) -> int:
    return min(_ROWS, _CELLS // len(names) + 1)


def _check_names(names: Sequence[str]) -> None:
    if not names:
        raise errors.BadValue("it gives no table. Use a SELECT.")
    limits.check_columns(len(names))
