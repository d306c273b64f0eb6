"""Whether the rows are sorted by a text column, whose values then take turns in ranges of rows."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dqlab.summaries import ragged
from dqlab.summaries.typed import TypedSummary

# One change of value in a log is news, whichever way the two sort. So are new values in the last window.
_FEWEST_VALUES = 3
# Values that never have this share of a window move nothing by being together, as the lines of an order.
_LARGE = 0.1


def is_sorted(lane: TypedSummary) -> bool:
    """Whether each value's rows end where those of the next begin, in any collation."""
    counts = lane.counts
    if counts is None or counts.labels is None or not len(counts.values):
        return False
    windows, (codes, _) = ragged.owners(counts.bounds), pd.factorize(counts.values)
    if not np.any(counts.counts >= np.maximum(_LARGE * lane.count[windows], 2)):
        return False
    entries = np.unique(codes, return_index=True)[1]
    first, last = windows[entries], np.zeros(len(entries), dtype=np.int64)
    np.maximum.at(last, codes, windows)
    order = np.lexsort((last, first))
    is_in_turn = first[order][1:] >= np.maximum.accumulate(last[order])[:-1]
    if np.count_nonzero(first < windows[-1]) < _FEWEST_VALUES or not is_in_turn.all():
        return False
    steps = np.diff(first[pc.sort_indices(counts.labels.take(entries)).to_numpy()])
    # A column that is mostly one value and has no alphabetical order may have given way to rubbish.
    is_even = np.bincount(codes, counts.counts).max() < lane.count.sum() / 2
    return bool(is_even or np.all(steps >= 0) or np.all(steps <= 0))
