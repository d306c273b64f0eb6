"""Detectors that read the summaries of one column."""
