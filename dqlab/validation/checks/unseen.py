"""For a column of many categories: how many of a batch's rows hold values that its reference never had.

A reference lists only its commonest values. Of the others it keeps those with the smallest hashes, and so
knows for any value with so small a hash whether it had it.
"""

import re
from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from dqlab.baselines import distances
from dqlab.common import arguments, errors
from dqlab.metrics.definition import counts_of
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.kmv import value_hashes

_SIZE = 256
_STORED = np.dtype(">u4")


class HashSample(TypedDict):
    """The smallest hashes in hexadecimal, and the share of further rows that will hold new values."""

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
    smallest = np.unique(np.concatenate(hashes))[:_SIZE]
    unseen = min(round(float(once / summary.present[0]), 4), 1)
    return {"hashes": smallest.astype(_STORED).tobytes().hex(), "unseen": unseen}


def checked(value: object) -> HashSample:
    held = value if isinstance(value, Mapping) else {}
    if set(held) != {"hashes", "unseen"} or not re.fullmatch("([0-9a-f]{8})+", str(held["hashes"])):
        raise errors.BadValue("The sample of a reference is damaged. Make it again with rules.drift.")
    return {"hashes": held["hashes"], "unseen": arguments.optional_share(held["unseen"], "unseen") or 0.0}


def excess(
    sample: HashSample, unlisted: list[tuple[np.ndarray, np.ndarray, np.ndarray]], sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each part's share of rows with new values, beyond that expected, and a p-value.

    `unlisted` has the hashes, counts and parts of the values that the reference does not list.
    """
    known = np.frombuffer(bytes.fromhex(sample["hashes"]), _STORED)
    hashes, counts, owners = map(np.concatenate, zip(*unlisted, strict=True))
    is_sampled = _short(hashes) <= (known.max() if len(known) == _SIZE else np.inf)
    weights = counts * is_sampled.astype(float)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(sizes))

    rest, new = total(counts) / sizes, total(weights * ~np.isin(_short(hashes), known)) / total(weights)
    # The sample is of values, so the rows of one value count as one draw (Kish's effective size).
    draws = total(weights) ** 2 / total(weights**2)
    p_value = distances.beyond_unseen(new, draws, sample["unseen"] / rest)
    return np.nan_to_num(rest * new - sample["unseen"]).clip(0), p_value
