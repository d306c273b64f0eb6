"""The check that a column is distributed like a reference."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from dqlab.baselines import distances
from dqlab.common import arguments, display
from dqlab.common.types import TableLike
from dqlab.metrics.definition import counts_of
from dqlab.state.holder import HasState, state_of
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.counts import quantile_places
from dqlab.summaries.kmv import value_hashes
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey, find_column
from dqlab.validation.arguments import checked_label
from dqlab.validation.checks import drift_reference
from dqlab.validation.checks.base import BatchCheck, Readings, argument
from dqlab.validation.checks.factory import rule_function, rule_of
from dqlab.validation.checks.short_batches import ShortParts
from dqlab.validation.data import comparing
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

# The level of each test: a batch like the reference fails it by chance once in a hundred times at most.
_CHANCE = 0.01
# Far values are told from the reference's middle, so that its own outliers do not widen the bounds.
_MIDDLE = np.array([0.02, 0.98])


@rule_function
def drift(
    column: Hashable,
    reference: "TableLike | pd.Series | list[object] | HasState | Mapping[str, object]",
    *,
    max_distance: float = 0.1,
    **options: Unpack[RuleOptions],
) -> Rule:
    """The column is distributed like that of a reference.

    It also fails on a few percent of new gaps, or of numbers far outside the reference's.

    Parameters
    ----------
    column
        The column's label.
    reference
        A table, a Series or a DataQuality. The rule keeps only a few counts of it.
    max_distance
        From 0 to 1: the Kolmogorov-Smirnov distance for numbers and times, and else the total variation.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": range(50, 150)})
    >>> rule = dqlab.rules.drift("a", pd.Series(range(100)))
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    if not isinstance(reference, Mapping):
        if isinstance(reference, pd.Series | list):
            reference = pd.DataFrame({0: reference}).set_axis(pd.Index([column], tupleize_cols=False), axis=1)
        if isinstance(reference, HasState):
            state = state_of(reference)
        else:
            state = State(options=Options(time=None)).synced(reference)
        reference = drift_reference.reference_in(state, find_column(column, state.schema.keys))
    return rule_of(Drift, options, column=column, reference=reference, max_distance=max_distance)


@dataclass(frozen=True)
class Drift(BatchCheck):
    """A distance counts only if chance is unlikely to have made it."""

    kind = "drift"
    title = "Distributed as it is today"
    suggests_per = True
    column: Hashable = argument(checked_label)
    reference: drift_reference.DriftReference = argument(drift_reference.checked, holds="data")
    max_distance: float = argument(arguments.optional_share, 0.1, title="Largest distance")

    @property
    def spelled_labels(self) -> list[Hashable]:
        return self.labels if any(map(comparing.is_word, self.reference.get("values", ()))) else []

    @property
    def suits_any_rows(self) -> bool:
        return True

    def view_of(self, context: ValidationContext) -> ValidationContext:
        is_text = context.schema.types[context.key(self.column)].families == {kinds.TEXT}
        return context.without_strays(self.labels) if is_text and "up_to" in self.reference else context

    def sentence(self) -> str:
        distance = display.exact(self.max_distance)
        return f"the distribution of {self.column} must stay within {distance} of its reference"

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        key = parts.context.key(self.column)
        table = drift_reference.binned(parts, key, self.reference)
        expected, is_ordered = np.array(self.reference["counts"]), "up_to" in self.reference
        distance, p_value = distances.from_reference(table, expected, is_ordered=is_ordered)
        failing = (distance > self.max_distance) & (p_value < _CHANCE)
        short = ShortParts(parts, fill, (key,))
        if (failing & short.is_short).any():
            # However short a batch is, most of its values are not beyond all of the reference's.
            is_foreign = failing & (table[:, expected == 0].sum(axis=1) > table.sum(axis=1) / 2)
            failing &= distance > self.max_distance + short.distance_allowance()
            if is_ordered:
                # The night of a day is one end of it. So it fails only by rows that no whole day could hold.
                whole = expected / expected.sum() / np.maximum(fill, 1e-9)[:, None]
                is_surplus = distances.surplus(table, whole, is_ordered=True) > self.max_distance
                failing &= is_surplus | ~(short.is_short & short.is_cut_off)
            failing |= is_foreign
        if "sample" in self.reference and table[:, -1].any():
            new, p_value = drift_reference.unseen_excess(
                self.reference["sample"], self._unlisted(parts, key), table.sum(axis=1)
            )
            is_new = (new > self.max_distance) & (p_value < _CHANCE)
            distance, failing = np.where(is_new, np.maximum(distance, new), distance), failing | is_new
        gaps, far = self._rare_changes(parts, key, table.sum(axis=1))
        # A stretch of a window may have all of its gaps.
        gaps = gaps * ~(short.is_short & short.is_cut_off)

        def told(at: int) -> str:
            if gaps[at] and not failing[at]:
                return f"{self.column} is {display.percent(gaps[at])} missing, far more than its reference"
            if far[at] and not failing[at]:
                return f"{self.column} has {display.percent(far[at])} of its values far outside its reference"
            is_near = abs(distance[at] - self.max_distance) < 0.01
            apart = (
                display.beside(float(distance[at]), self.max_distance) if is_near else f"{distance[at]:.2f}"
            )
            return f"{self.column} is {apart} from its reference"

        return Readings((table.sum(axis=1) > 0) | (gaps > 0), failing | (gaps + far > 0), distance, told)

    def _rare_changes(self, parts: Segments, key: ColumnKey, present: np.ndarray) -> np.ndarray:
        """Each part's shares of gaps and of far values, where those have multiplied; else 0.

        A reference that does not count its `missing` values is held to the distance alone.
        """
        if "missing" not in self.reference:
            return np.zeros((2, parts.count))
        known, missing, far = sum(self.reference["counts"]), self.reference["missing"], np.zeros(parts.count)
        edges, lane = self.reference.get("up_to"), parts.summary((key,)).lanes.get(kinds.NUMBER)
        if edges and lane and comparing.kind_of(edges[0]) == kinds.NUMBER:
            places = quantile_places(np.array(self.reference["counts"]), _MIDDLE)
            floor, ceiling = distances.far_bounds(*(float(edges[min(at, len(edges) - 1)]) for at in places))
            counts = counts_of(lane)
            is_far = (counts.values < min(floor, edges[0])) | (counts.values > max(ceiling, edges[-1]))
            far = ragged.sums(counts.counts * is_far, counts.bounds)
        ours, totals = np.array([parts.rows - present, far]), np.array([parts.rows, present])
        theirs, their_totals = np.array([[missing], [0]]), np.array([[known + missing], [known]])
        level = _CHANCE / 2 / parts.count
        is_changed = distances.has_multiplied(ours, theirs, (totals, their_totals), level, self.max_distance)
        return np.where(is_changed, ours / totals, 0)

    def _unlisted(self, parts: Segments, key: ColumnKey) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        found = []
        for counts, places in drift_reference.placed(parts, key, self.reference):
            rest = places == len(self.reference["values"])
            found.append(
                (value_hashes(counts)[rest], counts.counts[rest], ragged.owners(counts.bounds)[rest])
            )
        return found
