"""Pairs of columns that identify a row, such as a member and a term, beyond what chance would give."""

import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.detectors.dependencies import CodedColumn
from dqlab.table.labels import ColumnKey

# The share of the rows that may repeat a pair, and how many times as many chance would give.
_MOST_REPEATS, _BEYOND_CHANCE = 0.005, 25
_MOST_COLUMNS, _SCREENED_ROWS = 10, 5000


class PairKey(NamedTuple):
    """The `first` has more values. `repeats` counts the rows with the pair of an earlier one."""

    first: ColumnKey
    second: ColumnKey
    repeats: int


def joint_codes(a: CodedColumn, b: CodedColumn, rows: np.ndarray | slice = slice(None)) -> pd.Series:
    """A code for each pair of values, in the rows that have both, by position among `rows`."""
    first, second = a.codes[rows], b.codes[rows]
    return pd.Series(first * len(b.counts) + second)[(first >= 0) & (second >= 0)]


def _first_groups(column: CodedColumn) -> np.ndarray:
    last = np.searchsorted(column.counts.cumsum(), _SCREENED_ROWS)
    return np.flatnonzero(column.codes <= last)[: 2 * _SCREENED_ROWS]


def pair_keys(columns: Mapping[ColumnKey, CodedColumn]) -> list[PairKey]:
    """Those with the fewest repeats first."""
    full = {
        key: own
        for key, own in columns.items()
        if own.counts.sum() >= 0.95 * len(own.codes) and 2 * len(own.counts) <= len(own.codes)
    }
    chosen = sorted(full, key=lambda key: -len(full[key].counts))[:_MOST_COLUMNS]
    alike = {
        key: float(full[key].counts @ (full[key].counts - 1)) / len(full[key].codes) ** 2 for key in chosen
    }
    # Whole groups are screened, since a repeat lies within one.
    screened = functools.cache(lambda key: _first_groups(full[key]))
    found = []
    for first, second in itertools.combinations(chosen, 2):
        a, b, rows = full[first], full[second], len(full[first].codes)
        by_chance = rows**2 / 2 * alike[first] * alike[second]
        most = min(_MOST_REPEATS * rows, by_chance / _BEYOND_CHANCE - 1)
        if most < 0 or len(a.counts) * len(b.counts) < 0.9 * rows:
            continue
        if joint_codes(a, b, screened(first)).duplicated().mean() > 4 * _MOST_REPEATS:
            continue
        if (repeats := int(joint_codes(a, b).duplicated().sum())) <= most:
            found.append(PairKey(first, second, repeats))
    return sorted(found, key=lambda pair: pair.repeats)
