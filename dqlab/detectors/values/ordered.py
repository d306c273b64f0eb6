"""A column's numbers or times in order, whether they are stored as such or as text."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.baselines import tails
from dqlab.baselines.tails import TailValues
from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import ERROR, Expectation, Finding, examples
from dqlab.meanings import names
from dqlab.meanings.sample import read_amounts
from dqlab.metrics.definition import counts_of
from dqlab.summaries.counts import Counts, quantile_places
from dqlab.table import kinds, parsing
from dqlab.table.parsing import dates, markers


class WrongValues(NamedTuple):
    """A finding, its distinct `values`, what each should be if that is known, and the chance of a fault."""

    finding: Finding
    values: np.ndarray
    confidence: float
    corrected: Sequence[Hashable] = ()


class Spellings(NamedTuple):
    """The text that was read, and the value of each."""

    text: pa.Array
    values: np.ndarray


@dataclass(frozen=True)
class OrderedValues:
    """`low` and `high` hold the values that no test has called wrong yet, from either end."""

    column: ColumnEvidence
    family: str
    counts: Counts
    low: TailValues
    high: TailValues
    spellings: Spellings | None = None

    @classmethod
    def of(cls, column: ColumnEvidence) -> "OrderedValues | None":
        lane, text = column.summary.ordered, column.summary.lanes.get(kinds.TEXT)
        if column.type.categorical or lane.family == kinds.BOOLEAN:
            return None
        if lane.count[0]:
            return cls(column, lane.family, counts_of(lane), *tails.sides(counts_of(lane)))
        family = column.meaning.kind
        # Text that has been thinned keeps a random part of its values, and not their ends.
        if family not in (kinds.NUMBER, kinds.TIMESTAMP) or not text or counts_of(text).opens is not None:
            return None
        spellings, rows = _read(counts_of(text), family)
        values, owners = np.unique(spellings.values, return_inverse=True)
        counts = Counts.single(values, np.bincount(owners, rows).astype(np.int64))
        return cls(column, family, counts, *tails.sides(counts), spellings) if len(values) else None

    @property
    def values(self) -> np.ndarray:
        return self.low.values

    @property
    def rows(self) -> np.ndarray:
        return self.low.rows

    @cached_property
    def total(self) -> int:
        return int(self.rows.sum())

    @cached_property
    def words(self) -> frozenset[str]:
        """Those of the column's name."""
        return frozenset(names.words_of(self.column.key))

    def without(self, values: np.ndarray) -> "OrderedValues":
        return replace(self, low=self.low.without(values), high=self.high.without(values))

    def times(self, values: np.ndarray) -> np.ndarray:
        """How often each of these values occurs for certain."""
        return self.counts.counts[np.searchsorted(self.counts.values, values)]

    def quantiles(self, *shares: float) -> np.ndarray:
        return self.values[quantile_places(self.rows, shares)]

    def decoded(self, values: np.ndarray) -> list[Hashable]:
        return [kinds.decode(self.family, value, self.column.type.zone) for value in values]

    def cells(self, values: np.ndarray) -> list[Hashable]:
        """These values as the column holds them."""
        if self.spellings is None:
            return self.decoded(values)
        return self.spellings.text.filter(np.isin(self.spellings.values, values)).to_pylist()

    def stored(self, values: np.ndarray) -> tuple[str | float, ...]:
        """These values as the summaries hold them."""
        return tuple(
            values.tolist()
            if self.spellings is None
            else sorted({str(cell).strip() for cell in self.cells(values)})
        )

    def spelled(self, wrong: WrongValues) -> WrongValues:
        """In text, the finding has to name the cells, as it has no range to tell them by."""
        if self.spellings is None:
            return wrong
        owners = self.spellings.values[np.isin(self.spellings.values, wrong.values)].tolist()
        due = dict(zip(wrong.values.tolist(), wrong.corrected, strict=False))
        cells, corrections = tuple(self.cells(wrong.values)), tuple(map(due.get, owners))
        return wrong._replace(finding=replace(wrong.finding, wrong_values=cells, corrections=corrections))

    def shown(self, value: object) -> str:
        return display.cell(*self.decoded(np.array([value])))

    def listed(self, values: np.ndarray) -> str:
        return examples(zip(self.decoded(values), self.times(values).tolist(), strict=True))

    def span(self) -> str:
        return f"{self.shown(self.values[0])} to {self.shown(self.values[-1])}"

    def between(self, **limits: object) -> Expectation | None:
        """Text has no range."""
        return None if self.spellings else Expectation("between", {"column": self.column.key, **limits})

    def beyond(self, found: Finding, side: TailValues, count: int, limit: object = None) -> Finding:
        """The finding about the first values of a side. By default, the next one is the `limit`."""
        end, other = ("high", self.low) if side.sign > 0 else ("low", self.high)
        limit = self.decoded(side.values[count : count + 1])[0] if limit is None else limit
        return replace(
            found,
            severity=ERROR if tails.extremes(side) == (count, True) else found.severity,
            valid_range=tuple(sorted([side.values[count], other.values[0]])),
            side=end,
            expectation=self.between(**{end: limit}),
        )


def vocabulary(words: str) -> frozenset[str]:
    """Words to look for in a column's name."""
    return frozenset(words.split())


def _read(counts: Counts, family: str) -> tuple[Spellings, np.ndarray]:
    """Markers such as -999 are left to the detector of text."""
    assert counts.labels is not None
    text = pc.utf8_trim_whitespace(counts.labels)
    if family == kinds.NUMBER:
        values = read_amounts(text, counts.counts)
        is_read = np.isfinite(values) & ~markers.is_placeholder(text)
        return Spellings(counts.labels.filter(is_read), values[is_read]), counts.counts[is_read]
    orders = dates.evidence(text).orders
    day_first = orders.pop() if len(orders) == 1 else None
    stamps = dates.parse(text, pa.timestamp("us"), day_first, localize=False)
    # The dates that need an order or a century would leave gaps among the others.
    is_read = parsing.mask(stamps.is_valid())
    is_read &= counts.counts[is_read].sum() >= 0.98 * counts.counts[dates.are_dates(text)].sum()
    ticks = stamps.filter(is_read).cast(pa.int64()).to_numpy()
    fits = np.abs(ticks).max(initial=0) < 2**63 // 1000
    return Spellings(
        counts.labels.filter(is_read), (ticks if fits else ticks.astype(object)) * 1000
    ), counts.counts[is_read]
