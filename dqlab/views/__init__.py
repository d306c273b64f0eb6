"""What dqlab shows in a notebook. Views compute nothing: they read public calls."""

from dqlab.views.explorer import Explorer, explore, widget
from dqlab.views.feeds import feeds_explorer, feeds_mimebundle, feeds_widget

__all__ = ["Explorer", "explore", "feeds_explorer", "feeds_mimebundle", "feeds_widget", "widget"]
