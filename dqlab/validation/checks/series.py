"""Checks of a series from row to row: its order, and a sensor's faults."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Scalar
from dqlab.detectors import spikes
from dqlab.table import kinds
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks.base import Marks, RowCheck, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.data import comparing
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions


@dataclass(frozen=True)
class SeriesCheck(RowCheck):
    why_unjudged = "It needs numbers, and times that can be put in order."
    column: Hashable = argument(checked_label)

    @property
    def value_labels(self) -> list[Hashable]:
        return self.labels


@rule_function
def increasing(column: Hashable, *, strict: bool = False, **options: Unpack[RuleOptions]) -> Rule:
    """No value is below the one before it.

    Parameters
    ----------
    column
        The column's label.
    strict
        Whether a value that equals the one before it fails too.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 3, 2, 4]})
    >>> rule = dqlab.rules.increasing("a")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return rule_of(Increasing, options, column=column, strict=strict)


@dataclass(frozen=True)
class Increasing(SeriesCheck):
    """Each value is held against the one before it, so one spike costs one row."""

    kind = "increasing"
    title = "Increasing"
    suits_pandera = True
    strict: bool = argument(arguments.flag, False, title="no value twice")

    def sentence(self) -> str:
        return f"{self.column} must {'rise' if self.strict else 'never fall'} from row to row"

    def marks(self, parts: Segments) -> Marks:
        column = parts.context.column(self.column)
        [(values, known)], tested = comparing.in_order([column]), column.present()
        rows, follows = np.flatnonzero(known), np.True_
        if parts.count > 1:
            rows = rows[np.argsort(parts.of_row[rows], kind="stable")]
            follows = np.diff(parts.of_row[rows]) == 0
        values = values[rows]
        falls = values[1:] <= values[:-1] if self.strict else values[1:] < values[:-1]
        failing = rows[1:][np.asarray(falls, dtype=bool) & follows]
        return Marks(np.union1d(failing, np.flatnonzero(tested & ~known)), tested)


def _along_time(parts: Segments, column: Hashable, time: Hashable | None) -> pd.DataFrame:
    values, known = comparing.read_as(parts.context.column(column), kinds.NUMBER)
    stamps = None
    if time is not None:
        [(order, is_timed)] = comparing.in_order([parts.context.column(time)])
        stamps = pd.Series(np.where(is_timed, np.unique(order, return_inverse=True)[1], np.nan))
    groups = [pd.Series(parts.of_row)] if parts.count > 1 else []
    return spikes.along_time(pd.Series(np.where(known, values.astype(float), np.nan)), stamps, groups)


def _marks(parts: Segments, rows: pd.DataFrame, is_failing: pd.Series) -> Marks:
    tested = np.zeros(parts.context.schema.rows, dtype=bool)
    tested[rows.index[rows["value"].notna()]] = True
    return Marks(np.sort(rows.index[is_failing]), tested)


@rule_function
def no_spikes(
    column: Hashable, size: float, *, time: Hashable | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """No value, or up to three in a row, jumps away and back.

    Parameters
    ----------
    column
        The column's label.
    size
        The largest jump that is allowed.
    time
        The column that puts the rows in order. Without it, they are taken as they come.

    Examples
    --------
    >>> frame = pd.DataFrame({"temp": [20, 21, 90, 21, 22]})
    >>> rule = dqlab.rules.no_spikes("temp", 10)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return rule_of(NoSpikes, options, column=column, size=size, time=time)


@dataclass(frozen=True)
class NoSpikes(SeriesCheck):
    kind = "no_spikes"
    title = "No spikes"
    size: float = argument(arguments.optional_number, title="Largest spike", hint="such as 10")
    time: Hashable | None = argument(checked_label, None, holds="time")

    def __post_init__(self) -> None:
        if self.size < 0:
            raise errors.BadValue(f"size must be 0 or more, not {self.size!r}.")

    def sentence(self) -> str:
        return f"{self.column} must not spike by more than {display.exact(self.size)}"

    def marks(self, parts: Segments) -> Marks:
        rows = _along_time(parts, self.column, self.time)
        return _marks(parts, rows, spikes.spike_heights(rows) > self.size)


@rule_function
def not_flat(
    column: Hashable,
    max_rows: int,
    *,
    time: Hashable | None = None,
    ignore: Iterable[object] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """No value stays the same for too long, as that of a stuck sensor does. Its repeats then fail.

    Parameters
    ----------
    column
        The column's label.
    max_rows
        The most rows in a run of one value.
    time
        The column that puts the rows in order. Without it, they are taken as they come.
    ignore
        Values that may stay, such as 0 for rain.

    Examples
    --------
    >>> frame = pd.DataFrame({"temp": [20, 21, 21, 21]})
    >>> rule = dqlab.rules.not_flat("temp", 2)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2, 3]
    """
    return rule_of(NotFlat, options, column=column, max_rows=max_rows, time=time, ignore=ignore)


@dataclass(frozen=True)
class NotFlat(SeriesCheck):
    kind = "not_flat"
    title = "Not flat for long"
    max_rows: int = argument(arguments.optional_count, title="Most rows", hint="such as 12")
    time: Hashable | None = argument(checked_label, None, holds="time")
    ignore: list[Scalar] | None = argument(arguments.scalars, None, title="Unless it is", hint="such as 0")

    def sentence(self) -> str:
        words = f"{self.column} must not keep one value for more than {display.count(self.max_rows, 'row')}"
        resting = display.listing([display.exact(value) for value in self.ignore or ()], joiner="or")
        return f"{words}, unless it is {resting}" if resting else words

    def marks(self, parts: Segments) -> Marks:
        rows = _along_time(parts, self.column, self.time)
        resting = [value for value in self.ignore or () if isinstance(value, int | float)]
        return _marks(parts, rows, spikes.flat_repeats(rows, self.max_rows, resting))
