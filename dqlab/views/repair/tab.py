"""The tab itself. It proposes when it is first opened, and adds the ticked fixes as a step when asked."""

from dqlab.repair.fixes import Fixes
from dqlab.repair.row_steps import CHOICES
from dqlab.views.component import Action, rendered, template
from dqlab.views.repair import preview
from dqlab.views.repair.model import BOUNDS, Proposal, RepairViewModel
from dqlab.views.review import REVIEW, REVIEW_STYLES
from dqlab.views.rows.link import LINK, show_rows
from dqlab.views.workspace import SeekFix, Tab, Workspace

_OF_PREVIEW = ("verdict", "moved", "changes")
HTML = template("repair", review=REVIEW, link=LINK, previews=preview, BOUNDS=BOUNDS, CHOICES=CHOICES)


class RepairTab(Tab):
    NAME = "repair"
    PARTS = ("lead", "cards", "toolbar", "status", "notice", "result", *_OF_PREVIEW)
    STYLES, OUTLIVES_SWAP = REVIEW_STYLES, True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._worker = self.worker(self.refresh, self._show_progress)
        self._view = RepairViewModel(workspace, self._worker)
        self._notice, self._parcel, self._visits = "", "", 0

    def take(self, request: object) -> None:
        """Turns to the fixes of a finding, now or when they have been proposed."""
        if isinstance(request, SeekFix):
            self._visits += 1
            self._view.follow()
            self._view.seek(*request)

    def refresh(self) -> None:
        if self.is_open:
            self._view.follow()
        self._draw()

    def answer(self, action: Action) -> None:
        self._worker.failure, self._notice, self._parcel = None, "", ""
        key, _, entry = action.key.partition("/")
        try:
            if not key.startswith("fix-"):
                if key == f"list-{self._view.serial}" or not key.startswith("list-"):
                    self._act(action.name, action.value)
            elif (proposal := self._view.find(key)) is None:
                pass
            elif action.name == "show_rows":
                show_rows(self.workspace, proposal.edited)
            else:
                _act_on(proposal, action.name, action.value, entry)
        except Exception as error:
            self._worker.failure = error
        self._draw()

    def _act(self, name: str, value: str) -> None:
        view, previewed = self._view, self._view.shown
        match name:
            case "tick_all":
                for one in view.listed:  # Questions have a control of their own.
                    one.is_ticked = bool(value) and (one.is_ticked or not one.base.question)
            case "confidence":
                view.confidence = float(value)
            case "accept":
                for one in view.confident:
                    one.is_ticked = True
            case "search":
                view.look_for(value)
            case "page":
                view.turn_to(int(value))
            case "show" if previewed:
                previewed.shown, previewed.page = int(value), 0
            case "turn" if previewed:
                previewed.page = int(value)
            case "copy":
                self._parcel = self._exported(value).to_code()
                self._notice = REVIEW.copied("the code", self._parcel)
            case "download":
                self._parcel = self._exported(value).to_yaml()
            case "cancel":
                self._worker.abandon()
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the buttons were disabled.
            case "suggest":
                view.sought = None
                view.suggest()
            case "preview":
                view.preview()
            case "apply":
                view.apply()

    def _exported(self, which: str) -> Fixes:
        applied = self._view.applied
        return applied.fixes if applied and which == "applied" else self._view.chosen()

    def _show_progress(self) -> None:
        self.update({"lead" if self._view.proposed_at is None else "status": REVIEW.work(self._worker)})

    def _draw(self) -> None:
        view = self._view
        drawn = rendered(HTML, ("lead", "cards", "toolbar", "result"), view)
        drawn |= {"status": REVIEW.work(self._worker), "notice": self._notice, "parcel": self._parcel}
        if view.proposed_at is None:  # The reason stands above the button that tries again.
            drawn["lead"], drawn["status"] = drawn["status"], drawn["lead"]
        if view.shown is not None:
            drawn |= rendered(HTML, _OF_PREVIEW, view, view.shown)
        # The browser copies or downloads `parcel`, and scrolls to the fix of a finding when `visit` changes.
        self.show(drawn | {"visit": "".join(f"{one.key}/{self._visits}" for one in view.found[:1])})


def _act_on(proposal: Proposal, name: str, value: str, entry: str) -> None:
    match name.split(":"):
        case ["tick"]:
            proposal.is_ticked = bool(value)
        case ["open"]:
            proposal.is_open = not proposal.is_open
        case ["search"]:
            proposal.search = value
        case ["edit", bound]:
            proposal.edit({bound: value})
        case ["target"]:
            proposal.edit({list(proposal.entries)[int(entry)]: value})
        case ["drop"]:
            proposal.toggle(list(proposal.entries)[int(entry)])
        case ["reset"]:
            proposal.reset()
