"""The Monitor: events become aggregates, models, outliers and incidents."""
