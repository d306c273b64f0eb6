"""What one fix changes: in a table, or in its own copy of one."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from dqlab.common import errors
from dqlab.detectors.remedies.merging import differs
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair.step import FixStep
from dqlab.table.labels import ColumnKey


class FixTask(NamedTuple):
    """With `assumed`, the step is independent: it runs once, on a copy of the table as it was given.

    The copy has had the `assumed` steps, whose own changes stay in it. Without `assumed`, the step
    sees the table as the fixes before it have left it.
    """

    step: FixStep
    assumed: tuple[FixStep, ...] | None = None


class Conflict(NamedTuple):
    """Rows in which a fix wants other values than the one at position `rival` gave."""

    rival: int
    key: ColumnKey
    rows: pd.Index


@dataclass(eq=False)
class FixEffect:
    """For each column the old and new values of its changed cells, by row; and the rows that were dropped."""

    cells: list[tuple[ColumnKey, pd.Series, pd.Series]] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    failure: str = ""
    spared: list[int] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.dropped) or sum(len(old) for _, old, _ in self.cells)

    def add(self, key: ColumnKey, old: pd.Series, new: pd.Series) -> None:
        if (changed := differs(old, new)).any():
            self.cells.append((key, old, new) if changed.all() else (key, old[changed], new[changed]))

    def matches(self, other: "FixEffect") -> bool:
        """Whether both give the same cells the same values, and drop the same rows."""
        return (self.dropped, len(self.cells)) == (other.dropped, len(other.cells)) and all(
            key == theirs and a.index.equals(b.index) and not differs(a, b).any()
            for (key, _, a), (theirs, _, b) in zip(self.cells, other.cells, strict=True)
        )


class PostponedEffect:
    """An effect whose cells have been counted, and whose values are worked out when they are first shown."""

    def __init__(self, count: int, task: FixTask, given: WorkingFrame) -> None:
        self.count, self._task, self._given = count, task, given

    @cached_property
    def effect(self) -> FixEffect:
        return Copies(self._given).alone(self._task)[2]

    def __reduce__(self) -> tuple[type[FixEffect], tuple[object, ...]]:
        """A copy holds the changed cells, and not the whole table."""
        return FixEffect, (self.effect.cells, self.effect.dropped, self.effect.failure)


def applied(step: FixStep, frame: WorkingFrame) -> tuple[WorkingFrame, FixEffect]:
    """A step that fails changes nothing."""
    after, effect = frame, FixEffect()
    try:
        with warnings.catch_warnings(action="ignore"):
            columns, is_dropped = step.edit(frame)
            for key, values in columns.items():
                after, old, new = after.with_values(key, values)
                if len(old):
                    effect.cells.append((key, old, new))
    except Exception as cause:  # One awkward column must not stop the other fixes.
        return frame, FixEffect(failure=errors.reason(cause))
    if is_dropped is None:
        return after, effect
    effect.dropped = after.rows[is_dropped].tolist()
    return after.without(is_dropped), effect


def _name(step: FixStep, frame: WorkingFrame, read: list[pd.Series]) -> tuple[object, ...]:
    return repr(step), len(frame.rows), *map(id, read)


class Copies:
    """The table as it was given, and as independent fixes assume it. No step runs twice on a column."""

    def __init__(self, given: WorkingFrame) -> None:
        self.given = given
        # The columns that a step read are held, so that their ids stay theirs.
        self._known: dict[
            tuple[object, ...], tuple[list[pd.Series], dict[ColumnKey, pd.Series], FixEffect]
        ] = {}

    def remember(self, step: FixStep, before: WorkingFrame, after: WorkingFrame, effect: FixEffect) -> None:
        if (read := step.reads(before)) is not None:
            changed = {key: after.columns[key] for key, _, _ in effect.cells}
            self._known[_name(step, before, read)] = read, changed, effect

    def applied(self, step: FixStep, frame: WorkingFrame) -> tuple[WorkingFrame, FixEffect]:
        if (read := step.reads(frame)) is None:
            return applied(step, frame)
        if (name := _name(step, frame, read)) not in self._known:
            self.remember(step, frame, *applied(step, frame))
        _, columns, effect = self._known[name]
        after = replace(frame, columns=frame.columns | columns) if columns else frame
        return after, replace(effect, cells=list(effect.cells), conflicts=[])

    def after(self, steps: Sequence[FixStep]) -> WorkingFrame:
        frame = self.given
        for step in steps:
            frame, _ = self.applied(step, frame)
        return frame

    def alone(self, task: FixTask) -> tuple[WorkingFrame, WorkingFrame, FixEffect]:
        """An independent task's copy before and after its step, and what that changes in the given table."""
        before = self.after(task.assumed or ())
        after, effect = self.applied(task.step, before)
        cells, effect.cells = effect.cells, []
        for key, old, new in cells:
            if before.columns[key] is self.given.columns[key]:
                effect.cells.append((key, old, new))
            else:
                effect.add(key, self.given.columns[key].loc[new.index], new)
        return before, after, effect
