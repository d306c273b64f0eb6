"""The Windows tab: when the data went wrong, why, and how much each stretch of it counts."""
