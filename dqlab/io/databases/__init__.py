"""The result of a query, through the user's connection."""
