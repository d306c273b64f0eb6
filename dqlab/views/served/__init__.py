"""Dashboards: the notebook's live pages, each visitor's on its own, behind Panel's server."""
