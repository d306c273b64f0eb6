"""Columns of Python objects and of times read the same in bulk as value by value."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from dqlab.table.convert import from_objects, from_pandas


@pytest.mark.parametrize(
    "values",
    [
        [1, None, -(2**63)],
        [1, 2**63],
        [1, 2**70, None],
        [0.5, None, np.nan, -np.inf],
        [True, None, False],
        [dt.date(1, 1, 1), None, dt.date(2024, 2, 29)],
        [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 5)],
    ],
    ids=str,
)
def test_plain_objects(values):
    found = from_pandas(pd.Series(values, dtype=object))
    expected = from_objects(values, boxed=not isinstance(values[0], dt.date))
    assert (found.to_list(), found.type) == (expected.to_list(), expected.type)


@pytest.mark.parametrize("dtype", ["datetime64[s]", "datetime64[ns, Europe/Rome]", "timedelta64[ms]"])
def test_times_with_gaps_in_a_strided_view(dtype):
    values = pd.Series([5, 0, None, 0, -7], dtype=dtype)[::2]
    assert from_pandas(values).to_list() == [values.iloc[0], None, values.iloc[2]]
