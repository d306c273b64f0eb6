"""Opening a database by its URL, or by the path of its file."""

import importlib.util
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

from dqlab.common import display, errors
from dqlab.common.secrets import scrub, split_url

# What a file of each kind has at its start.
_SIGNATURES = {"sqlite": (0, b"SQLite format 3"), "duckdb": (8, b"DUCK")}
# The drivers whose module and package differ in name.
_PACKAGES = {"MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "mysql": "mysql-connector-python"}


class Connection(Protocol):
    def close(self) -> None: ...


class OpenedDatabase(NamedTuple):
    """`file` is where its URL says that it is, which for a server is no file."""

    connection: Connection
    file: Path
    # Writes the name of a table or a column as SQL.
    quoted: Callable[[str], str]
    # Whether it is a DuckDB that nobody else uses, whose settings dqlab may change.
    is_private: bool = False

    @property
    def files(self) -> list[Path]:
        """The file, and those in which SQLite and DuckDB may keep its latest changes. None for a server."""
        suffixes = ("", "-wal", "-shm", "-journal", ".wal") if self.file.is_file() else ()
        return [Path(f"{self.file.resolve()}{suffix}") for suffix in suffixes]


def connect(url: str, folder: Path = Path()) -> OpenedDatabase:
    """A file or PostgreSQL is opened read-only. A relative path is taken from `folder`."""
    if "://" not in url:
        url = f"{_kind_of(folder / Path(url).expanduser())}:///{url}"
    kind, _, path = url.partition(":///")
    try:
        if kind in _SIGNATURES:
            file = (folder / Path(path).expanduser()).resolve()
            if kind == "duckdb":
                connection, is_private = _duckdb(file)
                return OpenedDatabase(connection, file, _double_quoted, is_private)
            opened = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, check_same_thread=False)
            # In double quotes, SQLite takes the name of no column for text.
            return OpenedDatabase(opened, file, lambda name: "`{}`".format(name.replace("`", "``")))
        sqlalchemy = importlib.import_module("sqlalchemy")
        # With no pool, closing the connection closes the driver's.
        server = sqlalchemy.create_engine(_with_driver(url), poolclass=sqlalchemy.NullPool).connect()
        if server.dialect.name == "postgresql":
            server.execution_options(postgresql_readonly=True)
        file = Path((server.engine.url.database or "").removeprefix("file:"))
        return OpenedDatabase(server, file, server.dialect.identifier_preparer.quote)
    except ImportError as cause:
        raise _missing_driver(url, str(cause.name)) from None
    except Exception as cause:  # Each driver has exceptions of its own.
        said = scrub(errors.reason(cause), split_url(url)[1]).partition("\n")[0]
        raise errors.BadValue(display.printable(said)) from None


def _with_driver(url: str) -> str:
    """PostgreSQL's tools take both spellings. SQLAlchemy's default driver depends on its version."""
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgres", "postgresql"):
        return url
    is_older = importlib.util.find_spec("psycopg2") and not importlib.util.find_spec("psycopg")
    return f"postgresql+{'psycopg2' if is_older else 'psycopg'}://{rest}"


def _missing_driver(url: str, module: str) -> errors.MissingExtra:
    is_extra = _with_driver(url).startswith("postgresql+psycopg:")
    package = "'dqlab[postgres]'" if is_extra else _PACKAGES.get(module, module)
    return errors.MissingExtra(f"This database needs another package: pip install {package}")


def _kind_of(file: Path) -> str:
    """Another process reads it: closing a file here would drop the locks of the user's own connection."""
    try:
        file.stat()
    except OSError as cause:
        # What is no path may be a login or a list of settings, with a password.
        shown = "the database" if {"=", "@"} & set(str(file)) else file
        problem = errors.file_problem("open", shown, cause)
        raise type(problem)(f"{problem} Give a URL, or the path of a DuckDB or SQLite file.") from None
    code = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read(16))"
    start = subprocess.run([sys.executable, "-IS", "-c", code, file], capture_output=True, check=False).stdout
    for kind, (at, signature) in _SIGNATURES.items():
        if start[at:].startswith(signature):
            return kind
    raise errors.BadValue("it is not a DuckDB or SQLite file that can be read.")


def _duckdb(file: Path) -> tuple[Connection, bool]:
    """The connection, and whether its settings are dqlab's alone."""
    import duckdb

    spill = Path(tempfile.gettempdir(), f"dqlab-{uuid.uuid4().hex}")  # DuckDB makes and removes it.
    own = duckdb.connect(config={"threads": pa.cpu_count(), "temp_directory": str(spill)})
    try:
        own.execute("ATTACH '{}' (READ_ONLY)".format(str(file).replace("'", "''")))
    except duckdb.Error as cause:
        own.close()
        if isinstance(cause, duckdb.IOException) or not file.is_file():
            raise
        # This process is writing to the file, and only that instance of DuckDB may read it.
        return duckdb.connect(file), False
    [(name,)] = own.execute("SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL").fetchall()
    return own.execute(f"USE {_double_quoted(name)}"), True


def _double_quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
