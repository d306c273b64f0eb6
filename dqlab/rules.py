"""The functions that make rules. Each also takes the keywords of `RuleOptions`, such as `where` and `by`."""

from collections.abc import Callable

from dqlab.validation.checks.bands import correlation, metric
from dqlab.validation.checks.base import FUNCTIONS
from dqlab.validation.checks.coverage import reaches_end
from dqlab.validation.checks.drift import drift
from dqlab.validation.checks.functions import available, satisfies
from dqlab.validation.checks.keys import determines, foreign_key, primary_key, unique
from dqlab.validation.checks.leakage import no_leakage
from dqlab.validation.checks.relations import compare, holds, same_sign
from dqlab.validation.checks.row_count import row_count
from dqlab.validation.checks.series import increasing, no_spikes, not_flat
from dqlab.validation.checks.shape import expected_groups, schema
from dqlab.validation.checks.text import length, matches
from dqlab.validation.checks.timestamps import frequency, freshness, max_gap
from dqlab.validation.checks.values import between, has_type, not_null, one_of
from dqlab.validation.rule import Rule, RuleOptions

# Type checkers and the API reference read these names. Python also finds every other registered function.
__all__ = [
    "Rule",
    "RuleOptions",
    "available",
    "between",
    "compare",
    "correlation",
    "determines",
    "drift",
    "expected_groups",
    "foreign_key",
    "frequency",
    "freshness",
    "has_type",
    "holds",
    "increasing",
    "length",
    "matches",
    "max_gap",
    "metric",
    "no_leakage",
    "no_spikes",
    "not_flat",
    "not_null",
    "one_of",
    "primary_key",
    "reaches_end",
    "row_count",
    "same_sign",
    "satisfies",
    "schema",
    "unique",
]
__all__ += sorted(FUNCTIONS.keys() - set(__all__))


def __dir__() -> list[str]:
    return __all__


def __getattr__(kind: str) -> Callable[..., Rule]:
    if kind not in FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {kind!r}")
    return FUNCTIONS[kind]
