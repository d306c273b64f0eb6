"""Checks of a series for a sensor's faults."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Scalar
from dqlab.detectors import spikes
from dqlab.table import kinds
from dqlab.validation import comparing
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks.base import Marks, RowCheck, argument
from dqlab.validation.context import ValidationContext
from dqlab.validation.segments import Segments


def _along_time(parts: Segments, column: Hashable, time: Hashable | None) -> pd.DataFrame:
    values, known = comparing.read_as(parts.sheet.column(column), kinds.NUMBER)
    stamps = None
    if time is not None:
        [(order, is_timed)] = comparing.in_order([parts.sheet.column(time)])
        stamps = pd.Series(np.where(is_timed, np.unique(order, return_inverse=True)[1], np.nan))
    groups = [pd.Series(parts.of_row)] if parts.count > 1 else []
    return spikes.along_time(pd.Series(np.where(known, values.astype(float), np.nan)), stamps, groups)


def _marks(parts: Segments, rows: pd.DataFrame, is_failing: pd.Series) -> Marks:
    tested = np.zeros(parts.sheet.schema.rows, dtype=bool)
    tested[rows.index[rows["value"].notna()]] = True
    return Marks(np.sort(rows.index[is_failing]), tested)


@dataclass(frozen=True)
class NoSpikes(RowCheck):
    kind = "no_spikes"
    positional = ("column", "size")
    why_unjudged = "It needs numbers, and times that can be put in order."
    column: Hashable = argument(checked_label)
    size: float = argument(arguments.optional_number)
    time: Hashable | None = argument(checked_label, None)

    def __post_init__(self) -> None:
        if self.size < 0:
            raise errors.BadValue(f"size must be 0 or more, not {self.size!r}.")

    @property
    def labels(self) -> list[Hashable]:
        return [self.column] if self.time is None else [self.column, self.time]

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        return sheet.respelled(self.labels)

    def sentence(self) -> str:
        return f"{self.column} must not spike by more than {display.exact(self.size)}"

    def marks(self, parts: Segments) -> Marks:
        rows = _along_time(parts, self.column, self.time)
        return _marks(parts, rows, spikes.spike_heights(rows) > self.size)


@dataclass(frozen=True)
class NotFlat(RowCheck):
    kind = "not_flat"
    positional = ("column", "max_rows")
    column: Hashable = argument(checked_label)
    max_rows: int = argument(arguments.optional_count)
    time: Hashable | None = argument(checked_label, None)
    ignore: list[Scalar] | None = argument(arguments.scalars, None)

    labels, view_of, why_unjudged = NoSpikes.labels, NoSpikes.view_of, NoSpikes.why_unjudged

    def sentence(self) -> str:
        words = f"{self.column} must not keep one value for more than {display.count(self.max_rows, 'row')}"
        resting = display.listing([display.exact(value) for value in self.ignore or ()], joiner="or")
        return f"{words}, unless it is {resting}" if resting else words

    def marks(self, parts: Segments) -> Marks:
        rows = _along_time(parts, self.column, self.time)
        return _marks(
            parts,
            rows,
            spikes.flat_repeats(
                rows, self.max_rows, [v for v in self.ignore or () if isinstance(v, int | float)]
            ),
        )
