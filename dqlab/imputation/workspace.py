"""A table made ready for imputers: its rows arranged, and its columns as numbers or codes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.timestamps import suggested_by
from dqlab.common import errors
from dqlab.common.types import Columns
from dqlab.imputation import index_levels
from dqlab.imputation.arranging import Arrangement, Cadence, arrange
from dqlab.imputation.encoding import Encoded, encoded
from dqlab.imputation.panels import series_columns
from dqlab.imputation.relations import MOST_CODES, Binned, Ranks, depends_on
from dqlab.imputation.row_order import follows_the_rows
from dqlab.imputation.task import Task
from dqlab.meanings.inference import meaning_of
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, find_column
from dqlab.table.meanings import ENTITIES, OTHER, SERIES, Meaning
from dqlab.table.rewriting import OriginalCells
from dqlab.table.table import Table, stack

_MOST_FEATURES, _PROBED_ROWS = 25, 5000
_FEWEST_FOR_MEANING = 30


_NUMBERS = (kinds.NUMBER, kinds.DURATION)
FILLABLE = (*_NUMBERS, kinds.TEXT, kinds.CATEGORY, kinds.BOOLEAN)


def keys_for(state: State, columns: Columns) -> list[ColumnKey]:
    """A list is several columns. A tuple is one label, as in pandas."""
    listed = list(columns) if isinstance(columns, list | pd.Index) else [columns]
    return list(dict.fromkeys(find_column(label, state.schema.keys) for label in listed))


def _structure(state: State, arrangement: Arrangement) -> str:
    if state.options.structure != AUTO or arrangement.layout.time is None:
        return state.options.structure
    is_series = arrangement.clock.is_regular or arrangement.layout.time != state.layout.time
    return SERIES if is_series else structure_of(state).kind


class Workspace:
    """`kinds` has the columns that can be filled, or read as features. `parts` are the rows as they came."""

    def __init__(
        self, table: Table, kinds: dict[ColumnKey, str], arrangement: Arrangement, parts: Sequence[Table] = ()
    ) -> None:
        self.table, self.kinds, self.arrangement, self.parts = table, kinds, arrangement, parts or [table]
        self._original = OriginalCells(self.parts)
        self.notes: list[str] = []
        self._meaning_of: Callable[[ColumnKey], Meaning] = lambda _: Meaning(OTHER)
        # One of the words for what a table is. AUTO leaves it to each column's values, by row.
        self.structure = AUTO
        self._encoded: dict[ColumnKey, Encoded] = {}
        self._binned: dict[ColumnKey, Binned] = {}

    @classmethod
    def of(
        cls, state: State, subject: ColumnKey | None = None, exclude: Sequence[ColumnKey] = ()
    ) -> "Workspace":
        """The `subject` is to be filled or predicted, so it is not taken for the name of a series.

        The columns to `exclude` are neither that nor features.
        """
        table, layout, schema = state.store.rows(), state.layout, state.schema
        if placing := [key for key in exclude if key in layout.columns]:
            raise errors.BadValue(
                f"{placing[0]} places the rows in time or in groups, so it cannot be excluded."
            )
        offered = None if layout.time is None or layout.by else state.remembered(suggested_by)
        if offered and offered[0] not in exclude:
            layout = replace(layout, by=offered[:1])
        table, layout, levels = index_levels.laid_out(table, state.store.tables(), layout)
        unread = {*layout.columns, *exclude, *schema.problems}
        usable = {key: kind for key, kind in schema.kinds.items() if kind in FILLABLE and key not in unread}
        arrangement = arrange(table, layout)
        offers = {key: table.column(key).type.kind for key in levels} | usable
        if not state.layout.by and (more := series_columns(table, offers, arrangement, subject)):
            arrangement = arrange(table, replace(layout, by=(*layout.by, *more)))
        space = cls(table, usable, arrangement, state.store.tables())
        space._meaning_of, space.structure = cache(partial(meaning_of, state)), _structure(state, arrangement)
        if found := [str(key) for key in arrangement.layout.by if key not in state.layout.by]:
            space.notes.append(
                f"The table holds a series for each {' and '.join(found)}, so each is filled on its own."
            )
        return space

    def extended(self, batch: Table) -> "Workspace":
        """For these rows followed by later ones."""
        own, parts = self.arrangement, [*self.parts, batch]
        table = index_levels.with_levels(stack([self.table, batch]), parts, own.layout.columns)
        arrangement = arrange(table, own.layout, own.clock, keeps_timeless=own.keeps_timeless)
        space = Workspace(table, self.kinds, arrangement, parts)
        space._meaning_of, space.structure = self._meaning_of, self.structure
        return space

    def meaning(self, key: ColumnKey) -> Meaning:
        """A few values can look like counts or keys by chance, so they mean nothing in particular."""
        own, column = self._meaning_of(key), self.table.column(key)
        return (
            own
            if own.is_given or column.length - column.missing_count >= _FEWEST_FOR_MEANING
            else Meaning(OTHER)
        )

    def keep_timeless(self) -> None:
        """A thing that merely has a date can be filled without one."""
        if self.structure == ENTITIES and (own := self.arrangement).layout.time is not None:
            self.arrangement = arrange(
                self.table, own.layout, Cadence(own.clock.frequency, False), keeps_timeless=True
            )

    def cells(self, key: ColumnKey, rows: np.ndarray) -> list[object]:
        return self._original.at(key, rows)

    def encoded(self, key: ColumnKey) -> Encoded:
        if key not in self._encoded:
            kind = self.kinds.get(key, kinds.CATEGORY)
            self._encoded[key] = encoded(self.table.column(key), kind, partial(self.cells, key))
        return self._encoded[key]

    def arranged(self, values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        return np.append(values, absent)[self.arrangement.rows]

    @cached_property
    def _places(self) -> dict[ColumnKey, int]:
        return {key: at for at, key in enumerate(self.kinds)}

    @cached_property
    def _readable(self) -> np.ndarray:
        return np.flatnonzero(
            [kind in _NUMBERS or self.encoded(key).classes <= MOST_CODES for key, kind in self.kinds.items()]
        )

    @cached_property
    def _ranks(self) -> Ranks:
        rows = np.arange(0, self.table.length, max(self.table.length // _PROBED_ROWS, 1))
        return Ranks([self._probed(key, rows) for key in self.kinds])

    def _probed(self, key: ColumnKey, rows: np.ndarray) -> np.ndarray:
        """Most columns of a wide table are no feature, so their numbers are not copied whole."""
        if self.kinds[key] in _NUMBERS and len(rows) < self.table.length:
            return encoded(self.table.column(key).take(rows), self.kinds[key], list).values
        return self.encoded(key).values[rows]

    def features_for(self, key: ColumnKey) -> list[ColumnKey]:
        """The other columns. Of very many, those whose ranks go most closely with this one's."""
        keys, own = list(self.kinds), self._places.get(key)
        others = self._readable[self._readable != own]
        if own is not None and len(others) > _MOST_FEATURES:
            order = np.argsort(-self._ranks.closeness(own)[others], kind="stable")
            others = np.sort(others[order[:_MOST_FEATURES]])
        return [keys[at] for at in others[:_MOST_FEATURES]]

    def causes(self, task: Task, features: Sequence[ColumnKey]) -> list[ColumnKey]:
        """The features on which it depends whether the task's column is missing, strongest first."""
        for key in set(features).difference(self._binned):
            own = self.encoded(key)
            self._binned[key] = Binned.of(self.arranged(own.values), own.classes)
        return [features[at] for at in depends_on(task, [self._binned[key] for key in features])]

    def task(self, key: ColumnKey, features: Sequence[ColumnKey], *, add_rows: bool = False) -> Task:
        """An infinite value is neither filled nor filled from."""
        arrangement, step = self.arrangement, self.arrangement.clock.step
        others = np.zeros((len(arrangement.rows), len(features)), order="F")
        for at, feature in enumerate(features):
            others[:, at] = self.arranged(self.encoded(feature).values)
        return Task(
            self.arranged(self.encoded(key).values),
            self.arranged(~self.table.column(key).present(), add_rows),
            arrangement.moments / (step or 1),
            arrangement.bounds,
            others,
            tuple(self.encoded(feature).classes for feature in features),
            self.encoded(key).classes,
            step,
            arrangement.clock.is_regular,
            encodings=tuple(map(self.encoded, [key, *features])),
        )

    def task_to_fill(self, key: ColumnKey, features: Sequence[ColumnKey], *, add_rows: bool = False) -> Task:
        """It also knows whether its rows are in order, which can take a regression to tell."""
        task = self.task(key, features, add_rows=add_rows)
        is_ordered = follows_the_rows(task) if self.structure == AUTO else self.structure != ENTITIES
        return replace(task, is_ordered=is_ordered)

    def decoded(self, key: ColumnKey, values: np.ndarray) -> pd.Series:
        return self.encoded(key).decode(values)
