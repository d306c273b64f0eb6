"""The live view. Nothing announces a monitor's changes, so it polls while it is shown."""

import threading
from collections import defaultdict
from typing import Any

from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.views import board, theme
from dqlab.views.feeds import HTML, chart
from dqlab.views.feeds.focus import FeedsFocus, IncidentFilter
from dqlab.views.feeds.reading import FILES, SWITCHES, FeedsViewModel, monitors, stale_since
from dqlab.views.gate import Gate
from dqlab.views.parts import board_class
from dqlab.views.pulse import Pulse
from dqlab.views.templates import failure, guarded, ui

PARTS = ("lead", "toolbar", "tiles", "switches", "chart", "caption", "problem", "incidents", "leftovers")
MOST_TILES = 210
FeedsBoard = board_class("feeds", PARTS, "status", base=board.PolledBoard, styles=["feeds/health.css"])


class FeedsPage:
    def __init__(self, subject: Any, lock: "threading.RLock | None" = None, gate: Gate | None = None) -> None:
        self._subject, self._gate = subject, gate or Gate(subject)
        self._source, self._search, self._problem = FILES, "", ""
        self._focuses: dict[str, FeedsFocus] = defaultdict(FeedsFocus)
        self._incidents = IncidentFilter()
        self._readings: dict[str, FeedsViewModel] = {}
        self._leftovers = ""
        self._version: object = None
        self._is_closed = False
        self.board = FeedsBoard(sizing_mode="stretch_width", max_width=theme.PAGE_WIDTH, margin=(0, 0, 8, 0))
        self.board.on_action(self._answer)
        self.board.param.watch(lambda _event: self.wake(), "pong")
        self._pulse = Pulse(self.catch_up, self.board.ask)
        self._pulse.lock = lock or self._pulse.lock

    def wake(self) -> None:
        with self._pulse.lock:
            if not self._is_closed:
                was_going = self._pulse.is_going
                self._pulse.start()
                if not was_going:
                    self.catch_up()

    def close(self) -> None:
        with self._pulse.lock:
            self._is_closed = True
            self._pulse.stop()

    def catch_up(self) -> None:
        with self._pulse.lock:
            if self._is_behind():
                self.board.param.update(status=ui.status("Updating…", is_busy=True))
                self._draw()
            self.board.param.update(status=ui.status(self._liveness()))

    def _liveness(self) -> str:
        if any(reading.stale_since is not None for reading in self._readings.values()):
            return "Not live"
        if isinstance(self._subject, Monitor) and (change := self._subject.source_change):
            return f"Not live: {change}"
        return "Resting until the browser answers" if self._pulse.is_unanswered else "Live"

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

    def _answer(self, action: board.Action) -> None:
        with self._pulse.lock:
            self.wake()
            self._problem = ""
            try:
                self._act(action, self._read(), self._focuses[self._source])
            except Exception as error:
                self._problem = ui.not_done(error)
            self._draw()

    def _act(self, action: board.Action, reading: FeedsViewModel, focus: FeedsFocus) -> None:
        value, incidents = action.value, self._incidents
        match action.name:
            case "source" if value in self._readings:
                self._source, incidents.page = value, 0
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
                self._gate.apply("give feedback", reading.feedback(int(action.key), value))
            case "page":
                incidents.page = int(value)
            case "floor":
                incidents.floor, incidents.page = value, 0
            case "only":
                incidents.is_of_one_feed, incidents.page = bool(value), 0

    def _draw(self) -> None:
        try:
            parts = self._parts(self._read(), self._focuses[self._source])
        except Exception as error:
            parts = {"lead": failure(error)}
        self.board.param.update(dict.fromkeys(PARTS, "") | parts | {"problem": self._problem})

    def _parts(self, reading: FeedsViewModel, focus: FeedsFocus) -> dict[str, str]:
        parts = {"lead": HTML.lead(reading), "leftovers": self._leftovers}
        parts["toolbar"] = HTML.toolbar(self._readings, reading, self._search)
        if reading.feeds.empty:
            return parts
        try:
            focus.keep_valid(reading)
            parts["switches"] = HTML.switches(reading, focus)
            parts |= chart.parts(reading, focus)
        except Exception as error:
            parts["caption"] = failure(error)
        parts["tiles"] = guarded(lambda: HTML.tiles(reading, MOST_TILES, focus.feed, self._search))
        parts["incidents"] = guarded(
            lambda: HTML.incidents(reading, focus, self._incidents, self._gate.is_open)
        )
        return parts
