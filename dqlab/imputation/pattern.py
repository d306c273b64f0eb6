"""The pattern of missing values: the gaps, what goes missing together, and what missingness depends on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dqlab.baselines import distances
from dqlab.common import display
from dqlab.common.types import Columns
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace, keys_for
from dqlab.metrics.reports import label_index
from dqlab.metrics.table import labels_of
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey

_LEAST_DISTANCE, _CHANCE, _FEWEST_GAPS, _PROBED_ROWS = 0.15, 0.001, 8, 50_000
_OFTEN = 0.5


def depends_on(task: Task, features: Sequence[ColumnKey]) -> list[ColumnKey]:
    """The features whose values differ where the column is missing, strongest first. A gap counts once."""
    starts, lengths = task.runs(task.wanted)
    inside, found = starts + lengths // 2, {}
    known = np.flatnonzero(task.known)
    known = (
        known[np.random.default_rng(0).integers(len(known), size=_PROBED_ROWS)]
        if len(known) > _PROBED_ROWS
        else known
    )
    for key, column, classes in zip(features, task.others.T, task.other_classes, strict=True):
        there, elsewhere = (values[~np.isnan(values)] for values in (column[inside], column[known]))
        if min(len(there), len(elsewhere)) < _FEWEST_GAPS:
            continue
        edges = np.arange(classes) if classes else np.unique(np.quantile(elsewhere, np.arange(1, 21) / 20))
        ours, theirs = (
            np.bincount(np.searchsorted(edges, v), minlength=len(edges) + 1) for v in (there, elsewhere)
        )
        with np.errstate(all="ignore"):
            [apart], [p_value] = distances.from_reference(ours[None], theirs, is_ordered=not classes)
        if apart >= _LEAST_DISTANCE and p_value < _CHANCE / len(features) and len(there) >= 2 * classes:
            found[key] = apart
    return sorted(found, key=lambda key: -found[key])


def _goes_with(share: float, elsewhere: np.ndarray) -> bool:
    """A column that is mostly missing anyway is missing along with any other."""
    usual = elsewhere.mean() if len(elsewhere) else 0
    return bool(share - usual >= _OFTEN * (1 - usual) and usual < 1)


def gap_runs(space: Workspace, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The first place and the length of each gap, with its absent stamps."""
    return task.runs(~task.known & (task.wanted | (space.arrangement.rows < 0)))


def gaps_in(space: Workspace, key: ColumnKey, task: Task) -> pd.DataFrame:
    starts, lengths = gap_runs(space, task)
    missing = np.append(0, np.cumsum(task.wanted))
    cells, arrangement = missing[starts + lengths] - missing[starts], space.arrangement
    follows = task.group[starts] == np.append(-1, task.group[starts][:-1]) if len(starts) else starts > 0
    return pd.DataFrame(
        {
            "column": labels_of([key] * len(starts)),
            "group": pd.Series(arrangement.group_labels(space.table, starts), dtype=object),
            "first": arrangement.labels(starts),
            "last": arrangement.labels(starts + lengths - 1),
            "length": lengths,
            "absent": lengths - cells,
            "distance": np.where(follows, starts - np.roll(starts + lengths, 1), np.nan),
        }
    )


class MissingPattern(display.Result):
    """The gaps in some columns, from `missing_pattern`.

    In a regular series, the timestamps that are absent are part of the gaps.
    """

    def __init__(self, space: Workspace, keys: Sequence[ColumnKey]) -> None:
        self._keys, self._remarks, self._rows = tuple(keys), list(space.notes), []
        self._gaps, self._together = [], []
        lacking = {key: ~space.table.column(key).present() for key in space.table.keys}
        lacking = {key: mask for key, mask in lacking.items() if mask.any()}
        for key in keys:
            features = space.features_for(key) if key in space.kinds else []
            self._gaps.append(gaps := gaps_in(space, key, task := space.task(key, features)))
            own, lengths = lacking.get(key, np.zeros(space.table.length, dtype=bool)), gaps["length"]
            shares = {
                other: mask[own].mean() for other, mask in lacking.items() if other != key and own.any()
            }
            ranked = [other for other in sorted(shares, key=lambda other: -shares[other]) if shares[other]]
            self._together += [(key.label, other.label, shares[other]) for other in ranked]
            self._rows.append(
                {
                    "missing": int(own.sum()),
                    "share": own.mean(),
                    "absent": int(gaps["absent"].sum()),
                    "gaps": len(gaps),
                    "median_length": lengths.median(),
                    "longest": int(lengths.max()) if len(gaps) else 0,
                    "median_distance": gaps["distance"].dropna().median(),
                    "missing_with": [o.label for o in ranked if _goes_with(shares[o], lacking[o][~own])],
                    "depends_on": [other.label for other in depends_on(task, features)],
                }
            )

    @property
    def gaps(self) -> pd.DataFrame:
        """A row per gap: its `first` and `last` time or row, its `length`, and the `distance` before it."""
        names = ["column", "group", "first", "last", "length", "absent", "distance"]
        filled = [gaps for gaps in self._gaps if len(gaps)]
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=names)

    @property
    def together(self) -> pd.DataFrame:
        """The `share` of a column's missing rows in which an `other` is missing too."""
        return pd.DataFrame(self._together, columns=["column", "other", "share"])

    def to_frame(self) -> pd.DataFrame:
        """Give a row per column: its gaps' number and lengths, `missing_with` and `depends_on`."""
        return pd.DataFrame(self._rows).set_axis(label_index(self._keys))

    def _heading(self) -> str:
        return f"Missing values in {display.count(len(self._keys), 'column')}"

    def _table(self) -> pd.DataFrame:
        def text(name: str, value: object) -> str:
            if isinstance(value, list):
                return display.listing([display.cell(str(label)) for label in value])
            return (
                display.percent(value)
                if isinstance(value, float) and name == "share"
                else display.cell(value)
            )

        rows = [{"column": str(key)} | row for key, row in zip(self._keys, self._rows, strict=True)]
        return pd.DataFrame([{name: text(name, value) for name, value in row.items()} for row in rows])

    def _notes(self) -> list[str]:
        return self._remarks


def pattern_of(state: State, columns: Columns | None) -> MissingPattern:
    space = Workspace.of(state)
    if columns is not None:
        return MissingPattern(space, keys_for(state, columns))
    has_absent = bool(np.any(space.arrangement.rows < 0))
    lacking = [key for key in state.schema.keys if space.table.column(key).missing_count]
    return MissingPattern(space, list(space.kinds) if has_absent and not lacking else lacking)
