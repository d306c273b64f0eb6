"""Checks of single values. A missing value breaks only `not_null`."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Bound, Scalar
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.summaries.request import Aggregator, SummaryRequest
from dqlab.table import kinds, parsing
from dqlab.validation import comparing, representative_values
from dqlab.validation.arguments import checked_label
from dqlab.validation.cell_values import Values
from dqlab.validation.checks.base import CheckScope, Marks, RowCheck, argument, as_listed, spelled_range
from dqlab.validation.comparing import stored_values
from dqlab.validation.context import ValidationContext
from dqlab.validation.segments import Segments

INTEGER = "integer"
UNPADDED = r"(?s)\S(.*\S)?"
TYPES = (kinds.NUMBER, INTEGER, kinds.BOOLEAN, kinds.TEXT, kinds.TIMESTAMP, kinds.DURATION, kinds.NESTED)
_NO_ROWS = np.zeros(0, dtype=np.int64)
_INLINE_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}


@dataclass(frozen=True)
class NotNull(RowCheck):
    kind = "not_null"
    scope = CheckScope.ROW
    column: Hashable = argument(checked_label)

    def sentence(self) -> str:
        return f"{self.column} must not be missing"

    def marks(self, parts: Segments) -> Marks:
        column = parts.sheet.column(self.column)
        return Marks(np.flatnonzero(~column.present()) if column.missing_count else _NO_ROWS)

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        return parts.rows, parts.rows - parts.summary((parts.sheet.key(self.column),)).present


@dataclass(frozen=True)
class ValueCheck(RowCheck):
    """It looks at a few values that stand for all, and at the rows only if one of those is refused."""

    scope = CheckScope.ROW
    scanner: ClassVar[Aggregator] = representative_values.DISTINCT
    column: Hashable = argument(checked_label)

    def allows(self, values: Values) -> np.ndarray:
        raise NotImplementedError

    def needs(self, sheet: ValidationContext) -> list[SummaryRequest]:
        return [SummaryRequest(self.scanner, (sheet.key(self.column),))]

    def marks(self, parts: Segments) -> Marks:
        sheet, failing = parts.sheet, _NO_ROWS
        column = sheet.column(self.column)
        for part, seen in zip(column.parts, sheet.summary(*self.needs(sheet)), strict=True):
            if (allowed := self.allows(seen)).all():
                continue
            if self.scanner is representative_values.DISTINCT or part.family in kinds.TEXTUAL:
                rows = representative_values.rows_with(part, seen, ~allowed)
            else:
                rows = representative_values.rows_refused(part, seen.zone, self.allows)
            failing = np.union1d(failing, rows) if len(failing) else rows
        has_gaps = column.missing_count
        return Marks(failing, sheet.shared(("present", self.column), column.present) if has_gaps else None)

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        """A sketch keeps some of the values, the ends among them. So the failing rows are a lower bound."""
        key = parts.sheet.key(self.column)
        summary = parts.summary((key,))
        failing = summary.rows * 0
        for values, counts in stored_values(summary, parts.sheet.schema.types[key].zone):
            failing += ragged.sums(counts.counts * ~self.allows(values), counts.bounds)
        return summary.present, failing

    def is_undercounted(self, parts: Segments) -> bool | np.ndarray:
        lanes = parts.summary((parts.sheet.key(self.column),)).lanes
        is_sketched = np.zeros(parts.count, dtype=bool)
        for lane in lanes.values():
            is_sketched |= counts_of(lane).dropped > 0
        if self.scanner is representative_values.ENDS and kinds.TEXT not in lanes:
            return is_sketched & (self.counts_without_rows(parts)[1] > 0)
        return is_sketched


@dataclass(frozen=True)
class HasType(ValueCheck):
    kind = "has_type"
    positional = ("column", "type")
    type: str = argument(arguments.choice(*TYPES))
    parse: bool = argument(arguments.flag, False)

    def __post_init__(self) -> None:
        if self.parse and self.type in (kinds.TEXT, kinds.DURATION, kinds.NESTED):
            raise errors.BadValue(f"parse reads numbers, booleans and timestamps, and not {self.type}.")

    def sentence(self) -> str:
        noun = {kinds.TEXT: "text", kinds.NESTED: "nested", INTEGER: "an integer"}.get(self.type)
        return f"{self.column} must {'read as' if self.parse else 'be'} {noun or f'a {self.type}'}"

    @property
    def stated_kinds(self) -> dict[Hashable, str]:
        return {} if self.parse else {self.column: kinds.NUMBER if self.type == INTEGER else self.type}

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        is_of_numbers = self.parse and self.type in (kinds.NUMBER, INTEGER)
        return sheet.respelled(self.labels) if is_of_numbers else sheet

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


@dataclass(frozen=True)
class Between(ValueCheck):
    kind = "between"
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

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        return sheet.respelled(self.labels)

    def allows(self, values: Values) -> np.ndarray:
        return np.logical_and.reduce([comparing.holds(values, *test) for test in self.comparisons])


@dataclass(frozen=True)
class OneOf(ValueCheck):
    kind = "one_of"
    positional = ("column", "values")
    values: list[Scalar] = argument(arguments.scalars)

    def sentence(self) -> str:
        listed = display.listing(list(map(as_listed, self.values)), 6, "or")
        return f"{self.column} must be {listed}"

    @property
    def spelled_labels(self) -> list[Hashable]:
        return self.labels if any(map(comparing.is_word, self.values)) else []

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        return sheet if all(map(comparing.is_word, self.values)) else sheet.respelled(self.labels)

    def allows(self, values: Values) -> np.ndarray:
        return comparing.among(values, self.values)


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


@dataclass(frozen=True)
class Matches(ValueCheck):
    kind = "matches"
    positional = ("column", "pattern")
    pattern: str = argument(_pattern)

    @property
    def spelled_labels(self) -> list[Hashable]:
        return self.labels

    def sentence(self) -> str:
        words = "have no spaces at its ends" if self.pattern == UNPADDED else f"match {self.pattern}"
        return f"{self.column} must {words}"

    def allows(self, values: Values) -> np.ndarray:
        text, known = values.spelled()
        return known & parsing.mask(pc.match_substring_regex(text, _whole(self.pattern)))


@dataclass(frozen=True)
class Length(ValueCheck):
    kind = "length"
    low: int | None = argument(arguments.optional_count, None)
    high: int | None = argument(arguments.optional_count, None)

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    @property
    def spelled_labels(self) -> list[Hashable]:
        return self.labels

    def sentence(self) -> str:
        return f"{self.column} must have {spelled_range(self.low, self.high)} characters"

    def allows(self, values: Values) -> np.ndarray:
        text, known = values.spelled()
        lengths = pc.utf8_length(text).to_numpy()
        return (
            known & (lengths >= (self.low or 0)) & (lengths <= (np.inf if self.high is None else self.high))
        )
