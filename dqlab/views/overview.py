"""The Overview tab: findings, columns, the open column, missing values and correlations."""

import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import panel as pn
import param
from markupsafe import Markup
from panel.custom import JSComponent

from dqlab.table.labels import ColumnKey
from dqlab.views import details, panes, snapshot, theme
from dqlab.views.searching import BackgroundSearch
from dqlab.views.templates import failure, guarded

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_FINDINGS = 300


class ColumnBrowser(JSComponent):
    """Searches and sorts in the browser, so that both work while the kernel is busy."""

    findings = param.String()
    table = param.String()
    detail = param.String()
    selected = param.Integer(default=-1, doc="The position of the open column.")
    sought = param.String(doc="The finding whose fix the user asked for, as JSON.")

    _esm = theme.asset("column_browser.js")
    _stylesheets: ClassVar = [theme.STYLESHEET]


class Overview:
    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._columns: tuple[ColumnKey, ...] = ()
        self._search = BackgroundSearch(dq, self._show_cell_findings, lambda: self.layout.visible)
        self.browser = ColumnBrowser(sizing_mode="stretch_width", margin=0)
        self.browser.param.watch(lambda _event: self._show_column(), "selected")
        self._charts = panes.Charts("column-charts")
        self._sections = [
            panes.Section("Missing values", lambda: details.missing(dq)),
            panes.Section("Correlations", lambda: details.correlations(dq)),
        ]
        self.layout = pn.Column(
            self.browser,
            self._charts.pane,
            *(pane for section in self._sections for pane in section.panes),
            sizing_mode="stretch_width",
            margin=0,
        )

    def share(self, lock: threading.RLock) -> None:
        self._search.share(lock)

    def close(self) -> None:
        self._search.close()

    def on_seek(self, respond: Callable[[ColumnKey | None, str], None]) -> None:
        """`respond` is given the column and the kind of a finding whose fix the user asks for."""

        def answer(event: param.parameterized.Event) -> None:
            sent = json.loads(event.new)
            respond(dict(enumerate(self._columns)).get(sent["position"]), sent["finding"])

        self.browser.param.watch(answer, "sought")

    def refresh(self) -> None:
        self._show_findings()
        self.browser.table = guarded(lambda: snapshot.column_table(self._dq))
        self._keep_selection()
        for section in self._sections:
            section.refresh()

    def _show_findings(self) -> None:
        read = self._search.read
        self.browser.findings = guarded(lambda: snapshot.HTML.findings(self._dq, read(), MOST_FINDINGS))

    def _show_cell_findings(self) -> None:
        self._show_findings()
        self._show_column()

    def _keep_selection(self) -> None:
        """The open column is found again by label, because a sync may have moved or dropped it."""
        before = self.browser.selected
        opened = self._columns[before] if 0 <= before < len(self._columns) else None
        self._columns = self._dq.columns
        if opened is None or opened not in self._columns:
            self.browser.selected = self._worst_column()
        elif self._columns[before : before + 1] != (opened,):
            self.browser.selected = self._columns.index(opened)
        if self.browser.selected == before:
            self._show_column()

    def _worst_column(self) -> int:
        try:
            return int(next(iter(self._search.read().findings.to_frame()["position"].dropna()), 0))
        except Exception:
            return 0  # The list of findings shows the error.

    def _show_column(self) -> None:
        position = self.browser.selected
        try:
            exists = 0 <= position < len(self._dq.columns)
            html, parts = details.column(self._dq, position, self._search.read) if exists else (Markup(), [])
        except Exception as error:
            html, parts = failure(error), []
        self.browser.detail = details.HTML.opened(position, html)
        self._charts.show(parts)
