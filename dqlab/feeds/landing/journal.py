"""The state folder's SQLite file: a checkpoint, the entries after it, and an archive of earlier files."""

import contextlib
import itertools
import json
import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dqlab.common import errors, files
from dqlab.common.sqlite import SqliteFormat
from dqlab.feeds.delivery.payload import packed, unpacked
from dqlab.feeds.landing import entries
from dqlab.feeds.landing.entries import JournalEntry

VERSION, FILE = 1, "journal.sqlite"
_PATIENCE, _PIECE = 120, 1 << 26
_SCHEMA = (
    "CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE checkpoint (part TEXT, piece INTEGER, data BLOB, PRIMARY KEY (part, piece))",
    "CREATE TABLE entries (number INTEGER PRIMARY KEY AUTOINCREMENT, kind, note, data, checksum)",
    "CREATE TABLE archive (number INTEGER PRIMARY KEY, latest INTEGER, kind, note, checksum, data)",
    "CREATE TABLE seen (name BLOB PRIMARY KEY, size, modified, inode, gone INTEGER) WITHOUT ROWID",
    "CREATE INDEX twins ON seen (modified, size)",
    "CREATE INDEX departed ON seen (gone) WHERE gone IS NOT NULL",
    "CREATE TABLE waiting (name BLOB PRIMARY KEY, size, modified, inode, changed) WITHOUT ROWID",
)
_FORMAT = SqliteFormat(
    "journal",
    int.from_bytes(b"dqlj"),
    VERSION,
    _SCHEMA,
    "Restore a copy, or delete the state folder to start again from the files in the landing folder.",
)
_STORED = "kind, note, data, checksum"


def _stored(entry: JournalEntry) -> tuple[str, str, bytes, str]:
    note, data = json.dumps(entry.note), b"" if entry.table is None else packed(entry.table)
    return entry.kind, note, data, xxhash.xxh3_64_hexdigest(f"{entry.kind}{note}".encode() + data)


def _entry(kind: str, note: str, data: bytes, checksum: str) -> JournalEntry:
    if not isinstance(data, bytes) or xxhash.xxh3_64_hexdigest(f"{kind}{note}".encode() + data) != checksum:
        raise sqlite3.DatabaseError("an entry's checksum does not match")
    return JournalEntry(kind, json.loads(note), unpacked(data) if data else None)


class Transaction:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def mark(self, name: str, default: object = None) -> Any:
        found = self.db.execute("SELECT value FROM marks WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else default

    def set_mark(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", [name, json.dumps(value)])

    def append(self, new: Iterable[JournalEntry]) -> None:
        self.db.executemany(f"INSERT INTO entries ({_STORED}) VALUES (?, ?, ?, ?)", map(_stored, new))

    def after(self, number: int, most: int = -1) -> Iterator[tuple[int, JournalEntry]]:
        query = f"SELECT number, {_STORED} FROM entries WHERE number > ? ORDER BY number LIMIT ?"
        return ((row[0], _entry(*row[1:])) for row in self.db.execute(query, [number, most]).fetchall())

    def archived(self, number: int) -> tuple[int, JournalEntry] | None:
        query = f"SELECT number, {_STORED} FROM archive WHERE number > ? ORDER BY number LIMIT 1"
        row = self.db.execute(query, [number]).fetchone()
        return row and (row[0], _entry(*row[1:]))

    def checkpoint(self) -> dict[str, bytes]:
        rows = self.db.execute("SELECT part, data FROM checkpoint ORDER BY part, piece")
        parts = itertools.groupby(rows, lambda row: row[0])
        found = {part: b"".join(row[1] for row in pieces) for part, pieces in parts}
        if _checksums(found) != self.mark("checksums"):
            raise sqlite3.DatabaseError("the checkpoint's checksum does not match")
        return found

    def set_checkpoint(self, number: int, parts: dict[str, bytes]) -> None:
        self.db.execute("DELETE FROM checkpoint")
        for part, data in parts.items():
            for start in range(0, len(data), _PIECE):  # SQLite takes no value above 1 GB.
                piece = memoryview(data)[start : start + _PIECE]
                self.db.execute("INSERT INTO checkpoint VALUES (?, ?, ?)", [part, start, piece])
        self.set_mark("checkpoint", number)
        self.set_mark("checksums", _checksums(parts))

    def retire(self, number: int, span: int) -> None:
        """Drop the entries up to `number`. Files and feedback stay in the archive for `span` microseconds."""
        query = f"SELECT {_STORED} FROM entries WHERE number <= ? AND kind IN (?, ?) ORDER BY number"
        rows = self.db.execute(query, [number, entries.FILES, entries.FEEDBACK])
        [latest] = self.db.execute("SELECT coalesce(max(latest), 0) FROM archive").fetchone()
        for entry in merged(_entry(*row) for row in rows):
            latest = max(latest, pc.max(entry.table["arrival"]).as_py()) if entry.table else latest
            insert = f"INSERT INTO archive (latest, {_STORED}) VALUES (?, ?, ?, ?, ?)"
            self.db.execute(insert, [latest, *_stored(entry)])
        self.db.execute("DELETE FROM archive WHERE latest < ?", [latest - span])
        self.db.execute("DELETE FROM entries WHERE number <= ?", [number])
        self.set_mark("retired", max(number, self.mark("retired", 0)))


def _checksums(parts: dict[str, bytes]) -> dict[str, str]:
    return {part: xxhash.xxh3_64_hexdigest(data) for part, data in parts.items()}


def merged(given: Iterable[JournalEntry], rows: int = 100_000) -> Iterator[JournalEntry]:
    """The same, with each run of small tables of files as one."""
    tables: list[pa.Table] = []
    held = 0
    for entry in itertools.chain(given, [None]):
        is_files = entry is not None and entry.kind == entries.FILES
        if tables and (not is_files or held >= rows):
            yield JournalEntry(entries.FILES, table=pa.concat_tables(tables))
            tables, held = [], 0
        if entry is not None and entry.table is not None and is_files:
            tables.append(entry.table)
            held += len(entry.table)
        elif entry is not None:
            yield entry


class Journal:
    """It has names and samples of the files in `landing`, so a new folder is private if that one is."""

    def __init__(self, folder: Path, landing: Path) -> None:
        self.folder, self.path, self._landing = folder, folder / FILE, landing

    def exists(self) -> bool:
        try:
            return self.path.stat().st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as cause:
            raise errors.file_problem("open", self.path, cause) from cause

    def _make_folder(self) -> None:
        try:
            is_private = os.path.isdir(self._landing) and not self._landing.stat().st_mode & stat.S_IXOTH
            self.folder.mkdir(0o700 if is_private else 0o777, parents=True, exist_ok=True)
        except OSError as cause:
            raise errors.file_problem("make the state folder", self.folder, cause) from cause

    @contextlib.contextmanager
    def open(self, *, writes: bool = False) -> Iterator[Transaction]:
        """All or nothing."""
        self._make_folder()
        with _FORMAT.open(self.path, _PATIENCE, writes=writes) as db:
            yield Transaction(db)

    def alone(self) -> contextlib.AbstractContextManager[None]:
        """The right to scan, which one watcher has at a time."""
        self._make_folder()
        busy = (
            f"Another watcher is using {self.folder}. Stop it, or give this one a state folder of its own. "
            "Looking at the feeds and giving feedback need no poll."
        )
        return files.locked(self.folder / "watcher.lock", 0.2, busy)
