"""The result of `recommend_imputer`."""

from collections.abc import Hashable
from typing import Literal

import pandas as pd

from dqlab.common import display
from dqlab.imputation import case as cases
from dqlab.imputation import lookup
from dqlab.imputation.lookup import Advice
from dqlab.imputation.workspace import Workspace
from dqlab.state.state import State
from dqlab.table.labels import find_column

Priority = Literal["accuracy", "speed", "persistence"]
_SHOWN, _CASES_SHOWN = 6, 3


class Recommendation(display.Result):
    """The imputers that did best on benchmarks like a column, from `recommend_imputer`.

    Attributes
    ----------
    best
        A method for `impute`, or None if the column cannot be filled.
    notes
        What the benchmarks do not cover.
    """

    def __init__(self, name: str, priority: str, advice: Advice) -> None:
        self._name, self._priority, self._advice = name, priority, advice
        self.best: str | None = next(iter(advice.ranked["method"]), None)
        self.notes = tuple(advice.notes)

    def to_frame(self) -> pd.DataFrame:
        """A row per method, best first. `error` is its RMSE over the least, in the `similar` cases."""
        return self._advice.ranked.copy()

    @property
    def similar(self) -> pd.DataFrame:
        """The benchmark cases most like the column, nearest first, with the `best` method in each."""
        return self._advice.similar.copy()

    def _heading(self) -> str:
        if self.best is None:
            return display.printable(f"No imputer can be recommended for {self._name}")
        return display.printable(f"For {self._priority}, fill {self._name} with {self.best}")

    def _table(self) -> pd.DataFrame:
        frame = self._advice.ranked.head(_SHOWN).dropna(axis=1, how="all")
        return frame.map(lambda value: value if isinstance(value, str) else f"{value:.3g}")

    def _notes(self) -> list[str]:
        nearest = self._advice.similar.head(_CASES_SHOWN)
        if not (names := [f"{case.series} ({case.pattern})" for case in nearest.itertuples()]):
            return list(self.notes)
        source = (
            f"The figures are from benchmarks, not from this column. Most alike: {display.listing(names)}."
        )
        return [source, *self.notes]


def recommend(state: State, column: Hashable, priority: str, online: bool) -> Recommendation:
    priority = lookup.checked_priority(priority)
    key = find_column(column, state.schema.keys)
    space = Workspace.of(state, key)
    cases.prepare(space, key, [])
    if obstacle := cases.why_not(state, space, key):
        return Recommendation(str(key), priority, Advice.unmeasured([], obstacle))
    whole = space.task_to_fill(key, space.features_for(key))
    task, _ = cases.fillable(whole, cases.gap_limits(space, whole), online=online, key=key)
    advice = lookup.advice(task, priority, online=online)
    if not whole.wanted.any():
        advice.notes.append(f"{key} has no gaps, so single missing values were assumed.")
    return Recommendation(str(key), priority, advice)
