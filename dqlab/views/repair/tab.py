"""The tab itself. It proposes when it is first opened, cleans only when asked, and never changes `dq`."""

import threading
from typing import TYPE_CHECKING

from dqlab.common import errors
from dqlab.repair.row_steps import CHOICES
from dqlab.table.labels import ColumnKey
from dqlab.views import parts
from dqlab.views.board import Action, Board
from dqlab.views.gate import lacks_rows
from dqlab.views.jobs import Worker
from dqlab.views.repair import preview
from dqlab.views.repair.model import BOUNDS, Proposal, RepairViewModel
from dqlab.views.review import REVIEW
from dqlab.views.templates import ui

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_OF_PREVIEW = ("verdict", "moved", "changes")
PARTS = ("lead", "cards", "toolbar", "status", "notice", "result", *_OF_PREVIEW)
HTML = parts.template("repair", review=REVIEW, previews=preview, BOUNDS=BOUNDS, CHOICES=CHOICES)
# The browser copies or downloads `parcel`, and scrolls to the fix of a finding when `visit` changes.
_BOARD = parts.board_class("repair", PARTS, "parcel", "visit", base=Board)


class RepairTab(parts.PartsTab):
    def __init__(self, dq: "DataQuality") -> None:
        super().__init__(_BOARD, PARTS, "Looking for fixes…")
        self._worker = Worker(self._draw)
        self._view = RepairViewModel(dq, self._worker)
        self._notice, self._parcel, self._visits = "", "", 0

    def share(self, lock: threading.RLock) -> None:
        self._worker.lock = lock

    def close(self) -> None:
        self._worker.close()

    def seek(self, column: ColumnKey | None, finding: str) -> None:
        """Turns to the fixes of a finding, now or when they have been proposed."""
        with self._worker.lock:
            self._visits += 1
            self._view.seek(column, finding)

    def refresh(self) -> None:
        with self._worker.lock:
            if not self._view.is_asked and self._view.dq.metric("rows") and not lacks_rows(self._view.dq):
                self._view.suggest()
            self._draw()

    def _answer(self, action: Action) -> None:
        with self._worker.lock:
            self._worker.failure, self._notice, self._parcel = None, "", ""
            key, _, entry = action.key.partition("/")
            try:
                if not key.startswith("fix-"):
                    self._act(action.name, action.value)
                elif proposal := self._view.find(key):
                    _act_on(proposal, action.name, action.value, entry)
            except Exception as error:
                self._worker.failure = error
            self._draw()

    def _act(self, name: str, value: str) -> None:
        view, previewed = self._view, self._view.previewed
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
                self._parcel = view.chosen().to_code()
                self._notice = REVIEW.copied("the code", self._parcel)
            case "download":
                self._parcel = view.chosen().to_yaml()
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the buttons were disabled.
            case "suggest":
                view.sought = None
                view.suggest()
            case "preview":
                view.preview()
            case "apply":
                view.apply()
            case "discard":
                view.discard()

    def _draw(self) -> None:
        view = self._view
        drawn = parts.rendered(HTML, ("lead", "cards", "toolbar", "result"), view)
        drawn |= {"status": self._status(), "notice": self._notice, "parcel": self._parcel}
        if view.proposed_at is None:  # The reason stands above the button that tries again.
            drawn["lead"], drawn["status"] = drawn["status"], drawn["lead"]
        if view.previewed is not None:
            drawn |= parts.rendered(HTML, _OF_PREVIEW, view, view.previewed)
        self._show(drawn | {"visit": "".join(f"{one.key}/{self._visits}" for one in view.found[:1])})

    def _status(self) -> str:
        if (job := self._worker.job) is not None:
            return HTML.working(job.title)
        if (failure := self._worker.failure) is None:
            return ""
        return ui.empty(failure) if isinstance(failure, errors.RowsUnavailable) else ui.not_done(failure)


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
