"""Applying fixes in order, and keeping what each one changed."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from dqlab import errors
from dqlab.repair.cell_steps import CellStep
from dqlab.repair.imputing import Impute
from dqlab.repair.slate import Slate, differs
from dqlab.repair.step import Step
from dqlab.tables.labels import ColumnKey

MOST_PASSES = 5


@dataclass(eq=False)
class Effect:
    """For each column the old and new values of its changed cells, by row; and the rows that were dropped."""

    cells: list[tuple[ColumnKey, pd.Series, pd.Series]] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    failure: str = ""

    @property
    def count(self) -> int:
        return len(self.dropped) or sum(len(old) for _, old, _ in self.cells)


def applied(step: Step, slate: Slate, effect: Effect) -> Slate:
    """A step that fails changes nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (columns, is_dropped), after, cells = step.edit(slate), slate, []
            for key, values in columns.items():
                after, rows = after.with_values(key, values)
                cells += (
                    [(key, slate.columns[key].loc[rows], after.columns[key].loc[rows])] if len(rows) else []
                )
    except Exception as cause:  # One awkward column must not stop the other fixes.
        effect.failure = errors.reason(cause)
        return slate
    effect.cells += cells
    if is_dropped is None:
        return after
    effect.dropped += after.rows[is_dropped].tolist()
    return after.without(is_dropped)


def run(steps: Sequence[Step], slate: Slate) -> tuple[Slate, list[Effect], bool]:
    """Again until nothing changes, since one fix can bring up work for an earlier one. Says if that ended."""
    effects = [Effect() for _ in steps]
    for number in range(MOST_PASSES):
        before, fresh = slate, [Effect() for _ in steps]
        for step, effect in zip(steps, fresh, strict=True):
            if not (number and isinstance(step, Impute) and step.method == "auto"):
                slate = applied(step, slate, effect)
        is_settled = _is_same(before, slate)
        for total, effect in zip(effects, fresh, strict=True):
            total.failure = total.failure if number else effect.failure
            if not is_settled:
                total.cells, total.dropped = total.cells + effect.cells, total.dropped + effect.dropped
        if is_settled:
            return before, effects, True
    return slate, effects, False


def _is_same(a: Slate, b: Slate) -> bool:
    return len(a.rows) == len(b.rows) and all(
        old is new or not differs(old, new).any()
        for old, new in zip(a.columns.values(), b.columns.values(), strict=True)
    )


def unparsed(step: Step, slate: Slate) -> pd.Series | None:
    """The cells that are still text after a fix that parses."""
    if not isinstance(step, CellStep) or not step.parses:
        return None
    values = slate.read(step.column)
    return (
        None
        if values.dtype.kind in "iufMb"
        else values[[isinstance(value, str) for value in values.tolist()]]
    )
