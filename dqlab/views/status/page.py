"""The live page. Runs are other processes, so it polls the store while it is shown."""

import datetime as dt
from collections.abc import Iterable

from dqlab.common import errors
from dqlab.project.project import Project
from dqlab.views import libraries, theme
from dqlab.views.component import Action, Component
from dqlab.views.gate import Gate
from dqlab.views.scheduler import Scheduler
from dqlab.views.status import drawing
from dqlab.views.status.drawing import HTML
from dqlab.views.status.reading import StatusViewModel
from dqlab.views.status.table import OpenTable
from dqlab.views.templates import failure, ui

STYLES = ("board.css", "status/look.css", "status/tab.css")
_APPROVE = "approve loads"


class StatusPage(Component):
    # Not its folder's name, as .dq-status is the line that says "Live".
    NAME = "project"
    PARTS = (
        *("status", "lead", "failing", "toolbar", "nights", "notice"),
        *("night", "rule", "chart", "caption", "rows", "table"),
    )
    CHARTS = ("chart",)

    def __init__(self, gate: Gate, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._gate = gate
        self._project: Project = gate.subject
        self._reading: StatusViewModel | None = None
        self._version: object = None
        self._above: dict[str, str] = {}
        self._page, self._rule, self._notice = 0, "", ""
        self._night: tuple[str, dt.date] | None = None
        self._confirming: int | None = None
        self._approver = self.worker(self._approval_ended)
        self._table = OpenTable(self, self._draw)
        self._is_resting = False

    @classmethod
    def stylesheet(cls) -> str:
        return theme.STYLESHEET + "".join(map(theme.asset, STYLES))

    @property
    def children(self) -> Iterable[Component]:
        return [self._table.explorer] if self._table.explorer else []

    @property
    def is_polled(self) -> bool:
        return True

    def refresh(self) -> None:
        self.poll()

    def poll(self, *, is_resting: bool = False) -> None:
        self._is_resting = is_resting
        for child in self.children:
            if child.is_polled:
                child.poll(is_resting=is_resting)
        try:
            is_behind = self._version != self._current_version()
        except (errors.Error, OSError):
            is_behind = True  # The drawing meets the same error, and shows it.
        if is_behind:
            self._draw()
        else:
            self.update({"status": self._liveness()})

    def answer(self, action: Action) -> None:
        self._notice, self._is_resting = "", False
        confirming, self._confirming = self._confirming, None
        try:
            reading = self._read()
            match action.name:
                case "night" if action.key in reading.status.tables:
                    self._select(reading, action.key, dt.date.fromisoformat(action.value))
                case "rule":
                    self._rule = action.value
                case "page":
                    self._turn_to(min(max(int(action.value), 0), max(reading.pages - 1, 0)))
                case "explore":
                    self._table.open(self._project, action.key)
                case "back":
                    self._table.close()
                case "approve":
                    self._gate.check(_APPROVE)
                    self._confirming = int(action.value)
                case "confirm" if confirming == int(action.value):
                    self._approve(int(action.value))
        except Exception as error:
            self._notice = ui.not_done(error)
        self._draw()

    def close(self) -> None:
        self._table.close()
        super().close()

    def _liveness(self) -> str:
        if self._version is None:
            return ui.status("Not live")
        return ui.status("Resting until the browser answers" if self._is_resting else "Live")

    def _current_version(self) -> object:
        if self._project.path.stat().st_mtime_ns != self._project.config_time:
            self._project = Project.load(self._project.path)
        return self._project, self._project.store.revision()

    def _read(self) -> StatusViewModel:
        # Taken first, so that a change during the reading is drawn next time.
        if (version := self._current_version()) != self._version or self._reading is None:
            self._reading = reading = StatusViewModel(self._project)
            self._version, self._above = version, {}
            if self._night is not None and self._night[0] not in reading.status.tables:
                self._night = None
            if self._night is None and (first := next(iter(reading.failing.values()), None)):
                self._night = first.load.table, first.load.night
        return self._reading

    def _select(self, reading: StatusViewModel, table: str, date: dt.date) -> None:
        self._night, self._rule = (table, date), ""
        self._table.close()
        self._turn_to(reading.page_of(date))

    def _turn_to(self, page: int) -> None:
        if page != self._page:
            self._page, self._above = page, {}

    def _approve(self, number: int) -> None:
        """On a thread, as it waits for a run that is at this table, and sends notices."""
        project, load = self._project, self._project.store.load(number)
        self._gate.check(_APPROVE)

        def tell(batch: str) -> None:
            self._notice = HTML.notice(f"Approved {batch} of {load.table}.")

        self._approver.follow("Approving", lambda: project.approve(load.table, load), tell)

    def _approval_ended(self) -> None:
        if self._approver.failure is not None:
            self._notice = ui.not_done(self._approver.failure)
        self._draw()

    def _draw(self) -> None:
        try:
            reading = self._read()
            if not self._above:
                self._above = drawing.overview(reading) | drawing.calendar(reading, self._page, reading.pages)
            parts = self._above | self._below(reading)
        except Exception as error:
            self._version = None
            self._table.close()
            parts = {"lead": failure(error)}
        notice = HTML.busy("Approving…") if self._approver.job else self._notice
        self.show(parts | {"notice": notice, "status": self._liveness()})

    def _below(self, reading: StatusViewModel) -> dict[str, str]:
        if self._table.name is not None:
            return {"table": self._table.html(self._project)}
        if self._night is None:
            return {"night": HTML.hint() if reading.pages else ""}
        night = reading.night(*self._night)
        if self._rule not in night.results:
            self._rule = night.first_rule
        may_approve = self._gate.is_open and self._approver.job is None
        parts: dict[str, str] = {"night": HTML.night(reading, night, may_approve, self._confirming)}
        parts |= drawing.rule(night, self._rule)
        if not self._rule:
            return parts
        if not libraries.can_chart(self.scheduler, self._draw):
            return parts | {"caption": HTML.busy("Drawing the trend…")}
        try:
            from dqlab.views.status import trend

            return parts | trend.parts(
                reading, night.table, night.results[self._rule], reading.page_of(night.date)
            )
        except Exception as error:
            return parts | {"caption": failure(error)}
