"""The proposed fixes with the user's ticks and edits, and the calls that the tab's buttons stand for."""

import copy
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING

from dqlab.common import errors
from dqlab.common.progress import listening, stage
from dqlab.quality.steps.history import StepDraft
from dqlab.quality.steps.step import RepairStep
from dqlab.repair.fix import Fix
from dqlab.repair.fixes import Fixes
from dqlab.table.labels import ColumnKey, as_key
from dqlab.views import fields
from dqlab.views.gate import lacks_rows
from dqlab.views.repair.preview import RepairPreview
from dqlab.views.review import ReviewItem, ReviewList
from dqlab.views.scheduler import Worker
from dqlab.views.workspace import Revision, Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

Progress = Callable[[float, str], None]

PAGE = 50
# The argument that holds a fix's entries, and those that are single numbers.
_ENTRIES = {"map": "mapping", "correct": "table", "collapse": "choices"}
BOUNDS = {"low": "Below", "high": "Above", "size": "Jumps of over", "max_rows": "Most rows"}
# A finding's cells may be mended under another name: a key that repeats in copies of a row goes with them.
_COVERED = {"numbers_as_text": "numbers_with_units", "duplicate_keys": "duplicate_rows"}


class Proposal(ReviewItem[Fix, Hashable]):
    """A proposed fix. Its boxes are its `bounds`, by name, or its `entries`, by their old value."""

    def __init__(self, base: Fix) -> None:
        super().__init__("fix", base)
        given = base.parameters
        self.examples = base.examples
        self.identity = (base.kind, base.column, base.finding, base.question, given.get("by"))
        self.by, self._has_markers = given.get("by"), bool(given.get("missing"))
        self.entries: dict[Hashable, object] = given.get(_ENTRIES.get(base.kind, "")) or {}
        self.bounds: dict[Hashable, object] = {
            name: given[name] for name in BOUNDS if name in given and not given.get("values")
        }
        self.dropped: set[Hashable] = set()
        self.search = ""
        self.is_ticked, self.is_open = not base.question, False

    @property
    def words(self) -> str:
        return f"{self.base} {self.base.reason}"

    @property
    def is_edited(self) -> bool:
        return bool(self.typed or self.dropped)

    def listed_entries(self) -> list[tuple[int, Hashable, object]]:
        """With their places. A table also has the sound groups, so those behind the examples come first."""
        wanted, seen = self.search.strip().lower(), set(map(fields.spelled, self.examples["new"]))
        every = ((at, old, new) for at, (old, new) in enumerate(self.entries.items()))
        found = [(at, old, new) for at, old, new in every if wanted in f"{old} {new}".lower()]
        return sorted(found, key=lambda entry: fields.spelled(entry[2]) not in seen)

    def mends(self, column: ColumnKey | None, finding: str) -> bool:
        own = self.base.column
        takes_markers = finding == "disguised_missing" and self._has_markers
        is_its_kind = takes_markers or self.base.finding in (finding, _COVERED.get(finding))
        return is_its_kind and (own is None or as_key(own) == column)

    def toggle(self, old: Hashable) -> None:
        self.dropped ^= {old}
        self.edit({})

    def reset(self) -> None:
        self.dropped = set()
        super().reset()

    def inherit(self, earlier: "Proposal") -> None:
        self.is_ticked, self.is_open = earlier.is_ticked, earlier.is_open
        self.dropped = earlier.dropped & self.entries.keys()
        self.edit(earlier.typed)

    def _original(self, box: Hashable) -> str | None:
        held = self.bounds or self.entries
        return fields.spelled(held[box]) if box in held else None

    def _changes(self) -> dict[str, object]:
        if self.bounds:
            return {str(name): fields.read_number(text) for name, text in self.typed.items()}
        kept = (old for old in self.entries if old not in self.dropped)
        return {_ENTRIES[self.base.kind]: {old: self._target(old) for old in kept}}

    def _target(self, old: Hashable) -> object:
        proposed = self.entries[old]
        if old not in self.typed:
            return proposed
        if not (text := self.typed[old]).strip():
            raise errors.BadValue(f"Give a value for {old!r}, or drop that entry.")
        target = fields.read_value(text, proposed)
        if isinstance(target, str) and not isinstance(proposed, str):
            raise errors.BadValue(f"Give a value such as {proposed} for {old!r}, not {text!r}.")
        return target


class RepairViewModel(ReviewList[Proposal]):
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__(PAGE)
        self.workspace, self.worker = workspace, worker
        self.notes: tuple[str, ...] = ()
        self.asked_of: DataQuality | None = None
        self.proposed_at: Revision | None = None
        # Counts the lists of proposals, so that a click meant for one never applies the next.
        self.serial = 0
        self.confidence = 0.9
        self.sought: tuple[ColumnKey | None, str] | None = None
        self.previewed: RepairPreview | None = None
        self._applied: RepairPreview | None = None
        self._earlier: list[Proposal] = []

    @property
    def dq(self) -> "DataQuality":
        return self.workspace.dq

    @property
    def applied(self) -> RepairPreview | None:
        """What this tab applied, while that is the last step."""
        steps, own = self.workspace.steps, self._applied
        return own if own and steps.done and steps.done[-1].result is own.result else None

    @property
    def shown(self) -> RepairPreview | None:
        """A preview of the data that is shown, or else the changes of the last step."""
        tried = self.previewed
        return tried if tried and tried.revision.dq is self.dq else self.applied

    @property
    def hidden(self) -> int:
        """How many of the ticked fixes the search hides."""
        return len(self.ticked) - sum(one.is_ticked for one in self.listed)

    @property
    def is_stale(self) -> bool:
        return self.proposed_at not in (None, self.workspace.revision)

    @property
    def found(self) -> list[Proposal]:
        """The fixes of the finding that the user came from."""
        return [one for one in self.items if self.sought and one.mends(*self.sought)]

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
        return Fixes(one.edited.accept() for one in self.ticked)

    def outdated(self, preview: RepairPreview) -> str:
        if preview.revision != self.workspace.revision:
            return "The data or its settings have changed"
        is_same = not any(one.problem for one in self.ticked) and preview.fixes == self.chosen()
        return "" if is_same else "The ticks or edits have changed"

    def seek(self, column: ColumnKey | None, finding: str) -> None:
        self.sought, self.search = (column, finding), ""
        if self.is_stale:  # The finding is of the present data.
            self.suggest()
        self._turn_to_found()

    def follow(self) -> None:
        """Proposes at first, and anew for the data that a step or an undo leaves."""
        if self.asked_of is self.dq:
            return
        self._put_aside()
        self.proposed_at = None
        if self.asked_of is not None:
            self.sought = None
        if self.dq.metric("rows") and not lacks_rows(self.dq):
            self.suggest()

    def suggest(self) -> None:
        if self.worker.job is not None:
            return
        # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
        revision, snapshot, self.asked_of = self.workspace.revision, copy.copy(self.dq), self.dq

        def work() -> tuple[tuple[str, ...], list[Proposal]]:
            fixes = snapshot.suggest_fixes()
            return fixes.notes, list(map(Proposal, fixes))

        def keep(made: tuple[tuple[str, ...], list[Proposal]]) -> None:
            self._put_aside()
            (self.notes, self.items), self.proposed_at, self.page = made, revision, 0
            for one in self.items:
                if twin := next((old for old in self._earlier if old.identity == one.identity), None):
                    self._earlier.remove(twin)
                    one.inherit(twin)
            self._turn_to_found()

        self.worker.follow("Looking for fixes", work, keep)

    def preview(self) -> None:
        self.worker.start("Trying the fixes on a copy", self._trial(), partial(setattr, self, "previewed"))

    def apply(self) -> None:
        draft, tried, trial = self.workspace.draft(), self.previewed, self._trial()
        if tried is not None and self.outdated(tried):
            tried = None

        def work(progress: Progress, cancel: threading.Event) -> tuple[RepairPreview, StepDraft]:
            made = tried or trial(progress, cancel)
            progress(0.9, "adding the step")
            return made, draft.then(RepairStep(made.fixes), made.result, cancel=cancel)

        def keep(made: tuple[RepairPreview, StepDraft]) -> None:
            self.workspace.commit(made[1])
            self._applied, self.previewed = made[0], None

        self.worker.start("Applying the fixes", work, keep)

    def _trial(self) -> Callable[[Progress, threading.Event], RepairPreview]:
        fixes, revision, snapshot = self.chosen(), self.workspace.revision, copy.copy(self.dq)

        def work(progress: Progress, cancel: threading.Event) -> RepairPreview:
            with listening(progress, cancel):
                with stage(0, 0.5, "changing the cells"):
                    result = snapshot.clean(fixes)
                with stage(0.5, 0.9, "comparing before and after"):
                    return RepairPreview(result, fixes, revision)

        return work

    def _put_aside(self) -> None:
        """Their ticks and edits pass to later proposals of the same, as an undo brings them back."""
        self._earlier, self.items = [*self.items, *self._earlier], []
        self.serial += 1

    def _turn_to_found(self) -> None:
        if found := self.found:
            self.page, self.search = self.items.index(found[0]) // self.page_size, ""
