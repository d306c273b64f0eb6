"""Figures that a few wild values do not move, for every cell of exact counts."""

import numpy as np
import pyarrow as pa

from dqlab.metrics.definition import counts_of
from dqlab.metrics.ranks import lane_quantile
from dqlab.state import ragged
from dqlab.state.counting import count_part_per_cell
from dqlab.state.lane import Lane
from dqlab.tables import kinds
from dqlab.tables.column import Part


def lane_of(values: np.ndarray, cell_of_value: np.ndarray, cells: int) -> Lane:
    part = Part(kinds.NUMBER, pa.chunked_array([values]))
    return Lane(kinds.NUMBER, count_part_per_cell(part, cell_of_value, cells))


def trimmed_mean(lane: Lane, share: float) -> np.ndarray:
    """Without that share of the values at each end, rounded down as SciPy does.

    >>> trimmed_mean(lane_of(np.array([1.0, 2, 2, 5, 90]), np.zeros(5, int), 1), 0.2)
    array([3.])
    """
    counts = counts_of(lane)
    cut = (share * lane.count).astype(np.int64)
    first = ragged.spread(counts.row_bounds[:-1] + cut, counts.bounds)
    stop = ragged.spread(counts.row_bounds[1:] - cut, counts.bounds)
    kept = np.maximum(np.minimum(counts.at_most, stop) - np.maximum(counts.below, first), 0)
    return np.asarray(ragged.sums(kept * counts.values, counts.bounds) / np.maximum(lane.count - 2 * cut, 1))


def median_deviation(lane: Lane, medians: np.ndarray) -> np.ndarray:
    """The median distance from the median, not scaled."""
    counts = counts_of(lane)
    distances = np.abs(counts.values - ragged.spread(medians, counts.bounds))
    cells = np.repeat(ragged.owners(counts.bounds), counts.counts)
    return lane_quantile(lane_of(np.repeat(distances, counts.counts), cells, len(medians)), 0.5).values
