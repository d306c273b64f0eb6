"""What a column means, read from its summaries. Start at `inference.meaning_of`."""
