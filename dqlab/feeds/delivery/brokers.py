"""From an address to its broker."""

import os
from pathlib import Path

from dqlab.common import errors
from dqlab.feeds.delivery import settings
from dqlab.feeds.delivery.addresses import Address
from dqlab.feeds.delivery.embedded import Embedded
from dqlab.feeds.delivery.interface import Broker
from dqlab.feeds.delivery.streams import Streams


def server(url: str) -> Broker:
    """It is not reached until the first call that needs it."""
    filled = Address.fill(settings.broker(url), "broker")
    settings.broker(filled.text)
    return Streams(filled)


def connect(address: str | os.PathLike[str], *, create: bool = True) -> Broker:
    """A path is the embedded broker."""
    text = os.fspath(address) if isinstance(address, os.PathLike) else address
    if not isinstance(text, str) or not text.strip():
        raise errors.BadType("The address must be the path of a file, or a redis:// or rediss:// URL.")
    if not settings.is_path(text):
        return server(text)
    path = Path(text).expanduser()
    if not create and not path.exists():
        raise errors.MissingFile(f"Cannot open {address}: nothing has been published there.")
    return Embedded(path)
