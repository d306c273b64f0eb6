"""Feed monitoring."""
