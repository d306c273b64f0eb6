"""The tab itself. Python draws every control from `dq`, and only a user's action changes `dq`."""

import json
from typing import TYPE_CHECKING, ClassVar

import param

from dqlab.views import board, charts, markup, panes
from dqlab.views.gate import none_yet
from dqlab.views.windows import regions, timeline, weighting
from dqlab.views.windows.reading import WindowsFocus, WindowsViewModel

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_PARTS = ("lead", "pickers", "chart", "caption", "weights", "regions", "explanation")


class WindowsBoard(board.Board):
    lead = param.String()
    pickers = param.String()
    chart = param.String(doc="A Vega-Lite spec as JSON.")
    caption = param.String()
    weights = param.String()
    regions = param.String()
    explanation = param.String()

    _esm = board.script("windows")
    _stylesheets: ClassVar = board.styles("windows")


class WindowsTab:
    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._focus = WindowsFocus()
        self._reading: WindowsViewModel | None = None
        self._drawn: int | None = None
        self._windows: tuple[object, ...] = ()
        self._is_touched = self._is_acting = False
        self.board = WindowsBoard(sizing_mode="stretch_width", margin=0)
        self.board.on_action(self._answer)
        self._map = panes.Section("Columns by time", self._heat_map)
        self.layout = panes.waiting("Looking for anomalies…")

    def refresh(self) -> None:
        # An action draws its own result, and the follower then has nothing to add.
        if not self._is_acting and self._drawn != self._dq.revision:
            self._draw()

    def _answer(self, action: board.Action) -> None:
        problem = ""
        self._is_touched = self._is_acting = True
        try:
            if self._reading is not None:
                self._act(self._reading, action.name, action.value)
        except Exception as error:
            problem = markup.failure(error)
        finally:
            self._is_acting = False
        self._draw(problem, is_dragging=action.dragging)

    def _act(self, reading: WindowsViewModel, name: str, value: str) -> None:
        """Positions refer to `reading`, which is what the user saw."""
        dq, focus, axis = self._dq, self._focus, reading.axis
        match name:
            case "column":
                focus.choose(reading, focus.metric, () if value == "-1" else (reading.columns[int(value)],))
            case "metric":
                focus.choose(reading, value, focus.columns)
            case "partner":
                focus.columns = (focus.columns[0], reading.columns[int(value)])
            case "group":
                focus.group = () if value == "-1" else (reading.groups[int(value)],)
            case "by":
                dq.configure(by=[dq.timestamps().suggested_by])
            case "region":
                self._open_region(reading, int(value))
            case "select":
                span = self._span(reading, value)
                focus.selected = axis.bounds(span) if span else None
            case "deselect":
                focus.selected = None
            case "zoom_in":
                focus.zoomed = axis.bounds(weighting.around(focus.selection(axis), axis))
            case "zoom_out":
                focus.zoomed = None
            case "weight" if span := focus.selection(axis):
                dq.weights.set(*axis.bounds(span), float(value))
            case "clear" if span := self._span(reading, value):
                dq.weights.clear(*axis.open_bounds(span))
            case "clear_all":
                dq.weights.clear()
            case "sensitivity" | "anomalous":
                setattr(dq.weights, name, float(value))
            case "half_life":
                weighting.set_half_life(dq, value)

    @staticmethod
    def _span(reading: WindowsViewModel, value: str) -> range:
        start, stop = map(int, value.split())
        return reading.axis.everything[start:stop]

    def _open_region(self, reading: WindowsViewModel, position: int) -> None:
        axis, table = reading.axis, reading.regions
        for _, region in table[table["start"].isin(axis.starts[position : position + 1])].iterrows():
            span = axis.span(region["start"], region["end"])
            self._focus.turn_to(region)
            self._focus.selected = axis.bounds(span)
            is_crowded = len(axis.starts) > timeline.MOST_POINTS
            self._focus.zoomed = axis.bounds(weighting.around(span, axis, 80)) if is_crowded else None

    def _draw(self, problem: str = "", *, is_dragging: bool = False) -> None:
        self._drawn, self._reading = self._dq.revision, None
        try:
            parts = self._parts(is_dragging)
        except Exception as error:
            self._reading, parts = None, {"lead": markup.failure(error)}
        parts["lead"] = problem + parts["lead"]
        self.board.param.update(dict.fromkeys(_PARTS, "") | parts)
        if self._reading is None:
            self._map.hide()
        elif not is_dragging:
            self._map.refresh()
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board, *self._map.panes]

    def _parts(self, is_dragging: bool) -> dict[str, str]:
        if not self._dq.metric("rows") or not self._dq.columns:
            return {"lead": markup.empty(none_yet(self._dq, "values"))}
        reading, focus = WindowsViewModel(self._dq), self._focus
        if not reading.axis.everything:
            return {"lead": markup.empty("No row has a time, so there are no windows.")}
        self._reading, options = reading, self._dq.options
        if self._windows != (windows := (options.time, options.window, options.tz)):
            self._windows, focus.selected, focus.zoomed = windows, None, None
        if not self._is_touched and len(reading.regions):
            focus.turn_to(reading.regions.iloc[0])
        focus.keep_valid(reading)
        try:
            caption, spec = timeline.chart(reading, focus)
        except Exception as error:
            caption, spec = markup.failure(error), None
        explanation = self.board.explanation
        if not is_dragging:  # It reads rows, so it waits until a slider is let go.
            explanation = markup.guarded(lambda: regions.explanation(reading, focus))
        return {
            "lead": markup.guarded(lambda: regions.lead(reading)),
            "pickers": markup.guarded(lambda: timeline.pickers(reading, focus)),
            "chart": json.dumps(spec) if spec else "",
            "caption": caption,
            "weights": weighting.panel(reading, focus),
            "regions": markup.guarded(lambda: regions.ranked(reading, focus)),
            "explanation": explanation,
        }

    def _heat_map(self) -> tuple[str, list[charts.Spec]]:
        assert self._reading is not None
        return regions.heat_map(self._reading)
