"""What dqlab shows in notebooks, dashboards and reports. Views compute nothing: they read public calls."""

from dqlab.views.explorer import Explorer, explore, widget
from dqlab.views.exported import export, export_app
from dqlab.views.feeds import FeedsExplorer
from dqlab.views.job import JobExplorer

__all__ = ["Explorer", "FeedsExplorer", "JobExplorer", "explore", "export", "export_app", "widget"]
