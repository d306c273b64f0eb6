"""Filling missing values: a pool of imputers, their verified comparison, and the filled frame."""
