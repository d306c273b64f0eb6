"""The tab itself. Nothing announces a refresh or a new budget, so it polls while it is shown."""

import json
import math
import threading
from typing import TYPE_CHECKING

from markupsafe import Markup
from param.parameterized import Event

from dqlab.common import errors
from dqlab.views import parts, wording
from dqlab.views.board import Action, PolledBoard
from dqlab.views.gate import gate_of
from dqlab.views.jobs import Worker
from dqlab.views.pulse import Pulse
from dqlab.views.refresh import charts, model
from dqlab.views.templates import failure, guarded

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


def _budget(seconds: float) -> str:
    return "no limit" if seconds == math.inf else wording.duration(seconds)


PARTS = ("lead", "settings", "problem", "streams", "chart", "caption", "toolbar", "table", "reasons", "form")
_STEPS = [round(step * 10.0**power, 4) for power in range(-3, 1) for step in (1, 1.5, 2, 3, 5, 7)]
_BUDGETS = {_budget(seconds): seconds for seconds in (*_STEPS, 10.0, math.inf)}
HTML = parts.template(
    "refresh", model=model, BUDGETS=_BUDGETS, budget=_budget, reason=errors.reason, id=id, inf=math.inf
)
_BOARD = parts.board_class("refresh", PARTS, base=PolledBoard)


class RefreshTab(parts.PartsTab):
    board: PolledBoard

    def __init__(self, dq: "DataQuality") -> None:
        super().__init__(_BOARD, PARTS, "Reading the tracked metrics…")
        self._dq, self._view, self._form = dq, model.RefreshViewModel(dq), model.TrackForm(dq)
        self._pulse, self._worker = Pulse(self._beat, self.board.ask), Worker(self._refreshed)
        self.share(threading.RLock())
        self._action_error: Exception | None = None
        self._refresh_error: Exception | None = None
        self._chart = 0, ""
        self._is_closed = False
        self.board.param.watch(lambda _event: self._wake(), "pong")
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

    def _shown_or_hidden(self, event: Event) -> None:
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
        is_wanted = self._view.is_repeating and self._pulse.is_going and not self._view.is_streaming
        if is_wanted and self._view.has_work:
            self._start_refresh()

    def _start_refresh(self) -> None:
        self._worker.start("", lambda **_pace: self._dq.refresh(), lambda _result: None)

    def _refreshed(self) -> None:
        # The worker forgets a failure when the next refresh starts, so its message would blink.
        self._view.is_busy, self._refresh_error = False, self._worker.failure
        if self._pulse.is_going:
            self._draw()

    def _answer(self, action: Action) -> None:
        with self._pulse.lock:
            self._wake()
            self._action_error = None
            try:
                self._act(action)
            except Exception as error:
                self._action_error = error
            self._draw()

    def _act(self, action: Action) -> None:
        dq, value = self._dq, action.value
        match action.name:
            case "budget":
                dq.budget = _BUDGETS[value]
            case "policy":
                dq.policy = self._view.own_policy if value == "own" else value
            case "refresh":
                self._view.is_busy = True
                self._start_refresh()
            case "repeat":
                self._view.is_repeating = bool(value)
            case "pause" | "resume" | "stop":
                if gate := gate_of(dq):
                    gate.check("pause or stop a stream")
                for stream in dq.streams:
                    if str(id(stream)) == value:
                        getattr(stream, action.name)()
            case "search":
                self._view.search = value
            case "sort":
                self._view.sort(value)
            case "importance" | "untrack":
                if (one := self._view.find(action.key)) and action.name == "untrack":
                    dq.untrack(one.name)
                elif one:
                    self._view.set_importance(one, value)
            case _:
                self._form.act(action.name, value)
                if action.name in ("track", "rules", "usual") and not self._view.is_streaming:
                    self._start_refresh()  # So that the click brings values, and not rows that are pending.

    def _draw(self) -> None:
        try:
            drawn = self._parts()
        except Exception as error:
            drawn = {"lead": failure(error)}
        # The way to stop a stream outlasts whatever becomes of the metrics.
        drawn |= parts.rendered(HTML, ["streams"], self._dq)
        problem = HTML.problem(self._view, self._action_error, self._refresh_error, self._pulse.is_unanswered)
        self._show(drawn | {"form": guarded(self._drawn_form), "problem": problem})

    def _drawn_form(self) -> Markup:
        self._form.read()
        return HTML.form(self._form)

    def _parts(self) -> dict[str, str]:
        view = self._view
        view.read()
        if not view.metrics:
            return {"lead": HTML.invitation(len(self._dq.columns))}
        drawn = parts.rendered(HTML, ("lead", "settings", "toolbar", "table", "reasons"), view)
        if view.refreshes:
            if self._chart[0] != view.last_number:
                self._chart = view.last_number, json.dumps(charts.both(view.refreshes))
            drawn |= {"chart": self._chart[1], "caption": HTML.caption()}
        return drawn
