"""Hiding known values in the pattern of the real gaps, and how long a gap may be to be filled at all."""

import datetime as dt
import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dqlab import errors
from dqlab.imputation.task import Task
from dqlab.state import ragged
from dqlab.state.windows import Width

# As shares of the known values: what a round hides, and the longest hole.
_LEAST_HIDDEN, _MOST_HIDDEN, _LONGEST_HOLE = 0.01, 0.05, 0.1
_MOST_HOLES, _TRIES = 3000, 40
_RARE_CLASS = 0.02
_BEYOND_VERIFIED, _ALWAYS_FILLED = 3, 10


def length_class(lengths: np.ndarray) -> np.ndarray:
    return np.log2(lengths).astype(np.int64)


def longest_hole(task: Task) -> int:
    return max(int(_LONGEST_HOLE * task.known[task.longest_series].sum()), 1)


def checked_limit(max_gap: Any) -> Any:
    if isinstance(max_gap, str | dt.timedelta | np.timedelta64) or hasattr(max_gap, "freqstr"):
        return Width.parse(max_gap, "max_gap")
    if max_gap is not None and (
        isinstance(max_gap, bool) or not isinstance(max_gap, numbers.Real) or not float(max_gap) >= 1
    ):
        raise errors.BadValue(
            f"max_gap is a number of values, 1 or more, or a duration such as '6h'; not {max_gap!r}."
        )
    return max_gap


def default_limit(task: Task) -> int:
    return max(_BEYOND_VERIFIED * longest_hole(task), _ALWAYS_FILLED)


def gap_lengths(task: Task, *, so_far: bool = False) -> np.ndarray:
    """For each unknown row, the rows in its gap. An online fill knows only those `so_far`."""
    rows = np.arange(len(task))
    first = np.where(task.previous < 0, task.bounds[task.group], task.previous + 1)
    return (
        rows + 1 if so_far else np.where(task.following < 0, task.bounds[task.group + 1], task.following)
    ) - first


def too_long(task: Task, limit: Any, *, online: bool) -> np.ndarray:
    """The wanted rows whose gap is beyond a number of rows, or a duration."""
    if not isinstance(limit, Width):
        return task.wanted & (gap_lengths(task, so_far=online) > limit)
    if not task.step:
        raise errors.BadValue(
            "max_gap as a duration needs a time column. Give a number of values, or set time=."
        )
    start = np.where(task.previous < 0, task.times[task.bounds[task.group]] - 1, task.times[task.previous])
    end = np.where(
        task.following < 0, task.times[task.bounds[task.group + 1] - 1] + 1, task.times[task.following]
    )
    longest = (limit.micros or limit.months * 31 * 86_400 * 10**6) / task.step
    return task.wanted & ((task.times if online else end - 1) - start > longest + 0.05)


@dataclass(frozen=True, eq=False)
class Holes:
    """For each hidden cell: its row, the `hole` it is in, that hole's length, and its weight in the error.

    The weights add up to 1, and give each class of lengths the share that it has of the real missing values.
    `sources` are the missing rows that the cells stand for.
    """

    rows: np.ndarray
    hole: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray
    sources: np.ndarray

    def hidden_in(self, task: Task) -> Task:
        """The other columns go missing too, where they do in the real gap."""
        values, others, wanted = (
            task.values.copy(),
            task.others.copy(order="F"),
            np.zeros(len(task), dtype=bool),
        )
        values[self.rows], wanted[self.rows] = np.nan, True
        is_lost = np.isnan(task.others[self.sources]) & (self.sources >= 0)[:, None]
        others[self.rows] = np.where(is_lost, np.nan, others[self.rows])
        return replace(task, values=values, others=others, wanted=wanted)

    @property
    def effective(self) -> float:
        """How many holes of equal weight would tell as much."""
        return float(1 / np.sum(np.bincount(self.hole, self.weights) ** 2)) if len(self.rows) else 0.0


class Digger:
    """Draws the holes of each round. `doubtful` marks known values that are too wrong to be a truth."""

    def __init__(self, task: Task, doubtful: np.ndarray) -> None:
        self._task, self._can_hide = task, task.known & ~doubtful
        self._hideable = np.append(0, np.cumsum(self._can_hide))
        starts, lengths = task.runs(~task.known)
        wanted = np.append(0, np.cumsum(task.wanted))
        self._cells = wanted[starts + lengths] - wanted[starts]
        self.has_gaps = bool(self._cells.any())
        if self.has_gaps:
            self._starts, self._lengths, self._cells = (
                part[self._cells > 0] for part in (starts, lengths, self._cells)
            )
        else:
            self._starts, self._lengths, self._cells = np.array([-1]), np.array([1]), np.array([1])
        self.longest_real = int(self._lengths.max())
        self._lengths = np.minimum(self._lengths, longest_hole(task))
        known = int(task.known.sum())
        self._hidden = float(np.clip(self._cells.sum(), _LEAST_HIDDEN * known, _MOST_HIDDEN * known))

    def dig(self, random: np.random.Generator) -> Holes:
        """A run of real gaps moves by whole cycles, so that distances and times of day stay as they are."""
        task, classes = self._task, length_class(self._lengths)
        shares = np.bincount(classes, self._cells) / self._cells.sum()
        chosen = self._chosen(classes, shares, random)
        cycle = task.periods[0] if task.periods and self.has_gaps else 1
        shift, taken, placed = (
            cycle * random.integers(len(task) // cycle + 1),
            np.zeros(len(task) + 1, dtype=bool),
            [],
        )
        for gap in chosen[np.argsort(-self._lengths[chosen], kind="stable")].tolist():
            source, length = int(self._starts[gap]), int(self._lengths[gap])
            for attempt in range(_TRIES):
                unit = cycle if attempt < _TRIES // 2 else 1
                moved = source + (unit * random.integers(len(task) // unit + 1) if attempt else shift)
                if self._fits(start := int(moved) % (len(task) // unit * unit), length, taken):
                    taken[start - 1 : start + length + 1] = True
                    placed.append((start, length, source))
                    break
        starts, lengths, sources = np.array(placed, dtype=np.int64).reshape(-1, 3).T
        rows, hole = ragged.ranges(starts, lengths), np.repeat(np.arange(len(starts)), lengths)
        kept = self._can_hide[rows]
        own = length_class(lengths)[hole[kept]]
        weights = shares[own] / np.bincount(own)[own]
        sources = ragged.ranges(sources, lengths)[kept]
        return Holes(rows[kept], hole[kept], lengths[hole[kept]], weights / (weights.sum() or 1), sources)

    def _chosen(self, classes: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each class of lengths gets its share of the hidden values, and a hole unless it is rare."""
        order = np.roll(np.arange(len(classes)), -random.integers(len(classes)))
        hidden = min(self._hidden, _MOST_HOLES * self._lengths.mean())
        chosen = []
        for own in np.flatnonzero(shares):
            gaps = order[classes[order] == own]
            due = hidden * shares[own] / self._lengths[gaps].mean()
            chosen.append(
                np.resize(gaps, max(math.floor(due + random.random()), int(shares[own] >= _RARE_CLASS)))
            )
        return np.concatenate(chosen)

    def _fits(self, start: int, length: int, taken: np.ndarray) -> bool:
        """Both edges are known, so the gap is as long as meant. It may swallow short real ones."""
        task, stop = self._task, start + length
        return bool(
            start >= 1
            and stop < len(task)
            and task.known[start - 1]
            and task.known[stop]
            and task.group[start - 1] == task.group[stop]
            and 2 * (self._hideable[stop] - self._hideable[start]) > length
            and not taken[start:stop].any()
        )
