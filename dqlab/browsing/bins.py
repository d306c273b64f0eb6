"""The bars of a column's small distribution. Each is a filter, and counts the very rows that it picks."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from dqlab.browsing.encoding import Encoding
from dqlab.browsing.filters import AmongValues, InRange, ValueFilter
from dqlab.summaries.windows import Width
from dqlab.table import kinds, times
from dqlab.table.labels import ColumnKey
from dqlab.validation.data import where

# So many bars fit above a column and can still be hit. Of labels, fewer leave room for the rest.
_MOST_RANGES, _MOST_LABELS = 12, 8
# This share at either end goes into an open bar, so that one far value does not squeeze all into one.
_TAIL = 0.01
# A longer value, or a longer list, would make a condition that nobody can read.
_LONGEST_VALUE, _MOST_STRAYS = 200, 20
_WIDTHS = ("1s", "10s", "1min", "5min", "15min", "1h", "3h", "6h", "1D", "2D", "7D", "14D")
_MONTHS = (1, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 12_000)
_DURATION_UNITS = ("1D", "1h", "1min", "1s", "1us")


def picked_by(value_filter: ValueFilter, encoding: Encoding) -> np.ndarray:
    """Marks codes. It goes through the condition, so a rule that is made of it means the same rows."""
    if isinstance(value_filter, AmongValues) and value_filter.stored_as:
        wanted = set(map(_typed, value_filter.values))
        is_among = np.array([_typed(one) in wanted for one in encoding.distinct.to_list()], dtype=bool)
        return encoding.distinct.present() & ~is_among if value_filter.is_negated else is_among
    condition = where.tree(value_filter.condition("x"))
    values = encoding.respelled if condition.value_labels() else encoding.distinct
    return condition.mask(lambda _label: values)


def _typed(value: Hashable) -> tuple[bool, Hashable]:
    """In Python, True equals 1."""
    return isinstance(value, bool | np.bool_), value


@dataclass(frozen=True, eq=False)
class Bins:
    """`of_row` has each row's place among the `filters`, or their number if none picks it."""

    filters: list[ValueFilter]
    of_row: np.ndarray
    totals: np.ndarray
    extremes: tuple[object, ...]

    @classmethod
    def of(cls, key: ColumnKey, encoding: Encoding) -> "Bins":
        filters: list[ValueFilter] = []
        of_code = np.full(len(encoding.examples), -1, dtype=np.int8)
        for one in [*(_ranges(key, encoding) or _labels(key, encoding)), AmongValues(key, (None,))]:
            picked = picked_by(one, encoding)
            is_inner = isinstance(one, InRange) and one.low is not None and one.high is not None
            # To a condition, 7 and "7" are one value.
            if (is_inner or picked.any()) and (of_code[picked] < 0).all():
                of_code[picked] = len(filters)
                filters.append(one)
        of_code[of_code < 0] = len(filters)
        totals = np.bincount(of_code, encoding.counts, len(filters) + 1).astype(np.int64)
        return cls(filters, of_code[encoding.codes], totals[:-1], _extremes(encoding))

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row[rows], minlength=len(self.filters) + 1)[:-1]


def _extremes(encoding: Encoding) -> tuple[object, ...]:
    parsed = encoding.parsed
    if len(parsed.type.comparable) != 1 or parsed.type.comparable <= kinds.TEXTUAL:
        return ()
    numbers, known = parsed.numbers(*parsed.type.families)
    codes, numbers = np.flatnonzero(known), numbers[known]
    return tuple(parsed.take(codes[[numbers.argmin(), numbers.argmax()]]).to_list()) if len(codes) else ()


def _labels(key: ColumnKey, encoding: Encoding) -> list[ValueFilter]:
    """All the values of a few numbers in their order; else the most frequent, and the others as one."""
    codes = np.flatnonzero(encoding.distinct.present())
    is_few = len(codes) <= _MOST_RANGES
    if is_few and encoding.parsed.type.comparable.isdisjoint(kinds.TEXTUAL):
        chosen = codes[np.argsort(encoding.ranks[codes])]
    else:
        chosen = codes[np.argsort(-encoding.counts[codes], kind="stable")[: None if is_few else _MOST_LABELS]]
    values = [one for one in _values(encoding, chosen) if len(str(one)) <= _LONGEST_VALUE]
    return [*(AmongValues(key, (one,)) for one in values), AmongValues(key, tuple(values), is_negated=True)]


def _values(encoding: Encoding, codes: np.ndarray) -> list[Hashable]:
    return encoding.distinct.take(codes).to_list()


def _ranges(key: ColumnKey, encoding: Encoding) -> list[ValueFilter]:
    """None, unless it has many numbers or times and hardly anything else."""
    parsed = encoding.parsed
    family = min(parsed.type.comparable, default=kinds.TEXT)
    if len(parsed.type.comparable) != 1 or family not in (kinds.NUMBER, *kinds.TEMPORAL):
        return []
    numbers, known = parsed.numbers(family)
    strays = np.flatnonzero(encoding.distinct.present() & ~parsed.present())
    if known.sum() <= _MOST_RANGES:
        return []
    low, high = _bulk(numbers[known].astype(float), encoding.counts[known])
    if not 0 < high - low < math.inf:
        return []
    edges = _EDGES[family](low, high, parsed.type.zone if family == kinds.INSTANT else None)
    if len(edges) < 2:
        return []
    ranges: list[ValueFilter] = [InRange(key, *ends) for ends in pairwise([None, *edges, None])]
    commonest = strays[np.argsort(-encoding.counts[strays], kind="stable")[:_MOST_STRAYS]]
    words = tuple(one for one in _values(encoding, commonest) if len(str(one)) <= _LONGEST_VALUE)
    return [*ranges, AmongValues(key, words)] if words else ranges


def _bulk(numbers: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The span of the values without the tails, or with them if nearly all are one value."""
    order = np.argsort(numbers)
    before = np.cumsum(counts[order])
    low, high = numbers[order[np.searchsorted(before, before[-1] * np.array([_TAIL, 1 - _TAIL]))]].tolist()
    return (low, high) if low < high else (float(numbers.min()), float(numbers.max()))


def _round_numbers(low: float, high: float, _zone: str | None = None) -> list[int | float]:
    """
    >>> _round_numbers(0.12, 0.95)
    [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
    """
    least = (Decimal(high) - Decimal(low)) / _MOST_RANGES
    step = next(one for size in (1, 2, 5, 10) if (one := Decimal(size).scaleb(least.adjusted())) >= least)
    edges = (step * at for at in range(math.floor(Decimal(low) / step), math.floor(Decimal(high) / step) + 2))
    return list(
        dict.fromkeys(int(one) if one == int(one) and abs(one) < 2**63 else float(one) for one in edges)
    )


def _round_durations(low: float, high: float, _zone: str | None) -> Sequence[Hashable]:
    units = [pd.Timedelta(unit) for unit in _DURATION_UNITS]
    unit = next((one for one in units if high - low >= _MOST_RANGES * one.value), units[-1])
    return [unit.as_unit("us") * edge for edge in _round_numbers(low / unit.value, high / unit.value)]


def _round_times(low: float, high: float, zone: str | None) -> Sequence[Hashable]:
    """On the wall clock, as a condition reads a time that names no zone."""
    first, last = times.to_wall_clock(np.array([low // 1000, high // 1000]).astype(np.int64), zone).tolist()
    widths = map(Width.parse, [*_WIDTHS, *(f"{months}MS" for months in _MONTHS)])
    width = next((one for one in widths if (last - first) / one.shortest <= _MOST_RANGES + 1), None)
    starts = [] if width is None else list(times.as_index(width.starts(first, last, None), None))
    return [one for one in starts if 1 < one.year < 9999]


_EDGES = {
    kinds.NUMBER: _round_numbers,
    kinds.DURATION: _round_durations,
    kinds.TIMESTAMP: _round_times,
    kinds.INSTANT: _round_times,
}
