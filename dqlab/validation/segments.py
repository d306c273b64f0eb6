"""The parts that a rule is judged in: one for each window and group."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.metrics import planner, scoped, series
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.by_cell import summarise_cells
from dqlab.summaries.ragged import Regrouping
from dqlab.summaries.request import Columns
from dqlab.table.hashing import hash_rows
from dqlab.validation.context import ValidationContext
from dqlab.validation.spans import Spans

_MOST_PARTS = 5_000_000


class Segments:
    """Part `w * len(groups) + g` is window `w` of group `g`. Rows in no window form a last one.

    `stored` gives summaries of the parts that were made before, and so spares the rows.
    """

    def __init__(
        self,
        context: ValidationContext,
        spans: Spans,
        by: Sequence[Hashable] = (),
        stored: Callable[[Columns], object] | None = None,
    ) -> None:
        self.context, self.spans, self.stored = context, spans, stored
        self.groups: list[object] = [None]
        self._group_of_row: np.ndarray | None = None
        self._summaries: dict[tuple[Columns, bool], object] = {}
        if by:
            self._find_groups(by)
        self.windows = len(spans) + (spans.index is not None)
        self.count = self.windows * len(self.groups)
        if self.count > _MOST_PARTS:
            raise errors.BadValue(
                f"There are {self.count:,} windows by groups; the limit is {_MOST_PARTS:,}."
            )

    def _find_groups(self, by: Sequence[Hashable]) -> None:
        keys = tuple(map(self.context.key, by))
        self._group_of_row = pd.factorize(hash_rows(self.context.table, keys))[0]
        firsts = np.flatnonzero(~pd.Series(self._group_of_row).duplicated().to_numpy())
        values = [self.context.table.column(key).take(firsts).to_list() for key in keys]
        self.groups = (list(zip(*values, strict=True)) if len(keys) > 1 else values[0]) or [None]

    @property
    def is_grouped(self) -> bool:
        return self._group_of_row is not None

    @property
    def is_partial(self) -> np.ndarray:
        """The parts in whose window the data starts or stops."""
        if self.spans.partial is None:
            return np.zeros(self.count, dtype=bool)
        return np.append(self.spans.partial, False)[self.window_of(np.arange(self.count))]

    @property
    def is_untimed(self) -> np.ndarray:
        """The parts of the rows that no window holds."""
        return self.window_of(np.arange(self.count)) == len(self.spans)

    @cached_property
    def of_row(self) -> np.ndarray:
        length, windows, positions = self.context.table.length, self.spans.of_row, self.context.positions
        if windows is None:
            windows = np.zeros(length, dtype=np.int64)
        elif positions is not None:
            windows = windows[positions]
        return windows if self._group_of_row is None else windows * len(self.groups) + self._group_of_row

    @property
    def regrouping(self) -> Regrouping:
        return Regrouping(self.of_row, self.count)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.asarray(self.summary(()).rows) if self.stored else self.tally(slice(None))

    def tally(self, rows: np.ndarray | slice) -> np.ndarray:
        """How many of some rows, given as positions or a mask, each part has."""
        if self.count > 1:
            return np.bincount(self.of_row[rows], minlength=self.count)
        if isinstance(rows, slice):
            return np.array([self.context.schema.rows])
        return np.array([np.count_nonzero(rows) if rows.dtype == bool else len(rows)])

    def summary(self, columns: Columns, *, exact: bool = False) -> Any:
        """That of a column or a pair, for every part. Each is made once."""
        stored = None if exact else self.stored
        if (name := (columns, stored is None)) not in self._summaries:
            self._summaries[name] = (
                stored(columns)
                if stored
                else summarise_cells(self.context.table, columns, self.of_row, self.rows)
            )
        return self._summaries[name]

    def measure(self, request: MetricRequest) -> WindowValues:
        schema, need = self.context.schema, request.need
        if need is None or not scoped.is_kept_by_cell(request):
            return series.from_rows(self.context.table, self.of_row, self.count, request, schema)
        found = series.read_cells(request, self.summary(need.columns), schema)
        if planner.calls_for_rows(found, has_rows=self.context.source is not None):
            return series.read_cells(request, self.summary(need.columns, exact=True), schema)
        return found

    def window_of(self, parts: np.ndarray) -> np.ndarray:
        return parts // len(self.groups)

    def group_of(self, parts: np.ndarray) -> list[object]:
        return [self.groups[at] for at in (parts % len(self.groups)).tolist()]

    def starts_of(self, parts: np.ndarray) -> pd.Series:
        if self.spans.index is None:
            return pd.Series([None] * len(parts), dtype=object)
        return pd.Series(self.spans.index).reindex(self.window_of(parts)).reset_index(drop=True)
