"""The live explorer: a header above tabs. It follows the data, and draws only the tab that is open."""

import pkgutil
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from IPython import get_ipython

from dqlab.views.component import Action, Component
from dqlab.views.explorer.header import HTML, Header
from dqlab.views.gate import gate_of
from dqlab.views.scheduler import Scheduler
from dqlab.views.steps.tab import StepList
from dqlab.views.templates import failure, ui
from dqlab.views.workspace import Tab, Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

SECONDS_BETWEEN_LOOKS = 5.0


class TabEntry(NamedTuple):
    """`kind` is the class in the `tab.py` of the folder `name`. `waiting` shows until it is first drawn."""

    name: str
    kind: str
    waiting: str


TABS = {
    "Overview": TabEntry("overview", "Overview", "Reading the columns…"),
    "Rows": TabEntry("rows", "RowsTab", "Reading the rows…"),
    "Windows": TabEntry("windows", "WindowsTab", "Looking for anomalies…"),
    "Constraints": TabEntry("constraints", "ConstraintsTab", "Learning rules from the data…"),
    "Repair": TabEntry("repair", "RepairTab", "Looking for fixes…"),
    "Impute": TabEntry("impute", "ImputeTab", "Looking for gaps…"),
    "Refresh": TabEntry("refresh", "RefreshTab", "Reading the tracked metrics…"),
}


class ExplorerPage(Component):
    NAME = "explorer"
    PARTS = ("status", "header", "score", "options", "tabs", "problem")

    def __init__(self, dq: "DataQuality", scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self.workspace = Workspace(dq, scheduler, self.open, lambda: scheduler.call(self._catch_up))
        self._header = Header(self, self.workspace)
        self.step_list = StepList(self.workspace)
        self.tabs: dict[str, Tab] = {}
        self.title = next(iter(TABS))
        self._followed, self._unsubscribe = dq, dq.subscribe(self._changed)
        self._drawn: int | None = None
        self._shell = get_ipython()
        if self._shell is not None:
            self._shell.events.register("post_run_cell", self._after_cell)
        if gate_of(dq):
            scheduler.call(self._look_at_source, SECONDS_BETWEEN_LOOKS)

    @property
    def children(self) -> Iterable[Component]:
        return [*self.tabs.values(), self.step_list]

    @property
    def is_polled(self) -> bool:
        return self.title in self.tabs and self.tabs[self.title].is_polled

    def poll(self, *, is_resting: bool = False) -> None:
        self.tabs[self.title].poll(is_resting=is_resting)

    def refresh(self) -> None:
        self._catch_up()

    def answer(self, action: Action) -> None:
        if action.name == "tab" and action.value in TABS:
            return self.open(action.value)
        self._header.answer(action)
        self._catch_up()
        self._header.draw()

    def open(self, title: str, request: object = None) -> None:
        if title != self.title and self.title in self.tabs:
            self.tabs[self.title].leave()
        self.title = title
        self._draw(request)

    def close(self) -> None:
        self.scheduler.cancel(self._look_at_source)
        self._unsubscribe()
        if self._shell is not None:
            self._shell.events.unregister("post_run_cell", self._after_cell)
        for child in self.children:
            child.close()

    def _changed(self) -> None:
        self.scheduler.redraw(self._redraw)

    def _after_cell(self, _result: object) -> None:
        # Nothing announces an edit of the followed frame. Between two cells, none is half done.
        self.scheduler.run_if_idle(self._catch_up)

    def _redraw(self) -> None:
        """A task of its own, so that a swap does not wait for its rest."""
        self._catch_up()

    def _catch_up(self) -> None:
        if self.workspace.dq is not self._followed or self._drawn != self._followed.revision:
            self._draw()

    def _look_at_source(self) -> None:
        """A source that changes or fails tells nobody, and a visitor's page must not go on saying "Live"."""
        self.scheduler.call(self._look_at_source, SECONDS_BETWEEN_LOOKS)
        self._header.draw()

    def _follow_swap(self) -> None:
        self._unsubscribe()
        self._followed = self.workspace.dq
        self._unsubscribe = self._followed.subscribe(self._changed)
        for title in [title for title, tab in self.tabs.items() if not tab.OUTLIVES_SWAP]:
            self.tabs.pop(title).close()

    def _draw(self, request: object = None) -> None:
        self.step_list.refresh()
        if self.workspace.dq is not self._followed:
            self._follow_swap()
        self._drawn = self._followed.revision
        is_shown = bool(self.parts)
        status = ui.status("Updating…", is_busy=True)
        self.update({"status": status, "tabs": HTML.tabs(TABS, self.title), "problem": ""})
        if is_shown:
            self.scheduler.flush()
        try:
            tab = self._open_tab()
            if request is not None:
                tab.take(request)
            tab.refresh()
        except Exception as error:
            self.update({"problem": failure(error)})
        self._header.draw()

    def _open_tab(self) -> Tab:
        if self.title not in self.tabs:
            entry = TABS[self.title]
            build = pkgutil.resolve_name(f"dqlab.views.{entry.name}.tab:{entry.kind}")
            self.tabs[self.title] = build(self.workspace)
        self.tabs[self.title].is_open = True
        return self.tabs[self.title]
