"""The result of a query, through the user's connection. Nothing is committed or closed."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dqlab import errors
from dqlab.tables.files import limits, python_values
from dqlab.tables.files.plan import Raw, Request
from dqlab.tables.files.stored import brief

_ROWS, _CELLS = 20_000, 1_000_000


class Query:
    """The rows that were fetched for a look at the head are kept, so that the query runs once."""

    name, size, secrets, partition = "query", None, (), ()

    def __init__(self, text: Any, connection: Any) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"With a connection, the source is SQL text, not a {type(text).__name__}.")
        if not any(hasattr(connection, name) for name in ("cursor", "exec_driver_sql", "raw_connection")):
            raise errors.BadType(
                "The connection option takes an open DB-API, ADBC or SQLAlchemy connection, "
                f"not a {type(connection).__name__}."
            )
        self._text, self._connection = text, connection
        self._started: Iterator[Raw] | None = None

    def digest(self) -> None:
        return None

    def head(self) -> Raw:
        first = next(rest := self._run())
        self._started = itertools.chain([first], rest)
        return first

    def read(self, _request: Request) -> Iterator[Raw]:
        started, self._started = self._started, None
        yield from started or self._run()

    def _run(self) -> Iterator[Raw]:
        rows = 0
        try:
            with contextlib.ExitStack() as stack:
                batches = self._batches(stack)
                batch = next(batches)
                limits.check_columns(batch.num_columns)
                for following in batches:
                    yield Raw(batch)
                    rows, batch = rows + batch.num_rows, following
        except errors.Error:
            raise
        except Exception as cause:  # Each driver has exceptions of its own.
            place = f" after row {rows:,}" if rows else ""
            raise errors.BadValue(f"it failed{place} ({type(cause).__name__}: {brief(cause)}).") from cause
        yield Raw(batch, is_last=True)

    def _batches(self, stack: contextlib.ExitStack) -> Iterator[pa.RecordBatch]:
        connection = self._connection
        if hasattr(connection, "raw_connection"):  # a SQLAlchemy engine
            connection = stack.enter_context(connection.connect())
        if hasattr(connection, "exec_driver_sql"):
            streaming = {"stream_results": True, "no_parameters": True}
            cursor = connection.exec_driver_sql(self._text, execution_options=streaming)
            stack.callback(_close, cursor)
            names = list(cursor.keys()) if cursor.returns_rows else []
        elif hasattr(connection, "from_arrow"):  # DuckDB's cursors do not see temporary tables
            cursor = connection.sql(self._text)
            names = [] if cursor is None else cursor.columns
        else:
            stack.callback(_close, cursor := connection.cursor())
            cursor.execute(self._text)
            names = [str(column[0]) for column in cursor.description or ()]
        if not names:
            raise errors.BadValue("it gives no table. Use a SELECT.")
        if fetch := getattr(cursor, "to_arrow_reader", None) or getattr(cursor, "fetch_record_batch", None):
            reader = fetch()
            yield next(iter(reader), None) or pa.RecordBatch.from_pylist([], reader.schema)
            yield from reader
            return
        rows = cursor.fetchmany(size := min(_ROWS, _CELLS // len(names) + 1))
        while True:
            columns = zip(*(row.values() if isinstance(row, dict) else row for row in rows), strict=True)
            arrays = list(map(python_values.array_of, columns, names))
            yield pa.record_batch(arrays or [pa.nulls(0)] * len(names), names)
            if not (rows := cursor.fetchmany(size)):
                return


def _close(cursor: Any) -> None:
    # The user may have closed the connection before an unfinished read is let go.
    with contextlib.suppress(Exception):
        cursor.close()
