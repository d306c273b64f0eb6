"""A stored result has the band of its own season."""

import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.project.store import results_of


@pytest.mark.parametrize(("day", "band"), [("2026-01-02", (8, None)), ("2026-01-03", (1, 4))])
def test_the_band_is_that_of_the_day(day, band):
    given = {"low": 8, "seasons": {"Sat-Sun": [1, 4]}, "per": {"time": "at", "window": "1D"}}
    suite = dqlab.Suite([rules.row_count(**given), rules.metric("mean", "x", **given)])
    frame = pd.DataFrame({"at": pd.date_range(day, periods=3, freq="8h"), "x": 3})
    assert [(one.observed, one.low, one.high) for one in results_of(suite.validate(frame))] == [
        (3, *band)
    ] * 2
