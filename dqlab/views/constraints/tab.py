"""The tab itself. It learns when it is first opened and when the user asks, never because of an append."""

import re

from dqlab.common import display, errors
from dqlab.views import fields
from dqlab.views.component import Action, rendered, template
from dqlab.views.constraints import form, outcomes
from dqlab.views.constraints.model import SUGGESTED, ConstraintsViewModel, Draft
from dqlab.views.review import REVIEW
from dqlab.views.templates import failure
from dqlab.views.workspace import Tab, Workspace

_TIME = re.compile(r"\d-\d\d|:| day")
_SHARES = [
    (share, f"{display.percent(share)} of clean batches") for share in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
]
HTML = template(
    "constraints", review=REVIEW, forms=form, outcomes=outcomes, is_time=_TIME.search, FALSE_ALARMS=_SHARES
)


class ConstraintsTab(Tab):
    NAME = "constraints"
    # `notice` tells what the toolbar or the form did. `result` tells what a rule's own button did: it is
    # below the list, which must not jump.
    PARTS = ("lead", "settings", "toolbar", "notice", "body", "result")

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._learner = self.worker(self._learned)
        self._view = ConstraintsViewModel(self.dq, self._learner)
        self._notice = self._result = self._parcel = ""

    def refresh(self) -> None:
        if self._view.revision != self.dq.revision:
            self._draw()

    def answer(self, action: Action) -> None:
        self._result = self._parcel = ""
        try:
            if self._view.revision != self.dq.revision:
                self._view.read()
            if action.name == "rows":
                self._view.opened = "" if self._view.opened == action.key else action.key
            elif not action.key.startswith("rule-"):
                self._act(action.name, action.value)
            elif draft := self._view.find(action.key):
                self._act_on(draft, action.name, action.value)
        except errors.Error as error:
            self._notice = REVIEW.notice(f"That could not be done. {error}")
        except Exception as error:
            self._notice = failure(error)
        self._draw(after_own_change=True)

    def _act(self, name: str, value: str) -> None:
        view = self._view
        match name.split(":"):
            case ["section"]:
                view.open(value)
                self._notice = ""
            case ["dismiss"]:
                self._notice = ""
            case ["search"]:
                view.look_for(value)
            case ["page"]:
                view.turn_to(int(value))
            case ["tick_all"]:
                for draft in view.listed if value else view.ticked:
                    draft.is_ticked = bool(value)
            case ["accept_ticked"]:
                self._notice = REVIEW.notice(view.accept(view.ticked))
            case ["reject_ticked"] if view.ticked:
                self._notice = REVIEW.notice(view.reject(view.ticked))
            case ["false_alarms"]:
                view.false_alarms = float(value)
                view.learn()
            case ["target"]:
                view.target = fields.column_at(view.names, value)
                view.learn()
            case ["learn"]:
                view.learn()
            case ["cancel"]:
                self._learner.abandon()
                view.failure, view.is_learning_behind = self._learner.failure, False
            case ["validate"]:
                self.dq.validate()
            case ["edit", control]:
                view.form.edit(control, value)
            case ["add"] if rule := view.form.add():
                self._notice = REVIEW.notice(f"Accepted “{rule.name}”.")
            case ["copy"]:
                suite, what = view.export()
                self._parcel = suite.to_code()
                self._notice = REVIEW.copied(what, self._parcel)
            case ["download"]:
                suite, what = view.export()
                self._parcel = suite.to_yaml()
                self._notice = REVIEW.notice(f"Downloaded {what} as rules.yaml.")

    def _act_on(self, draft: Draft, name: str, value: str) -> None:
        match name.split(":"):
            case ["tick"]:
                draft.is_ticked = bool(value)
            case ["edit", argument]:
                draft.edit({box: value for box in draft.boxes if box.name == argument})
            case ["reset"]:
                draft.reset()
            case ["accept"]:
                self._result = REVIEW.notice(self._view.accept([draft]))
            case ["reject"]:
                self._result = REVIEW.notice(self._view.reject([draft]))
            case ["restore"]:
                self._result = REVIEW.notice(self._view.restore(draft))
            case ["save"]:
                self._result = REVIEW.notice(self._view.save(draft))

    def _learned(self) -> None:
        self._view.failure = self._learner.failure
        if self._view.is_learning_behind:
            self._view.learn()
        self._draw()

    def _draw(self, *, after_own_change: bool = False) -> None:
        view = self._view
        try:
            view.read(after_own_change=after_own_change)
            if not view.is_learned and self.dq.metric("rows"):
                view.learn()
            drawn = rendered(HTML, ("lead", "settings", "toolbar", "body"), view)
            if (job := self._learner.job) is not None and view.section == SUGGESTED:
                drawn |= {"lead": self.parts.get("lead", ""), "body": REVIEW.working(job.title)}
        except Exception as error:
            drawn = {"lead": failure(error)}
        # The browser copies or downloads `parcel`.
        drawn |= {"notice": self._notice, "result": self._result, "parcel": self._parcel}
        self.show(drawn, positions=view.names)
