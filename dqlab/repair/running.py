"""Applying a list of fixes, and keeping what each one changed."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.repair.imputing import Impute
from dqlab.repair.merging import as_texts, differs, has_text, merged, storable, typed
from dqlab.repair.slate import Slate
from dqlab.repair.step import Step
from dqlab.tables.labels import ColumnKey

MOST_PASSES = 5


class Task(NamedTuple):
    """With `assumed`, the step is independent: it runs once, on a copy of the table as it was given.

    The copy has had the `assumed` steps, whose own changes stay in it. Without `assumed`, the step
    sees the table as the fixes before it have left it.
    """

    step: Step
    assumed: tuple[Step, ...] | None = None


class Conflict(NamedTuple):
    """Rows in which a fix wants other values than the one at position `rival` gave."""

    rival: int
    key: ColumnKey
    rows: pd.Index


@dataclass(eq=False)
class Effect:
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
            self.cells.append((key, old[changed], new[changed]))

    def matches(self, other: "Effect") -> bool:
        """Whether both give the same cells the same values, and drop the same rows."""
        return (self.dropped, len(self.cells)) == (other.dropped, len(other.cells)) and all(
            key == theirs and a.index.equals(b.index) and not differs(a, b).any()
            for (key, _, a), (theirs, _, b) in zip(self.cells, other.cells, strict=True)
        )


def applied(step: Step, slate: Slate, effect: Effect) -> Slate:
    """A step that fails changes nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (columns, is_dropped), after = step.edit(slate), slate
            for key, values in columns.items():
                after = after.with_column(key, typed(slate.columns[key], values))
            effect.spared = step.spared(after).tolist()
    except Exception as cause:  # One awkward column must not stop the other fixes.
        effect.failure = errors.reason(cause)
        return slate
    for key in columns:
        effect.add(key, slate.columns[key], after.columns[key])
    if is_dropped is None:
        return after
    effect.dropped += after.rows[is_dropped].tolist()
    return after.without(is_dropped)


class Copies:
    """The table as it was given, and as independent fixes assume it. Many assume the same steps."""

    def __init__(self, given: Slate) -> None:
        self.given = given
        self._known: dict[tuple[str, ...], Slate] = {}

    def after(self, steps: Sequence[Step]) -> Slate:
        slate, names = self.given, tuple(map(repr, steps))
        for done, step in enumerate(steps, 1):
            if names[:done] not in self._known:
                self._known[names[:done]] = applied(step, slate, Effect())
            slate = self._known[names[:done]]
        return slate

    def alone(self, task: Task) -> tuple[Slate, Slate, Effect]:
        """An independent task's copy before and after its step, and what that changes in the given table."""
        before, own = self.after(task.assumed or ()), Effect()
        after = applied(task.step, before, own)
        effect = replace(own, cells=[])
        for key, _, new in own.cells:
            effect.add(key, self.given.columns[key].loc[new.index], new)
        return before, after, effect


def in_order(tasks: Sequence[Task]) -> list[int]:
    """Among independent fixes the parses go last, so that they also read what the others have written."""
    runs = itertools.groupby(range(len(tasks)), lambda at: tasks[at].assumed is None)
    return [
        at
        for is_in_turn, own in runs
        for at in (own if is_in_turn else sorted(own, key=lambda at: bool(tasks[at].step.parses)))
    ]


def run(tasks: Sequence[Task], given: Slate) -> tuple[Slate, list[Effect], bool]:
    """Also says whether the fixes that are not independent came to rest.

    Those run again until nothing changes, since one can bring up work for an earlier one.
    """
    slate, copies, done = given, Copies(given), dict[int, Effect]()
    for at in in_order(tasks):
        if tasks[at].assumed is None:
            slate = applied(tasks[at].step, slate, effect := Effect())
            effect.conflicts = _undone(effect, done)
        else:
            # A parse also reads what other fixes wrote, so only another parse can be at odds with it.
            rivals = {n: own for n, own in done.items() if tasks[n].step.parses or not tasks[at].step.parses}
            slate, effect = _independently(tasks[at], slate, copies, rivals)
        done[at] = effect
    effects, before = [done[at] for at in range(len(tasks))], given
    repeated = [
        (step, effect)
        for (step, assumed), effect in zip(tasks, effects, strict=True)
        if assumed is None and not (isinstance(step, Impute) and step.method == "auto")
    ]
    if not repeated or _is_same(before, slate):
        return slate, effects, True
    for _ in range(MOST_PASSES - 1):
        before, fresh = slate, [Effect() for _ in repeated]
        for (step, _), effect in zip(repeated, fresh, strict=True):
            slate = applied(step, slate, effect)
        if _is_same(before, slate):
            return before, effects, True
        for (_, total), effect in zip(repeated, fresh, strict=True):
            total.cells, total.dropped = total.cells + effect.cells, total.dropped + effect.dropped
    return slate, effects, False


def _independently(
    task: Task, slate: Slate, copies: Copies, rivals: dict[int, Effect]
) -> tuple[Slate, Effect]:
    """Where an earlier fix has given a cell another value, that stays."""
    before, after, wanted = copies.alone(task)
    effect, earlier = replace(wanted, cells=[], conflicts=[]), slate
    slate = slate.without(slate.rows.isin(wanted.dropped)) if wanted.dropped else slate
    if task.step.parses and not wanted.failure:
        key = slate.key(task.step.labels[0])
        is_untouched = slate.columns[key] is before.columns[key]
        slate = (
            slate.with_column(key, after.columns[key])
            if is_untouched
            else applied(task.step, slate, Effect())
        )
    for key, old, new in wanted.cells:
        current, given, assumed = slate.columns[key], copies.given.columns[key], before.columns[key]
        if not task.step.parses:
            is_untouched = current is given is assumed
            values = (
                after.columns[key] if is_untouched else merged(current, given, assumed, after.columns[key])
            )
            slate = slate.with_column(key, values)
        is_kept = np.ones(len(new), dtype=bool)
        if earlier.columns[key] is not given:
            rows = new.index.intersection(slate.rows)
            for conflict in _blamed(key, rows[differs(slate.columns[key].loc[rows], new.loc[rows])], rivals):
                effect.conflicts.append(conflict)
                is_kept &= ~new.index.isin(conflict.rows)
        effect.cells += [(key, old[is_kept], new[is_kept])] if is_kept.any() else []
    return slate, effect


def _blamed(key: ColumnKey, rows: pd.Index, rivals: dict[int, Effect]) -> Iterator[Conflict]:
    """Each row goes to the last fix that changed it."""
    for at, effect in reversed(rivals.items()):
        for own, _, new in effect.cells:
            if own == key and (is_theirs := rows.isin(new.index)).any():
                yield Conflict(at, key, rows[is_theirs])
                rows = rows[~is_theirs]


def _undone(effect: Effect, earlier: dict[int, Effect]) -> list[Conflict]:
    """The cells to which a fix gives back the value that an earlier one took away."""
    found = []
    for (key, _, new), (at, other) in itertools.product(effect.cells, earlier.items()):
        for own, old, _ in other.cells:
            if own == key and len(rows := new.index.intersection(old.index)):
                is_back = ~differs(old.loc[rows], new.loc[rows])
                found += [Conflict(at, key, rows[is_back])] if is_back.any() else []
    return found


def _is_same(a: Slate, b: Slate) -> bool:
    return len(a.rows) == len(b.rows) and not any(
        differs(old, new).any() for old, new in zip(a.columns.values(), b.columns.values(), strict=True)
    )


def finished(given: Slate, slate: Slate, effects: Sequence[Effect]) -> Slate:
    """With one type to a column. The `effects` are brought in line with the cells that this turns to text."""
    for key in {key for effect in effects for key, _, _ in effect.cells}:
        if (values := storable(given.columns[key], mixed := slate.columns[key])) is mixed:
            continue
        slate, is_unlisted = slate.with_column(key, values), differs(mixed, values)
        is_text = has_text(values)
        for effect in (own := [one for one in effects if any(key == cells[0] for cells in one.cells)]):
            cells, effect.cells = effect.cells, [one for one in effect.cells if one[0] != key]
            for _, old, new in (one for one in cells if one[0] == key):
                effect.add(key, old, as_texts(new) if is_text else new)
                is_unlisted &= ~slate.rows.isin(new.index)
        own[-1].add(key, given.columns[key].loc[slate.rows[is_unlisted]], values[is_unlisted])
    return slate


def unparsed(step: Step, slate: Slate) -> pd.Series | None:
    """The cells that are still text after a fix that parses."""
    if not step.parses or (values := slate.read(step.labels[0])).dtype.kind in "iufMb":
        return None
    return values[np.array([isinstance(value, str) for value in values.tolist()], dtype=bool)]
