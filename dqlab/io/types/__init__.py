"""The type of each column, and the conversion of its cells."""
