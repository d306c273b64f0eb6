"""Damaged text and codes. `damage` runs the checks that need only a column's value counts."""
