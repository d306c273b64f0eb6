"""Feed monitoring around `dqlab.Monitor`: landing folders, publishing, and simulated feeds."""

from dqlab.feeds.delivery.outbox import publish
from dqlab.feeds.delivery.subscribing import subscribe
from dqlab.feeds.landing.feeds import Feeds
from dqlab.feeds.landing.sampling import smallest_sample
from dqlab.feeds.simulation import simulate

__all__ = ["Feeds", "publish", "simulate", "smallest_sample", "subscribe"]
