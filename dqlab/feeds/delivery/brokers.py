"""From an address to its broker."""

import os
from pathlib import Path

from dqlab import errors
from dqlab.feeds.delivery import settings
from dqlab.feeds.delivery.addresses import Address
from dqlab.feeds.delivery.embedded import Embedded
from dqlab.feeds.delivery.interface import Broker, BrokerDown
from dqlab.feeds.delivery.streams import Streams

__all__ = ["Broker", "BrokerDown", "connect"]


def connect(address: str | os.PathLike[str], *, create: bool = True) -> Broker:
    """A path is the embedded broker. A server is not reached until the first call that needs it."""
    filled = Address.fill(settings.broker(address), "broker")
    if settings.scheme(settings.broker(filled.text)):
        return Streams(filled)
    path = Path(filled.text).expanduser()
    if not create and not path.exists():
        raise errors.MissingFile(f"Cannot open {address}: nothing has been published there.")
    return Embedded(path)
