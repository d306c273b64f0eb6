"""How the groups of one column vote on the value of another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.repair.proposing.context import CodedColumn
from dqlab.repair.proposing.edit_distance import digits, is_slip

AGREE, _IN_RANGES = 0.8, 0.7
# For a dependency to be tight: the share of rows that are outvoted, and of those that stand in real blocks.
_MOST_BROKEN, _MOST_IN_BLOCKS = 0.08, 0.25


@dataclass(eq=False)
class Votes:
    """Of the groups of a `cause`, on an `effect`. Arrays are over groups, or over pairs of values."""

    cause: CodedColumn
    effect: CodedColumn

    def __post_init__(self) -> None:
        a, b = self.cause.codes, self.effect.codes
        self.rows = np.flatnonzero((a >= 0) & (b >= 0))
        self.pair_of_row, pairs = pd.factorize(a[self.rows] * len(self.effect.counts) + b[self.rows])
        self.group, self.value = np.divmod(pairs, len(self.effect.counts))
        self.count, groups = np.bincount(self.pair_of_row, minlength=len(pairs)), len(self.cause.counts)
        self.winner, self.won = np.full(groups, -1), np.zeros(groups, dtype=int)
        order = np.argsort(self.count, kind="stable")
        self.winner[self.group[order]], self.won[self.group[order]] = self.value[order], self.count[order]
        self.size = np.bincount(self.group, self.count, groups)
        self.is_clear = (self.won >= 2) & (2 * self.won > self.size)
        self.is_outvoted = self.value != self.winner[self.group]
        self.broken = self.count[self.is_outvoted].sum() / max(self.size[self.size >= 2].sum(), 1)
        self.wins = np.bincount(self.winner[self.is_clear], minlength=len(self.effect.counts)) > 0

    @cached_property
    def is_telling(self) -> bool:
        """Anything seems to determine a nearly constant column. So its other values must keep to groups."""
        others = (
            self.wins[self.value] & (self.value != self.effect.counts.argmax()) & (self.size[self.group] >= 2)
        )
        total = self.count[others].sum()
        return bool(total >= 5 and self.count[others & ~self.is_outvoted].sum() >= AGREE * total)

    @cached_property
    def is_misspelled(self) -> np.ndarray:
        """Outvoted by a like text, and in the majority nowhere."""
        found = np.zeros(len(self.count), dtype=bool)
        chosen = np.flatnonzero(self.is_outvoted & ~self.wins[self.value] & self.is_clear[self.group])
        sides = (
            self.effect.values[codes].tolist()
            for codes in (self.value[chosen], self.winner[self.group[chosen]])
        )
        found[chosen] = [
            isinstance(word, str)
            and isinstance(usual, str)
            and (
                is_slip(word, usual, 0.5) or (word.startswith(f"{usual} ") and not digits(word[len(usual) :]))
            )
            for word, usual in zip(*sides, strict=True)
        ]
        return found

    @cached_property
    def is_stray(self) -> np.ndarray:
        size = self.size[self.group]
        is_few = (self.count <= 0.1 * size) | ((self.count <= 2) & (self.count <= 0.25 * size))
        return self.is_outvoted & is_few & (self.won[self.group] >= 0.6 * size)

    @cached_property
    def is_uninformed(self) -> np.ndarray:
        """Groups that hold most rows, or that only vote for what a mostly constant column has anyway."""
        counts = self.effect.counts
        is_default = (self.winner == counts.argmax()) & (counts.max() >= AGREE * counts.sum())
        return is_default | (2 * self.size > self.size.sum())

    @cached_property
    def is_on_a_border(self) -> np.ndarray:
        """Where ranges of a number give the effect, as days give months, the next range may reach in."""
        if self.cause.values.dtype.kind not in "iuf":
            return np.zeros(len(self.count), dtype=bool)
        order = np.argsort(self.cause.values.to_numpy(float))
        winners = self.winner[order]
        before, after = np.empty_like(winners), np.empty_like(winners)
        before[order], after[order] = np.append(-1, winners[:-1]), np.append(winners[1:], -1)
        has_ranges = np.mean(winners[1:] == winners[:-1]) >= _IN_RANGES
        is_ordered = np.sum(winners[1:] != winners[:-1]) <= 2 * self.wins.sum()
        is_next = (self.value == before[self.group]) | (self.value == after[self.group])
        return is_next & has_ranges & is_ordered

    @cached_property
    def is_tight(self) -> bool:
        """One with real exceptions, such as a plane that changed its airline, says little of a single row."""
        is_unlike = self.is_outvoted & ~self.is_misspelled & (self.size[self.group] >= 4)
        blocks = self.count[is_unlike & ~self.is_stray].sum()
        is_even = blocks <= _MOST_IN_BLOCKS * self.count[self.is_outvoted].sum()
        return bool(self.broken <= _MOST_BROKEN and is_even)

    def of_rows(self, marked: np.ndarray) -> np.ndarray:
        found = np.zeros(len(self.cause.codes), dtype=bool)
        found[self.rows] = marked[self.pair_of_row]
        return found
