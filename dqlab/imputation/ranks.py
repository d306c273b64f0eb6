"""How closely one column goes with each of very many. They are ranked once, however many columns ask."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def _centred(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The ranks about their mean, with 0 for a missing value; and 1 for each value that is there."""
    ranks = pd.DataFrame(np.transpose(columns)).rank()
    return (ranks - ranks.mean()).fillna(0).to_numpy(), ranks.notna().to_numpy(float)


class Ranks:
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
