"""What every part of the tab is drawn from, and what the user has chosen to look at."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from dqlab.common import display, errors
from dqlab.state.users import DEFINED
from dqlab.table.labels import ColumnKey
from dqlab.views import fields, wording
from dqlab.views.axis import Axis

if TYPE_CHECKING:
    from dqlab.anomalies.explanation import Explanation
    from dqlab.anomalies.timestamps import Timestamps
    from dqlab.quality import DataQuality

MOST_COLUMNS = 20
_MOST_GROUPS = 300


class WindowsViewModel:
    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.columns = dq.columns
        self.names = fields.column_names(self.columns)
        self.groups = dq.groups
        self.axis = Axis(dq.baseline("rows").index, dq.options.window)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # The notes say the same.
            self.regions: pd.DataFrame = dq.anomalies()
        every = dq.weights.to_frame()
        self.has_hand_set = bool(every["by_hand"].count())
        self.weights = every.reindex(self.axis.starts)
        self.strays = len(every) - len(self.weights)
        self.flagged = int(self.weights["anomalous"].sum())

    @cached_property
    def is_judged(self) -> bool:
        return not self.dq.baseline("rows").attrs.get("notes")

    def timestamps(self) -> "Timestamps | None":
        try:
            return self.dq.timestamps() if self.axis.by_time else None
        except errors.RowsUnavailable:
            return None

    def spans(self, regions: pd.DataFrame) -> list[range]:
        return list(map(self.axis.span, regions["start"], regions["end"]))

    def around(self, span: range, least: int = 5) -> range:
        """A span with some of its surroundings."""
        margin = max(len(span) // 4, least)
        return self.axis.everything[max(span.start - margin, 0) : span.stop + margin]

    def explain(self, span: range, focus: "WindowsFocus") -> tuple["Explanation | None", str]:
        """What moved, or else why that cannot be told."""
        try:
            return self.dq.explain(*self.axis.open_bounds(span), **focus.in_group), ""
        except errors.BadValue as error:
            return None, str(error)


def narrowed(rows: pd.DataFrame, moved: list[object]) -> pd.DataFrame:
    """The columns that moved are the last to be left out."""
    kept = sorted(range(rows.shape[1]), key=lambda at: rows.columns[at] not in moved)[:MOST_COLUMNS]
    return rows.iloc[:, sorted(kept)]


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
    def keywords(self) -> dict[str, Any]:
        return self.in_group | self.options

    def metric_choices(self, view: WindowsViewModel) -> dict[str, str]:
        return {
            name: wording.title_of(name)
            for name in [*wording.metrics_for(view.dq, self.columns), self.metric]
        }

    def group_choices(self, view: WindowsViewModel) -> tuple[list[tuple[int, str]], int]:
        """The largest groups, and the chosen one."""
        at = view.groups.index(self.group[0]) if self.group else -1
        listed = [
            (place, display.cell(group) or "(missing)")
            for place, group in enumerate(view.groups)
            if place < _MOST_GROUPS or place == at
        ]
        every = "(all)" if len(view.groups) <= _MOST_GROUPS else f"(all; the {_MOST_GROUPS} largest follow)"
        return [(-1, every), *listed], at

    def subject(self, view: WindowsViewModel) -> str:
        words = wording.title_of(self.metric)
        if self.metric not in DEFINED:
            words = words.capitalize()
        if self.columns:
            words += " of " + " and ".join(view.names[column] for column in self.columns)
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

    def choose(self, view: WindowsViewModel, metric: str, columns: tuple[ColumnKey, ...]) -> None:
        """Keeps as much of a choice as fits together."""
        if (metric, columns) == (self.metric, self.columns) and self.options:
            return
        offered, self.options = wording.metrics_for(view.dq, columns), {}
        self.metric = metric if metric in offered else offered[0]
        self.columns = columns[:1]
        if self.metric == "correlation":
            others = (key for key in view.columns if key != columns[0])
            numbers = (key for key in others if view.dq.metric("kind", key) == "number")
            self.columns += columns[1:] or (next(numbers, columns[0]),)

    def keep_valid(self, view: WindowsViewModel) -> None:
        """A sync or an expiry may have taken a column or a group away."""
        if not set(self.columns) <= set(view.columns):
            self.metric, self.columns, self.options = "rows", (), {}
        if self.group and self.group[0] not in view.groups:
            self.group = ()
