"""Metrics: their definitions, and the planner that reads them from shared summaries."""

from dqlab.common.registry import import_all

# A built-in metric registers itself, so a new one takes only its own file.
import_all(__name__)
