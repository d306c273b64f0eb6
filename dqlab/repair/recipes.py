"""Moved. This goes once its last importer has been changed."""

from dqlab.detectors.remedies.recipes import as_text, each  # noqa: F401
