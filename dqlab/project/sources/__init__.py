"""Where a table's loads come from. `base` has the interface."""
