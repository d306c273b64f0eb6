"""A column's numbers in each window, less those that the findings call wrong."""

from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.baselines import limits
from dqlab.detectors.finding import INFO
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.table.labels import ColumnKey
from dqlab.validation.suggesting.training_history import TrainingHistory

TAIL_ROWS = 20
# Among so many of all windows' outermost values, most runs of windows have their own.
_LOOKED_AT_FIRST = 10 * TAIL_ROWS
# From this rank correlation with time, a level is taken to go on rising or falling.
TRENDS = 0.8


class SoundValues:
    """`is_clean` marks the windows with no wrong value, and `means` has each window's."""

    def __init__(self, study: TrainingHistory, key: ColumnKey) -> None:
        lane = study.by_window(key).ordered
        counts, self.family = counts_of(lane), lane.family
        self._study = study
        self._findings = [found for found in study.findings(key) if found.severity != INFO]
        values, is_wrong = counts.values, np.zeros(len(counts.values), dtype=bool)
        for found in self._findings:
            is_wrong |= found.marks(values)
        owners = ragged.owners(counts.bounds)
        self.has_dirt = bool(is_wrong.any())
        self.is_clean = np.bincount(owners[is_wrong], minlength=len(lane.count))[:-1] == 0
        self.values, self._rows, self._owners = (
            values[~is_wrong].astype(float),
            counts.counts[~is_wrong],
            owners[~is_wrong],
        )
        sums, sizes = (
            np.bincount(self._owners, weights, len(lane.count))[:-1]
            for weights in (self.values * self._rows, self._rows)
        )
        self.means = sums / np.where(sizes > 0, sizes, np.nan)

        # Each window's values are in order, so only the few at its ends can be among the outermost.
        bounds = np.searchsorted(self._owners, np.arange(len(lane.count) + 1))
        sizes = np.minimum(ragged.sizes_of(bounds), TAIL_ROWS)
        self._ends = {}
        for side, starts in ((-1, bounds[:-1]), (1, bounds[1:] - sizes)):
            ends = ragged.ranges(starts, sizes)
            ends = ends[np.argsort(-side * self.values[ends])]
            self._ends[side] = ends, self._owners[ends]

    def calls_wrong(self, value: float) -> bool:
        """Whether a finding names this very value, and not merely a range that it is outside."""
        return any(value in (*found.placeholders, *found.wrong_values) for found in self._findings)

    def expected_limits(self, end: str) -> list[object]:
        """The "low" or "high" ends of the ranges that the findings expect."""
        expected = (found.expectation for found in self._findings if found.expectation)
        return [one.arguments[end] for one in expected if one.rule == "between" and end in one.arguments]

    def rows_with(self, value: float) -> int:
        return int(self._rows[self.values == value].sum())

    def has_values(self, cells: np.ndarray) -> bool:
        return bool(cells[self._owners].any())

    def pooled(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values of some windows in rising order, and their rows."""
        chosen = cells[self._owners]
        codes, values = pd.factorize(self.values[chosen], sort=True)
        return values, np.bincount(codes, self._rows[chosen]).astype(np.int64)

    def outermost(self, cells: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The few values of some windows that are nearest to one end, from there inwards, and their rows."""
        ends, owners = self._ends[side]
        places = np.flatnonzero(cells[owners[:_LOOKED_AT_FIRST]])
        if len(places) < TAIL_ROWS:
            places = np.flatnonzero(cells[owners])
        chosen = ends[places[:TAIL_ROWS]]
        return self.values[chosen], self._rows[chosen]

    def wander(self, windows: np.ndarray) -> float:
        return limits.wander(self.means[windows])

    @cached_property
    def trend(self) -> float:
        """The rank correlation of the windows' means with time, if there are enough of them to tell."""
        means = self.means[self._study.usable & ~np.isnan(self.means)]
        if len(means) < 8 or not np.ptp(means):
            return 0.0
        return float(np.corrcoef(pd.Series(means).rank(), np.arange(len(means)))[0, 1])
