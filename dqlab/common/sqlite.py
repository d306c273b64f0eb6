"""dqlab's own SQLite files. Each use has a connection of its own, so any thread or process may write."""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dqlab.common import errors


def is_locked(cause: sqlite3.Error) -> bool:
    return getattr(cause, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


@dataclass(frozen=True)
class SqliteFormat:
    """One kind of file, which SQLite's `application_id` and `user_version` tell from others.

    `noun` is what messages call it, and `repair` tells the owner of a damaged one what to do.
    """

    noun: str
    application: int
    version: int
    schema: tuple[str, ...]
    repair: str

    @contextlib.contextmanager
    def open(self, path: Path, patience: float, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction, which waits `patience` seconds for a lock. A new file gets its tables first.

        The caller may raise `sqlite3.DatabaseError` for damage that SQLite cannot see.
        """
        try:
            with contextlib.closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as db:
                db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                if self._is_blank(db, path):
                    self._create(db, path)
                yield db
                db.execute("COMMIT")
        except sqlite3.OperationalError as cause:
            if is_locked(cause):
                raise errors.FileLocked(f"{path} is kept locked by another process.") from cause
            raise errors.FileProblem(f"Cannot use {path}: {cause}.") from cause
        except sqlite3.DatabaseError as cause:
            raise errors.BadValue(f"{path} is damaged: {cause}. {self.repair}") from cause

    def _is_blank(self, db: sqlite3.Connection, path: Path) -> bool:
        [application] = db.execute("PRAGMA application_id").fetchone()
        [version] = db.execute("PRAGMA user_version").fetchone()
        if application != self.application or not version:
            if db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise errors.BadValue(f"{path} is a database, but not dqlab's {self.noun}. Use another path.")
            return True
        if version > self.version:
            raise errors.BadValue(
                f"{path} is in format version {version}, and this dqlab reads {self.version}. Upgrade dqlab."
            )
        return False

    def _create(self, db: sqlite3.Connection, path: Path) -> None:
        # Two readers that both turned into writers would lock each other out.
        db.execute("COMMIT")
        db.execute("BEGIN IMMEDIATE")
        if self._is_blank(db, path):
            for statement in self.schema:
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {self.application}")
            db.execute(f"PRAGMA user_version = {self.version}")
