"""Results that need the rows, kept so that the score and the anomalies stand once those are gone."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

# The windows' starts, their values, and the rows that they had then.
WindowFigures = tuple[np.ndarray, np.ndarray, np.ndarray]


class RuleCounts(NamedTuple):
    """What a rule tested and what failed. Of a rule that marks rows, so many failed in each of `windows`."""

    tested: int
    failing: int
    windows: np.ndarray = np.zeros(0, dtype=np.int64)
    in_window: np.ndarray = np.zeros(0, dtype=np.int64)

    def merge(self, later: "RuleCounts", shift: int) -> "RuleCounts":
        windows, places = np.unique(np.append(self.windows, later.windows + shift), return_inverse=True)
        in_window = np.bincount(places, np.append(self.in_window, later.in_window)).astype(np.int64)
        return RuleCounts(self.tested + later.tested, self.failing + later.failing, windows, in_window)


@dataclass(frozen=True)
class RowResults:
    """`rules` are the accepted ones, by their digests; `series`, the users' watched measures."""

    rules: Mapping[str, RuleCounts] = field(default_factory=dict)
    series: Mapping[Hashable, WindowFigures] = field(default_factory=dict)

    def merge(self, later: "RowResults", shift: int) -> "RowResults":
        """The later windows start `shift` further on."""
        rules, series = dict(self.rules), dict(self.series)
        for rule, counts in later.rules.items():
            rules[rule] = rules.get(rule, RuleCounts(0, 0)).merge(counts, shift)
        for name, (starts, values, rows) in later.series.items():
            own = series.get(name, (starts[:0], values[:0], rows[:0]))
            series[name] = (
                np.append(own[0], starts + shift),
                np.append(own[1], values),
                np.append(own[2], rows),
            )
        return RowResults(rules, series)

    def saved(self, *, values: bool) -> list[object]:
        return [
            {rule: tuple(counts) for rule, counts in self.rules.items()},
            dict(self.series) if values else {},
        ]

    @classmethod
    def loaded(
        cls,
        rules: Mapping[str, tuple[int, int, np.ndarray, np.ndarray]],
        series: Mapping[Hashable, WindowFigures],
    ) -> "RowResults":
        return cls({rule: RuleCounts(*counts) for rule, counts in rules.items()}, series)

    def values(self, name: Hashable, starts: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """A value stands for as long as its window has the rows that it had."""
        if name not in self.series:
            return None
        known = {(start, size): value for start, value, size in zip(*self.series[name], strict=True)}
        return np.array([known.get(window, np.nan) for window in zip(starts, rows, strict=True)], float)
