"""A table made ready for imputers: its rows arranged, and its columns as numbers or codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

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
from dqlab.imputation.row_order import follows_the_rows
from dqlab.imputation.task import Task
from dqlab.meanings.inference import meanings_of
from dqlab.state.options import AUTO
from dqlab.state.state import State
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, find_column
from dqlab.table.meanings import ENTITIES, OTHER, SERIES, Meaning
from dqlab.table.rewriting import cells_of
from dqlab.table.table import Table, stack

_MOST_CODES, _MOST_FEATURES, _PROBED_ROWS = 250, 25, 5000
_FEWEST_FOR_MEANING = 30


def _centred(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The ranks about their mean, with 0 for a missing value; and 1 for each value that is there."""
    ranks = pd.DataFrame(np.transpose(columns)).rank()
    return (ranks - ranks.mean()).fillna(0).to_numpy(), ranks.notna().to_numpy(float)


class Ranks:
    """How closely one column goes with each of very many. They are ranked once, however many columns ask."""

    def __init__(self, columns: Sequence[np.ndarray]) -> None:
        self._ranks, self._present = _centred(columns)
        self._squares = self._ranks**2

    def closeness(self, column: np.ndarray) -> np.ndarray:
        """The size of the ranks' correlation, over the rows that both have. 0 where there is none."""
        own, is_there = (one[:, 0] for one in _centred([column]))
        count, own_sum, own_squares = np.array([is_there, own, own**2]) @ self._present
        total, products = np.array([is_there, own]) @ self._ranks
        # Ranks are multiples of a half, so these sums are exact and a constant has no spread at all.
        spreads = (count * own_squares - own_sum**2) * (count * (is_there @ self._squares) - total**2)
        with np.errstate(all="ignore"):
            return np.where(spreads > 0, np.abs(count * products - own_sum * total) / np.sqrt(spreads), 0)


FILLABLE = (kinds.NUMBER, kinds.DURATION, kinds.TEXT, kinds.CATEGORY, kinds.BOOLEAN)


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
        self.notes: list[str] = []
        self.meanings: Mapping[ColumnKey, Meaning] = {}
        # One of the words for what a table is. AUTO leaves it to each column's values, by row.
        self.structure = AUTO
        self._encoded: dict[ColumnKey, Encoded] = {}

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
        offered = state.remembered(suggested_by) if layout.time is not None else ()
        if offered := tuple(key for key in offered or () if key not in exclude):
            layout = replace(layout, by=offered[:1])
        table, layout, levels = index_levels.laid_out(table, state.store.tables(), layout)
        usable = {
            key: kind
            for key, kind in schema.kinds.items()
            if kind in FILLABLE and key not in (*layout.columns, *exclude) and key not in schema.problems
        }
        arrangement = arrange(table, layout)
        offers = {key: table.column(key).type.kind for key in levels} | usable
        if not state.layout.by and (more := series_columns(table, offers, arrangement, subject)):
            arrangement = arrange(table, replace(layout, by=(*layout.by, *more)))
        space = cls(table, usable, arrangement, state.store.tables())
        space.meanings, space.structure = meanings_of(state), _structure(state, arrangement)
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
        space.meanings, space.structure = self.meanings, self.structure
        return space

    def meaning(self, key: ColumnKey) -> Meaning:
        """A few values can look like counts or keys by chance, so they mean nothing in particular."""
        own, column = self.meanings[key], self.table.column(key)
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
        return cells_of(self.parts, key, rows)

    def encoded(self, key: ColumnKey) -> Encoded:
        if key not in self._encoded:
            kind = self.kinds.get(key, kinds.CATEGORY)
            self._encoded[key] = encoded(self.table.column(key), kind, partial(self.cells, key))
        return self._encoded[key]

    def arranged(self, values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        return np.append(values, absent)[self.arrangement.rows]

    @cached_property
    def _readable(self) -> list[ColumnKey]:
        return [key for key in self.kinds if self.encoded(key).classes <= _MOST_CODES]

    def features_for(self, key: ColumnKey) -> list[ColumnKey]:
        """The other columns. Of very many, those whose ranks go most closely with this one's."""
        others = [other for other in self._readable if other != key]
        if len(others) <= _MOST_FEATURES:
            return others
        closeness = pd.Series(self._ranks.closeness(self._probed(key)), range(len(self._readable)))
        places = {other: at for at, other in enumerate(self._readable)}
        closest = closeness[[places[other] for other in others]].nlargest(_MOST_FEATURES)
        return [self._readable[at] for at in sorted(closest.index)]

    def _probed(self, key: ColumnKey) -> np.ndarray:
        return self.encoded(key).values[:: max(self.table.length // _PROBED_ROWS, 1)]

    @cached_property
    def _ranks(self) -> Ranks:
        return Ranks(list(map(self._probed, self._readable)))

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
