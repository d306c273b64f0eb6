"""The Feeds view: the health of a monitor's feeds, their models and their incidents."""

from dqlab.views.feeds.explorer import FeedsExplorer, feeds_explorer, feeds_mimebundle, feeds_widget

__all__ = ["FeedsExplorer", "feeds_explorer", "feeds_mimebundle", "feeds_widget"]
