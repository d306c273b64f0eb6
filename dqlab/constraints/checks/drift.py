"""The check that a column is distributed like a reference, which the rule holds as a few counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.baselines import distances
from dqlab.constraints import arguments, comparing
from dqlab.constraints.checks.base import BatchCheck, Readings, argument
from dqlab.constraints.parts import Parts
from dqlab.metrics.definition import counts_of
from dqlab.metrics.frequencies import most_frequent
from dqlab.state import ragged
from dqlab.state.column import ColumnSummary
from dqlab.tables import exact, kinds
from dqlab.tables.labels import ColumnKey

MOST_BINS = 50
_CHANCE = 0.01
_FORM = "{'values': [...], 'counts': [...]} or, for numbers and times, {'up_to': [...], 'counts': [...]}"


def reference_of(summary: ColumnSummary, kind: str, zone: str | None) -> dict[str, list[Any]]:
    """Counts `up_to` each of some quantiles, or of the commonest `values`. The last count is of the rest.

    A common value is listed twice, for the rows below it and those at it. Otherwise a batch that moved from
    that value to just above the one before would look the same.
    """
    if not summary.present[0]:
        raise errors.BadValue("The reference has no values.")
    if kind in kinds.ORDERED - {kinds.BOOLEAN} and (lane := summary.ordered).count[0]:
        counts = counts_of(lane)
        ranks = np.ceil(np.arange(1, MOST_BINS + 1) / MOST_BINS * lane.count[0])
        cuts = np.unique(np.searchsorted(counts.at_most, ranks).clip(max=len(counts.values) - 1))
        cuts = np.arange(len(counts.values)) if len(counts.values) <= MOST_BINS else cuts
        cuts = np.repeat(cuts, 1 + (counts.counts[cuts] * MOST_BINS > lane.count[0]))
        is_below = np.append(cuts[:-1] == cuts[1:], False)
        rows = np.append(np.diff(counts.at_most[cuts] - counts.counts[cuts] * is_below, prepend=0), 0)
        if kinds.INFINITE in summary.lanes:
            infinite = counts_of(summary.lanes[kinds.INFINITE])
            np.add.at(rows, np.where(infinite.values < 0, 0, -1), infinite.counts)
        edges = [kinds.decode(lane.family, value, zone) for value in counts.values[cuts]]
        return {"up_to": edges, "counts": rows.tolist()}
    common = most_frequent(summary, MOST_BINS, zone)
    sizes = [entry.rows for entry in common]
    return {"values": [e.value for e in common], "counts": [*sizes, int(summary.present[0]) - sum(sizes)]}


def _reference(value: Any, name: str) -> dict[str, list[Any]]:
    if not isinstance(value, Mapping) or set(value) not in ({"values", "counts"}, {"up_to", "counts"}):
        raise errors.BadValue(f"{name} must be {_FORM}.")
    counts = [
        arguments.amount(count, "A count") or 0 for count in arguments.listed(value["counts"], "counts")
    ]
    if "values" in value:
        field, points = "values", arguments.scalars(value["values"], "values")
    else:
        field, points = (
            "up_to",
            [arguments.bound(v, "up_to") for v in arguments.listed(value["up_to"], "up_to")],
        )
        if not pd.Index(points).is_monotonic_increasing:
            raise errors.BadValue("up_to must rise.")
    if len(counts) - len(points) not in (0, 1) or not sum(counts):
        raise errors.BadValue(f"{name} needs a count for each of its {len(points)} values, and not all 0.")
    return {field: points, "counts": [*counts, 0][: len(points) + 1]}


def binned(parts: Parts, key: ColumnKey, reference: dict[str, list[Any]]) -> np.ndarray:
    """Each part's rows in each bin of the reference. References with the same bins share the work."""

    def count() -> np.ndarray:
        summary = parts.summary((key,))
        if not all(lane.is_whole for lane in summary.lanes.values()):
            summary = parts.summary((key,), exact=True)
        return _binned(summary, reference, parts.sheet.schema.types[key].zone)

    return parts.sheet.shared(("bins", parts, key, repr(reference | {"counts": None})), count)


def _binned(summary: ColumnSummary, reference: dict[str, list[Any]], zone: str | None) -> np.ndarray:
    bins, cells = len(reference["counts"]), len(summary.rows)
    table = np.zeros(cells * bins)
    for values, counts in comparing.stored_values(summary, zone):
        places = np.full(len(counts.values), bins - 1)
        if edges := reference.get("up_to"):
            data, known = values.read_as(comparing.kind_of(edges[0]))
            stored, data = exact.same_dtype([values.all_stored(edges), data])
            below, up_to = (np.searchsorted(stored, data[known], side) for side in ("left", "right"))
            places[known] = np.maximum(below, up_to - 1)
        # Text comes last, so that "7" counts as 7 only if it is not listed itself.
        for at, value in sorted(enumerate(reference.get("values", ())), key=lambda v: isinstance(v[1], str)):
            places[comparing.among(values, [value])] = at
        table += np.bincount(ragged.owners(counts.bounds) * bins + places, counts.counts, len(table))
    return table.reshape(cells, bins)


@dataclass(frozen=True)
class Drift(BatchCheck):
    """A distance counts only if chance is unlikely to have made it."""

    kind = "drift"
    positional = ("column", "reference")
    column: Any = argument(arguments.label)
    reference: dict[str, list[Any]] = argument(_reference)
    max_distance: float = argument(arguments.share, 0.1)

    def sentence(self) -> str:
        distance = display.number(self.max_distance)
        return f"the distribution of {self.column} must stay within {distance} of its reference"

    def readings(self, parts: Parts) -> Readings:
        table = binned(parts, parts.sheet.key(self.column), self.reference)
        expected, is_ordered = np.array(self.reference["counts"]), "up_to" in self.reference
        distance, p_value = distances.from_reference(table, expected, is_ordered=is_ordered)
        failing = (distance > self.max_distance) & (p_value < _CHANCE)
        return Readings(
            table.sum(axis=1) > 0,
            failing,
            distance,
            lambda at: f"{self.column} is {distance[at]:.2f} from its reference",
        )
