"""Running SQLGlot's queries on one connection: read-only, one thread at a time, with clear errors."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
from sqlglot import ErrorLevel, exp

from dqlab.common import errors
from dqlab.common.secrets import scrub, split_url
from dqlab.engines.sql import second
from dqlab.io.databases import cancelling, connecting, postgres, reader, snapshots
from dqlab.io.databases.duckdb_memory import MemoryLimit
from dqlab.io.sources.stored import brief

if TYPE_CHECKING:
    from dqlab.engines.sql.table import DatabaseTable

T = TypeVar("T")


class DatabaseSession:
    """`dialect` is "duckdb", "postgres" or "sqlite". `name` has no login in it."""

    def __init__(self, database: object, folder: Path = Path()) -> None:
        self.name, self._secrets = "the database", tuple[str, ...]()
        self.files: list[Path] = []
        self._limit: MemoryLimit | None = None
        self._close: Callable[[], object] = lambda: None
        self._connection, self._is_closed = database, False
        self._is_own = isinstance(database, str | os.PathLike)
        if isinstance(database, str | os.PathLike):
            self._open(os.fspath(database), folder)
        self._driver: object = None
        self._is_fragile = False
        self._lock, self._transaction = threading.RLock(), contextlib.ExitStack()
        self._second: second.SecondConnection | None = None
        with self._reporting(), snapshots.driver_of(self._connection) as driver:
            self.dialect, self.is_adbc = snapshots.dialect_of(driver), postgres.is_adbc(driver)

    def _open(self, address: str, folder: Path) -> None:
        self.name, self._secrets = split_url(address)
        try:
            opened = connecting.connect(address, folder)
        except errors.BadValue as cause:
            raise errors.DatabaseProblem(f"Cannot connect to {scrub(self.name)}: {cause}") from None
        self._connection, self.files = opened.connection, opened.files
        if opened.is_private and postgres.is_duckdb(opened.connection):
            self._limit = MemoryLimit(opened.connection)
        self._close = weakref.finalize(self, postgres.quietly, opened.connection.close)

    def close(self) -> None:
        """Close the connection, if dqlab opened it. One that you passed stays open."""
        self._is_closed = True
        if self._second is not None:
            self._second.close()
        self._close()

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """The queries within it share one read-only transaction. Other threads wait."""
        with self._lock, contextlib.ExitStack() as stack:
            if self._is_closed:
                raise errors.DatabaseProblem(f"The connection to {self.name} is closed. Connect again.")
            if self._driver is None:
                with self._reporting():
                    driver = self._driver_here(stack)
                    stack.enter_context(self._transaction)
                    self._begin(driver)
                self._driver = driver
                stack.callback(setattr, self, "_driver", None)
            yield

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """After a failure within it, the snapshot goes on. With no savepoint to return to, another begins."""
        with self.snapshot(), self._reporting():
            if postgres.is_psycopg(self._driver) or self.dialect == snapshots.SQLITE:
                with snapshots.read_only(self._driver, self.dialect):
                    yield
                return
            try:
                yield
            except errors.DatabaseProblem:
                self._transaction.close()
                self._begin(self._driver)
                raise

    def _begin(self, driver: object) -> None:
        self._is_fragile = self._transaction.enter_context(snapshots.read_only(driver, self.dialect))

    def _driver_here(self, stack: contextlib.ExitStack) -> object:
        if self._second is not None and self._second.is_needed and not snapshots.is_lost(self._second.driver):
            return self._second.driver
        driver = stack.enter_context(snapshots.driver_of(self._connection))
        if snapshots.is_lost(driver):
            raise errors.DatabaseProblem(f"The connection to {self.name} is lost or closed. Connect again.")
        if self._second is not None:
            self._second = self._second.following(driver)
        return driver

    def serve_other_threads(self, table: "DatabaseTable") -> None:
        """From now on they use a second connection, if that finds as many rows in the table.

        It may not, as for a temporary table. They then go on sharing the user's own.
        """
        if self._is_own or postgres.is_instance(self._connection, "sqlalchemy.Engine"):
            return
        with self._lock, contextlib.suppress(errors.DatabaseProblem), self._reporting():
            with self.snapshot():
                expected, found = table.count(), self._second or second.beside(self._driver)
            self._second = None
            if found is not None:
                with snapshots.read_only(found.driver, self.dialect):
                    answer = reader.whole(found.driver, self.sql(table.select(exp.Count(this=exp.Star()))))
                self._second = found if answer[0][0].as_py() == expected else None

    def sqlite_changes(self) -> object:
        """Something that changes with the rows of a SQLite database."""
        with self.snapshot(), self._reporting():
            if isinstance(self._second, second.SecondSqlite) and self._driver is self._second.driver:
                return self._second.changes()
            return self.records(exp.Var(this=second.SQLITE_CHANGES))[0][0]

    def sql(self, query: exp.Expression) -> str:
        """The text that is sent for a query."""
        return query.sql(self.dialect, unsupported_level=ErrorLevel.RAISE)

    def fetch(self, query: exp.Expression) -> pa.Table:
        """A result that is known to be small. It needs no cursor, so PostgreSQL may work in parallel."""
        with self.snapshot(), self._reporting():
            try:
                found = self._run(partial(reader.whole, self._driver, self._checked(query)))
            except Exception:
                if not (self._limit and self._limit.raised()):
                    raise
                return self.fetch(query)
            with self.in_little_memory(0):  # DuckDB lets go of the columns that it has read.
                return found

    def records(self, query: exp.Expression) -> list[tuple[object, ...]]:
        """`fetch`, as Python's values."""
        return list(zip(*(column.to_pylist() for column in self.fetch(query).columns), strict=True))

    def batches(self, query: exp.Expression) -> Generator[pa.RecordBatch, None, None]:
        """At least one. Read them through, or close the generator, before the next query."""
        with self.snapshot(), self._reporting():
            given = 0
            try:
                with contextlib.closing(reader.typed_batches(self._driver, self._checked(query))) as found:
                    while (batch := self._run(lambda: next(found, None))) is not None:
                        given += len(batch)
                        yield batch
            except Exception:
                if not (self._limit and self._limit.raised()):
                    raise
                # A plain scan gives its rows in the same order again.
                yield from self.batches(exp.select("*").from_(exp.Subquery(this=query.copy())).offset(given))

    def _run(self, query: Callable[[], T]) -> T:
        return cancelling.run(self._driver, query, is_fragile=self._is_fragile)

    @contextlib.contextmanager
    def in_little_memory(self, columns: int) -> Iterator[None]:
        """For a plain scan of so many columns."""
        with self.snapshot(), self._limit.for_scan(columns) if self._limit else contextlib.nullcontext():
            yield

    def _checked(self, query: exp.Expression) -> str:
        text = self.sql(query)
        if self._is_fragile and self.dialect == snapshots.POSTGRES and postgres.is_adbc(self._driver):
            with cancelling.cancelling(self._driver.adbc_cancel):
                snapshots.rehearse(self._driver, lambda words: self.sql(exp.Literal.string(words)), text)
        return text

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except errors.Error:
            raise
        except Exception as cause:  # Each driver has exceptions of its own.
            if isinstance(cause.__cause__ or cause.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            said = brief(Exception(scrub(str(cause), self._secrets)))
            raise errors.DatabaseProblem(f"Cannot read from {self.name}: {said}.") from None
