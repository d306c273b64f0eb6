"""The tab itself. Nothing announces a refresh or a new budget, so it polls while it is shown."""

import json
import math

from markupsafe import Markup

from dqlab.common import errors
from dqlab.views import wording
from dqlab.views.component import Action, rendered, template
from dqlab.views.gate import gate_of
from dqlab.views.refresh import charts, model
from dqlab.views.templates import failure, guarded
from dqlab.views.workspace import Tab, Workspace


def _budget(seconds: float) -> str:
    return "no limit" if seconds == math.inf else wording.duration(seconds)


_STEPS = [round(step * 10.0**power, 4) for power in range(-3, 1) for step in (1, 1.5, 2, 3, 5, 7)]
_BUDGETS = {_budget(seconds): seconds for seconds in (*_STEPS, 10.0, math.inf)}
HTML = template(
    "refresh", model=model, BUDGETS=_BUDGETS, budget=_budget, reason=errors.reason, id=id, inf=math.inf
)


class RefreshTab(Tab):
    NAME = "refresh"
    PARTS = (
        "lead",
        "settings",
        "problem",
        "streams",
        "chart",
        "caption",
        "toolbar",
        "table",
        "untracked",
        "reasons",
        "form",
    )
    CHARTS = ("chart",)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._view, self._form = model.RefreshViewModel(self.dq), model.TrackForm(self.dq)
        self._worker = self.worker(self._refreshed)
        self._action_error: Exception | None = None
        self._refresh_error: Exception | None = None
        self._chart = 0, ""
        self._is_drawn = self._is_resting = False

    @property
    def is_polled(self) -> bool:
        return True

    def refresh(self) -> None:
        """A change of the data waits for the next poll, so that drawing takes little of a stream's budget."""
        if not self._is_drawn:
            self._is_drawn = True
            self._form.forget()
            self._draw()

    def leave(self) -> None:
        super().leave()
        self._is_drawn = False

    def poll(self, *, is_resting: bool = False) -> None:
        self._is_resting = is_resting
        self._draw()
        if self._view.is_repeating and not is_resting and not self._view.is_streaming and self._view.has_work:
            self._start_refresh()

    def _start_refresh(self) -> None:
        self._worker.start("", lambda **_pace: self.dq.refresh(), lambda _result: None)

    def _refreshed(self) -> None:
        # The worker forgets a failure when the next refresh starts, so its message would blink.
        self._view.is_busy, self._refresh_error = False, self._worker.failure
        if self.is_open:
            self._draw()

    def answer(self, action: Action) -> None:
        self._action_error, self._is_resting = None, False
        try:
            self._act(action)
        except Exception as error:
            self._action_error = error
        self._draw()

    def _act(self, action: Action) -> None:
        dq, value = self.dq, action.value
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
                    self._view.untrack(one)
                elif one:
                    self._view.set_importance(one, value)
            case "undo":
                self._view.track_again(action.key)
            case "dismiss":
                self._view.untracked.clear()
            case _:
                self._form.act(action.name, value)
        if action.name in ("track", "rules", "usual", "undo") and not self._view.is_streaming:
            self._start_refresh()  # So that the click brings values, and not rows that are pending.

    def _draw(self) -> None:
        try:
            drawn = self._parts()
        except Exception as error:
            drawn = {"lead": failure(error)}
        # The way to stop a stream outlasts whatever becomes of the metrics.
        drawn |= rendered(HTML, ["streams"], self.dq) | rendered(HTML, ["untracked"], self._view)
        problem = HTML.problem(self._view, self._action_error, self._refresh_error, self._is_resting)
        self.show(drawn | {"form": guarded(self._drawn_form), "problem": problem}, positions=self._form.names)

    def _drawn_form(self) -> Markup:
        self._form.read()
        return HTML.form(self._form)

    def _parts(self) -> dict[str, str]:
        view = self._view
        view.read()
        if not view.metrics:
            return {"lead": HTML.invitation(len(self.dq.columns))}
        drawn = rendered(HTML, ("lead", "settings", "toolbar", "table", "reasons"), view)
        if view.refreshes:
            if self._chart[0] != view.last_number:
                self._chart = view.last_number, json.dumps(charts.both(view.refreshes))
            drawn |= {"chart": self._chart[1], "caption": HTML.caption()}
        return drawn
