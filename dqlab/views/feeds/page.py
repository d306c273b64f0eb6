"""The live view. Nothing announces a monitor's changes, so it polls while it is shown."""

import threading
from collections import defaultdict
from html import escape
from typing import Any, ClassVar

import param

from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.views import board, controls, markup, theme
from dqlab.views.feeds import chart, health, leftovers
from dqlab.views.feeds.focus import SWITCHES, FeedsFocus
from dqlab.views.feeds.incidents import Incidents
from dqlab.views.feeds.reading import FILES, FeedsViewModel, monitors, stale_since
from dqlab.views.gate import Gate
from dqlab.views.pulse import Pulse

PARTS = ("lead", "toolbar", "tiles", "switches", "chart", "caption", "problem", "incidents", "leftovers")
MOST_TILES, _FEW_TILES = 210, 21


class FeedsBoard(board.PolledBoard):
    status = param.String()
    lead = param.String()
    toolbar = param.String()
    tiles = param.String()
    switches = param.String()
    chart = param.String(doc="A Vega-Lite spec as JSON.")
    caption = param.String()
    problem = param.String()
    incidents = param.String()
    leftovers = param.String()

    _esm = board.script("feeds")
    _stylesheets: ClassVar = [*board.styles("feeds"), theme.asset("feeds/health.css")]


class FeedsPage:
    def __init__(self, subject: Any, lock: "threading.RLock | None" = None, gate: Gate | None = None) -> None:
        self._subject, self._gate = subject, gate or Gate(subject)
        self._source, self._search, self._problem = FILES, "", ""
        self._focuses: dict[str, FeedsFocus] = defaultdict(FeedsFocus)
        self._incidents = Incidents(takes_feedback=self._gate.is_open)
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
                self._say("Updating…", " dq-busy")
                self._draw()
            if any(reading.stale_since is not None for reading in self._readings.values()):
                self._say("Not live")
            elif isinstance(self._subject, Monitor) and (change := self._subject._files.source_change()):
                self._say(f"Not live: {escape(change)}")
            else:
                self._say("Resting until the browser answers" if self._pulse.is_unanswered else "Live")

    def _say(self, words: str, look: str = "") -> None:
        self.board.status = f'<p class="dq-status{look}" role="status">{words}</p>'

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
            self._leftovers = self._read_leftovers()
            self._version = version
        return self._readings[self._source]

    def _read_leftovers(self) -> str:
        subject = self._subject
        html = markup.guarded(lambda: leftovers.set_aside(subject.set_aside()))
        if self._readings[FILES].is_landing and self._readings[FILES].now is not None:
            return markup.guarded(lambda: leftovers.unmatched(subject.unmatched())) + html
        return html

    def _answer(self, action: board.Action) -> None:
        with self._pulse.lock:
            self.wake()
            self._problem = ""
            try:
                self._act(action, self._read(), self._focuses[self._source])
            except Exception as error:
                self._problem = markup.not_done(error)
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
            parts = {"lead": markup.failure(error)}
        self.board.param.update(dict.fromkeys(PARTS, "") | parts | {"problem": self._problem})

    def _parts(self, reading: FeedsViewModel, focus: FeedsFocus) -> dict[str, str]:
        parts = {"lead": health.header(reading) + health.lead(reading), "leftovers": self._leftovers}
        parts["toolbar"] = self._toolbar(reading)
        if reading.feeds.empty:
            return parts
        try:
            focus.keep_valid(reading)
            parts["switches"] = chart.switches(reading, focus)
            parts |= chart.parts(reading, focus)
        except Exception as error:
            parts["caption"] = markup.failure(error)
        search = self._search * (len(reading.feeds) > _FEW_TILES)
        parts["tiles"] = markup.guarded(lambda: health.tiles(reading, MOST_TILES, focus.feed, search))
        parts["incidents"] = markup.guarded(lambda: self._incidents.html(reading, focus.feed, focus.picked))
        return parts

    def _toolbar(self, reading: FeedsViewModel) -> str:
        parts = []
        for source, other in self._readings.items() if len(self._readings) > 1 else ():
            ongoing = int(other.alerts["is_pressing"].sum())
            text = source.capitalize() + f" ({ongoing:,} open)" * bool(ongoing)
            parts.append(controls.button("source", text, source, look="current" * (other is reading)))
        if len(reading.feeds) > _FEW_TILES:
            parts.append(controls.text_box("search", "Find", self._search, size="medium"))
        if len(reading.feeds):
            key = f"The strips show the incidents of the last {health.STRIP_DAYS} days."
            parts.append(f'<small class="dq-spacer dq-muted">{key}</small>')
        return controls.row(*parts)
