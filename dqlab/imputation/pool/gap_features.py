"""What a learner knows about a row inside a gap: the edges, the same place in other cycles, other columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.imputation.pool.base import Filler, filled_in_blocks
from dqlab.imputation.task import Task
from dqlab.table.times import DAY

_NEAR, _FAR = (1, 2, 3), (6, 16, 48)
_CYCLES = (7, 4, 6)
_MOST_LISTED_CYCLES = 2


class Spots(NamedTuple):
    """Rows, each with the known rows at the edges of its gap. With one edge, both are that one."""

    rows: np.ndarray
    before: np.ndarray
    after: np.ndarray


def real_spots(task: Task, *, looks_ahead: bool) -> Spots:
    rows = np.flatnonzero(task.wanted)
    before, after = task.previous[rows], task.following[rows] if looks_ahead else task.previous[rows]
    before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
    return Spots(*(part[before >= 0] for part in (rows, before, after)))


def filler_of(predict: Callable[[Task, Spots], np.ndarray], *, looks_ahead: bool, block_rows: int) -> Filler:
    def filler(task: Task) -> np.ndarray:
        real = real_spots(task, looks_ahead=looks_ahead)
        return filled_in_blocks(
            task, real.rows, lambda block: predict(task, Spots(*(part[block] for part in real))), block_rows
        )

    return filler


def practice_spots(task: Task, count: int, random: np.random.Generator, *, looks_ahead: bool) -> Spots:
    """Known rows, each in a made-up gap as long as that of a missing row picked at random."""
    lengths = task.runs(~task.known)[1]
    lengths = lengths[lengths <= max(task.known.sum() // 5, 1)]
    lengths = lengths if len(lengths) else np.ones(1, dtype=np.int64)
    rows = np.resize(random.permutation(task.examples), count)
    sizes = random.choice(lengths, count, p=lengths / lengths.sum())
    before = rows - 1 - random.integers(sizes)
    after = before + sizes + 1 if looks_ahead else before
    before, after, rows = (part[(before >= 0) & (after < len(task))] for part in (before, after, rows))
    before, after = task.previous[before], (task.following if looks_ahead else task.previous)[after]
    group = task.group[rows]
    is_whole = (before >= 0) & (after >= 0) & (task.group[before] == group) & (task.group[after] == group)
    return Spots(rows[is_whole], before[is_whole], after[is_whole])


@dataclass
class Features:
    """`base` is the plain estimate. `linear` features add up to its error; `context` says when they do."""

    base: np.ndarray
    linear: list[np.ndarray]
    context: list[np.ndarray]


class Reader:
    """Reads a task as if each spot's gap were missing."""

    def __init__(self, task: Task, spots: Spots, *, looks_ahead: bool) -> None:
        self.task, self.spots, self.looks_ahead = task, spots, looks_ahead
        rows, before, after = spots
        self._first, self._stop = task.bounds[task.group[rows]], task.bounds[task.group[rows] + 1]
        # Looking back only, everything after the last known row is the gap.
        self._gap_end = np.maximum(after, rows + 1) if looks_ahead else self._stop
        self._gap_start = np.minimum(before, rows - 1)
        self.filled = task.interpolated if looks_ahead and not task.classes else task.at(task.previous)
        self.share = task.share_between(before, rows, after)

    def value(self, rows: np.ndarray, source: np.ndarray | None = None) -> np.ndarray:
        is_seen = (
            (rows >= self._first)
            & (rows < self._stop)
            & ((rows <= self._gap_start) | (rows >= self._gap_end))
        )
        return np.where(is_seen, (self.filled if source is None else source).take(rows, mode="clip"), np.nan)

    def line(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return start + (end - start) * self.share

    def lag(self, period: int, turns: int) -> int | np.ndarray:
        """The rows to the same place in another cycle. In a year of days that is the date, for holidays."""
        if (period, self.task.step) != (365, DAY):
            return period * turns
        days = np.rint(self.task.times[self.spots.rows]).astype(np.int64).astype("M8[D]")
        months = days.astype("M8[M]")
        return ((months + 12 * turns).astype("M8[D]") - months.astype("M8[D]")).astype(np.int64)

    def bend(self, lag: int | np.ndarray) -> np.ndarray:
        """How far off the same line was, so many rows away."""
        rows, before, after = self.spots
        return self.value(rows + lag, self.task.values) - self.line(
            self.value(before + lag), self.value(after + lag)
        )

    def mean_between(self, start: np.ndarray, stop: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """`sums` run within each group, up to and with each row."""
        start, stop = np.maximum(start, self._first), np.minimum(stop, self._stop)
        return (sums[stop - 1] - np.where(start > self._first, sums[start - 1], 0)) / (stop - start)


def of_numbers(
    task: Task, spots: Spots, periods: tuple[int, ...], mean: float, *, looks_ahead: bool
) -> Features:
    read, (rows, before, after) = Reader(task, spots, looks_ahead=looks_ahead), spots
    start, end = task.values[before], task.values[after]
    base, since, until = read.line(start, end), np.abs(rows - before), np.abs(after - rows)
    found = Features(
        base, [mean - base], [since, until, since + until, base, start, end - start, task.group[rows]]
    )
    # An edge's slope carries a little way into the gap, and its noise fades with distance.
    reach = since * until / (since + until)
    # One sum over all groups would carry the rounding of a group's later rows into the next group.
    sums = pd.Series(np.nan_to_num(read.filled - mean)).groupby(task.group).cumsum().to_numpy()
    sides = [(before, start, -1, until / (since + until))]
    if looks_ahead:
        sides.append((after, end, 1, since / (since + until)))
    for edge, value, away, nearness in sides:
        steps = [read.value(edge + away * k) - value for k in _NEAR]
        for k in _FAR:
            first = edge - k if away < 0 else edge
            steps.append(read.mean_between(first, first + k + 1, sums) + mean - value)
        found.linear += [step * nearness for step in steps] + [
            s * nearness * np.log(2 * reach + 1) for s in steps[::2]
        ]
    found.linear.append((end - start) * (read.share - 0.5) * np.log(2 * reach + 1))
    for period, cycles in zip(periods, _CYCLES, strict=False):
        _add_cycles(found, read, period, cycles)
    _add_others(found, read)
    return found


def _add_cycles(found: Features, read: Reader, period: int, cycles: int) -> None:
    rows, before, after = read.spots
    turns = [turn for n in range(1, cycles + 1) for turn in (-n, n)[: 1 + read.looks_ahead]]
    lags = [read.lag(period, turn) for turn in turns]
    bends = pd.DataFrame(np.column_stack([read.bend(lag) for lag in lags]))
    levels = pd.DataFrame(np.column_stack([read.value(rows + lag, read.task.values) for lag in lags]))
    usual, level = bends.mean(axis=1).to_numpy(), levels.mean(axis=1).to_numpy()
    listed = _MOST_LISTED_CYCLES * (1 + read.looks_ahead)
    found.linear += [usual, bends.median(axis=1).to_numpy(), level - found.base, usual * found.base]
    found.linear += [bends[at].to_numpy() - usual for at in range(listed)]
    # How the slopes at the edges went in the neighbouring cycles.
    for edge, away in [(before, -1), (after, 1)][: 1 + read.looks_ahead]:
        slopes = [read.value(edge + away + lag) - read.value(edge + lag) for lag in lags[:listed]]
        nearness = 1 - read.share if away < 0 else read.share
        found.linear.append(pd.DataFrame(np.column_stack(slopes)).mean(axis=1).to_numpy() * nearness)
    found.context += [read.task.place[rows] % period, bends.std(axis=1).to_numpy()]


def _add_others(found: Features, read: Reader) -> None:
    task, (rows, before, after) = read.task, read.spots
    for column, classes in zip(task.others.T, task.other_classes, strict=True):
        if classes:
            found.context.append(column[rows])
        else:
            found.linear += [column[rows] - read.line(column[before], column[after]), column[rows]]


def of_categories(task: Task, spots: Spots, *, looks_ahead: bool) -> tuple[np.ndarray, list[bool]]:
    """A matrix, and which of its columns hold codes."""
    read, (rows, before, after) = Reader(task, spots, looks_ahead=looks_ahead), spots
    codes = [read.value(before - k) for k in range(3)] + [
        read.value(after + k) for k in range(3 * looks_ahead)
    ]
    columns = [*codes, task.group[rows], np.abs(rows - before), np.abs(after - rows), *task.others[rows].T]
    return np.column_stack(columns), [True] * (len(codes) + 1) + [
        False,
        False,
        *map(bool, task.other_classes),
    ]
