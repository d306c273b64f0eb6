"""The reference of a drift rule: a column's distribution as a few counts."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

import numpy as np
import pandas as pd

from dqlab.common import arguments, errors
from dqlab.common.arguments import Bound, Scalar
from dqlab.metrics.definition import counts_of
from dqlab.metrics.frequencies import most_frequent
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.summaries.request import SummaryRequest
from dqlab.table import exact, kinds
from dqlab.table.labels import ColumnKey
from dqlab.validation import comparing
from dqlab.validation.checks import unseen
from dqlab.validation.context import ValidationContext
from dqlab.validation.segments import Segments

MOST_BINS = 50
_FORM = "{'values': [...], 'counts': [...]} or, for numbers and times, {'up_to': [...], 'counts': [...]}"


class DriftReference(TypedDict, total=False):
    """`counts` has an entry for each of `values` or of `up_to`, and a last one for the rest."""

    values: list[Scalar]
    up_to: list[Bound]
    counts: list[int]
    missing: int
    sample: unseen.HashSample


def reference_of(summary: ColumnSummary, kind: str, zone: str | None) -> DriftReference:
    """Counts `up_to` each of some quantiles, or of the commonest `values`. The last count is of the rest.

    A common value is listed twice, for the rows below it and those at it. Otherwise a batch that moved from
    that value to just above the one before would look the same. So is the least, to tell what is below it.
    """
    if not summary.present[0]:
        raise errors.BadValue("The reference has no values.")
    if kind in kinds.ORDERED - {kinds.BOOLEAN} and (lane := summary.ordered).count[0]:
        counts = counts_of(lane)
        ranks = np.ceil(np.arange(1, MOST_BINS + 1) / MOST_BINS * lane.count[0])
        cuts = np.unique(np.searchsorted(counts.at_most, ranks).clip(max=len(counts.values) - 1))
        cuts = np.arange(len(counts.values)) if len(counts.values) <= MOST_BINS else cuts
        cuts = np.union1d(cuts, [0])
        cuts = np.repeat(cuts, 1 + ((counts.counts[cuts] * MOST_BINS > lane.count[0]) | (cuts == 0)))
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


def reference_in(state: State, key: ColumnKey) -> DriftReference:
    """That of a whole column. Where only a stray cell made it text, it is that of the other cells."""
    summary, held = state.store.summary(SummaryRequest(COLUMN, (key,))), state.schema.types[key]
    if kinds.TEXT in held.families and state.store.has_rows:
        read = ValidationContext(state.store.rows(), state.schema).without_strays([key])
        if read.column(key).missing_count > state.schema.rows - summary.present[0]:
            summary, held = COLUMN.scan(read.table, (key,)), read.schema.types[key]
    reference = reference_of(summary, held.kind, held.zone)
    reference["missing"] = state.schema.rows - int(summary.present[0])
    # Counts alone would take any values that are not listed for the same.
    is_cut = "values" in reference and reference["counts"][-1]
    return reference | {"sample": unseen.sample_of(summary)} if is_cut else reference


def checked(value: object, name: str) -> DriftReference:
    if isinstance(value, Mapping) and "missing" in value:
        counted = {key: held for key, held in value.items() if key != "missing"}
        return checked(counted, name) | {
            "missing": arguments.optional_count(value["missing"], "missing") or 0
        }
    if isinstance(value, Mapping) and {"values", "sample"} <= set(value):
        counted = {key: held for key, held in value.items() if key != "sample"}
        return checked(counted, name) | {"sample": unseen.checked(value["sample"])}
    if not isinstance(value, Mapping) or set(value) not in ({"values", "counts"}, {"up_to", "counts"}):
        raise errors.BadValue(f"{name} must be {_FORM}.")
    counts = [
        arguments.optional_count(count, "A count") or 0
        for count in arguments.listed(value["counts"], "counts")
    ]
    if "values" in value:
        points = arguments.scalars(value["values"], "values")
    else:
        points = [arguments.bound(v, "up_to") for v in arguments.listed(value["up_to"], "up_to")]
        if not pd.Index(points).is_monotonic_increasing:
            raise errors.BadValue("up_to must rise.")
    if len(counts) - len(points) not in (0, 1) or not sum(counts):
        raise errors.BadValue(f"{name} needs a count for each of its {len(points)} values, and not all 0.")
    counts = [*counts, 0][: len(points) + 1]
    return {"values": points, "counts": counts} if "values" in value else {"up_to": points, "counts": counts}


def binned(parts: Segments, key: ColumnKey, reference: DriftReference) -> np.ndarray:
    """Each part's rows in each bin of the reference. References with the same bins share the work."""

    def count() -> np.ndarray:
        bins = len(reference["counts"])
        table = np.zeros(parts.count * bins)
        for counts, places in placed(parts, key, reference):
            table += np.bincount(ragged.owners(counts.bounds) * bins + places, counts.counts, len(table))
        return table.reshape(parts.count, bins)

    return parts.sheet.shared(
        ("bins", parts, key, repr({**reference, "counts": None, "missing": None})), count
    )


def placed(parts: Segments, key: ColumnKey, reference: DriftReference) -> Iterator[tuple[Counts, np.ndarray]]:
    """The counts of each family of values, and the bin of each value."""
    summary = parts.summary((key,))
    if not all(lane.is_whole for lane in summary.lanes.values()):
        summary = parts.summary((key,), exact=True)
    for values, counts in comparing.stored_values(summary, parts.sheet.schema.types[key].zone):
        places = np.full(len(counts.values), len(reference["counts"]) - 1)
        if edges := reference.get("up_to"):
            data, known = values.read_as(comparing.kind_of(edges[0]))
            stored, data = exact.same_dtype([values.all_stored(edges), data])
            below, up_to = (np.searchsorted(stored, data[known], side) for side in ("left", "right"))
            places[known] = np.maximum(below, up_to - 1)
        # A value's own kind comes last, so that "7" counts as 7 only if it is not listed itself.
        is_text = values.family in kinds.TEXTUAL
        listed = enumerate(reference.get("values", ()))
        for at, value in sorted(listed, key=lambda entry: isinstance(entry[1], str) == is_text):
            places[comparing.among(values, [value])] = at
        yield counts, places
