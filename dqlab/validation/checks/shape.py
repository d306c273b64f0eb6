"""Checks that a batch has the columns, and the groups of rows, that it should."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Scalar
from dqlab.common.types import Columns
from dqlab.summaries import ragged
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.kinds import ColumnType
from dqlab.validation.arguments import checked_label, required_labels
from dqlab.validation.checks.base import BatchCheck, CheckScope, Readings, argument, as_listed, named
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.data import comparing
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

ANY = "any"
_KINDS = (*sorted(kinds.KINDS - {kinds.EMPTY, kinds.MIXED, kinds.CATEGORY}), ANY)


def kind_of_values(held: ColumnType) -> str:
    """A category is the kind of its values: a file does not say which columns were categorical."""
    return ColumnType(held.families).kind


def _columns(value: object, name: str) -> dict[Hashable, str]:
    held = value if isinstance(value, Mapping) else dict.fromkeys(required_labels(value, name))
    if not held:
        raise errors.BadValue(f"{name} needs at least one column.")
    parse = arguments.choice(*_KINDS)
    return {checked_label(label, name): parse(kind or ANY, "kind of column") for label, kind in held.items()}


@rule_function
def schema(
    columns: Columns | Mapping[Hashable, str], *, exact: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """The batch has these columns. Of the shared options, it takes only `severity` and `name`.

    Parameters
    ----------
    columns
        A list of labels, or a dict from labels to kinds such as "number", "text" or "any".
    exact
        Whether any other column is a failure.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": ["x"]})
    >>> rule = dqlab.rules.schema({"a": "number"})
    >>> dqlab.Suite(rule).validate(frame).to_frame()["message"].item()
    'a is of kind text, not number.'
    """
    return rule_of(SchemaCheck, options, columns=columns, exact=exact)


@dataclass(frozen=True)
class SchemaCheck(BatchCheck):
    """A column with no values is of every kind."""

    kind = "schema"
    title = "Has today's columns"
    is_of_all_rows = True
    suits_pandera = True
    scope = CheckScope.SCHEMA
    is_band = False
    columns: dict[Hashable, str] = argument(_columns, holds="schema")
    exact: bool = argument(arguments.flag, False, title="and no others")

    @property
    def labels(self) -> list[Hashable]:
        return []

    @property
    def reads_all_columns(self) -> bool:
        return True

    @property
    def listed_labels(self) -> list[Hashable]:
        return list(self.columns)

    @property
    def stated_kinds(self) -> dict[Hashable, str]:
        return {label: kind for label, kind in self.columns.items() if kind != ANY}

    def sentence(self) -> str:
        noun = "columns" if len(self.columns) > 1 else "column"
        words = f"the table must have the {noun} {display.listing(list(map(str, self.columns)), 3)}"
        return f"{words}, and no others" if self.exact else words

    def check_options(self, options: Mapping[str, object]) -> None:
        names = ("max_share", "max_count", "where", "by", "per")
        self.refuse(options, names, "it is about the whole table. For values, use has_type.")

    def faults(self, context: ValidationContext) -> list[str]:
        present = {label: context.key(label) for label in self.columns if context.has(label)}
        listed = set(present.values())
        others = [key for key in context.schema.keys if key not in listed]
        alike = {"".join(str(key).casefold().split()): key for key in others}
        faults = []
        for label, wanted in self.columns.items():
            if label not in present:
                near = alike.get("".join(str(label).casefold().split()))
                faults.append(
                    f"the column {label} is missing" + (f" (there is {near.label!r})" if near else "")
                )
            elif wanted != ANY and (kind := kind_of_values(context.schema.types[present[label]])) not in (
                wanted,
                kinds.EMPTY,
            ):
                faults.append(f"{label} is of kind {kind}, not {wanted}")
        return faults + [f"the column {key} is new" for key in others if self.exact]

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        faults, everywhere = self.faults(parts.context), np.ones(parts.count, dtype=bool)
        words = display.listing(faults, 6) or "the columns are as expected"
        return Readings(everywhere, everywhere & bool(faults), everywhere * len(faults), lambda _: words)


def _groups(value: object, name: str) -> list[Scalar | list[Scalar]]:
    return [
        [arguments.scalar(one, name) for one in group]
        if isinstance(group, tuple | list)
        else arguments.scalar(group, name)
        for group in arguments.listed(value, name)
    ]


@rule_function
def expected_groups(
    columns: Columns, groups: Iterable[object], *, min_rows: int = 1, **options: Unpack[RuleOptions]
) -> Rule:
    """The batch has rows for each of some groups.

    Parameters
    ----------
    columns
        The label of the column that names the groups, or a list of labels.
    groups
        Its values or, for several columns, tuples of values.
    min_rows
        The fewest rows that each group must have.

    Examples
    --------
    >>> frame = pd.DataFrame({"shop": ["north"]})
    >>> rule = dqlab.rules.expected_groups("shop", ["north", "south"])
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(ExpectedGroups, options, columns=columns, groups=groups, min_rows=min_rows)


@dataclass(frozen=True)
class ExpectedGroups(BatchCheck):
    kind = "expected_groups"
    title = "Expected groups"
    suggests_per = True
    is_band = False
    columns: list[Hashable] = argument(required_labels, title="Column", holds="column")
    groups: list[Scalar | list[Scalar]] = argument(_groups, hint="separated by commas", holds="values")
    min_rows: int = argument(arguments.optional_count, 1, title="Fewest rows")

    def __post_init__(self) -> None:
        if any(len(group) != len(self.columns) or None in group for group in self._rows):
            raise errors.BadValue(f"Each group needs a value for each of {named(self.columns)}.")

    @property
    def _rows(self) -> list[list[Scalar]]:
        return [group if isinstance(group, list) else [group] for group in self.groups]

    @property
    def spelled_labels(self) -> list[Hashable]:
        listed = zip(self.columns, zip(*self._rows, strict=True), strict=True)
        return [label for label, values in listed if any(map(comparing.is_word, values))]

    def _names(self, chosen: Iterable[int]) -> str:
        rows = self._rows
        return display.listing([named([as_listed(value) for value in rows[at]]) for at in chosen], 6)

    def sentence(self) -> str:
        least = "rows" if self.min_rows == 1 else f"at least {display.count(self.min_rows, 'row')}"
        return f"{named(self.columns)} must have {least} for {self._names(range(len(self.groups)))}"

    def excused_if_cut_off(self, parts: Segments) -> bool | np.ndarray:
        return True

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        lacking = np.column_stack(self._counts(parts)) < self.min_rows

        def told(at: int) -> str:
            if not lacking[at].any():
                return "every group is there"
            few = "no rows" if self.min_rows == 1 else f"fewer than {self.min_rows:,} rows"
            return f"{named(self.columns)} has {few} for {self._names(np.flatnonzero(lacking[at]))}"

        return Readings(parts.rows >= 0, lacking.sum(axis=1) > 0, lacking.sum(axis=1), told)

    def _counts(self, parts: Segments) -> list[np.ndarray]:
        context = parts.context
        keys = tuple(map(context.key, self.columns))
        if len(keys) == 1 and all(lane.is_whole for lane in parts.summary(keys).lanes.values()):
            counts = [np.zeros(parts.count, dtype=np.int64) for _ in self.groups]
            for values, held in comparing.stored_values(
                parts.summary(keys), context.schema.types[keys[0]].zone
            ):
                for own, group in zip(counts, self._rows, strict=True):
                    own += ragged.sums(held.counts * comparing.among(values, group), held.bounds)
            return counts
        # The groups are looked for among one row of each combination.
        _, firsts, codes = np.unique(joint_hashes(context, self.columns)[0], True, True)
        samples, counts = [context.table.column(key).take(firsts) for key in keys], []
        for group in self._rows:
            tests = (_equal_to(column, value) for column, value in zip(samples, group, strict=True))
            counts.append(parts.tally(np.logical_and.reduce(list(tests))[codes]))
        return counts


def _equal_to(column: Column, value: Scalar) -> np.ndarray:
    return comparing.rows_where(column, lambda values: comparing.among(values, [value]))
