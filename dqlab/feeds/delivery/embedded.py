"""The broker that needs no set-up: one SQLite file, which any thread or process may use."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dqlab.common import errors
from dqlab.common.sqlite import SqliteFormat
from dqlab.feeds.delivery.interface import Broker, BrokerDown, Message

VERSION, PATIENCE = 1, 30.0
_SCHEMA = (
    # `total` is the bytes of the topic up to here, so that retention need not add them up.
    "CREATE TABLE messages (topic TEXT, sequence INTEGER, total INTEGER, payload BLOB)",
    "CREATE UNIQUE INDEX in_order ON messages (topic, sequence)",
    "CREATE INDEX by_total ON messages (topic, total, sequence)",
    "CREATE TABLE cursors (topic TEXT, name TEXT, sequence INTEGER, PRIMARY KEY (topic, name))",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT)",
)
_FORMAT = SqliteFormat(
    "file of published feeds", int.from_bytes(b"dqpb"), VERSION, _SCHEMA, "Restore a copy, or delete it."
)


class Embedded(Broker):
    """It also keeps notes, which a publisher changes in the same transaction as its messages."""

    def __init__(self, path: Path) -> None:
        self.path, self.label = path.absolute(), str(path)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as cause:
            raise errors.file_problem("make the folder of", path, cause) from cause
        with self._opened():
            pass

    @contextlib.contextmanager
    def _opened(self, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with _FORMAT.open(self.path, PATIENCE, writes=writes) as db:
                yield db
        except errors.FileLocked as cause:
            raise BrokerDown(str(cause)) from cause

    def claim(self, publisher: str) -> str:
        if (known := self.publisher()) is not None:
            return known
        with self._opened(writes=True) as db:
            db.execute("INSERT OR IGNORE INTO notes VALUES ('publisher', ?)", [json.dumps(publisher)])
        return str(self.publisher())

    def publisher(self) -> str | None:
        return self.note("publisher")

    def publish(self, topic: str, messages: Sequence[tuple[int, bytes]], *, after: int = 0) -> int:
        with self._opened(writes=True) as db:
            return _append(db, topic, messages, after)

    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[Message]:
        query = "SELECT sequence, payload FROM messages WHERE topic = ? AND sequence > ? ORDER BY 1 LIMIT ?"
        with self._opened() as db:
            return [Message(*row) for row in db.execute(query, [topic, after, limit])]

    def first(self, topic: str) -> int:
        with self._opened() as db:
            return _one(db, "SELECT min(sequence) FROM messages WHERE topic = ?", topic) or 0

    def last(self, topic: str) -> int:
        with self._opened() as db:
            return _newest(db, topic)[0]

    def trim(self, topic: str, *, before: int) -> None:
        with self._opened(writes=True) as db:
            _trim(db, topic, before)

    def cursor(self, topic: str, name: str) -> int | None:
        with self._opened() as db:
            return _one(db, "SELECT sequence FROM cursors WHERE topic = ? AND name = ?", topic, name)

    def commit(self, topic: str, name: str, sequence: int) -> None:
        with self._opened(writes=True) as db:
            db.execute(
                "INSERT INTO cursors VALUES (?, ?, ?) ON CONFLICT (topic, name) "
                "DO UPDATE SET sequence = max(sequence, excluded.sequence)",
                [topic, name, sequence],
            )

    def close(self) -> None:
        """Nothing stays open between calls."""

    def note(self, name: str) -> Any:
        with self._opened() as db:
            text = _one(db, "SELECT json FROM notes WHERE name = ?", name)
        try:
            return None if text is None else json.loads(text)
        except ValueError as cause:
            raise errors.BadValue(f"{self.label} is damaged: its note {name!r} makes no sense.") from cause

    def record(
        self,
        notes: Mapping[str, object],
        messages: Mapping[str, Sequence[Message]] | None = None,
        keep_bytes: int = 0,
    ) -> None:
        """All or nothing. A topic that grows is then cut to about `keep_bytes`."""
        with self._opened(writes=True) as db:
            written = [(name, json.dumps(note, separators=(",", ":"))) for name, note in notes.items()]
            db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", written)
            for topic, new in (messages or {}).items():
                _append(db, topic, new, 0)
                query = "SELECT sequence FROM messages WHERE topic = ? AND total > ? ORDER BY total LIMIT 1"
                _trim(db, topic, _one(db, query, topic, _newest(db, topic)[1] - keep_bytes) or 0)


def _one(db: sqlite3.Connection, query: str, *parameters: object) -> Any:
    return (db.execute(query, parameters).fetchone() or [None])[0]


def _newest(db: sqlite3.Connection, topic: str) -> tuple[int, int]:
    query = "SELECT sequence, total FROM messages WHERE topic = ? ORDER BY sequence DESC LIMIT 1"
    return db.execute(query, [topic]).fetchone() or (0, 0)


def _append(db: sqlite3.Connection, topic: str, messages: Sequence[tuple[int, bytes]], after: int) -> int:
    last, total = _newest(db, topic)
    for sequence, payload in messages if last >= after else ():
        if sequence > last:
            last, total = sequence, total + len(payload)
            db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", [topic, sequence, total, payload])
    return last


def _trim(db: sqlite3.Connection, topic: str, before: int) -> None:
    before = min(before, _newest(db, topic)[0])
    db.execute("DELETE FROM messages WHERE topic = ? AND sequence < ?", [topic, before])
