"""The tab itself. It compares and fills only when the user asks, and each fill is a step."""

import json

from dqlab.browsing.filters import AmongValues
from dqlab.views.component import Action, rendered, template
from dqlab.views.gate import lacks_rows, none_yet
from dqlab.views.impute import charts, leaderboard
from dqlab.views.impute.model import LOOKUP, TASK, Gaps, ImputeViewModel
from dqlab.views.review import REVIEW, REVIEW_STYLES
from dqlab.views.rows.link import LINK, show_rows
from dqlab.views.templates import Macros, failure, guarded, ui
from dqlab.views.workspace import Tab, Workspace

_BUDGETS = [(seconds, f"{seconds:g} s") for seconds in (2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)]
HTML = template("impute", leaderboard=leaderboard, link=LINK, BUDGETS=_BUDGETS)
SHORTLIST = Macros("impute/shortlist.html", leaderboard=leaderboard)


class ImputeTab(Tab):
    NAME = "impute"
    # Progress shows beside the button that began it: in `comparing`, or in `filling`.
    PARTS = (
        *("columns", "lead", "pattern", "options", "comparing", "verdict", "leaders", "tradeoff", "absences"),
        *("gap", "zoom", "cells", "offer", "filling", "result"),
    )
    CHARTS = ("pattern", "tradeoff", "zoom")
    STYLES, OUTLIVES_SWAP = REVIEW_STYLES, True

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._worker = self.worker(self._draw, lambda: self.update(self._status()))
        self._previewer = self.worker(self._draw)
        self._view = ImputeViewModel(workspace, self._worker)
        self._status_part = "comparing"
        self._pattern: tuple[Gaps | None, str] = None, ""

    def refresh(self) -> None:
        self._draw()

    def answer(self, action: Action) -> None:
        self._worker.failure = None
        try:
            self._act(action.name, action.value)
        except Exception as error:
            self._worker.failure = error
        self._draw()

    def _act(self, name: str, value: str) -> None:
        view, board, ranking = self._view, self._view.leaderboard, self._view.ranking
        match name:
            case "cancel":
                self._worker.cancel()
            case "pick" if ranking and value in ranking.ranked.index:
                ranking.picked = value
            case "show_rows" if view.column is not None:
                show_rows(self.workspace, AmongValues(view.column, (None,)))
            case "gap" if board and int(value) in board.gaps.index:
                board.gap = int(value)
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the controls were disabled.
            case "column":
                view.column = view.keys[int(value)]
            case "way" | "priority" | "model":
                setattr(view, name, value)
            case "target":
                view.target = view.keys[int(value)] if value else None
            case "online" | "add_rows":
                setattr(view, name, bool(value))
            case "budget":
                view.budget = float(value)
            case "compare":
                self._status_part = "comparing"
                (view.compare_for_target if view.way == TASK else view.compare)()
            case "fill":
                self._status_part = "filling"
                view.fill()

    def _status(self) -> dict[str, str]:
        return {self._status_part: REVIEW.work(self._worker)}

    def _draw(self) -> None:
        try:
            drawn = self._parts()
        except Exception as error:  # Another column may still do.
            drawn = rendered(HTML, ["columns"], self._view) | {"lead": failure(error)}
        # A frame that was made, and the way to stop a job, outlast whatever becomes of the data.
        self.show(drawn | rendered(HTML, ["result"], self._view) | self._status(), positions=self._view.keys)

    def _parts(self) -> dict[str, str]:
        view = self._view
        if lacks_rows(view.dq):
            return {"lead": ui.needs_rows("Impute", self.dq)}
        view.read()
        if (gaps := view.gaps) is None:
            return {"lead": ui.empty(none_yet(view.dq, "values"))}
        if not gaps.absent and not any(column.missing for column in view.columns.values()):
            return {"lead": HTML.complete()}
        if self._pattern[0] is not gaps:
            self._pattern = gaps, json.dumps(spec) if (spec := charts.pattern(gaps)) else ""
        if view.way == LOOKUP and self._worker.job is None and self._worker.failure is None:
            self._status_part = "comparing"
            view.look_up()
        drawn = rendered(HTML, ("columns", "lead", "options"), view) | {"pattern": self._pattern[1]}
        if (shortlist := view.shortlist) is not None:
            drawn["verdict"] = guarded(lambda: getattr(SHORTLIST, view.way)(view, shortlist))
            return drawn | (rendered(SHORTLIST, ["offer"], view, shortlist) if shortlist.picked else {})
        if view.leaderboard is None:
            return drawn | {"verdict": HTML.invitation(view)}
        try:
            return drawn | self._results(view.leaderboard, gaps.name)
        except Exception as error:
            return drawn | {"verdict": failure(error)}

    def _results(self, board: leaderboard.Leaderboard, name: str) -> dict[str, str]:
        if board.is_preview_behind:
            self._previewer.start("", board.load_preview, lambda _: None)
        drawn = rendered(HTML, ("verdict", "absences"), self._view, board)
        if board.picked is not None:
            drawn |= rendered(HTML, ("leaders", "gap", "offer"), self._view, board)
            drawn["tradeoff"] = json.dumps(charts.tradeoff(board))
        if board.shown is not None:
            (gap, methods), values = board.shown
            if isinstance(values, Exception):
                drawn["cells"] = failure(values)
            elif not board.is_ordered:
                drawn["zoom"] = json.dumps(charts.distribution(values, methods[0]))
            elif board.is_categorical:
                drawn["cells"] = HTML.cells(values, board.span(gap, values))
            else:
                drawn["zoom"] = json.dumps(charts.candidates(values, board.span(gap, values), name))
        return drawn
