"""The tab itself. It compares and fills only when the user asks, and never changes `dq`."""

import json
import threading
from typing import TYPE_CHECKING, ClassVar

import param

from dqlab.views import board, markup, panes
from dqlab.views.gate import lacks_rows, none_yet
from dqlab.views.impute import header, leaderboard, plots, receipt, zoom
from dqlab.views.impute.bench import ImputeViewModel
from dqlab.views.impute.trial import ComparisonModel
from dqlab.views.jobs import Worker

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PARTS = (
    *("columns", "lead", "pattern", "options", "comparing", "verdict", "leaders", "tradeoff", "absences"),
    *("gap", "zoom", "cells", "offer", "filling", "receipt"),
)


class ImputeBoard(board.Board):
    columns = param.String()
    lead = param.String()
    pattern = param.String(doc="A Vega-Lite spec as JSON, as are `tradeoff` and `zoom`.")
    options = param.String()
    comparing = param.String(doc="Progress shows beside the button that began it: here, or in `filling`.")
    verdict = param.String()
    leaders = param.String()
    tradeoff = param.String()
    absences = param.String()
    gap = param.String()
    zoom = param.String()
    cells = param.String()
    offer = param.String()
    filling = param.String()
    receipt = param.String()

    _esm = board.script("impute")
    _stylesheets: ClassVar = board.styles("impute")


class ImputeTab:
    def __init__(self, dq: "DataQuality") -> None:
        self._worker = Worker(self._draw, self._draw_progress)
        self._previewer = Worker(self._draw)
        self._bench = ImputeViewModel(dq, self._worker)
        self._status_part = "comparing"
        self.board = ImputeBoard(sizing_mode="stretch_width", margin=0)
        self.board.on_action(self._answer)
        self.layout = panes.waiting("Looking for gaps…")
        self.share(threading.RLock())

    def share(self, lock: threading.RLock) -> None:
        self._worker.lock = self._previewer.lock = lock

    def close(self) -> None:
        self._worker.close()
        self._previewer.close()

    def refresh(self) -> None:
        with self._worker.lock:
            self._draw()

    def _answer(self, action: board.Action) -> None:
        with self._worker.lock:
            self._worker.failure = None
            try:
                self._act(action.name, action.value)
            except Exception as error:
                self._worker.failure = error
            self._draw()

    def _act(self, name: str, value: str) -> None:
        bench, trial = self._bench, self._bench.trial
        match name:
            case "cancel":
                self._worker.cancel()
            case "pick" if trial and value in trial.ranked.index:
                trial.picked = value
            case "gap" if trial and int(value) in trial.gaps.index:
                trial.gap = int(value)
            case _ if self._worker.job is not None:
                pass  # A click that was on its way when the controls were disabled.
            case "column":
                bench.column = bench.keys[int(value)]
            case "online" | "add_rows":
                setattr(bench, name, bool(value))
            case "budget":
                bench.budget = float(value)
            case "compare":
                self._status_part = "comparing"
                bench.compare()
            case "fill":
                self._status_part = "filling"
                bench.fill()
            case "discard":
                bench.discard()

    def _draw_progress(self) -> None:
        setattr(self.board, self._status_part, header.status(self._worker))

    def _draw(self) -> None:
        try:
            parts = self._parts()
        except Exception as error:
            parts = {"lead": markup.failure(error)}
        # A frame that was made, and the way to stop a job, outlast whatever becomes of the data.
        parts["receipt"] = markup.guarded(lambda: receipt.result(self._bench))
        parts[self._status_part] = header.status(self._worker)
        self.board.param.update(dict.fromkeys(PARTS, "") | parts)
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board]

    def _parts(self) -> dict[str, str]:
        bench = self._bench
        if lacks_rows(bench.dq):
            return {"lead": markup.needs_rows("Impute")}
        try:
            bench.read()
        except Exception as error:  # Another column may still do.
            return {"columns": header.columns(bench) * bool(bench.columns), "lead": markup.failure(error)}
        if (gaps := bench.gaps) is None:
            return {"lead": markup.empty(none_yet(bench.dq, "values"))}
        if not gaps.absent and not any(column.missing for column in bench.columns.values()):
            return {"lead": '<p class="dq-lead"><b>There is nothing to fill.</b> No value is missing.</p>'}
        parts = {
            "columns": header.columns(bench),
            "lead": gaps.lead(),
            "pattern": gaps.chart,
            "options": header.options(bench),
        }
        if bench.trial is None:
            return parts | {"verdict": header.invitation(bench) * (self._worker.job is None)}
        try:
            return parts | self._results(bench.trial, gaps.name)
        except Exception as error:
            return parts | {"verdict": markup.failure(error)}

    def _results(self, trial: ComparisonModel, name: str) -> dict[str, str]:
        if trial.is_preview_behind:
            self._previewer.start("", trial.load_preview, lambda _: None)
        return {
            "verdict": leaderboard.verdict(trial, header.outdated(self._bench)),
            "leaders": leaderboard.table(trial),
            "tradeoff": json.dumps(plots.tradeoff(trial)) if trial.picked else "",
            "absences": leaderboard.absences(trial),
            "gap": zoom.picker(trial),
            "offer": receipt.offer(self._bench),
            **zoom.drawn(trial, name),
        }
