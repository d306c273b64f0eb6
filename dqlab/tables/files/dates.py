"""The readers' names for `parsing.dates`."""

from dqlab.tables.parsing.dates import SPELLINGS, are_dates

__all__ = ["SPELLINGS", "are_dates"]
