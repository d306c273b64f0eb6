"""The Monitor: events become aggregates, models, outliers and incidents."""

# The first bytes of a saved monitor. Here, so that a file can be told without loading the models' code.
MARK = b"\x89dqmon\r\n"
