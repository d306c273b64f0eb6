"""What a broker is: numbered messages by topic, and the places of those who read them."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

from dqlab.common import errors


class BrokerDown(errors.Error, ConnectionError):
    """The broker cannot be reached just now. The same call may work later."""


class Message(NamedTuple):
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
    def read(self, topic: str, *, after: int = 0, limit: int = 16) -> list[Message]:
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
