"""What a rule must see at once, for the executors that read data in blocks."""

from typing import Any

from dqlab.validation.rule import Rule


def is_in_one_piece(rule: Rule) -> bool:
    """Whether it has neither groups nor windows."""
    return "by" not in rule._options and rule._per.window is None


def is_row_local(rule: Rule) -> bool:
    """Whether its verdict follows from the tested and failing rows of separate blocks, added up.

    A tolerance holds in each group and window, so with one the totals are not enough.
    """
    has_tolerance = bool({"max_share", "max_count"} & rule._options.keys())
    return rule._check.is_row_local and (is_in_one_piece(rule) or not has_tolerance)


def labels_needed(rule: Rule) -> list[Any]:
    """The columns that it names: its own, and those of its filter, groups and windows."""
    return [*rule._inputs, rule._per.time] if rule._per.window else rule._inputs
