"""Functional dependencies: which column determines which, and the rows that break that.

Findings and fixes read this for the outvoted cells, and suggestions for the rule.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.detectors.edit_distance import digits, is_slip
from dqlab.table.labels import ColumnKey

# The share of a group's rows that must agree; and of neighbouring keys, for a cause to come in ranges.
AGREE, _IN_RANGES = 0.8, 0.7
# Screening compares this many pairs of rows, from a sample, and keeps each column's likeliest causes.
_SCREENED_ROWS, _SCREENED_PAIRS, _FEWEST_PAIRS, _MOST_CAUSES = 50_000, 2000, 15, 12
# A column that differs in most of so few pairs is not compared on the rest.
_FIRST_PAIRS = 100
# To correct a cell: the share of rows that are outvoted, and of those that stand in real blocks.
_MOST_BROKEN, _MOST_IN_BLOCKS = 0.08, 0.25
# To be a rule, which later batches must keep: the rows that could break it, the share of them that do,
# and how many times as often chance would.
_FEWEST_REPEATS, _MOST_BROKEN_IN_A_RULE, _BEYOND_CHANCE = 20, 0.05, 10


class CodedColumn(NamedTuple):
    """Each row's code, or -1 if it is missing; and each code's value and count, and the `largest` count."""

    codes: np.ndarray
    values: pd.Index
    counts: np.ndarray
    largest: int

    @classmethod
    def of(cls, values: pd.Series) -> "CodedColumn":
        codes, distinct = pd.factorize(values)
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        return cls(codes, distinct, counts, int(counts.max(initial=0)))

    @property
    def has_fractions(self) -> bool:
        return self.values.dtype.kind == "f" and bool(np.any(self.values.to_numpy(float) % 1))


def screened_rows(rows: int) -> np.ndarray:
    """The positions of the sample for `likely_causes`, in a fixed random order."""
    return np.random.default_rng(0).permutation(rows)[:_SCREENED_ROWS]


def likely_causes(
    sample: Mapping[ColumnKey, np.ndarray], causes: Collection[ColumnKey]
) -> dict[ColumnKey, list[ColumnKey]]:
    """For each column of codes, the `causes` within whose groups two rows mostly agree on it, best first."""
    # A row's codes lie side by side, so that taking rows is quick.
    keys, matrix = list(sample), np.array(list(sample.values()), np.int32).T.copy()
    agreement = np.zeros((len(keys), len(keys)))
    for at, key in enumerate(keys):
        if key not in causes:
            continue
        codes = sample[key]
        # NumPy sorts short integers by radix, which is several times as quick.
        order = np.argsort(codes.astype(np.int16) if codes.max(initial=0) < 2**15 else codes, kind="stable")
        pairs = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))
        pairs = pairs[:: max(len(pairs) // _SCREENED_PAIRS, 1)]
        firsts, seconds, step = order[pairs], order[pairs + 1], max(len(pairs) // _FIRST_PAIRS, 1)
        equal, both = _agreeing(matrix[firsts[::step]], matrix[seconds[::step]])
        left = np.flatnonzero((both < _FIRST_PAIRS / 2) | (2 * equal >= both))
        equal, both = _agreeing(matrix[np.ix_(firsts, left)], matrix[np.ix_(seconds, left)])
        agreement[at, left] = equal / np.maximum(both, 1) * (both >= _FEWEST_PAIRS)
        agreement[at, at] = 0
    return {
        key: [keys[at] for at in np.argsort(-own, kind="stable")[:_MOST_CAUSES] if own[at] >= AGREE]
        for key, own in zip(keys, agreement.T, strict=True)
    }


def _agreeing(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the pairs of rows that are equal in it, and those that both have it."""
    return ((a == b) & (a >= 0)).sum(axis=0), ((a >= 0) & (b >= 0)).sum(axis=0)


@dataclass(eq=False)
class Votes:
    """Of the groups of a `cause`, on an `effect`. Arrays are over groups, or over pairs of values."""

    cause: CodedColumn
    effect: CodedColumn

    def __post_init__(self) -> None:
        a, b = self.cause.codes, self.effect.codes
        is_whole = self.cause.counts.sum() == self.effect.counts.sum() == len(a)
        self._rows = slice(None) if is_whole else (a >= 0) & (b >= 0)
        self.pair_of_row, pairs = pd.factorize((a * len(self.effect.counts) + b)[self._rows], size_hint=1024)
        self.group, self.value = np.divmod(pairs, len(self.effect.counts))
        self.count, groups = np.bincount(self.pair_of_row, minlength=len(pairs)), len(self.cause.counts)
        self.winner, self.won = np.full(groups, -1), np.zeros(groups, dtype=int)
        order = np.argsort(self.count, kind="stable")
        self.winner[self.group[order]], self.won[self.group[order]] = self.value[order], self.count[order]
        self.size = np.bincount(self.group, self.count, groups)
        self.is_clear = (self.won >= 2) & (2 * self.won > self.size)
        self.is_outvoted = self.value != self.winner[self.group]
        self.broken = self.outvoted_rows / max(self.size[self.size >= 2].sum(), 1)
        self.wins = np.bincount(self.winner[self.is_clear], minlength=len(self.effect.counts)) > 0

    @property
    def rows(self) -> np.ndarray:
        """The positions of the rows that have both values."""
        return np.arange(len(self.cause.codes))[self._rows]

    @property
    def tested(self) -> int:
        return len(self.pair_of_row)

    @property
    def outvoted_rows(self) -> int:
        return int(self.count[self.is_outvoted].sum())

    @property
    def is_a_rule(self) -> bool:
        """Whether it nearly holds, on enough rows that could have broken it."""
        if (repeats := self.tested - np.count_nonzero(self.size)) < _FEWEST_REPEATS:
            return False
        by_chance = repeats * (1 - np.bincount(self.value, self.count).max() / self.tested)
        broken = self.outvoted_rows
        return bool(broken <= _MOST_BROKEN_IN_A_RULE * repeats and (broken + 1) * _BEYOND_CHANCE <= by_chance)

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
        """Outvoted by a like text, and in the majority nowhere. A prefix makes another word: "inactive"."""
        found = np.zeros(len(self.count), dtype=bool)
        chosen = np.flatnonzero(self.is_outvoted & ~self.wins[self.value] & self.is_clear[self.group])
        sides = (
            self.effect.values[codes].tolist()
            for codes in (self.value[chosen], self.winner[self.group[chosen]])
        )
        found[chosen] = [
            isinstance(word, str)
            and isinstance(usual, str)
            and not (word.endswith(usual) and word[: -len(usual)].isalpha() and len(word) > len(usual) + 1)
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
        is_even = blocks <= _MOST_IN_BLOCKS * self.outvoted_rows
        return bool(self.broken <= _MOST_BROKEN and is_even)

    def of_rows(self, marked: np.ndarray) -> np.ndarray:
        found = np.zeros(len(self.cause.codes), dtype=bool)
        if marked.any():
            found[self._rows] = marked[self.pair_of_row]
        return found
