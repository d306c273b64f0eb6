"""The fix that fills missing values, by one of the imputers."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TypedDict

import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.detectors.remedies.merging import replaced
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.imputation import methods
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.result import impute
from dqlab.imputation.time_budget import TimeBudget
from dqlab.repair.step import Edit, FixStep
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.arguments import checked_label, checked_labels
from dqlab.validation.checks.base import argument

_IN_WORDS = {
    "linear": "by linear interpolation",
    "median": "with its median",
    "mean": "with its mean",
    "last": "with the last known value",
}


class _Options(TypedDict):
    method: str
    max_gap: float
    budget: float
    progress: bool


@dataclass(frozen=True)
class ImputeCells(FixStep):
    """`max_gap` is fixed, as a limit that went by the values known would let a second run fill more.

    `only` limits it to the cells that came missing ("gaps"), or to those that came with a value ("blanked").
    """

    kind = "impute"
    column: Hashable = argument(checked_label)
    method: str = argument(arguments.text)
    time: Hashable = argument(checked_label, None)
    groups: list[Hashable] | None = argument(checked_labels, None)
    max_gap: int | None = argument(arguments.optional_count, None)
    only: str | None = argument(arguments.choice("gaps", "blanked"), None)

    def __post_init__(self) -> None:
        if self.method not in (methods.AUTO, methods.LOOKUP, *methods.DEFINED):
            methods.built_in(self.method)

    @property
    def reads_one_column(self) -> bool:
        """These are proposed for each column with gaps, and get only the columns that they need."""
        return self.method in ("linear", "median")

    @property
    def options(self) -> _Options:
        """A method that is named needs no time to be chosen."""
        budget = 30 if self.method == methods.AUTO else 0.01
        return {
            "method": self.method,
            "max_gap": self.max_gap or math.inf,
            "budget": budget,
            "progress": False,
        }

    def sentence(self) -> str:
        subject = (
            f"Estimate the wrong cells of {self.column}" if self.only == "blanked" else f"Fill {self.column}"
        )
        how = _IN_WORDS.get(self.method, f"by {self.method}")
        limit = f", in gaps of up to {display.count(self.max_gap, 'value')}" if self.max_gap else ""
        return f"{subject} {how}{limit}"

    def edit(self, frame: WorkingFrame) -> Edit:
        key, given = frame.key(self.column), self.options
        is_wanted = frame.columns[key].isna()
        if self.only:
            is_wanted &= frame.given(key).isna() == (self.only == "gaps")
        if not is_wanted.any():
            return {}, None
        frame, state = self._needed(frame, key), self.state(frame)
        terms = replace(ImputeOptions.checked(max_gap=given["max_gap"]), verifies=not self.reads_one_column)
        result = impute(state, [key], self.method, terms, TimeBudget(given["budget"]))
        if result.quality["method"].isna().all():
            raise errors.BadValue(" ".join(result.notes))
        filled = result.data.iloc[:, list(frame.columns).index(key)].set_axis(frame.rows)
        return {key: replaced(frame.columns[key], is_wanted, filled) if self.only else filled}, None

    def state(self, frame: WorkingFrame) -> State:
        """Of the columns that it needs."""
        options = Options().changed({"time": self.time, "by": self.groups})
        return State(options=options).synced(self._needed(frame, frame.key(self.column)).to_frame())

    def reads(self, frame: WorkingFrame) -> list[pd.Series] | None:
        key = as_key(self.column)
        return list(self._needed(frame, key).columns.values()) if key in frame.columns else None

    def _needed(self, frame: WorkingFrame, key: ColumnKey) -> WorkingFrame:
        keys = list(map(as_key, self.labels))
        if not self.reads_one_column or not set(keys) <= set(frame.columns):
            return frame
        # Where times repeat, any other column may be the one that tells the series apart.
        if self.time is not None and not self.groups and frame.read(self.time).duplicated().any():
            return frame
        return frame.only(keys)
