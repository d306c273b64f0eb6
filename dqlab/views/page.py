"""The live explorer: a header above tabs. A tab is drawn only while it is open."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import panel as pn
from markupsafe import Markup

from dqlab.table.labels import ColumnKey
from dqlab.views import panes, snapshot, theme
from dqlab.views.constraints import ConstraintsTab
from dqlab.views.gate import staleness
from dqlab.views.impute import ImputeTab
from dqlab.views.overview import Overview
from dqlab.views.refresh import RefreshTab
from dqlab.views.repair import RepairTab
from dqlab.views.templates import guarded, ui
from dqlab.views.windows import WindowsTab

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class Tab(Protocol):
    layout: pn.Column

    def refresh(self) -> None: ...


@runtime_checkable
class Working(Protocol):
    """A tab with threads of its own. They hold the page's lock while they draw."""

    def share(self, lock: threading.RLock) -> None: ...

    def close(self) -> None: ...


TABS: dict[str, Callable[["DataQuality"], Tab]] = {
    "Overview": Overview,
    "Windows": WindowsTab,
    "Constraints": ConstraintsTab,
    "Repair": RepairTab,
    "Impute": ImputeTab,
    "Refresh": RefreshTab,
}

_TABS_STYLE = """
.bk-header { border-bottom: 1px solid var(--dq-line) !important; }
.bk-tab, .bk-tab.bk-active {
  padding: 4px 2px !important; margin-right: 18px; border: none !important; outline: none !important;
  background: none !important; color: var(--dq-muted) !important; font: var(--dq-body) var(--dq-font);
}
.bk-tab.bk-active { color: var(--dq-text) !important; font-weight: 600; }
.bk-tab.bk-active { box-shadow: inset 0 -2px var(--dq-data) !important; }
/* The browser alone decides which tab shows, so that switching works while Python is busy.
   A closed tab takes no room: Bokeh would keep its height, and leave a blank below a shorter one. */
.bk-panel-models-layout-Column { display: flex !important; }
.bk-panel-models-layout-Column[aria-hidden="true"] { display: none !important; }
"""


class ExplorerPage:
    def __init__(self, dq: "DataQuality", lock: "threading.RLock | None" = None) -> None:
        self._dq = dq
        self.tabs = [build(dq) for build in TABS.values()]
        self._working = [tab for tab in self.tabs if isinstance(tab, Working)]
        for tab in self.tabs:
            if lock is not None and isinstance(tab, Working):
                tab.share(lock)
            if isinstance(tab, Overview):
                tab.on_seek(self._open_fix)
        self._header = panes.Text()
        self._header_html = Markup()
        # Not dynamic=True: it removes hidden tabs from the document, and their charts stop updating.
        self._switcher = pn.Tabs(
            *zip(TABS, (tab.layout for tab in self.tabs), strict=True),
            sizing_mode="stretch_width",
            margin=(10, 0, 0, 0),
            stylesheets=[_TABS_STYLE],
        )
        self._switcher.param.watch(lambda _event: self.refresh(), "active")
        self.layout = pn.Column(
            self._header.pane,
            self._switcher,
            sizing_mode="stretch_width",
            max_width=theme.PAGE_WIDTH,
            margin=(0, 0, 8, 0),
        )

    def close(self) -> None:
        for tab in self._working:
            tab.close()

    def _open_fix(self, column: ColumnKey | None, finding: str) -> None:
        for at, tab in enumerate(self.tabs):
            if isinstance(tab, RepairTab):
                tab.seek(column, finding)
                self._switcher.active = at

    def refresh(self) -> None:
        self._header.show(ui.status("Updating…", is_busy=True) + self._header_html)
        # A closed tab stops its polling and searching.
        for at, tab in enumerate(self.tabs):
            tab.layout.visible = at == self._switcher.active
        try:
            self.tabs[self._switcher.active].refresh()
        finally:
            self._header_html = guarded(lambda: snapshot.HTML.header(self._dq))
            stale = staleness(self._dq)
            self._header.show(ui.status("Not live" if stale else "Live") + self._header_html + ui.note(stale))
