"""Moved. This goes once its last importer has been changed."""

from dqlab.detectors.remedies.merging import differs, fits_a_float, objects  # noqa: F401
