"""The tab itself. Nothing announces a refresh or a new budget, so it polls while it is shown."""

import json
import threading
from typing import TYPE_CHECKING, Any, ClassVar

import param

from dqlab.common import errors
from dqlab.views import board, markup, panes
from dqlab.views.gate import gate_of, is_locked
from dqlab.views.jobs import Worker
from dqlab.views.pulse import Pulse
from dqlab.views.refresh import header, plots
from dqlab.views.refresh.form import TrackForm
from dqlab.views.refresh.reading import RefreshViewModel
from dqlab.views.refresh.table import TrackedTable

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PARTS = (
    *("lead", "settings", "problem", "streams", "chart", "caption"),
    *("toolbar", "table", "reasons", "form"),
)
_POLICY_FAILED = "The policy failed"


class RefreshBoard(board.PolledBoard):
    lead = param.String()
    settings = param.String()
    problem = param.String()
    streams = param.String()
    chart = param.String(doc="A Vega-Lite spec as JSON.")
    caption = param.String()
    toolbar = param.String()
    table = param.String()
    reasons = param.String()
    form = param.String()

    _esm = board.script("refresh")
    _stylesheets: ClassVar = board.styles("refresh")


class RefreshTab:
    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._reading = RefreshViewModel(dq)
        self.board = RefreshBoard(sizing_mode="stretch_width", margin=0)
        self._table, self._form = TrackedTable(self._reading), TrackForm(dq)
        self._pulse, self._worker = Pulse(self._beat, self.board.ask), Worker(self._refreshed)
        self.share(threading.RLock())
        self._failure: Exception | None = None
        self._own_policy: Any = None
        self._chart = 0, ""
        self._problem = ""
        self._is_repeating = self._is_asked = self._is_closed = False
        self.board.on_action(self._answer)
        self.board.param.watch(lambda _event: self._wake(), "pong")
        self.layout = panes.waiting("Reading the tracked metrics…")
        self.layout.param.watch(self._shown_or_hidden, "visible")

    def share(self, lock: threading.RLock) -> None:
        self._pulse.lock = self._worker.lock = lock

    def close(self) -> None:
        with self._pulse.lock:
            self._is_closed = True
            self._worker.close()
            self._pulse.stop()

    def refresh(self) -> None:
        """A change of the data waits for the next poll, so that a stream's thread draws nothing here."""
        with self._pulse.lock:
            if not self._pulse.is_going and not self._pulse.is_unanswered:
                self._wake()

    def _shown_or_hidden(self, event: Any) -> None:
        if not event.new:
            with self._pulse.lock:
                self._pulse.stop()

    def _wake(self) -> None:
        with self._pulse.lock:
            if self._is_closed or not self.layout.visible:
                return
            was_going = self._pulse.is_going
            self._pulse.start()
            if not was_going:
                self._form.forget()
                self._draw()

    def _beat(self) -> None:
        self._draw()
        is_wanted = self._is_repeating and self._pulse.is_going and not self._reading.is_streaming
        if is_wanted and self._reading.has_work:
            self._start_refresh()

    def _start_refresh(self) -> None:
        self._worker.start("", lambda **_pace: self._dq.refresh(), lambda _result: None)

    def _refreshed(self) -> None:
        # The worker forgets a failure when the next refresh starts, so its message would blink.
        self._is_asked, self._failure = False, self._worker.failure
        if self._pulse.is_going:
            self._draw()

    def _answer(self, action: board.Action) -> None:
        with self._pulse.lock:
            self._wake()
            self._problem = ""
            try:
                self._act(action)
            except Exception as error:
                self._problem = markup.not_done(error)
            self._draw()

    def _act(self, action: board.Action) -> None:
        dq, value = self._dq, action.value
        match action.name:
            case "budget":
                dq.budget = header.BUDGETS[value]
            case "policy":
                dq.policy = self._own_policy if value == header.OWN_POLICY else value
            case "refresh":
                self._is_asked = True
                self._start_refresh()
            case "repeat":
                self._is_repeating = bool(value)
            case "pause" | "resume" | "stop":
                if gate := gate_of(dq):
                    gate.check("pause or stop a stream")
                for stream in dq.streams:
                    if str(id(stream)) == value:
                        getattr(stream, action.name)()
            case "search":
                self._table.search = value
            case "sort":
                self._table.sort(value)
            case "importance" | "untrack":
                self._reading.read()  # Python may have untracked it since the last poll.
                if (one := self._reading.find(action.key)) and action.name == "untrack":
                    dq.untrack(one.name)
                elif one:
                    self._table.edit(one, value)
            case _:
                self._form.act(action.name, value)
                if action.name in ("track", "rules", "usual") and not self._reading.is_streaming:
                    self._start_refresh()  # So that the click brings values, and not rows that are pending.

    def _draw(self) -> None:
        try:
            parts = self._parts()
        except Exception as error:
            parts = {"lead": markup.failure(error)}
        # The way to stop a stream outlasts whatever becomes of the metrics.
        parts["streams"] = markup.guarded(lambda: header.streams(self._dq.streams, is_locked(self._dq)))
        parts["form"], parts["problem"] = markup.guarded(self._form.html), self._problems()
        self.board.param.update(dict.fromkeys(PARTS, "") | parts)
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board]

    def _parts(self) -> dict[str, str]:
        reading = self._reading
        reading.read()
        if callable(policy := self._dq.policy):
            self._own_policy = policy
        if not reading.metrics:
            return {"lead": self._form.invitation()}
        parts = self._table.parts() | {"lead": header.lead(reading)}
        parts["settings"] = header.settings(
            reading, self._own_policy, is_repeating=self._is_repeating, is_busy=self._is_asked
        )
        if reading.laps:
            if self._chart[0] != reading.last_number:
                self._chart = reading.last_number, json.dumps(plots.both(reading.laps))
            parts |= {"chart": self._chart[1], "caption": plots.KEYS}
        return parts

    def _problems(self) -> str:
        html, laps = self._problem, self._reading.laps
        if (failure := self._failure) is not None:
            html += markup.alert(f"The last refresh from this tab failed. {errors.reason(failure)}")
        if laps and laps[-1].note.startswith(_POLICY_FAILED):
            html += markup.alert(laps[-1].note)
        if self._pulse.is_unanswered:
            html += markup.empty("This tab is resting until Python hears from the browser again.")
        return html
