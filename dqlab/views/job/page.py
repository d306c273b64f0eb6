"""The live view. A job does not change, so it is drawn only in answer to the user."""

import functools

import pandas as pd
from markupsafe import Markup

from dqlab.common import errors
from dqlab.pipelines.catalogue import Catalogue
from dqlab.pipelines.job import Job
from dqlab.views import libraries
from dqlab.views.component import Action, Component
from dqlab.views.job import comparison, reading
from dqlab.views.job.macros import HTML
from dqlab.views.scheduler import Scheduler
from dqlab.views.templates import controls, failure, guarded, ui
from dqlab.views.wording import plain

VALUES, RUNNING, QUARANTINE, COMPARE = TABS = ("Histograms", "Time and memory", "Quarantine", "Compare")
MOST_RUNS, MOST_COLUMNS, PAGE = 100, 60, 10
# With no profile step an output has to be scanned, and a long scan waits to be asked for.
FEW_ROWS = 1_000_000


class JobPage(Component):
    NAME = "job"
    PARTS = ("lead", "graph", "tabs", "problem", "body", "chart", "more")
    CHARTS = ("chart",)
    STYLES = ("tab.css", "look.css")

    def __init__(self, scheduler: Scheduler, job: Job, other: Job | None = None) -> None:
        super().__init__(scheduler)
        self._job, self._given, self._other = job, other, other
        self._steps = job.to_frame()
        self._timed = self._steps["step"][self._steps["seconds"].idxmax()]
        self._quarantined, self._page, self._wants_columns = "", 0, False
        self._runs: dict[str, str] | None = None
        self._tab = self._first_tab()

    def refresh(self) -> None:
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

    def answer(self, action: Action) -> None:
        problem = ""
        try:
            self._act(action.name, action.value)
        except Exception as error:
            problem = ui.not_done(error)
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
            parts = {"body": failure(error)}
        chosen = self._timed if self._tab == RUNNING else None
        parts["lead"] = guarded(lambda: HTML.summary(self._job))
        parts["graph"] = guarded(lambda: HTML.graph(self._steps, is_live=True, chosen=chosen))
        parts["tabs"] = HTML.tabs(TABS, self._tab, self._steps["quarantined"].sum())
        self.show(parts | {"problem": problem})

    def _tab_parts(self) -> dict[str, str]:
        job, other = self._job, self._other
        if self._tab in (VALUES, RUNNING):
            return self._histograms()
        if self._tab == QUARANTINE:
            return {"body": HTML.reasons(job), "more": guarded(self._quarantined_rows)}
        picker = guarded(self._picker)
        if other is None:
            return {"body": picker}
        return {
            "body": picker + guarded(lambda: HTML.compared(job, other)),
            "more": guarded(lambda: self._statistics(other)),
        }

    def _histograms(self) -> dict[str, str]:
        if not libraries.can_chart(self.scheduler, self.refresh):
            return {"body": ui.empty("Drawing the charts…")}
        from dqlab.views.job import histograms

        if self._tab == VALUES:
            return histograms.of_values(self._bins, self._page)
        return histograms.of_running(self._bins, self._steps, self._timed)

    def _quarantined_rows(self) -> Markup:
        # By step, on all branches; `job.rows` follows only the main one.
        job, counts = self._job, self._steps.set_index("step")["quarantined"].loc[lambda rows: rows > 0]
        if counts.empty:
            return Markup()
        step = self._quarantined if self._quarantined in counts else counts.index[0]
        head = HTML.quarantined_heading(
            [(name, f"{plain(name)} ({n:,})") for name, n in counts.items()], step
        )
        if reading.why_gone(job):
            return head + ui.empty("The rows were in this job's output, which is no longer there.")
        page = max(0, min(self._page, (int(counts[step]) - 1) // PAGE))
        try:
            # Pages are turned one by one, so this reads little however large the quarantine is.
            rows = job.quarantine(step, limit=(page + 1) * PAGE).iloc[page * PAGE :]
        except errors.Error as error:
            return head + HTML.unreadable("The rows", error)
        table = HTML.quarantined(rows, reading.quarantined_columns(job, step, rows), MOST_COLUMNS)
        return head + table + controls.pager("page", page, PAGE, counts[step])

    def _statistics(self, other: Job) -> Markup:
        job, heading = self._job, ui.heading("Columns")
        if gone := reading.why_gone(job) or reading.why_gone(other):
            return heading + ui.empty(gone)
        if not self._wants_columns and (rows := job.rows["out"] + other.rows["out"]) > FEW_ROWS:
            return heading + HTML.scan_offer(rows)
        try:
            return HTML.statistics(*comparison.statistics(job.dq, other.dq))
        except errors.Error as error:
            return heading + HTML.unreadable("The columns", error)

    def _picker(self) -> Markup:
        if self._runs is None:
            self._runs = self._listed()
        runs = {own.key: plain(own.key) for own in (self._given, self._other) if own} | self._runs
        return HTML.other_run(runs, self._other.key if self._other else "")

    def _listed(self) -> dict[str, str]:
        """Runs of the same pipeline first, and the latest first."""
        name, runs = self._job.manifest["definition"]["name"], Catalogue().to_frame()
        runs = runs[runs["key"] != self._job.key]
        runs = runs.sort_values("name", key=lambda names: names != name, kind="stable").head(MOST_RUNS)
        return {
            run.key: f"{plain(run.name)}, {reading.moment(run.started)}, {run.rows_out:,} out"
            + ("" if run.output_status == "present" else f" ({run.output_status})")
            for run in runs.itertuples()
        }
