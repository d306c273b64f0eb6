"""Keeping tracked metrics fresh within a budget, and the history that teaches what they cost."""
