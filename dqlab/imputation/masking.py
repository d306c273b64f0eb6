"""Hiding known values in the pattern of the real gaps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dqlab.imputation.task import Task
from dqlab.summaries import ragged

# As shares of the known values: what a round hides, and the longest hole.
_LEAST_HIDDEN, _MOST_HIDDEN, _LONGEST_HOLE = 0.01, 0.05, 0.1
_MOST_HOLES, _TRIES, _OUTER_TRIES, _PROBES = 3000, 40, 8, 5
_RARE_CLASS = 0.02


def length_class(lengths: np.ndarray) -> np.ndarray:
    return np.log2(lengths).astype(np.int64)


def longest_hole(task: Task) -> int:
    return max(int(_LONGEST_HOLE * task.known[task.longest_series].sum()), 1)


@dataclass(frozen=True, eq=False)
class Mask:
    """For each hidden cell: its row, the `hole` it is in, that hole's length, and its weight in the error.

    The weights add up to 1, and give each class of lengths the share that it has of the real missing values.
    `sources` are the missing rows that the cells stand for. A cell `is_outer` if its hole has known values
    on one side only, like a gap at an end of its group. The rows `beyond` such holes are hidden, not scored.
    """

    rows: np.ndarray
    hole: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray
    sources: np.ndarray
    is_outer: np.ndarray
    beyond: np.ndarray

    def without(self, cells: np.ndarray) -> "Mask":
        kept = {name: own[~cells] for name, own in vars(self).items() if name != "beyond"}
        return replace(self, **kept | {"weights": kept["weights"] / (kept["weights"].sum() or 1)})

    def hidden_in(self, task: Task) -> Task:
        """The other columns go missing too, where they do in the real gap."""
        values, others, wanted = task.values.copy(), task.others, np.zeros(len(task), dtype=bool)
        values[self.rows], values[self.beyond], wanted[self.rows] = np.nan, np.nan, True
        if (is_lost := np.isnan(others[self.sources]) & (self.sources >= 0)[:, None]).any():
            others = others.copy(order="F")
            others[self.rows] = np.where(is_lost, np.nan, others[self.rows])
        return task.with_holes(values, others, wanted)

    def ordered(self, estimates: np.ndarray) -> np.ndarray:
        """From the order of the task's rows to that of the cells."""
        return estimates[np.argsort(np.argsort(self.rows))]

    @property
    def effective(self) -> float:
        """How many holes of equal weight would tell as much."""
        return float(1 / np.sum(np.bincount(self.hole, self.weights) ** 2)) if len(self.rows) else 0.0


class MaskSampler:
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
        # -1 for a gap at the start of its group, 1 for one at the end, and 0 for one between known values.
        self._sides = self.has_gaps * (
            (task.following[self._starts] < 0).astype(int) - (task.previous[self._starts] < 0)
        )
        self._lengths = np.minimum(self._lengths, longest_hole(task))
        known = int(task.known.sum())
        self._hidden = float(np.clip(self._cells.sum(), _LEAST_HIDDEN * known, _MOST_HIDDEN * known))
        self._candidates = np.flatnonzero(
            self._can_hide & (np.bincount(task.group, task.known)[task.group] > 1)
        )
        self.is_crowded = False
        probe = np.random.default_rng(0)
        self.is_crowded = not any(len(self.sample(probe).rows) for _ in range(_PROBES))

    def sample(self, random: np.random.Generator) -> Mask:
        """Where the known values are too scattered to hold a hole like a gap, single ones are hidden."""
        classes = length_class(self._lengths)
        shares = np.bincount(classes, self._cells) / self._cells.sum()
        placed: list[tuple[int, ...]]
        if self.is_crowded:
            count = min(math.ceil(self._hidden), _MOST_HOLES, len(self._candidates))
            placed = [(row, 1, -1, 0, 0) for row in random.choice(self._candidates, count, replace=False)]
            shares = np.ones(1)
        else:
            placed = self._placed(self._chosen(classes, shares, random), random)
        starts, lengths, sources, sides, spare = np.array(placed, dtype=np.int64).reshape(-1, 5).T
        rows, hole = ragged.ranges(starts, lengths), np.repeat(np.arange(len(starts)), lengths)
        kept = self._can_hide[rows]
        hole = hole[kept]
        own = length_class(lengths)[hole]
        weights = shares[own] / np.bincount(own)[own]
        return Mask(
            rows[kept],
            hole,
            lengths[hole],
            weights / (weights.sum() or 1),
            ragged.ranges(sources, lengths)[kept],
            sides[hole] != 0,
            ragged.ranges(np.where(sides < 0, starts - spare, starts + lengths), spare),
        )

    def _placed(self, chosen: np.ndarray, random: np.random.Generator) -> list[tuple[int, ...]]:
        """For each hole: its start, length, source and side, and how many rows lie beyond it.

        A run of real gaps moves by whole cycles, so that distances and times of day stay as they are.
        """
        task, taken = self._task, np.zeros(len(self._task) + 1, dtype=bool)
        cycle = task.periods[0] if task.periods and self.has_gaps else 1
        shift = cycle * random.integers(len(task) // cycle + 1)
        placed: list[tuple[int, ...]] = []
        for gap in chosen[np.lexsort((-self._lengths[chosen], self._sides[chosen] == 0))].tolist():
            source, length, side = int(self._starts[gap]), int(self._lengths[gap]), int(self._sides[gap])
            if side:
                found = self._outer(length, side, taken, random)
                placed += [(found[0], length, source, side, found[1])] if found else []
                continue
            for attempt in range(_TRIES):
                unit = cycle if attempt < _TRIES // 2 else 1
                moved = source + (unit * random.integers(len(task) // unit + 1) if attempt else shift)
                if self._fits(start := int(moved) % (len(task) // unit * unit), length, taken):
                    taken[start - 1 : start + length + 1] = True
                    placed.append((start, length, source, 0, 0))
                    break
        return placed

    def _outer(
        self, length: int, side: int, taken: np.ndarray, random: np.random.Generator
    ) -> tuple[int, int] | None:
        """The start of a hole near one end of some group, and the rows from there to that end.

        It moves a little way inwards, so that the rounds do not all hide the same values.
        """
        task = self._task
        for row in random.choice(self._candidates, _OUTER_TRIES).tolist() if len(self._candidates) else ():
            first, stop = task.bounds[task.group[row] :][:2].tolist()
            low, high = int(task.following[first]), int(task.previous[stop - 1]) + 1
            inwards = int(random.integers(int(_LONGEST_HOLE * (high - low)) + 1))
            start = low + inwards if side < 0 else high - inwards - length
            edge = start + length if side < 0 else start - 1
            span = slice(first, edge + 1) if side < 0 else slice(edge, stop)
            if (
                low <= edge < high
                and task.known[edge]
                and self._has_truths(start, length)
                and not taken[span].any()
            ):
                taken[span] = True
                return start, start - first if side < 0 else stop - start - length
        return None

    def _has_truths(self, start: int, length: int) -> bool:
        return bool(2 * (self._hideable[start + length] - self._hideable[start]) > length)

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
            and self._has_truths(start, length)
            and not taken[start:stop].any()
        )
