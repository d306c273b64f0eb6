"""Moved. This goes once its last importer has been changed."""

from dqlab.detectors.cell_findings import findings  # noqa: F401
