"""The live view. Nothing announces a monitor's changes, so it polls while it is shown."""

from collections import defaultdict
from typing import NamedTuple

from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.views import libraries
from dqlab.views.component import Action, Component
from dqlab.views.feeds.focus import FeedsFocus, IncidentFilter
from dqlab.views.feeds.macros import HTML
from dqlab.views.feeds.reading import FILES, SWITCHES, FeedsViewModel, monitors, stale_since
from dqlab.views.gate import Gate
from dqlab.views.scheduler import Scheduler
from dqlab.views.templates import failure, guarded, ui

MOST_TILES = 210
_FEEDBACK = "give feedback"


class Mark(NamedTuple):
    """A change of an incident's verdict. "" is none."""

    incident: int
    verdict: str
    earlier: str


class FeedsPage(Component):
    NAME = "feeds"
    PARTS = (
        *("status", "lead", "toolbar", "tiles", "switches"),
        *("chart", "caption", "problem", "incidents", "marked", "leftovers"),
    )
    CHARTS = ("chart",)
    STYLES = ("tab.css", "health.css")

    def __init__(self, gate: Gate, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._subject, self._gate = gate.subject, gate
        self._source, self._search, self._problem = FILES, "", ""
        self._focuses: dict[str, FeedsFocus] = defaultdict(FeedsFocus)
        self._incidents = IncidentFilter()
        self._readings: dict[str, FeedsViewModel] = {}
        self._marks: list[Mark] = []
        self._leftovers = ""
        self._version: object = None
        self._is_resting = False

    @property
    def is_polled(self) -> bool:
        return True

    def refresh(self) -> None:
        self.poll()

    def poll(self, *, is_resting: bool = False) -> None:
        self._is_resting = is_resting
        if self._is_behind():
            if self.parts:
                self.update({"status": ui.status("Updating…", is_busy=True)})
                self.scheduler.flush()
            self._draw()
        else:
            self.update({"status": ui.status(self._liveness())})

    def _liveness(self) -> str:
        if any(reading.stale_since is not None for reading in self._readings.values()):
            return "Not live"
        if isinstance(self._subject, Monitor) and (change := self._subject.source_change):
            return f"Not live: {change}"
        return "Resting until the browser answers" if self._is_resting else "Live"

    def _current_version(self) -> object:
        versions = [(monitor, monitor.revision) for monitor in monitors(self._subject).values()]
        return versions, stale_since(self._subject)

    def _is_behind(self) -> bool:
        try:
            return self._version != self._current_version()
        except Exception:
            # A Feeds reads its state folder here. The drawing meets the same error, and shows it.
            self._version = None
            return True

    def _read(self) -> FeedsViewModel:
        if self._is_behind():
            # Taken first, so that a change during the reading is drawn next time.
            version = self._current_version()
            self._readings = {
                source: FeedsViewModel(self._subject, source) for source in monitors(self._subject)
            }
            self._leftovers = HTML.leftovers(self._readings[FILES])
            self._version = version
        return self._readings[self._source]

    def answer(self, action: Action) -> None:
        self._problem, self._is_resting = "", False
        try:
            self._act(action, self._read(), self._focuses[self._source])
        except Exception as error:
            self._problem = ui.not_done(error)
        self._draw()

    def _act(self, action: Action, reading: FeedsViewModel, focus: FeedsFocus) -> None:
        value, incidents = action.value, self._incidents
        match action.name:
            case "source" if value in self._readings:
                self._source, incidents.page, self._marks = value, 0, []
            case "search":
                self._search = value
            case "feed" if value in reading.feeds.index:
                focus.turn_to_feed(reading, value)
            case name if name in SWITCHES:
                focus.switch(reading, name, value)
            case "move":
                focus.move(reading, value)
            case "incident" if (incident := reading.incident(int(action.key))) is not None:
                focus.turn_to_incident(reading, incident)
            case "feedback":
                self._mark(reading, int(action.key), value)
            case "undo" if self._marks and action.key == f"mark-{len(self._marks)}":
                last = self._marks[-1]
                self._gate.apply(_FEEDBACK, reading.feedback(last.incident, last.earlier or None))
                self._marks.pop()
            case "dismiss":
                self._marks = []
            case "page":
                incidents.page = int(value)
            case "floor":
                incidents.floor, incidents.page = value, 0
            case "only":
                incidents.is_of_one_feed, incidents.page = bool(value), 0

    def _mark(self, reading: FeedsViewModel, number: int, verdict: str) -> None:
        incident = reading.incident(number)
        earlier = (
            incident["feedback"] if incident is not None and isinstance(incident["feedback"], str) else ""
        )
        self._gate.apply(_FEEDBACK, reading.feedback(number, verdict or None))
        if verdict != earlier:
            self._marks.append(Mark(number, verdict, earlier))

    def _draw(self) -> None:
        try:
            parts = self._parts(self._read(), self._focuses[self._source])
        except Exception as error:
            parts = {"lead": failure(error)}
        self.show(parts | {"problem": self._problem, "status": ui.status(self._liveness())})

    def _parts(self, reading: FeedsViewModel, focus: FeedsFocus) -> dict[str, str]:
        parts = {"lead": HTML.lead(reading), "leftovers": self._leftovers, "marked": HTML.marked(self._marks)}
        parts["toolbar"] = HTML.toolbar(self._readings, reading, self._search)
        if reading.feeds.empty:
            return parts
        try:
            focus.keep_valid(reading)
            parts["switches"] = HTML.switches(reading, focus)
            if libraries.can_chart(self.scheduler, self._draw):
                from dqlab.views.feeds import chart

                parts |= chart.parts(reading, focus)
        except Exception as error:
            parts["caption"] = failure(error)
        parts["tiles"] = guarded(lambda: HTML.tiles(reading, MOST_TILES, focus.feed, self._search))
        parts["incidents"] = guarded(
            lambda: HTML.incidents(reading, focus, self._incidents, self._gate.is_open)
        )
        return parts
