"""Brokers, which hold numbered messages by topic and their readers' places: in SQLite, and on Redis."""

import abc
import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from dqlab.common import errors
from dqlab.common.addresses import Address
from dqlab.common.sqlite import SqliteFormat
from dqlab.feeds.delivery import addresses


class BrokerDown(errors.Error, ConnectionError):
    """The broker cannot be reached just now. The same call may work later."""


class BrokerMessage(NamedTuple):
    sequence: int
    payload: bytes


class Broker(abc.ABC):
    """Every call is atomic and may be repeated, so a caller that is in doubt simply calls again."""

    label: str

    @abc.abstractmethod
    def claim(self, publisher: str) -> str:
        """The one publisher whose numbering the topics follow: the first that claimed them."""

    @abc.abstractmethod
    def publisher(self) -> str | None:
        """Who claimed the topics, if anyone has."""

    @abc.abstractmethod
    def publish(self, topic: str, messages: Sequence[tuple[int, bytes]], *, after: int = 0) -> int:
        """Adds the messages whose sequence is above the topic's last, and returns its last.

        A topic that has not reached `after` takes none: it lost messages, which must come first.
        """

    @abc.abstractmethod
    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[BrokerMessage]:
        """Oldest first."""

    @abc.abstractmethod
    def last(self, topic: str) -> int:
        """The newest sequence, or 0."""

    @abc.abstractmethod
    def trim(self, topic: str, *, before: int) -> None:
        """Lets the earlier messages go. The newest always stays, since it holds the topic's place."""

    @abc.abstractmethod
    def cursor(self, topic: str, name: str) -> int | None:
        """The last sequence that this subscriber is done with."""

    @abc.abstractmethod
    def commit(self, topic: str, name: str, sequence: int) -> None:
        """Moves a cursor, and only ever forward."""

    @abc.abstractmethod
    def close(self) -> None: ...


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
    """One SQLite file, which needs no set-up and which any thread or process may use.

    It also keeps notes, which a publisher changes in the same transaction as its messages.
    """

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

    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[BrokerMessage]:
        query = "SELECT sequence, payload FROM messages WHERE topic = ? AND sequence > ? ORDER BY 1 LIMIT ?"
        with self._opened() as db:
            return [BrokerMessage(*row) for row in db.execute(query, [topic, after, limit])]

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
        messages: Mapping[str, Sequence[BrokerMessage]] | None = None,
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


_TIMEOUT = 5.0
# Scripts, because each must look and then write with nobody in between.
_LAST = """
local newest = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local last = newest and tonumber(string.match(newest[1], '%d+')) or 0
"""
_PUBLISH = """
if last < tonumber(ARGV[1]) then return last end
for i = 2, #ARGV, 2 do
    if tonumber(ARGV[i]) > last then
        redis.call('XADD', KEYS[1], ARGV[i] .. '-0', 'payload', ARGV[i + 1])
        last = tonumber(ARGV[i])
    end
end
return last
"""
_TRIM = "redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d', math.min(last, tonumber(ARGV[1]))))"
_COMMIT = """
if tonumber(ARGV[2]) > tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or -1) then
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
end
"""
_CLAIM = "redis.call('SET', KEYS[1], ARGV[1], 'NX') return redis.call('GET', KEYS[1])"


class Streams(Broker):
    """A Redis stream for each topic, whose entry ids are the sequences."""

    def __init__(self, address: Address) -> None:
        try:
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry
        except ImportError as cause:
            raise errors.MissingExtra(
                'A Redis broker needs the `redis` extra: in dqlab\'s folder, run pip install ".[redis]"'
            ) from cause
        self._address, self._errors = address, redis.exceptions
        try:
            parts = urlsplit(address.text)
            options = dict(parse_qsl(parts.query))
            self._prefix = options.pop("prefix", "dqlab")
            # Messages are binary, whatever the URL asks for the sake of its other users.
            options = {name: v for name, v in options.items() if name not in ("decode_responses", "encoding")}
            # An unescaped password would be taken for a host and a path.
            if not parts.hostname or parts.fragment or not f"0{parts.path.strip('/')}".isdigit():
                raise ValueError
            self.label = f"Redis at {parts.hostname}:{parts.port or 6379}"
            if "@" in parts.query and not parts.password and "password" not in options:
                raise ValueError
            self._client: Any = redis.Redis.from_url(
                parts._replace(query=urlencode(options)).geturl(),
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                # Once, for a connection that a restart left dead. Longer waits are the caller's.
                retry=Retry(NoBackoff(), 1),
            )
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # Refuses unknown options, without connecting.
        except (ValueError, TypeError, redis.RedisError):
            # The cause may quote the password.
            raise errors.BadValue(
                "broker is not a URL like redis://:${PASSWORD}@host:6379/0?prefix=name. "
                "A password that is written out must be percent-encoded."
            ) from None

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except self._errors.RedisError as cause:
            why = self._address.hide(str(cause))
            is_away = isinstance(cause, self._errors.ConnectionError | self._errors.TimeoutError)
            if is_away and not isinstance(cause, self._errors.AuthenticationError):
                raise BrokerDown(f"Cannot reach {self.label}: {why}.") from None
            raise errors.BadValue(f"{self.label} refused: {why}.") from None

    def _run(self, script: str, key: str, *arguments: object) -> Any:
        with self._reaching():
            return self._client.eval(script, 1, f"{self._prefix}:{key}", *arguments)

    def claim(self, publisher: str) -> str:
        return str(self._run(_CLAIM, "publisher", publisher).decode())

    def publisher(self) -> str | None:
        with self._reaching():
            found = self._client.get(f"{self._prefix}:publisher")
        return None if found is None else str(found.decode())

    def publish(self, topic: str, messages: Sequence[tuple[int, bytes]], *, after: int = 0) -> int:
        return int(self._run(_LAST + _PUBLISH, topic, after, *(part for pair in messages for part in pair)))

    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[BrokerMessage]:
        with self._reaching():
            entries = self._client.xrange(f"{self._prefix}:{topic}", min=f"{after + 1}-0", count=limit)
        return [
            BrokerMessage(int(place.split(b"-")[0]), fields.get(b"payload", b"")) for place, fields in entries
        ]

    def last(self, topic: str) -> int:
        return int(self._run(_LAST + "return last", topic))

    def trim(self, topic: str, *, before: int) -> None:
        self._run(_LAST + _TRIM, topic, before)

    def cursor(self, topic: str, name: str) -> int | None:
        with self._reaching():
            found = self._client.hget(f"{self._prefix}:{topic}:cursors", name)
        return None if found is None else int(found)

    def commit(self, topic: str, name: str, sequence: int) -> None:
        self._run(_COMMIT, f"{topic}:cursors", name, sequence)

    def close(self) -> None:
        self._client.close()


def server(url: str) -> Broker:
    """It is not reached until the first call that needs it."""
    filled = Address.fill(addresses.broker(url), "broker")
    addresses.broker(filled.text)
    return Streams(filled)


def connect(address: str | os.PathLike[str], *, create: bool = True) -> Broker:
    """A path is the embedded broker."""
    text = os.fspath(address) if isinstance(address, os.PathLike) else address
    if not isinstance(text, str) or not text.strip():
        raise errors.BadType("The address must be the path of a file, or a redis:// or rediss:// URL.")
    if not addresses.is_path(text):
        return server(text)
    path = Path(text).expanduser()
    if not create and not path.exists():
        raise errors.MissingFile(f"Cannot open {address}: nothing has been published there.")
    return Embedded(path)
