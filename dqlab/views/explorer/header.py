"""The explorer's header: the table's size, its score, and the options that the user may change."""

from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from dqlab.common import errors
from dqlab.table.labels import ColumnKey
from dqlab.views import choices, libraries, snapshot
from dqlab.views.component import Action, Component, template
from dqlab.views.deferred import Deferred
from dqlab.views.explorer.pickers import Pickers
from dqlab.views.gate import staleness
from dqlab.views.templates import guarded, ui
from dqlab.views.workspace import Workspace

if TYPE_CHECKING:
    from dqlab.detectors.score import Score
    from dqlab.quality import DataQuality

SHORTEST_REST = 1.0
HTML = template("explorer", choices=choices)


class HeaderVerdict(NamedTuple):
    score: "Score"
    structure: str


def _verdict(dq: "DataQuality") -> HeaderVerdict:
    return HeaderVerdict(dq.score(), dq.structure().kind)


class Header:
    """It draws some parts of `page`. The score follows the rest, and the earlier one stands until then."""

    def __init__(self, page: Component, workspace: Workspace) -> None:
        self._page, self._workspace = page, workspace
        self._verdict = Deferred(page, lambda: workspace.dq, _verdict, self.draw, SHORTEST_REST)
        self._shown: HeaderVerdict | None = None
        self._is_unfolded = False
        self._column: ColumnKey | None = None
        self._problem = Markup()

    def answer(self, action: Action) -> None:
        self._problem = Markup()
        try:
            self._act(action)
        except errors.Error as error:
            self._problem = ui.not_done(error)

    def _act(self, action: Action) -> None:
        pickers = Pickers(self._workspace.dq)
        match action.name:
            case "causes":
                self._is_unfolded = not self._is_unfolded
            case "undo_option":
                choices.undo(self._workspace, int(action.key))
            case "column":
                self._column = {repr(key.label): key for key in pickers.names}.get(action.value)
            case "meaning" if self._column is not None:
                choices.choose_meaning(self._workspace, self._column, action.value)
            case name if (picker := pickers.by_action().get(name)) and action.value in picker.choices:
                choices.choose(self._workspace, picker.title, picker.choices[action.value])

    def draw(self) -> None:
        dq, verdict, stale = self._workspace.dq, self._verdict, staleness(self._workspace.original)
        verdict.follow(dq)
        if libraries.has_altair():
            verdict.ask()
        else:  # The first chart goes first.
            self._page.scheduler.call(self._ask_after_altair, SHORTEST_REST)
        self._shown = None if verdict.failure else verdict.value or self._shown
        parts = {
            "status": ui.status("Not live" if stale else "Live"),
            "header": guarded(lambda: snapshot.HTML.title(dq)) + ui.note(stale),
            "score": guarded(lambda: HTML.score(dq, self._shown, verdict, self._is_unfolded)),
            "options": guarded(self._options) + self._problem,
        }
        self._page.update(parts)

    def _ask_after_altair(self) -> None:
        if libraries.can_chart(self._page.scheduler, self._verdict.ask):
            self._verdict.ask()

    def _options(self) -> Markup:
        dq, verdict = self._workspace.dq, self._verdict.value
        if not dq.metric("rows") or not dq.columns:
            return Markup()
        pickers = Pickers(dq, verdict.structure if verdict else "")
        self._column = self._column if self._column in pickers.names else None
        columns = [(repr(key.label), name) for key, name in pickers.names.items()]
        chosen = "" if self._column is None else repr(self._column.label)
        return HTML.options(dq, pickers, columns, chosen, self._column, choices.latest(self._workspace))
