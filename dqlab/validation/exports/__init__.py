"""Rules and reports in the forms of other tools."""
