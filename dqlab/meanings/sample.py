"""The values that a meaning is read from: a systematic sample of a column's value counts.

It is taken by rank, so it depends neither on the order of the rows nor on how they were split.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.summaries import ragged
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds, parsing
from dqlab.table.parsing import markers, numbers

# Enough to see a share of 1%. Text is dearer to read than numbers.
_NUMBERS, _TEXTS = 1000, 200
# So large a share of the values may be wrong, and the column still means the same.
FEW = 0.01
# So large a share of the text must read as one kind or format.
MOSTLY = 0.9
_FEWEST_TO_TRIM = 30
# A rough test, which spares most text the parser.
_LIKE_A_NUMBER = r"\D{0,6}\d[^A-Za-z]*(?:[eE][-+]?\d+|[A-Z]{3}\W?)?$"
_PLACEHOLDERS = np.array(sorted(markers.NUMBERS), dtype=float)


def distinct_in(summary: ColumnSummary) -> np.ndarray:
    """The best guess at each cell's number of distinct values."""
    return sum(map(_distinct, summary.lanes.values()), start=summary.rows * 0)


def _distinct(lane: TypedSummary) -> np.ndarray:
    fewest, most = lane.distinct
    return fewest if fewest is most else np.asarray((fewest + most) // 2)


@dataclass(frozen=True)
class Sample:
    """`count` and `distinct` are those of the whole column, less the placeholders."""

    count: int
    distinct: int

    @property
    def is_unique(self) -> bool:
        return self.count >= 10 and self.distinct >= (1 - 2 * FEW) * self.count


@dataclass(frozen=True)
class NumberSample(Sample):
    """`values` rise. `low` and `high` are their ends, but for a few."""

    values: np.ndarray

    @classmethod
    def of(cls, lane: TypedSummary) -> "NumberSample":
        count, distinct = int(lane.count[0]), int(_distinct(lane)[0])
        if lane.counts is not None:
            values = lane.counts.order_statistics(_ranks(count, _NUMBERS))[0]
        else:  # The state was saved with no values.
            assert lane.tally is not None
            values = np.append(lane.tally.low, lane.tally.high)
        return cls(count, distinct, values.astype(float)).without_placeholders()

    def without_placeholders(self) -> "NumberSample":
        """Less -999 and its like, where they lie further from the other values than those are wide."""
        if not (
            self.values.take(self.values.searchsorted(_PLACEHOLDERS), mode="clip") == _PLACEHOLDERS
        ).any():
            return self
        is_listed = _PLACEHOLDERS.take(_PLACEHOLDERS.searchsorted(self.values), mode="clip") == self.values
        if len(rest := _trimmed(self.values[~is_listed])) < 2 or rest[0] == rest[-1]:
            return self
        low, high = rest[0], rest[-1]
        is_far = (self.values < 2 * low - high) | (self.values > 2 * high - low)
        if not (is_out := is_listed & (is_far | ((self.values < -1) & (low >= 0)))).any():
            return self
        count = round(self.count * (1 - is_out.mean()))
        return NumberSample(count, self.distinct - len(set(self.values[is_out])), self.values[~is_out])

    @cached_property
    def core(self) -> np.ndarray:
        """The values less a few at each end."""
        return _trimmed(self.values)

    @property
    def low(self) -> float:
        return float(self.core[0])

    @property
    def high(self) -> float:
        return float(self.core[-1])

    @property
    def median(self) -> float:
        return float(self.core[(len(self.core) - 1) // 2] + self.core[len(self.core) // 2]) / 2

    @cached_property
    def is_whole(self) -> bool:
        # Floats too large for any integer type have no fraction, whatever they measure.
        is_broken = (self.values != self.values.round()) | (np.abs(self.values) > 2.0**64)
        return int(np.count_nonzero(is_broken)) <= FEW * len(self.values)

    def fits(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


@dataclass(frozen=True)
class TextSample(Sample):
    """`labels` are trimmed, and none is a placeholder. `rows` has how often each was drawn."""

    labels: pa.Array
    rows: np.ndarray

    @classmethod
    def of(cls, lane: TypedSummary) -> "TextSample":
        count, distinct = int(lane.count[0]), int(_distinct(lane)[0])
        if (counts := lane.counts) is None or counts.labels is None:
            return cls(count, distinct, pa.array([], pa.large_string()), np.zeros(0, dtype=int))
        drawn = counts.entries_at(_ranks(count, _TEXTS))
        entries, rows = ragged.run_lengths(drawn)
        labels = pc.utf8_trim_whitespace(counts.labels.take(entries))
        is_real = ~markers.is_placeholder(labels)
        if is_real.sum() < 2:  # Beside one other value, a word such as "None" is an answer.
            is_real = np.array([word.lower() not in markers.SURE for word in labels.to_pylist()])
        if not is_real.any():
            return cls(count, distinct, labels, rows)
        lacking = counts.counts[entries[~is_real]]
        return cls(count - int(lacking.sum()), distinct - len(lacking), labels.filter(is_real), rows[is_real])

    def share(self, flags: np.ndarray) -> float:
        return float(self.rows[flags].sum() / max(self.rows.sum(), 1))

    @cached_property
    def words(self) -> list[tuple[str, int]]:
        """Each label with its rows, the commonest first."""
        return sorted(
            zip(self.labels.to_pylist(), self.rows.tolist(), strict=True), key=lambda word: -word[1]
        )

    def mostly(self, pattern: str, share: float = MOSTLY) -> bool:
        """Whether the start of the text matches in this share of the rows. It stops once that cannot be."""
        matches, spare = re.compile(pattern).match, (1 - share) * int(self.rows.sum()) + 1e-9
        for word, rows in self.words:
            spare -= 0 if matches(word) else rows
            if spare < 0:
                return False
        return True

    def as_numbers(self) -> NumberSample | None:
        """None unless the text is mostly numbers, with or without a currency or a per cent sign."""
        if not self.mostly(_LIKE_A_NUMBER) or self.share(parsing.is_amount(self.labels)) < MOSTLY:
            return None
        values = np.repeat(read_amounts(self.labels, self.rows), self.rows)
        values = np.sort(values[np.isfinite(values)])
        return NumberSample(self.count, self.distinct, values).without_placeholders() if len(values) else None


def read_amounts(trimmed: pa.Array, rows: np.ndarray) -> np.ndarray:
    """Text as floats, less any currency or per cent sign. NaN for what is no number."""
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(trimmed, f"{numbers.CURRENCY}|%", ""))
    decimal = numbers.votes(bare, rows).decimal or "."
    parsed = numbers.parse(bare, pa.float64(), decimal, commas=True, codes=True)
    return np.asarray(parsed.to_numpy(zero_copy_only=False))


def sample_of(summary: ColumnSummary) -> tuple[str, NumberSample | TextSample | None]:
    """The commonest kind of value in a column, and a sample of it if that is numbers or text."""
    lanes = [lane for lane in summary.lanes.values() if lane.count[0] and lane.family != kinds.INFINITE]
    if not lanes:
        return kinds.EMPTY, None
    lane = max(lanes, key=lambda lane: int(lane.count[0]))
    if lane.family == kinds.TEXT:
        return kinds.TEXT, TextSample.of(lane)
    return kinds.kind_of_family(lane.family), NumberSample.of(lane) if lane.family in kinds.NUMERIC else None


def _trimmed(values: np.ndarray) -> np.ndarray:
    cut = max(int(FEW * len(values)), 1) if len(values) >= _FEWEST_TO_TRIM else 0
    return values[cut : len(values) - cut]


@lru_cache(maxsize=32)
def _ranks(count: int, most: int) -> np.ndarray:
    size = min(count, most)
    return (2 * np.arange(size) + 1) * count // (2 * size)
