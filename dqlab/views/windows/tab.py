"""The tab itself. Python draws every control from `dq`, and only a user's action changes `dq`."""

import copy
import json

from markupsafe import Markup

from dqlab.browsing.filters import Period
from dqlab.common import display, errors
from dqlab.views import choices
from dqlab.views.charts import Spec
from dqlab.views.choices import Choice
from dqlab.views.component import Action, rendered, template
from dqlab.views.gate import none_yet
from dqlab.views.overview.tab import section
from dqlab.views.review import REVIEW, REVIEW_STYLES
from dqlab.views.rows.link import LINK, show_rows
from dqlab.views.templates import failure, ui
from dqlab.views.windows import charts, model, weights
from dqlab.views.windows.model import WindowsFocus, WindowsViewModel
from dqlab.views.workspace import Tab, Workspace

# A smaller table is judged quickly, and its tab is drawn in one go.
MANY_CELLS, MANY_COLUMNS = 1_000_000, 100
HTML = template("windows", model=model, weighting=weights, link=LINK)


def timeline(view: WindowsViewModel, focus: WindowsFocus, *, is_live: bool) -> tuple[Markup, Spec | None]:
    """The caption, and the chart if there is anything to draw."""
    band = view.dq.baseline(focus.metric, *focus.columns, **focus.keywords)
    if band["observed"].isna().all():
        why = view.dq.measure(focus.metric, *focus.columns, **focus.keywords).reason
        return ui.empty(f"No window has a value for this metric. {why}"), None
    step = charts.windows_per_point(focus.visible(view.axis))
    caption = HTML.caption(view, focus, band.attrs.get("notes", []), step, is_live)
    return caption, charts.timeline(view, focus, band)


def heat_map(view: WindowsViewModel) -> tuple[Markup, list[Spec]]:
    scores = view.anomaly_map
    if scores.empty or not view.is_judged:
        return ui.empty("There is too little history to map."), []
    return HTML.map_caption(view, int((scores.to_numpy(float) > 1).any(axis=0).sum())), [
        charts.heat_map(view, scores)
    ]


class WindowsTab(Tab):
    NAME = "windows"
    PARTS = (
        "lead",
        "pickers",
        "chart",
        "caption",
        "weights",
        "regions",
        "explanation",
        "map",
        "columns-by-time",
    )
    CHARTS = ("chart", "columns-by-time")
    STYLES = REVIEW_STYLES

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._focus = WindowsFocus()
        self._view: WindowsViewModel | None = None
        self._drawn: int | None = None
        self._windows: tuple[object, ...] = ()
        self._explanation: dict[str, str] = {}
        self._map: dict[str, str] = {}
        self._is_touched = False
        self._worker = self.worker(self._draw, lambda: self.update({"lead": REVIEW.work(self._worker)}))
        self._judged: tuple[object, ...] = ()

    def refresh(self) -> None:
        if self._drawn != self.dq.revision:
            self._draw()

    def answer(self, action: Action) -> None:
        if action.name == "show_rows" and self._view is not None:
            return self._show_rows(self._view, action.value)
        if action.name == "cancel":
            self._worker.abandon()
        elif action.name == "judge":
            self._worker.failure = None
        problem = ""
        self._is_touched = self._is_touched or action.name not in ("by", "window_rows")
        try:
            if self._view is not None:
                self._act(self._view, action.name, action.value)
        except Exception as error:
            problem = failure(error)
        self._draw(problem, is_dragging=action.dragging)

    def _act(self, view: WindowsViewModel, name: str, value: str) -> None:
        """Positions refer to `view`, which is what the user saw."""
        dq, focus, axis = self.dq, self._focus, view.axis
        match name:
            case "column":
                focus.choose(view, focus.metric, () if value == "-1" else (view.columns[int(value)],))
            case "metric":
                focus.choose(view, value, focus.columns)
            case "partner":
                focus.columns = (focus.columns[0], view.columns[int(value)])
            case "group":
                focus.group = () if value == "-1" else (view.groups[int(value)],)
            case "by":
                label = dq.timestamps().suggested_by
                choices.choose(self.workspace, "Groups", Choice(display.cell(label), {"by": [label]}))
            case "window_rows":
                choice = Choice(display.count(int(value), "row"), {"window_rows": int(value)})
                choices.choose(self.workspace, "Window", choice)
            case "region":
                self._open_region(view, int(value))
            case "select":
                span = self._span(view, value)
                focus.selected = axis.bounds(span) if span else None
            case "step" | "stretch":
                focus.step(axis, int(value), is_stretched=name == "stretch")
            case "deselect":
                focus.selected = None
            case "zoom_in":
                focus.zoomed = axis.bounds(view.around(focus.selection(axis)))
            case "zoom_out":
                focus.zoomed = None
            case "weight" if span := focus.selection(axis):
                dq.weights.set(*axis.bounds(span), float(value))
            case "clear" if span := self._span(view, value):
                dq.weights.clear(*axis.open_bounds(span))
            case "clear_all":
                dq.weights.clear()
            case "sensitivity" | "anomalous":
                setattr(dq.weights, name, float(value))
            case "half_life":
                weights.set_half_life(dq, value)

    def _show_rows(self, view: WindowsViewModel, value: str) -> None:
        """Of the region that starts at this position, or with none, of the selected range."""
        if value:
            self._open_region(view, int(value))
        self._is_touched, self._drawn, focus = True, None, self._focus
        if span := focus.selection(view.axis):
            show_rows(self.workspace, Period(*view.axis.open_bounds(span), *focus.group), focus.columns)

    @staticmethod
    def _span(view: WindowsViewModel, value: str) -> range:
        start, stop = map(int, value.split())
        return view.axis.everything[start:stop]

    def _open_region(self, view: WindowsViewModel, position: int) -> None:
        axis, table = view.axis, view.regions
        for _, region in table[table["start"].isin(axis.starts[position : position + 1])].iterrows():
            span = axis.span(region["start"], region["end"])
            self._focus.turn_to(region)
            self._focus.selected = axis.bounds(span)
            is_crowded = len(axis.starts) > charts.MOST_POINTS
            self._focus.zoomed = axis.bounds(view.around(span, 80)) if is_crowded else None

    def _draw(self, problem: str = "", *, is_dragging: bool = False) -> None:
        self._drawn, self._view = self.dq.revision, None
        try:
            drawn = self._parts(is_dragging)
        except Exception as error:
            self._view, drawn = None, {"lead": failure(error)}
        drawn["lead"] = problem + drawn["lead"]
        if (view := self._view) is None:
            return self.show(drawn)
        positions = list(view.columns), list(view.groups), view.axis.starts[0], self._windows
        self.show(drawn | self._map, positions=positions)
        if not is_dragging:
            self.scheduler.flush()  # The timeline need not wait for the map.
            self._map = section("Columns by time", "map", "columns-by-time", lambda: heat_map(view))
            self.update(self._map)

    def _waits(self) -> bool:
        """A large table's first anomalies come from a thread. The state keeps them for the drawing."""
        dq, options = self.dq, self.dq.options
        wanted = (options.time, options.window, options.window_rows, options.tz, options.by)
        is_large = len(dq.columns) > MANY_COLUMNS or dq.metric("rows") * len(dq.columns) > MANY_CELLS
        if not is_large or self._judged == wanted:
            return False
        if self._worker.failure is not None:  # The drawing meets any other failure again, and shows it.
            return isinstance(self._worker.failure, errors.Stopped)
        snapshot = copy.copy(dq)
        self._worker.follow(
            "Looking for anomalies",
            snapshot.anomaly_map,  # It judges every series.
            lambda _scores: setattr(self, "_judged", wanted),
        )
        return True

    def _parts(self, is_dragging: bool) -> dict[str, str]:
        if not self.dq.metric("rows") or not self.dq.columns:
            return {"lead": ui.empty(none_yet(self.dq, "values"))}
        if self._waits():
            return {"lead": REVIEW.work(self._worker) + ("" if self._worker.job else HTML.again())}
        view, focus = WindowsViewModel(self.dq), self._focus
        if not view.axis.everything:
            return {"lead": ui.empty("No row has a time, so there are no windows.")}
        self._view, options = view, self.dq.options
        if self._windows != (windows := (options.time, options.window, options.window_rows, options.tz)):
            self._windows, focus.selected, focus.zoomed = windows, None, None
        if not self._is_touched and len(view.regions):
            focus.turn_to(view.regions.iloc[0])
        elif not self._is_touched or (focus.metric == "rows" and not view.counts_rows):
            (focus.metric, focus.columns), focus.options = view.first_subject(), {}
        focus.keep_valid(view)
        try:
            caption, spec = timeline(view, focus, is_live=True)
        except Exception as error:
            caption, spec = failure(error), None
        if not is_dragging:  # It reads rows, so it waits until a slider is let go.
            self._explanation = rendered(HTML, ["explanation"], view, focus)
        drawn = rendered(HTML, ("lead", "pickers", "weights", "regions"), view, focus)
        return drawn | self._explanation | {"chart": json.dumps(spec) if spec else "", "caption": caption}
