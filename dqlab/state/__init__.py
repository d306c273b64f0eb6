"""Summaries that merge, the rows behind them, and the saved format."""
