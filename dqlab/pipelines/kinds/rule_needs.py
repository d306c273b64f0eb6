"""Whether a rule tolerates failures."""

from dqlab.validation.rule import Rule


def has_tolerance(rule: Rule) -> bool:
    return rule._has_tolerance
