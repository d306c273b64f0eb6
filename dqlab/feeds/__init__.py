"""Feed monitoring around `dqlab.Monitor`: landing folders, publishing, and simulated feeds."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dqlab.feeds.delivery.outbox import publish
    from dqlab.feeds.landing.feeds import Feeds
    from dqlab.feeds.landing.sampling import smallest_sample
    from dqlab.feeds.simulation import simulate
    from dqlab.feeds.subscription import subscribe

__all__ = ["Feeds", "publish", "simulate", "smallest_sample", "subscribe"]

# Loaded on first use, since a Monitor alone needs none of them.
_HOMES = {
    "Feeds": "landing.feeds",
    "publish": "delivery.outbox",
    "simulate": "simulation",
    "smallest_sample": "landing.sampling",
    "subscribe": "subscription",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dqlab.feeds' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dqlab.feeds.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
