"""The tab itself. It proposes when it is first opened, cleans only when asked, and never changes `dq`."""

import threading
from typing import TYPE_CHECKING, ClassVar

import param

from dqlab.table.labels import ColumnKey
from dqlab.views import board, markup, panes
from dqlab.views.constraints.header import copied
from dqlab.views.gate import lacks_rows
from dqlab.views.jobs import Worker
from dqlab.views.repair import header, listing, preview
from dqlab.views.repair.desk import RepairViewModel
from dqlab.views.repair.proposal import Proposal

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PARTS = ("lead", "cards", "toolbar", "status", "notice", "receipt", "verdict", "moved", "changes")


class RepairBoard(board.Board):
    lead = param.String()
    cards = param.String()
    toolbar = param.String()
    status = param.String()
    notice = param.String()
    receipt = param.String()
    verdict = param.String()
    moved = param.String()
    changes = param.String()
    parcel = param.String(doc="The text that the browser is to copy or download.")
    visit = param.String(doc="Changes when the browser is to scroll to the fix of a finding.")

    _esm = board.script("repair")
    _stylesheets: ClassVar = board.styles("repair")


class RepairTab:
    def __init__(self, dq: "DataQuality") -> None:
        self._worker = Worker(self._draw)
        self._desk = RepairViewModel(dq, self._worker)
        self._notice, self._visits = "", 0
        self.board = RepairBoard(sizing_mode="stretch_width", margin=0)
        self.board.on_action(self._answer)
        self.layout = panes.waiting("Looking for fixes…")

    def share(self, lock: threading.RLock) -> None:
        self._worker.lock = lock

    def close(self) -> None:
        self._worker.close()

    def seek(self, column: ColumnKey | None, finding: str) -> None:
        """Turns to the fixes of a finding, now or when they have been proposed."""
        with self._worker.lock:
            self._visits += 1
            self._desk.seek(column, finding)

    def refresh(self) -> None:
        with self._worker.lock:
            if self._desk.asked_at is None and self._desk.dq.metric("rows") and not lacks_rows(self._desk.dq):
                self._desk.suggest()
            self._draw()

    def _answer(self, action: board.Action) -> None:
        with self._worker.lock:
            self._worker.failure, self._notice, self.board.parcel = None, "", ""
            key, _, entry = action.key.partition("/")
            try:
                if proposal := next((one for one in self._desk.proposals if one.key == key), None):
                    _edit(proposal, action.name, action.value, entry)
                else:
                    self._act(action.name, action.value)
            except Exception as error:
                self._worker.failure = error
            self._draw()

    def _act(self, name: str, value: str) -> None:
        desk, outcome = self._desk, self._desk.previewed
        match name:
            case "all" | "none":
                for one in desk.listed:  # Questions have a control of their own.
                    one.is_ticked = name == "all" and (one.is_ticked or not one.base.question)
            case "confidence":
                desk.confidence = float(value)
            case "accept":
                for one in desk.confident:
                    one.is_ticked = True
            case "find":
                desk.search, desk.page = value, 0
            case "page":
                desk.page = int(value)
            case "show" if outcome:
                outcome.shown, outcome.page = int(value), 0
            case "turn" if outcome:
                outcome.page = int(value)
            case "copy":
                self.board.parcel = desk.chosen().to_code()
                self._notice = copied("the code", self.board.parcel)
            case "download":
                self.board.parcel = desk.chosen().to_yaml()
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the buttons were disabled.
            case "suggest":
                desk.sought = None
                desk.suggest()
            case "preview":
                desk.preview()
            case "apply":
                desk.apply()
            case "discard":
                desk.discard()

    def _draw(self) -> None:
        desk, outcome = self._desk, self._desk.previewed
        parts = dict.fromkeys(PARTS, "") | {
            "lead": markup.guarded(lambda: header.lead(desk)),
            "cards": markup.guarded(lambda: listing.cards(desk)),
            "toolbar": header.toolbar(desk),
            "status": header.status(self._worker),
            "notice": self._notice,
            "receipt": markup.guarded(lambda: preview.receipt(desk)),
        }
        if desk.proposed_at is None:  # The reason stands above the button that tries again.
            parts["lead"], parts["status"] = parts["status"], parts["lead"]
        if outcome is not None:
            parts["verdict"] = markup.guarded(lambda: preview.verdict(desk, outcome))
            parts["moved"] = markup.guarded(lambda: preview.moved(outcome))
            parts["changes"] = markup.guarded(lambda: preview.changes(outcome))
        visit = "".join(f"{one.key}/{self._visits}" for one in desk.found[:1])
        self.board.param.update(parts, visit=visit)
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board]


def _edit(proposal: Proposal, name: str, value: str, entry: str) -> None:
    match name.split(":"):
        case ["tick"]:
            proposal.is_ticked = bool(value)
        case ["open"]:
            proposal.is_open = not proposal.is_open
        case ["search"]:
            proposal.search = value
        case ["target"]:
            proposal.retarget(int(entry), value)
        case ["drop"]:
            proposal.toggle(int(entry))
        case ["bound", bound]:
            proposal.bound(bound, value)
        case ["reset"]:
            proposal.reset()
