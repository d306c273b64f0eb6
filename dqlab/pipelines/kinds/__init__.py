"""The kinds of step, a family to a file."""
