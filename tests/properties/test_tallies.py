"""Whichever way values are counted, the counts are NumPy's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dqlab.metrics.robust import RankedValues
from dqlab.summaries.counting import combined_codes, count_part, tally_whole
from dqlab.table.convert import from_pandas


@pytest.mark.parametrize("rows", [5000, 70_000])
@pytest.mark.parametrize(
    ("low", "high", "step"),
    [
        (0, 1, 1),
        (-63, 64, 1),
        (-128, 128, 1),
        (-2000, 2000, 1),
        (2**62, 2**62 + 9, 1),
        (-900, 900, 3600 * 10**9),
    ],
)
@pytest.mark.parametrize("stray", [0, 1, 0.5])
def test_whole_numbers_and_multiples_of_a_step_are_counted_exactly(rows, low, high, step, stray):
    values = np.random.default_rng(0).integers(low, high, rows) * step
    values = values + stray * (np.arange(rows) == rows - 2)
    [part] = from_pandas(pd.Series(values)).parts
    found, (distinct, counts) = count_part(part), np.unique(values, return_counts=True)
    np.testing.assert_array_equal(found.values, distinct, strict=True)
    np.testing.assert_array_equal(found.counts, counts, strict=True)


@pytest.mark.parametrize(
    ("majors", "minors"), [(1, 128), (2, 64), (1, 1), (128, 256), (300, 9000), (2**16, 2**16)]
)
def test_pairs_of_codes_never_overflow(majors, minors):
    random = np.random.default_rng(0)
    major, minor = (np.append(random.integers(0, size, 70_000), size - 1) for size in (majors, minors))
    found = tally_whole(combined_codes(major, majors, minor, minors), majors * minors)
    np.testing.assert_array_equal(found, np.unique(major * minors + minor, return_counts=True))


@pytest.mark.parametrize("distinct", [2, 7, 10**6])
def test_the_median_deviation_of_each_cell_is_scipys(distinct):
    random = np.random.default_rng(0)
    cells = np.repeat(np.arange(200), random.integers(1, 12, 200))
    values = random.integers(0, distinct, len(cells)) ** 2.0
    ranking, each = RankedValues.of(values), pd.Series(values).groupby(cells)
    found = ranking.in_cells(ranking.ranks, cells, np.bincount(cells)).median_deviation(
        each.median().to_numpy()
    )
    np.testing.assert_allclose(found, each.apply(stats.median_abs_deviation))
