"""Columns that go missing together, each held against the other.

Cancelled flights make a column's missing rate swing widely, and hide a small loss of its own.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dqlab.anomalies.signal import Signal, scale_of, typical

# Only columns with about as many gaps are compared, so that the work grows with their number.
_NEIGHBOURS = 3
# Two columns go together if, in most windows, they differ by less than this share of the usual swing.
_MOST_WINDOWS, _CLOSE = 0.75, 0.25


def beyond_companions(signals: list[Signal]) -> Iterator[Signal]:
    """A second signal for each missing rate that follows another, with that one taken off its scale."""
    rates = [one for one in signals if one.metric == "missing_rate" and one.group is None]
    gappy = sorted((one for one in rates if typical(one.observed) > 0), key=lambda one: typical(one.observed))
    for at, one in enumerate(gappy):
        others = gappy[max(at - _NEIGHBOURS, 0) : at] + gappy[at + 1 : at + 1 + _NEIGHBOURS]
        distances = [typical(np.abs(one.observed - other.observed), _MOST_WINDOWS) for other in others]
        swing = typical(np.abs(one.observed - typical(one.observed)), _MOST_WINDOWS)
        if distances and min(distances) < _CLOSE * swing:
            yield replace(one, scale=scale_of("angle beyond", others[int(np.argmin(distances))].observed))
