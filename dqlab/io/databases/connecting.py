"""Opening a database by its URL, or by the path of its file."""

import importlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

from dqlab.common import display, errors
from dqlab.common.secrets import scrub, split_url

# What a file of each kind has at its start.
_SIGNATURES = {"sqlite": (0, b"SQLite format 3"), "duckdb": (8, b"DUCK")}


class Connection(Protocol):
    def close(self) -> None: ...


class Database(NamedTuple):
    """`file` is where its URL says that it is, which for a server is no file."""

    connection: Connection
    file: Path
    # Writes the name of a table or a column as SQL.
    quoted: Callable[[str], str]

    @property
    def files(self) -> list[Path]:
        """The file, and those in which SQLite and DuckDB may keep its latest changes. None for a server."""
        suffixes = ("", "-wal", "-shm", "-journal", ".wal") if self.file.is_file() else ()
        return [Path(f"{self.file.resolve()}{suffix}") for suffix in suffixes]


def connect(url: str, folder: Path = Path()) -> Database:
    """A file is opened read-only, with a relative path taken from `folder`. Servers need SQLAlchemy."""
    if "://" not in url:
        url = f"{_kind_of(folder / Path(url).expanduser())}:///{url}"
    kind, _, path = url.partition(":///")
    try:
        if kind in _SIGNATURES:
            file = (folder / Path(path).expanduser()).resolve()
            if kind == "duckdb":
                return Database(_duckdb(file), file, lambda name: '"{}"'.format(name.replace('"', '""')))
            opened = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, check_same_thread=False)
            # In double quotes, SQLite takes the name of no column for text.
            return Database(opened, file, lambda name: "`{}`".format(name.replace("`", "``")))
        sqlalchemy = importlib.import_module("sqlalchemy")
        if url.startswith("postgres://"):  # PostgreSQL's own tools take both spellings.
            url = url.replace("postgres", "postgresql", 1)
        # With no pool, closing the connection closes the driver's.
        connection = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect()
        file = Path((connection.engine.url.database or "").removeprefix("file:"))
        return Database(connection, file, connection.dialect.identifier_preparer.quote)
    except ImportError as cause:
        raise errors.MissingExtra(f"this database needs another package: pip install {cause.name}.") from None
    except Exception as cause:  # Each driver has exceptions of its own.
        said = scrub(errors.reason(cause), split_url(url)[1]).partition("\n")[0]
        raise errors.BadValue(display.printable(said)) from None


def _kind_of(file: Path) -> str:
    try:
        with file.open("rb") as content:
            start = content.read(16)
    except OSError as cause:
        # What is no path may be a list of settings, with a password.
        shown = "the database" if "=" in str(file) else file
        problem = errors.file_problem("open", shown, cause)
        raise type(problem)(f"{problem} Give a URL, or the path of a DuckDB or SQLite file.") from None
    for kind, (at, signature) in _SIGNATURES.items():
        if start[at:].startswith(signature):
            return kind
    raise errors.BadValue("it is neither a DuckDB nor a SQLite file.")


def _duckdb(file: Path) -> Connection:
    import duckdb

    try:
        return duckdb.connect(file, read_only=True, config={"threads": pa.cpu_count()})
    except duckdb.ConnectionException:
        # This process has the file open already, and DuckDB then allows only the same settings.
        return duckdb.connect(file)
