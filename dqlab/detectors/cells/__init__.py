"""Detectors that read the rows, and point at single cells."""
