"""Results that need the rows, kept so that the score and the anomalies stand once those are gone."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

# The windows' starts, their values, and the rows that they had then.
WindowFigures = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class RowResults:
    """`rules` has what each accepted rule tested and what failed; `series`, the users' watched measures."""

    rules: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    series: Mapping[Hashable, WindowFigures] = field(default_factory=dict)

    def merge(self, later: "RowResults", shift: int) -> "RowResults":
        """The later windows start `shift` further on."""
        rules, series = dict(self.rules), dict(self.series)
        for rule, (tested, failing) in later.rules.items():
            before = rules.get(rule, (0, 0))
            rules[rule] = before[0] + tested, before[1] + failing
        for name, (starts, values, rows) in later.series.items():
            own = series.get(name, (starts[:0], values[:0], rows[:0]))
            series[name] = (
                np.append(own[0], starts + shift),
                np.append(own[1], values),
                np.append(own[2], rows),
            )
        return RowResults(rules, series)

    def values(self, name: Hashable, starts: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """A value stands for as long as its window has the rows that it had."""
        if name not in self.series:
            return None
        known = {(start, size): value for start, value, size in zip(*self.series[name], strict=True)}
        return np.array([known.get(window, np.nan) for window in zip(starts, rows, strict=True)], float)
