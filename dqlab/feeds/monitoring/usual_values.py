"""What is usual for a group: the shape of its text, and its status code. Each is the commonest of late."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from dqlab.feeds.monitoring.events import CODE, ODD_CODE, Events

_FADING, _MOST_KEPT = 0.7, 16
Tallies = dict[tuple[str, int], dict[str | int, float]]


@dataclass(frozen=True)
class UsualValues:
    """By column and group. Only the cycles `before` the `current` one say what is usual."""

    cycle: int = 0
    before: Tallies = field(default_factory=dict)
    current: Tallies = field(default_factory=dict)

    def _in_cycle(self, cycle: int) -> "UsualValues":
        if cycle == self.cycle:
            return replace(self, current={key: dict(seen) for key, seen in self.current.items()})
        before = dict(self.before)
        for key, seen in self.current.items():
            old = before.get(key, {})
            both = {value: _FADING * old.get(value, 0) + seen.get(value, 0) for value in old | seen}
            before[key] = dict(sorted(both.items(), key=lambda item: (-item[1], item[0]))[:_MOST_KEPT])
        return UsualValues(cycle, before)

    def _usual(self, column: str, group: int) -> str | int:
        """In a group's first cycle, it is the first that came."""
        return next(iter(self.before.get((column, group)) or self.current[column, group]))


def against_usual_values(
    usual: UsualValues, events: Events, shapes: dict[str, list[str]], cycle: int
) -> tuple[UsualValues, Events]:
    """A shape becomes its edit distance from the usual one. A code is noted if it is not the usual one."""
    watched: dict[str, list[str]] = shapes | ({CODE: []} if CODE in events.columns else {})
    if not watched or not len(events):
        return usual, events
    columns = {ODD_CODE if name == CODE else name: np.full(len(events), np.nan) for name in watched}
    numbers = events.arrival // cycle
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1), len(events)]):
        usual = usual._in_cycle(int(numbers[start]))
        for name, listed in watched.items():
            rows = start + np.flatnonzero(~np.isnan(events.columns[name][start:stop]))
            keys = events.columns[name][rows].astype(np.int64) << 32 | events.group[rows]
            of_row, pairs = pd.factorize(keys)
            found = []
            for pair, count in zip(pairs.tolist(), np.bincount(of_row).tolist(), strict=True):
                place, group = divmod(pair, 2**32)
                value = listed[place] if listed else place
                seen = usual.current.setdefault((name, group), {})
                seen[value] = seen.get(value, 0) + count
                found.append(_departure(value, usual._usual(name, group)))
            columns[ODD_CODE if name == CODE else name][rows] = np.array(found)[of_row]
    return usual, replace(events, columns=events.columns | columns)


def _departure(value: str | int, usual: str | int) -> float:
    if isinstance(value, str):
        return Levenshtein.distance(value, str(usual))
    return -1 if value == usual else value
