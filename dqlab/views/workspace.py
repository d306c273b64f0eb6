"""What the explorer's tabs share: the data that they show, and the way from one tab to another."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from dqlab.common import errors
from dqlab.quality.steps.history import StepDraft
from dqlab.table.labels import ColumnKey
from dqlab.views import applied
from dqlab.views.component import Component
from dqlab.views.scheduler import Scheduler

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class SeekFix(NamedTuple):
    """Asks the Repair tab for the fixes of a finding of this kind."""

    column: ColumnKey | None
    finding: str


class SeekAccepted(NamedTuple):
    """Asks the Constraints tab for the accepted rules."""


class Revision(NamedTuple):
    """What a result was worked out on. A step brings another `dq`, with numbers of its own."""

    dq: "DataQuality"
    number: int


class Workspace:
    """`dq` is what every tab shows. It is the data after the `steps` on `original`, unless it `shows_before`.

    `open(title, request)` turns to a tab, whose `take` is given the request.
    """

    def __init__(
        self,
        dq: "DataQuality",
        scheduler: Scheduler,
        open: Callable[[str, object], None] = lambda title, request: None,
        on_swap: Callable[[], None] = lambda: None,
    ) -> None:
        self.original, self.steps, self.shows_before = dq, applied.steps_of(dq), False
        self.dq = self._followed = self.steps.after()
        self.scheduler, self.open, self._on_swap = scheduler, open, on_swap

    @property
    def revision(self) -> Revision:
        return Revision(self.dq, self.dq.revision)

    def swap(self, dq: "DataQuality") -> None:
        """The page follows once the present task is over."""
        self.dq = dq
        self._on_swap()

    def follow_steps(self) -> None:
        """Swaps if a step, an undo or a change of the original's rows calls for it."""
        self.shows_before &= bool(self.steps.done)
        wanted = self.original if self.shows_before else self.steps.after()
        if wanted is not self._followed:
            self._followed = wanted
            self.swap(wanted)

    def draft(self) -> StepDraft:
        """For a step that was chosen on the data that is shown."""
        draft = self.steps.draft()
        if self.dq is not self.steps.after():
            raise errors.BadValue("A new step follows the others. Show the data after them first.")
        return draft

    def commit(self, draft: StepDraft) -> None:
        self.steps.commit(draft)
        self.shows_before = False
        self.follow_steps()


class Tab(Component):
    """It is built on its first click, and refreshed only while it `is_open`.

    After a swap it is built anew, unless it `OUTLIVES_SWAP`: then it must keep nothing of the earlier `dq`.
    """

    OUTLIVES_SWAP: ClassVar[bool] = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.scheduler)
        self.workspace = workspace
        self.is_open = True

    @property
    def dq(self) -> "DataQuality":
        return self.workspace.dq

    def take(self, request: object) -> None:
        """Another tab's request. A `refresh` follows."""

    def leave(self) -> None:
        self.is_open = False
