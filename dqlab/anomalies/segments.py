"""Which segment of the rows accounts for a change."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.anomalies.signal import Signal
from dqlab.table import kinds, parsing
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.table import Table

_MOST_VALUES = 200
_LEAST_SHARE, _LEAST_LIFT, _LEAST_SCORE = 0.25, 0.1, 3.5


class Segment(NamedTuple):
    """The rows where `column` is `value` hold `share` of the change, and `size` of the rows."""

    column: ColumnKey
    value: object
    share: float
    size: float
    rows: np.ndarray


def contributions(one: Signal, table: Table, inside: np.ndarray) -> np.ndarray | None:
    """What each row adds to the signal's figure; NaN if it has no part in it. None if that is not known."""
    if (
        isinstance(one.detail, dict)
        or one.metric == "distinct"
        or (one.metric == "outlier_rate" and not one.detail)
    ):
        return None
    if one.metric == "rows":
        return np.ones(table.length)
    column = table.column(one.columns[0])
    if one.metric == "missing_rate":
        return 1.0 - column.present()
    if one.metric == "share":
        codes, firsts = _codes(table, one.columns[0])
        is_it = np.array([value == one.detail for value in column.take(firsts).to_list()])
        return np.where(column.present(), is_it[codes], np.nan)
    if one.metric in ("mean_length", "shape_share"):
        codes, firsts = _codes(table, one.columns[0])
        cells = column.take(firsts).to_list()
        text = pa.array([value if isinstance(value, str) else None for value in cells], pa.large_string())
        added = (
            pc.utf8_length(text)
            if one.detail is None
            else pc.equal(parsing.shapes(text.fill_null("")), one.detail)
        )
        return np.where(parsing.mask(text.is_valid()), added.cast(pa.float64()).to_numpy(False), np.nan)[
            codes
        ]
    values = _floats(table, one.columns[0])
    if one.metric == "outlier_rate":
        low, high = (
            end if own is None else own for own, end in zip(one.detail, (-np.inf, np.inf), strict=True)
        )
        return np.where(np.isnan(values), np.nan, (values < low) | (values > high))
    if one.metric == "std":
        return np.asarray((values - np.where(inside, _mean(values[inside]), _mean(values[~inside]))) ** 2)
    if one.metric == "correlation":
        # The squared distance from the line that the other rows follow.
        a, b = (_standard(v, inside) for v in (values, _floats(table, one.columns[1])))
        return np.asarray((b - _mean((a * b)[~inside]) * a) ** 2)
    return values


def segments(
    table: Table, keys: list[ColumnKey], added: np.ndarray, inside: np.ndarray, expected_rows: float | None
) -> list[Segment]:
    """The most telling value of each column that has one, best first. `expected_rows` is for a row count."""
    found = _candidates(table, keys, added, inside, expected_rows)
    return sorted(found, key=lambda segment: segment.size - min(segment.share, 1))


def _candidates(
    table: Table, keys: list[ColumnKey], added: np.ndarray, inside: np.ndarray, expected_rows: float | None
) -> Iterator[Segment]:
    here, there = inside & ~np.isnan(added), ~inside & ~np.isnan(added)
    if not there.any():
        return
    for key in keys:
        codes, firsts = _codes(table, key)
        if not 1 < len(firsts) <= _MOST_VALUES:
            continue
        n_here, n_there = (np.bincount(codes[rows], minlength=len(firsts)) for rows in (here, there))
        if expected_rows is not None:
            sizes = n_there / there.sum()
            excess, noise = (
                n_here - expected_rows * sizes,
                np.sqrt(max(expected_rows, here.sum()) * sizes + 1),
            )
        elif here.any():
            # A thin segment leans on the overall mean.
            usual = (np.bincount(codes[there], added[there], len(firsts)) + added[there].mean()) / (
                n_there + 1
            )
            surplus = added[here] - usual[codes[here]]
            sizes, excess = n_here / here.sum(), np.bincount(codes[here], surplus, len(firsts))
            noise = surplus.std() * np.sqrt(n_here * (1 - sizes))
        else:
            return
        shares = excess / excess.sum()
        best = int(np.argmax(np.nan_to_num(shares - sizes)))
        is_clear = abs(excess[best] - sizes[best] * excess.sum()) > _LEAST_SCORE * noise[best]
        if is_clear and _LEAST_SHARE <= shares[best] < np.inf and shares[best] - sizes[best] >= _LEAST_LIFT:
            [value] = table.column(key).take(firsts[best : best + 1]).to_list()
            yield Segment(key, value, float(shares[best]), float(sizes[best]), codes == best)


def _codes(table: Table, key: ColumnKey) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value as a number, and a row that has each value."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        codes, distinct = pd.factorize(hash_values(table.column(key)))
        holders = np.zeros(len(distinct), dtype=np.int64)
        holders[codes] = np.arange(len(codes))
        return codes, holders

    return table.derived(("segments", key), compute)


def _floats(table: Table, key: ColumnKey) -> np.ndarray:
    values, present = table.column(key).numbers(kinds.NUMBER, kinds.BOOLEAN, kinds.DURATION)
    return np.where(present, values.astype(np.float64), np.nan)


def _mean(values: np.ndarray) -> float:
    return float(pd.Series(values).mean())


def _standard(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return (values - _mean(values[~inside])) / float(pd.Series(values[~inside]).std())
