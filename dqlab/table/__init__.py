"""Typed Arrow columns, whatever frame they came in, and the reading of values in text."""
