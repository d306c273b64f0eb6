"""What every part of the tab is drawn from, and what the user has chosen to look at."""

import numbers
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.metrics.measurement import ERROR
from dqlab.state.users import DEFINED
from dqlab.table import meanings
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
        self._rows = dq.baseline("rows")
        self.axis = Axis(self._rows.index, dq.options.window)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # The notes say the same.
            self.regions: pd.DataFrame = dq.anomalies()
        every = dq.weights.to_frame()
        self.has_hand_set = bool(every["by_hand"].count())
        self.weights = every.reindex(self.axis.starts)
        self.strays = len(every) - len(self.weights)
        self.flagged = int(self.weights["anomalous"].sum())

    @cached_property
    def anomaly_map(self) -> pd.DataFrame:
        return self.dq.anomaly_map()

    @cached_property
    def is_judged(self) -> bool:
        return not self._rows.attrs.get("notes")

    @cached_property
    def varying(self) -> list[ColumnKey]:
        """The columns of numbers that can have a correlation."""
        profile = self.dq.profile(metrics=["kind", "distinct"])
        numbers = (key for key in self.columns if profile.measure("kind", key).value == "number")
        return [key for key in numbers if profile.measure("distinct", key).value > 1]

    @property
    def is_one_range(self) -> bool:
        return not self.axis.by_time and len(self.axis.starts) == 1

    @property
    def counts_rows(self) -> bool:
        """Whether a window's row count says anything, which that of a fixed range of rows does not."""
        return self.axis.by_time or bool(self.groups) or self._rows["observed"].iloc[:-1].nunique() > 1

    def metrics_for(self, columns: tuple[ColumnKey, ...]) -> list[str]:
        """Those that can work on these columns."""
        can_correlate = bool(columns) and columns[0] in self.varying and len(self.varying) > 1
        return [
            name
            for name in wording.metrics_for(self.dq, columns)
            if (self._works(name, columns[:1]) if name in DEFINED else name != "correlation" or can_correlate)
        ]

    def _works(self, metric: str, columns: tuple[ColumnKey, ...]) -> bool:
        """Only a trial tells what a user's function takes. One window is enough, and is quick."""
        fullest = int(self._rows["observed"].fillna(0).argmax())
        start, end = self.axis.open_bounds(range(fullest, fullest + 1))
        try:
            trial = self.dq.measure(metric, *columns, start=start, end=end)
        except errors.Error:
            return False
        return trial.status != ERROR and isinstance(trial.value, numbers.Real | np.bool_ | pd.Timedelta)

    def first_subject(self) -> tuple[str, tuple[ColumnKey, ...]]:
        """The metric and column to start on if nothing is anomalous."""
        if self.counts_rows and self._rows["observed"].nunique() > 1:
            return "rows", ()
        profile = self.dq.profile(metrics=["missing_rate"])
        rates = {key: profile.measure("missing_rate", key).value for key in self.columns}
        meant = zip(self.columns, self.dq.meanings()["meaning"], strict=True)
        amounts = [key for key, meaning in meant if meaning in meanings.QUANTITIES and key in self.varying]
        gappiest = max(rates, key=rates.__getitem__)
        return ("mean", (amounts[0],)) if amounts and not rates[gappiest] else ("missing_rate", (gappiest,))

    def timestamps(self) -> "Timestamps | None":
        try:
            return self.dq.timestamps() if self.axis.by_time else None
        except errors.RowsUnavailable:
            return None

    def placed(self, columns: list[ColumnKey]) -> list[tuple[int, str]]:
        """As the choices of a picker."""
        wanted = set(columns)
        return [(at, name) for at, (key, name) in enumerate(self.names.items()) if key in wanted]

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
        return {name: wording.title_of(name) for name in [*view.metrics_for(self.columns), self.metric]}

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

    def step(self, axis: Axis, by: int, *, is_stretched: bool) -> None:
        """Moves the selection, or only its end, within what is visible."""
        visible, span = self.visible(axis), self.selection(axis)
        last = min(max(span[-1] + by, visible[0]), visible[-1]) if span else visible[0 if by > 0 else -1]
        first = span.start if span and is_stretched else max(last + 1 - max(len(span), 1), 0)
        self.selected = axis.bounds(range(min(first, last), last + 1))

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
        offered, self.options = view.metrics_for(columns), {}
        self.metric = metric if metric in offered else offered[0]
        self.columns = columns[:1]
        if self.metric == "correlation":
            self.columns += columns[1:] or (next(iter(self.partner_choices(view))),)

    def partner_choices(self, view: WindowsViewModel) -> list[ColumnKey]:
        return [key for key in dict.fromkeys([*view.varying, *self.columns[1:]]) if key != self.columns[0]]

    def keep_valid(self, view: WindowsViewModel) -> None:
        """A sync or an expiry may have taken a column or a group away."""
        if not set(self.columns) <= set(view.columns):
            (self.metric, self.columns), self.options = view.first_subject(), {}
        if self.group and self.group[0] not in view.groups:
            self.group = ()
