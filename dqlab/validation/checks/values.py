"""Checks of single values. A missing value breaks only `not_null`."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal, Unpack

import numpy as np
import pyarrow.compute as pc

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Bound, Scalar
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.summaries.request import Aggregator, SummaryRequest
from dqlab.table import kinds, parsing
from dqlab.table.expressions.tree import ComparisonChain, Constant, In, Logic, Name, Node
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks import representative_values
from dqlab.validation.checks.base import (
    Check,
    CheckScope,
    Marks,
    RowCheck,
    argument,
    as_listed,
    spelled_range,
)
from dqlab.validation.checks.factory import Limit, rule_function, rule_of
from dqlab.validation.data import comparing
from dqlab.validation.data.comparing import stored_values
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.data.values import Values
from dqlab.validation.rule import Rule, RuleOptions

INTEGER = "integer"
TYPES = (kinds.NUMBER, INTEGER, kinds.BOOLEAN, kinds.TEXT, kinds.TIMESTAMP, kinds.DURATION, kinds.NESTED)
_NO_ROWS = np.zeros(0, dtype=np.int64)


@rule_function
def not_null(column: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """No value is missing.

    The other rules of rows let a missing value pass, but for `primary_key`.

    Parameters
    ----------
    column
        The column's label.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, None, 3]})
    >>> rule = dqlab.rules.not_null("a")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(NotNull, options, column=column)


@dataclass(frozen=True)
class NotNull(RowCheck):
    kind = "not_null"
    title = "Not missing"
    suits_pandera = True
    scope = CheckScope.ROW
    column: Hashable = argument(checked_label)

    def sentence(self) -> str:
        return f"{self.column} must not be missing"

    @property
    def required_labels(self) -> list[Hashable]:
        return self.labels

    def is_implied_by(self, other: Check) -> bool:
        return bool(other.unique_key) and self.column in other.required_labels

    def marks(self, parts: Segments) -> Marks:
        column = parts.context.column(self.column)
        return Marks(np.flatnonzero(~column.present()) if column.missing_count else _NO_ROWS)

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        return parts.rows, parts.rows - parts.summary((parts.context.key(self.column),)).present


@dataclass(frozen=True)
class ValueCheck(RowCheck):
    """It looks at a few values that stand for all, and at the rows only if one of those is refused."""

    scope = CheckScope.ROW
    suits_pandera = True
    scanner: ClassVar[Aggregator] = representative_values.DISTINCT
    column: Hashable = argument(checked_label)

    def allows(self, values: Values) -> np.ndarray:
        """By default, the values that meet every comparison of its predicate."""
        tests = self.condition.tests() if self.condition else []
        return np.logical_and.reduce([comparing.meets(values, test.sign, test.values) for test in tests])

    def needs(self, context: ValidationContext) -> list[SummaryRequest]:
        return [SummaryRequest(self.scanner, (context.key(self.column),))]

    def marks(self, parts: Segments) -> Marks:
        context, failing = parts.context, _NO_ROWS
        column = context.column(self.column)
        for part, seen in zip(column.parts, context.summary(*self.needs(context)), strict=True):
            if (allowed := self.allows(seen)).all():
                continue
            if self.scanner is representative_values.DISTINCT or part.family in kinds.TEXTUAL:
                rows = representative_values.rows_with(part, seen, ~allowed)
            else:
                rows = representative_values.rows_refused(part, seen.zone, self.allows)
            failing = np.union1d(failing, rows) if len(failing) else rows
        has_gaps = column.missing_count
        return Marks(failing, context.shared(("present", self.column), column.present) if has_gaps else None)

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        """A sketch keeps some of the values, the ends among them. So the failing rows are a lower bound."""
        key = parts.context.key(self.column)
        summary = parts.summary((key,))
        failing = summary.rows * 0
        for values, counts in stored_values(summary, parts.context.schema.types[key].zone):
            failing += ragged.sums(counts.counts * ~self.allows(values), counts.bounds)
        return summary.present, failing

    def is_undercounted(self, parts: Segments) -> bool | np.ndarray:
        lanes = parts.summary((parts.context.key(self.column),)).lanes
        is_sketched = np.zeros(parts.count, dtype=bool)
        for lane in lanes.values():
            is_sketched |= counts_of(lane).dropped > 0
        if self.scanner is representative_values.ENDS and kinds.TEXT not in lanes:
            return is_sketched & (self.counts_without_rows(parts)[1] > 0)
        return is_sketched


@rule_function
def has_type(column: Hashable, type: str, *, parse: bool = False, **options: Unpack[RuleOptions]) -> Rule:
    """Each value is of one type.

    Parameters
    ----------
    column
        The column's label.
    type
        "number", "integer", "boolean", "text", "timestamp", "duration" or "nested".
    parse
        Whether text that reads as a number, a boolean or a date counts as one.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": ["1", "2.5", "x"]})
    >>> rule = dqlab.rules.has_type("a", "integer", parse=True)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1, 2]
    """
    return rule_of(HasType, options, column=column, type=type, parse=parse)


@dataclass(frozen=True)
class HasType(ValueCheck):
    kind = "has_type"
    title = "Type of value"
    why_not_in_sql = "A database reads text differently."
    type: str = argument(arguments.choice(*TYPES), choices=TYPES)
    parse: bool = argument(arguments.flag, False, title="text that reads as one counts")

    def __post_init__(self) -> None:
        if self.parse and self.type in (kinds.TEXT, kinds.DURATION, kinds.NESTED):
            raise errors.BadValue(f"parse reads numbers, booleans and timestamps, and not {self.type}.")

    def sentence(self) -> str:
        noun = {kinds.TEXT: "text", kinds.NESTED: "nested", INTEGER: "an integer"}.get(self.type)
        return f"{self.column} must {'read as' if self.parse else 'be'} {noun or f'a {self.type}'}"

    @property
    def stated_kinds(self) -> dict[Hashable, str]:
        return {} if self.parse else {self.column: kinds.NUMBER if self.type == INTEGER else self.type}

    @property
    def integer_labels(self) -> list[Hashable]:
        return self.labels if self.type == INTEGER and not self.parse else []

    @property
    def value_labels(self) -> list[Hashable]:
        return self.labels if self.parse and self.type in (kinds.NUMBER, INTEGER) else []

    def allows(self, values: Values) -> np.ndarray:
        is_parsed = self.parse and values.family == kinds.TEXT
        if is_parsed and self.type in (kinds.TIMESTAMP, kinds.BOOLEAN):
            folded = pc.utf8_lower(pc.utf8_trim_whitespace(values.data))
            return (parsing.is_date if self.type == kinds.TIMESTAMP else parsing.is_boolean)(folded)
        wanted = kinds.NUMBER if self.type == INTEGER else self.type
        if not is_parsed and kinds.kind_of_family(values.family) != wanted:
            return values.none()
        data, known = values.read_as(wanted)
        return known & (data % 1 == 0) if self.type == INTEGER else known


@rule_function
def between(
    column: Hashable,
    low: Limit | None = None,
    high: Limit | None = None,
    *,
    inclusive: Literal["both", "left", "right", "neither"] = "both",
    **options: Unpack[RuleOptions],
) -> Rule:
    """Each value lies in a range of numbers, times or durations.

    Parameters
    ----------
    column
        The column's label.
    low, high
        The ends, such as 0, "2024-01-01" or "90min". One may be left out.
    inclusive
        The ends that belong to the range, as in pandas.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [0, 5, 7]})
    >>> rule = dqlab.rules.between("a", 0, 5)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return rule_of(Between, options, column=column, low=low, high=high, inclusive=inclusive)


@dataclass(frozen=True)
class Between(ValueCheck):
    kind = "between"
    title = "Within a range"
    scanner = representative_values.ENDS
    low: Bound | None = argument(arguments.bound, None)
    high: Bound | None = argument(arguments.bound, None)
    inclusive: str = argument(arguments.choice("both", "left", "right", "neither"), "both")

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    @property
    def comparisons(self) -> list[tuple[str, Bound]]:
        above = ">=" if self.inclusive in ("both", "left") else ">"
        below = "<=" if self.inclusive in ("both", "right") else "<"
        return [(sign, end) for sign, end in ((above, self.low), (below, self.high)) if end is not None]

    def sentence(self) -> str:
        if self.inclusive == "both":
            return f"{self.column} must be {spelled_range(self.low, self.high)}"
        ends = " and ".join(f"{sign} {display.exact(end)}" for sign, end in self.comparisons)
        return f"{self.column} must be {ends}"

    @property
    def predicate(self) -> Node:
        ends = (
            ComparisonChain((sign,), (Name(self.column), Constant(end))) for sign, end in self.comparisons
        )
        return Logic("and", tuple(ends))


@rule_function
def one_of(column: Hashable, values: Iterable[object], **options: Unpack[RuleOptions]) -> Rule:
    """Each value is in a list.

    Parameters
    ----------
    column
        The column's label.
    values
        The values that are allowed.

    Examples
    --------
    >>> frame = pd.DataFrame({"size": ["S", "XL"]})
    >>> rule = dqlab.rules.one_of("size", ["S", "M"])
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return rule_of(OneOf, options, column=column, values=values)


@dataclass(frozen=True)
class OneOf(ValueCheck):
    kind = "one_of"
    title = "Allowed values"
    values: list[Scalar] = argument(arguments.scalars, hint="separated by commas")

    def sentence(self) -> str:
        listed = display.listing(list(map(as_listed, self.values)), 6, "or")
        return f"{self.column} must be {listed}"

    @property
    def predicate(self) -> Node:
        return In(Name(self.column), tuple(self.values))
