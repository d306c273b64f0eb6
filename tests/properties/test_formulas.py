"""Arithmetic is found whatever the order of the rows and columns, and never in unrelated numbers."""

import numpy as np
import pandas as pd
import pytest

import dqlab


def broken(frame):
    cells = dqlab.DataQuality(frame).findings().cells()
    return set(frame.index[cells.loc[cells["kind"] == "broken_arithmetic", "row"]])


@pytest.mark.parametrize("seed", range(6))
def test_the_rows_that_break_a_sum_do_not_depend_on_the_layout(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.lognormal(3, 1, (400, 8)).round(seed % 3)).add_prefix("part")
    assert not broken(frame)
    frame["total"] = frame.iloc[:, : 2 + seed].sum(axis=1)
    wrong = random.choice(400, 5, replace=False)
    frame.loc[wrong, "total"] += 10
    assert (
        broken(frame)
        == broken(frame.sample(frac=1, random_state=seed).iloc[:, random.permutation(9)])
        == set(wrong)
    )
