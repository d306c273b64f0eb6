"""Baselines of series (retrospective, online and fixed), their seasonality and tails, and distances."""
