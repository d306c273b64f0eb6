"""Applying a list of fixes, and keeping what each one changed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import progress
from dqlab.detectors.remedies.merging import as_texts, differs, has_text, merged, storable
from dqlab.detectors.remedies.recipes import as_text, correct, each
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair.cell_steps import Correct
from dqlab.repair.effects import Conflict, Copies, FixEffect, FixTask, applied
from dqlab.repair.imputing import ImputeCells
from dqlab.repair.step import FixStep
from dqlab.table.labels import ColumnKey, as_key

MOST_PASSES = 5


def in_order(tasks: Sequence[FixTask]) -> list[int]:
    """Among independent fixes the parses go last, so that they also read what the others have written."""
    runs = itertools.groupby(range(len(tasks)), lambda at: tasks[at].assumed is None)
    return [
        at
        for is_in_turn, own in runs
        for at in (own if is_in_turn else sorted(own, key=lambda at: bool(tasks[at].step.parses)))
    ]


def run(tasks: Sequence[FixTask], given: WorkingFrame) -> tuple[WorkingFrame, list[FixEffect], bool]:
    """Also says whether the fixes that are not independent came to rest.

    Those run again until nothing changes, since one can bring up work for an earlier one.
    """
    frame, copies, done = given, Copies(given), dict[int, FixEffect]()
    for at in progress.steps(in_order(tasks)):
        if tasks[at].assumed is None:
            frame, effect = applied(tasks[at].step, frame)
            effect.spared = [] if effect.failure else tasks[at].step.spared(frame).tolist()
            effect.conflicts = _undone(effect, done)
        else:
            # A parse also reads what other fixes wrote, so only another parse can be at odds with it.
            rivals = {n: own for n, own in done.items() if tasks[n].step.parses or not tasks[at].step.parses}
            frame, effect = _independently(tasks[at], frame, copies, rivals)
        done[at] = effect
    for at, (step, assumed) in enumerate(tasks):
        if isinstance(step, Correct) and step.always and assumed is not None and not done[at].failure:
            done[at].conflicts += _joined(step, copies.after(assumed), frame, done)
    effects, before = [done[at] for at in range(len(tasks))], given
    repeated = [
        (step, effect)
        for (step, assumed), effect in zip(tasks, effects, strict=True)
        if assumed is None and not (isinstance(step, ImputeCells) and step.method == "auto")
    ]
    if not repeated or _is_same(before, frame):
        return frame, effects, True
    for _ in range(MOST_PASSES - 1):
        before, fresh = frame, []
        for step, _ in repeated:
            frame, effect = applied(step, frame)
            fresh.append(effect)
        if _is_same(before, frame):
            return before, effects, True
        for (_, total), effect in zip(repeated, fresh, strict=True):
            total.cells, total.dropped = total.cells + effect.cells, total.dropped + effect.dropped
    return frame, effects, False


def _independently(
    task: FixTask, frame: WorkingFrame, copies: Copies, rivals: dict[int, FixEffect]
) -> tuple[WorkingFrame, FixEffect]:
    """Where an earlier fix has given a cell another value, that stays."""
    before, after, wanted = copies.alone(task)
    effect, earlier = replace(wanted, cells=[]), frame
    effect.spared = [] if wanted.failure else task.step.spared(after).tolist()
    frame = frame.without(frame.rows.isin(wanted.dropped)) if wanted.dropped else frame
    if task.step.parses and not wanted.failure:
        key = frame.key(task.step.labels[0])
        is_untouched = frame.columns[key] is before.columns[key]
        frame = frame.with_column(key, after.columns[key]) if is_untouched else applied(task.step, frame)[0]
    for key, old, new in wanted.cells:
        current, given, assumed = frame.columns[key], copies.given.columns[key], before.columns[key]
        if not task.step.parses:
            changed = after.columns[key]
            # No other fix has touched the column, and each cell that this one changes is new.
            if current is assumed and (assumed is given or differs(assumed, changed).sum() == len(new)):
                frame, effect.cells = frame.with_column(key, changed), [*effect.cells, (key, old, new)]
                continue
            frame = frame.with_column(key, merged(current, given, assumed, changed))
        is_kept = np.ones(len(new), dtype=bool)
        if earlier.columns[key] is not given:
            rows = new.index.intersection(frame.rows)
            for conflict in _blamed(key, rows[differs(frame.columns[key].loc[rows], new.loc[rows])], rivals):
                effect.conflicts.append(conflict)
                is_kept &= ~new.index.isin(conflict.rows)
        effect.cells += [(key, old[is_kept], new[is_kept])] if is_kept.any() else []
    return frame, effect


def _blamed(key: ColumnKey, rows: pd.Index, rivals: dict[int, FixEffect]) -> Iterator[Conflict]:
    """Each row goes to the last fix that changed it."""
    for at, effect in reversed(rivals.items()):
        for own, _, new in effect.cells:
            if own == key and (is_theirs := rows.isin(new.index)).any():
                yield Conflict(at, key, rows[is_theirs])
                rows = rows[~is_theirs]


def _joined(
    step: Correct, assumed: WorkingFrame, frame: WorkingFrame, done: dict[int, FixEffect]
) -> list[Conflict]:
    """Rows that another fix has moved into a group with the user's own entry, which they do not get."""
    listed = set(map(as_text, step.always or ()))
    entries = {key: value for key, value in step.table.items() if as_text(key) in listed}
    values, keys = frame.read(step.column), frame.read(step.by)
    was_outside = ~each(assumed.read(step.by).loc[frame.rows], as_text).isin(listed)
    rows = frame.rows[differs(values, correct(values, keys, entries)) & was_outside.to_numpy()]
    return [one._replace(key=frame.key(step.column)) for one in _blamed(as_key(step.by), rows, done)]


def _undone(effect: FixEffect, earlier: dict[int, FixEffect]) -> list[Conflict]:
    """The cells to which a fix gives back the value that an earlier one took away."""
    found = []
    for (key, _, new), (at, other) in itertools.product(effect.cells, earlier.items()):
        for own, old, _ in other.cells:
            if own == key and len(rows := new.index.intersection(old.index)):
                is_back = ~differs(old.loc[rows], new.loc[rows])
                found += [Conflict(at, key, rows[is_back])] if is_back.any() else []
    return found


def _is_same(a: WorkingFrame, b: WorkingFrame) -> bool:
    return len(a.rows) == len(b.rows) and not any(
        differs(old, new).any() for old, new in zip(a.columns.values(), b.columns.values(), strict=True)
    )


def finished(given: WorkingFrame, frame: WorkingFrame, effects: Sequence[FixEffect]) -> WorkingFrame:
    """With one type to a column. The `effects` are brought in line with the cells that this turns to text."""
    for key in {key for effect in effects for key, _, _ in effect.cells}:
        if (values := storable(given.columns[key], mixed := frame.columns[key])) is mixed:
            continue
        frame, is_unlisted = frame.with_column(key, values), differs(mixed, values)
        is_text = has_text(values)
        for effect in (own := [one for one in effects if any(key == cells[0] for cells in one.cells)]):
            cells, effect.cells = effect.cells, [one for one in effect.cells if one[0] != key]
            for _, old, new in (one for one in cells if one[0] == key):
                effect.add(key, old, as_texts(new) if is_text else new)
                is_unlisted &= ~frame.rows.isin(new.index)
        own[-1].add(key, given.columns[key].loc[frame.rows[is_unlisted]], values[is_unlisted])
    return frame


def unparsed(step: FixStep, frame: WorkingFrame) -> pd.Series | None:
    """The cells that are still text after a fix that parses."""
    if not step.parses or (values := frame.read(step.labels[0])).dtype.kind in "iufMb":
        return None
    return values[np.array([isinstance(value, str) for value in values.tolist()], dtype=bool)]
