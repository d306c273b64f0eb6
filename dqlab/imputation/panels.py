"""The columns that tell apart the series of a table in long form, where no `by` names them."""

import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from dqlab.imputation.arranging import Arrangement
from dqlab.imputation.encoding import encoded
from dqlab.table import kinds
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

# Groups of fewer rows than this, on average, are labels of rows and not series.
SHORTEST_SERIES = 3
_PROBED_ROWS, _MOST_LABELS, _MOST_COMBINED, _MOST_MEASURES = 30_000, 20, 5, 5
_MOST_REPEATED, _LEAST_DENSE, _MOST_UNEQUAL = 0.05, 0.5, 5
# The steps from one series to another, against those within one. Without a trend, it takes more.
_TIMES_AS_FAR, _TIMES_AS_FAR_IN_NOISE, _SMOOTH = 4, 10, 0.6

Keys = tuple[ColumnKey, ...]


def series_columns(
    table: Table, usable: Mapping[ColumnKey, str], arrangement: Arrangement, subject: ColumnKey | None
) -> Keys:
    """Those of the `usable` columns that split the arrangement's groups into series. Often none."""
    if arrangement.layout.time is not None and arrangement.clock.is_regular:
        return ()
    sample, found = _FirstRows(table, usable, arrangement, subject), tuple[ColumnKey, ...]()
    if arrangement.layout.time is not None and (keys := sample.with_a_row_per_stamp()):
        return keys
    while keys := sample.with_levels_of_their_own(found):
        found += keys
    return found


class _FirstRows:
    """The first rows, in order of group and time."""

    def __init__(
        self,
        table: Table,
        usable: Mapping[ColumnKey, str],
        arrangement: Arrangement,
        subject: ColumnKey | None,
    ) -> None:
        places = np.flatnonzero(arrangement.rows >= 0)[:_PROBED_ROWS]
        self._table, self._rows = table, arrangement.rows[places]
        self._groups = np.searchsorted(arrangement.bounds, places, side="right") - 1
        self._stamps = np.unique(arrangement.moments[places], return_inverse=True)[1]
        complete = {key for key in usable if table.column(key).present().all()}
        by_kind = sorted(
            (key for key in usable if key != subject), key=lambda key: usable[key] == kinds.NUMBER
        )
        self._labels = dict(
            itertools.islice(self._coded([k for k in by_kind if k in complete]), _MOST_LABELS)
        )
        # The columns with gaps are the ones whose series matter.
        numbers = [key for key in usable if usable[key] == kinds.NUMBER and key not in self._labels]
        measured = [key for key in numbers if key not in complete] or numbers
        self._measures = [self._numbers(key) for key in measured[:_MOST_MEASURES]]

    def _coded(self, keys: Sequence[ColumnKey]) -> Iterator[tuple[ColumnKey, np.ndarray]]:
        for key in keys:
            codes, distinct = pd.factorize(hash_values(self._table.column(key).take(self._rows)))
            if 1 < len(distinct) <= len(codes) / SHORTEST_SERIES:
                yield key, codes

    def _numbers(self, key: ColumnKey) -> np.ndarray:
        return encoded(self._table.column(key).take(self._rows), kinds.NUMBER, list).values

    def _split(self, keys: Keys) -> np.ndarray:
        groups = self._groups
        for key in keys:
            groups = pd.factorize(groups * len(groups) + self._labels[key])[0]
        return groups

    def _splits(self, found: Keys) -> Iterator[tuple[Keys, np.ndarray]]:
        """Single columns come before pairs and triples, and text before numbers."""
        left = [key for key in self._labels if key not in found]
        for size in (1, 2, 3):
            for keys in itertools.combinations(left if size == 1 else left[:_MOST_COMBINED], size):
                groups = self._split(found + keys)
                if (groups.max() + 1) * SHORTEST_SERIES <= len(groups):
                    yield keys, groups

    def with_a_row_per_stamp(self) -> Keys:
        """Events that are unique by chance leave most stamps of their group empty. Series do not."""
        if (shared := self._repeats(self._groups)) <= _MOST_REPEATED * len(self._rows):
            return ()
        for keys, groups in self._splits(()):
            if self._repeats(groups) <= _MOST_REPEATED * shared:
                stamps = pd.Series(self._stamps).groupby(groups)
                if len(groups) >= _LEAST_DENSE * (stamps.max() - stamps.min() + 1).sum():
                    return keys
        return ()

    def _repeats(self, groups: np.ndarray) -> int:
        return len(groups) - len(pd.unique(groups * len(groups) + self._stamps))

    def with_levels_of_their_own(self, found: Keys) -> Keys:
        """The columns at whose changes the measures jump most. Fewer win, if they do half as well."""
        before = self._split(found)
        jumps = {
            keys: statistics.median_high(_jump(values, before, groups) for values in self._measures)
            for keys, groups in (self._splits(found) if self._measures else ())
        }
        return next((keys for keys, jump in jumps.items() if jump and jump >= max(jumps.values()) / 2), ())


def _neighbours(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a next one in their group, and those next ones."""
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    is_inside = np.diff(groups[order]) == 0
    return order[:-1][is_inside], order[1:][is_inside]


def _mean_step(values: np.ndarray, groups: np.ndarray) -> float:
    """From one known value to the next of its group."""
    values, groups = values[is_known := np.isfinite(values)], groups[is_known]
    first, second = _neighbours(groups)
    return float(np.abs(values[second] - values[first]).mean()) if len(first) else np.inf


def _jump(values: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """The steps that the finer groups cut, over those that they keep. 0 if that shows no series."""
    is_known = np.isfinite(values)
    first, second = (np.flatnonzero(is_known)[rows] for rows in _neighbours(before[is_known]))
    cuts = np.abs(values[second] - values[first])[after[first] != after[second]]
    if not len(cuts) or (cut := float(np.median(cuts))) <= _TIMES_AS_FAR * (
        step := _mean_step(values, after)
    ):
        return 0
    jump, sizes = cut / step if step else np.inf, np.bincount(after)
    if not np.bincount(after, is_known).all() and sizes.max() > _MOST_UNEQUAL * np.median(sizes):
        return 0  # These are categories, and one with no value is filled from the other columns.
    shuffled = np.random.default_rng(0).permutation(len(values))
    is_smooth = step < _SMOOTH * _mean_step(values[shuffled], after[shuffled])
    # In rows of no order, a category that explains much is a feature. Series come in blocks or in turn.
    is_orderly = len(cuts) < len(sizes) or sizes.min() == sizes.max()
    return jump if is_smooth or (is_orderly and jump > _TIMES_AS_FAR_IN_NOISE) else 0
