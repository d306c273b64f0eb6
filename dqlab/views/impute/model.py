"""What the user has chosen and obtained in the tab, and the calls that its buttons stand for."""

import copy
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dqlab.common import errors
from dqlab.imputation.plain_models import LINEAR, plain_model
from dqlab.imputation.ranking import Ranking
from dqlab.imputation.recommendation import Priority
from dqlab.imputation.result import Imputation
from dqlab.imputation.workspace import FILLABLE
from dqlab.quality.steps.history import StepDraft
from dqlab.quality.steps.step import FillStep
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.views import applied, fields
from dqlab.views.impute.leaderboard import Leaderboard
from dqlab.views.impute.shortlist import ImputerLookup, Prediction, Shortlist
from dqlab.views.scheduler import Worker
from dqlab.views.workspace import Revision, Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_STRETCHES = 60
# The ways to choose a method.
HIDING, LOOKUP, TASK = "hiding", "lookup", "task"


class ColumnChoice(NamedTuple):
    name: str
    missing: int
    is_fillable: bool
    is_categorical: bool


class Gaps:
    """A column's gaps. `missing` counts cells, and `absent` the stamps that have no row."""

    def __init__(self, dq: "DataQuality", column: ColumnKey, name: str) -> None:
        pattern = dq.missing_pattern([column])
        self.column, self.name, self.figures = column, name, pattern.to_frame().iloc[0]
        self.missing, self.absent = int(self.figures["missing"]), int(self.figures["absent"])
        self.table, self.together = pattern.gaps, pattern.together
        self.is_of_things = dq.structure().kind == meanings.ENTITIES
        self.stretches = dq.missing_map(bins=_STRETCHES).index.dropna() if len(self.table) else pd.Index([])


class ImputeViewModel:
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self.workspace, self.worker = workspace, worker
        self.online = self.add_rows = False
        self.budget = 30.0
        self.way, self.model = HIDING, LINEAR
        self.priority: Priority = "accuracy"
        self.target: ColumnKey | None = None
        self.keys: tuple[ColumnKey, ...] = ()
        self.columns: dict[ColumnKey, ColumnChoice] = {}
        self.column: ColumnKey | None = None
        self.gaps: Gaps | None = None
        self.revision: Revision | None = None
        self._leaderboard: Leaderboard | None = None
        self._last_fill: tuple[Leaderboard | Shortlist, Revision] | None = None
        self._shortlists: dict[str, Shortlist] = {}
        self._looked_up: tuple[ImputerLookup, Revision | None] | None = None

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
        """The latest comparison on hidden values, if it is of the chosen column."""
        board = self._leaderboard
        return board if self.way == HIDING and board and board.column == self.column else None

    @property
    def shortlist(self) -> Shortlist | None:
        """That of the chosen way. One from the look-up table shows only while it is up to date."""
        found = self._shortlists.get(self.way)
        is_behind = self.way == LOOKUP and found and (found.question, found.revision) != self._to_look_up
        return None if is_behind else found

    @property
    def ranking(self) -> Leaderboard | Shortlist | None:
        return self.leaderboard or self.shortlist

    @property
    def targets(self) -> list[ColumnKey]:
        return [key for key in self.keys if key in self.columns and self.columns[key].is_fillable]

    @property
    def next_to_fill(self) -> ColumnKey | None:
        return next((key for key, one in self.columns.items() if one.missing and one.is_fillable), None)

    @property
    def can_fill(self) -> bool:
        is_free = self.worker.job is None and not self.workspace.shows_before
        return is_free and self.has_work and self.column != self._unseen

    @property
    def _unseen(self) -> ColumnKey | None:
        """The target of the comparison that is shown."""
        asked = self.shortlist and self.shortlist.question
        return asked.target if isinstance(asked, Prediction) else None

    @property
    def _to_look_up(self) -> tuple[ImputerLookup, Revision | None] | None:
        return (
            None
            if self.column is None
            else (ImputerLookup(self.column, self.priority, self.online), self.revision)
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
        board = self.leaderboard
        if (ranking := self.ranking) and not self._is_current(ranking):
            return "The data or its settings have changed since this comparison."
        if board and board.terms != self.terms:
            return "This comparison was made with other options, and filling keeps to those."
        asked = self.shortlist and self.shortlist.question
        if isinstance(asked, Prediction) and asked[:3] != (self.target, self.model, self.online):
            return "This comparison was made with another target, model or options."
        return ""

    def _is_current(self, ranking: Leaderboard | Shortlist) -> bool:
        return ranking.revision == self.revision or self._last_fill == (ranking, self.revision)

    def column_choices(self) -> list[tuple[int, str]]:
        places = {key: at for at, key in enumerate(self.keys)}
        return [
            (places[key], f"{name} ({missing:,} missing)" if missing else name)
            for key, (name, missing, *_) in self.columns.items()
        ]

    def target_choices(self) -> list[tuple[int | str, str]]:
        targets = set(self.targets)
        named = [(at, self.columns[key].name) for at, key in enumerate(self.keys) if key in targets]
        return [("", "choose a column…"), *named]

    def read(self) -> None:
        """Takes in what `dq` holds now. It never compares."""
        dq, revision = self.dq, self.workspace.revision
        if revision != self.revision:
            self.gaps, self.columns = None, _columns(dq) if dq.metric("rows") else {}
            self.revision, self.keys = revision, dq.columns
        if self.column not in self.columns:
            self.column = next(iter(self.columns), None)
        if self.target not in self.targets:
            self.target = None
        if self.column is not None and (self.gaps is None or self.gaps.column != self.column):
            self.gaps = None  # So that a failure leaves no other column's gaps.
            self.gaps = Gaps(dq, self.column, self.columns[self.column].name)

    def look_up(self) -> None:
        """It runs no imputer, so it needs no button. One that failed is not tried again."""
        wanted = self._to_look_up
        if wanted is None or wanted == self._looked_up or self.worker.job or not self.has_work:
            return
        self._looked_up, revision, snapshot = wanted, self.workspace.revision, copy.copy(self.dq)
        asked = wanted[0]

        def work(**_pace: object) -> Shortlist:
            found = snapshot.recommend_imputer(asked.column, priority=asked.priority, online=asked.online)
            return Shortlist(found, asked, revision)

        self.worker.start("Looking it up", work, partial(self._shortlists.__setitem__, LOOKUP))

    def compare_for_target(self) -> None:
        if (target := self.target) is None:
            return
        is_classifier = self.columns[target].is_categorical or self.dq.metric("distinct", target) == 2
        asked, revision = Prediction(target, self.model, self.online, is_classifier), self.workspace.revision
        snapshot, budget, earlier = copy.copy(self.dq), self.budget, self.shortlist and self.shortlist.result

        def work(progress: Callable[[float, str], None], cancel: threading.Event) -> Shortlist:
            model = plain_model(asked.model, is_classifier=is_classifier)
            comparison = snapshot.compare_imputers_for(
                model, target, online=asked.online, budget=budget, progress=progress, cancel=cancel
            )
            _check_worth_showing(comparison, earlier)
            return Shortlist(comparison, asked, revision)

        title = f"Comparing imputers for predicting {self.columns[target].name}"
        self.worker.start(title, work, partial(self._shortlists.__setitem__, TASK))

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

        earlier = self.leaderboard and self.leaderboard.comparison

        def work(**pace: Any) -> Leaderboard:
            comparison = compare(**pace)
            _check_worth_showing(comparison, earlier)
            return Leaderboard(comparison, column, terms, revision)

        self.worker.start(f"Comparing imputers on {name}", work, partial(setattr, self, "_leaderboard"))

    def fill(self) -> None:
        ranking, column = self.ranking, self.column
        if ranking is None or ranking.picked is None or column is None or column == self._unseen:
            return
        if isinstance(ranking, Leaderboard):
            online, add_rows = ranking.terms["online"], ranking.terms["add_rows"]
        else:
            online, add_rows = ranking.question.online, self.terms["add_rows"]
        step = FillStep(column, ranking.picked, online, add_rows, self.budget, self._unseen)
        work = applied.quietly(partial(self.workspace.draft().then, self.workspace.steps.as_next(step)))
        was_current = self._is_current(ranking)

        def keep(draft: StepDraft) -> None:
            self.workspace.commit(draft)
            if was_current:  # Its own fill does not outdate a comparison.
                self._last_fill = ranking, self.workspace.revision

        self.worker.start(f"Filling {self.columns[column].name}", work, keep)


def _check_worth_showing(comparison: Ranking, earlier: object) -> None:
    """A cancelled comparison shows what it has, but never in place of a finished one."""
    if comparison.is_complete:
        return
    if comparison.best is None:
        raise errors.Stopped("The comparison was cancelled before any method was verified.")
    if isinstance(earlier, Ranking) and earlier.is_complete:
        raise errors.Stopped("The comparison was cancelled. The earlier one stays.")


def _columns(dq: "DataQuality") -> dict[ColumnKey, ColumnChoice]:
    """Those with gaps first; of these, the ones that can be filled, and then by what they lack."""
    profile, options = dq.profile(metrics=["kind", "missing_count"]), dq.options
    found = {}
    for key, name in fields.column_names(dq.columns).items():
        missing = profile.measure("missing_count", key).value
        kind = profile.measure("kind", key).value
        is_fillable = kind in FILLABLE and key.label not in (options.time, *options.by)
        found[key] = ColumnChoice(
            name,
            int(missing) if missing and missing > 0 else 0,
            is_fillable,
            kind not in (kinds.NUMBER, kinds.DURATION),
        )
    order = sorted(found, key=lambda k: (not found[k].missing, not found[k].is_fillable, -found[k].missing))
    return {key: found[key] for key in order}
