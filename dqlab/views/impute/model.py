"""What the user has chosen and obtained in the tab, and the calls that its buttons stand for."""

import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dqlab.common import errors
from dqlab.imputation.result import Imputation
from dqlab.imputation.workspace import FILLABLE
from dqlab.quality.steps.step import FillStep
from dqlab.table.labels import ColumnKey
from dqlab.views import applied, fields
from dqlab.views.impute.leaderboard import Leaderboard
from dqlab.views.scheduler import Worker
from dqlab.views.workspace import Revision, Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_STRETCHES = 60


class ColumnChoice(NamedTuple):
    name: str
    missing: int
    is_fillable: bool


class Gaps:
    """A column's gaps. `missing` counts cells, and `absent` the stamps that have no row."""

    def __init__(self, dq: "DataQuality", column: ColumnKey, name: str) -> None:
        pattern = dq.missing_pattern([column])
        self.column, self.name, self.figures = column, name, pattern.to_frame().iloc[0]
        self.missing, self.absent = int(self.figures["missing"]), int(self.figures["absent"])
        self.table, self.together = pattern.gaps, pattern.together
        self.stretches = dq.missing_map(bins=_STRETCHES).index.dropna() if len(self.table) else pd.Index([])


class ImputeViewModel:
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self.workspace, self.worker = workspace, worker
        self.online = self.add_rows = False
        self.budget = 30.0
        self.keys: tuple[ColumnKey, ...] = ()
        self.columns: dict[ColumnKey, ColumnChoice] = {}
        self.column: ColumnKey | None = None
        self.gaps: Gaps | None = None
        self.revision: Revision | None = None
        self._leaderboard: Leaderboard | None = None

    @property
    def dq(self) -> "DataQuality":
        return self.workspace.dq

    @property
    def filled(self) -> Imputation | None:
        """The result of the last step, if that is a fill."""
        steps = self.workspace.steps
        last = steps.done[-1].result if steps.done and not steps.is_stale else None
        return last if isinstance(last, Imputation) else None

    @property
    def leaderboard(self) -> Leaderboard | None:
        """The latest comparison, if it is of the chosen column."""
        return (
            self._leaderboard
            if self._leaderboard is not None and self._leaderboard.column == self.column
            else None
        )

    @property
    def terms(self) -> dict[str, bool]:
        """The options that a comparison and its filling share."""
        return {"online": self.online, "add_rows": self.add_rows and bool(self.gaps and self.gaps.absent)}

    @property
    def has_work(self) -> bool:
        return self.gaps is not None and bool(self.gaps.missing or self.terms["add_rows"])

    @property
    def outdated(self) -> str:
        if (board := self.leaderboard) and board.revision != self.revision:
            return "The data or its settings have changed since this comparison."
        if board and board.terms != self.terms:
            return "This comparison was made with other options, and filling keeps to those."
        return ""

    def column_choices(self) -> list[tuple[int, str]]:
        places = {key: at for at, key in enumerate(self.keys)}
        return [
            (places[key], f"{name} ({missing:,} missing)" if missing else name)
            for key, (name, missing, _) in self.columns.items()
        ]

    def read(self) -> None:
        """Takes in what `dq` holds now. It never compares."""
        dq, revision = self.dq, self.workspace.revision
        if revision != self.revision:
            self.gaps, self.columns = None, _columns(dq) if dq.metric("rows") else {}
            self.revision, self.keys = revision, dq.columns
        if self.column not in self.columns:
            self.column = next(iter(self.columns), None)
        if self.column is not None and (self.gaps is None or self.gaps.column != self.column):
            self.gaps = None  # So that a failure leaves no other column's gaps.
            self.gaps = Gaps(dq, self.column, self.columns[self.column].name)

    def compare(self) -> None:
        if (column := self.column) is None or not self.has_work:
            return
        name, terms, revision = self.columns[column].name, self.terms, self.workspace.revision
        # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
        compare = partial(
            copy.copy(self.dq).compare_imputers,
            column,
            budget=self.budget,
            online=terms["online"],
            add_rows=terms["add_rows"],
        )

        has_finished = self.leaderboard is not None and self.leaderboard.comparison.is_complete

        def work(**pace: Any) -> Leaderboard:
            comparison = compare(**pace)
            if comparison.best is None and not comparison.is_complete:
                raise errors.Stopped("The comparison was cancelled before any method was verified.")
            if has_finished and not comparison.is_complete:
                raise errors.Stopped("The comparison was cancelled. The earlier one stays.")
            return Leaderboard(comparison, column, terms, revision)

        self.worker.start(f"Comparing imputers on {name}", work, partial(setattr, self, "_leaderboard"))

    def fill(self) -> None:
        if (board := self.leaderboard) is None or board.picked is None:
            return
        online, add_rows = board.terms["online"], board.terms["add_rows"]
        step = self.workspace.steps.as_next(
            FillStep(board.column, board.picked, online, add_rows, self.budget)
        )
        work = applied.quietly(partial(self.workspace.draft().then, step))
        self.worker.start(f"Filling {self.columns[board.column].name}", work, self.workspace.commit)


def _columns(dq: "DataQuality") -> dict[ColumnKey, ColumnChoice]:
    """Those with gaps first; of these, the ones that can be filled, and then by what they lack."""
    profile, options = dq.profile(metrics=["kind", "missing_count"]), dq.options
    found = {}
    for key, name in fields.column_names(dq.columns).items():
        missing = profile.measure("missing_count", key).value
        is_fillable = profile.measure("kind", key).value in FILLABLE
        is_fillable = is_fillable and key.label not in (options.time, *options.by)
        found[key] = ColumnChoice(name, int(missing) if missing and missing > 0 else 0, is_fillable)
    order = sorted(found, key=lambda k: (not found[k].missing, not found[k].is_fillable, -found[k].missing))
    return {key: found[key] for key in order}
