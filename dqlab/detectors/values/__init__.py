"""Tests for wrong numbers and dates, which read the value counts of one column."""
