"""The Feeds view: the health of a monitor's feeds, their models and their incidents."""

from dqlab.views.feeds.explorer import FeedsExplorer

__all__ = ["FeedsExplorer"]
