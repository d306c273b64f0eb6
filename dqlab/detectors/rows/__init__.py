"""Detectors of what is wrong between the columns of a row."""
