"""Moved. This goes once its last importer has been changed."""

from dqlab.detectors.roles import distinct_in  # noqa: F401
