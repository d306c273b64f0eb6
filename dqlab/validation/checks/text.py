"""Checks of how a value is spelled. A number is seen as its digits."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, errors
from dqlab.table import parsing
from dqlab.table.expressions.tree import Constant, FunctionCall, Name, Node
from dqlab.validation.checks.base import (
    argument,
    spelled_range,
)
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.checks.values import ValueCheck
from dqlab.validation.data.values import Values
from dqlab.validation.rule import Rule, RuleOptions

UNPADDED = r"(?s)\S(.*\S)?"
CAPITALISED = r"(?s)[^\sa-z](.*\S)?"
LOWER_CASE = r"[^\sA-Z]([^A-Z]*[^\sA-Z])?"
IN_WORDS = {
    UNPADDED: "have no spaces at its ends",
    CAPITALISED: "have no small first letter and no spaces at its ends",
    LOWER_CASE: "have no capitals and no spaces at its ends",
}
_INLINE_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}


def _pattern(value: object, name: str) -> str:
    if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
        if value.flags & re.VERBOSE:
            raise errors.BadValue("RE2 has no re.VERBOSE. Write the pattern without spaces and comments.")
        flags = "".join(letter for flag, letter in _INLINE_FLAGS.items() if value.flags & flag)
        value = f"(?{flags}){value.pattern}" if flags else value.pattern
    try:
        for pattern in (text := arguments.text(value, name), _whole(text)):
            pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as cause:
        raise errors.BadValue(
            f"The pattern {value!r} cannot be used ({cause}). Patterns are RE2's, which has no look-ahead, "
            "look-behind or back-references."
        ) from None
    return str(value)


def _whole(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


@rule_function
def matches(column: Hashable, pattern: str | re.Pattern[str], **options: Unpack[RuleOptions]) -> Rule:
    """The whole of each value matches a regular expression.

    Parameters
    ----------
    column
        The column's label.
    pattern
        In RE2's syntax, which has no look-ahead, look-behind or back-references.

    Examples
    --------
    >>> frame = pd.DataFrame({"code": ["JFK", "JFK2"]})
    >>> rule = dqlab.rules.matches("code", "[A-Z]{3}")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(Matches, options, column=column, pattern=pattern)


@dataclass(frozen=True)
class Matches(ValueCheck):
    kind = "matches"
    title = "Matches a pattern"
    pattern: str = argument(_pattern, hint="such as [A-Z]{3}", holds="text")

    @property
    def predicate(self) -> Node:
        return FunctionCall("matches", (Name(self.column), Constant(self.pattern)))

    def sentence(self) -> str:
        return f"{self.column} must {IN_WORDS.get(self.pattern, f'match {self.pattern}')}"

    def allows(self, values: Values) -> np.ndarray:
        text, known = values.spelled()
        return known & parsing.mask(pc.match_substring_regex(text, _whole(self.pattern)))


@rule_function
def length(
    column: Hashable, low: int | None = None, high: int | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """Each value has a number of characters within a range.

    Parameters
    ----------
    column
        The column's label.
    low, high
        The fewest and the most characters. One may be left out.

    Examples
    --------
    >>> frame = pd.DataFrame({"code": ["JFK", "JFK2"]})
    >>> rule = dqlab.rules.length("code", high=3)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(Length, options, column=column, low=low, high=high)


@dataclass(frozen=True)
class Length(ValueCheck):
    kind = "length"
    title = "Length of text"
    low: int | None = argument(arguments.optional_count, None)
    high: int | None = argument(arguments.optional_count, None)

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    @property
    def predicate(self) -> Node:
        ends = ((self.low, "len(column) >= low"), (self.high, "len(column) <= high"))
        return self.expression(" and ".join(text for end, text in ends if end is not None))

    def sentence(self) -> str:
        return f"{self.column} must have {spelled_range(self.low, self.high)} characters"

    def allows(self, values: Values) -> np.ndarray:
        text, known = values.spelled()
        lengths = pc.utf8_length(text).to_numpy()
        return (
            known & (lengths >= (self.low or 0)) & (lengths <= (np.inf if self.high is None else self.high))
        )
