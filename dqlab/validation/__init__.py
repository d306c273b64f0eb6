"""Rules: what they say, how they are checked, suggested, stored and exported."""
