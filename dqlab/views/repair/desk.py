"""What the user has chosen and obtained in the tab, and the calls that its buttons stand for."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dqlab.common import errors
from dqlab.repair.fixes import Fixes
from dqlab.table.labels import ColumnKey
from dqlab.views import applied
from dqlab.views.jobs import Worker
from dqlab.views.repair.outcome import CleaningPane
from dqlab.views.repair.proposal import Proposal

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PAGE = 50
CONFIDENCES = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


class RepairViewModel:
    def __init__(self, dq: "DataQuality", worker: Worker) -> None:
        self.dq, self.worker = dq, worker
        self.proposals: list[Proposal] = []
        self.notes: tuple[str, ...] = ()
        self.asked_at: int | None = None
        self.proposed_at: int | None = None
        self.page, self.search, self.confidence = 0, "", 0.9
        self.sought: tuple[ColumnKey | None, str] | None = None
        self.previewed: CleaningPane | None = None
        self.applied: CleaningPane | None = None

    @property
    def is_stale(self) -> bool:
        return self.proposed_at not in (None, self.dq.revision)

    @property
    def ticked(self) -> list[Proposal]:
        return [one for one in self.proposals if one.is_ticked]

    @property
    def listed(self) -> list[Proposal]:
        """Those that the search leaves."""
        wanted = self.search.strip().casefold()
        return [one for one in self.proposals if wanted in f"{one.base} {one.base.reason}".casefold()]

    @property
    def found(self) -> list[Proposal]:
        """The fixes of the finding that the user came from."""
        return [one for one in self.proposals if self.sought and one.mends(*self.sought)]

    @property
    def confident(self) -> list[Proposal]:
        """The listed questions that are still open, and have at least the chosen confidence."""
        open_ones = (one for one in self.listed if one.base.question and not one.is_ticked)
        return [one for one in open_ones if one.base.confidence >= self.confidence]

    def chosen(self) -> Fixes:
        """A tick answers a question with yes."""
        for one in self.ticked:
            if one.problem:
                raise errors.BadValue(f"Correct or untick “{one.base}” first. {one.problem}")
        return Fixes(one.fix.accept() for one in self.ticked)

    def outdated(self, outcome: CleaningPane) -> str:
        if outcome.revision != self.dq.revision:
            return "The data or its settings have changed"
        is_same = not any(one.problem for one in self.ticked) and outcome.fixes == self.chosen()
        return "" if is_same else "The ticks or edits have changed"

    def seek(self, column: ColumnKey | None, finding: str) -> None:
        self.sought, self.search = (column, finding), ""
        if self.is_stale:  # The finding is of the present data.
            self.suggest()
        self._turn_to_found()

    def suggest(self) -> None:
        if self.worker.job is not None:
            return
        # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
        revision, snapshot = self.dq.revision, copy.copy(self.dq)
        self.asked_at = revision

        def work(**_pace: object) -> tuple[Fixes, list[Proposal]]:
            fixes = snapshot.suggest_fixes()
            return fixes, list(map(Proposal, fixes))

        def keep(made: tuple[Fixes, list[Proposal]]) -> None:
            earlier = self.proposals
            self.notes, self.proposals, self.proposed_at, self.page = made[0].notes, made[1], revision, 0
            for one in self.proposals:
                if twin := next((old for old in earlier if old.identity == one.identity), None):
                    earlier.remove(twin)
                    one.inherit(twin)
            self._turn_to_found()

        self.worker.start("Looking for fixes…", work, keep)

    def preview(self) -> None:
        self._clean("Trying the fixes on a copy…", partial(setattr, self, "previewed"))

    def apply(self) -> None:
        def keep(outcome: CleaningPane) -> None:
            self.applied = self.previewed = outcome
            applied.CLEANED[self.dq] = outcome.result

        tried = self.previewed
        if tried is not None and tried is not self.applied and not self.outdated(tried):
            keep(tried)
        else:
            self._clean("Cleaning a copy…", keep)

    def discard(self) -> None:
        if self.applied is not None and applied.CLEANED.get(self.dq) is self.applied.result:
            del applied.CLEANED[self.dq]
        if self.previewed is self.applied:
            self.previewed = None
        self.applied = None

    def _clean(self, title: str, keep: Callable[[CleaningPane], None]) -> None:
        fixes, revision, snapshot = self.chosen(), self.dq.revision, copy.copy(self.dq)
        self.worker.start(title, lambda **_pace: CleaningPane(snapshot, fixes, revision), keep)

    def _turn_to_found(self) -> None:
        if found := self.found:
            self.page, self.search = self.proposals.index(found[0]) // PAGE, ""
