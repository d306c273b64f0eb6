"""A gap in a direction is never filled from the other side of the circle."""

import numpy as np
import pandas as pd
import pytest

WALK = np.random.default_rng(0).normal(0, 25, 2000).cumsum().round()


def fillings(name, values):
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=len(values), freq="1h"), name: values})
    frame.loc[5::10, name] = np.nan
    return frame, [fix for fix in frame.dq.suggest_fixes() if fix.kind == "impute"]


@pytest.mark.parametrize(("name", "start"), [("wind_dir", 0), ("heading", -180), ("x", 0)])
def test_a_direction_is_filled_with_the_last_value(name, start):
    frame, fixes = fillings(name, WALK % 360 + start)
    cleaned = frame.dq.clean([fix.accept() for fix in fixes]).data
    pd.testing.assert_series_equal(cleaned[name], frame[name].ffill())


@pytest.mark.parametrize(("name", "top"), [("level", 360), ("wind_dir", 90), ("bearing", 3000)])
def test_other_numbers_are_still_interpolated(name, top):
    _, fixes = fillings(name, ((WALK - WALK.min()) / np.ptp(WALK) * top).round(2))
    assert [str(fix).count("linear interpolation") for fix in fixes] == [1]
