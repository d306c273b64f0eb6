"""The result of applying fixes: the new frame, and the log that leads back to the old one."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.anomalies.drift import drift
from dqlab.common import display, errors
from dqlab.common.types import TableLike
from dqlab.detectors.remedies.merging import differs, objects
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.detectors.score import Score, score
from dqlab.detectors.search import state_like
from dqlab.metrics.scope import ALL
from dqlab.metrics.table import labels_of
from dqlab.repair import running
from dqlab.repair.effects import Conflict, FixEffect
from dqlab.repair.fix import Fix
from dqlab.state import holder
from dqlab.state.options import AUTO, Options
from dqlab.state.state import State
from dqlab.table.frames import to_table
from dqlab.table.labels import ColumnKey
from dqlab.table.rewriting import Original

_SHOWN = 5


def original_of(state: State) -> Original:
    return Original.of(state.store.tables())


def _held(values: pd.Series) -> object:
    """What a column's Arrow type goes by. More categories of one kind leave it as it is."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category", values.dtype.categories.inferred_type
    return str(values.dtype)


def clean_data(data: TableLike, fixes: Sequence[Fix]) -> "Cleaning":
    return Cleaning(Original.of([to_table(data)[0]]), fixes, holder.options_of(data))


def conflicts_in(fixes: Sequence[Fix], effects: Sequence[FixEffect]) -> Iterator[tuple[Fix, Conflict, str]]:
    """Each with the later of its two fixes, and in words."""
    for fix, effect in zip(fixes, effects, strict=True):
        for one in effect.conflicts:
            cells = f"{display.count(len(one.rows), 'cell')} of {one.key}"
            outcome = "The second undoes the first." if fix._assumed is None else "The first decides."
            yield fix, one, f"“{fixes[one.rival]}” and “{fix}” conflict in {cells}. {outcome}"


class Cleaning(display.Result):
    """A cleaned table with the log of its changes, from `dq.clean` or `Fixes.apply`.

    Rows are named by their position in the original.

    Attributes
    ----------
    data
        The cleaned table, of the same type as the original.
    notes
        What could not be applied or parsed, and how many questions were left unanswered.

    Examples
    --------
    >>> import dqlab
    >>> dq = dqlab.DataQuality(pd.DataFrame({"city": ["Boston ", "Reno"]}))
    >>> cleaning = dq.clean(dq.suggest_fixes())
    >>> cleaning.changes[["row", "old", "new"]].to_numpy().tolist()
    [[0, 'Boston ', 'Boston']]
    >>> cleaning.undo()["city"].tolist()
    ['Boston ', 'Reno']
    """

    def __init__(self, original: Original, fixes: Sequence[Fix], options: Options) -> None:
        self._original, self._options, self._before = original, options, WorkingFrame.of(original.frame)
        self._fixes, asked = (
            [fix for fix in fixes if not fix.question],
            sum(bool(fix.question) for fix in fixes),
        )
        self._parsed, self._effects, is_settled = running.run(
            [fix._task for fix in self._fixes], self._before
        )
        self._after = running.finished(self._before, self._parsed, self._effects)
        self.data = self._like_the_original(self._after.to_frame())
        notes = [f"Not applied: {fix}. {effect.failure}" for fix, effect in self._pairs if effect.failure]
        notes += [words for _, _, words in conflicts_in(self._fixes, self._effects)]
        notes += [self._sparing(fix, effect.spared) for fix, effect in self._pairs if effect.spared]
        for (fix, _), left in zip(self._pairs, self._unparsed, strict=True):
            if left is not None and len(left):
                count = display.count(len(left), "value")
                shown = display.listing([display.quoted(value) for value in left.unique()], _SHOWN)
                notes.append(
                    f"In {fix.column}, {count} stayed unparsed, so the column is still text: {shown}."
                )
        if not is_settled:
            notes.append("Some fixes undo one another, so cleaning again would change more.")
        if asked:
            notes.append(f"{display.count(asked, 'question')} went unanswered, and unapplied.")
        self.notes = tuple(notes)

    @property
    def _pairs(self) -> list[tuple[Fix, FixEffect]]:
        return list(zip(self._fixes, self._effects, strict=True))

    def _sparing(self, fix: Fix, rows: list[int]) -> str:
        keys = self._before.read(fix.parameters["by"]).loc[rows].unique()
        return (
            f"“{fix}” left {display.count(len(rows), 'cell')}, as their own groups do not outvote them: "
            f"{display.listing(list(map(display.quoted, keys)))}. To change them, list these under always."
        )

    @cached_property
    def _unparsed(self) -> list[pd.Series | None]:
        """Each cell is reported once, under the last fix that tried it."""
        found: list[pd.Series | None] = []
        for at, (fix, effect) in enumerate(self._pairs):
            is_tried_again = fix._step.parses and any(
                (later.kind, later.column) == (fix.kind, fix.column) for later in self._fixes[at + 1 :]
            )
            found.append(
                None if effect.failure or is_tried_again else running.unparsed(fix._step, self._parsed)
            )
        return found

    def _like_the_original(self, frame: pd.DataFrame) -> TableLike:
        if (schema := self._original.arrow_schema) is None:
            given = self._options.given() | {"by": list(self._options.by), "key": list(self._options.key)}
            with contextlib.suppress(errors.Error):
                (new := holder.of_frame(frame)).configure(given)
                before, after = self._options.layout, new.current().options.layout
                if before and before.time and given["time"] == AUTO and not (after and after.time):
                    new.configure({"time": before.time.label})
            return frame
        for at, (old, new) in enumerate(
            zip(self._before.columns.values(), self._after.columns.values(), strict=True)
        ):
            if _held(new) != _held(old):
                schema = schema.set(at, pa.field(schema.names[at], pa.null()))
        return replace(self._original, arrow_schema=schema).like(frame)

    def _reasons(self) -> dict[ColumnKey | None, pd.Series]:
        """For each column, and for the dropped rows, the fixes that touched each row."""
        found: dict[ColumnKey | None, pd.Series] = {}
        for fix, effect in self._pairs:
            touched = [
                (None, pd.Index(effect.dropped, dtype=int)),
                *((key, old.index) for key, old, _ in effect.cells),
            ]
            for key, rows in touched:
                own, known = pd.Series(str(fix), rows, dtype=object), found.get(key)
                if known is not None:
                    both = known.index.intersection(rows)
                    own[both] = known[both].where(
                        known[both].str.endswith(str(fix)), known[both] + f"; {fix}"
                    )
                    own = pd.concat([known.drop(both), own])
                found[key] = own
        return found

    @cached_property
    def _log(self) -> list[tuple[ColumnKey | None, pd.Series, np.ndarray, np.ndarray]]:
        """Each entry has a column, the reasons by row, and the old and new values."""
        reasons, log = self._reasons(), []
        dropped = reasons.pop(None, pd.Series([], pd.Index([], dtype=int), dtype=object))
        for key in (key for key in self._before.columns if key in reasons):
            own = reasons[key][~reasons[key].index.isin(dropped.index)]
            old, new = self._before.columns[key].loc[own.index], self._after.columns[key].loc[own.index]
            is_changed = differs(old, new)
            log.append((key, own[is_changed], old.to_numpy(object)[is_changed], objects(new)[is_changed]))
        cells = [values.loc[dropped.index].to_numpy(object) for values in self._before.columns.values()]
        rows = np.fromiter(zip(*cells, strict=True), object, len(dropped))
        return [*log, (None, dropped, rows, np.full(len(dropped), None))]

    @property
    def changes(self) -> pd.DataFrame:
        """A row for each changed cell. A dropped row has no `column`, and all its values as `old`."""
        parts = [
            pd.DataFrame(
                {
                    "row": reasons.index.to_numpy(np.int64),
                    "column": labels_of([key or ColumnKey(None)] * len(reasons)),
                    "old": pd.Series(old, dtype=object),
                    "new": pd.Series(new, dtype=object),
                    "reason": pd.Series(reasons.to_numpy(), dtype=str),
                    "position": pd.array(
                        [key and list(self._before.columns).index(key)] * len(reasons), "Int64"
                    ),
                }
            )
            for key, reasons, old, new in self._log
        ]
        filled = [part for part in parts if len(part)] or parts
        return pd.concat(filled).sort_values("row", kind="stable", ignore_index=True)

    @property
    def dropped(self) -> np.ndarray:
        """The positions of the rows that were dropped."""
        return np.sort(self._log[-1][1].index.to_numpy(np.int64))

    def undo(self) -> TableLike:
        """The original, rebuilt from the cleaned values and the log."""
        *edits, (_, dropped, rows, _) = self._log
        source, columns = self._before.source, {}
        for at, (key, values) in enumerate(self._after.columns.items()):
            cells = np.empty(len(source), dtype=object)
            cells[values.index] = values.to_numpy(object)
            cells[dropped.index] = np.fromiter((row[at] for row in rows), object, len(rows))
            for reasons, old in ((reasons, old) for own, reasons, old, _ in edits if own == key):
                cells[reasons.index] = old
            is_missing = source.iloc[:, at].isna().to_numpy()  # A new dtype may spell a gap in its own way.
            cells[is_missing] = source.iloc[:, at].to_numpy(object)[is_missing]
            restored, dtype = pd.Series(cells, dtype=object), source.dtypes.iloc[at]
            columns[key] = (
                restored if dtype == np.dtype(object) else pd.Series(objects(restored).tolist(), dtype=dtype)
            )
        return self._original.like(replace(self._before, columns=columns).to_frame())

    @property
    def problems(self) -> pd.DataFrame:
        """The fixes that could not be applied, their conflicts, and the cells that could not be parsed."""
        rows: list[tuple[object, ...]] = [
            (str(fix), one.key.label, row, self._before.columns[one.key].loc[row], words)
            for fix, one, words in conflicts_in(self._fixes, self._effects)
            for row in one.rows
        ]
        for (fix, effect), left in zip(self._pairs, self._unparsed, strict=True):
            if effect.failure:
                rows.append((str(fix), fix.column, None, None, effect.failure))
            message = f"It is not {fix._step.parses} that this fix knows."
            rows += [] if left is None else [(str(fix), fix.column, *cell, message) for cell in left.items()]
        frame = pd.DataFrame(rows, columns=["fix", "column", "row", "value", "message"], dtype=object)
        return frame.astype({"row": "Int64"})

    @cached_property
    def _states(self) -> tuple[State, State]:
        return state_like(self._before.source, self._options), state_like(
            self._after.to_frame(), self._options
        )

    @cached_property
    def score_before(self) -> Score:
        """The unweighted score of the original."""
        return score(self._states[0], weighted=False)

    @cached_property
    def score_after(self) -> Score:
        """The unweighted score of the cleaned table."""
        return score(self._states[1], weighted=False)

    @property
    def moved(self) -> pd.DataFrame:
        """For each column, how far its distribution moved, as `dq.drift` has it, and its `changed` cells."""
        before, after = self._states
        # "12 oz" and 12 mean the same, so both sides are parsed.
        if parsing := [fix._task for fix in self._fixes if fix._step.parses]:
            before = state_like(running.run(parsing, self._before)[0].to_frame(), self._options)
        counts = {key: len(reasons) for key, reasons, _, _ in self._log}
        frame = drift(after, before, (None, None), (None, None), ALL)
        return frame.assign(changed=[counts.get(key, 0) for key in self._before.columns])

    def to_frame(self) -> pd.DataFrame:
        """A row for each fix that was tried: the `cells` that it changed and the rows that it `dropped`."""
        rows = [
            (str(fix), fix.column, sum(len(old) for _, old, _ in e.cells), len(e.dropped), e.failure)
            for fix, e in self._pairs
        ]
        frame = pd.DataFrame(rows, columns=["fix", "column", "cells", "dropped", "problem"], dtype=object)
        return frame.astype({"fix": str, "cells": int, "dropped": int, "problem": str})

    def _heading(self) -> str:
        *cells, dropped = (len(reasons) for _, reasons, _, _ in self._log)
        before, after = (display.percent(own) or "none" for own in (self.score_before, self.score_after))
        rows = f" and dropped {display.count(dropped, 'row')}" if dropped else ""
        return f"Changed {display.count(sum(cells), 'cell')}{rows}. The score went from {before} to {after}."

    def _table(self) -> pd.DataFrame:
        moved = self.moved.set_axis(list(map(str, self._before.columns)))
        moved = moved[(moved["changed"] > 0) | bool(len(self._log[-1][1]))]
        columns = {"column": moved.index, "changed": moved["changed"], "kind now": moved["kind"]}
        return pd.DataFrame(columns | {"moved (Jensen-Shannon)": moved["jensen_shannon"].round(4)}).map(
            display.cell
        )

    def _notes(self) -> list[str]:
        parts = {
            name: [
                display.percent(score.parts[name]) or "none"
                for score in (self.score_before, self.score_after)
            ]
            for name in self.score_before.parts
        }
        moves = [
            f"{name} from {before} to {after}" for name, (before, after) in parts.items() if before != after
        ]
        return [f"In the score, {display.listing(moves, 4)}.", *self.notes] if moves else list(self.notes)
