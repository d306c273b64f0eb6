"""The pattern of missing values: the gaps, what goes missing together, and what missingness depends on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.common.types import Columns
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace, keys_for
from dqlab.metrics.reports import label_index
from dqlab.metrics.table import labels_of
from dqlab.state.state import State
from dqlab.summaries.flat import packed
from dqlab.table.labels import ColumnKey

_OFTEN = 0.5


def gap_runs(space: Workspace, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The first place and the length of each gap, with its absent stamps."""
    return task.runs(~task.known & (task.wanted | (space.arrangement.rows < 0)))


class _Gaps(NamedTuple):
    """One column's. A distance is from the gap before, in the same group."""

    starts: np.ndarray
    lengths: np.ndarray
    absent: np.ndarray
    distances: np.ndarray

    @classmethod
    def of(cls, space: Workspace, task: Task) -> "_Gaps":
        starts, lengths = gap_runs(space, task)
        wanted = np.flatnonzero(task.wanted)
        cells = np.searchsorted(wanted, starts + lengths) - np.searchsorted(wanted, starts)
        follows = np.diff(task.group[starts], prepend=-1) == 0
        distances = np.where(follows, starts - np.roll(starts + lengths, 1), np.nan)
        return cls(starts, lengths, lengths - cells, distances)


def _listed(space: Workspace, gaps: Mapping[ColumnKey, _Gaps]) -> pd.DataFrame:
    starts, lengths, absent, distances = map(np.concatenate, zip(*gaps.values(), strict=True))
    owners = np.repeat(range(len(gaps)), [len(own.starts) for own in gaps.values()])
    arrangement = space.arrangement
    return pd.DataFrame(
        {
            "column": labels_of(list(gaps)).take(owners).reset_index(drop=True),
            "group": pd.Series(arrangement.group_labels(space.table, starts), dtype=object),
            "first": arrangement.labels(starts),
            "last": arrangement.labels(starts + lengths - 1),
            "length": lengths,
            "absent": absent,
            "distance": distances,
        }
    )


def gaps_in(space: Workspace, key: ColumnKey, task: Task) -> pd.DataFrame:
    return _listed(space, {key: _Gaps.of(space, task)})


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else np.nan


class MissingPattern(display.Result):
    """The gaps in some columns, from `missing_pattern`.

    In a regular series, the timestamps that are absent are part of the gaps.
    """

    def __init__(self, space: Workspace, keys: Sequence[ColumnKey]) -> None:
        self._keys, self._remarks, self._rows = tuple(keys), list(space.notes), []
        table, found = space.table, {}
        named = set(keys)
        gappy = [key for key in table.keys if table.column(key).missing_count or key in named]
        places, self._labels = {key: at for at, key in enumerate(gappy)}, [key.label for key in gappy]
        words = np.array([packed(~table.column(key).present()) for key in gappy])
        counts = np.array([table.column(key).missing_count for key in gappy])
        self._together: list[tuple[np.ndarray, np.ndarray]] = []
        for key in keys:
            gaps, own = _Gaps.of(space, task := space.task(key, [])), places[key]
            if len(gaps.starts):
                found[key] = gaps
            both = np.bitwise_count(words & words[own]).sum(axis=1, dtype=np.int64)
            missing, both[own] = int(both[own]), 0
            ranked = np.argsort(-both, kind="stable")[: np.count_nonzero(both)]
            self._together.append((ranked, shares := both[ranked] / missing))
            # A column that is mostly missing anyway is missing along with any other.
            usual = (counts - both)[ranked] / max(table.length - missing, 1)
            along = ranked[(shares - usual >= _OFTEN * (1 - usual)) & (usual < 1)]
            features = space.features_for(key) if key in space.kinds else []
            self._rows.append(
                {
                    "missing": missing,
                    "share": missing / table.length if table.length else np.nan,
                    "absent": int(gaps.absent.sum()),
                    "gaps": len(gaps.starts),
                    "median_length": _median(gaps.lengths),
                    "longest": int(gaps.lengths.max(initial=0)),
                    "median_distance": _median(gaps.distances[~np.isnan(gaps.distances)]),
                    "missing_with": [self._labels[at] for at in along],
                    "depends_on": [other.label for other in space.causes(task, features)],
                }
            )
        names = ["column", "group", "first", "last", "length", "absent", "distance"]
        self._gaps = _listed(space, found) if found else pd.DataFrame(columns=names)

    @property
    def gaps(self) -> pd.DataFrame:
        """A row per gap: its `first` and `last` time or row, its `length`, and the `distance` before it."""
        return self._gaps.copy()

    @property
    def together(self) -> pd.DataFrame:
        """The `share` of a column's missing rows in which an `other` is missing too."""
        rows = [
            (key.label, self._labels[other], share)
            for key, (others, shares) in zip(self._keys, self._together, strict=True)
            for other, share in zip(others.tolist(), shares.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=["column", "other", "share"])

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
