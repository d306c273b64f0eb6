"""The data as checks read it: its rows, their windows and groups, their values, and filters."""
