"""The result of every baseline, and the one definition of a score."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

Values = TypeVar("Values", float, np.ndarray)


def score(residuals: np.ndarray, down: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Observed less expected, in units of the band's width on that side."""
    return np.asarray(residuals / np.where(residuals > 0, up, down))


@dataclass(frozen=True)
class Band(Generic[Values]):
    """Expected values, with the distances `down` and `up` from them at which the score is -1 and 1.

    A retrospective baseline gives standard deviations, since its limit depends on how many series are
    tested. Online and fixed baselines give the distances to their limits.
    """

    expected: Values
    down: Values
    up: Values

    def edges(self, limit: float = 1) -> tuple[Values, Values]:
        """The values whose scores are `-limit` and `limit`."""
        return self.expected - limit * self.down, self.expected + limit * self.up
