"""Opening a database by its URL."""

import importlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from dqlab.common import display, errors
from dqlab.common.secrets import scrub, split_url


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
    """SQLite is opened for reading only, with a relative path taken from `folder`. Others need SQLAlchemy."""
    try:
        if url.startswith("sqlite:///"):
            file = (folder / Path(url.removeprefix("sqlite:///")).expanduser()).resolve()
            opened = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, check_same_thread=False)
            # In double quotes, SQLite takes the name of no column for text.
            return Database(opened, file, lambda name: "`{}`".format(name.replace("`", "``")))
        sqlalchemy = importlib.import_module("sqlalchemy")
        # With no pool, closing the connection closes the driver's.
        connection = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect()
        file = Path((connection.engine.url.database or "").removeprefix("file:"))
        return Database(connection, file, connection.dialect.identifier_preparer.quote)
    except ImportError as cause:
        raise errors.MissingExtra(f"this database needs another package: pip install {cause.name}.") from None
    except Exception as cause:  # Each driver has exceptions of its own.
        said = scrub(errors.reason(cause), split_url(url)[1]).partition("\n")[0]
        raise errors.BadValue(display.printable(said)) from None
