"""Metrics: their definitions, and the planner that reads them from shared summaries."""
