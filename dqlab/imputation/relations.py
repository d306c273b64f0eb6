"""How columns go with one another: in their values, and in where one of them is missing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dqlab.baselines import distances
from dqlab.imputation.task import Task

# A feature's codes, and so its bins, fit into a byte, whose last value stands for none.
MOST_CODES, _NO_BIN = 250, 255
_QUANTILES, _PROBED_ROWS = np.arange(1, 21) / 20, 50_000
_LEAST_DISTANCE, _CHANCE, _FEWEST_GAPS = 0.15, 0.001, 8
# One product of matrices serves so many columns, at a few times the cost of one.
_BLOCK_COLUMNS = 64


class Ranks:
    """How closely each of very many columns goes with the others. They are ranked once."""

    def __init__(self, columns: Sequence[np.ndarray]) -> None:
        import bottleneck

        ranks = bottleneck.nanrankdata(np.array(columns), axis=1)
        self._present = 1.0 - np.isnan(ranks)
        self._ranks = np.nan_to_num(ranks - (self._present.sum(axis=1, keepdims=True) + 1) / 2, copy=False)
        self._squares = self._ranks**2
        self._blocks: dict[int, np.ndarray] = {}

    def closeness(self, at: int) -> np.ndarray:
        """The size of the ranks' correlation with those of one column, where both have any; else 0."""
        first = at - at % _BLOCK_COLUMNS
        if first not in self._blocks:
            self._blocks[first] = self._of_block(slice(first, first + _BLOCK_COLUMNS))
        return self._blocks[first][at - first]

    def _of_block(self, block: slice) -> np.ndarray:
        is_there, own, squares = self._present[block], self._ranks[block], self._squares[block]
        count, own_sum, own_squares = (part @ self._present.T for part in (is_there, own, squares))
        total, products = is_there @ self._ranks.T, own @ self._ranks.T
        # Ranks are multiples of a half, so these sums are exact and a constant has no spread at all.
        spreads = (count * own_squares - own_sum**2) * (count * (is_there @ self._squares.T) - total**2)
        with np.errstate(all="ignore"):
            return np.where(spreads > 0, np.abs(count * products - own_sum * total) / np.sqrt(spreads), 0)


class Binned(NamedTuple):
    """Each row's bin, which is its code or its twentieth of the numbers; and the rows in each bin."""

    bins: np.ndarray
    counts: np.ndarray
    classes: int

    @classmethod
    def of(cls, values: np.ndarray, classes: int) -> "Binned":
        is_known, bins = ~np.isnan(values), np.full(len(values), _NO_BIN, dtype=np.uint8)
        if len(known := values[is_known]) and not classes:
            probed = np.sort(known[:: len(known) // _PROBED_ROWS + 1])
            known = np.searchsorted(probed[(_QUANTILES * (len(probed) - 1)).astype(int)], known)
        bins[is_known] = known
        return cls(bins, _counts(bins), classes)


def _counts(bins: np.ndarray) -> np.ndarray:
    return np.bincount(bins, minlength=_NO_BIN)[:_NO_BIN]


def depends_on(task: Task, features: Sequence[Binned]) -> list[int]:
    """Which features differ where the task's column is missing, strongest first. A gap counts once."""
    starts, lengths = task.runs(task.wanted)
    if len(starts) < _FEWEST_GAPS or not features:
        return []
    inside, unknown, found = starts + lengths // 2, np.flatnonzero(~task.known), {}
    there = np.array([_counts(one.bins[inside]) for one in features])
    elsewhere = np.array([one.counts - _counts(one.bins[unknown]) for one in features])
    classes, sizes, totals = np.array([one.classes for one in features]), there.sum(1), elsewhere.sum(1)
    is_enough = (np.minimum(sizes, totals) >= _FEWEST_GAPS) & (sizes >= 2 * classes)
    with np.errstate(all="ignore"):
        # No distance is above the total variation, and by Hoeffding's bound a smaller one is no evidence.
        variation = np.abs(there / sizes[:, None] - elsewhere / totals[:, None]).sum(axis=1) / 2
        least = np.sqrt(np.log(len(features) / _CHANCE) / (2 * sizes)) * (classes == 0)
        for at in np.flatnonzero(is_enough & (variation >= least.clip(_LEAST_DISTANCE))).tolist():
            [apart], [p_value] = distances.from_reference(
                there[at, None], elsewhere[at], is_ordered=not classes[at]
            )
            if apart >= _LEAST_DISTANCE and p_value < _CHANCE / len(features):
                found[at] = apart
    return sorted(found, key=lambda at: -found[at])
