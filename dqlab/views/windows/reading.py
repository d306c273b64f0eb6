"""What every part of the tab is drawn from, and what the user has chosen to look at."""

import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from dqlab.common import display
from dqlab.state.users import DEFINED
from dqlab.table.labels import ColumnKey
from dqlab.views import menu, wording
from dqlab.views.axis import Axis

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class WindowsViewModel:
    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.columns = dq.columns
        self.names = dict(zip(self.columns, map(display.cell, wording.names(self.columns)), strict=True))
        self.groups = dq.groups
        self.axis = Axis(dq.baseline("rows").index, dq.options.window)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # The notes say the same.
            self.regions: pd.DataFrame = dq.anomalies()
        every = dq.weights.to_frame()
        self.has_hand_set = bool(every["by_hand"].count())
        self.weights = every.reindex(self.axis.starts)
        self.strays = len(every) - len(self.weights)

    def metrics_for(self, columns: tuple[ColumnKey, ...]) -> list[str]:
        return menu.metrics_for(self.dq, columns)


@dataclass
class WindowsFocus:
    """`group` holds one label or none. Ranges are kept as bounds, because appends move positions."""

    metric: str = "rows"
    columns: tuple[ColumnKey, ...] = ()
    group: tuple[Any, ...] = ()
    selected: tuple[Any, Any] | None = None
    zoomed: tuple[Any, Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def in_group(self) -> dict[str, Any]:
        return {"group": self.group[0]} if self.group else {}

    @property
    def is_rate(self) -> bool:
        return self.metric == "share" or self.metric.endswith("_rate")

    def subject(self, reading: WindowsViewModel) -> str:
        words = menu.title_of(self.metric)
        if self.metric not in DEFINED:
            words = words.capitalize()
        if self.columns:
            words += " of " + " and ".join(reading.names[column] for column in self.columns)
        if "value" in self.options:
            words += f" = {display.quoted(self.options['value'])}"
        return words + (f" in group {display.quoted(self.group[0])}" if self.group else "")

    def selection(self, axis: Axis) -> range:
        return axis.span(*self.selected) if self.selected else range(0)

    def visible(self, axis: Axis) -> range:
        return (self.zoomed and axis.span(*self.zoomed)) or axis.everything

    def turn_to(self, region: pd.Series) -> None:
        self.metric = region["metric"]
        labels = {"rows": (), "correlation": region["column"]}.get(region["metric"], (region["column"],))
        self.columns = tuple(map(ColumnKey, labels))
        self.options = region["options"]
        self.group = () if region["group"] is None else (region["group"],)

    def choose(self, reading: WindowsViewModel, metric: str, columns: tuple[ColumnKey, ...]) -> None:
        """Keeps as much of a choice as fits together."""
        if (metric, columns) == (self.metric, self.columns) and self.options:
            return
        offered, self.options = reading.metrics_for(columns), {}
        self.metric = metric if metric in offered else offered[0]
        self.columns = columns[:1]
        if self.metric == "correlation":
            others = (key for key in reading.columns if key != columns[0])
            numbers = (key for key in others if reading.dq.metric("kind", key) == "number")
            self.columns += columns[1:] or (next(numbers, columns[0]),)

    def keep_valid(self, reading: WindowsViewModel) -> None:
        """A sync or an expiry may have taken a column or a group away."""
        if not set(self.columns) <= set(reading.columns):
            self.metric, self.columns, self.options = "rows", (), {}
        if self.group and self.group[0] not in reading.groups:
            self.group = ()
