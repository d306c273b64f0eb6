"""What dqlab shows in a notebook. Views compute nothing: they read public calls."""

from dqlab.views.explorer import Explorer, explore, widget
from dqlab.views.feeds import FeedsExplorer
from dqlab.views.job import JobExplorer

__all__ = ["Explorer", "FeedsExplorer", "JobExplorer", "explore", "widget"]
