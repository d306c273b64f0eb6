"""The check that no single column gives away the target of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dqlab import display
from dqlab.constraints import arguments
from dqlab.constraints.checks.base import BatchCheck, Readings, argument
from dqlab.constraints.parts import Parts
from dqlab.constraints.sheet import Sheet
from dqlab.tables import kinds
from dqlab.tables.column import Column
from dqlab.tables.hashing import hash_values, mix
from dqlab.tables.labels import ColumnKey

MOST_CLASSES = 20
_FEWEST_ROWS, _MOST_ROWS, _MOST_BINS, _ROWS_PER_BIN = 40, 40_000, 200, 5


def _ranks(column: Column) -> np.ndarray | None:
    """From 0 to 1, with NaN for a missing value; None if the values have no order."""
    if column.type.kind not in kinds.ORDERED:
        return None
    values, present = column.numbers(kinds.NUMBER, kinds.BOOLEAN, *kinds.TEMPORAL)
    return pd.Series(np.where(present, values.astype(float), np.nan)).rank(pct=True).to_numpy()


def _bins(column: Column) -> np.ndarray:
    codes, distinct = pd.factorize(hash_values(column))
    bins = int(np.clip(column.length // (2 * _ROWS_PER_BIN), 2, _MOST_BINS))
    if len(distinct) <= bins or (ranks := _ranks(column)) is None:
        return codes
    return np.nan_to_num(np.ceil(ranks * bins)).astype(np.int64)


def _explained(bins: np.ndarray, outcomes: np.ndarray, half: np.ndarray) -> float:
    """The share of the outcomes' variance that the bins' means, taken from the other half, account for."""
    missed = 0.0
    for fitted in (half, ~half):
        sizes = np.bincount(bins[fitted], minlength=bins.max() + 1)
        for outcome in outcomes:
            sums = np.bincount(bins[fitted], outcome[fitted], len(sizes))
            means = np.where(sizes > 0, sums / np.maximum(sizes, 1), outcome[fitted].mean())
            missed += float(np.sum((outcome[~fitted] - means[bins[~fitted]]) ** 2))
    return max(1 - missed / float(outcomes.var(axis=1).sum() * len(bins)), 0.0)


def strengths(
    sheet: Sheet, target: ColumnKey, rows: np.ndarray, ignored: list[Any]
) -> dict[ColumnKey, float]:
    """How well each column alone predicts the target on rows that it was not fitted to, from 0 to 1."""
    rows = rows[sheet.table.column(target).present()[rows]]
    table = sheet.table.take(rows[:: max(len(rows) // _MOST_ROWS, 1)])
    classes, distinct = pd.factorize(hash_values(table.column(target)))
    if table.length < _FEWEST_ROWS or len(distinct) < 2:
        return {}
    if len(distinct) > MOST_CLASSES and (ranks := _ranks(table.column(target))) is not None:
        outcomes = np.nan_to_num(ranks, nan=0.5)[None]
    else:
        outcomes = (np.argsort(-np.bincount(classes))[:MOST_CLASSES, None] == classes).astype(float)
    half = mix(np.arange(1, table.length + 1, dtype=np.uint64)) % np.uint64(2) == 0
    skipped = {target, *sheet.schema.problems, *(sheet.key(label) for label in ignored if sheet.has(label))}
    keys = [key for key in sheet.schema.keys if key not in skipped]
    return {key: _explained(_bins(table.column(key)), outcomes, half) for key in keys}


@dataclass(frozen=True)
class NoLeakage(BatchCheck):
    kind = "no_leakage"
    positional = ("target",)
    target: Any = argument(arguments.label)
    max_strength: float = argument(arguments.share, 0.9)
    ignore: list[Any] | None = argument(arguments.labels, None)

    def sentence(self) -> str:
        return f"no single column may explain more than {display.percent(self.max_strength)} of {self.target}"

    def readings(self, parts: Parts) -> Readings:
        sheet, regrouping = parts.sheet, parts.regrouping
        found = [
            strengths(sheet, sheet.key(self.target), rows, self.ignore or []) if len(rows) else {}
            for rows in np.split(regrouping.sources, regrouping.bounds[1:-1])
        ]
        highest = np.array([max(own.values(), default=np.nan) for own in found])

        def told(at: int) -> str:
            ranked = sorted(found[at].items(), key=lambda entry: -entry[1])
            leaks = [entry for entry in ranked if entry[1] > self.max_strength] or ranked[:1]
            listed = display.listing([f"{key} explains {display.percent(share)}" for key, share in leaks], 6)
            return f"{listed} of {self.target}"

        return Readings(~np.isnan(highest), highest > self.max_strength, highest, told)
