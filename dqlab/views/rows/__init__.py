"""The Rows tab, and the way to it from the other tabs."""
