"""The cycles that windows of a given width can show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.table.times import DAY

FOLDS = 5
_REACH = 57


class Season(NamedTuple):
    """Each window's place in a cycle. It takes `fewest` values of one place to outvote an anomaly."""

    slots: np.ndarray
    fewest: int = 3


@dataclass(frozen=True)
class Seasons:
    """`cycles` go from coarse to fine.

    The level is a running median over `reach` blocks of `block` windows. A lag of `period` keeps the season.
    """

    cycles: tuple[Season, ...]
    folds: np.ndarray
    period: int = 1
    block: int = 1
    reach: int = _REACH

    @classmethod
    def none(cls, windows: int) -> "Seasons":
        return cls((), np.arange(windows) % FOLDS)

    @classmethod
    def of(cls, starts: pd.DatetimeIndex, micros: int) -> "Seasons":
        """For windows that follow one another, each about `micros` long."""
        wall, order = starts.tz_localize(None), np.arange(len(starts))
        weekday, year = wall.day_of_week.to_numpy(), wall.year.to_numpy()
        days = len(starts) * micros / DAY
        # Neighbours in time and in the cycle must fall into different folds.
        if micros >= 28 * DAY:
            return cls(
                (Season(wall.month.to_numpy()),) if micros < 300 * DAY else (), order % FOLDS, 12, reach=25
            )
        if micros > DAY:
            weeks = wall.isocalendar().week.to_numpy(int)
            return cls(
                (Season(weeks),) if days > 3.5 * 365 else (),
                order % FOLDS,
                reach=17 if days < 3.5 * 365 else _REACH,
            )
        if micros == DAY:
            yearly = (
                [wall.month.to_numpy(), (wall.month * 32 + wall.day).to_numpy()] if days > 3.5 * 365 else []
            )
            return cls((Season(weekday >= 5, 5), *map(Season, (weekday, *yearly))), (order + year) % FOLDS, 7)
        day, clock = np.divmod(wall.as_unit("us").asi8, DAY)
        # Quarter hours pool enough values to learn from a few days.
        clock, per_day = clock // max(micros, DAY // 96), max(DAY // micros, 1)
        folds = (order + (day if per_day % FOLDS == 0 else 0)) % FOLDS
        if days < 2.5:
            return cls((), folds, block=max(len(starts) // (8 * _REACH), 1))
        alike = max(per_day // 96, 1)
        cycles = (clock, 3), (clock * 2 + (weekday >= 5), 5), (clock * 7 + weekday, 3)
        block = max(round(per_day * min(days / 3, 7) / _REACH), 1)
        return cls(tuple(Season(slots, (n - 1) * alike + 1) for slots, n in cycles), folds, per_day, block)

    @property
    def span(self) -> int:
        """The windows that the level looks at."""
        return self.block * self.reach
