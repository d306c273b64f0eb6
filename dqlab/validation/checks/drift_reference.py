"""The reference of a drift rule: a column's distribution as a few counts."""

import re
from collections.abc import Iterator, Mapping
from typing import TypedDict

import numpy as np
import pandas as pd

from dqlab.baselines import distances
from dqlab.common import arguments, errors
from dqlab.common.arguments import Bound, Scalar
from dqlab.metrics.definition import counts_of
from dqlab.metrics.frequencies import most_frequent
from dqlab.state.state import State
from dqlab.summaries import ragged
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.summaries.kmv import value_hashes
from dqlab.summaries.request import SummaryRequest
from dqlab.table import exact, kinds
from dqlab.table.labels import ColumnKey
from dqlab.validation.data import comparing
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments

_SAMPLE_SIZE = 256
_STORED = np.dtype(">u4")


class HashSample(TypedDict):
    """The smallest hashes in hexadecimal, and the share of further rows that will hold new values.

    A reference lists only its commonest values. Of the others it keeps those with the smallest hashes, and so
    knows for any value with so small a hash whether it had it.
    """

    hashes: str
    unseen: float


def _short(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype(np.uint32)


def sample_of(summary: ColumnSummary) -> HashSample:
    """`unseen` is the share of further rows that will hold new values, by Good and Turing's estimate."""
    hashes, once = [], 0.0
    for lane in summary.lanes.values():
        if lane.sample is None:
            own, counts = value_hashes(counts_of(lane)), counts_of(lane).counts
            once += np.count_nonzero(counts == 1)
        else:
            own = lane.sample.hashes
            once += np.mean(lane.sample.counts == 1) * np.mean(lane.distinct)
        hashes.append(_short(own))
    smallest = np.unique(np.concatenate(hashes))[:_SAMPLE_SIZE]
    unseen = min(round(float(once / summary.present[0]), 4), 1)
    return {"hashes": smallest.astype(_STORED).tobytes().hex(), "unseen": unseen}


def checked_sample(value: object) -> HashSample:
    held = value if isinstance(value, Mapping) else {}
    if set(held) != {"hashes", "unseen"} or not re.fullmatch("([0-9a-f]{8})+", str(held["hashes"])):
        raise errors.BadValue("The sample of a reference is damaged. Make it again with rules.drift.")
    return {"hashes": held["hashes"], "unseen": arguments.optional_share(held["unseen"], "unseen") or 0.0}


def unseen_excess(
    sample: HashSample, unlisted: list[tuple[np.ndarray, np.ndarray, np.ndarray]], sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each part's share of rows with new values, beyond that expected, and a p-value.

    `unlisted` has the hashes, counts and parts of the values that the reference does not list.
    """
    known = np.frombuffer(bytes.fromhex(sample["hashes"]), _STORED)
    hashes, counts, owners = map(np.concatenate, zip(*unlisted, strict=True))
    is_sampled = _short(hashes) <= (known.max() if len(known) == _SAMPLE_SIZE else np.inf)
    weights = counts * is_sampled.astype(float)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(sizes))

    rest, new = total(counts) / sizes, total(weights * ~np.isin(_short(hashes), known)) / total(weights)
    # The sample is of values, so the rows of one value count as one draw (Kish's effective size).
    draws = total(weights) ** 2 / total(weights**2)
    p_value = distances.beyond_unseen(new, draws, sample["unseen"] / rest)
    return np.nan_to_num(rest * new - sample["unseen"]).clip(0), p_value


MOST_BINS = 50
_SHAPES = ({"values", "counts"}, {"values", "counts", "sample"}, {"up_to", "counts"})
_FORM = "{'values': [...], 'counts': [...]} or, for numbers and times, {'up_to': [...], 'counts': [...]}"


class DriftReference(TypedDict, total=False):
    """`counts` has an entry for each of `values` or of `up_to`, and a last one for the rest."""

    values: list[Scalar]
    up_to: list[Bound]
    counts: list[int]
    missing: int
    sample: HashSample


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
    return reference | {"sample": sample_of(summary)} if is_cut else reference


def _edge(value: object) -> Bound:
    """A suggestion makes thousands, so plain numbers are spared the general check."""
    is_plain = type(value) is int or (type(value) is float and value == value)
    return value if is_plain else arguments.bound(value, "up_to")


def _count(value: object) -> int:
    return value if type(value) is int and value >= 0 else arguments.optional_count(value, "A count") or 0


def checked(value: object, name: str) -> DriftReference:
    if not isinstance(value, Mapping) or value.keys() - {"missing"} not in _SHAPES:
        raise errors.BadValue(f"{name} must be {_FORM}.")
    counts = [_count(one) for one in arguments.listed(value["counts"], "counts")]
    found = DriftReference()
    if "values" in value:
        points = found["values"] = arguments.scalars(value["values"], "values")
    else:
        points = found["up_to"] = [_edge(one) for one in arguments.listed(value["up_to"], "up_to")]
        if not pd.Index(points).is_monotonic_increasing:
            raise errors.BadValue("up_to must rise.")
    if len(counts) - len(points) not in (0, 1) or not sum(counts):
        raise errors.BadValue(f"{name} needs a count for each of its {len(points)} values, and not all 0.")
    found["counts"] = [*counts, 0][: len(points) + 1]
    if "sample" in value:
        found["sample"] = checked_sample(value["sample"])
    if "missing" in value:
        found["missing"] = arguments.optional_count(value["missing"], "missing") or 0
    return found


def binned(parts: Segments, key: ColumnKey, reference: DriftReference) -> np.ndarray:
    """Each part's rows in each bin of the reference. References with the same bins share the work."""

    def count() -> np.ndarray:
        bins = len(reference["counts"])
        table = np.zeros(parts.count * bins)
        for counts, places in placed(parts, key, reference):
            table += np.bincount(ragged.owners(counts.bounds) * bins + places, counts.counts, len(table))
        return table.reshape(parts.count, bins)

    return parts.context.shared(
        ("bins", parts, key, repr({**reference, "counts": None, "missing": None})), count
    )


def placed(parts: Segments, key: ColumnKey, reference: DriftReference) -> Iterator[tuple[Counts, np.ndarray]]:
    """The counts of each family of values, and the bin of each value."""
    summary = parts.summary((key,))
    if not all(lane.is_whole for lane in summary.lanes.values()):
        summary = parts.summary((key,), exact=True)
    for values, counts in comparing.stored_values(summary, parts.context.schema.types[key].zone):
        places = np.full(len(counts.values), len(reference["counts"]) - 1)
        if edges := reference.get("up_to"):
            data, known = values.read_as(comparing.kind_of(edges[0]))
            stored, data = exact.same_dtype([values.all_stored(edges), data])
            data = data[known]
            # Of an edge that is listed more than once, the last has the values at it.
            above = np.searchsorted(stored, data, "right")
            places[known] = above - (stored[np.maximum(above - 1, 0)] == data)
        if listed := reference.get("values"):
            # A value's own kind comes last, so that "7" counts as 7 only if it is not listed itself.
            is_text = values.family in kinds.TEXTUAL
            order = sorted(range(len(listed)), key=lambda at: isinstance(listed[at], str) == is_text)
            found = comparing.places_among(values, [listed[at] for at in order])
            places = np.array([*order, len(listed)])[found]
        yield counts, places
