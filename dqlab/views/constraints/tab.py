"""The tab itself. It learns when it is first opened and when the user asks, never because of an append."""

import re
from collections.abc import Callable
from functools import partial

from dqlab.common import display, errors
from dqlab.views import fields, gate
from dqlab.views.component import Action, rendered, template
from dqlab.views.constraints import boxes, form, outcomes
from dqlab.views.constraints.draft import Draft
from dqlab.views.constraints.model import ACCEPTED, SUGGESTED, ConstraintsViewModel
from dqlab.views.constraints.other_table import OtherTable
from dqlab.views.review import REVIEW, REVIEW_STYLES
from dqlab.views.rows.link import LINK, show_rows
from dqlab.views.templates import Macros, failure
from dqlab.views.workspace import SeekAccepted, Tab, Workspace

_TIME = re.compile(r"\d-\d\d|:| day")
_SHARES = [
    (share, f"{display.percent(share)} of clean batches") for share in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
]
_FORM = Macros(
    "constraints/form.html",
    gate=gate,
    fields=fields,
    forms=form,
    boxes=boxes,
    is_time=_TIME.search,
    reason=errors.reason,
)
HTML = template(
    "constraints", review=REVIEW, link=LINK, form=_FORM, boxes=boxes, outcomes=outcomes, FALSE_ALARMS=_SHARES
)


class ConstraintsTab(Tab):
    NAME = "constraints"
    # `notice` tells what the toolbar or the form did. `result` tells what an export or a rule's own button
    # did: it is below the list, which must not jump.
    PARTS = ("lead", "settings", "toolbar", "notice", "body", "result")
    STYLES, OUTLIVES_SWAP = REVIEW_STYLES, True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._learner = self.worker(self._learned, self._show_progress)
        self._other = (
            None if gate.gate_of(workspace.original) else OtherTable(self.worker(self._forget_other_table))
        )
        self._view = ConstraintsViewModel(self.dq, self._learner, self._other)
        self._notice = self._result = self._parcel = ""
        self._is_said_above = False
        self._sources: list[tuple[str, str]] = []

    @property
    def is_polled(self) -> bool:
        """Nothing announces a new frame of the notebook, which the form of a foreign key offers."""
        return self._view.section == "form" and self._view.form.needs_table

    def poll(self, *, is_resting: bool = False) -> None:
        if self._other and self._other.sources != self._sources:
            self._sources = self._other.sources
            self._forget_other_table()

    def take(self, request: object) -> None:
        if isinstance(request, SeekAccepted):
            self.refresh()
            self.answer(Action("section", ACCEPTED))

    def refresh(self) -> None:
        if self._view.dq is not self.dq:
            self._view.follow(self.dq)
        if self._view.revision != self.dq.revision:
            self._draw()

    def answer(self, action: Action) -> None:
        self._parcel = ""
        try:
            if self._view.revision != self.dq.revision:
                self._view.read()
            if action.name == "rows":
                self._view.opened = "" if self._view.opened == action.key else action.key
            elif action.name == "show_rows":
                self._show_rows(action.key)
            elif action.name == "undo":
                self._undo(action.key)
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
                self._say("")
            case ["search"]:
                view.look_for(value)
            case ["page"]:
                view.turn_to(int(value))
            case ["tick_all"]:
                for draft in view.listed if value else view.ticked:
                    draft.is_ticked = bool(value)
            case ["tick_group"]:
                for draft in view.group(are_bands=bool(value)):
                    draft.is_ticked = True
            case ["accept_ticked"] if view.ticked:
                self._decide(partial(view.accept, view.ticked), is_above=True)
            case ["reject_ticked"] if view.ticked:
                self._decide(partial(view.reject, view.ticked), is_above=True)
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
            case ["pair", ours]:
                view.form.pair(ours, value)
            case ["read_file"] if self._other:
                self._other.read()
            case ["cancel_reading"] if self._other:
                self._other.reader.abandon()
            case ["add"]:
                self._decide(view.add, is_above=True)
            case ["copy"]:
                suite, what = view.export()
                self._parcel = suite.to_code()
                self._result = REVIEW.copied(what, self._parcel)
            case ["download"]:
                suite, what = view.export()
                self._parcel = suite.to_yaml()
                self._result = REVIEW.notice(f"Downloaded {what} as rules.yaml.")

    def _act_on(self, draft: Draft, name: str, value: str) -> None:
        match name.split(":"):
            case ["tick"]:
                draft.is_ticked = bool(value)
            case ["edit", argument]:
                draft.edit({box: value for box in draft.boxes if box.name == argument})
            case ["expand"]:
                draft.is_expanded = True
            case ["reset"]:
                draft.reset()
            case ["accept"]:
                self._decide(partial(self._view.accept, [draft]))
            case ["reject"]:
                self._decide(partial(self._view.reject, [draft]))
            case ["restore"]:
                self._decide(partial(self._view.restore, draft))
            case ["save"]:
                self._decide(partial(self._view.save, draft))

    def _decide(self, act: Callable[[], str], *, is_above: bool = False) -> None:
        words, undoable = self._view.decide(act)
        self._is_said_above = is_above
        self._say(HTML.decided(words, undoable, "Undo") if words else "")

    def _say(self, notice: str) -> None:
        """It takes the place of both notices, so that the only Undo is that of the latest decision."""
        self._notice, self._result = (notice, "") if self._is_said_above else ("", notice)

    def _undo(self, key: str) -> None:
        view = self._view
        if not view.undoable or view.undoable[-1].key != key:
            return
        words = view.undo()
        self._say(HTML.decided(words, view.undoable[-1] if view.undoable else None, "Undo the one before"))

    def _show_rows(self, key: str) -> None:
        if draft := self._view.find(key):
            show_rows(self.workspace, draft.edited)
        elif (report := self.dq.last_report) is not None:
            for one in outcomes.worst_first(report):
                if one.key == key:
                    show_rows(self.workspace, one.rule)

    def _forget_other_table(self) -> None:
        """A rule is the same whatever its other table holds, so its strip must be worked out anew."""
        self._view.records = outcomes.Records(self._view.dq)
        self._draw()

    def _show_progress(self) -> None:
        if self._view.section == SUGGESTED:
            self.update({"body": REVIEW.work(self._learner)})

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
                drawn |= {"lead": self.parts.get("lead", ""), "body": REVIEW.progress(job)}
        except Exception as error:
            drawn = {"lead": failure(error)}
        # The browser copies or downloads `parcel`.
        drawn |= {"notice": self._notice, "result": self._result, "parcel": self._parcel}
        self.show(drawn, positions=view.names)
