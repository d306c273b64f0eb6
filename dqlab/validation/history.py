"""A DataQuality's past, cut into windows for rules to be learned from and judged on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dqlab.anomalies.coverage import covered_shares, stamps_in
from dqlab.common import errors
from dqlab.common.types import DurationLike
from dqlab.metrics import scoped, series
from dqlab.metrics.scope import Scope
from dqlab.state.grid import Grid
from dqlab.state.state import State
from dqlab.summaries.request import Columns
from dqlab.validation.context import ValidationContext
from dqlab.validation.segments import Segments
from dqlab.validation.spans import Spans


def sheet_of(state: State) -> ValidationContext:
    return ValidationContext(
        state.store.rows() if state.store.has_rows else None, state.schema, zone=state.options.tz
    )


class WindowHistory:
    """Summaries come from the state's own windows where those fit into the grid, and else from the rows."""

    def __init__(self, state: State, sheet: ValidationContext, grid: Grid) -> None:
        self.state, self.sheet, self.grid = state, sheet, grid
        scope = Scope(state.layout)
        of_row = None if sheet.source is None else self._placed(scope.places(sheet.source))
        partial = covered_shares(self.stamps, grid.starts, grid.ends) < 1 if grid.by_time else None
        self.spans = Spans(grid.index, grid.labels(grid.ends), of_row, partial)
        [whole] = scoped.by_cell(state.store, state.layout, [()])
        is_stored = series.nests(whole, scope, grid)
        if not is_stored and sheet.source is None:
            raise errors.RowsUnavailable(
                f"These windows cut through others. {state.store.rows_unavailable()}"
            )
        self._targets = self._placed(whole.cells.windows)
        self.parts = sheet.shared(
            ("parts", self.spans),
            lambda: Segments(sheet, self.spans, stored=self._stored if is_stored else None),
        )

    @classmethod
    def of(cls, state: State, sheet: ValidationContext, every: DurationLike | None = None) -> "WindowHistory":
        grid = series.grid_in(state, Scope(state.layout), every)
        return cls(state, sheet, replace(grid.cut(grid.core), newest=grid.newest))

    @cached_property
    def stamps(self) -> np.ndarray | None:
        """The distinct stamps within the windows, if they are still known."""
        return stamps_in(self.state, self.grid)

    def _placed(self, moments: np.ndarray) -> np.ndarray:
        places = self.grid.place(moments)
        return np.where(places < 0, len(self.grid), places)

    def _stored(self, columns: Columns) -> object:
        [summary] = scoped.by_cell(self.state.store, self.state.layout, [columns])
        return summary.regrouped(self._targets, len(self.grid) + 1)
