"""The explorer of one table, inside the live status page."""

from typing import TYPE_CHECKING

from dqlab.project.project import Project
from dqlab.views.component import Component
from dqlab.views.gate import Gate
from dqlab.views.scheduler import Task
from dqlab.views.status.drawing import HTML
from dqlab.views.templates import failure

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class OpenTable:
    """The summaries are merged on a thread, which may have to wait for a run. `on_end` follows."""

    def __init__(self, owner: Component, on_end: Task) -> None:
        self.name: str | None = None
        self.explorer: Component | None = None
        self._scheduler, self._worker = owner.scheduler, owner.worker(on_end)
        self._summaries: dict[int, int] = {}

    def open(self, project: Project, name: str) -> None:
        self.close()
        self.name, self._summaries = name, project.store.summaries(name)
        self._worker.follow("Reading the summaries", lambda: project[name], self._explore)

    def close(self) -> None:
        self._worker.abandon()
        if self.explorer is not None:
            self.explorer.close()
        self.name = self.explorer = None

    def html(self, project: Project) -> str:
        assert self.name is not None
        if self._worker.job is not None:
            return HTML.table(self.name, HTML.busy("Reading its summaries…"))
        if self._worker.failure is not None:
            return HTML.table(self.name, failure(self._worker.failure))
        if self.explorer is None:
            return HTML.table(self.name, HTML.no_summaries())
        # It is not swapped unasked, which would lose the open tab's settings.
        return HTML.table(
            self.name, HTML.slot(self.name, project.store.summaries(self.name) != self._summaries)
        )

    def _explore(self, dq: "DataQuality") -> None:
        from dqlab.views.explorer.page import ExplorerPage
        from dqlab.views.served.guest import Guest

        if dq.columns:
            # A project's rules are in its rule files, so one accepted here would be lost.
            explorer = ExplorerPage(Guest(Gate(dq, is_open=False)), self._scheduler)
            explorer.refresh()
            self.explorer = explorer  # Only now, or a flush would send it before its slot.
