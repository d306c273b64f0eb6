"""Moved. This goes once its last importer has been changed."""

from dqlab.detectors.remedies.working_frame import WorkingFrame  # noqa: F401
