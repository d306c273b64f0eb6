"""The tab itself. It learns when it is first opened and when the user asks, never because of an append."""

from typing import TYPE_CHECKING, ClassVar

import param

from dqlab.common import display, errors
from dqlab.validation.suite import Suite
from dqlab.views import board, markup, panes
from dqlab.views.constraints import header, listing, outcomes
from dqlab.views.constraints.desk import ACCEPTED, SUGGESTED, ConstraintsViewModel
from dqlab.views.constraints.drafts import Draft
from dqlab.views.constraints.form import RuleForm

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_PARTS = ("lead", "settings", "toolbar", "notice", "body", "receipt")
_LEARNING = "Learning rules from the data…"


class ConstraintsBoard(board.Board):
    lead = param.String()
    settings = param.String()
    toolbar = param.String()
    notice = param.String(doc="What the toolbar or the form did.")
    body = param.String()
    receipt = param.String(doc="What a rule's own button did. It is below the list, which must not jump.")
    parcel = param.String(doc="The text that the last action asked for, to copy or to download.")

    _esm = board.script("constraints")
    _stylesheets: ClassVar = board.styles("constraints")


class ConstraintsTab:
    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._desk = ConstraintsViewModel(dq)
        self._form = RuleForm(self._desk)
        is_for_reading = not self._desk.is_editable and len(dq.constraints)
        self._place = listing.Place(section=ACCEPTED if is_for_reading else SUGGESTED)
        self._rows = outcomes.FailingRows()
        self._notice = self._receipt = ""
        self._is_acting = False
        self.board = ConstraintsBoard(sizing_mode="stretch_width", margin=0)
        self.board.on_action(self._answer)
        self.layout = panes.waiting(_LEARNING)

    def refresh(self) -> None:
        # An action draws its own result, and the follower then has nothing to add.
        if not self._is_acting and self._desk.revision != self._dq.revision:
            self._draw()

    def _answer(self, action: board.Action) -> None:
        self._is_acting, self._receipt, self.board.parcel = True, "", ""
        try:
            if self._desk.revision != self._dq.revision:
                self._desk.read()
            if action.key.startswith("rule-"):
                if draft := self._desk.find(action.key):
                    self._act_on(draft, action.name, action.value)
            else:
                self._act(action)
        except errors.Error as error:
            self._say(f"That could not be done. {error}")
        except Exception as error:
            self._notice = markup.failure(error)
        finally:
            self._is_acting = False
        self._draw(after_own_change=True)

    def _act(self, action: board.Action) -> None:
        desk, place, value = self._desk, self._place, action.value
        match action.name.split(":"):
            case ["section"]:
                self._place, self._notice = listing.Place(section=value), ""
            case ["dismiss"]:
                self._notice = ""
            case ["search"]:
                place.search, place.page = value, 0
            case ["page"]:
                place.page = int(value)
            case ["rows"]:
                self._toggle_rows(action.key)
            case ["tick_all"]:
                for draft in listing.found(desk, place) if value else desk.ticked:
                    draft.is_ticked = bool(value)
            case ["accept_ticked"]:
                self._say(desk.accept(desk.ticked))
            case ["reject_ticked"] if desk.ticked:
                self._say(desk.reject(desk.ticked))
            case ["false_alarms"]:
                desk.false_alarms = float(value)
                self._learn()
            case ["target"]:
                desk.target = None if value == "-1" else list(desk.names)[int(value)]
                self._learn()
            case ["learn"]:
                self._learn()
            case ["validate"]:
                self._dq.validate()
            case ["edit", field]:
                self._form.edit(field, value)
            case ["add"] if rule := self._form.add():
                self._say(f"Accepted “{rule.name}”.")
            case ["copy"]:
                suite, what = self._chosen()
                self.board.parcel = suite.to_code()
                self._notice = header.copied(what, self.board.parcel)
            case ["download"]:
                suite, what = self._chosen()
                self.board.parcel = suite.to_yaml()
                self._say(f"Downloaded {what} as rules.yaml.")

    def _act_on(self, draft: Draft, name: str, value: str) -> None:
        match name.split(":"):
            case ["tick"]:
                draft.is_ticked = bool(value)
            case ["edit", field]:
                draft.edit(field, value)
            case ["reset"]:
                draft.reset()
            case ["rows"]:
                self._toggle_rows(draft.key)
            case ["accept"]:
                self._receipt = header.notice(self._desk.accept([draft]))
            case ["reject"]:
                self._receipt = header.notice(self._desk.reject([draft]))
            case ["restore"]:
                words = self._desk.restore(draft)
                self._receipt = header.notice(words) if words else ""
            case ["save"]:
                self._receipt = header.notice(self._desk.save(draft))

    def _say(self, words: str) -> None:
        self._notice = header.notice(words) if words else ""

    def _toggle_rows(self, key: str) -> None:
        self._place.opened = "" if self._place.opened == key else key

    def _learn(self) -> None:
        self.board.body = markup.empty(_LEARNING)
        self._desk.learn()

    def _chosen(self) -> tuple[Suite, str]:
        """The rules in force; or the ticked suggestions, and if there are none, all that were found."""
        desk = self._desk
        if self._place.section == ACCEPTED:
            suite, what = self._dq.constraints, display.count(len(self._dq.constraints), "accepted rule")
            if unsaved := sum(bool(draft.typed) for draft in desk.lists[ACCEPTED]):
                what += f" (without {display.count(unsaved, 'unsaved edit')})"
            return suite, what
        drafts = desk.ticked or listing.found(desk, self._place)
        if faulty := next((draft for draft in drafts if draft.problem), None):
            raise errors.BadValue(f"Correct the edit of “{faulty.base.name}” first.")
        noun = "ticked suggestion" if desk.ticked else "suggestion"
        return Suite(draft.rule for draft in drafts), display.count(len(drafts), noun)

    def _draw(self, *, after_own_change: bool = False) -> None:
        try:
            self._desk.read(after_own_change=after_own_change)
            if not self._desk.is_learned and self._dq.metric("rows"):
                self._desk.learn()
            parts = self._parts()
        except Exception as error:
            parts = {"lead": markup.failure(error)}
        self.board.param.update(dict.fromkeys(_PARTS, "") | parts)
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board]

    def _parts(self) -> dict[str, str]:
        desk, place = self._desk, self._place
        return {
            "lead": header.lead(desk) + header.sections(desk, place.section),
            "settings": header.learning(desk) if place.section == SUGGESTED and desk.is_learned else "",
            "toolbar": listing.toolbar(desk, place),
            "body": markup.guarded(self._body),
            "notice": self._notice,
            "receipt": self._receipt,
        }

    def _body(self) -> str:
        if self._place.section == header.FORM:
            return self._form.html()
        if self._place.section == header.CHECKED:
            return outcomes.last_check(self._desk, self._place.opened)
        return listing.page(self._desk, self._place, self._rows)
