"""The tab itself. The findings and the columns come first; the charts, and then single cells, follow."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.table.labels import ColumnKey
from dqlab.views import findings, libraries, snapshot
from dqlab.views.component import Action
from dqlab.views.deferred import Deferred
from dqlab.views.overview import bars, details
from dqlab.views.rows.link import LINK, show_rows
from dqlab.views.templates import failure, guarded, ui
from dqlab.views.workspace import SeekFix, Tab, Workspace

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_FINDINGS = 300
SHORTEST_REST = 1.0
_BROWSER = ("findings", "toolbar", "table", "detail", "column-charts")


class Overview(Tab):
    NAME = "overview"
    PARTS = (*_BROWSER, "missing", "missing-values", "correlated", "correlations")
    CHARTS = ("column-charts", "missing-values", "correlations")
    OUTLIVES_SWAP = True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._columns: tuple[ColumnKey, ...] = ()
        self._selected = -1
        self._search = Deferred(self, self._watched, findings.searched, self._searched, SHORTEST_REST)

    def refresh(self) -> None:
        if self._search.follow(self.dq):
            self._keep_selection()
            table = guarded(lambda: snapshot.column_table(self.dq))
            drawn = {"toolbar": details.HTML.toolbar(), "table": table, "selected": str(self._selected)}
            drawn["has_rows"] = "yes" if self.dq.can_give_rows else ""
            self.show(self.parts | drawn, positions=self._columns)
            self._show_findings()
            if libraries.can_chart(self.scheduler, self._show_charts):
                self._show_charts()
            else:
                self.scheduler.call(self._show_column)
        else:
            self._search.ask()

    def answer(self, action: Action) -> None:
        if action.name == "column":
            self._selected = int(action.value)
            self._show_column()
        elif action.name == "fix":
            position, kind = action.value.split()
            self.workspace.open("Repair", SeekFix(dict(enumerate(self._columns)).get(int(position)), kind))
        elif action.name == "show_rows" and (finding := self._read().by_key().get(action.key)):
            show_rows(self.workspace, finding)
        elif action.name == "bar":
            subject, column = bars.rows_behind(self.dq, action.value)
            show_rows(self.workspace, subject, [column])

    def _watched(self) -> "DataQuality | None":
        return self.dq if self.is_open else None

    def _read(self) -> findings.Found:
        return self._search.value or findings.quick(self.dq, "single cells are checked once the data rests…")

    def _searched(self) -> None:
        self._show_findings()
        self._show_column()

    def _keep_selection(self) -> None:
        """The open column is found again by label, because a sync may have moved or dropped it."""
        before = self._selected
        opened = self._columns[before] if 0 <= before < len(self._columns) else None
        self._columns = self.dq.columns
        if opened is None or opened not in self._columns:
            self._selected = self._worst_column()
        elif self._columns[before : before + 1] != (opened,):
            self._selected = self._columns.index(opened)

    def _worst_column(self) -> int:
        try:
            return int(next(iter(self._read().findings.to_frame()["position"].dropna()), 0))
        except Exception:
            return 0  # The list of findings shows the error.

    def _show_findings(self) -> None:
        link = LINK if self.dq.can_give_rows else None
        html = guarded(lambda: snapshot.HTML.findings(self.dq, self._read(), MOST_FINDINGS, link))
        self.update({"findings": html})

    def _show_charts(self) -> None:
        self._show_column()
        if not self.parts["missing"]:  # The first chart need not wait for the maps.
            self.scheduler.flush()
        self.update(section("Missing values", "missing", "missing-values", lambda: details.missing(self.dq)))
        self.update(
            section("Correlations", "correlated", "correlations", lambda: details.correlations(self.dq))
        )
        self._search.ask()

    def _show_column(self) -> None:
        position = self._selected

        def read() -> details.Charted:
            if not 0 <= position < len(self.dq.columns):
                return Markup(), []
            return details.column(self.dq, position, self._read, is_charted=libraries.has_altair())

        html, chart = _charted(read)
        self.update(
            {"selected": str(position), "detail": details.HTML.opened(position, html), "column-charts": chart}
        )


def section(
    title: str, text_part: str, chart_part: str, read: Callable[[], details.Charted]
) -> dict[str, str]:
    """Two parts, which fail alone: a heading with a sentence, and a row of charts."""
    html, chart = _charted(read)
    return {text_part: ui.heading(title) + html, chart_part: chart}


def _charted(read: Callable[[], details.Charted]) -> tuple[Markup, str]:
    try:
        html, specs = read()
    except Exception as error:
        return failure(error), ""
    if not specs:
        return html, ""
    from dqlab.views import charts

    return html, json.dumps(charts.side_by_side(specs))
