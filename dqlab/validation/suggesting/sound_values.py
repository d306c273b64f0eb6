"""A column's numbers in each window, less those that the findings call wrong."""

from functools import cached_property

import numpy as np

from dqlab.baselines import limits
from dqlab.detectors.finding import INFO
from dqlab.metrics.definition import counts_of
from dqlab.summaries import ragged
from dqlab.summaries.counting import ranked
from dqlab.table.labels import ColumnKey
from dqlab.validation.suggesting.training_history import TrainingHistory

TAIL_ROWS = 20
# From this rank correlation with time, a level is taken to go on rising or falling.
TRENDS = 0.8


class SoundValues:
    """`is_clean` marks the windows with no wrong value, and `means` has each window's."""

    def __init__(self, study: TrainingHistory, key: ColumnKey) -> None:
        lane = study.by_window(key).ordered
        counts, self.family = counts_of(lane), lane.family
        self._study, self._key = study, key
        self._findings = [found for found in study.findings(key) if found.severity != INFO]
        values, bounds = counts.values, counts.bounds
        self.is_clean = np.ones(len(study.grid), dtype=bool)
        is_wrong = np.any([found.marks(values) for found in self._findings], axis=0)
        self.has_dirt = bool(is_wrong.any())
        if self.has_dirt:
            wrong = ragged.sums(is_wrong.astype(np.int64), bounds)
            self.is_clean = wrong[:-1] == 0
            bounds = bounds - ragged.bounds_of(wrong)
        # Those of all columns are held at once, so they keep no copy of the counts.
        self._lane, self._kept = lane, ~is_wrong if self.has_dirt else slice(None)
        self._bounds, self._sizes, weights = bounds, ragged.sizes_of(bounds), self._weights
        self._is_whole = lane.is_whole and not self.has_dirt
        sums, sizes = (ragged.sums(own, bounds)[:-1] for own in (self.values * weights, weights))
        self.means = sums / np.where(sizes > 0, sizes, np.nan)

    @property
    def values(self) -> np.ndarray:
        return counts_of(self._lane).values[self._kept].astype(float, copy=False)

    @property
    def _rows(self) -> np.ndarray:
        return counts_of(self._lane).counts[self._kept]

    @property
    def _weights(self) -> np.ndarray:
        """A value that a sketch has kept also stands for the rows that were dropped just below it."""
        closes = counts_of(self._lane).closes
        return self._rows if closes is None else self._rows + closes[self._kept]

    def calls_wrong(self, value: float) -> bool:
        """Whether a finding names this very value, and not merely a range that it is outside."""
        return any(value in (*found.placeholders, *found.wrong_values) for found in self._findings)

    def expected_limits(self, end: str) -> list[object]:
        """The "low" or "high" ends of the ranges that the findings expect."""
        expected = (found.expectation for found in self._findings if found.expectation)
        return [one.arguments[end] for one in expected if one.rule == "between" and end in one.arguments]

    def zeros(self, cells: np.ndarray) -> int:
        places = np.flatnonzero(self.values == 0)
        return int(self._rows[places][cells[np.searchsorted(self._bounds, places, "right") - 1]].sum())

    def has_values(self, cells: np.ndarray) -> bool:
        return bool(self._sizes[cells].any())

    def pooled(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values of some windows in rising order, and their rows."""
        overall = self._study.overall(self._key).ordered
        if self._is_whole and overall.is_whole and cells.all():
            return counts_of(overall).values.astype(float, copy=False), counts_of(overall).counts
        chosen = np.repeat(cells, self._sizes)
        values, codes = ranked(self.values[chosen])
        return values, np.bincount(codes, self._weights[chosen]).astype(np.int64)

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.flatnonzero(self._sizes)

    @cached_property
    def _ends(self) -> dict[int, np.ndarray]:
        """The least and the greatest value of each cell that has any. Its values are in order."""
        starts, stops = self._bounds[self._filled], self._bounds[self._filled + 1]
        return {-1: self.values[starts], 1: self.values[stops - 1]}

    def span(self, cells: np.ndarray) -> tuple[float, float]:
        """The least and the greatest value of some windows. With no values, the least is the greater."""
        chosen = cells[self._filled]
        return self._ends[-1][chosen].min(initial=np.inf), self._ends[1][chosen].max(initial=-np.inf)

    def outermost(self, cells: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The few values of some windows that are nearest to one end, from there inwards, and their rows."""
        chosen = cells[self._filled]
        # They are in as many windows at most: those that reach the farthest.
        windows = self._filled[chosen][np.argsort(-side * self._ends[side][chosen])[:TAIL_ROWS]]
        sizes = np.minimum(self._sizes[windows], TAIL_ROWS)
        places = ragged.ranges(
            self._bounds[windows + 1] - sizes if side > 0 else self._bounds[windows], sizes
        )
        order = np.argsort(-side * (values := self.values[places]))[:TAIL_ROWS]
        return values[order], self._rows[places[order]]

    def wander(self, windows: np.ndarray) -> float:
        return limits.wander(self.means[windows])

    @cached_property
    def trend(self) -> float:
        """The rank correlation of the windows' means with time, if there are enough of them to tell."""
        means = self.means[self._study.usable & ~np.isnan(self.means)]
        if len(means) < 8 or not np.ptp(means):
            return 0.0
        # Both are centred on 0, and equal means share their rank.
        ranks = limits.ranks_of(means) - limits.ranks_of(-means)
        steps = np.arange(len(means)) - (len(means) - 1) / 2
        return float(ranks @ steps / np.sqrt((ranks @ ranks) * (steps @ steps)))
