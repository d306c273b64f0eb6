"""The live view. A job does not change, so it is drawn only in answer to the user."""

import functools
from typing import ClassVar

import pandas as pd
import param

from dqlab.pipelines.catalogue import Catalogue
from dqlab.pipelines.job import Job
from dqlab.views import board, controls, markup, theme
from dqlab.views.job import cells, columns, comparison, graph, histograms, quarantine, summary

PARTS = ("lead", "graph", "tabs", "problem", "body", "chart", "more")
VALUES, RUNNING, QUARANTINE, COMPARE = TABS = ("Histograms", "Time and memory", "Quarantine", "Compare")
MOST_RUNS = 100


class JobBoard(board.Board):
    lead = param.String()
    graph = param.String()
    tabs = param.String()
    problem = param.String()
    body = param.String()
    chart = param.String(doc="A Vega-Lite spec as JSON.")
    more = param.String()

    _esm = board.script("job")
    _stylesheets: ClassVar = [*board.styles("job"), theme.asset("job/look.css")]


class JobPage:
    def __init__(self, job: Job, other: Job | None = None) -> None:
        self._job, self._given, self._other = job, other, other
        self._steps = job.to_frame()
        self._timed = self._steps["step"][self._steps["seconds"].idxmax()]
        self._quarantined, self._page, self._wants_columns = "", 0, False
        self._runs: dict[str, str] | None = None
        self._tab = self._first_tab()
        self.board = JobBoard(sizing_mode="stretch_width", max_width=theme.PAGE_WIDTH, margin=(0, 0, 8, 0))
        self.board.on_action(self._answer)
        self._draw()

    @functools.cached_property
    def _bins(self) -> pd.DataFrame:
        return self._job.histograms()

    def _first_tab(self) -> str:
        if self._other is not None:
            return COMPARE
        if (self._steps["kind"] == "histogram").any():
            return VALUES
        return QUARANTINE if self._steps["quarantined"].any() else RUNNING

    def _answer(self, action: board.Action) -> None:
        problem = ""
        try:
            self._act(action.name, action.value)
        except Exception as error:
            problem = markup.not_done(error)
        self._draw(problem)

    def _act(self, name: str, value: str) -> None:
        match name:
            case "tab" if value in TABS:
                # The catalogue may have grown since it was last listed.
                self._tab, self._page, self._runs = value, 0, None
            case "timing" if value in set(self._steps["step"]):
                self._tab, self._timed = RUNNING, value
            case "quarantined":
                self._quarantined, self._page = value, 0
            case "page":
                self._page = int(value)
            case "other":
                is_given = self._given is not None and value == self._given.key
                self._other = self._given if is_given else Catalogue().get(value) if value else None
                self._wants_columns = False
            case "columns":
                self._wants_columns = True

    def _draw(self, problem: str = "") -> None:
        try:
            parts = self._tab_parts()
        except Exception as error:
            parts = {"body": markup.failure(error)}
        chosen = self._timed if self._tab == RUNNING else None
        parts["lead"] = markup.guarded(lambda: summary.html(self._job))
        parts["graph"] = markup.guarded(lambda: graph.html(self._steps, is_live=True, chosen=chosen))
        self.board.param.update(dict.fromkeys(PARTS, "") | parts | {"tabs": self._tabs(), "problem": problem})

    def _tabs(self) -> str:
        count = f" ({self._steps['quarantined'].sum():,})"
        buttons = (
            controls.button(
                "tab", tab + count * (tab == QUARANTINE), tab, look="current" * (tab == self._tab)
            )
            for tab in TABS
        )
        return controls.row(*buttons)

    def _tab_parts(self) -> dict[str, str]:
        job, other = self._job, self._other
        if self._tab == VALUES:
            return histograms.of_values(self._bins, self._page)
        if self._tab == RUNNING:
            return histograms.of_running(self._bins, self._steps, self._timed)
        if self._tab == QUARANTINE:
            rows = markup.guarded(lambda: quarantine.rows(job, self._quarantined, self._page))
            return {"body": quarantine.reasons(job), "more": rows}
        picker = markup.guarded(self._picker)
        if other is None:
            return {"body": picker}
        return {
            "body": picker + markup.guarded(lambda: comparison.html(job, other)),
            "more": markup.guarded(lambda: columns.html(job, other, is_asked=self._wants_columns)),
        }

    def _picker(self) -> str:
        if self._runs is None:
            self._runs = self._listed()
        runs = {own.key: cells.plain(own.key) for own in (self._given, self._other) if own} | self._runs
        way = "job.explore(against=other)"
        if not runs:
            return markup.empty(f"Your catalogue has no other run. Give one with {way}.")
        chosen = self._other.key if self._other else ""
        picker = controls.picker("other", "Other run", [("", "Choose a run"), *runs.items()], chosen)
        return controls.row(
            picker, markup.note(f"From your catalogue, or give any with {way}.") * (not chosen)
        )

    def _listed(self) -> dict[str, str]:
        """Runs of the same pipeline first, and the latest first."""
        name, runs = self._job.manifest["definition"]["name"], Catalogue().to_frame()
        runs = runs[runs["key"] != self._job.key]
        runs = runs.sort_values("name", key=lambda names: names != name, kind="stable").head(MOST_RUNS)
        return {
            run.key: f"{cells.plain(run.name)}, {summary.moment(run.started)}, {run.rows_out:,} out"
            + ("" if run.output_status == "present" else f" ({run.output_status})")
            for run in runs.itertuples()
        }
