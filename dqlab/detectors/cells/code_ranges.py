"""A label that lies in another label's range of codes, as a state does beside another state's postal code."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.dependencies import CodedColumn, Votes
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.search import CellSearch, label_of
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey

# A code is within a label's range if this many of the codes on each side, of this many, have that label.
_AGREEING, _NEIGHBOURS = 3, 4
# Ranges hold this share of the codes, and a label has at most this many of them on average.
_IN_RANGES, _MOST_RANGES, _MOST_BROKEN = 0.8, 2, 0.03
_FEWEST_CODES, _MOST_LABELS = 100, 100


@cell_detector("Ranges of codes", Stage.CONSISTENCY)
def outside_the_range(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """A table that lists each code once is the authority on them, exceptions included."""
    meaning = search.meaning(key)
    if meaning.name != meanings.CODE or meaning.is_unique or meaning.kind not in (kinds.NUMBER, kinds.TEXT):
        return
    if (codes := search.coded(key)) is None or not _FEWEST_CODES <= len(codes.counts) < codes.counts.sum():
        return
    numbers = pd.to_numeric(codes.values.to_series(), errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(numbers).mean() > _MOST_BROKEN:
        return
    order = np.argsort(numbers)[: np.sum(~np.isnan(numbers))]
    for label in search.keys:
        if label != key and 3 <= len(search.words(label)) <= min(_MOST_LABELS, len(order) / 10):
            votes = search.votes(key, label)
            if (owners := _owners(votes, order)) is not None:
                yield from _defects(search, key, label, owners)


def _owners(votes: Votes, order: np.ndarray) -> np.ndarray | None:
    """For each code, the label whose range it lies well within, or -1. None if there are no ranges."""
    winners = votes.winner[order]
    if np.mean(winners[1:] == winners[:-1]) < _IN_RANGES or not _is_varied(votes.effect):
        return None
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(winners, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1
    )
    middle = np.median(windows, axis=1).astype(int)
    sides = windows[:, :_NEIGHBOURS], windows[:, -_NEIGHBOURS:]
    is_within = np.all([np.sum(side == middle[:, None], axis=1) >= _AGREEING for side in sides], axis=0)
    held = middle[is_within]
    if is_within.mean() < _IN_RANGES or np.count_nonzero(np.diff(held)) >= _MOST_RANGES * len(
        np.unique(held)
    ):
        return None
    owners = np.full(len(votes.winner), -1)
    owners[order[is_within]] = held
    return owners


def _is_varied(labels: CodedColumn) -> bool:
    return bool(labels.counts.max() <= _IN_RANGES * labels.counts.sum())


def _defects(search: CellSearch, key: ColumnKey, label: ColumnKey, owners: np.ndarray) -> Iterator[Defect]:
    votes = search.votes(key, label)
    # A label with no range of its own may be a small one that lies within another's.
    has_a_range = np.isin(votes.value, owners)
    is_off = (owners[votes.group] >= 0) & (votes.value != owners[votes.group]) & has_a_range
    # A code whose many rows all agree is a real exception.
    is_off &= votes.is_outvoted | (votes.count < _AGREEING)
    suspects = votes.of_rows(is_off)
    if not 0 < suspects.mean() <= _MOST_BROKEN:
        return
    # Where a city bears out the state, it is the code that is wrong.
    for other in (search.votes(cause, label) for cause in search.causes.get(label, ()) if cause != key):
        suspects &= ~other.of_rows(~other.is_outvoted & (other.count >= _AGREEING))
    groups = np.unique(votes.cause.codes[suspects])
    table = dict(
        zip(votes.cause.values[groups].tolist(), votes.effect.values[owners[groups]].tolist(), strict=True)
    )
    claim = Claim("broken_dependency", f"has {{cells}} whose {key} lies in the range of another {label}")
    reason = f"Each {label} has its own range of {key}, and these rows lie in that of another."
    if table:
        yield search.defect(
            label, claim, "correct", reason, chances.OUTSIDE_ITS_RANGE, by=label_of(key), table=table
        )
