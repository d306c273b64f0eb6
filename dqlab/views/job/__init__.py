"""The Job view: a run's graph, its histograms, its quarantine, and how it differs from another run."""

from dqlab.views.job.explorer import JobExplorer

__all__ = ["JobExplorer"]
