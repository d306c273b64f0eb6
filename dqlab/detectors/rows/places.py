"""Many rows on one point, where most rows have a point of their own: a geocoder's default."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import Finding, share_of
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch

_SHARED = Claim("default_point", "has {cells} on a point that many rows share")
# Rows have their own points if this share of them does. Stations and stops do not.
_OWN = 0.6
# A point is crowded from so many rows. It takes one with twice as many, and with this share, to say so.
_CROWDED, _LEAST_SHARE = 10, 0.005
_MOST_COMPARED, _DEGREES_APART = 50, 3


@row_detector("Shared points")
def default_points(search: CellSearch) -> Iterator[Finding]:
    latitudes, longitudes = (
        [key for key in search.keys if search.meaning(key).detail == detail]
        for detail in ("latitude", "longitude")
    )
    for keys in zip(latitudes, longitudes, strict=False):
        north, east = (search.numbers(key).to_numpy() for key in keys)
        # The point 0, 0 is found among the zeros.
        is_placed = np.isfinite(north) & np.isfinite(east) & ((north != 0) | (east != 0))
        points, owners, rows = np.unique(
            north[is_placed] + 1j * east[is_placed], return_inverse=True, return_counts=True
        )
        total = len(owners)
        if np.sum(rows == 1) < _OWN * total or rows.max(initial=0) < max(2 * _CROWDED, _LEAST_SHARE * total):
            continue
        is_shared = is_placed.copy()
        is_shared[is_placed] = rows[owners] > 1
        found = search.finding(_SHARED, keys, pd.Series(is_shared))
        message = (
            f"{keys[0]} and {keys[1]} put {share_of(found.rows, len(north))} on shared points, as if their "
            f"own place were unknown: {_crowds(points, rows)}."
        )
        yield replace(found, message=message)


def _crowds(points: np.ndarray, rows: np.ndarray) -> str:
    """The largest, and the largest of those that lie where nothing else does."""
    crowded = np.argsort(-rows, kind="stable")[: min(np.sum(rows >= _CROWDED), _MOST_COMPARED)]
    lone = [at for at in crowded if np.sum(abs(points - points[at]) < _DEGREES_APART) == 1][:1]
    named = [
        f"{rows[at]:,} are at {display.exact(points[at].real)}, {display.exact(points[at].imag)}"
        for at in dict.fromkeys([crowded[0], *lone])
    ]
    return ", and ".join(named) + (", far from any other point" if lone else "")
