"""Summaries that merge: moments, counts and sketches, as arrays over windows and groups."""
