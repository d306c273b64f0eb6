"""Detectors that read the summaries of the whole table."""
