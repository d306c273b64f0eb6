"""What a state that is saved without values leaves out of its summaries."""

FEWEST_VALUES = 10
