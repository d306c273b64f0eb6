"""What dqlab shows in a notebook. Views compute nothing: they read a DataQuality's public calls."""

from dqlab.views.explorer import Explorer, explore, widget

__all__ = ["Explorer", "explore", "widget"]
