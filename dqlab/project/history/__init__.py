"""What the loads that passed say of the next one: its columns, times, size and values."""
