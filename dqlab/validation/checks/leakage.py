"""The check that no single column gives away the target of a model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments, display
from dqlab.common.types import Columns
from dqlab.table import kinds
from dqlab.table.hashing import hash_values, mix
from dqlab.table.labels import ColumnKey
from dqlab.validation.arguments import checked_label, checked_labels
from dqlab.validation.checks.base import BatchCheck, Readings, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

MOST_CLASSES = 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_BINS, _ROWS_PER_BIN = 40, 40_000, 200, 5


class _SampledRows:
    """Rows from many parts, part after part. All parts are scored at once: there may be thousands."""

    def __init__(self, context: ValidationContext, rows: np.ndarray, owners: np.ndarray, count: int) -> None:
        sizes = np.bincount(owners, minlength=count)
        places = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[owners]
        places, skipped = np.divmod(places, np.maximum(sizes // _MOST_ROWS, 1)[owners])
        kept = (skipped == 0) & (sizes[owners] >= _FEWEST_ROWS)
        self.table, self.owners, self.count = context.table.take(rows[kept]), owners[kept], count
        self.half = (mix(places[kept].astype(np.uint64) + np.uint64(1)) % np.uint64(2)).astype(np.int64)
        self.sizes = np.bincount(self.owners, minlength=count)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, self.count)

    def cells(self, key: ColumnKey) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """A number for each pair of part and value, each part's distinct values, and the ranks in it.

        Ranks run from 0 to 1, with 0 for a missing value. They are None if the values have no order.
        """
        column = self.table.column(key)
        if is_ordered := column.type.kind in kinds.ORDERED:
            values, present = column.numbers(*kinds.NUMERIC, kinds.INFINITE, *kinds.TEMPORAL)
            codes = (pd.factorize(values, sort=True)[0] + 1) * present
        else:
            codes = pd.factorize(hash_values(column))[0]
        width = int(codes.max(initial=0)) + 1
        cells, pairs = pd.factorize(self.owners * width + codes, sort=is_ordered)
        owners, codes = np.divmod(pairs, width)
        distinct = np.bincount(owners, minlength=self.count)
        if not is_ordered:
            return cells, distinct, None
        rows = np.bincount(cells) * (codes > 0)
        totals = np.bincount(owners, rows, self.count)
        middles = np.cumsum(rows) - (np.cumsum(totals) - totals)[owners] - (rows - 1) / 2
        return cells, distinct, (middles * (codes > 0) / np.maximum(totals, 1)[owners])[cells]

    def bins(self, key: ColumnKey) -> np.ndarray:
        """Rare values are pooled: the other half lacks them, yet that they are there may give it away."""
        cells, distinct, ranks = self.cells(key)
        rows = np.bincount(cells)[cells]
        if ranks is None:
            return np.where(rows == 1, len(cells) + self.owners, cells)
        most = np.clip(self.sizes // (2 * _ROWS_PER_BIN), 2, _MOST_BINS)
        coarse = self.owners * (_MOST_BINS + 1) + np.ceil(ranks * most[self.owners]).astype(np.int64)
        return np.where((distinct > most)[self.owners] | (rows < _ROWS_PER_BIN), len(cells) + coarse, cells)


class _Target:
    """In each part it is a class or, where it has many values in an order, a rank."""

    def __init__(self, sample: _SampledRows, key: ColumnKey) -> None:
        self.sample = sample
        self.classes, distinct, ranks = sample.cells(key)
        self.is_ranked = ((distinct > MOST_CLASSES) & (ranks is not None))[sample.owners]
        self.ranks = np.zeros(len(self.classes)) if ranks is None else ranks
        sizes = np.maximum(sample.sizes, 1)[sample.owners]
        apart = self.ranks - sample.total(self.ranks)[sample.owners] / sizes
        unlike = 1 - np.bincount(self.classes)[self.classes] / sizes
        self.spread = np.where(distinct > 1, sample.total(np.where(self.is_ranked, apart**2, unlike)), np.nan)
        self.unaided = self._missed(sample.owners)[0]

    def explained(self, bins: np.ndarray) -> np.ndarray:
        """The share of each part's variance that the bins' means, taken from the other half, account for."""
        missed, is_seen = self._missed(bins)
        return np.maximum(1 - self.sample.total(np.where(is_seen, missed, self.unaided)) / self.spread, 0)

    def _missed(self, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared error, and whether the other half has its bin at all."""
        own = 2 * bins + self.sample.half

        def opposite(halves: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(halves, weights, halves.max() + 2)[halves ^ 1]

        fitted = opposite(own)
        sizes = np.maximum(fitted, 1)
        missed = (self.ranks - opposite(own, self.ranks) / sizes) ** 2 if self.is_ranked.any() else 0
        if not self.is_ranked.all():
            pairs = 2 * pd.factorize(bins * len(bins) + self.classes)[0] + self.sample.half
            # Brier's score: 1 - 2 p(own class) + the sum of every p squared.
            brier = 1 - 2 * opposite(pairs) / sizes + opposite(own, np.bincount(pairs)[pairs]) / sizes**2
            missed = np.where(self.is_ranked, missed, brier)
        return np.asarray(missed), fitted > 0


def _by_part(
    context: ValidationContext,
    target: ColumnKey,
    rows: np.ndarray,
    owners: np.ndarray,
    count: int,
    ignored: list[Hashable],
) -> dict[ColumnKey, np.ndarray]:
    """Each column's strength in each part; NaN where there are too few rows, or the target is constant."""
    known = context.table.column(target).present()[rows]
    sample = _SampledRows(context, rows[known], owners[known], count)
    if not sample.table.length:
        return {}
    outcome = _Target(sample, target)
    skipped = {target, *context.schema.problems, *(context.locate(label) for label in ignored)}
    return {key: outcome.explained(sample.bins(key)) for key in context.schema.keys if key not in skipped}


def strengths(
    context: ValidationContext, target: ColumnKey, rows: np.ndarray, ignored: list[Hashable]
) -> dict[ColumnKey, float]:
    """How well each column alone predicts the target on rows that it was not fitted to, from 0 to 1."""
    found = _by_part(context, target, rows, np.zeros(len(rows), dtype=np.int64), 1, ignored)
    return {key: float(share) for key, [share] in found.items() if not np.isnan(share)}


@rule_function
def no_leakage(
    target: Hashable,
    *,
    max_strength: float = 0.9,
    ignore: Columns | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """No single column gives away the target of a model.

    Parameters
    ----------
    target
        The label of the column to be predicted.
    max_strength
        The greatest share of the target that one column may explain, on rows that it was not fitted to.
    ignore
        Columns that are not held against the target.

    Examples
    --------
    >>> frame = pd.DataFrame({"sold": [0, 1] * 100, "paid": [0, 9] * 100})
    >>> rule = dqlab.rules.no_leakage("sold")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return rule_of(NoLeakage, options, target=target, max_strength=max_strength, ignore=ignore)


@dataclass(frozen=True)
class NoLeakage(BatchCheck):
    kind = "no_leakage"
    title = "No leakage of a target"
    is_of_all_rows = True
    why_unjudged = f"It needs {_FEWEST_ROWS} rows, a target that varies and another column."
    target: Hashable = argument(checked_label, title="Column")
    max_strength: float = argument(arguments.optional_share, 0.9, title="Largest strength")
    ignore: list[Hashable] | None = argument(
        checked_labels, None, holds="values", title="Ignore columns", hint="separated by commas"
    )

    @property
    def reads_all_columns(self) -> bool:
        return True

    def sentence(self) -> str:
        return f"no single column may explain more than {display.percent(self.max_strength)} of {self.target}"

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        context, rows = parts.context, parts.regrouping.sources
        found = _by_part(
            context, context.key(self.target), rows, parts.of_row[rows], parts.count, self.ignore or []
        )
        highest = np.max(list(found.values()) or [np.full(parts.count, np.nan)], axis=0)

        def told(at: int) -> str:
            ranked = sorted(((key, own[at]) for key, own in found.items()), key=lambda entry: -entry[1])
            leaks = [entry for entry in ranked if entry[1] > self.max_strength] or ranked[:1]
            listed = display.listing([f"{key} explains {display.percent(share)}" for key, share in leaks], 6)
            return f"{listed} of {self.target}"

        return Readings(~np.isnan(highest), highest > self.max_strength, highest, told)
