"""The questions about filling gaps. A wide table has many, so they are counted here and filled on demand."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display, progress
from dqlab.detectors import chances
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.detectors.search import SeriesLayout, label_of
from dqlab.imputation.case import FEWEST_TO_FILL, fillable
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace
from dqlab.meanings.directions import is_circular
from dqlab.repair.effects import FixTask
from dqlab.repair.imputing import ImputeCells
from dqlab.repair.proposing.proposals import ProposalContext
from dqlab.repair.proposing.questions import Presumed
from dqlab.repair.step import make
from dqlab.table.labels import ColumnKey, as_key
from dqlab.table.rewriting import as_dtype_of

_MOST_MISSING, _LONGEST_GAP = 0.2, 12
_QUESTIONS = {
    "gaps": "Should the gaps in {} be filled with estimates?",
    "blanked": "Should estimates replace the cells of {} that other fixes would blank?",
}


def fillings(context: ProposalContext, series: SeriesLayout | None) -> None:
    """Outside a series, a value is often missing for a reason. There only blanked columns are offered."""
    search, blanked = context.search, {fix.column for fix in context.fixes if fix.kind.startswith("blank")}
    missing = {
        key: np.count_nonzero(pd.isna(context.frame.columns[key].array)) / len(context.frame.rows)
        for key in search.keys
        if search.is_measured(key, series) and (series or label_of(key) in blanked)
    }
    if not (keys := [key for key, share in missing.items() if 0 < share <= _MOST_MISSING]):
        return
    if series and not series.groups:  # The imputers also tell apart series that share no stamp.
        by = Workspace.of(search.parsed_state).arrangement.layout.by
        series = series._replace(groups=[label_of(key) for key in by if key in search.keys])
    lines = _Lines(context)
    for key in progress.steps(keys):
        # A line from 350 to 10 degrees passes through the opposite direction, and a median may lie there too.
        is_direction = is_circular(key, search.numbers(key).to_numpy())
        given: dict[str, object] = {"column": key, "method": "median"}
        if series:
            method = "last" if is_direction else "linear"
            given |= {"method": method, "max_gap": _LONGEST_GAP, "time": series.time, "groups": series.groups}
        elif is_direction:
            continue
        reason = f"{key} is {display.percent(missing[key])} missing. compare_imputers may find a better way."
        for only in _kinds_of_gaps(context, key):
            step, question = make("impute", given | {"only": only}), _QUESTIONS[only].format(key)
            if isinstance(step, ImputeCells) and step.method == "linear" and (counted := lines.counted(step)):
                context.ask(*counted, reason, question)
            else:
                context.propose("impute", reason, chances.EVEN, "", question, only=only, **given)


def _kinds_of_gaps(context: ProposalContext, key: ColumnKey) -> list[str]:
    given, now = context.search.given.columns[key], context.frame.columns[key]
    if now is given:
        return ["gaps"]
    came_missing = pd.isna(given.array)[context.frame.rows]
    has = {"gaps": came_missing.any(), "blanked": (pd.isna(now.array) & ~came_missing).any()}
    return [only for only in _QUESTIONS if has[only]]


class _Gaps(NamedTuple):
    """The cells that a step fills in a `column`: their `rows` there, and their `places` in the `task`."""

    column: pd.Series
    task: Task
    places: np.ndarray
    rows: np.ndarray

    def estimates(self) -> np.ndarray:
        return as_dtype_of(self.column, self.task.interpolated[self.places]).to_numpy(float)

    def matches(self, other: "_Gaps") -> bool:
        return np.array_equal(self.rows, other.rows) and np.array_equal(self.estimates(), other.estimates())


class _Lines:
    """What linear interpolation would fill in each column, from one arrangement of the rows."""

    def __init__(self, context: ProposalContext) -> None:
        self._copies, self._presumed = context.copies, Presumed.of(context)
        # By the ids of the columns that place the rows, which the copies keep alive.
        self._arranged: dict[Hashable, tuple[Workspace, Task]] = {}

    def counted(self, step: ImputeCells) -> tuple[FixTask, int] | None:
        """With the fewest fixes assumed that give the same values. None if only filling can tell."""
        *fewer, most = self._presumed.choices(step)
        if (gaps := self._gaps(step, self._copies.after(most))) is None:
            return None
        tried = ((assumed, self._gaps(step, self._copies.after(assumed))) for assumed in fewer)
        task = FixTask(step, next((assumed for assumed, own in tried if own and own.matches(gaps)), most))
        if step.only == "gaps":
            return task, len(gaps.rows)
        old = self._copies.given.read(step.column).iloc[gaps.rows]
        return task, int(np.count_nonzero(old.to_numpy(object) != gaps.estimates()))

    def _gaps(self, step: ImputeCells, frame: WorkingFrame) -> _Gaps | None:
        key = frame.key(step.column)
        if (column := frame.columns[key]).dtype.kind not in "iuf":
            return None
        placing = tuple(id(frame.columns.get(as_key(label))) for label in step.labels[1:])
        if placing not in self._arranged:
            space = Workspace.of(step.state(frame))
            self._arranged[placing] = space, space.task(key, [])
        space, task = self._arranged[placing]
        # An absent stamp, like an infinite value, is neither filled nor filled from.
        numbers = space.arranged(column.to_numpy(float, na_value=np.nan), np.inf)
        wanted = np.isnan(numbers)
        numbers[np.isinf(numbers)] = np.nan
        task, rows = replace(task, values=numbers, wanted=wanted), space.arrangement.rows
        if np.count_nonzero(rows >= 0) < len(column) or np.count_nonzero(task.known) < FEWEST_TO_FILL:
            return None
        places = np.flatnonzero(fillable(task, [_LONGEST_GAP], online=False, key=key)[0].wanted)
        came_missing = pd.isna(self._copies.given.columns[key].array.take(rows[places]))
        places = places[came_missing == (step.only == "gaps")]
        return _Gaps(column, task, places, rows[places])
