"""What the explorer's tabs share: the data that they show, and the way from one tab to another."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from dqlab.table.labels import ColumnKey
from dqlab.views.component import Component
from dqlab.views.scheduler import Scheduler

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class SeekFix(NamedTuple):
    """Asks the Repair tab for the fixes of a finding of this kind."""

    column: ColumnKey | None
    finding: str


class Workspace:
    """`dq` is what every tab shows. It is `original`, which was explored, until it is swapped.

    `open(title, request)` turns to a tab, whose `take` is given the request.
    """

    def __init__(
        self,
        dq: "DataQuality",
        scheduler: Scheduler,
        open: Callable[[str, object], None] = lambda title, request: None,
        on_swap: Callable[[], None] = lambda: None,
    ) -> None:
        self.original = self.dq = dq
        self.scheduler, self.open, self._on_swap = scheduler, open, on_swap

    def swap(self, dq: "DataQuality") -> None:
        """The page follows once the present task is over."""
        self.dq = dq
        self._on_swap()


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
