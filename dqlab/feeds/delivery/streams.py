"""The broker on Redis: a stream for each topic, whose entry ids are the sequences."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from dqlab.common import errors
from dqlab.feeds.delivery.addresses import Address
from dqlab.feeds.delivery.interface import Broker, BrokerDown, Message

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

    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[Message]:
        with self._reaching():
            entries = self._client.xrange(f"{self._prefix}:{topic}", min=f"{after + 1}-0", count=limit)
        return [Message(int(place.split(b"-")[0]), fields.get(b"payload", b"")) for place, fields in entries]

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
